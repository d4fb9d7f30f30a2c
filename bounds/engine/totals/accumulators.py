"""A variable that loops only add to is a total too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, Phi, all_terms, edited


def accumulators(items: Sequence[Item]) -> Iterator[tuple[LoopSummary, Phi, list[Item]]]:
    """Those of outermost loops that later items use, each with a summary whose total is what the loop adds to it."""
    for at, loop in enumerate(items):
        if isinstance(loop, LoopSummary) and not loop.endless:
            used = e.leaves(*all_terms(items[at + 1 :]))
            before = [_silent(item) for item in items[:at] if not isinstance(item, Event)]
            for phi in (phi for phi in loop.scalars if phi.exit in used):
                if (adding := _adding(loop, phi)) is not None:
                    yield loop, phi, [*before, adding]


def _silent(item: LoopSummary | Assumed) -> Item:
    if isinstance(item, Assumed):
        return item
    return item._replace(body=[_silent(each) for each in item.body if not isinstance(each, Event)])


def _adding(loop: LoopSummary, phi: Phi) -> LoopSummary | None:
    change, body = phi.next - phi.head, list[Item]()
    for item in reversed([each for each in loop.body if not isinstance(each, Event)]):
        inner = None
        for passed in item.scalars if isinstance(item, LoopSummary) and item.guard is e.TRUE else ():
            if inner is None and e.parts(change)[0].get(passed.exit) == 1 and isinstance(item, LoopSummary):
                inner, change = _adding(item, passed), change - passed.exit + passed.entry
                if inner is None:
                    return None
        body.insert(0, inner or _silent(item))
    is_sum = not e.mentions(change, [phi.head]) and not loop.endless
    return loop._replace(body=[*body, Event(0, e.TRUE, (change,))]) if is_sum else None


def gains(adding: Sequence[Item]) -> list[Item]:
    """Without what is taken away, since the methods for totals need amounts that are not negative."""
    return edited(adding, lambda it: it._replace(terms=(e.maximum(it.terms[0], 0),)) if isinstance(it, Event) else it)


def with_limit(items: Sequence[Item], loop: LoopSummary, phi: Phi, most: int) -> list[Item]:
    at = next(at for at, item in enumerate(items) if item is loop) + 1
    return [*items[:at], Assumed(e.implies(loop.guard, e.le(phi.exit, phi.entry + most))), *items[at:]]
