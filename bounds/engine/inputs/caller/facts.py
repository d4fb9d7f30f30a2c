"""What the caller's code says of the kernel's tables, under what is assumed of its arguments."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.engine.inputs.caller.estimates import Array, Estimates, position
from bounds.engine.inputs.caller.link import Link
from bounds.engine.inputs.caller.terms import Held, Terms, every_cell, flat, is_cheap
from bounds.engine.inputs.ranges import Contradiction, Ranges, narrowed, with_ranges
from bounds.expr import Table, Term
from bounds.expr.printing import printable
from bounds.expr.term import BINDERS
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size

_LARGEST_INLINED, _FEW_CELLS, _MOST_INCREMENTS = 80, 8, 4096


class Derived(Table):
    """A table that the caller computes from its `roots`. A short term for its cells is read in its place."""

    def __init__(self, table: Table, link: Link, roots: Sequence[Table], inlined: Array | None) -> None:
        cells = None if table.lows is None or table.highs is None else (table.lows, table.highs)
        super().__init__(table.name, table.shape, table.lo, table.hi, cells)
        self.link, self.roots, self.inlined = link, roots, inlined

    def at(self, position: Term) -> Term:
        return super().at(position) if self.inlined is None else self.inlined.at(position)


def roots_of(tables: Iterable[Table]) -> list[Table]:
    """With its roots in place of each table that the caller computes."""
    return list(dict.fromkeys(root for it in tables for root in (it.roots if isinstance(it, Derived) else [it])))


def read(state: Term, index: Sequence[Term]) -> Term:
    """A cell that exists."""
    table = state.data if state.op == "table" else None
    if isinstance(table, Derived) and table.inlined is not None:
        return table.inlined.at(e.position_of(table.shape, index))
    return e.cell(state, index)


def _inlining(term: Term, args: Sequence[Term]) -> Term:
    if term.op == "cell" and e.contains(e.table_of(args[0]).shape, args[1:]) is e.TRUE:
        return read(args[0], args[1:])
    return e.rebuild(term, args)


class CallerFacts:
    """`tables` and `facts` replace those that are given. Raises `Contradiction`.

    A table of which something is `assumed` is not inlined, since its ranges would be lost.
    """

    def __init__(
        self, link: Link, tables: Mapping[str, Table], facts: Sequence[Term], assumed: Collection[str]
    ) -> None:
        self._link, self._given = link, tables
        self._steps = link.described
        self._estimates = Estimates(facts, Budget(limits.CALLER_FACTS))
        held = [Held(tables[name], run) for name, run in link.sources.values()]
        self._terms = Terms(link.steps, held, self._steps.values(), self._estimates)
        self._arrays = {name: self._terms.arrays[at] for name, at in self._steps.items()}
        self._increments: dict[str, Array] = {}
        inlined = {name: self._arrays[name] for name in link.derived if name not in assumed and self._is_short(name)}
        found = {fact: name for name in self._steps if name not in inlined for fact in self._facts_of(name)}
        ranged = {name: self._ranged(name) for name in self._steps}
        narrower, restated = narrowed(list(map(_replacing(tables, ranged), [*facts, *found])))
        plain = {**tables, **ranged, **narrower}
        current = _replacing(tables, plain)
        self.tables = dict(plain)
        for name in link.derived:
            short = Array(current(inlined[name].cell), inlined[name].size) if name in inlined else None
            self.tables[name] = Derived(plain[name], link, [plain[root] for root in link.roots[name]], short)
        restated = list(map(e.Rewrite(_inlining), map(_replacing(plain, self.tables), restated)))
        if e.FALSE in restated:
            raise Contradiction
        self.facts = [fact for fact in dict.fromkeys(restated) if fact is not e.TRUE]
        self.implied = {fact for fact, name in zip(restated[len(facts) :], found.values()) if name in link.derived}
        self._current = _replacing(tables, self.tables)

    def _is_short(self, name: str) -> bool:
        cell = self._arrays[name].cell
        return name != "grid" and not self._terms.is_open(cell) and e.size(cell) <= _LARGEST_INLINED

    def _ranged(self, name: str) -> Table:
        table = self._given[name]
        lows, highs = Ranges().of(table)
        ranges = self._estimates.ranges(self._arrays[name]) if name != "grid" else self._axes()
        lows, highs = [max(a, b) for a, (b, _) in zip(lows, ranges)], [min(a, b) for a, (_, b) in zip(highs, ranges)]
        if any(lo > hi for lo, hi in zip(lows, highs)):
            raise Contradiction
        return with_ranges(table, lows, highs)

    def _axes(self) -> list[tuple[e.Limit, e.Limit]]:
        grid = self._arrays["grid"]
        return [self._estimates.ranges(Array(grid.at(axis), 1))[0] for axis in range(grid.size)]

    def _facts_of(self, name: str) -> Iterator[Term]:
        """Those that the solver finds easy, and that speak of no step's table."""
        table, array, terms = self._given[name], self._arrays[name], self._terms
        own, is_derived = flat(table), name in self._link.derived
        if len(table.shape) == 1 and name != "grid":
            yield from [own.rising()] * self._estimates.rises(array)
            if (increment := self._increment(array)) is not None:
                self._increments[name] = increment
                yield every_cell(table.size - 1, lambda at: e.eq(own.at(at + 1), own.at(at) + increment.at(at)))
        for at in range(table.size if table.size <= _FEW_CELLS else 1):
            cell = terms.closed(array.at(at), largest=_LARGEST_INLINED)
            if cell is not None and not any(part.op == "index" and part.data > 1 for part in e.walk([cell])):
                yield e.eq(own.at(at), cell)
        for step, cut in terms.cuts.items():
            if len(table.shape) == 1 and table.size == step.data.size and array.cell is flat(step.data).cell:
                said = [*cut.facts, *filter(is_cheap, cut.laws if is_derived and cut.increment is None else ())]
                renamed = (e.substitute(fact, {step: table.term}) for fact in said)
                yield from (fact for fact in renamed if not terms.is_open(fact))

    def _increment(self, array: Array) -> Array | None:
        """From each cell to the next, if that is a term without running sums. It is guessed away from the ends."""
        if not 2 <= array.size <= _MOST_INCREMENTS or not self._terms.is_open(array.cell):
            return None
        inner, at = e.var("inner", min(1, array.size - 2), max(1, array.size - 3)), position(array.size - 1)
        guess = _by_increments(array.at(inner + 1) - array.at(inner), self._running_sum)
        guess = e.substitute(guess, {inner: at})
        holds = not self._terms.is_open(guess) and self._estimates.proves(e.eq(array.at(at + 1) - array.at(at), guess))
        return Array(guess, array.size - 1) if holds else None

    def _running_sum(self, table: Term, at: Term) -> Term | None:
        terms = self._terms.cuts[table].increment if table in self._terms.cuts else None
        return None if terms is None else terms.at(at + 1)

    def in_arguments(self, formula: Term) -> Term:
        """The formula over the function's arguments, where that is short."""
        arrays = {self.tables[name].term: self._arrays[name] for name in self._link.derived}

        def increment(table: Term, at: Term) -> Term | None:
            known = self._increments.get(table.data.name) if table in arrays else None
            return known.at(at) if known is not None and at.lo >= 0 and at.hi < known.size else None

        if not e.mentions(formula, arrays):
            return formula
        closed = self._terms.closed(_by_increments(formula, increment), arrays, e.size(formula) + _LARGEST_INLINED)
        return formula if closed is None or not printable(closed) else self._current(closed)

    @cached_property
    def exactly(self) -> Term | None:
        """All that is known, written out cell by cell. None if that is long."""
        laws = [law for cut in self._terms.cuts.values() for law in (*cut.laws, *filter(is_cheap, cut.facts))]
        for name, array in self._arrays.items():
            laws.append(e.for_all(position(array.size), array.size, e.eq(flat(self._given[name]).cell, array.cell)))
        if sum(expanded_size(law) * e.size(law) for law in laws) > limits.CALLER_TERMS:
            return None

        def step(term: Term, args: Sequence[Term]) -> Term:
            return written_out(e.expand(term)) if term.op in BINDERS else e.rebuild(term, args)

        written_out = e.Rewrite(step, enters_binders=False)
        return self._current(e.and_(*map(written_out, laws)))


def _replacing(old: Mapping[str, Table], new: Mapping[str, Table]) -> e.Substitution:
    return e.Substitution({old[name].term: table.term for name, table in new.items() if table is not old[name]})


def _by_increments(term: Term, increment: Callable[[Term, Term], Term | None]) -> Term:
    """Where a term reads two neighbours in a table, the later is the earlier and an increment."""
    reads = [part for part in e.walk([term]) if part.op == "cell" and len(part.args) == 2]
    changes = {}
    for earlier in reads:
        table, at = earlier.args
        later = e.cell(table, [at + 1])
        if later in reads and earlier not in changes and (amount := increment(table, at)) is not None:
            changes[later] = earlier + amount
    return e.substitute(term, changes)
