"""Totals that are sums over the rows of tables, by dynamic programming. Its best rows are the witness."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Event, Item, LoopSummary, known_after, loops
from bounds.engine.loops.transitions import amount, has_events
from bounds.engine.totals import closed_forms
from bounds.engine.totals.separation import Inseparable, Rows, Separator, row_loops
from bounds.engine.totals.tabulation import Best, Tabulation
from bounds.expr import Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Undecided


def by_rows(is_small: bool) -> Callable[[Bracket, Budget], None]:
    return lambda bracket, budget: bracket.prove(most_by_rows(bracket.objective.items, bracket, is_small, budget))


def by_dearest_trips(bracket: Bracket, budget: Budget) -> None:
    """Each trip is charged the most that one can cost. Then only the trip counts are left to tabulate."""
    items, prover = bracket.objective.items, Prover(bracket.legal.theory, budget.part(1 / 2))
    if not _may_not_end(items) and (charged := _at_most(items, prover)) is not None:
        bracket.prove(most_by_rows(closed_forms.pruned(charged), bracket, True, budget))


def _may_not_end(items: Sequence[Item]) -> bool:
    """Then what holds after the loop says nothing of the events before it."""
    return any(loop.endless for loop in loops(items))


def _at_most(items: Sequence[Item], prover: Prover) -> list[Item] | None:
    result: list[Item] = []
    for item in (item for item in items if not isinstance(item, Event)):
        if isinstance(item, LoopSummary) and has_events(item.body):
            if (body := _at_most(item.body, prover.fork(*item.inside()))) is None:
                return None
            item = item._replace(body=body)
        result.append(item)
        prover.add(known_after(item))
    most = prover.maximum(amount(items), reached=0, work=limits.ONE_TRIP, patience=3)
    return [*result, Event(0, e.TRUE, (e.const(most),))] if isinstance(most, int) else None


def most_by_rows(items: Sequence[Item], bracket: Bracket, is_small: bool, budget: Budget) -> Limit:
    """A limit on a summary's total, from the small problems or else the large. The best input goes to the bracket."""
    prover = Prover(bracket.legal.theory_for(unrolled=True), budget)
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
                contents = prod(it.own.hi - it.own.lo + 1 for it in rows.unknowns)
                fits = contents <= limits.FEW_CONTENTS and item.trips.hi <= limits.FEW_ROWS
                if fits != is_small or contents > budget.size(limits.MOST_CONTENTS):
                    raise Inseparable
                best = Tabulation(rows, prover).best()
            except (Inseparable, Undecided):
                if len(row_loops(items)) == 1 or _may_not_end([item]):
                    return e.INF
                most += closed_forms.interval([item])[1]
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
    return [fact for fact in found if not e.mentions(fact, rows.loop.own())]
