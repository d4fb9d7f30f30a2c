"""How many bytes a kernel can move: in all, by site, by direction and by buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from bounds import expr as e
from bounds.analysis import formulas
from bounds.analysis.answers import value_bound
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import BestFormula, Bound, Site, Slack, Traffic
from bounds.analysis.subject import Subject
from bounds.analysis.sums import Sums, scaled
from bounds.analysis.traffic.channels import Channel, channels
from bounds.analysis.traffic.gaps import gap_of
from bounds.analysis.traffic.interconnect import interconnect
from bounds.analysis.traffic.refetch import refetching_loops
from bounds.analysis.traffic.reuse import with_reuse
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, events
from bounds.engine.lowering.slicing import flatten, sliced
from bounds.engine.totals.total import Total
from bounds.expr import Term, Valuation
from bounds.expr.printing import printable
from bounds.model.memory import Buffer
from bounds.model.program import Answer, Copy, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import SECOND
from bounds.solve.sum_forms import shortened

_BYTES, _COUNT = 0, 1
_SHORT_FORMULA = 200  # characters; for a longer one, the waits may give a better
_PARTS: tuple[Answer, Answer] = ("explicit", "pipeline")
_NOTHING = Bound(0, 0, formula=e.ZERO)


def copies_of(statements: Sequence[Statement]) -> list[Copy]:
    """Each site once. A loop's test stands twice in the program, and so do the copies in it."""
    return list({id(statement): statement for statement in flatten(statements) if isinstance(statement, Copy)}.values())


def direction(copy: Copy) -> str:
    def space(buffer: Buffer) -> str:
        return buffer.space.upper() or "memory"

    return f"{space(copy.source.buffer)} -> {'remote' if copy.remote else space(copy.target.buffer)}"


def _in_order(subject: Subject) -> list[Copy]:
    return sorted(copies_of(subject.program().statements), key=lambda copy: (copy.op.line, copy.op.column))


def formula_of_bytes(subject: Subject, windows: Sequence[bool], line: int | None, budget: Budget) -> BestFormula:
    """Of the copies that are windows, or are not, or both; on one line or on all."""
    subject.require_sizes()
    subject.validate(budget)

    def wanted(copy: Copy) -> bool:
        return copy.window in windows and line in (None, copy.op.line)

    if any(subject.program().hiding(_PARTS[window]) for window in windows):
        return BestFormula(None)
    copies = list(filter(wanted, _in_order(subject)))
    part = _Part(subject, copies, budget)
    return formulas.best(subject, Total(part.sums.totals, part.tags(copies)), partial(_exact, wanted), budget)


def _exact(wanted: Callable[[Copy], bool], subject: Subject, budget: Budget) -> Term | None:
    copies = list(filter(wanted, _in_order(subject)))
    found = [
        _Part(subject, [c for c in copies if c.window == window], budget).formula(budget) for window in (False, True)
    ]
    return None if found[0] is None or found[1] is None else _tidy(subject, found[0] + found[1], budget)


def _tidy(subject: Subject, formula: Term, budget: Budget) -> Term:
    return shortened(formula, subject.legal.theory, (), budget.share(limits.SHORTENING))


