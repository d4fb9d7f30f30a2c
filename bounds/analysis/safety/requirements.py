"""The slice with a probe for each condition of `in_bounds`, that is true where the condition fails."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby

from bounds import expr as e
from bounds.analysis.safety.hazards import Hazards, Obligation, Requirement
from bounds.engine.learning.learned_slice import Examples, LearnedSlice
from bounds.engine.loops.rolling import rolled
from bounds.engine.loops.summary import Event, Item, LoopSummary
from bounds.engine.lowering.slicing import sliced
from bounds.model.program import Effect, Probe, Statement
from bounds.solve.budget import Budget


class Requirements(LearnedSlice):
    def __init__(
        self, hazards: Hazards, wanted: Callable[[Requirement], bool], examples: Examples, budget: Budget
    ) -> None:
        def probes(effect: Effect | Probe) -> list[Statement]:
            each = filter(wanted, hazards.requirements(effect))
            return [hazards.probe(Obligation(op, fault), e.not_(condition)) for op, condition, fault, _ in each]

        self.hazards = hazards
        super().__init__(hazards.subject.legal, sliced(hazards.program.statements, probes), examples, budget)

    def prepared(self, items: list[Item]) -> list[Item]:
        """The order of neighbouring events does not matter, so like ones are brought together and rolled."""
        result: list[Item] = []
        for is_own, run in groupby(items, lambda item: isinstance(item, Event) and item.tag >= 0):
            alike: dict[object, dict[object, Event]] = {}
            for item in run:
                if is_own and isinstance(item, Event):
                    op, fault = self.hazards.obligations[item.tag]
                    alike.setdefault((op.name, fault), {}).setdefault(item[1:], item)
                else:
                    result.append(
                        item._replace(body=self.prepared(item.body)) if isinstance(item, LoopSummary) else item
                    )
            result += [item for events in alike.values() for item in rolled([*events.values()])]
        return result
