"""Watches one run for faults: what is in flight, what each semaphore holds, and what each parallel step wrote."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final, Literal, NamedTuple, cast

from bounds.analysis.hazards import BALANCED, IN_BOUNDS, RACE_FREE, Hazards, Requirement, Touch
from bounds.analysis.reasons import Fault, Party
from bounds.analysis.safety.meeting.events import Meeting, Place, Span, Steps, Trip
from bounds.analysis.safety.meeting.schedules import Progress, Schedules, Step
from bounds.analysis.slices import concrete
from bounds.ir import Op
from bounds.model.memory import Buffer
from bounds.model.program import Answer, Barrier, Visit

Aspect = Literal["bounds", "semaphores", "meeting", "flight", "parallel", "revisits", "cores"]
Concern = tuple[Aspect, object]  # a part of a verdict, and the op or semaphores that it is about
Entry = tuple[int, int, Steps, int, Any, int]  # start, end, steps, site, owner, and where a DMA's data starts
STRANDED = -(1 << 80)  # in place of a semaphore whose scope has ended
_RACES: Final = ("read in flight", "written in flight", "parallel write")  # with each of a memory's regions


class Side(NamedTuple):
    """One of the two touches of a race."""

    site: int
    place: Place
    owner: object  # the semaphore of a DMA in flight, the point of a parallel step, or a core and its trip


class Encounter(NamedTuple):
    """A schedule that leads to a fault between parties: a race of two spans, or what goes wrong at one step."""

    schedules: Schedules
    progress: Progress
    spans: tuple[Span, ...] = ()
    step: Step | None = None


class Seen(NamedTuple):
    verdict: Answer  # that it refutes
    op: Op
    fault: Fault
    trip: Trip
    concern: Concern
    other: Op | None = None
    sides: tuple[Side, ...] = ()  # of a race: the other's, then this op's
    semaphore: int | None = None  # that is unbalanced
    encounter: Encounter | None = None

    @property
    def likeness(self) -> object:
        return self.op, self.fault._replace(position=None, amount=0, core=None, owner=None, harmless=None)


def meet(*footprints: tuple[int, int, Steps]) -> bool:
    """Raises `TooMany`."""
    a, b = (concrete.StridedSet.of([start, *map(abs, steps or (end - start, 1))]) for start, end, steps in footprints)
    return concrete.shared(a, b)[0] > 0


class _Regions:
    """Footprints in one buffer, sorted by where they start."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.longest = 0

    def add(self, entry: Entry) -> None:
        entries = self.entries
        if entry[1] - entry[0] > self.longest:
            self.longest = entry[1] - entry[0]
        if not entries or entries[-1] < entry:
            entries.append(entry)
        elif entries[bisect_left(entries, entry)] != entry:
            insort(entries, entry)

    def clash(self, start: int, end: int, steps: Steps, spared: Any = None) -> Entry | None:
        """An entry that shares an element with the footprint, unless its owner is `spared`."""
        entries = self.entries
        at = bisect_left(entries, (start - self.longest + 1,))
        while at < len(entries) and entries[at][0] < end:
            other = entries[at]
            if (
                other[1] > start
                and other[4] != spared
                and (not (steps or other[2]) or meet((start, end, steps), other[:3]))
            ):
                return other
            at += 1
        return None


