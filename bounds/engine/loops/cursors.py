"""State to which each trip adds an amount that depends on the trip alone, as a cursor adds up lengths."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.summary import LoopSummary
from bounds.expr import Term

_MOST_PAIRED = 6


class Cursor(NamedTuple):
    """What is said of it holds if nothing wraps, so it is only ever a guess."""

    value: Term  # over the heads
    entry: Term
    step: Term  # over the counter

    @property
    def direction(self) -> int:
        """-1 if the step has the form of something that is taken away."""
        return -1 if all(factor < 0 for factor in e.parts(self.step)[0].values()) or self.step.hi <= 0 else 1

    def after(self, loop: LoopSummary, trips: Term) -> Term:
        return self.entry + e.sum_over(loop.counter, trips, self.step * self.direction) * self.direction


def cursors(loop: LoopSummary) -> Iterator[Cursor]:
    """Single variables, and pairs such as a position and a remainder."""
    own, left = loop.own() - {loop.counter}, []

    def adds_up(cursor: Cursor) -> bool:
        return not e.mentions(cursor.step, own) and e.mentions(cursor.step, [loop.counter])

    for phi in loop.scalars:
        single = Cursor(phi.head, phi.entry, _gain(e.without_wraps(phi.next), phi.head))
        if adds_up(single):
            yield single
        elif e.mentions(single.step, own):
            left.append(single)
    for first, second in combinations(left[:_MOST_PAIRED], 2):
        yield from filter(adds_up, (Cursor(*[a + b * sign for a, b in zip(first, second)]) for sign in (1, -1)))


def _gain(after: Term, head: Term) -> Term:
    if after.op == "ite" and not e.mentions(after.args[0], [head]):
        return e.ite(after.args[0], after.args[1] - head, after.args[2] - head)
    return after - head
