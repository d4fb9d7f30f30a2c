"""Conditions that may prevent a race or a hang. Pipelines as a rule go wrong where a loop or a copy is empty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.analysis.contracts.breaches import breaks_any
from bounds.analysis.contracts.inference import preventing
from bounds.analysis.reasons import Advice
from bounds.analysis.results import Witness
from bounds.analysis.subject import Subject
from bounds.engine.loops.first_trips import with_first_values
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Event, Item, LoopSummary, mapped, summarise
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term
from bounds.model.program import Copy, Effect, Probe, Signal, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget


def remedies(subject: Subject, witness: Witness, budget: Budget) -> tuple[tuple[Advice, ...], ...]:
    """Guesses that shut the witness out, the weakest first: that no count is negative, and that none is 0."""
    budget, found = budget.share(limits.REMEDIES), []
    summary = summarise(sliced(subject.program().statements, _size))
    items = with_first_values(solved(mapped(solved(summary), e.Rewrite(e.unwrapped))))
    for least in (0, 1):
        conditions = preventing(subject, [_counts_below(items, least)], budget)
        needed = [it for it in conditions if breaks_any(subject, [it.text], witness)]
        for group in (*[[it] for it in needed], conditions) if needed else ():
            found.append(tuple(Advice(it.about[0], str(it.about[0]), it.text) for it in group))
    return tuple(dict.fromkeys(found))[: limits.MOST_REMEDIES]


def _size(effect: Effect | Probe) -> list[Statement]:
    if isinstance(effect, Copy) and not effect.window:
        return [Probe(0, (effect.size,))]
    return [Probe(0, (e.ONE,))] if isinstance(effect, Wait | Signal) else []


def _counts_below(items: Sequence[Item], least: int) -> list[Item]:
    """The events are now that a loop's trips, or a copy's size, are too few."""

    def too_few(guard: Term, count: Term) -> Event:
        count = e.divide_exactly(count, e.content(count) or 1)
        is_clamped = count.op == "max" and e.ZERO in count.args
        count = e.maximum(*[arg for arg in count.args if arg is not e.ZERO]) if is_clamped else count
        others = [test for test in e.conjuncts(guard) if test is not e.gt(count, 0)]  # a test for that hides it
        return Event(0, e.and_(*others), (e.lt(count, least), e.TRUE))

    def restated(item: Item) -> Iterator[Item]:
        if isinstance(item, LoopSummary):
            yield from [too_few(item.guard, item.trips)] * item.counted
            yield item._replace(body=_counts_below(item.body, least))
        else:
            yield too_few(item.guard, item.terms[0]) if isinstance(item, Event) else item

    return [each for item in items for each in restated(item)]
