"""The slice with a probe for each condition of `in_bounds`, that is true where the condition fails."""

from __future__ import annotations

from collections.abc import Callable

from bounds import expr as e
from bounds.analysis.hazards import Hazards, Obligation, Requirement
from bounds.analysis.safety.obligations import Obligations
from bounds.engine.bracket import Bracket
from bounds.engine.learning.learned_slice import Examples, LearnedSlice
from bounds.engine.loops.rolling import rolled_together
from bounds.engine.loops.summary import Item
from bounds.engine.lowering.slicing import sliced
from bounds.model.program import Effect, Probe, Statement
from bounds.solve.budget import Budget


class Requirements(LearnedSlice):
    def __init__(
        self, hazards: Hazards, wanted: Callable[[Requirement], bool], examples: Examples, budget: Budget
    ) -> None:
        def probes(effect: Effect | Probe) -> list[Statement]:
            each = filter(wanted, hazards.requirements(effect))
            return [hazards.probe(Obligation(it.op, it.fault), e.not_(it.condition)) for it in each]

        self.hazards = hazards
        super().__init__(hazards.subject.legal, sliced(hazards.program.statements, probes), examples, budget)

    def likeness(self, tag: int) -> object:
        op, fault = self.hazards.obligations[tag]
        return op.name, fault

    def prepared(self, items: list[Item]) -> list[Item]:
        return rolled_together(items, self.likeness)


class InBounds(Obligations):
    """Most requirements need only plain invariants. The program is simplified for the others alone."""

    part: Requirements

    def strengthen(self, bracket: Bracket, budget: Budget) -> bool:
        part = self.part
        left = {part.likeness(event.tag) for event in self.open}
        if (found := part.simpler(lambda tag: part.likeness(tag) in left, budget.part(0.8))) is not None:
            self.items = part.summary = found
            if self.by_solver(bracket, found, budget.part(1 / 2)) <= 0:
                return True
        return super().strengthen(bracket, budget)
