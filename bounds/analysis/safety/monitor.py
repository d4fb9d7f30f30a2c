"""Watches one run for faults: what is in flight, what each semaphore holds, and what each parallel step wrote."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from bounds.analysis.safety.hazards import BALANCED, IN_BOUNDS, RACE_FREE, Requirement, Touch
from bounds.ir import Op
from bounds.model.memory import Buffer

Steps = tuple[int, ...]  # count and stride in turn, outermost first; empty for one contiguous run
Trip = tuple[int, ...]
_MOST_RUNS = 1 << 16


class Fault(NamedTuple):
    kind: str
    op: Op
    message: str
    trip: Trip
    other: Op | None = None


def _runs(start: int, end: int, steps: Steps) -> list[tuple[int, int]]:
    if not steps:
        return [(start, end)]
    *outer, (length, _) = list(zip(steps[::2], steps[1::2]))
    offsets = [range(0, count * abs(stride), abs(stride)) if stride else range(1) for count, stride in outer]
    firsts = sorted(start + sum(point) for point, _ in zip(product(*offsets), range(_MOST_RUNS)))
    return [(first, first + length) for first in firsts]


def _meet(first: list[tuple[int, int]], second: list[tuple[int, int]]) -> bool:
    i = j = 0
    while i < len(first) and j < len(second):
        if first[i][1] <= second[j][0]:
            i += 1
        elif second[j][1] <= first[i][0]:
            j += 1
        else:
            return True
    return False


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
                and (not (steps or other[2]) or _meet(_runs(start, end, steps), _runs(*other[:3])))
            ):
                return other[3]
            at += 1
        return None


class Monitor:
    def __init__(self, sites: Sequence[Touch], names: dict[str, str], semaphores: Sequence[Buffer]) -> None:
        self.sites, self.names, self.semaphores = sites, names, semaphores
        self.bytes = [0, 0]  # explicit, and pipeline
        self.faults: dict[tuple[str, Op, str], Fault] = {}
        self.levels: dict[int, int] = {}  # by semaphore: its place in its buffer, times the buffers, plus the buffer's
        self.starts: dict[int, tuple[Op, Trip]] = {}  # what last added to each semaphore
        self.flying: dict[int, set[_Regions]] = {}  # where each semaphore has DMAs in flight
        by_memory = {site.memory: (_Regions(), _Regions(), _Regions()) for site in sites}
        self.regions = [by_memory[site.memory] for site in sites]  # being read, being written, and written so far
        self.reported: set[int] = set()

    def report(self, fault: Fault) -> None:
        self.faults.setdefault((fault.kind, fault.op, fault.message.partition(":")[0]), fault)

    def unmet(self, requirement: Requirement, trip: Trip) -> None:
        self.report(Fault(IN_BOUNDS, requirement.op, requirement.fault, trip))

    def _race(self, site: int, other: int, text: str, trip: Trip) -> None:
        touch = self.sites[site]
        who = (
            "the core"
            if touch.semaphore is None and touch.memory.private
            else "this DMA"
            if touch.semaphore
            else "this step"
        )
        name = self.names.get(touch.footprint.buffer.name, touch.footprint.buffer.name)
        message = f"{who} {'writes' if touch.writes else 'reads'} a part of {name} that {text}"
        self.report(Fault(RACE_FREE, touch.op, message, trip, self.sites[other].op))
        self.reported.add(site)

    def read(self, site: int, start: int, end: int, steps: Steps, trip: Trip) -> None:
        written = self.regions[site][1]
        if written.entries and site not in self.reported and (other := written.clash(start, end, steps)) is not None:
            self._race(site, other, "a DMA in flight writes", trip)

    def write(self, site: int, start: int, end: int, steps: Steps, trip: Trip) -> None:
        self.read(site, start, end, steps, trip)
        read = self.regions[site][0]
        if read.entries and site not in self.reported and (other := read.clash(start, end, steps)) is not None:
            self._race(site, other, "a DMA in flight reads", trip)

    def hold(self, site: int, start: int, end: int, steps: Steps, semaphore: int) -> None:
        regions = self.regions[site][self.sites[site].writes]
        regions.add((start, end, steps, site, semaphore))
        self.flying.setdefault(semaphore, set()).add(regions)

    def share(self, site: int, start: int, end: int, steps: Steps, point: Trip, trip: Trip) -> None:
        written = self.regions[site][2]
        if site not in self.reported:
            if (other := written.clash(start, end, steps, point)) is not None:
                self._race(site, other, "another step on a parallel axis writes too", trip)
            written.add((start, end, steps, site, point))

    def wait(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        """A wait that would block is reported, and then passes."""
        level = self.levels[semaphore] = self.levels.get(semaphore, 0) - amount
        if level < 0:
            self.report(
                Fault(BALANCED, op, f"this wait blocks for ever: {self._name(semaphore)} is {-level} short", trip)
            )
            self.levels[semaphore] = 0
        if level <= 0:
            self._land(semaphore)

    def _land(self, semaphore: int) -> None:
        for regions in self.flying.pop(semaphore, ()):
            regions.entries = [entry for entry in regions.entries if entry[4] != semaphore]

    def _name(self, semaphore: int) -> str:
        place, number = divmod(semaphore, len(self.semaphores))
        buffer = self.semaphores[number]
        name = self.names.get(buffer.name, buffer.name)
        return (
            f"semaphore {place // (1 if buffer.bytes is None else 4)} of {name}"
            if buffer.shape
            else f"semaphore {name}"
        )

    def end(self) -> None:
        """One core has finished its steps."""
        for semaphore, level in self.levels.items():
            if level and semaphore in self.starts and not self.semaphores[semaphore % len(self.semaphores)].shared:
                op, trip = self.starts[semaphore]
                self.report(
                    Fault(
                        BALANCED,
                        op,
                        f"this is never waited for: {self._name(semaphore)} still holds {level} at exit",
                        trip,
                    )
                )
            self._land(semaphore)
        self.levels.clear()
