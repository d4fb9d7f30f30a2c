"""Mosaic's `tpu` dialect, which has logical shapes and no tiling: its scalars, views, loads and stores."""

from __future__ import annotations

import re
from functools import partial

from bounds import expr as e
from bounds.dialects import tpu_sync  # noqa: F401  (the other half of this table)
from bounds.dialects.accesses import access_block, access_vector, buffer_for, has_integer_lanes, sizes_of, subview
from bounds.dialects.common import declare_tpu_basics
from bounds.dialects.lanes import in_every_lane
from bounds.model import registry
from bounds.model.context import Context, Outcome
from bounds.model.memory import View
from bounds.model.program import Access
from bounds.model.tiling import element_bits

declare = partial(registry.declare, attributes="")
_declare_access = partial(registry.declare, kind="access", effect_if=has_integer_lanes)

registry.declare_terminator("tpu.yield", "passes values to the enclosing op")
_INERT = "tpu.trace_start tpu.trace_stop tpu.trace_value tpu.log tpu.delay tpu.request_p_state"
declare_tpu_basics("tpu", "tpu.region tpu.trace", "tpu.device_id", _INERT, "")

COMPUTING = {
    f"tpu.{name}"
    for name in """
    all_reduce bitcast bitcast_vreg broadcast_in_sublanes concatenate conv create_mask create_subelement_mask
    dynamic_gather dynamic_rotate extf fptosi fptoui gather iota logistic mask_cast matmul matmul_acc_lhs
    matmul_lhs_fifo matmul_pop matmul_pop_fifo matmul_push_rhs pack_elementwise pack_subelements pack_vmsk
    prng_random_bits prng_set_seed_32 reciprocal reduce reduce_index reduce_precision relayout repeat reshape
    roll_vectors scan scan_count sitofp sort stochastic_convert stochastic_convert_elementwise sublane_shuffle transpose
    truncf uitofp unpack_elementwise unpack_subelements unroll_vectors weird
    """.split()  # noqa: SIM905
}
"""These work on vectors and floats, and touch no memory."""
registry.declare_effect_free("tpu", lambda op: op.name in COMPUTING)

declare("tpu.core_id", "", "the number of the core", types="i32")(lambda op: op.host.own_core().number)
declare("tpu.subcore_id", "", "the number of the subcore", types="i32")(lambda op: op.host.own_core().subcore)
registry.declare("tpu.tile_size", "operands*", "any positive value", types="i32")(
    lambda op: op.any_integer(1, e.signed_range(32)[1])
)
registry.declare("tpu.memref_memory_space_is", "memref", "any truth value", types="i1")


@declare("tpu.memref_slice", "memref offsets*@[ sizes*@<", "a slice; the result type holds its static sizes")
def _slice(op: Context) -> Outcome:
    return subview(op, op.view("memref"), op.terms("offsets"), sizes_of(op, op.type, op.terms("sizes")))


@declare("tpu.memref_squeeze", "memref", "the same elements, without some dimensions of size 1")
def _squeeze(op: Context) -> Outcome:
    squeezed = op.view("memref").squeeze(op.type.shape or ())
    if squeezed is None:
        raise op.node.error(f"dropping dimensions of size 1 does not give {op.type.text}")
    return squeezed


