"""Loads and stores through a memref, which the `memref`, `vector` and `tpu` dialects share."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.ir import Op, Type, Value
from bounds.model.chips import Chip
from bounds.model.context import Context, Denotation, Int, scaled
from bounds.model.memory import Buffer, Range, View
from bounds.model.program import Access
from bounds.model.tiling import SUBLANES, default_padding, element_bits, static_shape

_SPACES = {"any": "hbm", "semaphore_mem": "semaphore"}


def buffer_for(name: str, type: Type, sizes: Sequence[Term], chip: Chip | None = None) -> Buffer:
    space = type.space or ""
    buffer = Buffer(name, _SPACES.get(space, space), tuple(sizes), element_bits(type), type)
    shape = static_shape(type)
    if shape is not None and buffer.space in ("hbm", "host", "vmem", "vmem_shared"):
        buffer.padded = tuple(map(e.const, default_padding(shape, buffer.bits, chip.sublanes if chip else SUBLANES)))
    return buffer


def sizes_of(op: Context, type: Type, dynamic: Sequence[Term]) -> tuple[Term, ...]:
    """A type's shape, with the next of `dynamic` for each `?`."""
    if type.shape is None or type.shape.count(None) != len(dynamic):
        raise op.node.error(f"{op.node.name} gives {len(dynamic)} sizes for the type {type.text}")
    rest = iter(dynamic)
    return tuple(next(rest) if extent is None else op.host.extent(extent) for extent in type.shape)


def typed_operand(op: Context, value: Value, kind: str, position: int) -> Denotation:
    """An operand. If its own op did not tell its type, it is the type of that kind and position in this op's text."""
    found = op.host.denote(value)
    if found is None:
        types = [type for type in op.node.types() if type.kind == kind]
        found = op.host.arbitrary(value, types[position] if position < len(types) else None)
        op.host.bind(value, found)
    return found


def memref_of(op: Context, group: str, position: int = 0) -> View:
    found = typed_operand(op, op.values(group)[0], "memref", position)
    return found if isinstance(found, View) else op.view(group)


def subview(
    op: Context,
    view: View,
    offsets: Sequence[Term],
    sizes: Sequence[Term],
    strides: Sequence[Term] = (),
    padding: bool = True,
) -> View:
    strides = strides or [e.ONE] * len(offsets)
    if not len(offsets) == len(sizes) == len(strides) == len(view.sizes):
        raise op.node.error(f"{op.node.name} needs {len(view.sizes)} subscripts, one for each dimension of its memref")
    return view.slice([Range(*entry) for entry in zip(offsets, sizes, strides)], padding)


def _element(op: Context, indices: Sequence[Term] | None, writes: bool) -> tuple[View, list[Term] | None]:
    indices = op.terms("indices") if indices is None else indices
    view = subview(op, memref_of(op, "memref"), indices, [e.ONE] * len(indices), padding=False)
    op.emit(Access(op.node, view.footprint(), writes))
    return view, view.first_index()


def load_scalar(op: Context, indices: Sequence[Term] | None = None) -> Int | None:
    """For an op with the groups `memref` and `indices`; the latter are the subscripts unless others are given."""
    view, index = _element(op, indices, writes=False)
    types = op.node.types()
    element = op.type if op.node.generic else types[0].element if types else None
    if element is None or element.kind not in ("int", "index") or not op.node.results:
        if index is not None:
            op.host.load_float(op.node, view.buffer, index)
        return None
    bits = element.bits if element.kind == "int" else None
    return Int(op.host.load(op.node, view.buffer, index, view.inside, bits), bits)


def store_scalar(op: Context, indices: Sequence[Term] | None = None) -> None:
    """For an op with the groups `value`, `memref` and `indices`."""
    view, index = _element(op, indices, writes=True)
    if view.buffer.state is not None or view.buffer.anywhere:
        value = op.operand("value")
        op.host.store(op.node, view.buffer, index, view.inside, value.term if isinstance(value, Int) else None)
    else:
        op.host.clobber(op.node, view.buffer)


def access_some(op: Context, operand: Denotation, writes: bool) -> None:
    """An access to elements that are not followed. It does nothing to a tensor."""
    if isinstance(operand, View):
        op.emit(Access(op.node, operand.footprint()._replace(exact=False), writes))
    if writes and isinstance(operand, View | None):
        op.host.clobber(op.node, Buffer.unknown() if operand is None else operand.buffer)


def access_vector(
    op: Context, writes: bool, strides: Sequence[int] = (), masked: bool = False, indices: Sequence[Term] | None = None
) -> None:
    """A vector load or store, for an op with the groups `memref` and `indices`. A masked one may touch less."""
    indices = op.terms("indices") if indices is None else indices
    access_block(op, memref_of(op, "memref"), indices, writes, strides, masked)


def access_block(
    op: Context, view: View, indices: Sequence[Term], writes: bool, strides: Sequence[int] = (), masked: bool = False
) -> None:
    """The elements of the op's vector type, from these subscripts on."""
    vector = next((type for type in (*(op.node.result_types() or ()), *op.node.types()) if type.kind == "vector"), None)
    if vector is None or vector.shape is None:
        raise op.node.error(f"{op.node.name} needs a vector type")
    shape = scaled(op.host.environment, vector, [op.host.extent(extent or 1) for extent in vector.shape])
    sizes, steps = ((e.ONE,) * len(indices) + shape)[len(shape) :], [e.const(stride) for stride in strides]
    footprint = subview(op, view, indices, sizes, steps).footprint()
    footprint = footprint._replace(exact=False) if masked else footprint
    op.emit(Access(op.node, footprint, writes))
    plain = view.bits == view.buffer.bits and view.within is None
    if writes:
        stored = (
            op.values("value")
            if plain and op.groups.get("value") and not re.search(r"\badd\b(?! = false)", op.node.text)
            else []
        )
        op.host.store_lanes(op.node, footprint, next(iter(stored), None))
    elif plain and not masked:
        op.host.load_lanes(op.node, subview(op, view, indices, sizes, steps, padding=False).footprint())


def has_integer_lanes(op: Op) -> bool:
    """Whether a load or store matters to the scalars too: they may come from its lanes."""
    return "xi32" in op.text
