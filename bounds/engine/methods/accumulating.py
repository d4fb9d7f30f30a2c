"""Limits on what loops add up, for the objectives that use it afterwards."""

from __future__ import annotations

from bounds.engine.bracket import Bracket
from bounds.engine.methods.separating import most_by_rows
from bounds.engine.totals import closed_forms
from bounds.engine.totals.accumulators import accumulators, gains, with_limit
from bounds.engine.totals.amortising import Amortiser
from bounds.expr import INF
from bounds.solve.budget import Budget

_SAMPLED_INPUTS = 12


def has_accumulators(bracket: Bracket) -> bool:
    return any(accumulators(bracket.objective.items))


def by_accumulators(bracket: Bracket, budget: Budget) -> None:
    objective, items = bracket.objective, bracket.objective.items
    inputs = bracket.search.variety(_SAMPLED_INPUTS, budget.part(1 / 20)) if bracket.reached is not None else []
    for loop, phi, adding in list(accumulators(items)):
        adding = closed_forms.pruned(gains(adding))
        amortiser = Amortiser(bracket.legal.theory, adding, inputs, endless=True)
        if (most := most_by_rows(adding, bracket, True, budget.part(1 / 2))) == INF:
            most = amortiser.bound(adding, budget.part(1 / 2), 0, closed_forms.interval(adding)[1])
        items = with_limit(items, loop, phi, most) if isinstance(most, int) else items
    objective.items = items
    bracket.prove(objective.by_solver(bracket, items, budget))
