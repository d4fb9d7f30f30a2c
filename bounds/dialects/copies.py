"""Upstream's copies between memrefs, which the `memref`, `affine`, `linalg` and `bufferization` dialects share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.dialects.accesses import subview, typed_operand
from bounds.dialects.spelling import take
from bounds.expr import Term
from bounds.ir import Op, Type, Value, ops_around, parse_type
from bounds.ir.text import group_end
from bounds.model.context import INDEX_BITS, Context, Denotation
from bounds.model.memory import Buffer, Footprint, View
from bounds.model.program import Assign, Copy, Opaque, Wait
from bounds.model.strided import Axis, coalesced

DMA_START = (
    "starts a copy of so many elements, which is explicit traffic; a stride is of the space with the lower number"
)
DMA_WAIT = "waits for one DMA that was started with this tag"
_MOST_CELLS_FOLLOWED = 64  # one by one, where a copy is not of a whole table


class Element(NamedTuple):
    """A memref with subscripts, as a DMA names its ends and its tag."""

    view: View
    type: Type
    subscripts: Sequence[Term]


class _End(NamedTuple):
    footprint: Footprint
    order: Axis | None  # the same elements, in the order in which they are copied


def is_row_major(type: Type | None) -> bool:
    if type is None or type.tiles:
        return False
    return not re.search(r"\b(?:strided<|affine_map<(?!\s*(\([^()]*\))\s*->\s*\1\s*>))", type.text)


def element_bytes(element: Type | None) -> int | None:
    """What an element takes in memory. None where that depends on the target, as for less than a byte."""
    if element is None:
        return None
    if element.kind == "index":
        return INDEX_BITS // 8
    if element.kind in ("int", "float") and element.bits in (1, 8, 16, 32, 64, 128):
        return (element.bits + 7) // 8
    if element.kind == "vector" and element.shape and not element.scalable and element.element:
        lanes, each = prod(extent or 0 for extent in element.shape), element_bytes(element.element)
        return lanes * each if each and element.element.bits != 1 and lanes.bit_count() == 1 else None
    parts = re.fullmatch(r"complex<(.*)>", element.text)
    each = element_bytes(parse_type(parts[1])) if parts else None
    return each and 2 * each


def memref_types(op: Op) -> list[Type]:
    """Every one in the op's text, wherever its form puts them."""
    text, found, end = op.resolve(op.text), [], 0
    while (start := text.find("memref<", end)) >= 0:
        end = group_end(text, start) or len(text)
        found.append(op.decode(parse_type, text[start:end]))
    return found


def uncounted(op: Context, why: str) -> None:
    op.emit(Opaque(op.node, f"the bytes that {op.node.name} moves are not counted, since {why}"))


def copy_whole(op: Context, source: Denotation, target: Denotation) -> None:
    """A copy that is done when the op is, between memrefs of one shape."""
    elements = {type.element for type in memref_types(op.node)}
    if isinstance(source, View) and isinstance(target, View) and len(elements) == 1:
        if len(source.sizes) != len(target.sizes):
            raise op.node.error(f"{op.node.name} needs two memrefs of the same shape")
        sizes = [b if b.op == "const" else a for a, b in zip(source.sizes, target.sizes)]
        ends = [
            _End(view.footprint(), Axis(view.base, tuple(zip(sizes, view.strides))) if _is_plain(view) else None)
            for view in (source, target)
        ]
        _copy(op, ends[0], ends[1], e.product(e.maximum(size, 0) for size in sizes), elements.pop(), None)
    else:
        uncounted(op, "its memrefs are unranked, or differ in their elements")
        op.host.clobber(op.node, target.buffer if isinstance(target, View) else Buffer.unknown())


