"""Watches one run for faults: what is in flight, what each semaphore holds, and what each parallel step wrote."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, Final, Literal, NamedTuple

from bounds.analysis.reasons import Fault, Party
from bounds.analysis.safety.hazards import BALANCED, IN_BOUNDS, RACE_FREE, Requirement, Touch
from bounds.analysis.slices import concrete
from bounds.ir import Op
from bounds.model.memory import Buffer

Steps = tuple[int, ...]  # count and stride in turn, outermost first; empty for one contiguous run
Trip = tuple[int, ...]
_RACES: Final = ("read in flight", "written in flight", "parallel write")  # with each of a memory's regions


class Seen(NamedTuple):
    verdict: str  # that it refutes
    op: Op
    fault: Fault
    trip: Trip
    other: Op | None = None

    @property
    def likeness(self) -> object:
        return self.op, self.fault._replace(position=None, amount=0)


def _meet(*footprints: tuple[int, int, Steps]) -> bool:
    """Raises `TooMany`."""
    a, b = (concrete.StridedSet.of([start, *map(abs, steps or (end - start, 1))]) for start, end, steps in footprints)
    return concrete.shared(a, b)[0] > 0


class _Regions:
    """Footprints in one buffer, sorted by where they start. Each is `(start, end, steps, site, owner)`."""

    def __init__(self) -> None:
        self.entries: list[tuple[int, int, Steps, int, Any]] = []
        self.longest = 0

    def add(self, entry: tuple[int, int, Steps, int, Any]) -> None:
        entries = self.entries
        if entry[1] - entry[0] > self.longest:
            self.longest = entry[1] - entry[0]
        if not entries or entries[-1] < entry:
            entries.append(entry)
        elif entries[bisect_left(entries, entry)] != entry:
            insort(entries, entry)

    def clash(self, start: int, end: int, steps: Steps, spared: Any = None) -> int | None:
        """The site of an entry that shares an element with the footprint, unless its owner is `spared`."""
        entries = self.entries
        at = bisect_left(entries, (start - self.longest + 1,))
        while at < len(entries) and entries[at][0] < end:
            other = entries[at]
            if (
                other[1] > start
                and other[4] != spared
                and (not (steps or other[2]) or _meet((start, end, steps), other[:3]))
            ):
                return other[3]
            at += 1
        return None


class Monitor:
    def __init__(self, sites: Sequence[Touch], names: dict[str, str], semaphores: Sequence[Buffer]) -> None:
        self.sites, self.names, self.semaphores = sites, names, semaphores
        self.bytes = [0, 0]  # explicit, and pipeline
        self.faults: dict[object, Seen] = {}
        self.levels: dict[int, int] = {}  # by semaphore: its place in its buffer, times the buffers, plus the buffer's
        self.starts: dict[int, tuple[Op, Trip]] = {}  # what last added to each semaphore
        self.flying: dict[int, set[_Regions]] = {}  # where each semaphore has DMAs in flight
        by_memory = {site.memory: (_Regions(), _Regions(), _Regions()) for site in sites}
        self.regions = [by_memory[site.memory] for site in sites]  # being read, being written, and written so far
        self.closed: set[int] = set()  # sites that need no more looking at
        self.unchecked: list[Op] = []  # those whose footprints have too many pieces to compare

    def report(self, seen: Seen) -> None:
        self.faults.setdefault(seen.likeness, seen)

    def unmet(self, requirement: Requirement, trip: Trip) -> None:
        self.report(Seen(IN_BOUNDS, requirement.op, requirement.fault, trip))

    def moved(self, window: bool, size: int) -> None:
        self.bytes[window] += size

    def _race(self, site: int, rivals: int, start: int, end: int, steps: Steps, trip: Trip, spared: Any = None) -> None:
        touch = self.sites[site]
        try:
            if site in self.closed or (other := self.regions[site][rivals].clash(start, end, steps, spared)) is None:
                return
            party: Party = "DMA" if touch.semaphore else "core" if touch.memory.private else "step"
            name = self.names.get(touch.footprint.buffer.name, touch.footprint.buffer.name)
            fault = Fault(_RACES[rivals], name, party, touch.writes)
            self.report(Seen(RACE_FREE, touch.op, fault, trip, self.sites[other].op))
        except concrete.TooMany:
            self.unchecked.append(touch.op)
        self.closed.add(site)

    def touch(self, site: int, start: int, end: int, steps: Steps, trip: Trip) -> None:
        being_read, being_written, _ = self.regions[site]
        if being_written.entries:
            self._race(site, 1, start, end, steps, trip)
        if being_read.entries and self.sites[site].writes:
            self._race(site, 0, start, end, steps, trip)

    def hold(self, site: int, start: int, end: int, steps: Steps, semaphore: int) -> None:
        regions = self.regions[site][self.sites[site].writes]
        regions.add((start, end, steps, site, semaphore))
        self.flying.setdefault(semaphore, set()).add(regions)

    def share(self, site: int, start: int, end: int, steps: Steps, point: Trip, trip: Trip) -> None:
        self._race(site, 2, start, end, steps, trip, point)
        if site not in self.closed:
            self.regions[site][2].add((start, end, steps, site, point))

    def credit(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        if amount:
            self.levels[semaphore] = self.levels.get(semaphore, 0) + amount
            self.starts[semaphore] = op, trip

    def wait(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        """A wait that would block is reported, and then passes."""
        level = self.levels[semaphore] = self.levels.get(semaphore, 0) - amount
        if level < 0:
            self.report(Seen(BALANCED, op, self._fault("blocks", semaphore, -level), trip))
            self.levels[semaphore] = 0
        if level <= 0:
            self._land(semaphore)

    def _land(self, semaphore: int) -> None:
        for regions in self.flying.pop(semaphore, ()):
            regions.entries = [entry for entry in regions.entries if entry[4] != semaphore]

    def _fault(self, kind: Literal["blocks", "left over"], semaphore: int, amount: int) -> Fault:
        place, number = divmod(semaphore, len(self.semaphores))
        buffer = self.semaphores[number]
        position = place // (1 if buffer.bytes is None else 4) if buffer.shape else None
        return Fault(kind, self.names.get(buffer.name, buffer.name), position=position, amount=amount)

    def end(self) -> None:
        """One core has finished its steps."""
        for semaphore, level in self.levels.items():
            if level and semaphore in self.starts and not self.semaphores[semaphore % len(self.semaphores)].shared:
                op, trip = self.starts[semaphore]
                self.report(Seen(BALANCED, op, self._fault("left over", semaphore, level), trip))
            self._land(semaphore)
        self.levels.clear()
