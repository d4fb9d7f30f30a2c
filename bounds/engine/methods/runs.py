"""Where the legal inputs are few, running them all is a proof."""

from __future__ import annotations

from collections.abc import Callable

from bounds.engine.bracket import Bracket
from bounds.engine.execution.enumeration import every_input
from bounds.expr import INF
from bounds.solve.budget import Budget


def plainest(bracket: Bracket, budget: Budget) -> None:
    search = bracket.search
    search.offer(search.start, budget)
    if not search.tables and search.value is not None:
        bracket.prove(bracket.score(search.start, budget).most)


def every(most: float) -> Callable[[Bracket, Budget], None]:
    """Of at most so many inputs, and no more than the budget is likely to cover."""

    def run_all(bracket: Bracket, budget: Budget) -> None:
        each = 30 + bracket.work_per_run + bracket.legal.legality.check_work
        inputs = every_input(bracket.legal, bracket.objective.statements, min(most, budget.work / each))
        highest = None
        for values in inputs or ():
            bracket.is_small = True
            score = bracket.score(values, budget)
            if score.attained is not None and (bracket.reached is None or score.attained > bracket.reached):
                bracket.search.offer(values, budget)
            highest = score.most if highest is None else max(highest, score.most)
            if highest == INF or budget.expired():
                return
        bracket.prove(INF if highest is None else highest)

    return run_all
