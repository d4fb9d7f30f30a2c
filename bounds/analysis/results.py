"""What the analyses answer. These are plain data; the public classes wrap them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from bounds.analysis.reasons import Advice, Cell, Fault, Party, Reason
from bounds.expr import Term
from bounds.ir import Location

Witness = dict[str, Any]  # in the format of an input file


class Bound(NamedTuple):
    """`min <= q <= max` for every legal input; None where nothing is proved, and then `reason` says why."""

    min: int | None
    max: int | None
    attained: int | None = None  # what the interpreter gave on `witness`
    witness: Witness | None = None
    formula: Term | None = None
    lower_formula: Term | None = None
    upper_formula: Term | None = None
    depends_on: tuple[Cell, ...] = ()
    reason: Reason | None = None  # why there is no bound, or why it is not exact
    advice: tuple[Advice, ...] = ()  # assumptions to add, for inputs whose whole range makes the bound huge
    min_attained: int | None = None
    min_witness: Witness | None = None
    candidate: Witness | None = None  # would be the witness, but its run rests on an approximated value
    plain_formula: Term | None = None  # what `formula` would be without wrap-around, which it is within `plain_when`
    plain_when: tuple[Advice, ...] = ()

    @property
    def exact(self) -> bool:
        return self.max is not None and self.attained == self.max

    @property
    def unreached(self) -> bool:
        return self.reason is not None and self.reason.kind == "unreached"

    def within(self, limit: int) -> str:
        """The verdict on `q <= limit`. Only a witness refutes it."""
        if self.max is not None and self.max <= limit:
            return "proved"
        return "refuted" if self.attained is not None and self.attained > limit else "unknown"

    def with_least(self, attained: int | None, witness: Witness | None) -> Bound:
        return self._replace(min_attained=attained, min_witness=witness)

    def as_ceiling(self, reason: Reason) -> Bound:
        """The bound on a count that may be any amount lower."""
        upper = self.upper_formula if self.formula is None else self.formula
        return Bound(0, self.max, upper_formula=upper, depends_on=self.depends_on, reason=reason)


class BestFormula(NamedTuple):
    term: Term | None
    is_exact: bool = True  # or else it is an upper one
    when: tuple[Advice, ...] = ()


class Place(NamedTuple):
    file: str
    line: int
    column: int
    text: str  # the line
    python: tuple[Location, ...]  # innermost first; empty if the dump has no locations


class Reuse(NamedTuple):
    """The different bytes that a site touches at one end, in all its copies."""

    end: str  # source or target
    moved: int | None  # on the witness of `distinct`
    distinct: Bound


class Site(NamedTuple):
    """A DMA start, or a BlockSpec window. `count` and `bytes` are totals; `size` is of one copy."""

    place: Place
    kind: str  # explicit or pipeline
    source: str  # buffers, by the user's names
    target: str
    direction: str  # such as "HBM -> VMEM", or "VMEM -> remote"
    count: Bound  # type: ignore[assignment]  # it hides `tuple.count`, which is not used
    size: Bound
    bytes: Bound
    refetched_by: tuple[str, ...] = ()  # the loops on each of whose trips it fetches the same data
    reuse: Reuse | None = None  # if asked for


class Slack(NamedTuple):
    """Sites whose proved maximum is above what the best witness makes them move."""

    lines: tuple[int, ...]
    loops: tuple[int, ...]  # lines of the loops around them
    proved: int | None
    attained: int


class Gap(NamedTuple):
    """One assumption to add, or the fact to prove that some sites move no more than they do on the best input."""

    assumption: str | None
    fact: Slack | None
    limit: int | None  # that would then hold, at most


class Interconnect(NamedTuple):
    """The bytes of any one chip. `sent` and `local` make up its total."""

    sent: Bound
    received: Bound
    local: Bound


class Traffic(NamedTuple):
    unit: str  # physical or logical
    explicit: Bound
    pipeline: Bound
    total: Bound
    sites: tuple[Site, ...]  # in the order of the text
    by_direction: dict[str, Bound]
    by_buffer: dict[str, Bound]  # bytes read from it or written to it
    slack: tuple[Slack, ...]
    notes: tuple[str, ...]
    gap: Gap | None = None
    interconnect: Interconnect | None = None


class LoopTrips(NamedTuple):
    place: Place
    func: str
    kind: str  # the op's name, or "grid"
    axis: int | None  # of the grid
    parent: int | None  # the position, in the same list, of the loop around it
    trips: Bound  # for each entry
    runs: Bound  # of the body, in all
    problem: str | None  # a diagnostic, such as a step that is not positive


class Trips(NamedTuple):
    loops: tuple[LoopTrips, ...]
    notes: tuple[str, ...]


class Verdict(NamedTuple):
    status: Literal["proved", "refuted", "unknown"]
    witness: Witness | None = None
    reason: Reason | None = None
    line: int | None = None
    advice: tuple[Advice, ...] = ()
    iteration: tuple[tuple[str, int], ...] = ()  # where the witness fails: each enclosing loop's name and value
    candidate: Witness | None = None  # would refute it, but its run rests on an approximated value


class Part(NamedTuple):
    """Some of a buffer. Where its layout or its shape is not known, `box` has one range, of flat positions."""

    buffer: str
    box: tuple[tuple[int, int], ...]  # that holds it: for each dimension, from and up to but not including
    shape: tuple[int, ...] | None  # 0 for an extent that is not known; None if the box is flat
    unit: Literal["elements", "bytes", "blocks"]
    copy: int = 0  # which of the buffer's, if the pipeline or the cores have several


class Shared(NamedTuple):
    part: Part
    size: int  # in the part's unit
    fills_box: bool


Action = Literal["start", "access", "signal", "wait", "barrier", "visit", "end"]
Role = Literal[
    "first", "second",  # the two parties of a race
    "partial",  # a wait between them that leaves something on the first one's semaphore
    "late",  # the wait that ends the first one's flight, after the second
    "blocks", "unawaited",
    "early",  # it reaches a chip that is not yet in the kernel
    "unreached",  # it would pay the wait that blocks, but comes only after a wait that blocks
]  # fmt: skip


class Event(NamedTuple):
    """What an op does once, or `times` in a row, of which `iteration` is then the first."""

    action: Action
    by: Party
    place: Place | None  # None for the end of a scope or of the kernel
    iteration: tuple[tuple[str, int], ...]
    role: Role | None
    core: int | None  # only in a story of several
    part: Part | None
    writes: bool
    semaphore: str | None = None
    amount: int = 0  # that it adds to the semaphore, or takes if negative
    level: int | None = None  # of the semaphore afterwards; None where cores share it, since the schedule then decides
    blocks: bool = False  # then `level` is what the wait finds. The run is let through it, to find further faults.
    times: int = 1
    follows_gap: bool = False  # events are left out before it
    until: int | None = None  # of a start: the position of the first event by which it is over, if one is shown


class Turn(NamedTuple):
    """One step of a schedule."""

    core: int
    call: int
    line: int
    action: Action


class MissingWait(NamedTuple):
    """With this wait anywhere between two events, given by position, the first party is over before the second."""

    semaphore: str
    amount: int
    counts_bytes: bool
    after: int
    before: int


class Payer(NamedTuple):
    """All that one line has added to a semaphore, or taken from it."""

    place: Place
    times: int
    amount: int


class Account(NamedTuple):
    """A semaphore from the start of its scope until the fault. It holds what was paid in, less what was paid out."""

    semaphore: str
    counts_bytes: bool
    holds: int
    needed: int | None  # by the wait that blocks
    paid_in: tuple[Payer, ...]
    paid_out: tuple[Payer, ...]


class Story(NamedTuple):
    """How a race or a hang comes about. The events of each core are in the order of the run."""

    events: tuple[Event, ...]
    shared: Shared | None
    missing_wait: MissingWait | None
    account: Account | None
    order: tuple[Turn, ...] = ()  # between cores or chips: all their starts, signals and waits that lead to the fault

    def position(self, role: Role) -> int | None:
        return next((at for at, event in enumerate(self.events) if event.role == role), None)


class Finding(NamedTuple):
    kind: str  # in_bounds, race_free or balanced
    place: Place
    fault: Fault
    witness: Witness
    iteration: tuple[tuple[str, int], ...] = ()
    other: Place | None = None  # the other party in a race
    copies: tuple[int, ...] = ()  # the lines of further ops with the same cause
    story: Story | None = None
    device: int | None = None  # the chip that runs the op, if their number is known


class Safety(NamedTuple):
    in_bounds: Verdict
    race_free: Verdict
    balanced: Verdict
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


class ChipBytes(NamedTuple):
    explicit: int
    pipeline: int
    sent: int  # of the explicit ones, to other chips
    received: int


class Run(NamedTuple):
    unit: str
    explicit_bytes: int | None  # None if an op with no model may move data
    pipeline_bytes: int | None
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    is_checked: bool = True  # if not, there may be faults beside the `findings`
    devices: tuple[ChipBytes, ...] = ()


class Query(NamedTuple):
    """The answer to a `test.reify_bound` (kind LB, UB or EQ) or a `test.compare` (kind compare)."""

    place: Place
    func: str
    kind: str
    constant: int | None = None
    formula: Term | None = None
    answer: bool | None = None
