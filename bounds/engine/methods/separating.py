"""Totals that are sums over the rows of tables, by dynamic programming. Its best rows are the witness."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Event, Item, LoopSummary, known_after
from bounds.engine.loops.transitions import amount
from bounds.engine.totals import closed_forms
from bounds.engine.totals.separation import Inseparable, Rows, Separator, row_loops
from bounds.engine.totals.tabulation import Best, Tabulation
from bounds.engine.totals.total import Total
from bounds.expr import Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Undecided


def by_rows(bracket: Bracket, budget: Budget) -> None:
    total = bracket.objective
    assert isinstance(total, Total)
    bracket.prove(most_by_rows(total.items, bracket, budget))


def most_by_rows(items: Sequence[Item], bracket: Bracket, budget: Budget) -> Limit:
    prover = Prover(bracket.legal.theory, budget)
    most: Limit = 0
    waiting = dict(enumerate(item for item in items if isinstance(item, Event)))
    for item in items:
        if isinstance(item, LoopSummary) and row_loops([item]):
            try:
                separator = Separator(item, prover)
                moved = {
                    at: first for at, event in waiting.items() if (first := separator.first_trip(event)) is not None
                }
                rows = separator.rows([*moved.values()])
                best = Tabulation(rows, prover).best()
            except (Inseparable, Undecided):
                most += closed_forms.interval([item])[1]
                if most >= bracket.proved:
                    return e.INF
            else:
                most, waiting = most + best.total, {at: event for at, event in waiting.items() if at not in moved}
                bracket.lead = _conditions(rows, best)
                bracket.follow_lead(budget.share(limits.LAST_TRY))
        prover.add(known_after(item))
    return most + max(prover.maximum(amount([*waiting.values()]), reached=0, work=limits.CHECK), 0)


def _conditions(rows: Rows, best: Best) -> list[Term]:
    found = [e.eq(scalar, value) for scalar, value in best.scalars.items()]
    for trip, content in enumerate(best.rows):
        at = e.Substitution({rows.loop.counter: e.const(trip)} | {it: e.const(n) for it, n in best.scalars.items()})
        found += [e.eq(at(unknown.meaning), value) for unknown, value in zip(rows.unknowns, content)]
    return found
