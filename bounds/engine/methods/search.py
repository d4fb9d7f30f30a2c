"""Raising the witnessed side."""

from __future__ import annotations

from collections.abc import Callable

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.execution.generators import LARGE, generated
from bounds.engine.loops.summary import all_terms
from bounds.engine.lowering.slicing import tables_of
from bounds.engine.totals.total import Total
from bounds.expr import INF, Limit, Table, Term
from bounds.solve import limits
from bounds.solve.budget import Budget


def corners(bracket: Bracket, budget: Budget) -> None:
    bracket.search.corners(bracket.proved, budget)


def climbing(patience: int) -> Callable[[Bracket, Budget], None]:
    """Patterns, and then local search until so many moves in a row have not helped."""

    def climb(bracket: Bracket, budget: Budget) -> None:
        bracket.search.extremes(bracket.proved, budget)
        bracket.search.climb(bracket.proved, budget, budget.size(patience))

    return climb


def has_large_tables(bracket: Bracket) -> bool:
    """Among those that the objective reads, and that facts speak of."""
    stated = e.leaves(*[fact for fact in bracket.legal.legality.facts if fact.op == "all"])
    return any(table.size >= LARGE and table.term in stated for table in tables_of(bracket.objective.statements))


def by_generators(bracket: Bracket, budget: Budget) -> None:
    search, total = bracket.search, bracket.objective
    formula = total.above if isinstance(total, Total) else None
    wanted = None if formula is None else bracket.legal.live.guessed(formula)
    for values in generated(search.legality, search.tables, wanted, search.start, budget):
        search.offer(values, budget)
        if budget.expired() or search.value == bracket.proved:
            return


def growth(*sizes: int) -> Callable[[Bracket, Budget], None]:
    """Stops the work if the objective grows as inputs without a limit go through these sizes. It proves nothing."""

    def look(bracket: Bracket, budget: Budget) -> None:
        search, objective = bracket.search, bracket.objective
        steps, objective.steps = objective.steps, limits.SHORT_STEPS

        def rises(tables: list[Table]) -> bool:
            last: Limit = -INF
            for size in sizes:
                cells = {table: [(size if table.hi == INF else -size) if table in tables else 3] for table in free}
                values = search.nearest_legal(cells, budget, search.start)
                found = None if values is None else objective.score(values, budget).attained
                if found is None or found <= last:
                    return False
                last = found
            return True

        unclamped = set(e.walk(all_terms(objective.part.plain), children=_without_limit))
        free = [table for table in search.tables if table.term in unclamped and table.size == 1]
        free = [table for table in free if table.hi - table.lo == INF]
        bracket.is_unbounded = any(map(rises, [*([table] for table in free), *[free] * bool(free[1:])]))
        objective.steps = steps

    return look


def _without_limit(term: Term) -> tuple[Term, ...]:
    return term.args if term.is_condition or term.hi - term.lo == INF else ()
