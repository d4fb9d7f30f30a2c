"""The scalar program that every dialect is lowered to: assignments, branches and loops over terms, and effects.

Both TPU dialects give the same effects, so each analysis is written once. An analysis replaces the effects that it
cares about with probes, and drops the rest.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Footprint


class Assign(NamedTuple):
    """Give variables, or the states of tables, new values all at once."""

    pairs: tuple[tuple[Term, Term], ...]


class Assumption(NamedTuple):
    """What a user states."""

    text: str
    place: tuple[str, int] | None = None  # file and line


class Assume(NamedTuple):
    """Runs in which the condition is false here are not considered."""

    condition: Term
    origin: Assumption | str  # the user's, or in words what an op guarantees
    line: int | None = None

    @property
    def reason(self) -> str:
        return f"the assumption {self.origin.text}" if isinstance(self.origin, Assumption) else self.origin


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


class Copy(NamedTuple):
    """A DMA start, or the fetch or write-back of a BlockSpec window."""

    op: Op
    source: Footprint
    target: Footprint
    size: Term  # in bytes
    semaphore: Footprint | None = None  # is given `size` when the target is written
    source_semaphore: Footprint | None = None  # and this one when the source has been read
    remote: bool = False
    window: bool = False
    counted: bool = False  # its semaphores are given 1, not `size`


class Wait(NamedTuple):
    """Block until a semaphore holds `amount`, then take that much. For a DMA the amount is in bytes."""

    op: Op
    semaphore: Footprint
    amount: Term


class Signal(NamedTuple):
    op: Op
    semaphore: Footprint
    amount: Term
    remote: bool = False


class Access(NamedTuple):
    """A load or a store by the core."""

    op: Op
    footprint: Footprint
    writes: bool


class Check(NamedTuple):
    """A condition whose failure is a fault. If it `halts`, value queries may rely on it afterwards."""

    op: Op
    condition: Term
    fault: str
    halts: bool = False


class Opaque(NamedTuple):
    """Something that has no model, and may move data or hide control flow."""

    op: Op
    reason: str


class Marker(NamedTuple):
    """A place that a query can name: between two statements, a loop's body or exit, or the end of one core's work."""

    kind: Literal["point", "body", "exit", "end"]
    subject: Any = None  # the loop


Effect = Copy | Wait | Signal | Access | Check | Opaque | Marker
Statement = Assign | Assume | Probe | Branch | Loop | Effect
