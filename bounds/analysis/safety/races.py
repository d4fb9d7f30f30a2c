"""`race_free` as conditions on the scalar program.

One arbitrary element of a buffer is followed, beside one arbitrary semaphore. A flag says that a DMA which is in flight
on that semaphore writes, or else reads, that element.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.safety.batches import Step, footprint
from bounds.analysis.safety.levels import LEVEL, Channel
from bounds.engine.learning.heads import Hints
from bounds.engine.loops.ghosts import with_ghost
from bounds.engine.loops.summary import Event, Item
from bounds.expr import Table, Term

ELEMENT = Table("element")
_FLAG, _ELEMENT = e.var("in flight", 0, 1), e.cell(ELEMENT.term)
_FEW_SLOTS = 16


class Held(NamedTuple):
    """The DMAs of a channel that write one buffer, or those that read it."""

    channel: Channel
    step: Step

    @property
    def starts(self) -> list[Event]:
        return [it for step, it in self.channel.flight.events if step == self.step and it.tag in self.channel.tags]

    def with_flag(self, items: Sequence[Item], may_block: bool) -> list[Item]:
        """From items that have the level. An event is then left for each touch that could clash."""
        channel, steps = self.channel, self.channel.flight.steps
        starts = {event.tag for event in self.starts}

        def step(event: Event, flag: Term) -> tuple[Term, Sequence[Event]]:
            own = steps[event.tag]
            if own.kind != "touch":
                _, meant, left = event.terms
                if own.kind == "wait":
                    return e.and_(flag, e.implies(meant, e.gt(left, 0))), []
                stranded = e.and_(flag, e.gt(left, 0))  # a DMA that outlives its semaphore may race with anything
                return e.FALSE, [event._replace(terms=(stranded,))] * (may_block and own.kind == "release")
            if own.memory is not self.step.memory:
                return flag, []
            hits = footprint(event).may_hold(_ELEMENT)
            clash = [event._replace(terms=(e.and_(flag, hits),))] * (own.writes or self.step.writes)
            return e.or_(flag, e.and_(hits, channel.is_meant(event))) if event.tag in starts else flag, clash

        ends = {tag for tag in channel.tags if steps[tag].kind not in ("touch", "credit")}
        return with_ghost(items, _FLAG, starts | ends, step)

    def hints(self) -> Hints:
        return Hints(_FLAG, [[e.truth(_FLAG), test] for test in dict.fromkeys([e.le(LEVEL, 0), *self._outside()])])

    def _outside(self) -> Iterator[Term]:
        """That the element is beyond an end of what can be in flight on the semaphore."""
        chosen = e.cell(self.channel.table.term)
        for event in self.starts:
            atoms, constant = e.parts(event.terms[0] - self.channel.first)
            first, last = footprint(event).span()
            if len(atoms) == 1 and (slot := next(iter(atoms))) is not None and atoms[slot] % self.channel.unit == 0:
                put = e.Substitution({slot: (chosen * self.channel.unit - constant) // atoms[slot]})
                first, last = put(first), put(last)
            for end, is_low in ((first, True), (last + 1, False)):
                moving = e.combine(
                    (atom, k) for atom, k in e.parts(end)[0].items() if e.leaves(atom) == e.leaves(chosen)
                )
                limit = (end - moving).lo if is_low else (end - moving).hi
                if abs(limit) < e.INF:
                    yield (e.lt if is_low else e.ge)(_ELEMENT, moving + int(limit))
