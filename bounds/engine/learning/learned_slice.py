"""A slice that is simplified with the help of real runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.learning.simplifying import simplified
from bounds.engine.loops.program_slice import LiveSlice
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Item, results, summarise
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

Examples = Callable[[Budget], Sequence[Valuation]]  # legal inputs of many kinds


class LearnedSlice(LiveSlice):
    def __init__(self, legal: LegalInputs, statements: list[Statement], examples: Examples, budget: Budget) -> None:
        super().__init__(legal, statements, budget)
        self.examples = examples

    def prepared(self, items: list[Item]) -> list[Item]:
        """The same runs with fewer events. Those with negative tags stay as they are."""
        return items

    @cached_property
    def plain(self) -> list[Item]:
        return self.prepared(solved(summarise(self.statements)))

    @cached_property
    def summary(self) -> list[Item]:
        found, budget = None, self.budget.share(limits.SPECULATION)
        if results(self.plain) and (examples := self.examples(budget)):
            statements = sliced(self.statements, lambda probe: [probe], change=self.legal.live.restated)
            found = simplified(statements, self.prepared, self.legal, examples, budget)
        return super().summary if found is None else found
