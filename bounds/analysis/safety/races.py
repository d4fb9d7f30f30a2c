"""`race_free` as conditions on the scalar program.

One arbitrary element of a buffer is followed, beside one arbitrary semaphore. A flag says that a DMA which is in flight
on that semaphore writes, or else reads, that element. Of a loop that only starts DMAs, one arbitrary trip is followed.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.safety.batches import Step, footprint
from bounds.analysis.safety.flight import Sighting
from bounds.analysis.safety.levels import Channel
from bounds.engine.learning.heads import Hints
from bounds.engine.loops.ghosts import Change, with_ghost
from bounds.engine.loops.summary import Event, Item, LoopSummary, descendants, events
from bounds.expr import Table, Term

ELEMENT = Table("element")
_FLAG, _ELEMENT = e.var("in flight", 0, 1), e.cell(ELEMENT.term)


class Held(NamedTuple):
    """The DMAs of a channel that write one buffer, or those that read it."""

    channel: Channel
    step: Step

    @property
    def starts(self) -> list[Event]:
        return [it for step, it in self.channel.flight.events if step == self.step and it.tag in self.channel.tags]

    def with_flag(self, items: Sequence[Item], may_block: bool) -> list[Item]:
        """From items that have the level. An event is then left for each touch that could clash."""
        steps = self.channel.flight.steps

        def end(event: Event, flag: Term) -> tuple[Term, Sequence[Event]]:
            _, meant, left = event.terms
            if steps[event.tag].kind == "wait":
                return e.and_(flag, e.implies(meant, e.gt(left, 0))), []
            stranded = e.and_(flag, e.gt(left, 0))  # a DMA that outlives its semaphore may race with anything
            return e.FALSE, [event._replace(terms=(stranded,))] * (may_block and steps[event.tag].kind == "release")

        ends = {tag for tag in self.channel.tags if steps[tag].kind not in ("touch", "credit")}
        return self._followed(items, ends, end, self.channel.is_meant)

    def for_ever(self, items: Sequence[Item]) -> list[Item]:
        """As if no DMA ever ended. That needs no levels, and is enough where each goes to a place of its own."""
        return self._followed(items, set(), lambda event, flag: (flag, []), lambda event: e.TRUE)

    def _followed(
        self, items: Sequence[Item], ends: set[int], end: Change, is_meant: Callable[[Event], Term]
    ) -> list[Item]:
        steps, tags = self.channel.flight.steps, {event.tag for event in self.starts}
        starts = {it.tag: _is_chosen(it, place.around, ends) for place, it in events(items) if it.tag in tags}

        def change(event: Event, flag: Term) -> tuple[Term, Sequence[Event]]:
            own = steps[event.tag]
            if own.memory is not self.step.memory:
                return end(event, flag) if event.tag in ends else (flag, [])
            hits = footprint(event).may_hold(_ELEMENT)
            clash = [event._replace(terms=(e.and_(flag, hits),))] * (own.writes or self.step.writes)
            return e.or_(flag, e.and_(hits, is_meant(event), starts.get(event.tag, e.FALSE))), clash

        return with_ghost(items, _FLAG, tags | ends, change).items

    def hints(self, sightings: Iterable[Sighting]) -> Hints:
        """As a rule each semaphore has a slot of the buffer, which ends where that of the next begins."""
        starts: dict[int, int] = {}
        for _, (place, first, *_) in sightings:
            slot = self.channel.slot(place)
            starts[slot] = min(starts.get(slot, first), first)
        outside = [e.le(level, 0) for level in self.channel.levels]
        if len(starts) > 1:
            (slot, first), (last_slot, last) = min(starts.items()), max(starts.items())
            size = (last - first) // (last_slot - slot)
            offset = _ELEMENT - (e.cell(self.channel.table.term) - slot) * size - first
            outside += [e.lt(offset, 0), e.ge(offset, abs(size))]
        return Hints(_FLAG, [[e.truth(_FLAG), test] for test in outside])


@cache
def chosen_trip(depth: int) -> Table:
    return Table(f"trip {depth}", (), 0)


def _is_chosen(start: Event, around: Sequence[LoopSummary], ends: Container[int]) -> Term:
    """Only in loops where that gives the flag a closed form."""
    tests, terms = [], [start.guard, *start.terms]
    for depth, loop in reversed(list(enumerate(around))):
        has_end = any(isinstance(item, Event) and item.tag in ends for item in descendants(loop.body))
        if has_end or not (loop.own() - {loop.counter}).isdisjoint(e.leaves(*terms)):
            break
        tests.append(e.eq(loop.counter, e.cell(chosen_trip(depth).term)))
        terms += [loop.guard, loop.trips]
    return e.and_(*tests)
