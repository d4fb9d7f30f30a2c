"""The `bufferization` dialect: shapes pass between tensors and memrefs."""

from __future__ import annotations

from bounds.dialects.accesses import access_some, sizes_of
from bounds.dialects.copies import copy_whole, uncounted
from bounds.dialects.memref import allocated, somewhere
from bounds.dialects.shapes import sizes_if_ranked, trusted, updated
from bounds.model.context import Context, Outcome, Shaped
from bounds.model.memory import View
from bounds.model.registry import declare, declare_effect

declare("bufferization.dealloc_tensor", "tensor", "no effect on values")
declare("bufferization.dealloc", "memrefs* conditions* retained*", "any truth values", types="i1")


@declare("bufferization.to_tensor", "source", "a tensor of the memref's shape", types="operand", kind="load")
def _to_tensor(op: Context) -> Outcome:
    sizes = sizes_if_ranked(op, "source")
    return None if sizes is None else Shaped(sizes)


@declare("bufferization.to_buffer bufferization.to_memref", "source", "a memref of the tensor's shape, anywhere")
def _to_buffer(op: Context) -> Outcome:
    sizes = op.sizes("source")
    return None if sizes is None else somewhere(op, sizes)


@declare_effect(
    "bufferization.alloc_tensor",
    "sizes* copy?@copy size_hint?@size_hint",
    "a tensor of the given sizes, or of the shape of `copy`",
)
def _alloc_tensor(op: Context) -> Outcome:
    sizes = sizes_if_ranked(op, "copy") if op.has("copy") else trusted(op, sizes_of(op, op.type, op.terms("sizes")))
    return None if sizes is None else Shaped(sizes)


@declare_effect("bufferization.clone", "source", "a new buffer with the same contents, which is explicit traffic")
def _clone(op: Context) -> Outcome:
    sizes = sizes_if_ranked(op, "source")
    clone = None if sizes is None else allocated(op, sizes)
    copy_whole(op, op.operand("source"), clone)
    return clone


@declare_effect(
    "bufferization.materialize_in_destination", "source destination", "the destination's shape; a memref is overwritten"
)
def _materialize(op: Context) -> Outcome:
    access_some(op, op.operand("destination"), writes=True)
    if isinstance(op.operand("destination"), View):
        uncounted(op, "it may or may not copy")
    return updated(op.operand("destination"))