@declare("tpu.memref_reshape", "memref", "the same elements in another shape")
def _reshape(op: Context) -> Outcome:
    view, shape = op.view("memref"), op.type.shape or ()
    fixed = e.product(op.host.extent(extent) for extent in shape if extent is not None)
    return view.reshape(sizes_of(op, op.type, [e.product(view.sizes) // fixed] if None in shape else []))


@declare(
    "tpu.memref_bitcast", "memref", "the same bytes as another element type, packed along the second last dimension"
)
def _bitcast(op: Context) -> Outcome:
    return op.view("memref").bitcast(element_bits(op.type))


@declare("tpu.erase_memref_layout tpu.assume_layout", "memref", "the same memref")
def _same(op: Context) -> Outcome:
    return op.operand("memref")


registry.declare("tpu.annotate", "memref", "the same memref; the promises are not relied on")(_same)


def _static_sizes(op: Context) -> tuple[e.Term, ...]:
    return sizes_of(op, op.type, [])


@declare("tpu.memref_pad", "memref", "the same memref with some of its tile padding")
def _pad(op: Context) -> Outcome:
    return subview(op, op.view("memref"), [e.ZERO] * len(op.view("memref").sizes), _static_sizes(op))


@declare("tpu.shared_memref_slice", "memref", "this subcore's part of shared memory, at a place that is not followed")
def _own_part(op: Context) -> Outcome:
    return op.view("memref").blurred(_static_sizes(op), element_bits(op.type))


@declare("tpu.reinterpret_cast", "operands*", "a memref somewhere in or beyond the same buffer")
def _reinterpret(op: Context) -> Outcome:
    source, result = op.view("operands"), op.any_value()
    if not isinstance(result, View):
        return None
    return View.whole(source.buffer).blurred(result.sizes, result.bits)._replace(inside=e.FALSE)


@declare("tpu.internal_scratch", "", "VMEM of the compiler's own", kind="effect", role="allocates")
def _internal_scratch(op: Context) -> Outcome:
    buffer = buffer_for(op.node.results[0].name, op.type, _static_sizes(op), op.host.chip)
    return View.whole(op.host.allocate(op.node, buffer, shared=False))


declare("tpu.alloca_union", "", "memrefs that may share their memory", kind="effect", attributes="group_sizes")


@_declare_access(
    "tpu.vector_load tpu.strided_load",
    "memref indices*@[ mask?@masked",
    "reads a block of elements",
    attributes="strides",
)
def _vector_load(op: Context) -> None:
    access_vector(op, False, op.integers("strides"), op.has("mask"))


@_declare_access(
    "tpu.vector_store tpu.strided_store",
    "value@] memref indices*@[ mask?@masked",
    "writes a block of elements",
    attributes="strides add",
)
def _vector_store(op: Context) -> None:
    access_vector(op, True, op.integers("strides"), op.has("mask"))


def _subscripted(op: Context) -> tuple[View, int]:
    """The memref, and where its subscripts start among the operands. They follow it in every form."""
    for at, value in enumerate(op.node.operands[:2]):
        if isinstance(view := op.host.denote(value), View) and len(view.sizes) < len(op.node.operands) - at:
            return view, at + 1
    raise op.node.error(f"{op.node.name} needs a memref, and a subscript for each of its dimensions")


def _touch_some(op: Context, view: View, inside: e.Term | None, writes: bool) -> None:
    footprint = view.footprint().somewhere(inside)
    op.emit(Access(op.node, footprint, writes))
    if writes:
        op.host.store_lanes(op.node, footprint, None)


def _access_register(op: Context, writes: bool) -> None:
    view, first = _subscripted(op)
    text, last = op.node.text, first + len(view.sizes)
    stored = next(iter(op.node.operands[: first - 1] or op.node.operands[last:]), None) if writes else None
    if "shuffled" in op.node.name or re.search(r"sublane_stride\W+(?!1\b)\d", text):
        _touch_some(op, view, None, writes)
    else:
        masks = [op.host.lane(value) for value in op.node.operands[last:] if value is not stored]
        masked = "false" in text.replace("add = false", "") or any(mask is not e.TRUE for mask in masks)
        op.groups["value"] = [stored] if stored is not None and "compress" not in op.node.name else []
        indices = [op.integer_of(value).term for value in op.node.operands[first:last]]
        access_block(op, view, indices, writes, masked=masked)


def _access_lanes(op: Context, writes: bool) -> None:
    view, first = _subscripted(op)
    lanes = [op.host.lane(value) for value in op.node.operands[first : first + len(view.sizes)]]
    tests = [e.between(0, lane, size - 1) for lane, size in zip(lanes, view.sizes) if lane is not None]
    mask = op.host.lane(op.node.operands[-1]) if len(op.node.operands) > len(view.sizes) + 1 + writes else e.TRUE
    inside = None if mask is None or len(tests) < len(lanes) else e.implies(e.truth(mask), e.and_(*tests))
    _touch_some(op, view, None if inside is None else in_every_lane(inside), writes)


_OF_REGISTERS = "sublane_mask sublane_stride sublane_offsets add expand_dim compress_dim"
for _names, _meaning, _rule in (
    ("load shuffled_load expand_load_vreg vector_expand_load", "reads up to a vector of elements", _access_register),
    ("store shuffled_store compress_store_vreg vector_compress_store", "writes up to a vector", _access_register),
    ("vector_load_idx", "reads the element that each lane names", _access_lanes),
    ("vector_store_idx vector_load_store_idx_add", "writes the element that each lane names", _access_lanes),
):
    _declare_access(
        " ".join(f"tpu.{name}" for name in _names.split()), "operands*", _meaning, attributes=_OF_REGISTERS
    )(partial(_rule, writes="store" in _names))


@declare("tpu.log_buffer", "memref", "reads the whole memref", kind="access", attributes="shape tag")
def _log_buffer(op: Context) -> None:
    op.emit(Access(op.node, op.view("memref").footprint(), writes=False))