def traffic(subject: Subject, budget: Budget, reuse: bool = False) -> Traffic:
    subject.require_sizes()
    program = subject.program()
    subject.validate(budget)
    copies = _in_order(subject)
    explicit, windows = (_Part(subject, [c for c in copies if c.window == window], budget) for window in (False, True))
    hidden, unmodelled = (
        (item := program.hiding(part)) and because("at line", item.op.line, item.reason) for part in _PARTS
    )
    pipeline = windows.bound(budget.part(1 / 3 if explicit.copies else 1), unmodelled, "pipeline bytes")
    moved = explicit.bound(budget, hidden, "explicit bytes")
    total = _together(subject, copies, moved, pipeline, budget)
    if total.formula is not None and e.ZERO not in (moved.formula, pipeline.formula):
        total = total._replace(formula=_tidy(subject, total.formula, budget))
    if total.advice and not (hidden or unmodelled):
        everything = _Part(subject, copies, budget).sums.totals.statements
        found_plain = formulas.plain(subject, everything, total.formula, partial(_exact, lambda copy: True), budget)
        total = formulas.with_plain(total, found_plain)
    notes = [*subject.notes()]
    if unshaped := [subject.name(name) for name in program.windows.unshaped]:
        notes.append(f"blocks of {', '.join(unshaped)} count whole; --shape gives the array, which clips edge blocks")
    if subject.setup.devices is None and not subject.setup.mesh and subject.reaches_other_chips:
        notes.append("what this chip receives from others is unknown; pass --devices N")
    moved, pipeline = _within(moved, total, pipeline), _within(pipeline, total, moved)
    slack = () if total.exact else (*explicit.slack(), *windows.slack())
    budget.supervisor.interim = found = Traffic(subject.unit, moved, pipeline, total, (), {}, {}, slack, tuple(notes))
    if not (hidden or unmodelled or budget.stopped()):
        amounts = [part.sums.totals.selected(part.tags(part.copies)) for part in (explicit, windows)]
        found = found._replace(gap=gap_of(subject, total, amounts, slack))
    detail = budget.share(limits.DETAILS)
    sites = {id(copy): part.site(copy, detail) for part in (explicit, windows) for copy in part.copies}
    sites = {key: it._replace(bytes=formulas.within(subject, it.bytes, total.plain_when)) for key, it in sites.items()}
    for key, loops in refetching_loops(program, copies).items() if hidden is None else ():
        if loops and sites[key].count.max not in (0, 1):
            sites[key] = sites[key]._replace(refetched_by=loops)

    def grouped(keys: Callable[[Copy], Sequence[str]]) -> dict[str, Bound]:
        members: dict[str, list[Copy]] = {}
        for copy in copies:
            for key in dict.fromkeys(keys(copy)):
                members.setdefault(key, []).append(copy)
        return {
            key: _added(explicit.share(members[key], detail), windows.share(members[key], detail))
            for key in sorted(members)
        }

    budget.supervisor.interim = found = found._replace(
        sites=tuple(sites[id(copy)] for copy in copies),
        by_direction=grouped(lambda copy: [direction(copy)]),
        by_buffer=grouped(lambda copy: [subject.name(end.buffer.name) for end in (copy.source, copy.target)]),
    )
    if not budget.stopped():
        budget.supervisor.interim = found = found._replace(
            interconnect=interconnect(subject, hidden, unmodelled, budget)
        )
    if not reuse:
        return found
    return with_reuse(subject, copies, found, budget)


def _within(part: Bound, total: Bound, other: Bound) -> Bound:
    """The total limits each of its parts."""
    if total.max is None or (part.max is not None and part.max <= total.max - (other.min or 0)):
        return part
    part = part._replace(max=total.max - (other.min or 0))
    return part._replace(reason=None, advice=()) if part.exact else part


def _added(first: Bound, second: Bound) -> Bound:
    """A bound on a sum from bounds on its parts. It keeps a witness if one part is constant."""
    for varying, fixed in ((first, second), (second, first)):
        if fixed.max is not None and fixed.min == fixed.max:
            return scaled(varying, 1, 1, fixed.max)

    def plus(a: Term | None, b: Term | None) -> Term | None:
        return None if a is None or b is None else a + b

    def either(exact: Term | None, loose: Term | None) -> Term | None:
        return loose if exact is None else exact

    formula = plus(first.formula, second.formula)
    lower = plus(*[either(bound.formula, bound.lower_formula) for bound in (first, second)])
    upper = plus(*[either(bound.formula, bound.upper_formula) for bound in (first, second)])
    return Bound(
        (first.min or 0) + (second.min or 0),
        None if first.max is None or second.max is None else first.max + second.max,
        formula=formula,
        lower_formula=lower if formula is None else None,
        upper_formula=upper if formula is None else None,
        depends_on=tuple(sorted({*first.depends_on, *second.depends_on})),
        reason=first.reason or second.reason or because("added"),
        advice=tuple(dict.fromkeys((*first.advice, *second.advice))),
    )


def _together(subject: Subject, copies: list[Copy], explicit: Bound, pipeline: Bound, budget: Budget) -> Bound:
    """Where both parts vary, they may not peak on one input, so their sum is maximised afresh."""
    added = _added(explicit, pipeline)
    if added.witness is not None or added.max is None:
        return added

    whole = _Part(subject, copies, budget)
    for witness in (explicit.witness, pipeline.witness, explicit.min_witness, pipeline.min_witness):
        if witness is not None:
            whole.sums.add_input(subject.valuation(witness), witness)
    known, share = (added.min, added.max), budget.share(limits.JOINT_TOTAL)
    found = whole.sums.bound(whole.tags(copies), share, (), known, added.formula, "total bytes", added.upper_formula)
    return found._replace(lower_formula=added.lower_formula) if found.formula is None else found


