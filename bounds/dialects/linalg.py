"""The `linalg` dialect. All its ops are in destination style, so one rule serves them."""

from __future__ import annotations

from bounds import expr as e
from bounds.dialects.accesses import access_some
from bounds.dialects.copies import copy_whole, memref_types, uncounted
from bounds.dialects.shapes import updated
from bounds.dialects.spelling import number
from bounds.expr import Term
from bounds.ir import Op, ops_around, parse_affine_map
from bounds.ir.attributes import top_level_attributes
from bounds.model.context import Context, Outcome, Shaped
from bounds.model.control import Choice, entry_block
from bounds.model.memory import View
from bounds.model.registry import declare_effect, declare_terminator

_MEANING = "each result has its destination's shape; a memref is overwritten, by `linalg.copy` as explicit traffic"
_MOVERS = {f"linalg.{name}" for name in ("copy", "transpose", "broadcast", "pack", "unpack")}

declare_terminator("linalg.yield", "gives one element for each destination")


@declare_effect("linalg.*", "inputs* destinations*@outs", _MEANING, types="operand")
def _structured(op: Context) -> Outcome:
    node = op.node
    destinations = op.values("destinations")
    if not destinations:  # the generic form of some ops does not separate them from the inputs
        destinations = node.operands[-len(node.results) :] if node.generic or not node.results else []
    operands = [op.host.denote(value) for value in node.operands]
    if node.name == "linalg.copy" and len(operands) == 2 and all(isinstance(each, View) for each in operands):
        copy_whole(op, *operands)
    else:
        _may_copy(op)
        for value, operand in zip(node.operands, operands):
            if value in destinations or isinstance(operand, View):
                access_some(op, operand, writes=value in destinations)
    tensors = [found for found in map(op.host.denote, destinations) if not isinstance(found, View)]
    results = [updated(found) for found in tensors] if len(tensors) == len(node.results) else []
    if not node.text.lstrip().startswith("§"):
        return [*results]
    for value, result in zip(node.results, results):
        op.host.bind(value, result)
    return Choice(node, [])  # the short form `{ arith.addf }` names an op, and is no body


def _may_copy(op: Context) -> None:
    """An op that computes is like the loads and stores of a loop. One that only moves elements may well be a DMA."""
    node = op.node
    memrefs = memref_types(node)
    bodies = [block for region in node.regions for block in region.blocks]
    only_yields = bool(bodies) and all(len(block.ops) == 1 for block in bodies) and node.text.lstrip()[:1] != "§"
    if len({type.space or "0" for type in memrefs}) > 1:
        uncounted(op, "it is not known how it crosses memory spaces")
    elif memrefs and (node.name in _MOVERS or (memrefs[1:] and only_yields)):
        uncounted(op, "it is not known whether it becomes a copy")


def _relayout(op: Context) -> Outcome:
    _may_copy(op)
    access_some(op, op.operand("source"), writes=False)
    access_some(op, op.operand("destination"), writes=True)
    return updated(op.operand("destination"))


_PACK = "source destination@into padding?@padding_value tiles*@inner_tiles"
declare_effect("linalg.pack", _PACK, _MEANING)(_relayout)
declare_effect("linalg.unpack", "source destination@into tiles*@inner_tiles", _MEANING)(_relayout)


def _extents(op: Context, owner: Op, axis: int) -> list[Term]:
    """The sizes of the operands' dimensions that one loop of `owner` runs over."""
    shapes = [found.sizes if isinstance(found, Shaped | View) else () for found in map(op.host.denote, owner.operands)]
    if owner.name in ("linalg.map", "linalg.reduce"):
        return [size for shape in shapes[:1] for size in shape[axis : axis + 1]]
    maps = owner.decode(top_level_attributes, owner.text).get("indexing_maps")
    return [
        size
        for text, shape in zip(maps if isinstance(maps, list) else [], shapes)
        for result, size in zip(owner.decode(parse_affine_map, str(text)).results, shape)
        if result == ("operand", axis)
    ]


@declare_effect("linalg.index", "", "an index below the size of each dimension that it runs over", types="index")
def _index(op: Context) -> Outcome:
    owner, axis = next((it for it in ops_around(op.node) if it.name.startswith("linalg.")), None), number(op, "dim")
    if owner is None:
        raise op.node.error("linalg.index must be inside a linalg op")
    for earlier in entry_block(owner).ops:
        if earlier.line >= op.node.line:
            break
        if earlier.name == op.node.name and earlier.results and earlier.text == op.node.text:
            return op.host.denote(earlier.results[0])
    extents = _extents(op, owner, axis)
    index = op.any_integer(0, max(0, min((size.hi - 1 for size in extents), default=e.INF)), provenance="input")
    op.assume(e.and_(*[e.lt(index, size) for size in extents]), "an index is below its dimension's size")
    return index
