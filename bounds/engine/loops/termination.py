"""Proofs that while loops end. What holds after a loop says nothing of a run that stays in it, and moves data there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.engine.loops.summary import Item, LoopSummary, known_after, loops
from bounds.expr import INF, Term
from bounds.solve import limits
from bounds.solve.smt.prover import Prover

_MOST_TURNS = 1 << 80  # any limit will do


def with_ends(items: Sequence[Item], prover: Prover) -> list[Item]:
    """The summary, with `ends` set on each loop for which that is proved."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, LoopSummary) and any(loop.endless for loop in loops([item])):
            inner = prover.fork(*item.inside())
            item = item._replace(body=with_ends(item.body, inner))
            item = item._replace(ends=item.endless and _ends(item, inner))
        result.append(item)
        prover.add(known_after(item))
    return result


def _ends(loop: LoopSummary, at_end_of_trip: Prover) -> bool:
    """Some measure falls with every trip that another follows, and cannot fall for ever."""
    after = loop.at_next()
    for measure in dict.fromkeys(_measures(loop)):
        falls = e.and_(e.lt(after(measure), measure), e.TRUE if measure.lo > -INF else e.ge(measure, 0))
        if at_end_of_trip.proves(falls, after(loop.going), work=limits.SMALL_CHECK):
            return True
    return False


def _measures(loop: LoopSummary) -> Iterator[Term]:
    gaps = [-test.args[0] for test in e.walk([loop.going]) if test.op in ("le", "eq")]
    yield from gaps
    yield from (e.total(e.maximum(side, 0) for side in sides) for sides in (gaps, [1 - gap for gap in gaps]))
    yield from map(e.absolute, gaps)
    yield _MOST_TURNS - loop.turn
    yield from (phi.head * sign for phi in loop.scalars for sign in (1, -1))


def halved_distance(loop: LoopSummary, at_end_of_trip: Prover) -> Term | None:
    """The loop's distance from its end when it is entered, if each trip at least halves it."""
    for distance in (1 - test.args[0] for test in e.conjuncts(loop.going) if test.op == "le"):
        halves = e.le(loop.at_next()(distance), loop.at_head()(distance) // 2)
        if at_end_of_trip.proves(halves, work=limits.QUICK_CHECK):
            return loop.at_entry()(distance)
    return None


def with_halving_limit(loop: LoopSummary, outer: Prover, inner: Prover) -> LoopSummary:
    distance = halved_distance(loop, inner) if loop.trips.hi == e.INF else None
    start = INF if distance is None else outer.maximum(distance, loop.guard, work=limits.QUICK_CHECK)
    if not isinstance(start, int):
        return loop
    limit = e.le(loop.turn + e.truth(loop.going), max(start, 0).bit_length())
    return loop._replace(invariants=(*loop.invariants, limit))
