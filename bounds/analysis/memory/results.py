"""What `memory` answers, as plain data."""

from __future__ import annotations

from typing import Literal, NamedTuple

from bounds.analysis.results import Bound, Place

Kind = Literal["window", "prefetch", "scratch", "scoped", "resident"]
Doubt = Literal["tiles", "copies", "conditional", "unused", "resident", "shared"]  # why a size is a range
Fit = Literal["proved", "refuted", "unknown"]


class Buffer(NamedTuple):
    name: str
    kind: Kind
    place: Place
    shape: str  # such as "128x256xf32"; empty where LLO has only a size
    copies: tuple[int, int]  # the least and the most
    min_bytes: int  # of all its copies
    max_bytes: int | None
    padding: int | None  # how much of `max_bytes` is tile padding, where that is one known number
    at_peak: bool  # if not, it is in a scope that takes less than another one
    doubts: tuple[Doubt, ...]


class Space(NamedTuple):
    """One kind of memory, on one core."""

    name: str
    core: str  # its kind; empty if the text does not say whose memory it is
    bytes: Bound
    capacity: int | None
    limit: int | None  # the kernel's own
    buffers: tuple[Buffer, ...]  # in the order of the text

    @property
    def room(self) -> int | None:
        return min((each for each in (self.capacity, self.limit) if each is not None), default=None)

    @property
    def is_unmeasured(self) -> bool:
        """It is used, and has no known capacity or limit. Semaphores never have one."""
        return bool(self.buffers) and self.room is None and not self.name.endswith("semaphore")

    @property
    def fits(self) -> Fit | None:
        """None if the size is bounded, but there is nothing to hold it against."""
        least, most, room = self.bytes.min, self.bytes.max, self.room
        if room is None:
            return "unknown" if most is None else None
        if least is not None and least > room:
            return "refuted"
        return "proved" if most is not None and most <= room else "unknown"


class Memory(NamedTuple):
    spaces: dict[str, Space]
    notes: tuple[str, ...]

    @property
    def fits(self) -> Fit | None:
        found = {space.fits for space in self.spaces.values()}
        if "refuted" in found or "unknown" in found:
            return "refuted" if "refuted" in found else "unknown"
        is_open = any(space.is_unmeasured for space in self.spaces.values())
        return "proved" if "proved" in found and not is_open else None
