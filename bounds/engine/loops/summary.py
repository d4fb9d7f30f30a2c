"""Symbolic execution of a sliced program, with each loop body executed once for an arbitrary trip.

The summary is a tree of events, assumptions and loop summaries. Branches are gone: their conditions have become guards,
each relative to the loop around it. Every term is over the inputs, and the counters and state of loops.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.lowering.slicing import assigned, flatten
from bounds.expr import INF, Limit, Table, Term
from bounds.model.program import Assign, Assume, Assumption, Branch, Loop, Probe, Statement

_MOST_CELL_SLOTS = 64  # a table with more cells written in a loop is carried whole, with only its range known
_Piece = tuple[Term, tuple[Term, ...] | None, Term, Term]  # a variable, its cell, and a head and an exit for that


class Event(NamedTuple):
    tag: int
    guard: Term
    terms: tuple[Term, ...]


class Assumed(NamedTuple):
    """An assumption, which holds for what follows it."""

    condition: Term  # true where the guard is not
    guard: Term = e.TRUE
    origin: Assumption | str = ""


class Phi(NamedTuple):
    """A carried variable, as SSA's phi node: an integer, one cell of a table, or a whole table."""

    head: Term  # a variable: the value at the start of a trip
    entry: Term
    next: Term  # at the end of the trip
    exit: Term  # a variable: the value when the loop ends
    variable: Term  # of the scalar program
    cell: tuple[int, ...] = ()  # of that variable

    def changed(self, change: Callable[[Term], Term]) -> Phi:
        return Phi(
            change(self.head), change(self.entry), change(self.next), change(self.exit), self.variable, self.cell
        )


class LoopSummary(NamedTuple):
    """A loop. `counter` numbers the trip that runs. `turn` counts the trips done, so it can also reach `trips`."""

    guard: Term
    counter: Term
    turn: Term
    trips: Term  # a variable, unless the loop is `counted`
    going: Term  # over `turn` and the heads: whether another trip follows
    counted: bool
    phis: tuple[Phi, ...]
    body: list[Item]
    invariants: tuple[Term, ...]  # over `turn` and the heads
    source: Loop
    ends: bool = False  # whether it is proved to end, though it is not `counted`

    @property
    def endless(self) -> bool:
        """Whether a run may stay in it for ever."""
        return not self.counted and not self.ends

    @property
    def scalars(self) -> list[Phi]:
        return [phi for phi in self.phis if phi.head.op == "var"]

    def skipped(self) -> dict[Term, Term]:
        """The results if it makes no trip."""
        return {phi.exit: phi.entry for phi in self.phis} | ({} if self.counted else {self.trips: e.ZERO})

    def state(self, turn: Term, values: Sequence[Term]) -> dict[Term, Term]:
        return {self.turn: turn, self.counter: turn, **{phi.head: value for phi, value in zip(self.phis, values)}}

    def at_entry(self) -> e.Substitution:
        return e.Substitution(self.state(e.ZERO, [phi.entry for phi in self.phis]))

    def at_head(self) -> e.Substitution:
        return e.Substitution({self.turn: self.counter})

    def at_next(self) -> e.Substitution:
        return e.Substitution(self.state(self.counter + 1, [phi.next for phi in self.phis]))

    def at_exit(self) -> e.Substitution:
        return e.Substitution(self.state(self.trips, [phi.exit for phi in self.phis]))

    def inside(self) -> list[Term]:
        """What holds at the start of a trip."""
        return [self.guard, *map(self.at_head(), (self.going, *self.invariants))]

    def afterwards(self) -> Term:
        """What holds once the loop has ended or been skipped."""
        facts = list(map(self.at_exit(), (*self.invariants, *([] if self.counted else [e.not_(self.going)]))))
        return e.implies(self.guard, e.and_(*facts))

    def own(self) -> set[Term]:
        """The unknowns that exist only within the loop."""
        inner = {variable for item in self.body if isinstance(item, LoopSummary) for variable in item.results()}
        return {self.counter, self.turn, *[phi.head for phi in self.phis], *inner}

    def results(self) -> list[Term]:
        return [*[phi.exit for phi in self.phis], *([] if self.counted else [self.trips])]


Item = Event | Assumed | LoopSummary


