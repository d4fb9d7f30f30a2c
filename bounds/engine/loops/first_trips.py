"""State that the first trip of a loop sets before it reads it, as `pl.when(step == 0)` does, starts at that value."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.loops.guesses import resets
from bounds.engine.loops.summary import Item, LoopSummary, all_terms, edited, mapped


def with_first_values(items: Sequence[Item]) -> list[Item]:
    """Of a summary that has no invariants yet."""
    return edited(items, lambda item: _started(item) if isinstance(item, LoopSummary) else item)


def _started(loop: LoopSummary) -> LoopSummary:
    if not loop.counted or loop.trips.lo < 1 or loop.counter.hi < 1:
        return loop
    first = e.Substitution({loop.counter: e.ZERO})
    read = {*e.leaves(*map(first, [*all_terms(loop.body), *[phi.next for phi in loop.phis]]))}
    for phi in (phi for phi in loop.scalars if phi.head not in read):
        for reset in resets(loop):
            value = first(reset)
            later = e.substitute(reset, {loop.counter: e.var("<later>", 1, loop.counter.hi)})
            if later is phi.head and value.op == "const" and phi.head.lo <= value.data <= phi.head.hi:
                phis = tuple(it._replace(entry=value) if it is phi else it for it in loop.phis)
                (changed,) = mapped([loop._replace(phis=phis)], e.Substitution({reset: phi.head}))
                assert isinstance(changed, LoopSummary)
                return _started(changed)
    return loop
