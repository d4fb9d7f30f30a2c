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
from bounds.model.program import Probe, Statement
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

    def simpler(self, is_wanted: Callable[[int], bool], budget: Budget) -> list[Item] | None:
        """A summary for the probes with some tags. None if there is no state, or if the budget does not suffice."""
        if not results(self.plain) or not (examples := self.examples(budget)):
            return None
        statements = sliced(
            self.statements,
            lambda it: [it] if isinstance(it, Probe) and is_wanted(it.tag) else [],
            change=self.legal.live.restated,
        )
        return simplified(statements, self.prepared, self.legal, examples, budget)
