"""The `memref` dialect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.dialects import shapes
from bounds.dialects.accesses import (
    access_some,
    buffer_for,
    load_scalar,
    memref_of,
    sizes_of,
    store_scalar,
    typed_operand,
)
from bounds.dialects.common import run_once
from bounds.dialects.copies import (
    DMA_START,
    DMA_WAIT,
    Element,
    copy_whole,
    is_row_major,
    start_dma,
    take_element,
    uncounted,
    wait_dma,
)
from bounds.dialects.shapes import SLICE, conformed, is_dynamic, trusted
from bounds.dialects.spelling import bracketed, literal, take
from bounds.expr import Term
from bounds.ir import Op, Type, Value, enclosing, parse_affine_map, split_top_level
from bounds.model.context import Context, Int, Outcome, Result
from bounds.model.memory import Buffer, View
from bounds.model.registry import declare, declare_effect, declare_terminator
from bounds.model.tiling import element_bits

_LEAVE_ALONE = ("memref.load", "memref.dealloc")

declare_effect("memref.store", "value memref indices*", "writes one element")(store_scalar)
declare("memref.dim", "source axis", "the size of a dimension", types="index", kind="load")(shapes.dimension)
declare("memref.rank", "source", "the number of dimensions", types="index", kind="load")(shapes.rank)
declare("memref.dealloc memref.prefetch", "memref indices*", "no effect on values")
declare_effect("memref.alloca_scope", "", "runs its region once", types="arrow")(run_once)
shapes.declare_reshapes("memref.cast memref.memory_space_cast", "memref.subview", memref_of, lambda view: view)
declare_terminator("memref.alloca_scope.return", "passes values to the enclosing op")


@declare("memref.load", "memref indices*", "reads one element", types="operand", kind="load")
def _load(op: Context) -> Outcome:
    found, types = load_scalar(op), op.node.types()
    element = types[0].element if types else None
    if found is not None or element is None or element.shape is None or not op.node.results:
        return found
    stored = _only_content(op.node) if element.kind == "memref" else None
    return op.host.arbitrary(op.node.results[0], element) if stored is None else op.host.denote(stored)


def _only_content(load: Op) -> Value | None:
    """What a load gives if its memref is a private box of one element, which one earlier store has filled."""
    box = load.operands[0]
    maker = box.owner
    if not isinstance(maker, Op) or maker.name not in ("memref.alloc", "memref.alloca") or maker.parent is None:
        return None
    others = [op for op in maker.parent.parent.walk() if box in op.operands and op.name not in _LEAVE_ALONE]
    if len(others) != 1 or others[0].name != "memref.store" or others[0].operands.index(box) != 1:
        return None
    store = others[0]
    comes_first = store.parent in [*enclosing(load)] and (store.line, store.column) < (load.line, load.column)
    return store.operands[0] if comes_first and {*(load.types()[0].shape or ())} <= {1} else None


def allocated(op: Context, sizes: Sequence[Term]) -> View:
    type = op.type
    buffer = buffer_for(op.node.results[0].name, type, sizes, op.host.chip)
    return View.whole(op.host.allocate(op.node, buffer, shared=False))


def somewhere(op: Context, sizes: Sequence[Term]) -> View:
    """A memref of the result's type that may share memory with any other."""
    model = buffer_for("", op.type, sizes)
    return View.whole(Buffer.unknown(model.space, model.shape, model.bits))


@declare_effect("memref.alloc memref.alloca", "sizes* symbols*@[", "a new buffer with arbitrary contents")
def _alloc(op: Context) -> Outcome:
    return allocated(op, trusted(op, sizes_of(op, op.type, op.terms("sizes"))))


@declare_effect("memref.realloc", "source sizes*", "a buffer of the given size, with arbitrary contents")
def _realloc(op: Context) -> Outcome:
    uncounted(op, "it may or may not copy")
    return somewhere(op, trusted(op, sizes_of(op, op.type, op.terms("sizes"))))


@declare_effect("memref.get_global", "", "the named buffer, whose contents are not followed")
def _get_global(op: Context) -> Outcome:
    name = op.attribute("name", str, op.node.symbol)
    return View.whole(op.host.allocate(op.node, buffer_for(f"@{name}", op.type, sizes_of(op, op.type, [])), True))


@declare_effect("memref.copy", "source target", "copies every element, which is explicit traffic")
def _copy(op: Context) -> None:
    copy_whole(op, *[typed_operand(op, value, "memref", at) for at, value in enumerate(op.node.operands)])


def _element(op: Context, operands: Iterator[Value], position: int) -> Element:
    def subscripts(view: View) -> list[Term]:
        return [op.integer_of(value).term for value in take(op, operands, len(view.sizes))]

    return take_element(op, operands, position, subscripts)


@declare_effect("memref.dma_start", "operands*", DMA_START)
def _dma_start(op: Context) -> None:
    operands = iter(op.node.operands)
    source, target = _element(op, operands, 0), _element(op, operands, 1)
    count, tag = op.integer_of(take(op, operands, 1)[0]).term, _element(op, operands, 2)
    start_dma(op, source, target, tag, count, [op.integer_of(value).term for value in operands])


