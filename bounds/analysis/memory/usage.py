"""Each space's peak over the nested scopes, against its capacity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from bounds import expr as e
from bounds.analysis.answers import value_bound
from bounds.analysis.memory.allocations import Allocation, Allocations, Gap, Home
from bounds.analysis.memory.results import Buffer, Memory, Space
from bounds.analysis.reasons import because
from bounds.analysis.results import Bound
from bounds.analysis.subject import Subject
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Region
from bounds.model.cores import SCALAR_SUBCORE, TENSOR_CORE
from bounds.model.program import Probe
from bounds.solve.budget import Budget

_ALWAYS_LISTED = ("vmem", "smem", "semaphore")
_NOT_COUNTED = (
    "not counted: spilled registers and other temporaries, the compiler's internal scratch and semaphores, and arrays"
    " that XLA keeps on the chip; a kernel whose buffers fit can still run out"
)


def memory(subject: Subject, budget: Budget) -> Memory:
    function, setup = subject.function, subject.setup
    if not function.is_kernel:
        cause = f"memory is a question about TPU kernels, and @{function.name} is not one"
        raise InputError(cause, function.module.source.name)
    subject.validate(budget)
    found = Allocations(subject)
    used = dict.fromkeys(each.home for each in found.each)
    homes = [
        Home(function.core_kind, space)
        for space in _ALWAYS_LISTED
        if all(home.space != space for home in used) and (function.core_kind, space) != (SCALAR_SUBCORE, "vmem")
    ]
    homes = sorted([*used, *homes], key=lambda home: (*_ALWAYS_LISTED, home.space).index(home.space))
    spaces = {}
    for at, home in enumerate(homes):
        is_only = sum(other.space == home.space for other in homes) == 1
        name = home.space if is_only or not home.core else f"{home.core}.{home.space}"
        members = [each for each in found.each if each.home == home]
        gaps = [gap for gap in found.gaps if gap.space in (None, home.space)]
        size = _bytes(subject, members, gaps, budget.part(1 / (len(homes) - at)))
        capacity = setup.chip.capacity(*home) if setup.chip else None
        limit = setup.vmem_limit if home == (TENSOR_CORE, "vmem") else None
        spaces[name] = Space(name, home.core, size, capacity, limit, _buffers(subject, members))
    return Memory(spaces, (*setup.notes, *subject.inputs.notes, *_notes(subject, spaces)))


def _nested(members: Sequence[Allocation], depth: int) -> tuple[list[Allocation], list[list[Allocation]]]:
    """Those of the scope at a depth, and those within each scope just inside it."""
    inner: dict[Region, list[Allocation]] = {}
    for each in members:
        if each.scopes[depth:]:
            inner.setdefault(each.scopes[depth], []).append(each)
    return [each for each in members if not each.scopes[depth:]], list(inner.values())


def _most(members: Sequence[Allocation], depth: int = 0) -> Term:
    own, inner = _nested(members, depth)
    peaks = [_most(each, depth + 1) for each in inner]
    return e.total(each.bytes.most for each in own) + _join(peaks, depth)


def _least(members: Sequence[Allocation], depth: int = 0) -> Term:
    """A buffer need not be there during a scope that ends before it is allocated."""
    own, inner = _nested(members, depth)
    position = {id(each): at for at, each in enumerate(members)}
    peaks = [
        _least(scope, depth + 1)
        + e.total(each.bytes.least for each in own if position[id(each)] < position[id(scope[0])])
        for scope in inner
    ]
    everything = e.total(each.bytes.least for each in own)
    comes_last = not inner or (own and position[id(own[-1])] > position[id(inner[0][0])])
    return reduce(e.maximum, [*peaks, *[everything] * bool(comes_last)])


def _join(peaks: Sequence[Term], depth: int) -> Term:
    """The outermost scopes are the bodies of different cores, which run at the same time."""
    return e.total(peaks) if depth == 0 or not peaks else reduce(e.maximum, peaks)


def _at_peak(members: Sequence[Allocation], depth: int = 0) -> Iterator[Allocation]:
    own, inner = _nested(members, depth)
    yield from own
    peaks = [_most(each, depth + 1) for each in inner]
    if depth and inner and all(peak.op == "const" for peak in peaks):
        inner = [inner[peaks.index(max(peaks, key=lambda peak: peak.hi))]]
    for scope in inner:
        yield from _at_peak(scope, depth + 1)


def _bytes(subject: Subject, members: Sequence[Allocation], gaps: Sequence[Gap], budget: Budget) -> Bound:
    def bound(term: Term, share: Budget) -> Bound:
        return value_bound(subject, ProgramSlice(subject.legal, [Probe(0, (term,))], share), share)

    least, most = _least(members), _most(members)
    if gaps:
        lowest = 0 if any(gap.spoils_least for gap in gaps) else finite(least.lo)
        return Bound(lowest, None, reason=because("at line", gaps[0].op.line, gaps[0].reason))
    if least is most:
        return bound(most, budget)
    low, high = bound(least, budget.part(1 / 2)), bound(most, budget)
    doubtful = max((each for each in members if each.doubts), key=_uncertainty, default=members[0])
    reason = because("said", f"the compiler or the run decides what {doubtful.name} takes")
    return Bound(low.min, high.max, None, None, None, least, most, high.depends_on, reason=reason, advice=high.advice)


def _uncertainty(allocation: Allocation) -> e.Limit:
    return (allocation.bytes.most - allocation.bytes.least).hi


def _buffers(subject: Subject, members: Sequence[Allocation]) -> tuple[Buffer, ...]:
    at_peak = {id(each) for each in _at_peak(members)}

    def described(each: Allocation) -> Buffer:
        least, most = each.bytes
        padding = None if each.unpadded is None else (most - each.unpadded * each.copies[1]).constant
        sizes = max(finite(least.lo) or 0, 0), None if each.each is None else finite(most.hi)
        place = subject.place(each.op)
        return Buffer(
            each.name, each.kind, place, each.shape, each.copies, *sizes, padding, id(each) in at_peak, each.doubts
        )

    return tuple(map(described, members))


def _notes(subject: Subject, spaces: dict[str, Space]) -> Iterator[str]:
    chip = subject.setup.chip
    if chip is None:
        tiles = "" if subject.function.physical else ", and the tiles are taken to be those of v4 to tpu8i"
        yield f"the chip is not stated (--tpu), so no capacity is known{tiles}"
    for space in spaces.values():
        if chip and space.is_unmeasured:
            yield f"the capacity of {space.name} is not known for this kernel on a {chip.name}"
        if space.core == TENSOR_CORE and space.name.endswith("vmem") and space.buffers and space.limit is None:
            yield "no vmem_limit_bytes is known for this kernel; the compiler's default limit may be below the capacity"
    yield _NOT_COUNTED