def mapped(items: Sequence[Item], change: Callable[[Term], Term]) -> list[Item]:
    """The items with every term changed, and without those that can no longer run."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, Assumed):
            result.append(Assumed(change(item.condition), change(item.guard), item.origin))
        elif (guard := change(item.guard)) is e.FALSE:
            continue
        elif isinstance(item, Event):
            result.append(Event(item.tag, guard, tuple(map(change, item.terms))))
        else:
            phis = tuple(phi.changed(change) for phi in item.phis)
            invariants = tuple(fact for fact in map(change, item.invariants) if fact is not e.TRUE)
            item = item._replace(guard=guard, phis=phis, invariants=invariants, body=mapped(item.body, change))
            result.append(item._replace(trips=change(item.trips), going=change(item.going)))
    return result


def edited(items: Sequence[Item], edit: Callable[[Item], Item | None]) -> list[Item]:
    """The items, each replaced by what `edit` gives for it, or dropped. A loop's body is edited before the loop."""
    inner = (item._replace(body=edited(item.body, edit)) if isinstance(item, LoopSummary) else item for item in items)
    return [item for item in map(edit, inner) if item is not None]


def descendants(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if isinstance(item, LoopSummary):
            yield from descendants(item.body)


def loops(items: Sequence[Item]) -> list[LoopSummary]:
    return [item for item in descendants(items) if isinstance(item, LoopSummary)]


def all_terms(items: Sequence[Item]) -> list[Term]:
    found: list[Term] = []
    for item in descendants(items):
        if isinstance(item, LoopSummary):
            found += [item.guard, item.trips, item.going, *[term for s in item.phis for term in (s.entry, s.next)]]
        else:
            found += [item.guard, *item.terms] if isinstance(item, Event) else [item.condition]
    return found


def carried(items: Sequence[Item]) -> set[Term]:
    """The unknowns that stand for the state of loops."""
    return {leaf for loop in loops(items) for phi in loop.phis for leaf in (phi.head, phi.exit)}


def results(items: Sequence[Item]) -> set[Term]:
    return {result for loop in loops(items) for result in loop.results()}


def known_after(item: Item) -> Term:
    if isinstance(item, LoopSummary):
        return item.afterwards()
    return item.condition if isinstance(item, Assumed) else e.TRUE


class InContext(NamedTuple):
    """An item, what holds when control comes to it, and the loops around it, outermost first."""

    item: Item
    context: tuple[Term, ...]
    around: tuple[LoopSummary, ...]


def places(
    items: Sequence[Item], context: tuple[Term, ...] = (), around: tuple[LoopSummary, ...] = ()
) -> Iterator[InContext]:
    for item in items:
        yield InContext(item, context, around)
        if isinstance(item, LoopSummary):
            yield from places(item.body, (*context, *item.inside()), (*around, item))
        if (fact := known_after(item)) is not e.TRUE:
            context = (*context, fact)


def events(items: Sequence[Item]) -> list[tuple[InContext, Event]]:
    return [(place, place.item) for place in places(items) if isinstance(place.item, Event)]


def reaching(items: Sequence[Item], holds: dict[int, Term]) -> Term:
    """The condition that control reaches one of some events with its claim true; `holds` has the claims by `id`."""
    onward = e.FALSE
    for item in reversed(items):
        here = holds.get(id(item), e.FALSE)
        if isinstance(item, LoopSummary):
            here = e.and_(*item.inside(), reaching(item.body, holds))
        onward = e.or_(e.and_(item.guard, here) if isinstance(item, Event) else here, e.and_(known_after(item), onward))
    return onward


def summarise(statements: Sequence[Statement]) -> list[Item]:
    items: list[Item] = []
    _Executor(statements).block(statements, {}, e.TRUE, items)
    return items


class _Executor:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.count = 0
        self.ranges: dict[Term, tuple[Limit, Limit]] = {}  # a variable never leaves the hull of what it is assigned
        for statement in flatten(statements):
            for variable, value in statement.pairs if isinstance(statement, Assign) else ():
                value = value.args[1] if value.op in ("write", "overlay") else value
                lo, hi = self.ranges.get(variable, (INF, -INF))
                self.ranges[variable] = min(lo, value.lo), max(hi, value.hi)

    def block(self, statements: Sequence[Statement], values: dict[Term, Term], guard: Term, items: list[Item]) -> None:
        now = e.Substitution(values)
        for statement in statements:
            if isinstance(statement, Assign):
                changes = {variable: now(value) for variable, value in statement.pairs}
                stale = any(variable in now.done for variable in changes)
                values.update(changes)
                if stale:
                    now = e.Substitution(values)
                now.done.update(changes)
            elif isinstance(statement, Assume):
                items.append(Assumed(e.implies(guard, now(statement.condition)), guard, statement.origin))
            elif isinstance(statement, Probe):
                items.append(Event(statement.tag, guard, tuple(map(now, statement.terms))))
            elif isinstance(statement, Branch):
                if self._branch(statement, now(statement.condition), values, guard, items):
                    now = e.Substitution(values)
            elif isinstance(statement, Loop):
                self._loop(statement, values, guard, items)
                now = e.Substitution(values)

    def _branch(
        self, branch: Branch, condition: Term, values: dict[Term, Term], guard: Term, items: list[Item]
    ) -> bool:
        """Returns whether any variable changed."""
        ends = []
        for statements, taken in ((branch.then, condition), (branch.otherwise, e.not_(condition))):
            ends.append(dict(values) if statements else {})
            if statements and (inner := e.and_(guard, taken)) is not e.FALSE:
                self.block(statements, ends[-1], inner, items)
        changed = assigned([branch])
        for variable in changed:
            then, otherwise = (end.get(variable, values.get(variable)) for end in ends)
            if then is not None and otherwise is not None:
                values[variable] = (e.ite if variable.op == "var" else e.either)(condition, then, otherwise)
            else:  # it is only read where its branch was taken
                values[variable] = then if then is not None else otherwise if otherwise is not None else variable
        return bool(changed)

    def _loop(self, source: Loop, values: dict[Term, Term], guard: Term, items: list[Item]) -> None:
        self.count += 1
        name = f"{source.counter.data}/{self.count}"
        trips = e.var(f"trips {name}", 0) if source.trips is None else e.substitute(source.trips, values)
        counter = e.var(name, 0, min(trips.hi - 1, source.counter.hi))
        turn = counter if source.trips is None else e.var(f"turn {name}", 0, trips.hi)
        inside, after = {**values, source.counter: counter}, {}
        pieces: list[_Piece] = []
        for variable in assigned(source.body):
            if variable in values and variable is not source.counter:
                inside[variable], after[variable] = self._open(variable, values[variable], source, name, pieces)
        going = e.lt(turn, trips) if source.condition is None else e.substitute(source.condition, inside)
        body: list[Item] = []
        self.block(source.body, inside, e.TRUE, body)
        phis = []
        for variable, index, head, exit in pieces:
            entry, end = (
                state if index is None else e.cell(state, index) for state in (values[variable], inside[variable])
            )
            phis.append(Phi(head, entry, end, exit, variable, tuple(at.data for at in index or ())))
        items.append(
            LoopSummary(guard, counter, turn, trips, going, source.trips is not None, tuple(phis), body, (), source)
        )
        values.update(after)
        values[source.counter] = trips

    def _open(self, variable: Term, entry: Term, source: Loop, name: str, pieces: list[_Piece]) -> tuple[Term, Term]:
        """Unknowns for a variable's value at the head of a trip and at the exit."""
        lo, hi = self.ranges[variable]
        lo, hi, label = max(lo, variable.lo), min(hi, variable.hi), f"{variable.data} {name}"
        cells = None if variable.op == "var" else _cells_written(variable, source)
        if cells is None:
            head, exit = (
                e.var(f"{label} {when}", lo, hi)
                if variable.op == "var"
                else Table(f"{label} {when}", variable.data.shape, lo, hi).term
                for when in ("head", "exit")
            )
            pieces.append((variable, None, head, exit))
            return head, exit
        states = [entry, entry]
        for point in cells:
            index = tuple(map(e.const, point))
            head, exit = (e.var(f"{label} {point} {when}", lo, hi) for when in ("head", "exit"))
            pieces.append((variable, index, head, exit))
            states = [e.write(state, index, value) for state, value in zip(states, (head, exit))]
        return states[0], states[1]


def _cells_written(table: Term, source: Loop) -> list[tuple[int, ...]] | None:
    """The cells of a table that a loop may write, or None if they are too many to follow one by one."""
    cells: dict[tuple[int, ...], None] = {}
    for statement in flatten(source.body):
        for variable, value in statement.pairs if isinstance(statement, Assign) else ():
            if variable is table:
                if value.op != "write":
                    return None
                box = [
                    range(int(max(at.lo, 0)), int(min(at.hi + 1, n))) for at, n in zip(value.args[2:], table.data.shape)
                ]
                for point in product(*box):
                    cells[point] = None
                    if len(cells) > _MOST_CELL_SLOTS:
                        return None
    return sorted(cells)
