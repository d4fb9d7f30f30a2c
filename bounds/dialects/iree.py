"""IREE's dialects, as one arbitrary workgroup of a dispatch sees them."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.accesses import sizes_of
from bounds.dialects.func import declare_calls
from bounds.dialects.memref import somewhere, strided_metadata
from bounds.dialects.shapes import trusted
from bounds.dialects.spelling import USE, literal, number
from bounds.expr import Term
from bounds.ir import ops_around, split_top_level
from bounds.ir.text import group_end
from bounds.model.context import Context, Int, Outcome, fitted
from bounds.model.registry import declare, declare_effect, declare_effect_free, declare_terminator

_LARGEST = (1 << 32) - 1  # counts and sizes are 32 bits wide in a dispatch's state
_ON_TENSORS = ("reshape", "bitcast", "empty", "splat", "constant", "tie_shape")

declare_calls("util.call", "util.return")
declare_terminator("hal.return flow.return stream.return iree_linalg_ext.yield", "passes values to the enclosing op")
declare_effect_free("flow", lambda op: op.name.removeprefix("flow.tensor.") in _ON_TENSORS)
declare_effect_free("util", lambda op: op.name in ("util.null", "util.sizeof", "util.cmp.eq", "util.cmp.ne"))
declare("hal.interface.constant.load", "", "any value: the host gives it")(lambda op: op.any_value(provenance="input"))
declare("iree_codegen.extract_strided_metadata", "source", "as `memref.extract_strided_metadata`", types="operand")(
    strided_metadata
)


@declare(
    "util.optimization_barrier flow.dispatch.workload.ordinal iree_tensor_ext.dispatch.workload.ordinal",
    "values*",
    "its operands",
)
def _unchanged(op: Context) -> Outcome:
    return [op.host.denote(value) for value in op.node.operands]


@declare("util.align", "a b", "`a` rounded up to a multiple of `b`, if that is a constant power of two; else any value")
def _align(op: Context) -> Outcome:
    alignment = op.term("b").constant or 0
    return e.cdiv(op.term("a"), alignment) * alignment if alignment > 0 and alignment.bit_count() == 1 else None


@declare_effect("hal.interface.binding.subspan", "operands*", "a buffer of the given sizes, which may be any memory")
def _subspan(op: Context) -> Outcome:
    if op.type.kind != "memref" or op.type.shape is None:
        return None
    operands = op.terms("operands")
    dynamic = operands[max(0, len(operands) - op.type.shape.count(None)) :]
    return somewhere(op, trusted(op, sizes_of(op, op.type, dynamic)))


def _workgroup(op: Context) -> Outcome:
    node, what = op.node, op.node.name.rpartition(".")[2]
    axis = number(op, "dimension", r"^\s*\[")
    if not 0 <= axis <= 2:
        raise node.error(f"{node.name} needs the dimension 0, 1 or 2")
    inline = next((owner for owner in ops_around(node) if ".dispatch." in owner.name), None)
    suffix = "xyz"[axis] + ("" if inline is None else f"_{inline.site}")  # each dispatch has its own
    found = extent = op.host.environment(f"workgroup_{'size' if what == 'size' else 'count'}_{suffix}", 1, _LARGEST)
    if what == "id":
        found = op.host.environment(f"workgroup_id_{suffix}", 0, _LARGEST - 1)
        op.assume(e.lt(found, extent), "an id is below its count")
    if "upper_bound" in node.text:
        limit = number(op, "upper_bound", r"\bupper_bound\b")
        op.assume(e.le(found, limit - (what == "id")), f"the upper bound {limit}")
    return found


for _what, _meaning in {
    "id": "at least 0, and below the count and its `upper_bound`",
    "count": "from 1 to its `upper_bound`",
    "size": "from 1 to its `upper_bound`",
}.items():
    _names = " ".join(f"{prefix}.workgroup.{_what}" for prefix in ("hal.interface", "flow.dispatch", "stream.dispatch"))
    declare_effect(_names, "", _meaning, types="index")(_workgroup)


def _written_assumptions(op: Context) -> list[str]:
    """For each operand, the text of its alternatives."""
    text = op.node.resolve(op.node.text)
    if not op.node.generic:
        starts = [use.end() for use in re.finditer(rf"{USE}\s*(?=[<\[])", text)]
        return [text[start : group_end(text, start)] for start in starts]
    listed = re.search(r"\bassumptions\s*=\s*(?=\[)", text)
    return split_top_level(text[listed.end() : group_end(text, listed.end())][1:-1]) if listed else []


def _meets(op: Context, value: Int, assumption: str) -> Term:
    """A key that is not known says nothing."""
    given = {key: literal(op, text) for key, text in re.findall(r"\b(umin|umax|udiv)\s*=\s*(\w+)", assumption)}
    small = given.get("umax", e.INF) < 1 << (value.bits or 64) - 1  # then the signed reading is the same
    unsigned = value.term if small else value.unsigned
    return e.and_(
        e.ge(unsigned, given.get("umin", 0)),
        e.le(unsigned, given["umax"]) if "umax" in given else e.TRUE,
        e.eq(unsigned % given["udiv"], 0) if given.get("udiv") else e.TRUE,
    )


@declare_effect("util.assume.int", "values*", "its operands, each within one of its `umin`, `umax` and `udiv` ranges")
def _assume(op: Context) -> Outcome:
    written, types = _written_assumptions(op), op.result_types
    if not len(written) == len(op.node.operands) == len(types) or None in types:
        raise op.node.error("util.assume.int needs assumptions, a result and a type for each operand")
    values = [fitted(term, type.bits) for term, type in zip(op.terms("values"), types) if type]
    for value, text in zip(values, written):
        if alternatives := re.findall(r"<([^<>]*)>", text):
            op.assume(e.or_(*[_meets(op, value, each) for each in alternatives]), "util.assume.int")
    return [*values]
