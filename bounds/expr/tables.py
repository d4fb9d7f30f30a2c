"""Tables of integers: the inputs of a kernel, and the memory that it writes.

A `table` term names a table, `write` and `either` build later states of it, and `cell` reads one. Reads look through
writes at once, so only plain tables appear inside integer terms. A scalar input is a table of rank 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from bounds.expr.division import wrap
from bounds.expr.linear import total
from bounds.expr.logic import and_, between, eq, ite
from bounds.expr.term import FALSE, INF, TRUE, Limit, Term, node, walk

Index = Sequence[Term]


class Table:
    """A name, a shape and what is known of each cell's range.

    A value that is produced anew each time an op runs has one table for all its *instances*: its cells take the
    iteration numbers of the enclosing loops as extra leading subscripts.
    """

    __slots__ = ("_hulls", "hi", "highs", "lo", "lows", "name", "shape")
    lows: Sequence[Limit] | None
    highs: Sequence[Limit] | None

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...] = (),
        lo: Limit = -INF,
        hi: Limit = INF,
        cells: tuple[Sequence[Limit], Sequence[Limit]] | None = None,
    ) -> None:
        self.name, self.shape = name, shape
        self.lows, self.highs = cells or (None, None)
        self.lo, self.hi = (min(cells[0], default=lo), max(cells[1], default=hi)) if cells else (lo, hi)
        self._hulls: dict[tuple[range, ...], tuple[Limit, Limit]] = {}

    def __str__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def term(self) -> Term:
        return node("table", (), self, self.lo, self.hi)

    @property
    def filler(self) -> int:
        """What a cell outside the shape reads as, so that `cell` is total."""
        return int(max(self.lo, min(0, self.hi)))

    def position(self, index: Sequence[int]) -> int | None:
        """The row-major position of a cell, or None outside the shape."""
        flat = 0
        for at, extent in zip(index, self.shape):
            if not 0 <= at < extent:
                return None
            flat = flat * extent + at
        return flat

    def index(self, position: int) -> tuple[int, ...]:
        index = []
        for extent in reversed(self.shape):
            position, at = divmod(position, extent)
            index.append(at)
        return tuple(reversed(index))

    def at(self, position: Term) -> Term:
        """The cell at a row-major position, which must exist."""
        return cell(self.term, digits(position, self.shape))

    def laws(self, index: Index) -> list[Term]:
        """What holds of a cell, if the table is no input but is defined by others."""
        return []

    def cell_range(self, position: int) -> tuple[Limit, Limit]:
        if self.lows is None or self.highs is None:
            return self.lo, self.hi
        return self.lows[position], self.highs[position]

    def hull(self, index: Index) -> tuple[Limit, Limit]:
        """The range of all the cells that the subscripts can select."""
        if self.lows is None or contains(self.shape, index) is not TRUE:
            return self.lo, self.hi
        box = tuple(range(int(at.lo), int(at.hi) + 1) for at in index)
        if box not in self._hulls:
            ranges = [self.cell_range(self.position(point) or 0) for point in product(*box)]
            self._hulls[box] = min(lo for lo, _ in ranges), max(hi for _, hi in ranges)
        return self._hulls[box]


def contains(shape: Sequence[int], index: Index) -> Term:
    return and_(*[between(0, at, extent - 1) for at, extent in zip(index, shape)])


def digits(position: Term, shape: Sequence[int]) -> list[Term]:
    """The index of a row-major position."""
    rows = [position // prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [row % shape[axis] if axis else row for axis, row in enumerate(rows)]


def position_of(shape: Sequence[int], index: Index) -> Term:
    return total(at * prod(shape[axis + 1 :]) for axis, at in enumerate(index))


def table_of(state: Term) -> Table:
    while state.op not in ("table", "part"):
        state = state.args[-1] if state.op == "either" else state.args[0]
    table: Table = state.data
    return table


def subscripts(read: Term) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """The instance and the index of a `cell` term."""
    split = len(read.args) - len(read.args[0].data.shape)
    return read.args[1:split], read.args[split:]


def instance(table: Term, iteration: Index) -> Term:
    """One instance of a table, as a state that can be read and written."""
    return node("instance", (table, *iteration), None, table.lo, table.hi) if iteration else table


def write(state: Term, index: Index, value: Term) -> Term:
    if state.op == "write" and state.args[2:] == tuple(index):
        state = state.args[0]
    return node("write", (state, value, *index), None, min(state.lo, value.lo), max(state.hi, value.hi))


def either(condition: Term, then: Term, otherwise: Term) -> Term:
    """`ite` for the states of a table."""
    if condition.op == "const" or then is otherwise:
        return then if condition is TRUE else otherwise
    return node("either", (condition, then, otherwise), None, min(then.lo, otherwise.lo), max(then.hi, otherwise.hi))


def overlay(state: Term, fresh: Term, start: Term, end: Term) -> Term:
    """`state`, with the cells from row-major position `start` up to `end` taken from `fresh`."""
    if start.hi <= 0 and end.lo >= table_of(fresh).size:
        return fresh
    return node("overlay", (state, fresh, start, end), None, min(state.lo, fresh.lo), max(state.hi, fresh.hi))


def part_of(like: Table, source: Term, start: Term, base: Term, *steps: Term) -> Term:
    """A state with the shape and type of `like`, whose cells from position `start` on are cells of the table `source`.

    They are taken from position `base` on. `steps` has a count and a stride for each level, outermost first; the
    counts are constants, and the first sets no limit. A cell that this does not place in `source` must not be used.
    """
    lo, hi = (source.lo, source.hi) if like.lo <= source.lo and source.hi <= like.hi else (like.lo, like.hi)
    return node("part", (source, start, base, *steps), like, lo, hi)


def _cell_of_part(part: Term, index: Index) -> Term:
    (source, start, base, *steps), like = part.args, part.data
    places = digits(position_of(like.shape, index) - start, [count.data for count in steps[::2]])
    found: Term = source.data.at(base + total(place * stride for place, stride in zip(places, steps[1::2])))
    if like.lo <= source.lo and source.hi <= like.hi:
        return found
    return wrap(found, (like.hi - like.lo).bit_length()) if like.lo < 0 else found % (like.hi + 1)


def is_state(term: Term) -> bool:
    return term.op in ("table", "instance", "write", "overlay", "either", "part")


def cell(state: Term, index: Index = ()) -> Term:
    if state.op in ("table", "instance"):
        table = state if state.op == "table" else state.args[0]
        lo, hi = table.data.hull(index[len(index) - len(table.data.shape) :])
        return node("cell", (table, *state.args[1:], *index), None, lo, hi)
    if state.op == "part":
        return _cell_of_part(state, index)
    hits: dict[Term, Term] = {}

    def earlier(part: Term) -> tuple[Term, ...]:
        if part.op == "overlay":
            hits[part] = between(part.args[2], position_of(table_of(part).shape, index), part.args[3] - 1)
            return part.args[1:2] if hits[part] is TRUE else part.args[:2]
        if part.op != "write":
            return part.args[1:] if part.op == "either" else ()
        hits[part] = and_(*map(eq, part.args[2:], index))
        return () if hits[part] is TRUE else part.args[:1]

    values: dict[Term, Term] = {}
    for part in walk([state], children=earlier):
        if part.op == "either":
            values[part] = ite(part.args[0], values[part.args[1]], values[part.args[2]])
        elif part.op == "overlay":
            values[part] = ite(hits[part], values[part.args[1]], values.get(part.args[0], FALSE))
        elif part.op == "write":
            values[part] = ite(hits[part], part.args[1], values.get(part.args[0], FALSE))
        else:
            values[part] = cell(part, index)
    return values[state]
