"""Whether a kernel is safe for every input: in bounds, free of races, and balanced."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial

from bounds import expr as e
from bounds.analysis.advice import advised, against_fault
from bounds.analysis.answers import approximated, stopped, why_open
from bounds.analysis.hazards import BALANCED, IN_BOUNDS, KINDS, RACE_FREE, Hazards, Requirement
from bounds.analysis.reasons import Why, because
from bounds.analysis.results import Finding, Safety, Verdict
from bounds.analysis.safety import clashes
from bounds.analysis.safety.findings import Findings
from bounds.analysis.safety.flight import Flight
from bounds.analysis.safety.in_flight import InFlight
from bounds.analysis.safety.meeting_proof import MeetingFaults
from bounds.analysis.safety.monitor import Aspect, Seen
from bounds.analysis.safety.obligations import CleanRuns, Faults, Obligations, SeenPair, Shows
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.safety.requirements import InBounds, Requirements
from bounds.analysis.slices.pairs import Pairs, Side
from bounds.analysis.subject import Subject
from bounds.engine.bracket import Bracket
from bounds.engine.execution.enumeration import every_input
from bounds.engine.execution.examples import some_examples
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import all_terms
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.engine.methods import tightened
from bounds.expr import Valuation
from bounds.model.program import Answer, Barrier, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_FINDINGS = 10  # of each kind
_LAPS = 24  # steps of an example, for each statement of the program
Proof = Callable[[Budget], Verdict | None]  # None if it has succeeded


def check(subject: Subject, budget: Budget) -> Safety:
    checker = _Checker(subject := subject.together, budget)
    checker.explore(budget.share(limits.FIRST_FAULTS), KINDS, patient=False)
    checker.run_examples(budget.share(limits.FIRST_LAPS))
    provers = {IN_BOUNDS: checker.in_bounds, BALANCED: checker.balanced, RACE_FREE: checker.race_free}
    for part, (kind, prove) in zip(limits.PARTS_OF_VERDICTS, provers.items()):
        budget.supervisor.interim = checker.so_far()
        budget.supervisor.report(f"checking {kind}")
        if kind not in checker.faulty:
            is_moot = kind == BALANCED and RACE_FREE in checker.faulty  # mending the race will change the waits
            checker.verdicts[kind] = prove(budget.part(part * (limits.PART_IF_MOOT if is_moot else 1)))
    budget.supervisor.interim = found = checker.so_far()
    if unknown := [kind for kind in KINDS if getattr(found, kind).status == "unknown"]:
        checker.run_examples(budget.share(limits.LAST_FAULTS))
        checker.explore(budget.share(limits.LAST_FAULTS), unknown)
    budget.supervisor.interim = found = checker.so_far()
    if (witness := found.in_bounds.witness) is None:
        return found
    advice = against_fault(subject, checker.replayer.statements, witness, budget)
    return found._replace(in_bounds=found.in_bounds._replace(advice=advice))


class _Checker:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self.subject, self.legal, self.budget = subject, subject.legal, budget
        self.hazards = Hazards(subject)
        self.program = self.hazards.program
        subject.validate(budget)
        self.replayer = Replayer(self.hazards)
        self.replayed = ProgramSlice(self.legal, self.replayer.statements, budget)
        self.semaphores = self.replayer.followed
        self.verdicts = dict.fromkeys(KINDS, Verdict("unknown", reason=because("timeout")))
        self.faulty: dict[Answer, Valuation] = {}  # by kind, an input that shows it
        self.possible: dict[Answer, tuple[Valuation, Seen]] = {}  # the same, for faults that may not be real
        self.findings: dict[Answer, list[Finding]] = {}
        self.notes: list[str] = []
        self._inputs: list[Valuation] = []
        self._examples_run, self._pursued = 0, set[Answer]()

    # The witnessed side

    def _can_refute(self, kind: Answer) -> bool:
        """Other chips and calls could prevent a race or a hang."""
        return not self.program.hiding(kind, prevents=True) and (kind == IN_BOUNDS or not self.semaphores.foreign)

    def _real(self, values: Valuation, budget: Budget, steps: int = limits.FAULT_STEPS) -> list[Seen]:
        """A run that is cut short is no witness, but if it has met a new fault then it is worth finishing."""
        ending, monitor, _ = self.replayer.run(values, budget, steps)
        met = {seen.verdict for seen in monitor.faults.values() if self._can_refute(seen.verdict)}
        if ending == "cut" and steps < limits.FAULT_STEPS and met - {*self.faulty, *self.possible, *self._pursued}:
            self._pursued |= met
            ending, monitor, _ = self.replayer.run(values, budget.share(limits.LONG_FAULT), limits.FAULT_STEPS)
        real = []
        for seen in self.replayer.unprevented(monitor) if ending == "finished" else ():
            if self._can_refute(seen.verdict) and self.replayer.rests_on(seen):
                self.possible.setdefault(seen.verdict, (values, seen))
            elif self._can_refute(seen.verdict):
                real.append(seen)
        return real

    def replay(
        self, kinds: Sequence[Answer], values: Valuation, budget: Budget, steps: int = limits.FAULT_STEPS
    ) -> int:
        """How many of the kinds are refuted once this input has run."""
        for seen in self._real(values, budget, steps):
            self.faulty.setdefault(seen.verdict, values)
        return sum(kind in self.faulty for kind in kinds)

    def _defeats(self, kind: Answer, values: Valuation, budget: Budget) -> int:
        """Whether it is known, once this input has run, that no proof exists."""
        return self.replay([kind], values, budget) or int(kind in self.possible)

    def explore(self, budget: Budget, kinds: Sequence[Answer], patient: bool = True) -> None:
        """Without patience only patterns are tried, so that a safe kernel pays little."""
        if kinds := list(filter(self._can_refute, kinds)):
            shows = partial(self.replay, kinds, steps=limits.EXPLORING_STEPS)
            faults = Faults(self.replayed, self.replayer.statements, shows)
            faults.kind = "faults" if patient else "plain faults"
            tightened(Bracket(faults, len(kinds)), budget)

    def run_examples(self, budget: Budget) -> None:
        """Inputs with many rows of uneven lengths, for the faults that show only after some laps of a ring."""
        steps = min(max(limits.SHORT_STEPS, _LAPS * len([*flatten(self.replayer.statements)])), limits.EXPLORING_STEPS)
        for values in (
            self._examples(self.budget)[self._examples_run :] if self.semaphores.own or self.semaphores.joint else ()
        ):
            kinds = [kind for kind in KINDS if self.verdicts[kind].status != "proved" and self._can_refute(kind)]
            if budget.expired() or {*kinds} <= {*self.faulty}:
                return
            self._examples_run += 1
            self.replay(kinds, values, budget, steps)

    def so_far(self) -> Safety:
        for kind in (kind for kind in KINDS if kind in self.faulty and kind not in self.findings):
            self.findings[kind] = self._findings(kind)
        verdicts = dict(self.verdicts)
        for kind, (values, seen) in self.possible.items():
            cause = approximated(list(filter(None, [self.replayer.rests_on(seen)])))
            reason, possible = because("possibly", seen.fault, cause), self.subject.witness(values)
            verdicts[kind] = Verdict("unknown", None, reason, seen.op.line, verdicts[kind].advice, candidate=possible)
        for kind, (first, *_) in ((kind, found) for kind, found in self.findings.items() if found):
            reason = because("fault", first.fault)
            verdicts[kind] = Verdict("refuted", first.witness, reason, first.place.line, (), first.iteration)
        findings = tuple(finding for kind in KINDS for finding in self.findings.get(kind, ()))
        notes = (*self.subject.notes(self.program), *self.notes)
        return Safety(verdicts[IN_BOUNDS], verdicts[RACE_FREE], verdicts[BALANCED], findings, notes)

    @cached_property
    def _worded(self) -> Findings:
        return Findings(self.replayer)

    def _findings(self, kind: Answer) -> list[Finding]:
        def shows(values: Valuation, budget: Budget) -> int:
            return int(values is self.faulty[kind] or any(it.verdict == kind for it in self._real(values, budget)))

        bracket = Bracket(Faults(self.replayed, self.replayer.statements, shows), 1, f"faults of {kind}")
        bracket.search.offer(self.faulty[kind], self.budget)
        bracket.run((), self.budget)
        if (values := bracket.witness(self.budget, limits.FAULT_SHRINKING)) is None:
            return []
        unhurried = Budget()  # it has run before, so it is known to be short
        seen = [each for each in self._real(values, unhurried, limits.MOST_STEPS) if each.verdict == kind]
        found = self._worded.of(seen, values, self.budget, _MOST_FINDINGS + 1)
        if found[_MOST_FINDINGS:]:
            self.notes.append(f"only the first {_MOST_FINDINGS} findings on {kind} are listed; `run` gives them all")
        return found[:_MOST_FINDINGS]

    # The proved side

    def _verdict(self, kind: Answer, budget: Budget, proofs: dict[Aspect, Proof], doubt: Verdict | None) -> Verdict:
        """`doubt` is the verdict if all the proofs succeed, but something lies outside them."""
        if (hidden := self.program.hiding(kind, prevents=True) or self.program.hiding(kind)) is not None:
            doubt = Verdict("unknown", reason=because("said", hidden.reason), line=hidden.op.line)
            if not hidden.only_adds:
                return doubt
        wanted, unknown = [aspect for aspect in proofs if aspect in self.replayer.aspects], None
        for aspect in wanted:
            share = budget if aspect == wanted[-1] else budget.part(1 / 4)
            by_runs = partial(self._by_runs, kind, aspect, self.replayer.thorough(aspect))
            if kind not in self.faulty and not by_runs(share, limits.EXPLORING_STEPS):
                left = proofs[aspect](share)
                if left and kind not in {*self.faulty, *self.possible} and by_runs(share, limits.FAULT_STEPS):
                    continue
                unknown = unknown or left
        if kind in self.faulty or kind in self.possible:
            unknown = unknown or Verdict("unknown", reason=because("effort"))
        return unknown or doubt or Verdict("proved")

    def _by_runs(self, kind: Answer, aspect: Aspect, statements: list[Statement], budget: Budget, steps: int) -> bool:
        """Whether the legal inputs that decide an aspect are few, and their runs all clean."""
        interpreter = cache(lambda: Interpreter(statements, "call", self.replayer.calls))

        def is_clean(values: Valuation, budget: Budget) -> bool:
            ending, monitor, _ = self.replayer.run(values, budget, steps, interpreter())
            faults = [seen for seen in monitor.faults.values() if seen.concern[0] in (aspect, "bounds")]
            if faults:
                self.replay([kind], values, budget)
            return bool(ending == "finished" and not faults and not monitor.unchecked)

        if every_input(self.legal, statements, limits.FEW_INPUTS) is None:
            return False
        runs = CleanRuns(ProgramSlice(self.legal, statements, budget), is_clean)
        return tightened(Bracket(runs, 1, f"faults of {kind}"), budget).proved <= 0

    def _unproved(self, kind: Answer, obligations: Obligations, budget: Budget) -> Verdict | None:
        """None if all are proved."""
        if budget.stopped() or kind in self.faulty:
            return Verdict("unknown", reason=stopped(budget) or because("effort"))
        bracket = tightened(Bracket(obligations, 1, f"faults of {kind}"), budget, 0, 1) if obligations.open else None
        if bracket is None or bracket.proved <= 0:
            return None
        tag, _, terms = obligations.open[0]
        op, fault = self.hazards.obligations[tag]
        cells = self.subject.depends_on(terms[:1]) or self.subject.depends_on(all_terms(obligations.part.plain))
        advice = advised(self.subject, self.replayer.statements, [it for it in cells if it.name[0] != "%"], budget)
        cause = self.legal.resting_on(obligations.part.statements).get(tag)
        why = stopped(budget) if cause is None else approximated([cause])
        reason = because("perhaps", fault, why) if why else why_open(bracket, budget, because("unproved", fault))
        return Verdict("unknown", None, reason, op.line, advice)

    def _examples(self, budget: Budget) -> list[Valuation]:
        if not self._inputs:
            self._inputs = some_examples(self.legal, self.replayer.statements, budget.share(limits.MAKING_EXAMPLES))
        return self._inputs

    def _requirements(
        self, kind: Answer, wanted: Callable[[Requirement], bool], shows: Shows, budget: Budget
    ) -> Verdict | None:
        part = Requirements(self.hazards, wanted, self._examples, budget)
        return self._unproved(kind, InBounds(part, self.replayer.statements, shows, self._examples), budget)

    def _pairs(self, found: Iterable[clashes.Clash], budget: Budget) -> Verdict | None:
        for why, op, buffer, statements, depth, relation in found:
            name, pairs = (
                self.subject.name(buffer.name),
                Pairs(self.legal, statements, [Side(depth, ())] * 2, relation, budget),
            )
            pair = SeenPair(pairs, self.replayer.statements, partial(self._defeats, RACE_FREE))
            if tightened(Bracket(pair, 1, f"{why}: {name}"), budget, 0, 1).proved > 0:
                return Verdict("unknown", reason=because(why, name), line=op.line)
        return None

    @cached_property
    def _in_flight(self) -> InFlight:
        return InFlight(Flight(self.hazards, self.semaphores, self._examples, self.budget), self.replayer.statements)

    def _with_levels(self, kind: Answer, prove: Callable[..., Verdict | None], budget: Budget) -> Verdict | None:
        """A semaphore that is out of range could be any other, so there must be none."""
        shows = partial(self._defeats, kind)
        unknown = None
        if self.verdicts[IN_BOUNDS].status != "proved":
            unknown = self._requirements(kind, lambda it: it.fault.party == "semaphore", shows, budget.part(1 / 3))
        return unknown or prove(self._in_flight, shows, partial(self._unproved, kind), budget)

    def in_bounds(self, budget: Budget) -> Verdict:
        doubt, unshaped = None, self.program.windows.unshaped
        for name, index in unshaped.items():
            if any(leaf.op == "table" and leaf.data.name != "grid" for leaf in e.leaves(*index)):
                reason = because("block index", self.subject.name(name))
                doubt = Verdict("unknown", reason=reason, line=self.subject.function.op.line)
        if unshaped and doubt is None:
            names = ", ".join(map(self.subject.name, unshaped))
            self.notes.append(f"without --shape, {names} are taken to hold every block that the grid names")
        loose = {concern[1] for concern in self.replayer.resting if concern and concern[0] == "bounds"}

        def prove(budget: Budget) -> Verdict | None:
            """The search goes on past a fault that may not be real only where it could find a real one."""
            refutes, defeats = partial(self.replay, [IN_BOUNDS]), partial(self._defeats, IN_BOUNDS)
            share = budget.part(1 / 2) if loose else budget
            unknown = self._requirements(IN_BOUNDS, lambda it: it.op not in loose, refutes, share)
            rest = self._requirements(IN_BOUNDS, lambda it: it.op in loose, defeats, budget) if loose else None
            return unknown or rest

        return self._verdict(IN_BOUNDS, budget, {"bounds": prove}, doubt)

    def _foreign(self) -> Verdict | None:
        for buffer, (op, why) in self.semaphores.foreign.items():
            return Verdict("unknown", reason=because(why, self.subject.name(buffer.name)), line=op.line)
        return None

    def _meeting(self, budget: Budget) -> Verdict | None:
        """Subcores that all take the same path come to the same barriers."""
        barriers = sliced(
            self.program.statements, lambda it: [Probe(0, it.number[1:])] if isinstance(it, Barrier) else []
        )
        parts = e.walk(term for statement in flatten(barriers) for term in terms_of(statement))
        if not self.semaphores.joint and ({*self.program.parties} - {*self.program.chips}).isdisjoint(parts):
            return None
        return self._on_every_schedule(BALANCED, "meeting", "cores meet", budget)

    def _on_every_schedule(self, kind: Answer, aspect: Aspect, why: Why, budget: Budget) -> Verdict | None:
        faults = MeetingFaults(self.replayer, aspect, partial(self._defeats, kind), budget)
        if tightened(Bracket(faults, 1, f"faults of {kind} between parties"), budget, 0, 1).proved <= 0:
            return None
        cause = approximated(self.legal.approximated(faults.part.statements))
        reason = because(why) if cause is None else because("perhaps", because(why), cause)
        return Verdict("unknown", reason=reason, line=self.subject.function.op.line)

    def _between_parties(self, budget: Budget) -> Verdict | None:
        """Cores that never touch one place need no order."""
        if self.semaphores.moved or self.semaphores.needs_entry:
            return self._on_every_schedule(RACE_FREE, "cores", "parties race", budget)
        unknown = self._pairs(clashes.between_cores(self.hazards), budget)
        is_ordered = unknown and "meeting" in self.replayer.aspects
        return (
            None if is_ordered and not self._on_every_schedule(RACE_FREE, "cores", "parties race", budget) else unknown
        )

    def balanced(self, budget: Budget) -> Verdict:
        proofs: dict[Aspect, Proof] = {
            "meeting": self._meeting,
            "semaphores": partial(self._with_levels, BALANCED, InFlight.balanced),
        }
        return self._foreign() or self._verdict(BALANCED, budget, proofs, None)

    def race_free(self, budget: Budget) -> Verdict:
        doubt = None
        for touch in self.hazards.touches:
            if touch.memory.anywhere:
                return Verdict("unknown", reason=because("unplaced"), line=touch.op.line)
        if self.subject.setup.together and self.subject.setup.skips_barrier and not self.semaphores.needs_entry:
            doubt = Verdict("unknown", reason=because("no barrier"), line=self.subject.function.op.line)
        if self.subject.function.is_kernel:
            doubt = doubt or self._pairs(clashes.parallel_trips(self.hazards), budget.part(1 / 4))
        proofs: dict[Aspect, Proof] = {
            "parallel": partial(self._pairs, clashes.parallel_writes(self.hazards)),
            "revisits": partial(self._pairs, clashes.revisits(self.hazards)),
            "cores": self._between_parties,
            "flight": partial(self._with_levels, RACE_FREE, InFlight.race_free),
        }
        return self._foreign() or self._verdict(RACE_FREE, budget, proofs, doubt)
