"""Closed forms for totals."""

from __future__ import annotations

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Item, loops
from bounds.engine.loops.transitions import has_looped_events
from bounds.engine.loops.unrolling import innermost_unrolled
from bounds.engine.totals import closed_forms, whole_totals
from bounds.engine.totals.total import Total
from bounds.expr import Table, Term
from bounds.solve import limits
from bounds.solve.algebra import boxes
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_LARGEST_FORMULA = 80  # nodes; the sums in a larger one only hold the solver up


def fold(bracket: Bracket, budget: Budget) -> None:
    total = bracket.objective
    assert isinstance(total, Total)
    folded = closed_forms.folded(total.amounts, Prover(total.legal.theory, budget))
    total.items = closed_forms.pruned(folded) if total.sign > 0 else closed_forms.selected(folded, {0: -1})
    bracket.prove(closed_forms.interval(total.items)[1])


def has_few_inputs(bracket: Bracket) -> bool:
    total = bracket.objective
    return isinstance(total, Total) and total.above is not None and bool(boxes.scalars_of(total.above))


def over_ranges(bracket: Bracket, budget: Budget) -> None:
    total, search = bracket.objective, bracket.search
    assert isinstance(total, Total) and total.above is not None
    cells = boxes.scalars_of(total.above) or []
    if total.sign > 0 and total.part.is_plain:
        bracket.prove(whole_totals.at_extremes(total.amounts))
    facts = [fact for fact in (*total.legal.theory.facts, *whole_totals.given(total.amounts)) if _only(cells, fact)]
    limit, point = boxes.maximum(total.above, e.and_(*facts), cells, bracket.proved, budget)
    bracket.prove(limit)
    changes: dict[Table, list[int]] = {}
    for cell, value in zip(cells, point or ()):
        table = bracket.legal.inputs.tables.get(cell.args[0].data.name)  # none for what a loop hands on
        if table is not None and (at := table.position([index.data for index in cell.args[1:]])) is not None:
            changes.setdefault(table, list(search.best.of(table)))[at] = value
    if changes:
        search.offer(search.nearest_legal(changes, budget), budget)


def _only(cells: list[Term], fact: Term) -> bool:
    read = boxes.scalars_of(fact)
    return read is not None and set(read) <= set(cells)


def maximise_formula(bracket: Bracket, budget: Budget) -> None:
    total = bracket.objective
    assert isinstance(total, Total)
    if has_looped_events(total.items) and total.formula is not None and e.size(total.formula) <= _LARGEST_FORMULA:
        prover = Prover(total.legal.theory, budget, whole_totals.given(total.items))
        bracket.prove(bracket.maximum(total.formula * total.sign, prover))


def unroll_inner_loops(bracket: Bracket, budget: Budget) -> None:
    total, prover = bracket.objective, Prover(bracket.legal.theory, budget)
    if (written_out := with_inner_loops_unrolled(total.items, prover)) is not total.items:
        total.items = closed_forms.folded(written_out, prover)
        bracket.prove(closed_forms.interval(total.items)[1])


def with_inner_loops_unrolled(items: list[Item], prover: Prover) -> list[Item]:
    """A short `while` loop inside a long loop hides its trip count from a potential, unless it is written out."""
    if all(inner.counted for outer in loops(items) for inner in loops(outer.body)):
        return items
    share = Prover(prover.theory, prover.budget.share(limits.INNER_LOOPS))
    return innermost_unrolled(items, share, limits.INNER_TERMS, lambda loop: not loop.counted)