class _Part:
    """Some of a kernel's copies. Site n has the tags `2 * n + _BYTES` and `2 * n + _COUNT`."""

    def __init__(self, subject: Subject, copies: list[Copy], budget: Budget) -> None:
        self.subject, self.copies = subject, copies
        self.numbers = {id(copy): at for at, copy in enumerate(copies)}
        self.sums = Sums(subject, sliced(subject.program().statements, self._probes), budget)
        self.approximated = subject.legal.approximated(self.sums.totals.statements)
        self.whole = _NOTHING
        self.hidden: Reason | None = None

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        if not isinstance(effect, Copy) or id(effect) not in self.numbers:
            return []
        number = self.numbers[id(effect)]
        return [Probe(2 * number + _BYTES, (effect.size,)), Probe(2 * number + _COUNT, (e.ONE,))]

    def tags(self, copies: Sequence[Copy], what: int = _BYTES) -> set[int]:
        return {2 * self.numbers[id(copy)] + what for copy in copies}

    def bound(self, budget: Budget, hidden: Reason | None, label: str) -> Bound:
        self.hidden = hidden
        if hidden is not None:
            self.whole = Bound(0, None, reason=hidden)
            return self.whole
        better = partial(self._by_waits, inputs=lambda: [values for values, _, _ in self.sums.pool], budget=budget)
        shown = label if self.copies else None
        self.whole = self.sums.bound(self.tags(self.copies), budget, self.channels, label=shown, better=better)
        return self.whole

    @cached_property
    def channels(self) -> list[Channel]:
        proofs: dict[object, list[Item] | None] = {}
        groups = channels(self.subject, self.copies)
        return [Channel(self.subject, self.sums.totals, it, self.tags(it), waits, proofs) for it, waits in groups]

    def formula(self, budget: Budget) -> Term | None:
        total = Total(self.sums.totals, self.tags(self.copies))
        found = self._by_waits(formulas.summed(total, budget), lambda: formulas.samples(total, budget), budget)
        return total.totals.real(formulas.written_out(total, budget) if found is None else found)

    def _by_waits(self, known: Term | None, inputs: Callable[[], list[Valuation]], budget: Budget) -> Term | None:
        """The formula that the waits give, if it is better."""
        if budget.stopped() or (known is not None and printable(known, _SHORT_FORMULA)):
            return known
        samples, share, formula = inputs(), budget.share(limits.BETTER_FORMULA), e.ZERO
        for channel in self.channels:
            if (found := channel.formula(samples, share)) is None:
                return known
            formula += found
        better = self.sums.totals.real(_tidy(self.subject, formula, budget))
        return better if known is None or (better is not None and e.size(better) < e.size(known)) else known

    def share(self, wanted: Sequence[Copy], budget: Budget) -> Bound:
        copies = [copy for copy in wanted if id(copy) in self.numbers]
        if self.hidden is not None:
            return self.whole
        return self.sums.minor_bound(self.tags(copies), budget, self.whole.max) if copies else _NOTHING

    def site(self, copy: Copy, budget: Budget) -> Site:
        subject = self.subject
        moved = count = Bound(0, None, reason=self.hidden)
        if not (self.hidden and self.approximated):
            moved = self.sums.minor_bound(self.tags([copy]), budget, self.whole.max)
            count = self.sums.minor_bound(self.tags([copy], _COUNT), budget, None)
        source, target = (subject.name(end.buffer.name) for end in (copy.source, copy.target))
        kind, size = "pipeline" if copy.window else "explicit", self._size(copy, count, budget)
        return Site(subject.place(copy.op), kind, source, target, direction(copy), count, size, moved)

    def _size(self, copy: Copy, count: Bound, budget: Budget) -> Bound:
        sizes = [amount for _, amount in self.sums.events.get(2 * self.numbers[id(copy)] + _BYTES, ())] or [copy.size]
        lo, hi = finite(max(min(size.lo for size in sizes), 0)), finite(max(size.hi for size in sizes))
        if lo is not None and lo == hi:
            fixed = Bound(lo, hi, formula=e.const(lo))
            return fixed._replace(attained=hi, witness=count.witness) if count.attained else fixed
        if budget.expired():
            return Bound(lo, hi, depends_on=self.subject.depends_on(sizes), reason=because("intervals"))
        budget.spend(SECOND // 30)
        share = budget.part(1 / 3)
        statements = sliced(
            self.sums.totals.statements, lambda p: [p] if isinstance(p, Probe) and p.tag in self.tags([copy]) else []
        )
        bound = value_bound(self.subject, ProgramSlice(self.subject.legal, statements, share), share)
        return bound if bound.max is not None and (hi is None or bound.max <= hi) else bound._replace(min=lo, max=hi)

    def slack(self) -> list[Slack]:
        found = []
        for tags, proved, attained in self.sums.slack:
            around = [place.around for place, event in events(self.sums.totals.summary) if event.tag in tags]
            lines = sorted({loop.source.line for nest in around for loop in nest})
            found.append(
                Slack(tuple(sorted({self.copies[tag // 2].op.line for tag in tags})), tuple(lines), proved, attained)
            )
        return found
