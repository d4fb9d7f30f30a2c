"""The `tpu` dialect's DMAs and semaphores, and the ops between subcores."""

from __future__ import annotations

from functools import partial

from bounds import expr as e
from bounds.dialects.accesses import buffer_for, sizes_of, subview
from bounds.dialects.lanes import in_every_lane
from bounds.model import registry
from bounds.model.context import Context, Outcome
from bounds.model.cores import TENSOR_CORE, VECTOR_SUBCORE
from bounds.model.memory import Footprint, View
from bounds.model.program import Access, Barrier, Copy, Opaque, Peer, Signal, Wait

declare_effect = partial(registry.declare_effect, attributes="")
_REMOTE = "device?@device_id core?@core_id subcore?@subcore_id"
_DMA = f"source@source source_semaphore?@source_semaphore target@target semaphore?@target_semaphore {_REMOTE}"
_ORDERING = "priority strict_ordering"  # these only narrow the orders in which DMAs may end


def _semaphore(op: Context, group: str) -> Footprint:
    return op.view(group).footprint()


def _is_regular(semaphore: Footprint) -> bool:
    return semaphore.buffer.type is not None and str(semaphore.buffer.type.element) == "!tpu.semaphore"


def _peer(op: Context) -> Peer | None:
    """A memref's type names the kind of core that has it, if that is not this one's."""
    ids = [op.term(group) if op.groups.get(group) else None for group in ("device", "core", "subcore")]
    kinds = [type.core for type in op.node.mentioned_types() if type.core not in (None, op.host.own_core().kind)]
    if ids[1] is not None and not kinds and op.host.own_core().kind == TENSOR_CORE:
        op.require(e.between(0, ids[1], 1), "a chip has no such core")
    return (
        op.host.peer(op.node, next(iter(kinds), None), *ids) if kinds or any(each is not None for each in ids) else None
    )


def _start(op: Context, copy: Copy) -> None:
    """A copy out of a SparseCore's VMEM may have only a source semaphore, which then stands for both ends."""
    used = [_semaphore(op, group) for group in ("semaphore", "source_semaphore") if op.groups.get(group)]
    regular = set(map(_is_regular, used))
    if len(regular) != 1:
        op.emit(Opaque(op.node, "a DMA with no semaphore, or with two of different kinds, has no model"))
    done, sent, *_ = *used, None, None
    credit = e.ONE if any(regular) else copy.credit
    is_ordered = op.attribute("strict_ordering", bool, False)
    op.emit(
        copy._replace(semaphore=done, source_semaphore=sent, remote=_peer(op), credit=credit, is_ordered=is_ordered)
    )


@declare_effect("tpu.enqueue_dma", _DMA, "starts a DMA of the source's logical size", attributes=_ORDERING)
def _enqueue(op: Context) -> None:
    source, target = op.view("source"), op.view("target")
    op.require(e.and_(*[e.ge(size, 0) for size in source.sizes]), "the size of the DMA is negative")
    _start(op, Copy(op.node, source.footprint(), target.footprint(), source.bytes))


def _gathers(op: Context) -> bool:
    """The dense end of an indirect DMA is in the subcore's own memory, and the offsets select from the other."""
    return op.view("source").buffer.space != "vmem"


@declare_effect(
    "tpu.enqueue_indirect_dma",
    "source@source target@target offsets@offsets semaphore@semaphore filter?@offset_filter",
    "reads its offsets, and gathers or scatters their rows; with a filter it may skip any of them",
    attributes="add",
)
def _enqueue_indirect(op: Context) -> None:
    dense, indexed = map(op.view, ("target", "source") if _gathers(op) else ("source", "target"))
    offsets, rows = op.operand("offsets"), indexed.sizes[0] if indexed.sizes else e.ZERO
    if isinstance(offsets, View):
        lane = op.host.lane_in(op.node, offsets.footprint())
    else:
        lane = op.host.lane(op.values("offsets")[0])
    own, size, inside = dense.footprint(), dense.bytes, e.FALSE if lane is None else e.between(0, lane, rows - 1)
    if op.has("filter"):
        inside = inside if lane is None else e.or_(inside, e.eq(lane, op.term("filter")))
        skipped = op.host.approximated(op.node, f"skipped@{op.node.site}", 0, size.hi)
        own, size = own._replace(exact=False), e.maximum(size - skipped, 0)
    some_rows = indexed.footprint().somewhere(None if lane is None else in_every_lane(inside))
    source, target = (some_rows, own) if _gathers(op) else (own, some_rows)
    read = offsets.footprint() if isinstance(offsets, View) else None
    _start(op, Copy(op.node, source, target, size, credit=dense.bytes, offsets=read))


