"""Events that Python has unrolled from one loop body, as that loop again. One proof then serves them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from bounds import expr as e
from bounds.engine.loops.summary import Event, Item, LoopSummary
from bounds.expr import Term
from bounds.model.program import Loop

_FEWEST = 3  # trips
_LARGEST = 200  # nodes of an event, which also bounds the recursion here
_UNORDERED = ("add", "and", "min", "max", "mul")


class _Unlike(Exception):
    pass


def rolled_together(items: Sequence[Item], likeness: Callable[[int], object]) -> list[Item]:
    """For events whose order does not matter: like neighbours are brought together first. Negative tags stay."""
    result: list[Item] = []
    for is_own, run in groupby(items, lambda item: isinstance(item, Event) and item.tag >= 0):
        alike: dict[object, dict[object, Event]] = {}
        for item in run:
            if is_own and isinstance(item, Event):
                alike.setdefault(likeness(item.tag), {}).setdefault(item[1:], item)
            elif isinstance(item, LoopSummary):
                result.append(item._replace(body=rolled_together(item.body, likeness)))
            else:
                result.append(item)
        result += [item for events in alike.values() for item in rolled([*events.values()])]
    return result


def rolled(events: Sequence[Event]) -> Iterator[Item]:
    """In their order. The template of a run is guessed from two events, and then compared with each."""
    at, shapes = 0, _Shapes()
    while at < len(events):
        rest, trips = events[at:], 1
        counter = e.var(f"site {rest[0].tag}", 0, len(rest) - 1)
        if (template := shapes.template(rest[0], rest[1], counter) if rest[_FEWEST - 1 :] else None) is not None:
            while trips < len(rest) and _put(template, counter, e.const(trips))[1:] == rest[trips][1:]:
                trips += 1
        if template is None or trips < _FEWEST or _put(template, counter, e.ZERO) != rest[0]:
            yield rest[0]
            at += 1
        else:
            yield _loop(template, counter, trips)
            at += trips


def _put(event: Event, counter: Term, value: Term) -> Event:
    put = e.Substitution({counter: value})
    return Event(event.tag, put(event.guard), tuple(map(put, event.terms)))


def _loop(template: Event, wide: Term, count: int) -> LoopSummary:
    counter, turn, trips = e.var(wide.data, 0, count - 1), e.var(f"turn {wide.data}", 0, count), e.const(count)
    body, source = [_put(template, wide, counter)], Loop(counter, trips, None, [], 0)
    return LoopSummary(e.TRUE, counter, turn, trips, e.lt(turn, trips), True, (), list(body), (), source)


class _Shapes:
    """Terms without their added constants. Operands whose order means nothing are sorted by that, to be paired."""

    def __init__(self) -> None:
        self._keys: dict[Term, tuple[int, Any]] = {}  # the shape, and then the constants

    def _key(self, root: Term) -> tuple[int, Any]:
        for term in e.walk([root], self._keys):
            if term.op in ("add", "const"):
                atoms = self._atoms(term)
                shape = hash(tuple((k, self._keys[atom][0]) for atom, k in atoms))
                self._keys[term] = shape, (e.parts(term)[1], *[self._keys[atom][1] for atom, _ in atoms])
            else:
                keys = [self._keys[arg] for arg in self._operands(term)]
                shape = hash((*map(ord, term.op), *[key[0] for key in keys])) if keys else term.key
                self._keys[term] = shape, (0, *[key[1] for key in keys])
        return self._keys[root]

    def _atoms(self, term: Term) -> list[tuple[Term, int]]:
        return sorted(e.parts(term)[0].items(), key=lambda pair: (pair[1], self._keys[pair[0]]))

    def _operands(self, term: Term) -> Sequence[Term]:
        return sorted(term.args, key=self._keys.__getitem__) if term.op in _UNORDERED else term.args

    def template(self, first: Event, second: Event, counter: Term) -> Event | None:
        """What is `first` where the counter is 0, and `second` where it is 1."""
        done: dict[tuple[Term, Term], Term] = {}

        def joined(a: Term, b: Term) -> Term:
            if a is not b and (a, b) not in done:
                done[a, b] = linear(a, b) if {a.op, b.op} & {"add", "const"} else alike(a, b)
            return a if a is b else done[a, b]

        def linear(a: Term, b: Term) -> Term:
            ours, theirs, start = self._atoms(a), self._atoms(b), e.parts(a)[1]
            if [k for _, k in ours] != [k for _, k in theirs]:
                raise _Unlike
            atoms = [(joined(one, other), k) for (one, k), (other, _) in zip(ours, theirs)]
            return e.combine([*atoms, (counter, e.parts(b)[1] - start)], start)

        def alike(a: Term, b: Term) -> Term:
            if (a.op, a.data, len(a.args)) != (b.op, b.data, len(b.args)) or not a.args:
                raise _Unlike
            return e.rebuild(a, list(map(joined, self._operands(a), self._operands(b))))

        ours, theirs = (first.guard, *first.terms), (second.guard, *second.terms)
        if len(ours) != len(theirs) or e.size(*ours) > _LARGEST:
            return None
        try:
            for term in (*ours, *theirs):
                self._key(term)
            guard, *terms = map(joined, ours, theirs)
        except _Unlike:
            return None
        return Event(first.tag, guard, tuple(terms))
