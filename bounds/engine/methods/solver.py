"""Asking the solver: about the loops' summaries, or about the loops unrolled."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Assumed, Item, loops, mapped
from bounds.engine.loops.unrolling import unrolled
from bounds.expr import INF, Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_CASES = 64


def on_summary(bracket: Bracket, budget: Budget) -> None:
    bracket.prove(bracket.objective.by_solver(bracket, bracket.objective.items, budget))


def with_lemmas(bracket: Bracket, budget: Budget) -> None:
    if bracket.objective.strengthen(bracket, budget.part(0.9)):
        on_summary(bracket, budget)


def _on_unrolled(bracket: Bracket, items: Sequence[Item], budget: Budget, terms: int, most_trips: float) -> Limit:
    flat = bracket.objective.part.unrolled(items, budget, terms, most_trips) if loops(items) else None
    bracket.is_small |= flat is not None and terms <= limits.SHORT_TERMS
    return INF if flat is None else bracket.objective.by_solver(bracket, flat, budget)


def without_invariants(bracket: Bracket, budget: Budget) -> None:
    bracket.prove(_on_unrolled(bracket, bracket.objective.part.plain, budget, limits.MEDIUM_TERMS, INF))


def unrolling(terms: int) -> Callable[[Bracket, Budget], None]:
    return lambda bracket, budget: bracket.prove(_on_unrolled(bracket, bracket.objective.items, budget, terms, INF))


def _count(items: Sequence[Item]) -> Term | None:
    """The one input of few values on which the trips of all the loops depend, as a dynamic grid's bound."""
    every = loops(items)
    reads = {part for part in e.walk(loop.trips for loop in every) if part.op == "cell"}
    found = reads.pop() if len(reads) == 1 and all(loop.counted for loop in every) else None
    return found if found is not None and not e.leaves(*found.args[1:]) and found.hi - found.lo < _MOST_CASES else None


def has_count(bracket: Bracket) -> bool:
    return _count(bracket.objective.items) is not None


def by_counts(bracket: Bracket, budget: Budget) -> None:
    """For each of its values the loops are written out, and all tests on their counters are settled."""
    items, count, most = bracket.objective.items, _count(bracket.objective.items), -INF
    assert count is not None
    for value in reversed(range(int(count.lo), int(count.hi) + 1)):
        case = [Assumed(e.eq(count, value)), *mapped(items, e.Substitution({count: e.const(value)}))]
        flat = unrolled(case, bracket.legal.theory, budget, limits.LONG_TERMS)
        most = INF if flat is None else max(most, bracket.objective.by_solver(bracket, flat, budget.part(0.8)))
        if most >= bracket.proved:
            return
    bracket.prove(most)


def short_runs(most_trips: int) -> Callable[[Bracket, Budget], None]:
    """Longer runs are left out, so this finds inputs and proves nothing."""

    def search(bracket: Bracket, budget: Budget) -> None:
        _on_unrolled(bracket, bracket.objective.items, budget, limits.LONG_TERMS, most_trips)

    return search
