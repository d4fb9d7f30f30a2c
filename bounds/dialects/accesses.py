"""Loads and stores through a memref, which the `memref`, `vector` and `tpu` dialects share."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.ir import Type
from bounds.model.context import Context, Int
from bounds.model.memory import Buffer, Range, View
from bounds.model.program import Access
from bounds.model.tiling import default_padding, element_bits, static_shape

_SPACES = {"any": "hbm", "semaphore_mem": "semaphore"}


def buffer_for(name: str, type: Type, sizes: Sequence[Term]) -> Buffer:
    space = type.space or ""
    buffer = Buffer(name, _SPACES.get(space, space), tuple(sizes), element_bits(type), type)
    shape = static_shape(type)
    if shape is not None and buffer.space in ("hbm", "vmem"):
        buffer.padded = tuple(map(e.const, default_padding(shape, buffer.bits)))
    return buffer


def sizes_of(op: Context, type: Type, dynamic: Sequence[Term]) -> tuple[Term, ...]:
    """A type's shape, with the next of `dynamic` for each `?`."""
    if type.shape is None or type.shape.count(None) != len(dynamic):
        raise op.node.error(f"{op.node.name} gives {len(dynamic)} sizes for the type {type.text}")
    rest = iter(dynamic)
    return tuple(next(rest) if extent is None else e.const(extent) for extent in type.shape)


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


def _element(op: Context, writes: bool) -> tuple[View, list[Term] | None]:
    indices = op.terms("indices")
    view = subview(op, op.view("memref"), indices, [e.ONE] * len(indices), padding=False)
    op.emit(Access(op.node, view.footprint(), writes))
    return view, None if view.box is None else [part.offset for part in view.box]


def load_scalar(op: Context) -> Int | None:
    """For an op with the groups `memref` and `indices`."""
    view, index = _element(op, writes=False)
    types = op.node.types()
    element = op.type if op.node.generic else types[0].element if types else None
    if element is None or element.kind not in ("int", "index") or not op.node.results:
        return None
    bits = element.bits if element.kind == "int" else None
    return Int(op.host.load(op.node, view.buffer, index, view.inside, bits), bits)


def store_scalar(op: Context) -> None:
    """For an op with the groups `value`, `memref` and `indices`."""
    view, index = _element(op, writes=True)
    if view.buffer.state is not None or view.buffer.anywhere:
        value = op.operand("value")
        op.host.store(op.node, view.buffer, index, view.inside, value.term if isinstance(value, Int) else None)


def access_vector(op: Context, writes: bool, strides: Sequence[int] = (), masked: bool = False) -> None:
    """A vector load or store, for an op with the groups `memref` and `indices`. A masked one may touch less."""
    view, indices = op.view("memref"), op.terms("indices")
    vector = next((type for type in (*(op.node.result_types() or ()), *op.node.types()) if type.kind == "vector"), None)
    if vector is None or vector.shape is None:
        raise op.node.error(f"{op.node.name} needs a vector type")
    sizes = [e.const(extent or 1) for extent in ((1,) * len(indices) + vector.shape)[len(vector.shape) :]]
    footprint = subview(op, view, indices, sizes, [e.const(stride) for stride in strides]).footprint()
    op.emit(Access(op.node, footprint._replace(exact=False) if masked else footprint, writes))
