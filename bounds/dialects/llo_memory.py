"""LLO's addresses, loads, stores, DMAs and semaphores."""

from __future__ import annotations

import re
from functools import partial

from bounds import expr as e
from bounds.expr import Term
from bounds.ir import Op, parse_type
from bounds.model import registry
from bounds.model.chips import GRANULES
from bounds.model.context import Context, Int, Outcome
from bounds.model.cores import TENSOR_CORE
from bounds.model.memory import Buffer, Footprint, Pointer
from bounds.model.program import Access, Copy, Opaque, Peer, Signal, Wait
from bounds.model.tiling import ROW, SUBLANES, logical_index, static_shape

declare, declare_effect = (partial(each, attributes="") for each in (registry.declare, registry.declare_effect))
WORD = 4
_MOST_SUBLANES = 1024
_ALLOCAS = {"vmem": ("vmem", ROW), "smem": ("smem", WORD), "sflag": ("semaphore", WORD)}


@declare(
    "llo.saddr_scaled", "pointer index", "`pointer + index * multiplier_in_bytes`", attributes="multiplier_in_bytes"
)
def _scaled(op: Context) -> Outcome:
    return op.pointer("pointer").plus(op.term("index") * op.attribute("multiplier_in_bytes", int))


@declare("llo.saddr.smem", "pointer index", "`pointer + 4 * index`")
def _smem_address(op: Context) -> Outcome:
    return op.pointer("pointer").plus(op.term("index") * WORD)


@declare("llo.saddr.vmem", "pointer index", "`pointer + 512 * index`")
def _vmem_address(op: Context) -> Outcome:
    return op.pointer("pointer").plus(op.term("index") * ROW)


@declare("llo.saddr.hbm", "pointer index", "`pointer + granule * index`")
def _hbm_address(op: Context) -> Outcome:
    pointer, host = op.pointer("pointer"), op.host
    evident = _unit_from_divisor(op, pointer.buffer)
    if evident is not None and host.granule not in (None, evident):
        host.misfit(op.node, f"this address counts units of {evident} bytes")
    unit = host.granule or evident
    if unit is None:
        host.note(op.node, "the unit of this address depends on the chip; give --tpu")
        return Pointer(Buffer.unknown("hbm"))
    return pointer.plus(op.term("index") * unit)


def _unit_from_divisor(op: Context, buffer: Buffer) -> int | None:
    """The compiler divides a count of elements by the elements in one unit, which gives the unit away."""
    producer = op.values("index")[0].owner
    if not isinstance(producer, Op) or producer.name != "llo.sdiv.u32":
        return None
    unit = (op.integer_of(producer.operands[1]).term.constant or 0) * buffer.bits // 8
    return unit if unit in GRANULES else None


@declare_effect(
    "llo.alloca_vmem llo.alloca_smem llo.alloca_sflag",
    "",
    "so many new rows of 512 bytes, words or semaphores",
    attributes=None,
    role="allocates",
)
def _alloca(op: Context) -> Outcome:
    written = re.match(r"\s*(\d{1,12})\b", op.node.text)
    count = int(written[1]) if written else next((n for n in op.node.attributes.values() if isinstance(n, int)), None)
    if count is None or not op.node.results:
        raise op.node.error(f"{op.node.name} needs a size and a result")
    space, unit = _ALLOCAS[op.node.name.partition("_")[2]]
    words = count * unit // WORD
    buffer = Buffer(op.node.results[0].name, space, (e.const(words),), 32, parse_type(f"memref<{words}xi32>"))
    buffer.bytes = count * unit
    return Pointer(op.host.allocate(op.node, buffer, shared=False))


@declare_effect(
    "llo.internal_scratch", "", "VMEM of the compiler's own, which no DMA touches", role="allocates", attributes=None
)
def _internal_scratch(op: Context) -> Outcome:
    return Pointer(op.host.allocate(op.node, Buffer("internal scratch", "vmem", (), 32), shared=False))


@declare_effect("llo.barrier_sflag", "", "the barrier semaphore that all chips share", role="allocates")
def _barrier(op: Context) -> Outcome:
    buffer = Buffer("barrier", "semaphore", (), 32)
    buffer.bytes = WORD
    return Pointer(op.host.allocate(op.node, buffer, shared=True))


def _word_at(op: Context, writes: bool) -> list[tuple[Buffer, list[Term] | None, Term]]:
    """The cells that one word of SMEM packs, lowest first, each with the condition that it exists."""
    pointer = op.pointer("pointer").plus(op.term("index") * WORD if op.has("index") else e.ZERO)
    op.emit(Access(op.node, pointer.footprint((e.const(WORD), e.ONE)), writes))
    buffer = pointer.buffer
    if buffer.state is None or buffer.type is None or 32 % buffer.bits:
        return [(buffer, None, e.TRUE)]
    shape, packing = static_shape(buffer.type) or (), 32 // buffer.bits
    cells: list[tuple[Buffer, list[Term] | None, Term]] = []
    for part in range(packing):
        offset = pointer.offset // WORD * packing + part
        index = logical_index(buffer.type, shape, offset)
        if index is None:
            op.host.note(op.node, f"the tiling of {buffer.name} has no model, so its cells are not followed")
            return [(buffer, None, e.TRUE)]
        cells.append((buffer, index, e.contains(shape, index) if index else e.eq(offset, 0)))
    return cells


