"""Whether every element of an output is written, for every input."""

from __future__ import annotations

from bounds.analysis.advice import advised
from bounds.analysis.answers import approximated, stopped
from bounds.analysis.coverage.flags import Followed, Pending, Written
from bounds.analysis.coverage.output import Output, output_argument, unknown
from bounds.analysis.coverage.results import Coverage
from bounds.analysis.coverage.runs import Runs
from bounds.analysis.reasons import because
from bounds.analysis.results import Verdict
from bounds.analysis.safety.obligations import CleanRuns, Faults
from bounds.analysis.subject import Subject
from bounds.engine.bracket import Bracket
from bounds.engine.execution.enumeration import every_input
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import all_terms
from bounds.engine.methods import tightened
from bounds.expr import Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget


def covers(subject: Subject, name: str, budget: Budget) -> Coverage:
    argument = output_argument(subject, name)
    name = subject.name(argument.name)
    if subject.function.physical:
        return Coverage(name, unknown(because("no elements")))
    output = Output(subject, argument)
    subject.validate(budget)
    aliased = [
        f"{name} is aliased to {subject.name(other)}, so what the kernel does not write keeps that input's value"
        + ", outside the blocks that it visits" * output.starts_blank
        for other in output.aliases
    ]
    notes = (*subject.notes(output.program), *aliased)
    if (verdict := output.unmodelled()) is not None:
        return Coverage(name, verdict, notes=notes)
    budget.supervisor.interim = Coverage(name, unknown(because("timeout")), notes=notes)
    return Coverage(name, *_Question(output, budget).answer(), notes)


class _Question:
    def __init__(self, output: Output, budget: Budget) -> None:
        self.output, self.subject, self.budget = output, output.subject, budget
        self.part, self.runs = ProgramSlice(self.subject.legal, output.statements, budget), Runs(output)
        self.misses: tuple[Valuation, tuple[int, ...]] | None = None  # an input, and an element that it leaves out
        self.label = f"elements of {output.name} left out"
        self.doubt: Verdict | None = None  # from a run that rules a proof out

    def answer(self) -> tuple[Verdict, tuple[int, ...] | None]:
        if 0 in self.output.shape or self._is_proved():
            return Verdict("proved"), None
        if self.output.unseen_write is not None:
            return self.output.unseen_write, None
        if self.misses is None:
            tightened(self._search(), self.budget.share(limits.LAST_FAULTS))
        return (self._open(), None) if self.misses is None else self._refutation(*self.misses)

    def _is_clean(self, values: Valuation, budget: Budget) -> bool:
        outcome = self.runs.outcome(values, budget)
        if outcome is not None:
            self.doubt = self.doubt or outcome.doubt
            self.misses = self.misses or (None if outcome.missed is None else (values, outcome.missed))
        return outcome is not None and outcome.doubt is None and outcome.missed is None

    def _defeats(self, values: Valuation, budget: Budget) -> int:
        self._is_clean(values, budget.share(limits.SHORT_TRY))
        return int(self.doubt is not None)

    def _shows(self, values: Valuation, budget: Budget) -> int:
        if self.misses is not None and values is self.misses[0]:
            return 1
        outcome = self.runs.outcome(values, budget)
        if outcome is None or outcome.missed is None:
            return 0
        self.misses = self.misses or (values, outcome.missed)
        return 1

    def _search(self) -> Bracket:
        return Bracket(Faults(self.part, self.part.statements, self._shows), 1, self.label)

    def _is_proved(self) -> bool:
        output, budget, label = self.output, self.budget, self.label
        if every_input(self.subject.legal, output.statements, limits.FEW_INPUTS) is not None:
            runs = Bracket(CleanRuns(self.part, self._is_clean), 1, label)
            if tightened(runs, budget.part(1 / 2)).proved <= 0:
                return True
        if self.doubt is None:
            glance = self._search()
            glance.objective.kind = "plain faults"
            tightened(glance, budget.share(limits.FIRST_FAULTS))
        for flag in [Written(output), *[Pending(output)] * output.starts_blank]:
            if self.doubt or self.misses:
                return False
            followed = Followed(self.part, flag, self._defeats)
            if followed.open and tightened(Bracket(followed, 1, label), budget.part(0.7), 0, 1).proved > 0:
                return False
        return True

    def _refutation(self, values: Valuation, element: tuple[int, ...]) -> tuple[Verdict, tuple[int, ...]]:
        bracket, subject = self._search(), self.subject
        bracket.search.offer(values, self.budget)
        smaller = bracket.witness(self.budget, limits.FAULT_SHRINKING)
        if smaller is not None and smaller is not values:
            outcome = self.runs.outcome(smaller, self.budget.share(limits.REPLAY))
            if outcome is not None and outcome.missed is not None:
                values, element = smaller, outcome.missed
        never = because("never written", f"{self.output.name}{list(element)}")
        resting = subject.legal.resting_on(self.output.statements)
        causes = [cause for tag, cause in resting.items() if self.output.touches[tag].kind == "write"]
        if causes:
            reason = because("possibly", never, approximated(causes))
            return Verdict("unknown", reason=reason, candidate=subject.witness(values)), element
        return Verdict("refuted", subject.witness(values), never), element

    def _open(self) -> Verdict:
        if self.doubt is not None:
            return self.doubt
        cells = [cell for cell in self.subject.depends_on(all_terms(self.part.plain)) if cell.name[0] != "%"]
        advice = advised(self.subject, self.part.statements, cells, self.budget)
        return Verdict("unknown", reason=stopped(self.budget) or because("no cover", self.output.name), advice=advice)
