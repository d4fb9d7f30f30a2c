"""The `gpu` dialect, as one arbitrary thread sees it."""

from __future__ import annotations

import re
from typing import NamedTuple

from bounds import expr as e
from bounds.dialects.spelling import number
from bounds.expr import Term
from bounds.ir import Op, Value, ops_around
from bounds.model.context import Context, Int, Outcome
from bounds.model.control import Choice, entry_block
from bounds.model.memory import Buffer
from bounds.model.registry import declare_effect, declare_effect_free, declare_terminator

_LARGEST = (1 << 32) - 1  # MLIR's limit on any size
_ONLY_COMPUTE = (
    r"gpu\.(?:shuffle|rotate|ballot|printf|subgroup_(?:reduce|broadcast)"
    r"|subgroup_mma_(?:compute|constant_matrix|elementwise|(?:extract|insert)_thread_local))"
)


class _Level(NamedTuple):
    """One level of the hierarchy: the ops for a position in it and for its size."""

    id: str
    size: str
    known: str = ""  # the function attribute that fixes the size
    limit: int = _LARGEST  # where nothing else is said


_BLOCKS = _Level("block_id", "grid_dim", "known_grid_size")
_THREADS = _Level("thread_id", "block_dim", "known_block_size")
_CLUSTERS = _Level("cluster_id", "cluster_dim")
_CLUSTER_BLOCKS = _Level("cluster_block_id", "cluster_dim_blocks", "known_cluster_size", 16)
_LANES = _Level("lane_id", "subgroup_size", limit=128)
_SUBGROUPS = _Level("subgroup_id", "num_subgroups")

_LAUNCH = " ".join(
    ["after*", *[f"{level}_{axis}?" for level in ("grid", "block", "cluster") for axis in "xyz"], "shared_memory?"]
)

declare_effect_free("gpu", lambda op: re.fullmatch(_ONLY_COMPUTE, op.name) is not None)
declare_terminator("gpu.return gpu.yield", "ends a function or a region")


@declare_effect("gpu.barrier gpu.terminator", "operands*", "other threads may have changed any memory")
def _meet_other_threads(op: Context) -> None:
    op.host.clobber(op.node, Buffer.unknown())


class _Axis(NamedTuple):
    id: Value  # an argument of the launch's body
    size: Value  # another
    given: Value  # the operand that gives the size


def _launch_axes(launch: Op) -> dict[_Level, list[_Axis]]:
    """The two forms order the operands and the body's arguments differently."""
    arguments = entry_block(launch).arguments
    if launch.generic:
        segments = launch.attributes.get("operandSegmentSizes")
        skipped = segments[0] if isinstance(segments, list) and segments and isinstance(segments[0], int) else 0
        places = {_BLOCKS: (0, 6, skipped), _THREADS: (3, 9, skipped + 3)}
    else:
        head = re.split(r"(?<![%\w$.])blocks\s*\(", launch.text)[0]
        clusters = 3 if re.search(r"(?<![%\w$.])clusters\s*\(", head) else 0
        first, skipped = 2 * clusters, head.count("%") - 2 * clusters
        places = {_BLOCKS: (first, first + 3, skipped), _THREADS: (first + 6, first + 9, skipped + 3)}
    if skipped < 0 or len(launch.operands) < skipped + 6 or len(arguments) < places[_THREADS][1] + 3:
        raise launch.error("gpu.launch needs three ids and three sizes for its blocks, and for its threads")
    return {
        level: [_Axis(arguments[ids + at], arguments[sizes + at], launch.operands[given + at]) for at in range(3)]
        for level, (ids, sizes, given) in places.items()
    }


