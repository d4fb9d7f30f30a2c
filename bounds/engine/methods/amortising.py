"""Potentials for a total: the whole with a plain one; then its parts, whose own are smaller; then the whole again."""

from __future__ import annotations

from itertools import takewhile

from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Item, all_terms
from bounds.engine.loops.transitions import has_looped_events
from bounds.engine.methods.summing import with_inner_loops_unrolled
from bounds.engine.totals import closed_forms
from bounds.engine.totals.amortising import Amortiser
from bounds.engine.totals.features import LEVELS
from bounds.engine.totals.total import Total
from bounds.expr import Limit
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_SAMPLED_INPUTS = 24
_STYLES = (closed_forms.Style.LINEAR, closed_forms.Style.SHORT)


def by_potentials(bracket: Bracket, budget: Budget) -> None:
    total, search = bracket.objective, bracket.search
    assert isinstance(total, Total)
    if not has_looped_events(total.items) or budget.work < limits.LEAST_FOR_POTENTIALS:
        return
    if total.sign < 0 and search.value is None:
        return  # a minimum is over the runs that end, and says nothing unless one is known
    inputs = search.variety(_SAMPLED_INPUTS, budget.part(1 / 20)) if search.value is not None else []
    for values in takewhile(lambda _: not budget.expired(), inputs):
        search.offer(values, budget)
    inputs = total.totals.as_samples(inputs, budget)
    amortiser, reached = Amortiser(total.legal.theory, total.amounts, inputs, total.sign > 0), search.value or 0
    bracket.potentials = amortiser.proofs
    amounts = total.totals.amounts(search.best) if total.parts else None
    if amounts is None:
        bracket.prove(amortiser.bound(total.items, budget, reached, bracket.proved, LEVELS if total.sign > 0 else 1))
        return
    bracket.prove(amortiser.bound(total.items, budget.part(1 / 8), reached, bracket.proved, levels=1))
    if search.value is not None and reached >= bracket.proved:
        return
    for at, part in enumerate(total.parts):
        share, own = budget.part(1 / min(2, len(total.parts) - at)), total.totals.selected(part.tags)
        least, most = sum(amounts[tag] for tag in part.tags), closed_forms.interval(own)[1]
        if most > least:
            most = _of_part(amortiser, part.restated(inputs, share) or own, share, least, min(most, bracket.proved))
        total.part_bounds[at] = most
    bracket.prove(sum(total.part_bounds.values()))
    if reached < bracket.proved and total.parts[1:]:  # the parts may share a budget that none has alone
        bracket.prove(amortiser.bound(total.items, budget.share(limits.JOINT_POTENTIAL), reached, bracket.proved))


def _of_part(amortiser: Amortiser, items: list[Item], budget: Budget, reached: int, ceiling: Limit) -> Limit:
    prover = Prover(amortiser.full_theory, budget)
    items = with_inner_loops_unrolled(items, prover)
    plain, short = (closed_forms.pruned(closed_forms.folded(items, prover.fork(), style)) for style in _STYLES)
    if all_terms(plain) != all_terms(short):
        ceiling = amortiser.bound(plain, budget.share(limits.PLAIN_POTENTIAL), reached, ceiling, levels=2)
    return amortiser.bound(short, budget, reached, ceiling) if ceiling > reached else ceiling
