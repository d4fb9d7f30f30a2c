"""Why an answer is what it is, as data. `report/wording.py` puts these in words, and nothing reads the words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Why = Literal[
    "said", "at line", "approximated", "computed", "timeout", "interrupt", "processor", "effort", "out of work",
    # bounds and claims
    "unreached", "never left", "may not end", "unlimited", "no limit", "not attained", "intervals", "added",
    "weak invariants", "undecided",
    # slices
    "not replayed", "superset", "too many pieces", "may touch more", "mixed layouts", "unknown buffer", "lost layout",
    "different buffers", "no pair", "no pair across", "may meet", "may miss", "loose pairs", "undecided pairs", "lacks",
    # domains and mappings
    "guard on state", "trips on state", "slice on state", "collision", "no collision", "missed", "no image",
    "not injective", "no inverse", "no inverse as", "no inverse without bounds",
    # safety
    "fault", "unproved", "block index", "unfollowed semaphore", "other chips", "unplaced", "parallel writes", "skipped",
    "handed on", "possibly", "perhaps", "parallel trips", "cores meet", "cores share", "revisits",
    "no barrier", "parties race",
    # coverage
    "never written", "no cover", "unsure", "read first", "blank block", "remote writes", "unplaced write",
    "no elements", "no static shape", "array shape", "own copies",
]  # fmt: skip
Party = Literal["load", "store", "source", "target", "semaphore", "offsets", "core", "DMA", "step", "pipeline", "scope"]


class Reason(NamedTuple):
    kind: Why
    about: tuple[object, ...] = ()  # names, numbers, faults or other reasons


def because(kind: Why, *about: object) -> Reason:
    return Reason(kind, about)


class Fault(NamedTuple):
    """What goes wrong at an op. `name` is that of a buffer, or for a `check` what the op's declaration says."""

    kind: Literal[
        "check", "outside", "written in flight", "read in flight", "parallel write", "other core", "revisit", "blocks",
        "left over", "barrier", "fetched", "written back", "other DMA", "not entered",
    ]  # fmt: skip
    name: str = ""
    party: Party | None = None
    writes: bool = False
    position: int | None = None  # of a semaphore in its buffer
    amount: int = 0  # that it lacks, or still holds
    wraps: bool = False  # whether the fault is gone on unbounded integers
    core: int | None = None  # the number of the core that it happens on, or in a race of the other
    harmless: Literal["unused", "same data"] | None = None  # why it changes no result
    owner: int | None = None  # of the memory in a race, if that needs saying
    repeats: bool = False  # whether it needs a chip that has gone on to the next call


class Cell(NamedTuple):
    """An input by the user's name: one cell of it, or all."""

    name: str
    subscripts: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.name + "".join(f"[{at}]" for at in self.subscripts)


class Advice(NamedTuple):
    """What to assume of an input that has the whole range of its type."""

    cell: Cell
    subject: str  # the cell, with a free subscript for each axis that is left
    assumption: str | None = None  # None if the input needs a limit, and the kernel gives none
    high: int | None = None  # if the assumption is a range in which nothing wraps, its upper end


def assumptions(advice: Iterable[Advice]) -> list[str]:
    return list(dict.fromkeys(each.assumption for each in advice if each.assumption))
