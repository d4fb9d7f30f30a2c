"""Mosaic's `tpu` dialect: logical shapes, with no tiling."""

from __future__ import annotations

from bounds import expr as e
from bounds.dialects.accesses import access_vector, buffer_for, sizes_of, subview
from bounds.dialects.common import declare_tpu_basics
from bounds.model.context import Context, Outcome
from bounds.model.memory import Buffer, Footprint, View
from bounds.model.program import Copy, Opaque, Signal, Wait
from bounds.model.registry import declare, declare_effect, declare_terminator
from bounds.model.tiling import element_bits

_REMOTE = "device?@device_id core?@core_id subcore?@subcore_id"
_DMA = f"source@source source_semaphore?@source_semaphore target@target semaphore?@target_semaphore {_REMOTE}"

declare_terminator("tpu.yield", "passes values to the enclosing op")


_INERT = "tpu.trace_start tpu.trace_stop tpu.log tpu.log_buffer tpu.delay"
declare_tpu_basics("tpu", "tpu.region tpu.trace", "tpu.device_id", _INERT, "tpu.sem_read")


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
    fixed = e.product(e.const(extent) for extent in shape if extent is not None)
    return view.reshape(sizes_of(op, op.type, [e.product(view.sizes) // fixed] if None in shape else []))


@declare(
    "tpu.memref_bitcast", "memref", "the same bytes as another element type, packed along the second last dimension"
)
def _bitcast(op: Context) -> Outcome:
    return op.view("memref").bitcast(element_bits(op.type))


@declare("tpu.erase_memref_layout tpu.assume_layout", "memref", "the same memref")
def _same(op: Context) -> Outcome:
    return op.operand("memref")


def _semaphore(op: Context, group: str) -> Footprint:
    return op.view(group).footprint()


def _start(op: Context, size: e.Term, source: Footprint, target: Footprint) -> None:
    """A copy out of a SparseCore's VMEM may have only a source semaphore, which then stands for both ends."""
    used = [_semaphore(op, group) for group in ("semaphore", "source_semaphore") if op.groups.get(group)]
    counted = {_is_regular(semaphore.buffer) for semaphore in used}
    remote = any(op.groups.get(group) for group in ("device", "core", "subcore"))
    if len(counted) != 1:
        op.emit(Opaque(op.node, "a DMA with no semaphore, or with two of different kinds, has no model"))
    done, sent, *_ = *used, None, None
    op.emit(Copy(op.node, source, target, size, done, sent, remote, counted=any(counted)))


def _is_regular(semaphores: Buffer) -> bool:
    return semaphores.type is not None and str(semaphores.type.element) == "!tpu.semaphore"


@declare_effect("tpu.enqueue_dma", _DMA, "starts a DMA of the source's logical size")
def _enqueue(op: Context) -> None:
    source, target = op.view("source"), op.view("target")
    op.require(e.and_(*[e.ge(size, 0) for size in source.sizes]), "the size of the DMA is negative")
    _start(op, source.bytes, source.footprint(), target.footprint())


def _gathered_end(op: Context, first: str, second: str) -> tuple[View, View]:
    """The dense end of an indirect DMA, which is in the core's own memory, and the end that the offsets select from."""
    a, b = op.view(first), op.view(second)
    return (b, a) if a.buffer.space != "vmem" else (a, b)


@declare_effect(
    "tpu.enqueue_indirect_dma",
    "source@source target@target offsets@offsets semaphore@semaphore filter?@offset_filter",
    "starts a gather or scatter of the size of its dense end; which rows it selects is not followed",
)
def _enqueue_indirect(op: Context) -> None:
    dense, indexed = _gathered_end(op, "source", "target")
    some_rows = indexed.footprint()._replace(exact=False, inside=e.FALSE)
    ends = (dense.footprint(), some_rows) if dense is op.view("source") else (some_rows, dense.footprint())
    _start(op, dense.bytes, *ends)


@declare_effect(
    "tpu.wait_dma tpu.wait_dma2",
    f"semaphore target | semaphore@semaphore source@src target@dst {_REMOTE} | {_DMA}",
    "waits for the size of the target; with `wait_target = false`, for the source's on its semaphore",
)
def _wait(op: Context) -> None:
    at_target = op.attribute("wait_target", bool, True)
    semaphore, end = ("semaphore", "target") if at_target else ("source_semaphore", "source")
    if not op.has(semaphore):
        raise op.node.error(f"{op.node.name} needs the semaphore that it waits on")
    op.emit(Wait(op.node, _semaphore(op, semaphore), op.view(end).bytes))


@declare_effect(
    "tpu.wait_indirect_dma", "semaphore@semaphore source@src target@dst", "waits for the size of the dense end"
)
def _wait_indirect(op: Context) -> None:
    op.emit(Wait(op.node, _semaphore(op, "semaphore"), _gathered_end(op, "source", "target")[0].bytes))


@declare_effect("tpu.sem_alloc tpu.sem_barrier", "", "new semaphores at zero, or the barrier that all chips share")
def _semaphores(op: Context) -> Outcome:
    shared = op.node.name == "tpu.sem_barrier"
    buffer = buffer_for("barrier" if shared else op.node.results[0].name, op.type, sizes_of(op, op.type, []))
    return View.whole(op.host.allocate(op.node, buffer, shared))


@declare_effect("tpu.sem_signal", f"semaphore amount {_REMOTE}", "adds to a semaphore, here or on another core")
def _signal(op: Context) -> None:
    remote = op.has("device") or op.has("core") or op.has("subcore")
    op.emit(Signal(op.node, _semaphore(op, "semaphore"), op.term("amount"), remote))


@declare_effect("tpu.sem_wait", "semaphore amount", "waits until a semaphore holds the amount, and takes it")
def _semaphore_wait(op: Context) -> None:
    op.emit(Wait(op.node, _semaphore(op, "semaphore"), op.term("amount")))


@declare(
    "tpu.vector_load tpu.strided_load", "memref indices*@[ mask?@masked", "reads a block of elements", kind="access"
)
def _vector_load(op: Context) -> None:
    access_vector(op, False, op.integers("strides"), op.has("mask"))


@declare("tpu.vector_store", "value@] memref indices*@[ mask?@masked", "writes a block of elements", kind="access")
def _vector_store(op: Context) -> None:
    access_vector(op, True, op.integers("strides"), op.has("mask"))


@declare("tpu.strided_store", "value@] memref indices*@[", "writes a strided block of elements", kind="access")
def _strided_store(op: Context) -> None:
    access_vector(op, True, op.integers("strides"))
