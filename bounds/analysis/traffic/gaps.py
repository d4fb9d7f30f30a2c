"""What would close most of the gap between a proved total and the best input found."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.analysis.advice import narrowed
from bounds.analysis.reasons import Advice
from bounds.analysis.results import Bound, Gap, Slack
from bounds.analysis.subject import Subject
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Item, all_terms, mapped
from bounds.engine.totals import closed_forms
from bounds.expr import INF, Limit

_MOST_TRIED = 24  # assumptions


def gap_of(subject: Subject, total: Bound, amounts: Sequence[Sequence[Item]], slack: Sequence[Slack]) -> Gap | None:
    """An assumption, if one would halve the limit that intervals give. Else the sites with the most slack."""
    if total.exact:
        return None
    proved = INF if total.max is None else total.max

    def limit(advice: Advice | None) -> Limit:
        leaves = e.leaves(*[term for items in amounts for term in all_terms(items)])
        own = [
            it.data for it in leaves if advice and it.op == "table" and subject.name(it.data.name) == advice.cell.name
        ]
        put = e.Substitution({it.term: narrowed(it, advice.high).term for it in own if advice})
        return sum(closed_forms.interval(solved(mapped(items, put)))[1] for items in amounts)

    limits = {advice: limit(advice) for advice in total.advice[:_MOST_TRIED]}
    if limits and 2 * limits[best := min(limits, key=limits.__getitem__)] <= limit(None) > limits[best]:
        is_alone = sum(it.cell.name == best.cell.name for it in total.advice) == 1  # the whole table was narrowed
        return Gap(best, None, finite(min(limits[best], proved)) if is_alone else None)
    widest = max(slack, key=lambda it: INF if it.proved is None else it.proved - it.attained, default=None)
    if widest is None or total.attained is None:
        return Gap(total.advice[0], None, None) if total.advice else None
    rest = INF if widest.proved is None else proved - widest.proved + widest.attained
    return Gap(None, widest, finite(max(rest, total.attained)))
