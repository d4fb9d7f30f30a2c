"""Raising the witnessed side with the interpreter alone."""

from __future__ import annotations

from collections.abc import Callable

from bounds.engine.bracket import Bracket
from bounds.solve.budget import Budget


def corners(bracket: Bracket, budget: Budget) -> None:
    bracket.search.corners(bracket.proved, budget)


def climbing(patience: int) -> Callable[[Bracket, Budget], None]:
    """Patterns, and then local search until so many moves in a row have not helped."""

    def climb(bracket: Bracket, budget: Budget) -> None:
        bracket.search.extremes(bracket.proved, budget)
        bracket.search.climb(bracket.proved, budget, budget.size(patience))

    return climb