@declare("llo.sld", "pointer index?", "reads the word at `pointer + 4 * index`", kind="load")
def _load(op: Context) -> Outcome:
    cells = _word_at(op, writes=False)
    if op.type.kind != "int":
        words = op.term("index") if op.has("index") else e.ZERO
        op.host.load_float(op.node, cells[0][0], [op.pointer("pointer").offset + words * WORD])
        return None
    bits = 32 // len(cells)
    if bits == 32:
        return op.host.load(op.node, *cells[0], bits)
    fields = []
    for at, (buffer, index, valid) in enumerate(cells):
        field = e.ZERO if index is None else op.host.load(op.node, buffer, index, e.TRUE, bits)
        valid = e.FALSE if index is None else valid
        if valid is not e.TRUE:  # each field that is out of range is its own part of one arbitrary word
            field = e.ite(valid, field, op.any_integer(*e.signed_range(32), provenance="undefined") // (1 << bits * at))
        fields.append(field % (1 << bits) * (1 << bits * at))
    return e.total(fields)


@declare_effect("llo.sst", "pointer value index?", "writes a word; the address comes first")
def _store(op: Context) -> None:
    if "+" in op.node.text:
        pointer, index, value = op.node.operands
        op.groups.update(pointer=(pointer,), index=(index,), value=(value,))
    cells = _word_at(op, writes=True)
    word, bits = op.operand("value"), 32 // len(cells)
    for at, (buffer, cell, valid) in enumerate(cells):
        field = e.wrap(word.term // (1 << bits * at), bits) if isinstance(word, Int) else None
        op.host.store(op.node, buffer, cell, valid, field)


def _semaphore(op: Context, group: str) -> Footprint:
    return op.pointer(group).footprint((e.const(WORD), e.ONE))


def _peer(op: Context) -> Peer | None:
    """Only a TensorCore's are followed."""
    device, core = (op.term(group) if op.has(group) else None for group in ("device", "core"))
    if device is None and core is None and not op.has("subcore"):
        return None
    kinds = re.findall(r"sequencer_type(?: = |<)(\w+)", op.node.text)
    if any(kind != "tensor_core_sequencer" for kind in kinds) or op.host.own_core().kind != TENSOR_CORE:
        return Peer(None, device)
    return op.host.peer(op.node, None, device, core, None)


def _unit(op: Context) -> int | None:
    """The bytes in one unit of a DMA's size. If that is not known, neither is what the op does."""
    unit = op.host.granule if op.host.counts_granules else ROW
    if unit is None:
        op.emit(Opaque(op.node, "the unit of DMA sizes depends on the chip; give --tpu"))
    return unit


@declare_effect(
    "llo.enqueue_dma",
    "source source_semaphore? size target semaphore steps* device? core? subcore? | source source_semaphore? size "
    "target semaphore source_strides* target_strides* steps* device? core? subcore?",
    "starts a DMA of `size` units; the last of `steps` is only the length of one run",
    attributes="done_count src_strides dst_strides sequencer_type priority strict_ordering",
)
def _enqueue(op: Context) -> None:
    counts, size = op.terms("steps"), op.term("size")
    if "operandSegmentSizes" not in op.node.attributes or not counts:
        raise op.node.error("llo.enqueue_dma needs operandSegmentSizes, with at least one step")
    if has_granule_form(op.node) != op.host.counts_granules:
        raise op.node.error("this llo.enqueue_dma is of another compiler than the first of its function")
    if (unit := _unit(op)) is None:
        op.host.clobber(op.node, op.pointer("target").buffer)
        return
    scale = unit if op.host.counts_granules else 1  # the older form has strides and runs in bytes
    counts[-1] *= scale
    ends = []
    for group, attribute in (("source", "src_strides"), ("target", "dst_strides")):
        strides = [stride * scale for stride in (*op.terms(f"{group}_strides"), *map(e.const, op.integers(attribute)))]
        if len(strides) + 1 != len(counts):
            raise op.node.error(f"the {group}'s strides do not fit the DMA's {len(counts)} steps")
        ends.append(op.pointer(group).footprint(*zip(counts, [*strides, e.ONE])))
    if op.host.counts_granules:
        _check_granule(op, counts[-1], ends)
    op.require(e.and_(*[e.ge(count, 0) for count in (size, *counts)]), "the size of the DMA is negative")
    sent = _semaphore(op, "source_semaphore") if op.has("source_semaphore") else None
    remote = _peer(op)
    credit = e.ONE if op.attribute("done_count", bool, False) else None
    moved = e.maximum(size, 0) * unit
    copy = Copy(op.node, ends[0], ends[1], moved, _semaphore(op, "semaphore"), sent, remote, credit=credit)
    op.emit(copy._replace(is_ordered=op.attribute("strict_ordering", bool, False)))


def has_granule_form(dma: Op) -> bool:
    """Whether an `llo.enqueue_dma` has its strides as operands, and so counts in the chip's granules."""
    groups = dma.attributes.get("operandSegmentSizes")
    return isinstance(groups, list) and len(groups) > 9


def _check_granule(op: Context, run: Term, ends: list[Footprint]) -> None:
    """Tell the host of a DMA that no compiler would have written with its granule."""
    if run.constant is not None and run.constant % ROW:
        op.host.misfit(op.node, f"this DMA would move runs of {run.constant} bytes, which are no whole rows")
    spans = [end.points.reach().constant for end in ends]
    for end, other, span, other_span in zip(ends, ends[::-1], spans, spans[::-1]):
        # A faulty kernel may copy all of one buffer to a slice, at a run-time offset, of a smaller one.
        may_be_meant = other.points.base is e.ZERO and other_span is not None and other_span + 1 == other.buffer.bytes
        if (
            span is not None
            and span >= (end.buffer.bytes or e.INF)
            and not (may_be_meant and end.points.base.op != "const")
        ):
            op.host.misfit(op.node, "this DMA would be larger than its buffer")


@declare_effect("llo.dma_done", "size semaphore", "waits for `size` units", attributes="emit_sfence")
def _done(op: Context) -> None:
    if (unit := _unit(op)) is not None:
        op.emit(Wait(op.node, _semaphore(op, "semaphore"), e.maximum(op.term("size"), 0) * unit))


@declare_effect("llo.vsync.add", "semaphore amount", "adds to a semaphore; a wait first adds minus its amount")
def _signal(op: Context) -> None:
    op.emit(Signal(op.node, _semaphore(op, "semaphore"), op.term("amount")))


@declare_effect(
    "llo.vsync.add.remote",
    "semaphore device core subcore? amount",
    "adds to a semaphore on another core",
    attributes="sequencer_type",
)
def _remote_signal(op: Context) -> None:
    op.emit(Signal(op.node, _semaphore(op, "semaphore"), op.term("amount"), _peer(op)))


@declare_effect("llo.vwait.ge", "semaphore amount", "waits until a semaphore holds the amount, and leaves it there")
def _wait_for_level(op: Context) -> None:
    op.emit(Wait(op.node, _semaphore(op, "semaphore"), op.term("amount")))
    op.emit(Signal(op.node, _semaphore(op, "semaphore"), op.term("amount")))


def _access_rows(op: Context, writes: bool) -> None:
    """Up to 8 rows of 512 bytes, of which a mask selects some. A shuffle lists the row of each sublane."""
    pointer = op.pointer("pointer").plus(op.term("row") * ROW if op.has("row") else e.ZERO)
    spelt = "sublane_" in op.node.text
    stride = op.attribute("sublane_stride", int, 1) * ROW if spelt else ROW
    count = op.attribute("sublane_count", int, SUBLANES) if spelt else SUBLANES
    mask = op.term("rows").constant if op.has("rows") else -1
    if not 0 <= count <= _MOST_SUBLANES:
        raise op.node.error(f"the sublane_count of {op.node.name} is not from 0 to {_MOST_SUBLANES}")
    places = spelt and op.integers("sublane_offsets") or range(count)
    if not 0 <= min(places, default=0) <= max(places, default=0) < 1 << 16:
        raise op.node.error(f"the sublane_offsets of {op.node.name} are out of range")
    rows = {row for sublane, row in enumerate(places) if (-1 if mask is None else mask) >> sublane & 1}
    selected = "".join(str(int(row in rows)) for row in range(max(rows, default=0) + 1))
    for run in re.finditer("1+", selected):
        steps = (e.const(len(run[0])), e.const(stride)), (e.const(ROW), e.ONE)
        footprint = pointer.plus(e.const(run.start() * stride)).footprint(*steps)
        op.emit(Access(op.node, footprint._replace(exact=mask is not None), writes))


def _declare_rows(names: str, layout: str, writes: bool) -> None:
    meaning = f"{'writes' if writes else 'reads'} the `rows` of a vector register at `pointer + 512 * row`"
    declare(names, layout, meaning, kind="access", attributes="sublane_stride sublane_count sublane_offsets")(
        partial(_access_rows, writes=writes)
    )


_ROW, _STORE = "row?@+ rows?@masked", "value pointer@into"
_declare_rows("llo.vector_load llo.vector_load_slane_stride llo.vld_sublane_shuffle", f"pointer {_ROW}", False)
_declare_rows("llo.vector_store llo.vector_store_slane_stride llo.vst_sublane_shuffle", f"{_STORE} {_ROW}", True)
_MASKED = "llo.vector_store_masked llo.vector_store_masked_slane_stride"
_declare_rows(_MASKED, f"{_STORE} row?@+ lanes@masked rows?@slmask", True)