class Monitor:
    def __init__(self, hazards: Hazards, sites: Sequence[Touch], semaphores: Sequence[Buffer]) -> None:
        self.sites, self.names, self.semaphores = sites, hazards.subject.inputs.names, semaphores
        self.are_twins, self._is_fleet = hazards.are_twins, hazards.subject.setup.together
        self.bytes = defaultdict[int, list[int]](lambda: [0, 0, 0, 0])  # by chip: explicit, pipeline, sent, received
        self.faults: dict[object, Seen] = {}
        self.levels: dict[int, int] = {}  # by semaphore: its place in its buffer, times the buffers, plus the buffer's
        self.starts: dict[int, tuple[Op, Trip]] = {}  # what last added to each semaphore
        self.flying: dict[int, set[_Regions]] = {}  # where each semaphore has DMAs in flight
        by_memory = {site.memory: (_Regions(), _Regions(), _Regions()) for site in sites}
        self.regions = [by_memory[site.memory] for site in sites]  # being read, being written, and written so far
        self.closed: set[int] = set()  # sites that need no more looking at
        self.unchecked: list[Op] = []  # those whose footprints have too many pieces to compare
        self.visited: dict[Buffer, set[Trip]] = {}  # the blocks of each output that this core has been on
        self.meeting = Meeting()

    def name(self, buffer: Buffer) -> str:
        return self.names.get(buffer.name, buffer.name)

    def report(self, seen: Seen) -> None:
        if self.faults.setdefault(seen.likeness, seen).fault.harmless and not seen.fault.harmless:
            self.faults[seen.likeness] = seen

    def unmet(self, requirement: Requirement, trip: Trip) -> None:
        self.report(Seen(IN_BOUNDS, requirement.op, requirement.fault, trip, ("bounds", requirement.op)))

    def moved(self, window: bool, size: int, chip: int, target: int) -> None:
        self.bytes[chip][window] += size
        if target != chip:
            self.bytes[chip][2] += size
            self.bytes[target][3] += size

    def _race(self, rivals: int, entry: Entry, trip: Trip) -> None:
        start, end, steps, site, spared, _ = entry
        touch = self.sites[site]
        try:
            if site in self.closed or (found := self.regions[site][rivals].clash(start, end, steps, spared)) is None:
                return
        except concrete.TooMany:
            self.unchecked.append(touch.op)
            self.closed.add(site)
            return
        other = self.sites[found[3]]
        piped: Final = "written back" if other.writes else "fetched"
        fault = self.race_fault(piped if other.by == "pipeline" else _RACES[rivals], touch)
        sources = {each.source and each.source.buffer.memory for each in (touch, other)}
        if entry[5] >= 0 and len(sources) == 1 and (*entry[:3], entry[5]) == (*found[:3], found[5]):
            fault = fault._replace(harmless="same data")
        else:
            self.closed.add(site)
        concern: Concern = "parallel" if rivals == 2 else "flight", touch.op
        sides = tuple(Side(it[3], it[:3], it[4]) for it in (found, entry))
        self.report(Seen(RACE_FREE, touch.op, fault, trip, concern, other.op, sides))

    def race_fault(self, kind: Any, touch: Touch) -> Fault:
        by = "DMA" if touch.by in ("source", "target", "offsets") else "core" if touch.by == "atomic" else touch.by
        return Fault(kind, self.name(touch.footprint.buffer), cast(Party, by), touch.writes)

    def touch(self, site: int, start: int, end: int, steps: Steps, data: int, trip: Trip) -> None:
        being_read, being_written, _ = self.regions[site]
        if being_written.entries:
            self._race(1, (start, end, steps, site, None, data), trip)
        if being_read.entries and self.sites[site].writes:
            self._race(0, (start, end, steps, site, None, data), trip)

    def hold(self, site: int, start: int, end: int, steps: Steps, data: int, semaphore: int) -> None:
        regions = self.regions[site][self.sites[site].writes]
        regions.add((start, end, steps, site, semaphore, data))
        self.flying.setdefault(semaphore, set()).add(regions)

    def share(self, site: int, start: int, end: int, steps: Steps, data: int, point: Trip, trip: Trip) -> None:
        self._race(2, entry := (start, end, steps, site, point, data), trip)
        if site not in self.closed:
            self.regions[site][2].add(entry)

    def contest(
        self,
        site: int,
        start: int,
        end: int,
        steps: Steps,
        party: int,
        owner: int,
        payers: Trip,
        until: Trip,
        trip: Trip,
    ) -> None:
        memory = self.sites[site].memory, owner
        self.meeting.touch(memory, site, party, (start, end, steps), trip, payers, next(iter(until), None))

    def enter(self, visit: Visit, block: Trip, trip: Trip) -> None:
        if block in (visited := self.visited.setdefault(visit.buffer, set())):
            self.report(
                Seen(RACE_FREE, visit.op, Fault("revisit", self.name(visit.buffer)), trip, ("revisits", visit.op))
            )
        visited.add(block)

    def credit(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        if amount:
            self.levels[semaphore] = self.levels.get(semaphore, 0) + amount
            self.starts[semaphore] = op, trip

    def wait(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        """A wait that would block is reported, and then passes. Other chips see nothing of what follows it."""
        level = self.levels[semaphore] = self.levels.get(semaphore, 0) - amount
        if level < 0:
            self._unbalanced(op, self.imbalance("blocks", semaphore, -level), semaphore, trip)
            if self._is_fleet and not self._buffer(semaphore).handed_on:
                self.meeting.halt()
            self.levels[semaphore] = 0
        if level <= 0:
            self._land(semaphore)

    def _land(self, semaphore: int) -> None:
        for regions in self.flying.pop(semaphore, ()):
            regions.entries = [entry for entry in regions.entries if entry[4] != semaphore]
        self.meeting.land(semaphore)

    def _strand(self, semaphore: int) -> None:
        """Nothing can wait for its DMAs any more."""
        for regions in self.flying.pop(semaphore, ()):
            kept = ((*it[:4], STRANDED, it[5]) if it[4] == semaphore else it for it in regions.entries)
            regions.entries = sorted(kept)
            self.flying.setdefault(STRANDED, set()).add(regions)

    def imbalance(self, kind: Literal["blocks", "left over"], semaphore: int, amount: int) -> Fault:
        place, buffer = semaphore // len(self.semaphores), self._buffer(semaphore)
        position = place // (1 if buffer.bytes is None else 4) if buffer.shape else None
        return Fault(kind, self.name(buffer), position=position, amount=amount)

    def _buffer(self, semaphore: int) -> Buffer:
        return self.semaphores[semaphore % len(self.semaphores)]

    def _unbalanced(self, op: Op, fault: Fault, semaphore: int, trip: Trip) -> None:
        buffer = self._buffer(semaphore)
        if not buffer.handed_on and not (buffer.shared and fault.kind == "left over"):
            self.report(Seen(BALANCED, op, fault, trip, ("semaphores", buffer), semaphore=semaphore))

    def release(self, buffer: Buffer | None) -> None:
        """The scope of some semaphores has ended, or with None that of all."""
        for semaphore in [key for key in self.levels if buffer in (None, self._buffer(key))]:
            if (level := self.levels.pop(semaphore)) and semaphore in self.starts:
                op, trip = self.starts[semaphore]
                fault = self.imbalance("left over", semaphore, level)._replace(
                    party=None if buffer is None else "scope"
                )
                self._unbalanced(op, fault, semaphore, trip)
                if buffer is not None:
                    self._strand(semaphore)
            self._land(semaphore)

    def end(self, party: int) -> None:
        """One core has finished its steps."""
        self.release(None)
        self._land(STRANDED)
        self.visited.clear()
        self.meeting.end(party)

    def signal_core(self, op: Op, party: int, owner: int, semaphore: int, amount: int, trip: Trip) -> None:
        self.meeting.signal(op, party, owner, semaphore, self._buffer(semaphore), amount, trip)

    def await_cores(self, op: Op, party: int, semaphore: int, amount: int, trip: Trip) -> None:
        self.meeting.wait(op, party, semaphore, self._buffer(semaphore), amount, trip)

    def leave(self, scope: Buffer, party: int) -> None:
        self.meeting.leave(party, scope)

    def barrier(self, barrier: Barrier, party: int, number: Trip, trip: Trip) -> None:
        self.meeting.barrier(barrier.op, barrier.members, party, number, trip)
