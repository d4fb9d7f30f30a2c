"""What would close most of the gap between a proved total and the best input found."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.analysis.reasons import assumptions
from bounds.analysis.results import Bound, Gap, Slack
from bounds.analysis.subject import Subject
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.inputs.ranges import narrowed
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Item, mapped
from bounds.engine.totals import closed_forms
from bounds.expr import INF, Limit
from bounds.model.program import Assumption

_MOST_TRIED = 24  # assumptions


def gap_of(subject: Subject, total: Bound, amounts: Sequence[Sequence[Item]], slack: Sequence[Slack]) -> Gap | None:
    """An assumption, if one would halve the limit that intervals give. Else the sites with the most slack."""
    if total.exact:
        return None
    proved = INF if total.max is None else total.max

    def limit(assumption: str | None) -> Limit:
        tables = subject.inputs.tables
        narrow = narrowed([subject.inputs.parse(Assumption(assumption), tables)], tables)[0] if assumption else {}
        put = e.Substitution({tables[name].term: it.term for name, it in narrow.items()})
        return sum(closed_forms.interval(solved(mapped(items, put)))[1] for items in amounts)

    advice = assumptions(total.advice)
    limits = {assumption: limit(assumption) for assumption in advice[:_MOST_TRIED]}
    if limits and 2 * limits[best := min(limits, key=limits.__getitem__)] <= limit(None) > limits[best]:
        return Gap(best, None, finite(min(limits[best], proved)))
    widest = max(slack, key=lambda it: INF if it.proved is None else it.proved - it.attained, default=None)
    if widest is None or total.attained is None:
        return Gap(advice[0], None, None) if advice else None
    rest = INF if widest.proved is None else proved - widest.proved + widest.attained
    return Gap(None, widest, finite(max(rest, total.attained)))
