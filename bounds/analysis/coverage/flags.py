"""Coverage as conditions on the scalar program. One arbitrary element is followed, with a flag.

`Written` shows that it is written, and not read before that. Where blocks start blank, `Written` shows only that its
block is visited, and `Pending` that it is written on each such visit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from bounds import expr as e
from bounds.analysis.coverage.output import Output
from bounds.analysis.safety.obligations import Obligations, Shows
from bounds.engine.bracket import Bracket
from bounds.engine.loops.ghosts import with_ghost
from bounds.engine.loops.invariants import Guesses, inductive, knowing
from bounds.engine.loops.program_slice import Derived, ProgramSlice
from bounds.engine.loops.summary import Event, Item, LoopSummary, events, loops
from bounds.expr import Table, Term
from bounds.model.strided import Axis
from bounds.solve.budget import Budget

_FLAG = e.var("followed", 0, 1)
_MOST_GUESSES = 60  # for one loop


class Written:
    def __init__(self, output: Output) -> None:
        self.output = output
        self.element = [e.cell(Table(f"element {at}", (), 0, n - 1).term) for at, n in enumerate(output.shape)]
        self.places = [prod(output.block[axis + 1 :]) for axis in range(len(output.block))]
        self.setter = "enter" if output.starts_blank else "write"

    def is_done(self, flag: Term) -> Term:
        return e.truth(flag)

    def step(self, kind: str, event: Event, flag: Term) -> tuple[Term, Term]:
        """The flag after the event, and what must be false there."""
        if kind == self.setter:
            return e.or_(flag, self.holds(event, surely=True)), e.FALSE
        if kind == "read" and not self.output.starts_blank:
            return flag, e.and_(e.not_(flag), self.holds(event, surely=False))
        return flag, e.not_(flag) if kind == "end" else e.FALSE

    def followed(self, items: Sequence[Item]) -> list[Item]:
        touches = self.output.touches

        def change(event: Event, flag: Term) -> tuple[Term, Sequence[Event]]:
            after, bad = self.step(touches[event.tag].kind, event, flag)
            return after, [event._replace(terms=(bad,))] * (bad is not e.FALSE)

        changing = {tag for tag, touch in enumerate(touches) if touch.kind in (self.setter, "enter")}
        return with_ghost(items, _FLAG, changing, change).items

    def _parts(self, event: Event) -> tuple[Sequence[Term], Axis]:
        origin, (base, *steps) = event.terms[1 : len(self.element) + 1], event.terms[len(self.element) + 1 :]
        return origin, Axis(base, tuple(zip(steps[::2], steps[1::2])))

    def holds(self, event: Event, surely: bool) -> Term:
        """That the event touches the element: never too often if `surely`, and else never too seldom."""
        origin, points = self._parts(event)
        local = [at - start for at, start in zip(self.element, origin)]
        in_block = e.and_(*[e.between(0, at, side - 1) for at, side in zip(local, self.output.block)])
        position = e.total(at * place for at, place in zip(local, self.places))
        if not surely:
            return e.and_(in_block, points.may_hold(position))
        rises = e.and_(*[e.ge(stride, 1) for _, stride in points.steps])
        return e.and_(event.terms[0], in_block, rises, points.may_hold(position, nested=True))

    # Nothing below is trusted: what it guesses is proved or dropped.

    def guesses(self, items: Sequence[Item], followed: Sequence[Item]) -> Guesses:
        """As a rule a loop has dealt with what lies between the places of its first write and its next one."""
        tests: dict[Term, list[Term]] = {}
        for place, event in events(items):
            for depth, loop in enumerate(place.around):
                if self.output.touches[event.tag].kind in (self.setter, "enter"):
                    tests.setdefault(loop.counter, []).extend(self._behind(event, place.around, depth))
        found: Guesses = {}
        for loop in loops(followed):
            for phi in (phi for phi in loop.phis if phi.variable is _FLAG):
                trips = [e.TRUE, e.ge(loop.turn, 1), e.not_(loop.going), self.is_done(phi.entry)]
                cases = list(dict.fromkeys([*trips, *tests.get(loop.counter, ())]))[:_MOST_GUESSES]
                found[loop.counter] = [e.implies(case, self.is_done(phi.head)) for case in cases]
        return found

    def _corner(self, origin: Sequence[Term], position: Term) -> list[Term]:
        rows = [position // place for place in self.places]
        return [origin[axis] + (row % self.output.block[axis] if axis else row) for axis, row in enumerate(rows)]

    def _behind(self, event: Event, around: Sequence[LoopSummary], depth: int) -> Iterator[Term]:
        loop, (origin, points) = around[depth], self._parts(event)
        lows, highs = (self._corner(origin, end) for end in points.span())

        def first(term: Term, start: int) -> Term:
            for inner in reversed(around[start:]):
                term = inner.at_entry()(term)
            return term

        def varies(term: Term, among: Sequence[LoopSummary]) -> bool:
            return any(e.mentions(term, each.own()) for each in among)

        axes = list(zip(self.element, lows, highs))
        fixed = [e.between(low, at, high) for at, low, high in axes if not varies(low + high, around[depth:])]
        now = e.Substitution({loop.counter: loop.turn})
        yield from (e.and_(when, *fixed) for when in (e.ge(loop.turn, 1), e.not_(loop.going)))
        for at, low, _ in axes:
            if not varies(low, [loop]):
                continue
            outer = [(level, each) for level, each in enumerate(around[:depth]) if varies(low, [each])]
            caps = [e.lt(at, each.at_next()(first(low, level + 1))) for level, each in outer[-1:]]
            reached = [e.ge(at, first(low, depth)), e.lt(at, now(first(low, depth + 1)))]
            for cap, sides in product([e.TRUE, *caps], (fixed, [])):
                yield e.and_(*reached, cap, *sides)
        if self.output.touches[event.tag].kind == "enter":
            yield from (e.not_(test) for test in fixed)


class Pending(Written):
    """The flag says that the window is on the element's block, and has not written it yet."""

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.setter = "write"

    def is_done(self, flag: Term) -> Term:
        return e.not_(flag)

    def step(self, kind: str, event: Event, flag: Term) -> tuple[Term, Term]:
        if kind == "write":
            return e.and_(flag, e.not_(self.holds(event, surely=True))), e.FALSE
        if kind == "enter":
            return self.holds(event, surely=False), e.truth(flag)
        return flag, e.and_(flag, self.holds(event, surely=False)) if kind == "read" else e.truth(flag)


class Followed(Obligations):
    def __init__(self, source: ProgramSlice, flag: Written, shows: Shows) -> None:
        super().__init__(Derived(source, flag.followed), source.statements, shows, lambda budget: ())
        self.source, self.flag = source, flag

    def strengthen(self, bracket: Bracket, budget: Budget) -> bool:
        guesses = self.flag.guesses(self.source.summary, self.items)
        self.lemmas = inductive(self.items, guesses, self.theory, budget)
        self.items = self.part.summary = knowing(self.items, self.lemmas)
        return any(self.lemmas.values())
