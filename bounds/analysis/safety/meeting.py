"""The cores of a chip in one run, under every schedule: whether they all end, and which of their touches are ordered.

Signals only add, and each semaphore has one core that waits on it. So one schedule ends if and only if all do, and a
touch must come before another if and only if the second cannot be reached while the first one's core is held back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from bounds.ir import Op

Trip = tuple[int, ...]
Steps = tuple[int, ...]  # count and stride in turn, outermost first; empty for one contiguous run
Place = tuple[int, int, Steps]  # its start and its end too
_MOST_COMPARED = 200_000  # pairs of touches in one run


class Undecided(Exception):
    """There are too many touches to compare."""


class Event(NamedTuple):
    """It adds to a counter, or waits until that has reached `needs`."""

    op: Op
    trip: Trip
    counter: tuple[int | None, Hashable]  # a core and its semaphore, or None and a barrier
    gives: int = 0
    needs: int = 0


class Span:
    """A touch, with how many of its core's events were over when it began and when it ended."""

    __slots__ = ("begins", "ends", "party", "place", "site", "trip")

    def __init__(self, site: int, party: int, place: Place, trip: Trip, begins: int) -> None:
        self.site, self.party, self.place, self.trip, self.begins, self.ends = site, party, place, trip, begins, begins


class Meeting:
    def __init__(self) -> None:
        self.events: dict[int, list[Event]] = defaultdict(list)  # by core
        self.taken: dict[tuple[int | None, Hashable], int] = defaultdict(int)  # by its owner, less what that has added
        self.last_signal: dict[tuple[int | None, Hashable], tuple[Op, Trip]] = {}
        self.spans: dict[Hashable, dict[Hashable, Span]] = defaultdict(dict)  # by memory
        self.flying: dict[int, list[Span]] = defaultdict(list)  # by semaphore
        self.ended: set[int] = set()  # the cores that have run
        self.takes_back = False  # a signal to another core was negative, so the order of signals matters
        self._reach: dict[int, list[dict[int, int]]] = {}

    def signal(self, op: Op, party: int, target: int, semaphore: int, amount: int, trip: Trip) -> None:
        self.last_signal[target, semaphore] = op, trip
        if target == party:
            self.taken[party, semaphore] -= amount
        else:
            self.takes_back |= amount < 0
            self.events[party].append(Event(op, trip, (target, semaphore), gives=amount))

    def wait(self, op: Op, party: int, semaphore: int, amount: int, trip: Trip) -> None:
        self.taken[party, semaphore] += amount
        self.events[party].append(Event(op, trip, (party, semaphore), needs=self.taken[party, semaphore]))

    def barrier(self, op: Op, count: int, party: int, number: Trip, trip: Trip) -> None:
        self.taken[party, number] += count
        self.events[party].append(Event(op, trip, (None, number), gives=1))
        self.events[party].append(Event(op, trip, (None, number), needs=self.taken[party, number]))

    def touch(self, memory: Hashable, site: int, party: int, place: Place, trip: Trip, semaphore: int | None) -> None:
        begins = len(self.events[party])
        span = self.spans[memory].setdefault((site, party, place, begins), Span(site, party, place, trip, begins))
        if semaphore is not None:
            self.flying[semaphore].append(span)

    def land(self, semaphore: int) -> None:
        for span in self.flying.pop(semaphore, ()):
            span.ends = len(self.events[span.party])

    def _advance(self, done: dict[int, int], given: dict[Hashable, int], held: int | None = None, at: int = 0) -> None:
        """Run all cores as far as they get, while one may not pass its event `at`."""
        moved = True
        while moved:
            moved = False
            for party, events in self.events.items():
                while done[party] < (min(at, len(events)) if party == held else len(events)):
                    event = events[done[party]]
                    if not event.gives and given[event.counter] < event.needs:
                        break
                    given[event.counter] += event.gives
                    done[party], moved = done[party] + 1, True

    def outcome(self) -> tuple[list[tuple[int, Event, int]], list[tuple[int, int, int]]]:
        """Each core that blocks, where, and what it lacks; or else each core's semaphores with what is left in them."""
        done, given = defaultdict[int, int](int), defaultdict[Hashable, int](int)
        self._advance(done, given)
        stuck = [(party, events[done[party]]) for party, events in self.events.items() if done[party] < len(events)]
        left = [
            (party, semaphore, level)
            for party, semaphore in self.last_signal
            if party is not None and isinstance(semaphore, int) and not stuck
            if (level := given[party, semaphore] - self.taken[party, semaphore])
        ]
        return [(party, event, event.needs - given[event.counter]) for party, event in stuck], left

    def _precedes(self, first: Span, second: Span) -> bool:
        if first.party not in self._reach:
            done, given = defaultdict[int, int](int), defaultdict[Hashable, int](int)
            self._reach[first.party] = []
            for at in range(len(self.events[first.party]) + 1):
                self._advance(done, given, first.party, at)
                self._reach[first.party].append(dict(done))
        return self._reach[first.party][first.ends].get(second.party, 0) < second.begins

    def races(self, writes: Callable[[int], bool], clash: Callable[[Span, Span], bool]) -> Iterator[tuple[Span, Span]]:
        """Pairs of touches by different cores, one a write, that clash and that nothing orders."""
        compared = 0
        for spans in self.spans.values():
            open_: tuple[list[Span], list[Span]] = [], []  # reads, and writes
            for span in sorted(spans.values(), key=lambda span: span.place):
                for rivals in open_[not writes(span.site) :]:
                    rivals[:] = [other for other in rivals if other.place[1] > span.place[0]]
                    if (compared := compared + len(rivals)) > _MOST_COMPARED:
                        raise Undecided
                    for other in (other for other in rivals if other.party != span.party):
                        if not self._precedes(span, other) and not self._precedes(other, span) and clash(span, other):
                            yield span, other
                open_[writes(span.site)].append(span)