@declare_effect("memref.dma_wait", "tag indices* count", DMA_WAIT)
def _dma_wait(op: Context) -> None:
    wait_dma(op, _element(op, iter(op.node.operands), 0))


@declare_effect("memref.atomic_rmw", "value memref indices*", "any value; it changes the memref")
def _atomic(op: Context) -> None:
    access_some(op, op.operand("memref"), writes=True)


@declare("memref.assume_alignment", "source", "the same memref")
def _same(op: Context) -> Outcome:
    return op.operand("source")


@declare("memref.reshape", "source shape", "the same elements in its type's shape; a dynamic size is any size")
def _reshape(op: Context) -> Outcome:
    source, result = op.operand("source"), op.any_value()
    return source.reshape(result.sizes) if isinstance(source, View) and isinstance(result, View) else result


@declare("memref.transpose", "source", "the same elements, with the dimensions permuted")
def _transpose(op: Context) -> Outcome:
    view, node = memref_of(op, "source"), op.node
    text = op.attribute("permutation", str) if node.generic else f"({bracketed(node)}) -> ({bracketed(node, '->')})"
    results = node.decode(parse_affine_map, text).results
    order = [axis for result in results for axis in range(len(view.sizes)) if result == ("operand", axis)]
    if len(order) != len(results) or sorted(order) != list(range(len(view.sizes))):
        raise node.error(f"memref.transpose needs a permutation of {len(view.sizes)} dimensions")
    return view.select(order)


@declare("memref.view", "source shift sizes*", "some of a byte buffer, in another shape and type", effect_if=is_dynamic)
def _view(op: Context) -> Outcome:
    source, sizes, bits = memref_of(op, "source"), sizes_of(op, op.type, op.terms("sizes")), element_bits(op.type)
    view, shift = source.blurred(trusted(op, sizes), bits), op.term("shift")
    return view._replace(inside=e.and_(view.inside, e.between(0, shift, source.bytes - view.bytes)))


def _is_addressed(view: View) -> bool:
    """Whether the view's base and strides, which count the buffer's elements row by row, are also its addresses."""
    return is_row_major(view.buffer.type) and view.within is None and view.bits == view.buffer.bits


@declare(
    "memref.reinterpret_cast",
    f"source {SLICE}",
    "the given offset, sizes and strides, counted from the start of the source's buffer",
    effect_if=is_dynamic,
)
def _reinterpret(op: Context) -> Outcome:
    source, offsets, strides = op.operand("source"), op.terms("offsets"), tuple(op.terms("strides"))
    sizes = conformed(op, trusted(op, op.terms("sizes")))
    if len(offsets) != 1 or len(strides) != len(sizes):
        raise op.node.error("memref.reinterpret_cast needs one offset, and a stride for each size")
    if not isinstance(source, View) or not _is_addressed(source):
        return somewhere(op, sizes)
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides)]
    first, last = (offsets[0] + e.total(pick(reach, 0) for reach in reaches) for pick in (e.minimum, e.maximum))
    inside = e.and_(e.ge(first, 0), e.lt(last, e.product(source.buffer.shape)))
    return View(source.buffer, sizes, source.bits, offsets[0], strides, sizes, inside)


def _written_layout(op: Context, type: Type, sizes: Sequence[Term]) -> list[Term | None]:
    """The offset and then the strides, as far as a type tells them."""
    if is_row_major(type):
        return [e.ZERO, *[e.product(sizes[axis + 1 :]) for axis in range(len(sizes))]]
    strided = re.search(r"\bstrided<\s*\[([^\]]*)\]\s*(?:,\s*offset\s*:([^>]*))?>", type.text)
    entries = [strided[2] or "0", *split_top_level(strided[1])] if strided else ["?"] * (1 + len(sizes))
    return [None if "?" in entry else e.const(literal(op, entry)) for entry in entries]


@declare(
    "memref.extract_strided_metadata", "source", "the buffer, offset, sizes and strides of a memref", types="operand"
)
def strided_metadata(op: Context) -> Outcome:
    view, types = memref_of(op, "source"), op.node.types()
    layout = _written_layout(op, types[0], view.sizes) if types else []
    if len(op.node.results) != 2 + 2 * len(view.sizes) or len(layout) != 1 + len(view.sizes):
        raise op.node.error(f"{op.node.name} needs a type and {2 + 2 * len(view.sizes)} results for this memref")
    if _is_addressed(view) and view.box is not None:
        # Which dimensions of size 1 a subview dropped is not followed, so neither are the strides of the others.
        followed = [view.base, *[None if size is e.ONE else step for size, step in zip(view.sizes, view.strides)]]
        layout = [other if written is None else written for written, other in zip(layout, followed)]
    buffer = view.buffer if _is_addressed(view) else Buffer.unknown(view.buffer.space, (), view.bits)
    results: list[Result] = [View(buffer, (), view.bits, e.ZERO, (), ())]
    for at, term in enumerate([layout[0], *view.sizes, *layout[1:]], 1):
        results.append(Int(op.any_integer(result=at) if term is None else term, None))
    return results
