"""A condition without some of its unknowns, as plainly as isl can put it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import islpy as isl

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.budget import Budget
from bounds.solve.presburger.encoding import Encoding, GaveUpError, is_affine_operation, limited

_MOST_COLUMNS = 24
_MOST_OPERATIONS = 300_000  # a fraction of a second


def columns(*terms: Term) -> list[Term]:
    """The largest subterms that are not quasi-affine operations: isl takes each for an unknown."""
    parts = e.walk(terms, children=lambda part: part.args if is_affine_operation(part) else ())
    return [part for part in parts if not is_affine_operation(part)]


def eliminated(condition: Term, given: Sequence[Term], keep: Callable[[Term], bool], budget: Budget) -> Term | None:
    """Where `given` holds, whether some values of the variables that `keep` rejects meet the condition.

    None if those are used in more than quasi-affine ways, or isl gives up.
    """
    condition = e.settle(condition)
    own = columns(condition)
    hidden, kept = [part for part in own if not keep(part)], [part for part in own if keep(part)]
    if budget.stopped() or len(own) > _MOST_COLUMNS or any(part.op != "var" for part in hidden):
        return None
    try:
        with limited(_MOST_OPERATIONS) as context:
            encoding = Encoding({part: f"c{at}" for at, part in enumerate([*hidden, *kept])}, context)
            known, points = encoding.universe, encoding.condition(condition)
            for part in own:
                known = known.intersect(encoding.within(part))
            for fact in map(e.settle, given):
                if set(columns(fact)) <= set(kept):
                    known = known.intersect(encoding.condition(fact))
            points, known = (
                each.project_out(isl.dim_type.param, 0, len(hidden)).coalesce()
                for each in (points.intersect(known), known)
            )
            forms = [encoding.membership(points.detect_equalities().gist(known).coalesce())]
            if points.n_basic_set() > 1:
                forms.append(e.not_(encoding.membership(known.subtract(points).coalesce().gist(known).coalesce())))
            return min(forms, key=e.size)
    except GaveUpError:
        return None
