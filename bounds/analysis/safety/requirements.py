"""The slice with a probe for each condition of `in_bounds`, that is true where the condition fails."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby

from bounds import expr as e
from bounds.analysis.safety.hazards import Hazards, Obligation, Requirement
from bounds.analysis.safety.obligations import Obligations
from bounds.engine.bracket import Bracket
from bounds.engine.learning.learned_slice import Examples, LearnedSlice
from bounds.engine.loops.rolling import rolled
from bounds.engine.loops.summary import Event, Item, LoopSummary
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term
from bounds.model.program import Effect, Probe, Statement
from bounds.solve.budget import Budget


class Requirements(LearnedSlice):
    def __init__(
        self, hazards: Hazards, wanted: Callable[[Requirement], bool], examples: Examples, budget: Budget
    ) -> None:
        def probes(effect: Effect | Probe) -> list[Statement]:
            each = filter(wanted, hazards.requirements(effect))
            return [hazards.probe(Obligation(it.op, it.fault), *self._terms(it)) for it in each]

        self.hazards = hazards
        super().__init__(hazards.subject.legal, sliced(hazards.program.statements, probes), examples, budget)

    def _terms(self, requirement: Requirement) -> tuple[Term, ...]:
        return (e.not_(requirement.condition),)

    def likeness(self, tag: int) -> object:
        op, fault = self.hazards.obligations[tag]
        return op.name, fault

    def prepared(self, items: list[Item]) -> list[Item]:
        """The order of neighbouring events does not matter, so like ones are brought together and rolled."""
        result: list[Item] = []
        for is_own, run in groupby(items, lambda item: isinstance(item, Event) and item.tag >= 0):
            alike: dict[object, dict[object, Event]] = {}
            for item in run:
                if is_own and isinstance(item, Event):
                    alike.setdefault(self.likeness(item.tag), {}).setdefault(item[1:], item)
                else:
                    result.append(
                        item._replace(body=self.prepared(item.body)) if isinstance(item, LoopSummary) else item
                    )
            result += [item for events in alike.values() for item in rolled([*events.values()])]
        return result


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
