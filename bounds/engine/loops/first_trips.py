"""State that the first trip of a loop sets before it reads it, as `pl.when(step == 0)` does, starts at that value."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.loops.guesses import resets
from bounds.engine.loops.summary import Item, LoopSummary, all_terms, edited, mapped


def with_first_values(items: Sequence[Item]) -> list[Item]:
    """Of a summary that has no invariants yet."""
    return edited(items, lambda item: _started(item) if isinstance(item, LoopSummary) else item)


def _started(loop: LoopSummary) -> Item:
    if not loop.counted or loop.trips.lo < 1 or loop.counter.hi < 1:
        return loop
    first = e.Substitution({loop.counter: e.ZERO})
    read = {*e.leaves(*map(first, [*all_terms(loop.body), *[phi.next for phi in loop.phis]]))}
    later = e.Substitution({loop.counter: e.var("<later>", 1, loop.counter.hi)})
    unread = {phi.head for phi in loop.scalars} - read
    found = {later(it): it for it in resets(loop) if first(it).op == "const" and later(it) in unread}
    found = {head: it for head, it in found.items() if head.lo <= first(it).data <= head.hi}
    phis = tuple(phi._replace(entry=first(found[phi.head])) if phi.head in found else phi for phi in loop.phis)
    (changed,) = mapped([loop._replace(phis=phis)], e.Substitution({it: head for head, it in found.items()}))
    return changed
