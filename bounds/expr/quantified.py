"""Statements about many cells of a table at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from bounds.errors import InputError
from bounds.expr.linear import combine
from bounds.expr.logic import and_, eq, ge, ite, ne, or_
from bounds.expr.rewrite import Rewrite, expand, for_all, rebuild, substitute, sum_over
from bounds.expr.tables import Table, cell, digits, table_of
from bounds.expr.term import BINDERS, FALSE, TRUE, ZERO, Term, const, leaves, mentions, var, walk

LONGEST_FREE_RANGE = 1 << 24
_MOST_WRITTEN_OUT = 4096
_WIDEST_EXTREME = 12  # `minimum` compares its operands pairwise


class View(NamedTuple):
    """A table with its first subscripts chosen."""

    name: str
    table: Term
    chosen: tuple[Term, ...] = ()
    exists: Term = TRUE  # where it does not, cells read as 0

    @property
    def shape(self) -> tuple[int, ...]:
        return table_of(self.table).shape[len(self.chosen) :]

    def read(self, index: Sequence[Term] = ()) -> Term:
        if self.exists is FALSE:
            return ZERO
        return ite(self.exists, cell(self.table, (*self.chosen, *index)), ZERO)

    def at(self, position: Term) -> Term:
        """The cell at a row-major position."""
        return self.read(digits(position, self.shape))

    def fold(self, op: str, body: Callable[[Term], Term]) -> Term:
        """The `sum` or `all` of a function of each cell."""
        index = [var(f"<axis {axis}>", 0, extent - 1) for axis, extent in enumerate(self.shape)]
        result = body(self.read(index))
        for variable, extent in zip(reversed(index), reversed(self.shape)):
            result = (sum_over if op == "sum" else for_all)(variable, extent, result)
        return result


def distinct(view: View) -> Term:
    size = prod(view.shape)
    if size < 2:
        return TRUE
    first, second = var("<first>", 0, size - 1), var("<second>", 0, size - 1)
    return for_all(first, size, for_all(second, size, or_(ge(first, second), ne(view.at(first), view.at(second)))))


def distinct_table(term: Term) -> Term | None:
    """The table `t` if the term is `distinct(t)`."""
    if term.op != "all" or len(mentioned := leaves(term)) != 1 or mentioned[0].op != "table":
        return None
    return mentioned[0] if term is distinct(View("", mentioned[0])) else None


def extreme(pick: Callable[..., Term], values: Sequence[Term]) -> Term:
    """The minimum or maximum of many values, in linear time."""
    while len(values) > _WIDEST_EXTREME:
        values = [pick(*values[at : at + _WIDEST_EXTREME]) for at in range(0, len(values), _WIDEST_EXTREME)]
    return pick(*values)


def with_cells(root: Term, known: Mapping[Table, Sequence[int]]) -> Term:
    """The term without some tables, whose cells are known. A sum that reads one by its variable is written out."""
    tables = {table.term for table in known}

    def step(term: Term, args: Sequence[Term]) -> Term:
        if term.op == "cell" and args[0] in tables:
            table, index = args[0].data, args[len(args) - len(args[0].data.shape) :]
            if all(at.op == "const" for at in index):
                position = table.position([at.data for at in index])
                return const(table.filler if position is None else known[table][position])
            if not any(part.op == "index" for part in walk(index)):
                hits = (and_(*map(eq, index, table.index(at))) for at in range(table.size))
                return combine(zip(hits, [value - table.filler for value in known[table]]), table.filler)
        return rebuild(term, args)

    while mentions(root := Rewrite(step)(root), tables):
        outermost = next(part for part in reversed(list(walk([root]))) if part.op in BINDERS and mentions(part, tables))
        if outermost.args[2].hi > _MOST_WRITTEN_OUT:
            raise InputError(f"a table's values cannot be put into a sum of over {_MOST_WRITTEN_OUT} terms")
        root = substitute(root, {outermost: expand(outermost)})
    return root


def free_counts(variables: Sequence[Term], in_range: Term) -> dict[Term, int]:
    """For each variable, if one is found, a count at and past which `in_range` is false."""
    counts: dict[Term, int] = {}
    for variable in [*variables] * len(variables):  # one variable's count may limit another
        narrowed = {other: var(other.data, 0, count - 1) for other, count in counts.items()}

        def excludes(start: int, variable: Term = variable, narrowed: dict[Term, Term] = narrowed) -> bool:
            return substitute(in_range, {**narrowed, variable: var(variable.data, start)}) is FALSE

        low, high = 0, counts.get(variable, LONGEST_FREE_RANGE)
        if excludes(high):
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if excludes(middle) else (middle + 1, high)
            counts[variable] = high
    return counts
