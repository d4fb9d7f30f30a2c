"""Whether a kernel is safe for every input: in bounds, free of races, and balanced."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bounds import expr as e
from bounds.analysis.results import Finding, Safety, Verdict
from bounds.analysis.safety.hazards import BALANCED, IN_BOUNDS, KINDS, RACE_FREE, SEMAPHORE, Hazards, touches
from bounds.analysis.safety.obligations import Obligations
from bounds.analysis.safety.races import Races
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.safety.semaphores import Obligation, Semaphores
from bounds.analysis.subject import Subject
from bounds.engine.execution.interpreter import WITNESS_STEPS, Broken, TooLong
from bounds.engine.extremes import reaching
from bounds.engine.loops.invariants import refined
from bounds.engine.loops.summary import Event, all_terms, descendants, summarise
from bounds.engine.loops.unrolling import unrolled
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Table, Term, Valuation
from bounds.model.memory import Buffer
from bounds.model.program import Effect, Probe, Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Prover, Theory, Undecided

_EXPLORATORY_STEPS = 300_000
_WORK_PER_STEP = 2
_MOST_FINDINGS = 10  # of each kind


def check(subject: Subject, budget: Budget) -> Safety:
    checker = _Checker(subject, budget)
    checker.explore(budget.share(min(budget.work / 30, SECOND / 4)))
    provers = {IN_BOUNDS: checker.in_bounds, BALANCED: checker.balanced, RACE_FREE: checker.race_free}
    verdicts = {}
    for left, (kind, prove) in zip((3, 2, 1), provers.items()):
        budget.report(f"checking {kind}")
        verdicts[kind] = Verdict("unknown") if kind in checker.faulty else prove(budget.share(budget.work * 0.9 / left))
    if any(verdict.status != "proved" and kind not in checker.faulty for kind, verdict in verdicts.items()):
        checker.explore(budget.share(2 * SECOND), [kind for kind in KINDS if verdicts[kind].status != "proved"])
    findings: list[Finding] = []
    for kind in (kind for kind in KINDS if kind in checker.faulty):
        if found := checker.findings(kind):
            findings += found
            verdicts[kind] = Verdict(
                "refuted", found[0].witness, found[0].message, found[0].place.line, iteration=found[0].iteration
            )
    notes = (*subject.notes(checker.program), *checker.notes)
    return Safety(verdicts[IN_BOUNDS], verdicts[RACE_FREE], verdicts[BALANCED], tuple(findings), notes)


class _Checker:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self.subject, self.legal, self.budget = subject, subject.legal, budget
        self.hazards = Hazards(subject)
        self.program = self.hazards.program
        subject.validate(budget)
        self.replayer = Replayer(self.hazards)
        self.semaphores = Semaphores(self.hazards)
        self.faulty: dict[str, Valuation] = {}  # by kind, an input that shows it
        self.notes: list[str] = []
        self.may_stray = True  # until `in_bounds` is proved
        self.may_block = True  # until `balanced` is proved
        self.hidden = next(iter(self.program.opaque), None)
        self.real = not subject.unfollowed and self.hidden is None

    def _kinds(self, values: Valuation, budget: Budget, limit: int) -> set[str]:
        """The kinds of fault on an input, without those that other chips could prevent."""
        try:
            faults = self.replayer.run(values, limit, budget).faults.values()
        except (Broken, TooLong):
            return set()
        finally:
            budget.spend(_WORK_PER_STEP * self.replayer.interpreter.steps + self.replayer.interpreter.work)
        return {
            fault.kind for fault in faults if self.real and (fault.kind == IN_BOUNDS or not self.semaphores.foreign)
        }

    def replay(self, kind: str, values: Valuation, budget: Budget, limit: int = WITNESS_STEPS // 3) -> bool:
        for seen in self._kinds(values, budget, limit):
            self.faulty.setdefault(seen, values)
        return kind in self.faulty

    def explore(self, budget: Budget, kinds: Sequence[str] = ()) -> None:
        """Run extreme inputs; with `kinds`, random ones too, until each of those is refuted."""

        def score(values: Valuation, spent: Budget) -> int:
            self.replay(IN_BOUNDS, values, spent, _EXPLORATORY_STEPS)
            return sum(kind in self.faulty for kind in kinds or KINDS)

        budget.report("trying extreme inputs")
        search = self.legal.search(self.replayer.statements, score, budget)
        search.extremes(len(kinds or KINDS), budget)
        search.climb(len(kinds), budget, patience=300)

    def findings(self, kind: str) -> list[Finding]:
        share = self.budget.reserve(SECOND)
        values = self.legal.shrunk(
            self.faulty[kind], lambda values: kind in self._kinds(values, share, WITNESS_STEPS // 3), share
        )
        unhurried = Budget()  # this input has run before, so its replay is known to be short
        faults = [f for f in self.replayer.run(values, WITNESS_STEPS, unhurried).faults.values() if f.kind == kind]
        witness = self.subject.witness(values)
        return [self.replayer.finding(fault, values, witness, share) for fault in faults[:_MOST_FINDINGS]]

    def _verdict(
        self, kind: str, budget: Budget, problems: Sequence[Callable[[], Obligations]], doubt: Verdict | None
    ) -> Verdict:
        """`doubt` is the verdict if all the problems are proved, but something lies outside them."""
        if self.hidden is not None:
            return Verdict("unknown", reason=self.hidden.reason, line=self.hidden.op.line)
        unknown = None
        for at, problem in enumerate(problems):
            share = budget.share(budget.work / min(2, len(problems) - at))
            if share.expired():
                return unknown or Verdict(
                    "unknown", reason="the time ran out" if budget.stopped() else "the budget ran out"
                )
            obligations = problem()
            obligations.decide(share)
            if kind in self.faulty:
                break
            if obligations.open and unknown is None:
                event = obligations.open[0]
                inputs = self.subject.depends_on([event.terms[0]]) or self.subject.depends_on(
                    all_terms(obligations.items)
                )
                reason = f"{event.tag.fault}: no proof to the contrary was found, and no input that shows it"
                unknown = Verdict(
                    "unknown",
                    reason=reason,
                    line=event.tag.op.line,
                    advice=self.subject.advice(self.replayer.statements, [name for name in inputs if name[0] != "%"]),
                )
        return Verdict("unknown") if kind in self.faulty else unknown or doubt or Verdict("proved")

    def _problem(
        self,
        kind: str,
        instrument: Callable[[Effect | Probe], Sequence[Statement]],
        *start: Statement,
        **options: object,
    ) -> Obligations:
        statements = sliced([*start, *self.program.statements], instrument)
        return Obligations(self.legal, statements, partial(self.replay, kind), **options)  # type: ignore[arg-type]

    def _unmet(self, about: str, effect: Effect | Probe) -> list[Statement]:
        return [
            Probe(Obligation(r.op, r.fault.replace(" is ", " may be ", 1)), (e.not_(r.condition),))
            for r in self.hazards.requirements(effect)
            if r.fault.startswith(about)
        ]

    def _stray_semaphores(self, kind: str) -> list[Callable[[], Obligations]]:
        """The ghost state has no level for a semaphore that is out of range, so there must be none."""
        return [partial(self._problem, kind, partial(self._unmet, SEMAPHORE))] if self.may_stray else []

    def in_bounds(self, budget: Budget) -> Verdict:
        doubt, unshaped = None, self.program.windows.unshaped
        for name, index in unshaped.items():
            if any(leaf.op == "table" and leaf.data.name != "grid" for leaf in e.leaves(*index)):
                reason = f"the block index of {self.subject.name(name)} depends on inputs; give its array's --shape"
                doubt = Verdict("unknown", reason=reason, line=self.subject.function.op.line)
        if unshaped and doubt is None:
            names = ", ".join(map(self.subject.name, unshaped))
            self.notes.append(f"without --shape, {names} are taken to hold every block that the grid names")
        if self.program.windows.unmodelled:
            doubt = Verdict("unknown", reason=self.program.windows.unmodelled, line=self.subject.function.op.line)
        verdict = self._verdict(IN_BOUNDS, budget, [partial(self._problem, IN_BOUNDS, partial(self._unmet, ""))], doubt)
        self.may_stray = verdict.status != "proved"
        return verdict

    def _foreign(self) -> Verdict | None:
        for buffer, op in self.semaphores.foreign.items():
            cause = "cannot be followed" if buffer.anywhere or not self.hazards.remote else "depends on other chips"
            return Verdict("unknown", reason=f"what {self.subject.name(buffer.name)} holds {cause}", line=op.line)
        return None

    def balanced(self, budget: Budget) -> Verdict:
        semaphores = self.semaphores
        problem = partial(self._problem, BALANCED, semaphores.follow, semaphores.start(), guessers=[semaphores.guesses])
        verdict = self._foreign() or self._verdict(BALANCED, budget, [*self._stray_semaphores(BALANCED), problem], None)
        self.may_block = verdict.status != "proved"
        return verdict

    def race_free(self, budget: Budget) -> Verdict:
        unplaced = next((t for effect in self.hazards.effects for t in touches(effect) if t.memory.anywhere), None)
        if unplaced is not None:
            return Verdict("unknown", reason="which buffer this touches is not known", line=unplaced.op.line)
        if (foreign := self._foreign()) is not None:
            return foreign
        races = Races(self.hazards, self.semaphores, self.may_block)
        doubt = self._parallel_writes(budget.share(budget.work / 4))
        if self.program.windows.unmodelled:
            doubt = Verdict("unknown", reason=self.program.windows.unmodelled, line=self.subject.function.op.line)
        problems = [
            partial(
                self._problem,
                RACE_FREE,
                partial(races.follow, memory=memory),
                self.semaphores.start(),
                races.start(),
                guessers=[self.semaphores.guesses, partial(races.guesses, memory=memory)],
                wanted=lambda event: event.tag.level is None,
            )
            for memory in races.elements
        ]
        return self._verdict(RACE_FREE, budget, [*self._stray_semaphores(RACE_FREE), *problems], doubt)

    def _parallel_writes(self, budget: Budget) -> Verdict | None:
        """Two executions, of steps that differ on a parallel axis, never write the same element."""
        writes = [t for effect in self.hazards.effects for t in touches(effect) if self.hazards.is_shared_write(t)]
        for memory, op in {touch.memory: touch.op for touch in reversed(writes)}.items():
            try:
                for conditions in self._two_writers(memory, budget):
                    legality, start = self.legal.legality, self.legal.start()
                    model = Prover(Theory(self.legal.inputs.facts, pairwise=True), budget).find(*conditions)
                    if model is None:
                        break
                    values = legality.completed(model, start) or legality.solution(conditions, start, budget)
                    if values is not None and self.replay(RACE_FREE, values, budget):
                        return None
                else:
                    raise Undecided
            except Undecided:
                reason = f"steps on a parallel axis may write the same part of {self.subject.name(memory.name)}"
                return Verdict("unknown", reason=reason, line=op.line)
        return None

    def _two_writers(self, memory: Buffer, budget: Budget) -> Iterator[list[Term]]:
        """Conditions for a clash: from the summary, and then exactly, from the unrolled program."""
        element, point = e.cell(Table("element").term), self.hazards.point

        def probes(effect: Effect | Probe) -> list[Statement]:
            shared = (t for t in touches(effect) if t.memory is memory and self.hazards.is_shared_write(t))
            return [Probe(None, (e.and_(t.happens, t.footprint.points.may_hold(element)), *point)) for t in shared]

        summary = refined(
            summarise(sliced(self.program.statements, probes)), self.legal.theory, budget.share(budget.work / 3)
        )
        for exactly in (False, True):
            if (found := unrolled(summary, self.legal.theory, budget, 40_000) if exactly else summary) is None:
                return
            steps = [e.var(f"step {axis}") for axis in range(len(point))]
            events = [item for item in descendants(found) if isinstance(item, Event)]
            one = reaching(
                found, {id(event): e.and_(event.terms[0], *map(e.eq, steps, event.terms[1:])) for event in events}
            )
            other = second_copy(
                [one, *steps], {element.args[0], *[table.term for table in self.legal.inputs.tables.values()]}
            )
            yield [one, other(one), e.or_(*[e.ne(step, other(step)) for step in steps])]


def second_copy(terms: Sequence[Term], shared: set[Term]) -> e.Substitution:
    """Renames all that belongs to one execution, leaving the `shared` inputs."""
    own = (leaf for leaf in e.leaves(*terms) if leaf not in shared)
    return e.Substitution(
        {
            leaf: e.var(f"{leaf.data}'", leaf.lo, leaf.hi)
            if leaf.op == "var"
            else Table(f"{leaf.data}'", leaf.data.shape, leaf.lo, leaf.hi).term
            for leaf in own
        }
    )
