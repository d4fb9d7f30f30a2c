"""Limits on sums. A cursor that never goes back stays within its total, which is a term over the inputs."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.loops.cursors import Cursor, cursors
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, loops
from bounds.expr import Term

_GOES_BACK = -1  # the tag of an event that is no requirement of the kernel's


class Sums:
    """The cursors that failures have turned on. The others are left alone, so that no clause speaks of them."""

    def __init__(self) -> None:
        self.facts: set[Term] = set()  # all that has been stated of them
        self._followed: set[Term] = set()

    def follow(self, stuck: Term, items: Sequence[Item]) -> bool:
        """Follows the cursors in a term that nothing bounds. Whether any is new."""
        state, count = {*e.leaves(stuck)}, len(self._followed)
        for loop, cursor in _all_cursors(items):
            if not state.isdisjoint([*e.parts(cursor.value)[0], *e.parts(loop.at_exit()(cursor.value))[0]]):
                self._followed.add(cursor.value)
        return len(self._followed) > count

    def stated(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items, where each of those cursors is required not to go back, and assumed to stay within its total."""
        followed = [it for it in _all_cursors(items) if it[1].value in self._followed] if self._followed else []
        return self._scope(items, followed) if followed else items

    def _scope(self, items: Sequence[Item], followed: Sequence[tuple[LoopSummary, Cursor]]) -> list[Item]:
        result: list[Item] = []
        for item in items:
            if not isinstance(item, LoopSummary):
                result.append(item)
                continue
            first, afterwards = list[Item](), list[Item]()
            for cursor in (cursor for loop, cursor in followed if loop is item):
                sign, total, ahead = cursor.direction, cursor.after(item, item.trips), cursor.value + cursor.step
                first.append(Event(_GOES_BACK, e.TRUE, (e.lt(cursor.step * sign, 0), e.TRUE)))
                spans = (cursor.entry, cursor.value), (cursor.value, ahead), (ahead, total)
                first += [self._fact(e.le(low * sign, high * sign)) for low, high in spans]
                afterwards.append(self._fact(e.implies(item.guard, e.eq(item.at_exit()(cursor.value), total))))
            result += [item._replace(body=[*first, *self._scope(item.body, followed)]), *afterwards]
        return result

    def _fact(self, condition: Term) -> Assumed:
        self.facts.add(condition)
        return Assumed(condition)


def _all_cursors(items: Sequence[Item]) -> list[tuple[LoopSummary, Cursor]]:
    """Those that add up inputs."""
    found = ((loop, cursor) for loop in loops(items) if loop.counted for cursor in cursors(loop))
    return [(loop, cursor) for loop, cursor in found if any(leaf.op == "table" for leaf in e.leaves(cursor.step))]
