"""Asking the solver: about the loops' summaries, or about the loops unrolled."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Item, loops
from bounds.expr import INF, Limit
from bounds.solve import limits
from bounds.solve.budget import Budget


def on_summary(bracket: Bracket, budget: Budget) -> None:
    bracket.prove(bracket.objective.by_solver(bracket, bracket.objective.items, budget))


def _on_unrolled(bracket: Bracket, items: Sequence[Item], budget: Budget, terms: int, most_trips: float) -> Limit:
    flat = bracket.objective.part.unrolled(items, budget, terms, most_trips) if loops(items) else None
    bracket.is_small |= flat is not None and terms <= limits.SHORT_TERMS
    return INF if flat is None else bracket.objective.by_solver(bracket, flat, budget)


def without_invariants(bracket: Bracket, budget: Budget) -> None:
    bracket.prove(_on_unrolled(bracket, bracket.objective.part.plain, budget, limits.MEDIUM_TERMS, INF))


def unrolling(terms: int) -> Callable[[Bracket, Budget], None]:
    return lambda bracket, budget: bracket.prove(_on_unrolled(bracket, bracket.objective.items, budget, terms, INF))


def short_runs(most_trips: int) -> Callable[[Bracket, Budget], None]:
    """Longer runs are left out, so this finds inputs and proves nothing."""

    def search(bracket: Bracket, budget: Budget) -> None:
        _on_unrolled(bracket, bracket.objective.items, budget, limits.LONG_TERMS, most_trips)

    return search
