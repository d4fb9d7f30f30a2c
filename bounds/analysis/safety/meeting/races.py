"""The races of a meeting: touches that some schedule has at once, and what can reach a chip too early."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from bounds.analysis.safety.meeting.events import Span
from bounds.analysis.safety.meeting.schedules import Progress, Schedules, Step
from bounds.model import cores

Race = tuple[int, Span, Span, Progress]  # with the owner of the memory


def races(schedules: Schedules, writes: Callable[[int], bool], clash: Callable[[Span, Span], bool]) -> Iterator[Race]:
    """`clash` says whether two touches of which one writes have an element in common, and are still of interest.

    Those of one party that end by its own semaphores are not compared: its own order tells all about them.
    """
    for (_, owner), spans in schedules.meeting.spans.items():
        series: dict[Hashable, list[Span]] = {}
        for span in spans:
            tallies = [schedules.meeting.events[span.party][at].tally for at in span.payers]
            series.setdefault((span.place, span.site, span.party, *tallies), []).append(span)
        for first, second in _overlapping(schedules, list(series.values()), writes):
            a, b = first[0], second[0]
            may_race = (a.party != b.party or a.payers or b.payers) and clash(a, b)
            if may_race and (found := next(_at_once(schedules, first, second), None)):
                yield owner, *found


def _overlapping(
    schedules: Schedules, series: list[list[Span]], writes: Callable[[int], bool]
) -> Iterator[tuple[list[Span], list[Span]]]:
    open_: tuple[list[list[Span]], list[list[Span]]] = [], []  # reads, and writes
    for spans in sorted(series, key=lambda spans: spans[0].place):
        is_write, start = writes(spans[0].site), spans[0].place[0]
        open_[is_write].append(spans)
        for rivals in open_[not is_write :]:
            schedules.spend(len(rivals))
            rivals[:] = [other for other in rivals if other[0].place[1] > start]
            yield from ((other, spans) for other in rivals if other is not spans or spans[1:])


def _at_once(
    schedules: Schedules, first: Sequence[Span], second: Sequence[Span]
) -> Iterator[tuple[Span, Span, Progress]]:
    """Each series is in the order of its beginnings. So those that follow a span are the last of them."""
    latest = list(accumulate(second, _ends_later))
    for span in first:
        schedules.spend(8)
        for at in reversed(range(bisect_left(second, True, key=partial(schedules.precedes, span)))):
            if schedules.precedes(latest[at], span):
                break
            is_open = not _is_one_dma(span, second[at]) and not schedules.precedes(second[at], span)
            if is_open and (progress := schedules.together(span, second[at])) is not None:
                yield span, second[at], progress


def _ends_later(earlier: Span, later: Span) -> Span:
    return later if later.ends >= earlier.ends else earlier


def _is_one_dma(a: Span, b: Span) -> bool:
    return a is b or (a.party == b.party and bool(a.payers) and a.payers[:1] == b.payers[:1])


def early_arrivals(schedules: Schedules) -> Iterator[tuple[Step, Progress]]:
    """For each op, a payment to another chip's own semaphore that can be made before that chip is in the kernel."""
    seen = set()
    for party, events in enumerate(schedules.events):
        chip = cores.chip_of(schedules.parties[party])
        for at, (event, (tally, _, _)) in enumerate(zip(events, schedules.first_call[party])):
            owner = event.tally[0]
            if owner is None or cores.chip_of(owner) == chip or schedules.is_global[tally] or event.op in seen:
                continue
            held = schedules.position[owner]
            is_early = event.amount and not schedules.hold_to_reach(held, party, at + 1)
            if is_early and (progress := schedules.reaching({party: at + 1}, {held: 0}, ())) is not None:
                seen.add(event.op)
                yield (party, at), progress
