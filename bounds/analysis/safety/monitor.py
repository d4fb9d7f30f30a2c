"""Watches one run for faults: what is in flight, what each semaphore holds, and what each parallel step wrote."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, Final, Literal, NamedTuple, cast

from bounds.analysis.hazards import BALANCED, IN_BOUNDS, RACE_FREE, Hazards, Requirement, Touch
from bounds.analysis.reasons import Fault, Party
from bounds.analysis.safety.meeting import Meeting, Place, Span, Steps, Trip, Undecided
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


class Seen(NamedTuple):
    verdict: Answer  # that it refutes
    op: Op
    fault: Fault
    trip: Trip
    concern: Concern
    other: Op | None = None
    sides: tuple[Side, ...] = ()  # of a race: the other's, then this op's
    semaphore: int | None = None  # that is unbalanced

    @property
    def likeness(self) -> object:
        return self.op, self.fault._replace(position=None, amount=0, core=None, harmless=None)


def _meet(*footprints: tuple[int, int, Steps]) -> bool:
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
                and (not (steps or other[2]) or _meet((start, end, steps), other[:3]))
            ):
                return other
            at += 1
        return None


class Monitor:
    def __init__(self, hazards: Hazards, sites: Sequence[Touch], semaphores: Sequence[Buffer]) -> None:
        self.sites, self.names, self.semaphores = sites, hazards.subject.inputs.names, semaphores
        self.are_twins = hazards.are_twins
        self.bytes = [0, 0]  # explicit, and pipeline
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

    def _name(self, buffer: Buffer) -> str:
        return self.names.get(buffer.name, buffer.name)

    def report(self, seen: Seen) -> None:
        if self.faults.setdefault(seen.likeness, seen).fault.harmless and not seen.fault.harmless:
            self.faults[seen.likeness] = seen

    def unmet(self, requirement: Requirement, trip: Trip) -> None:
        self.report(Seen(IN_BOUNDS, requirement.op, requirement.fault, trip, ("bounds", requirement.op)))

    def moved(self, window: bool, size: int) -> None:
        self.bytes[window] += size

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
        fault = self._race_fault(piped if other.by == "pipeline" else _RACES[rivals], touch)
        sources = {each.source and each.source.buffer.memory for each in (touch, other)}
        if entry[5] >= 0 and len(sources) == 1 and (*entry[:3], entry[5]) == (*found[:3], found[5]):
            fault = fault._replace(harmless="same data")
        else:
            self.closed.add(site)
        concern: Concern = "parallel" if rivals == 2 else "flight", touch.op
        sides = tuple(Side(it[3], it[:3], it[4]) for it in (found, entry))
        self.report(Seen(RACE_FREE, touch.op, fault, trip, concern, other.op, sides))

    def _race_fault(self, kind: Any, touch: Touch) -> Fault:
        by = "DMA" if touch.by in ("source", "target", "offsets") else "core" if touch.by == "atomic" else touch.by
        return Fault(kind, self._name(touch.footprint.buffer), cast(Party, by), touch.writes)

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

    def contest(self, site: int, start: int, end: int, steps: Steps, party: int, until: Trip, trip: Trip) -> None:
        self.meeting.touch(self.sites[site].memory, site, party, (start, end, steps), trip, next(iter(until), None))

    def enter(self, visit: Visit, block: Trip, trip: Trip) -> None:
        if block in (visited := self.visited.setdefault(visit.buffer, set())):
            self.report(
                Seen(RACE_FREE, visit.op, Fault("revisit", self._name(visit.buffer)), trip, ("revisits", visit.op))
            )
        visited.add(block)

    def credit(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        if amount:
            self.levels[semaphore] = self.levels.get(semaphore, 0) + amount
            self.starts[semaphore] = op, trip

    def wait(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        """A wait that would block is reported, and then passes."""
        level = self.levels[semaphore] = self.levels.get(semaphore, 0) - amount
        if level < 0:
            self._unbalanced(op, "blocks", semaphore, -level, trip)
            self.levels[semaphore] = 0
        if level <= 0:
            self._land(semaphore)

    def _land(self, semaphore: int) -> None:
        for regions in self.flying.pop(semaphore, ()):
            regions.entries = [entry for entry in regions.entries if entry[4] != semaphore]
        if self.meeting.flying:
            self.meeting.land(semaphore)

    def _strand(self, semaphore: int) -> None:
        """Nothing can wait for its DMAs any more."""
        for regions in self.flying.pop(semaphore, ()):
            kept = ((*it[:4], STRANDED, it[5]) if it[4] == semaphore else it for it in regions.entries)
            regions.entries = sorted(kept)
            self.flying.setdefault(STRANDED, set()).add(regions)

    def _unbalanced(
        self, op: Op, kind: Literal["blocks", "left over"], semaphore: int, amount: int, trip: Trip, **more: Any
    ) -> None:
        place, number = divmod(semaphore, len(self.semaphores))
        buffer = self.semaphores[number]
        position = place // (1 if buffer.bytes is None else 4) if buffer.shape else None
        fault = Fault(kind, self._name(buffer), position=position, amount=amount, **more)
        if not buffer.handed_on and not (buffer.shared and kind == "left over"):
            concern: Concern = ("meeting", None) if "core" in more else ("semaphores", buffer)
            self.report(Seen(BALANCED, op, fault, trip, concern, semaphore=semaphore))

    def release(self, buffer: Buffer | None) -> None:
        """The scope of some semaphores has ended, or with None that of all."""
        for semaphore in [key for key in self.levels if buffer in (None, self.semaphores[key % len(self.semaphores)])]:
            if (level := self.levels.pop(semaphore)) and semaphore in self.starts:
                op, trip = self.starts[semaphore]
                self._unbalanced(op, "left over", semaphore, level, trip, party=buffer and "scope")
                if buffer is not None:
                    self._strand(semaphore)
            self._land(semaphore)

    def end(self, party: int) -> None:
        """One core has finished its steps."""
        self.release(None)
        self._land(STRANDED)
        self.visited.clear()
        self.meeting.ended.add(party)

    def signal_core(self, *event: Any) -> None:
        self.meeting.signal(*event)

    def await_cores(self, *event: Any) -> None:
        self.meeting.wait(*event)

    def barrier(self, barrier: Barrier, party: int, number: Trip, trip: Trip) -> None:
        self.meeting.barrier(barrier.op, barrier.members, party, number, trip)

    def finish(self) -> None:
        """All cores have run, so what they do to each other can be told."""
        meeting = self.meeting
        strays = [op for (party, _), (op, _) in meeting.last_signal.items() if party not in meeting.ended]
        if meeting.takes_back or strays:  # such a core may exist, outside the kernel
            self.unchecked.append(next(iter(strays or [op for op, _ in meeting.last_signal.values()])))
            return
        stuck, left = meeting.outcome()
        for party, (op, trip, (owner, which), _, _), lacking in stuck:
            if owner is not None and isinstance(which, int):
                self._unbalanced(op, "blocks", which, lacking, trip, core=party)
            else:
                self.report(Seen(BALANCED, op, Fault("barrier", amount=lacking, core=party), trip, ("meeting", None)))
        for party, semaphore, level in left:
            op, trip = meeting.last_signal[party, semaphore]
            self._unbalanced(op, "left over", semaphore, level, trip, core=party)
        known: set[tuple[int, int, bool]] = set()

        def alike(a: Span, b: Span) -> bool:
            return self.are_twins(a.party, b.party)

        def clash(a: Span, b: Span) -> bool:
            atomic = self.sites[a.site].by == self.sites[b.site].by == "atomic"
            fresh = (a.site, b.site, alike(a, b)) not in known and not atomic
            return fresh and (not (a.place[2] or b.place[2]) or _meet(a.place, b.place))

        try:
            for span, other in meeting.races(lambda site: self.sites[site].writes, clash):
                known.add((span.site, other.site, alike(span, other)))
                touch = self.sites[span.site]
                fault = self._race_fault("other core", touch)._replace(core=other.party)
                fault = fault._replace(harmless="same data" if alike(span, other) else None)
                rival = self.sites[other.site].op
                sides = tuple(Side(it.site, it.place, (it.party, it.trip)) for it in (other, span))
                self.report(Seen(RACE_FREE, touch.op, fault, span.trip, ("cores", touch.op), rival, sides))
        except (Undecided, concrete.TooMany):
            self.unchecked.append(self.sites[0].op)
