"""`balanced` as conditions on the scalar program. One arbitrary semaphore of a channel is followed, with what it holds.

What is true of an arbitrary one is true of all, so a ring of any depth costs one variable.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from bounds import expr as e
from bounds.analysis.safety.flight import Flight
from bounds.engine.learning.heads import Hints
from bounds.engine.loops.ghosts import with_ghost
from bounds.engine.loops.summary import Event, Item
from bounds.expr import Table, Term
from bounds.model.memory import Buffer

LEVEL = e.var("level")
HINTS = Hints(LEVEL, [[e.lt(LEVEL, 0)]])


class Channel:
    """Semaphores of one buffer, and the events that may mean one of them. No other event can."""

    def __init__(self, flight: Flight, buffer: Buffer, events: Sequence[Event], chosen: dict[object, Table]) -> None:
        self.flight, self.buffer = flight, buffer
        places = [event.terms[0] for event in events]
        self.first = int(max(min(place.lo for place in places), 0))  # all are proved to be in range
        last = max(self.first, *[place.hi for place in places])
        self.unit = gcd(*[e.content(place - self.first) for place in places]) or 1
        hi = last if last == e.INF else self.slot(int(last))
        self.table = chosen.setdefault(hi, Table("semaphore", (), 0, hi))  # shared, so like proofs look alike
        self.levels: list[Term] = []  # at the heads of loops, once the level is followed
        ends = (
            tag for tag, step in flight.steps.items() if step.kind in ("release", "end") and step.semaphores is buffer
        )
        self.tags = {*[event.tag for event in events], *ends}

    def slot(self, place: int) -> int:
        return (place - self.first) // self.unit

    def is_meant(self, event: Event) -> Term:
        return e.eq(event.terms[0] - self.first, e.cell(self.table.term) * self.unit)

    def with_level(self, items: Sequence[Item], may_block: bool) -> list[Item]:
        """A wait or an end then has the terms: it is a fault, it means this semaphore, and the level that it leaves.

        A run goes on past a wait that blocks, and leaves no debt that would land later DMAs early.
        """
        steps = self.flight.steps
        changing = {tag for tag in self.tags if steps[tag].kind != "touch"}

        def step(event: Event, level: Term) -> tuple[Term, Sequence[Event]]:
            if event.tag not in changing:
                return level, [event] * (steps[event.tag].kind == "touch")
            if steps[event.tag].kind in ("release", "end"):
                return e.ZERO, [event._replace(terms=(e.ne(level, 0), e.TRUE, level))]
            meant, amount = self.is_meant(event), event.terms[1]
            if steps[event.tag].kind == "credit":
                return level + e.ite(meant, amount, 0), []
            left = level - amount
            taken = e.minimum(amount, level) if may_block else amount
            return level - e.ite(meant, taken, 0), [event._replace(terms=(e.and_(meant, e.lt(left, 0)), meant, left))]

        found, self.levels = with_ghost(items, LEVEL, changing, step)
        return found


def channels(flight: Flight) -> list[Channel]:
    found, chosen = list[Channel](), dict[object, Table]()
    for buffer in flight.semaphores.own:
        placed = [it for step, it in flight.events if step.semaphores is buffer and step.kind not in ("release", "end")]
        groups, reach = list[list[Event]](), -e.INF
        for event in sorted(placed, key=lambda event: event.terms[0].lo):
            groups += [[]] if not groups or event.terms[0].lo > reach else []
            groups[-1].append(event)
            reach = max(reach, event.terms[0].hi)
        found += [Channel(flight, buffer, group, chosen) for group in groups]
    return found