@declare_effect(
    "tpu.wait_dma tpu.wait_dma2",
    f"semaphore target | semaphore@semaphore source@src target@dst {_REMOTE} | {_DMA}",
    "waits for the size of the target; with `wait_target = false`, for the source's on its semaphore",
    attributes=f"wait_target {_ORDERING}",
)
def _wait(op: Context) -> None:
    at_target = op.attribute("wait_target", bool, True)
    group, end = ("semaphore", "target") if at_target else ("source_semaphore", "source")
    if not op.has(group):
        raise op.node.error(f"{op.node.name} needs the semaphore that it waits on")
    semaphore = _semaphore(op, group)
    op.emit(Wait(op.node, semaphore, e.ONE if _is_regular(semaphore) else op.view(end).bytes))


@declare_effect(
    "tpu.wait_indirect_dma", "semaphore@semaphore source@src target@dst", "waits for the size of the dense end"
)
def _wait_indirect(op: Context) -> None:
    op.emit(Wait(op.node, _semaphore(op, "semaphore"), op.view("target" if _gathers(op) else "source").bytes))


@declare_effect("tpu.sem_alloc tpu.sem_barrier", "", "new semaphores at zero, or the barrier that all chips share")
def _semaphores(op: Context) -> Outcome:
    shared = op.node.name == "tpu.sem_barrier"
    buffer = buffer_for("barrier" if shared else op.node.results[0].name, op.type, sizes_of(op, op.type, []))
    return View.whole(op.host.allocate(op.node, buffer, shared))


@declare_effect("tpu.sem_signal", f"semaphore amount {_REMOTE}", "adds to a semaphore, here or on another core")
def _signal(op: Context) -> None:
    op.emit(Signal(op.node, _semaphore(op, "semaphore"), op.term("amount"), _peer(op)))


@declare_effect("tpu.sem_wait", "semaphore amount", "waits until a semaphore holds the amount, and takes it")
def _semaphore_wait(op: Context) -> None:
    op.emit(Wait(op.node, _semaphore(op, "semaphore"), op.term("amount")))


@declare_effect(
    "tpu.sem_read", "semaphore", "what it holds; any value if a DMA or another core adds to it", types="i32"
)
def _semaphore_read(op: Context) -> Outcome:
    return op.host.level(op.node, _semaphore(op, "semaphore"))


@declare_effect("tpu.barrier", "number", "waits for all vector subcores of this SparseCore")
def _barrier(op: Context) -> None:
    core = op.host.own_core()
    if core.kind == VECTOR_SUBCORE:
        op.emit(Barrier(op.node, (core.number, op.term("number")), core.subcores))
    else:
        op.emit(Opaque(op.node, "only a barrier of vector subcores has a model", ("race_free", "balanced")))


@declare_effect(
    "tpu.fetch_and_add_sync",
    "memref indices* amount subcore",
    "adds to a cell on another subcore at once; it gives any value",
    types="i32",
)
def _fetch_and_add(op: Context) -> None:
    indices = op.terms("indices")
    cell = subview(op, op.view("memref"), indices, [e.ONE] * len(indices), padding=False)
    op.require(e.between(0, op.term("subcore"), op.host.own_core().subcores - 1), "there is no such subcore")
    op.host.expose(cell.buffer)
    owner = op.host.peer(op.node, None, None, None, op.term("subcore")).number
    op.emit(Access(op.node, cell.footprint(), True, "atomic", owner, adds=op.term("amount")))
