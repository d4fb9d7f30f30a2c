"""The next row of a table that has work, as a table of its own. With it an invariant can look past empty rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.engine.learning.rows import ROW, first_row, of_any_row
from bounds.engine.loops.summary import Event, Item, LoopSummary, loops
from bounds.engine.loops.transitions import CONTROL, first_trips
from bounds.expr import Table, Term, Valuation
from bounds.expr.codegen import evaluator

_MOST_ROWS = 1 << 14
_MOST_TABLES = 3


class NextRows(Table):
    """A cell holds the first row from its own on, in strides, that passes the test; or else the number of rows."""

    def __init__(self, test: Term, stride: int, rows: int) -> None:
        super().__init__(f"next{test.key % 1000003}_{stride}", (rows,), 0, rows)
        self.test, self.stride = test, stride
        self.walks: dict[Term, tuple[Term, Term]] = {}  # by counter: the row of a trip, and the one after the last
        self.sources = {read.args[0] for read in _reads(test, ROW)}

    def passes(self, row: Term) -> Term:
        return e.substitute(self.test, {ROW: row})

    def of(self, row: Term) -> Term:
        return e.ite(e.lt(row, self.size), e.cell(self.term, [row]), self.size)

    def laws(self, index: Sequence[Term]) -> list[Term]:
        (row,), found = index, e.cell(self.term, index)
        defined = e.eq(found, e.ite(self.passes(row), row, self.of(row + self.stride)))
        follows = e.ge(found, row), e.or_(e.ge(found, self.size), self.passes(found))
        return [e.implies(e.contains(self.shape, index), e.and_(defined, *follows))]

    def contents(self, values: Valuation) -> list[int]:
        cells, passes = [self.size] * (self.size + self.stride), evaluator([self.test], [ROW])
        for row in reversed(range(self.size)):
            cells[row] = row if passes(values, row)[0] else cells[row + self.stride]
        return cells[: self.size]

    def make_empty(self, values: Valuation, row: int, found: int) -> None:
        """Repeats a row that has no work up to the next that is said to have some."""
        for source in self.sources:
            for at in range(row, min(found, self.size), self.stride):
                values.set(source.data, (), at, values.of(source.data)[row])

    def rows_in(self, term: Term) -> list[Term]:
        """The subscripts at which a term reads the tested tables, or this one."""
        reads = (part for part in e.walk([term]) if part.op == "cell" and len(part.args) == 2)
        rows = (read.args[1] for read in reads if read.args[0] in self.sources or read.args[0].data is self)
        return [row for row in dict.fromkeys(rows) if not e.mentions(row, [self.term])]

    def unreached(self, loop: LoopSummary) -> Iterator[list[Term]]:
        """A loop that looks for such a row passes none, and moves on unless it is at one."""
        for row in self.rows_in(e.and_(loop.going, *[e.truth(phi.next - phi.head) for phi in loop.scalars])):
            row = e.minimum(*[it for it in row.args if it.op != "const"]) if row.op == "min" else row  # kept in range
            if (first := loop.at_entry()(row)) is not row:
                yield [e.ne(self.of(row), self.of(first))]
                yield [e.ne(row, first + loop.turn * self.stride), e.not_(self.passes(row))]

    def looking_ahead(self, term: Term, row: Term) -> Term:
        """The term, for the next row with work in place of this one."""
        reads = [part for part in e.walk([term]) if part.op == "cell" and part.args[1:] == (row,)]
        return e.substitute(
            term, {it: e.cell(it.args[0], [self.of(row)]) for it in reads if it.args[0] is not self.term}
        )


def _reads(term: Term, variable: Term) -> list[Term]:
    return [part for part in e.walk([term]) if part.op == "cell" and e.mentions(part, [variable])]


def _first_events(loop: LoopSummary) -> list[Event]:
    return [event for event in first_trips(loop.body)[0] if event.tag != CONTROL]


def next_rows(items: Sequence[Item]) -> list[NextRows]:
    """For each loop and what it reads, the test that the most events are under."""
    found: dict[tuple[Term, int], NextRows] = {}
    for loop in (loop for loop in loops(items) if loop.counted and loop.phis):
        seen: set[frozenset[Term]] = set()
        for test, _ in Counter(it for event in _first_events(loop) for it in e.conjuncts(event.guard)).most_common():
            reads = _reads(test, loop.counter)
            if not reads or any(len(read.args) != 2 or len(read.args[0].data.shape) != 1 for read in reads):
                continue
            row, general = first_row(reads), of_any_row(test, reads)
            stride, rows = e.parts(row)[0].get(loop.counter, 0), min(read.args[0].data.size for read in reads)
            if stride > 0 and rows <= _MOST_ROWS and general is not None and frozenset(reads) not in seen:
                seen.add(frozenset(reads))
                table = found.setdefault((general, stride), NextRows(general, stride, rows))
                table.walks[loop.counter] = row, e.substitute(row, {loop.counter: loop.trips})
    return list(found.values())[:_MOST_TABLES]


def has_work_from(loop: LoopSummary, trip: Term, tables: Sequence[NextRows]) -> Term:
    """A guess at whether this trip of a loop, or a later one, comes to an event."""
    at = e.Substitution({loop.counter: trip})
    for table in (table for table in tables if loop.counter in table.walks):
        row, end = table.walks[loop.counter]
        return e.lt(table.of(at(row)), end)
    going = e.lt(trip, loop.trips) if loop.counted else loop.going
    return e.and_(going, e.or_(*[at(event.guard) for event in _first_events(loop)]))