@declare_effect(
    "gpu.launch", _LAUNCH, "runs its region as any one thread; sizes are at least 1, and clusters are not followed"
)
def _launch(op: Context) -> Outcome:
    facts = []
    for axis in (axis for axes in _launch_axes(op.node).values() for axis in axes):
        size = op.integer_of(axis.given).term
        position = op.host.outside(axis.id, 0, max(0, min(size.hi, _LARGEST) - 1), provenance="input")
        op.host.bind(axis.id, Int(position, None))
        op.host.bind(axis.size, Int(size, None))
        facts += [e.between(1, size, _LARGEST), e.lt(position, size)]
    op.assume(e.and_(*facts), "an id is below its size, which is at least 1")
    _meet_other_threads(op)
    return Choice(op.node, [(e.TRUE, op.node.regions[0])])


def _axis(op: Context) -> int:
    text = op.attribute("dimension", str) if op.node.generic else op.node.text
    written = re.search(r'(?:^|dim)[\s"<]*([xyz])\b', text)
    if written is None:
        raise op.node.error(f"{op.node.name} needs the dimension x, y or z")
    return "xyz".index(written[1])


def _position(op: Context, level: _Level, axis: int | None) -> tuple[Term, Term, bool]:
    """An id and its size, and whether the program gives that size."""
    suffix, known = "" if axis is None else f"_{'xyz'[axis]}", None
    for owner in ops_around(op.node):
        if owner.name == "gpu.launch":
            if axis is not None and level in (_BLOCKS, _THREADS):
                found = _launch_axes(owner)[level][axis]
                return op.integer_of(found.id).term, op.integer_of(found.size).term, True
            suffix += f"_{owner.site}"  # each launch has its own
            break
        if axis is not None and level.known and owner.name.endswith(".func"):
            listed = owner.attributes.get(level.known, owner.attributes.get(f"gpu.{level.known}"))
            known = listed[axis] if isinstance(listed, list) and len(listed) == 3 else listed
            if known is not None and not (isinstance(known, int) and known >= 1):
                raise owner.error(f"`{level.known}` must list three positive sizes")
            break
    size = e.const(known) if isinstance(known, int) else op.host.environment(level.size + suffix, 1, _LARGEST)
    position = op.host.environment(level.id + suffix, 0, size.hi - 1)
    op.assume(e.lt(position, size), "an id is below its size")
    return position, size, known is not None


def _limit(op: Context, default: int | None) -> int | None:
    return number(op, "upper_bound", r"\bupper_bound\b") if "upper_bound" in op.node.text else default


def _declare_level(level: _Level, has_axis: bool) -> None:
    def within_limit(op: Context, is_id: bool) -> Outcome:
        position, size, given = _position(op, level, _axis(op) if has_axis else None)
        if (limit := _limit(op, None if given else level.limit)) is not None:
            op.assume(e.lt(position, limit) if is_id else e.le(size, limit), f"the upper bound {limit}")
        return position if is_id else size

    declare_effect(
        f"gpu.{level.id}", "", f"at least 0, and below `gpu.{level.size}` and its `upper_bound`", types="index"
    )(lambda op: within_limit(op, True))
    known = f"`{level.known}`, or else " if level.known else ""
    meaning = f"{known}from 1 to its `upper_bound`, which defaults to {level.limit}"
    declare_effect(f"gpu.{level.size}", "", meaning, types="index")(lambda op: within_limit(op, False))


for _level in (_BLOCKS, _THREADS, _CLUSTERS, _CLUSTER_BLOCKS, _LANES, _SUBGROUPS):
    _declare_level(_level, has_axis=_level not in (_LANES, _SUBGROUPS))


@declare_effect("gpu.global_id", "", "`block_id * block_dim + thread_id`, below its `upper_bound`", types="index")
def _global_id(op: Context) -> Outcome:
    (block, _, _), (thread, threads, _) = (_position(op, level, _axis(op)) for level in (_BLOCKS, _THREADS))
    position = block * threads + thread
    if (limit := _limit(op, None)) is not None:
        op.assume(e.lt(position, limit), f"the upper bound {limit}")
    return position
