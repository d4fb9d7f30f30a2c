"""The scalar program that every dialect is lowered to: assignments, branches and loops over terms, and effects.

Both TPU dialects give the same effects, so each analysis is written once. An analysis replaces the effects that it
cares about with probes, and drops the rest.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.strided import Axis

Answer = Literal["explicit", "pipeline", "in_bounds", "race_free", "balanced"]
VERDICTS: tuple[Answer, Answer, Answer] = ("in_bounds", "race_free", "balanced")


class Assign(NamedTuple):
    """Give variables, or the states of tables, new values all at once."""

    pairs: tuple[tuple[Term, Term], ...]


class Assumption(NamedTuple):
    """What a user states."""

    text: str
    place: tuple[str, int] | None = None  # file and line
    derived: bool = False  # from the caller's code, and not the user's word


class Assume(NamedTuple):
    """Runs in which the condition is false here are not considered."""

    condition: Term
    origin: Assumption | str  # the user's, or in words what an op guarantees
    line: int | None = None
    halts: bool = False  # real runs may break it, and then end

    @property
    def reason(self) -> str:
        return f"the assumption {self.origin.text}" if isinstance(self.origin, Assumption) else self.origin


BELOW_BOUND = "an induction variable is below its bound"  # the origin of a hint to solvers, which no run breaks


class Probe(NamedTuple):
    """Observe some values each time control passes here. Whoever places the probes numbers them."""

    tag: int
    terms: tuple[Term, ...]


class Branch(NamedTuple):
    condition: Term
    then: list[Statement]
    otherwise: list[Statement]


class Loop(NamedTuple):
    """Runs `trips` times, or else while `condition` holds. `counter` counts the trips from 0."""

    counter: Term
    trips: Term | None
    condition: Term | None
    body: list[Statement]
    line: int


class Peer(NamedTuple):
    """The core that a DMA or a signal goes to."""

    number: Term | None = None  # see `model.cores`; None if it may be on a chip that is not followed
    device: Term | None = None  # the chip, if the op names one


class Copy(NamedTuple):
    """A DMA start, or the fetch or write-back of a BlockSpec window."""

    op: Op
    source: Footprint
    target: Footprint
    size: Term  # in bytes
    semaphore: Footprint | None = None  # is given `size` when the target is written
    source_semaphore: Footprint | None = None  # and this one when the source has been read
    remote: Peer | None = None
    window: bool = False
    credit: Term | None = None  # what its semaphores are given, if not `size`
    offsets: Footprint | None = None  # what a gather or a scatter reads to find its rows
    is_ordered: bool = False  # it may have to end in its turn, in a way that has no model


class Wait(NamedTuple):
    """Block until a semaphore holds `amount`, then take that much. For a DMA the amount is in bytes."""

    op: Op
    semaphore: Footprint
    amount: Term


class Signal(NamedTuple):
    op: Op
    semaphore: Footprint
    amount: Term
    remote: Peer | None = None


class Barrier(NamedTuple):
    """Block until all its `members` have come to the barrier with this number as often as this one has."""

    op: Op
    number: tuple[Term, ...]
    members: int


class Release(NamedTuple):
    """The end of the scope of semaphores, which must then be at zero."""

    op: Op
    buffer: Buffer


class Access(NamedTuple):
    """A read or a write that is no explicit DMA.

    It is by the `core`, by a core as an `atomic` update, by the `pipeline`, or by the end of a buffer's `scope`. One by
    a `step` says only that the step owns this block of a window's array, and not when the pipeline moves it.
    """

    op: Op
    footprint: Footprint
    writes: bool
    by: Literal["core", "atomic", "pipeline", "scope", "step"] = "core"
    copy: Term | None = None  # which of the buffer's copies, if not its present one
    until: Footprint | None = None  # it goes on until this semaphore, which is given 1, has been waited for
    adds: Term | None = None  # if it is atomic


class Visit(NamedTuple):
    """A step is on a block of an output that the pipeline does not fetch back."""

    op: Op
    buffer: Buffer
    block: tuple[Term, ...]
    enters: Term
    leaves: Term
    certain: bool  # if not, it may be an input that the kernel writes


class Delivery(NamedTuple):
    """One instance of a table of delivered data is, from its cell `start` on, a part of an array of the caller's."""

    op: Op
    table: Term
    start: Term
    array: str
    origin: Axis  # the positions in the array


class Check(NamedTuple):
    """A condition whose failure is a fault. If it `halts`, value queries may rely on it afterwards."""

    op: Op
    condition: Term
    fault: str
    halts: bool = False
    certain: bool = True  # if not, the condition is enough for safety, but its failure shows nothing


class Opaque(NamedTuple):
    """Something that has no model, with the answers that it could change."""

    op: Op
    reason: str
    affects: tuple[Answer, ...] = ("explicit", *VERDICTS)
    only_adds: bool = False  # it can add faults, but can prevent none


class Marker(NamedTuple):
    """A place that a query can name: between two statements, a loop's body or exit, or the end of one core's work."""

    kind: Literal["point", "body", "exit", "end"]
    subject: Any = None  # the loop


Effect = Copy | Wait | Signal | Barrier | Release | Access | Visit | Delivery | Check | Opaque | Marker
Statement = Assign | Assume | Probe | Branch | Loop | Effect