def start_dma(op: Context, source: Element, target: Element, tag: Element, count: Term, stride: Sequence[Term]) -> None:
    """`stride` is empty, or the distance between runs and their length, in the space with the lower number."""
    if len(stride) not in (0, 2):
        raise op.node.error(f"{op.node.name} needs both a stride and the elements per stride, or neither")
    op.require(e.ge(count, 0), "the number of elements is negative")
    count, spaces = e.maximum(count, 0), [_space_number(end.type) for end in (source, target)]
    runs: list[tuple[tuple[Term, Term], ...] | None] = [((count, e.ONE),)] * 2
    if stride:
        length = e.maximum(stride[1], 1)
        whole_runs = stride[1].lo >= 1 and count % length is e.ZERO
        if None in spaces or spaces[0] == spaces[1]:
            runs = [None, None]
        else:
            slower = spaces.index(min(space or 0 for space in spaces))
            runs[slower] = ((count // length, stride[0]), (length, e.ONE)) if whole_runs else None
    semaphore = _tag(op, tag)
    _copy(op, _dma_end(op, source, runs[0]), _dma_end(op, target, runs[1]), count, source.type.element, semaphore)


def wait_dma(op: Context, tag: Element) -> None:
    op.emit(Wait(op.node, _tag(op, tag), e.ONE))


def _space_number(type: Type) -> int | None:
    written = re.fullmatch(r"(\d{1,9})(?:\s*:\s*\w+)?", type.space or "0")
    return int(written[1]) if written else None


def _one(op: Context, element: Element) -> View:
    return subview(op, element.view, element.subscripts, [e.ONE] * len(element.subscripts), padding=False)


def _tag(op: Context, tag: Element) -> Footprint:
    op.host.clobber(op.node, tag.view.buffer)
    return _one(op, tag).footprint()


def _is_plain(view: View) -> bool:
    return view.within is None and view.bits == view.buffer.bits


def _dma_end(op: Context, end: Element, steps: tuple[tuple[Term, Term], ...] | None) -> _End:
    """A DMA goes on from its first element by address. Without addresses, it may be anywhere in the buffer."""
    first, view = _one(op, end), end.view
    if steps is None or not _is_plain(view) or not (view.buffer.anywhere or is_row_major(view.buffer.type)):
        return _End(View.whole(view.buffer).footprint()._replace(inside=e.FALSE, exact=False), None)
    order = Axis(first.base, steps)
    low, high = order.span()
    inside = e.and_(first.inside, e.ge(low, 0), e.lt(high, e.product(view.buffer.shape)))
    return _End(Footprint(view.buffer, Axis(first.base, coalesced(steps)), inside), order)


def _copy(op: Context, source: _End, target: _End, count: Term, element: Type | None, tag: Footprint | None) -> None:
    each = element_bytes(element)
    if each is None:
        uncounted(op, f"the size of {element} depends on the target")
    if any(owner.name == "gpu.launch" for owner in ops_around(op.node)):
        uncounted(op, "only one thread of the launch is followed")
    op.emit(Copy(op.node, source.footprint, target.footprint, count * (each or 1), tag, credit=e.ONE))
    if source.footprint.buffer.state is not None and target.footprint.buffer.state is not None:
        _follow_contents(op, source, target)


def _follow_contents(op: Context, source: _End, target: _End) -> None:
    """The copy has given the target's cells any values. Here they come from a table, so they are not free."""
    origin, buffer = source.footprint.buffer, target.footprint.buffer
    assert origin.state is not None and buffer.state is not None
    if origin is not buffer and source.order is not None and target.order is not None:
        whole = View.whole(buffer)
        in_place = source.order == target.order == Axis(e.ZERO, tuple(zip(whole.sizes, whole.strides)))
        valid = e.and_(source.footprint.inside, target.footprint.inside)
        if in_place and origin.shape == buffer.shape and valid is e.TRUE:
            op.emit(Assign(((buffer.state, origin.state),)))
            return
        reads, writes = _cells(origin, source.order), _cells(buffer, target.order)
        if reads is not None and writes is not None:
            for read, write in zip(reads, writes):
                op.host.store(op.node, buffer, write, valid, e.cell(origin.state, read))
            return
    op.host.clobber(op.node, buffer)


def _cells(buffer: Buffer, order: Axis) -> list[list[Term]] | None:
    """The subscripts of each element in turn; None if they are many."""
    counts = [count.constant for count, _ in order.steps]
    if None in counts or prod(count or 0 for count in counts) > _MOST_CELLS_FOLLOWED:
        return None
    places = View.whole(buffer).strides
    positions = (
        order.base + e.total(stride * pick for pick, (_, stride) in zip(picks, order.steps))
        for picks in product(*[range(count or 0) for count in counts])
    )
    return [
        [
            at // place % extent if axis else at // place
            for axis, (place, extent) in enumerate(zip(places, buffer.shape))
        ]
        for at in positions
    ]


def take_element(
    op: Context, operands: Iterator[Value], position: int, subscripts: Callable[[View], Sequence[Term]]
) -> Element:
    """The next of the operands, which is the op's memref at that position, and the subscripts that follow it."""
    types = [type for type in op.node.types() if type.kind == "memref"]
    view = typed_operand(op, take(op, operands, 1)[0], "memref", position)
    if position >= len(types) or not isinstance(view, View):
        raise op.node.error(f"{op.node.name} needs ranked memrefs, and their types")
    return Element(view, types[position], subscripts(view))
