"""The `vector` dialect, as far as it touches memory or gives scalars."""

from __future__ import annotations

import re

from bounds.dialects.accesses import access_some, access_vector, has_integer_lanes
from bounds.dialects.lanes import lane_of
from bounds.dialects.shapes import updated
from bounds.ir import Op
from bounds.model.context import Context, Outcome, vscale
from bounds.model.registry import declare, declare_effect, declare_effect_free

declare_effect_free("vector")


@declare("vector.load", "memref indices*", "reads a block of elements", kind="access", effect_if=has_integer_lanes)
def _load(op: Context) -> None:
    access_vector(op, writes=False)


def _may_hold_scalars(op: Op) -> bool:
    """Scalar loads see what a store leaves anywhere but in a TPU's vector memory."""
    return "vmem>" not in op.text or has_integer_lanes(op)


@declare(
    "vector.store", "value memref indices*", "writes a block of elements", kind="access", effect_if=_may_hold_scalars
)
def _store(op: Context) -> None:
    access_vector(op, writes=True)


@declare_effect(
    "vector.extract", "source position*", "that lane, or any value in the evident range of all", types="first"
)
def _extract(op: Context) -> Outcome:
    type = op.result_types[0] if op.node.results else None
    lane = op.host.lane(op.values("source")[0]) if type and type.kind == "int" and not op.has("position") else None
    if lane is None:
        return None
    position = re.search(r"(?:%[^\[\s]+\[|static_position = array<i64: )(\d{1,9})[\]>]", op.node.text)
    exact = position and op.host.lane_at(op.node.results[0], op.values("source")[0], int(position[1]))
    return op.any_integer(lane.lo, lane.hi) if exact is None else exact


def _gives_integer(op: Op) -> bool:
    return bool(op.types()) and op.types()[-1].kind == "int"


@declare(
    "vector.multi_reduction",
    "source accumulator",
    "of all lanes, their evident maximum or minimum",
    effect_if=_gives_integer,
)
def _reduce(op: Context) -> Outcome:
    found = lane_of(op.node, op.node.types()[-1], op.host.lane) if _gives_integer(op.node) else None
    return op.any_integer(*found) if isinstance(found, tuple) else found


@declare("vector.vscale", "", "the input `vscale`, at least 1, which multiplies scalable dimensions", types="index")
def _vscale(op: Context) -> Outcome:
    return vscale(op.host.environment)


@declare("vector.transfer_read", "source indices* padding* mask*", "reads some elements", kind="access")
def _transfer_read(op: Context) -> None:
    access_some(op, op.operand("source"), writes=False)


@declare_effect(
    "vector.transfer_write",
    "value destination indices* mask*",
    "writes some elements of a memref, or gives a tensor of its destination's shape",
)
def _transfer_write(op: Context) -> Outcome:
    access_some(op, op.operand("destination"), writes=True)
    return updated(op.operand("destination"))
