"""Whether a kernel is safe for every input: in bounds, free of races, and balanced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from bounds import expr as e
from bounds.analysis.answers import stopped, why_open
from bounds.analysis.reasons import Party, Why, because
from bounds.analysis.results import Finding, Safety, Verdict
from bounds.analysis.safety.hazards import BALANCED, IN_BOUNDS, KINDS, RACE_FREE, Hazards, Obligation, touches
from bounds.analysis.safety.obligations import Faults, Obligations, SeenPair
from bounds.analysis.safety.races import Races
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.safety.semaphores import Semaphores
from bounds.analysis.slices.pairs import Pairs, Relation, Side
from bounds.analysis.subject import Subject
from bounds.engine.bracket import Bracket
from bounds.engine.loops.invariants import Guesser
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import all_terms
from bounds.engine.lowering.slicing import Instrument, sliced
from bounds.engine.methods import tightened
from bounds.expr import Table, Valuation
from bounds.model.memory import Buffer
from bounds.model.program import Branch, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_FINDINGS = 10  # of each kind
Problem = Callable[[Budget], Obligations]


def check(subject: Subject, budget: Budget) -> Safety:
    checker = _Checker(subject, budget)
    checker.explore(budget.share(limits.FIRST_FAULTS), KINDS, patient=False)
    provers = {IN_BOUNDS: checker.in_bounds, BALANCED: checker.balanced, RACE_FREE: checker.race_free}
    for left, (kind, prove) in zip((3, 2, 1), provers.items()):
        budget.supervisor.interim = checker.so_far()
        budget.supervisor.report(f"checking {kind}")
        if kind not in checker.faulty:
            checker.verdicts[kind] = prove(budget.part(0.9 / left))
    budget.supervisor.interim = found = checker.so_far()
    if unknown := [kind for kind in KINDS if getattr(found, kind).status == "unknown"]:
        checker.explore(budget.share(limits.LAST_FAULTS), unknown)
    return checker.so_far()


class _Checker:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self.subject, self.legal, self.budget = subject, subject.legal, budget
        self.hazards = Hazards(subject)
        self.program = self.hazards.program
        subject.validate(budget)
        self.replayer = Replayer(self.hazards)
        self.replayed = ProgramSlice(self.legal, self.replayer.statements, budget)
        self.semaphores = Semaphores(self.hazards)
        self.verdicts = dict.fromkeys(KINDS, Verdict("unknown", reason=because("timeout")))
        self.faulty: dict[str, Valuation] = {}  # by kind, an input that shows it
        self.findings: dict[str, list[Finding]] = {}
        self.notes: list[str] = []
        self.hidden = next(iter(self.program.opaque), None)
        self.real = self.hidden is None and not self.legal.approximated(self.replayer.statements)

    def _kinds(self, values: Valuation, budget: Budget, steps: int = limits.FAULT_STEPS) -> set[str]:
        """The kinds of fault on an input, without those that other chips could prevent."""
        seen = self.replayer.faults(values, budget, steps) if self.real else None
        return {each.verdict for each in seen or () if each.verdict == IN_BOUNDS or not self.semaphores.foreign}

    def replay(self, kinds: Sequence[str], values: Valuation, budget: Budget, steps: int = limits.FAULT_STEPS) -> int:
        """How many of the kinds are refuted once this input has run."""
        for seen in self._kinds(values, budget, steps):
            self.faulty.setdefault(seen, values)
        return sum(kind in self.faulty for kind in kinds)

    def explore(self, budget: Budget, kinds: Sequence[str], patient: bool = True) -> None:
        """Without patience only patterns are tried, so that a safe kernel pays little."""
        shows = partial(self.replay, kinds, steps=limits.EXPLORING_STEPS)
        faults = Faults(self.replayed, self.replayer.statements, shows)
        faults.kind = "faults" if patient else "plain faults"
        if self.real:
            tightened(Bracket(faults, len(kinds)), budget)

    def so_far(self) -> Safety:
        for kind in (kind for kind in KINDS if kind in self.faulty and kind not in self.findings):
            self.findings[kind] = self._findings(kind)
        for kind, (first, *_) in ((kind, found) for kind, found in self.findings.items() if found):
            reason = because("fault", first.fault)
            self.verdicts[kind] = Verdict("refuted", first.witness, reason, first.place.line, (), first.iteration)
        findings = tuple(finding for kind in KINDS for finding in self.findings.get(kind, ()))
        notes = (*self.subject.notes(self.program), *self.notes)
        return Safety(self.verdicts[IN_BOUNDS], self.verdicts[RACE_FREE], self.verdicts[BALANCED], findings, notes)

    def _findings(self, kind: str) -> list[Finding]:
        def shows(values: Valuation, budget: Budget) -> int:
            return int(values is self.faulty[kind] or kind in self._kinds(values, budget))

        bracket = Bracket(Faults(self.replayed, self.replayer.statements, shows), 1, f"faults of {kind}")
        bracket.search.offer(self.faulty[kind], self.budget)
        bracket.run((), self.budget)
        if (values := bracket.witness(self.budget, limits.FAULT_SHRINKING)) is None:
            return []
        unhurried, witness = Budget(), self.subject.witness(values)  # it has run before, so it is known to be short
        seen = [it for it in self.replayer.faults(values, unhurried, limits.MOST_STEPS) or () if it.verdict == kind]
        return [self.replayer.finding(each, values, witness, self.budget) for each in seen[:_MOST_FINDINGS]]

    def _verdict(self, kind: str, budget: Budget, problems: Sequence[Problem], doubt: Verdict | None) -> Verdict:
        """`doubt` is the verdict if all the problems are proved, but something lies outside them."""
        if self.hidden is not None:
            return Verdict("unknown", reason=because("said", self.hidden.reason), line=self.hidden.op.line)
        unknown = None
        for at, problem in enumerate(problems):
            share = budget.part(1 / min(2, len(problems) - at))
            if share.expired() or kind in self.faulty:
                return unknown or Verdict("unknown", reason=stopped(budget) or because("effort"))
            obligations = problem(share)
            bracket = tightened(Bracket(obligations, 1, f"faults of {kind}"), share, 0, 1) if obligations.open else None
            if bracket and bracket.proved > 0 and unknown is None:
                tag, _, terms = obligations.open[0]
                op, fault, _ = self.hazards.obligations[tag]
                cells = self.subject.depends_on(terms[:1]) or self.subject.depends_on(all_terms(obligations.part.plain))
                advice = self.subject.advice(self.replayer.statements, [c for c in cells if c.name[0] != "%"])
                reason = why_open(bracket, budget, because("unproved", fault))
                unknown = Verdict("unknown", None, reason, op.line, advice)
        return unknown or doubt or Verdict("proved")

    def _problem(
        self,
        kind: str,
        instrument: Instrument,
        start: Sequence[Statement] = (),
        guessers: Sequence[Guesser] = (),
        wanted: Callable[[Obligation], bool] = lambda obligation: True,
    ) -> Problem:
        def obligations(budget: Budget) -> Obligations:
            statements, known = sliced([*start, *self.program.statements], instrument), self.hazards.obligations
            part = ProgramSlice(self.legal, statements, budget, guessers, limits.HALF)
            return Obligations(part, self.replayer.statements, partial(self.replay, [kind]), lambda n: wanted(known[n]))

        return obligations

    def _unmet(self, effect: Effect | Probe, party: Party | None = None) -> list[Statement]:
        wanted = (each for each in self.hazards.requirements(effect) if party in (None, each.fault.party))
        return [self.hazards.probe(Obligation(op, fault), e.not_(condition)) for op, condition, fault, _ in wanted]

    def _semaphores_in_range(self, kind: str) -> list[Problem]:
        """The ghost state has no level for a semaphore that is out of range, so there must be none."""
        proved = self.verdicts[IN_BOUNDS].status == "proved"
        return [] if proved else [self._problem(kind, partial(self._unmet, party="semaphore"))]

    def _unmodelled_windows(self) -> Verdict | None:
        said = self.program.windows.unmodelled
        return Verdict("unknown", reason=because("said", said), line=self.subject.function.op.line) if said else None

    def in_bounds(self, budget: Budget) -> Verdict:
        doubt, unshaped = None, self.program.windows.unshaped
        for name, index in unshaped.items():
            if any(leaf.op == "table" and leaf.data.name != "grid" for leaf in e.leaves(*index)):
                reason = because("block index", self.subject.name(name))
                doubt = Verdict("unknown", reason=reason, line=self.subject.function.op.line)
        if unshaped and doubt is None:
            names = ", ".join(map(self.subject.name, unshaped))
            self.notes.append(f"without --shape, {names} are taken to hold every block that the grid names")
        problems = [self._problem(IN_BOUNDS, self._unmet)]
        return self._verdict(IN_BOUNDS, budget, problems, self._unmodelled_windows() or doubt)

    def _foreign(self) -> Verdict | None:
        for buffer, op in self.semaphores.foreign.items():
            cause: Why = "unfollowed semaphore" if buffer.anywhere or not self.hazards.remote else "other chips"
            return Verdict("unknown", reason=because(cause, self.subject.name(buffer.name)), line=op.line)
        return None

    def balanced(self, budget: Budget) -> Verdict:
        problem = self._problem(BALANCED, self.semaphores.follow, [self.semaphores.start()], [self.semaphores.guesses])
        return self._foreign() or self._verdict(BALANCED, budget, [*self._semaphores_in_range(BALANCED), problem], None)

    def race_free(self, budget: Budget) -> Verdict:
        unplaced = next((t for effect in self.hazards.effects for t in touches(effect) if t.memory.anywhere), None)
        if unplaced is not None:
            return Verdict("unknown", reason=because("unplaced"), line=unplaced.op.line)
        if (foreign := self._foreign()) is not None:
            return foreign
        races = Races(self.hazards, self.semaphores, may_block=self.verdicts[BALANCED].status != "proved")
        doubt = self._parallel_writes(budget.part(1 / 4))
        problems = self._semaphores_in_range(RACE_FREE) + [
            self._problem(
                RACE_FREE,
                partial(races.follow, memory=memory),
                [self.semaphores.start(), races.start()],
                [self.semaphores.guesses, partial(races.guesses, memory=memory)],
                lambda obligation: obligation.level is None,
            )
            for memory in races.elements
        ]
        return self._verdict(RACE_FREE, budget, problems, self._unmodelled_windows() or doubt)

    def _parallel_writes(self, budget: Budget) -> Verdict | None:
        """Two executions, of steps that differ on a parallel axis, never write the same element."""
        hazards, element = self.hazards, e.cell(Table("element").term)
        sides, relation = [Side(len(hazards.point), ())] * 2, Relation((), tuple(range(len(hazards.point))))

        def probes(memory: Buffer, effect: Effect | Probe) -> list[Statement]:
            shared = (t for t in touches(effect) if t.memory is memory and hazards.is_shared_write(t))
            both: list[Statement] = [Probe(side, hazards.point) for side in (0, 1)]
            return [Branch(e.and_(t.happens, t.footprint.points.may_hold(element)), both, []) for t in shared]

        writes = [t for effect in hazards.effects for t in touches(effect) if hazards.is_shared_write(t)]
        for memory, op in {touch.memory: touch.op for touch in reversed(writes)}.items():
            name, statements = self.subject.name(memory.name), sliced(self.program.statements, partial(probes, memory))
            pairs = Pairs(self.legal, statements, sides, relation, budget)
            clash = SeenPair(pairs, self.replayer.statements, partial(self.replay, [RACE_FREE]))
            if tightened(Bracket(clash, 1, f"parallel writes to {name}"), budget, 0, 1).proved > 0:
                return Verdict("unknown", reason=because("parallel writes", name), line=op.line)
        return None
