"""Ranges that hold only for the live cells of a table, as under `all(t[i] <= 512 for i in range(n))`.

Terms know one range for each table. So such a table gets a twin with the narrow range, whose cells are the table's own,
clamped. A read becomes `twin[x] if live(x) else t[x]`, which is equal, and simplification in context does the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Table, Term
from bounds.expr.term import BINDERS
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory
from bounds.solve.smt.quantifiers import Clause, clauses

_WIDE = 1 << 30  # a range that comes from a type
_MOST_TRIED = 4  # conditions for one table
_LARGEST_FORMULA = 3000  # nodes
Known = tuple[Term, ...]


def _place(axis: int) -> Term:
    return e.var(f"<live {axis}>")


class _TwinTable(Table):
    """It has its table's name, and so its values in a run, but its terms have keys of their own."""

    def __str__(self) -> str:
        return f"{self.name}, live"


class _Twin(NamedTuple):
    table: Term
    twin: Term
    live: Term  # over the place of a cell

    def is_live(self, index: Sequence[Term]) -> Term:
        return e.substitute(self.live, {_place(axis): at for axis, at in enumerate(index)})

    def read(self, index: Sequence[Term]) -> Term:
        return e.ite(self.is_live(index), e.cell(self.twin, index), e.cell(self.table, index))


class LiveCells:
    """`theory` has the given facts, and `facts` also has them over the twins."""

    def __init__(self, facts: Sequence[Term]) -> None:
        self.theory, self._budget = Theory(facts), Budget(limits.LIVE_RANGES)
        self._twins: dict[Term, _Twin] = {}
        for table, guesses in _conditions(facts).items():
            widest = sorted(guesses, key=lambda live: -sum(self._proves(live, (other,)) for other in guesses))
            found = (_Twin(table, twin.term, live) for live in widest if (twin := self._narrowed(table, live)))
            self._twins |= {each.table: each for each in islice(found, 1)}
        self._tables = {each.twin: each for each in self._twins.values()}
        self.restated = e.Rewrite(self._restated) if self._twins else None
        again = [self._in_context(fact, (), self._twins, self._narrow_read) for fact in facts if self._twins]
        self.facts = list(dict.fromkeys([*facts, *[part for fact in again for part in e.conjuncts(fact)]]))

    def _narrowed(self, table: Term, live: Term) -> Table | None:
        read = e.cell(table, [_place(axis) for axis in range(len(table.data.shape))])
        prover = Prover(self.theory, self._budget, [live, *self.theory.matcher.instances(read, {})])
        hi, lo = (prover.maximum(read * sign, work=limits.QUICK_CHECK) * sign for sign in (1, -1))
        is_narrower = lo <= hi and (hi < _WIDE <= table.hi or table.lo <= -_WIDE < lo)
        if not is_narrower:
            return None
        own = table.data
        lows, highs = ([max(lo, min(limit, hi)) for limit in limits] for limits in (own.lows or (), own.highs or ()))
        return _TwinTable(own.name, own.shape, lo, hi, (lows, highs) if lows else None)

    def _restated(self, term: Term, args: Sequence[Term]) -> Term:
        is_read = term.op == "cell" and args[0] in self._twins
        return self._twins[args[0]].read(args[1:]) if is_read else e.rebuild(term, args)

    def _proves(self, claim: Term, known: Known) -> bool:
        return Prover(self.theory, Budget(limits.LIVE_RANGES), known).proves(claim, work=limits.TINY_CHECK)

    def _narrow_read(self, table: Term, index: Sequence[Term], known: Known) -> Term:
        each = self._twins[table]
        return e.cell(each.twin, index) if self._proves(each.is_live(index), known) else each.read(index)

    def _real_read(self, twin: Term, index: Sequence[Term], known: Known) -> Term:
        each = self._tables[twin]
        read = e.cell(each.table, index)
        return read if self._proves(each.is_live(index), known) else _clamped(read, twin)

    def real(self, formula: Term | None, known: Known = ()) -> Term | None:
        """A formula over the tables themselves, as users need it. It is equal wherever `known` holds."""
        if formula is None or not self._tables or not e.mentions(formula, self._tables):
            return formula
        if e.size(formula) > _LARGEST_FORMULA:
            return None
        return self._in_context(formula, known, self._tables, self._real_read)

    def limits(self, table: Table) -> bool:
        """Whether the facts put an upper limit on its live cells."""
        return table.term in self._twins and self._twins[table.term].twin.hi < _WIDE

    def guessed(self, term: Term) -> Term:
        """With each table in place of its twin, which serves only to look for inputs."""
        return e.substitute(term, {twin: each.table for twin, each in self._tables.items()})

    def _in_context(
        self, root: Term, outer: Known, tables: dict[Term, _Twin], change: Callable[[Term, Sequence[Term], Known], Term]
    ) -> Term:
        """Changes each read of the tables, given the tests and ranges around it."""

        @cache
        def visit(term: Term, known: Known) -> Term:
            if not e.mentions(term, tables):
                return term
            if term.op == "cell":
                index = [visit(at, known) for at in term.args[1:]]
                return change(term.args[0], index, known) if term.args[0] in tables else e.cell(term.args[0], index)
            if term.op == "ite":
                test = visit(term.args[0], known)
                return e.ite(test, visit(term.args[1], (*known, test)), visit(term.args[2], (*known, e.not_(test))))
            if term.op == "and":
                free = [part for part in term.args if not e.mentions(part, tables)]
                return e.and_(*[visit(part, (*known, *free)) for part in term.args])
            if term.op in BINDERS:
                count, at = visit(term.args[2], known), e.var(f"<live in {len(known)}>", 0, term.args[1].hi)
                body = visit(e.instantiate(term, at), (*known, e.lt(at, count)))
                return (e.sum_over if term.op == "sum" else e.for_all)(at, count, body)
            return e.rebuild(term, [visit(arg, known) for arg in term.args])

        return visit(root, tuple(fact for fact in outer if not e.mentions(fact, tables)))


def _clamped(read: Term, twin: Term) -> Term:
    read = read if twin.lo == -e.INF else e.maximum(read, int(twin.lo))
    return read if twin.hi == e.INF else e.minimum(read, int(twin.hi))


def _conditions(facts: Sequence[Term]) -> dict[Term, list[Term]]:
    """By table, guesses at which of its cells are live. The range is proved for any of them."""
    found: dict[Term, dict[Term, None]] = {}
    for clause in (clause for fact in facts for clause in clauses(fact) if clause.variables):
        reads = [part for part in e.walk([clause.body]) if part.op == "cell" and part.hi - part.lo >= _WIDE]
        for table in dict.fromkeys(read.args[0] for read in reads):
            if (live := _covered(clause, [read for read in reads if read.args[0] is table])) is not None:
                found.setdefault(table, {})[live] = None
    return {table: list(guesses)[:_MOST_TRIED] for table, guesses in found.items()}


def _covered(clause: Clause, reads: Sequence[Term]) -> Term | None:
    """The cells from the first to the last that a clause speaks of, if an input says how many those are."""
    moving = [
        (read, axis) for read in reads for axis, at in enumerate(read.args[1:]) if e.mentions(at, clause.variables[:1])
    ]
    variable, count = clause.variables[0], clause.counts[0]
    offsets = sorted({read.args[axis + 1] - variable for read, axis in moving}, key=lambda offset: e.parts(offset)[1])
    tests = [
        test for test in e.conjuncts(clause.guard) if test.op == "le" and not e.mentions(test, clause.variables[1:])
    ]
    if not moving or any(e.mentions(offset, clause.variables) for offset in offsets) or not e.leaves(count, *tests):
        return None
    read, place = moving[0][0], _place(moving[0][1])
    first, last = place - offsets[0], place - offsets[-1]
    ends = [
        e.substitute(it, {variable: last if e.parts(it.args[0])[0].get(variable, 0) > 0 else first}) for it in tests
    ]
    live = e.and_(e.ge(first, 0), e.lt(last, count), *ends)
    inside = e.contains(read.args[0].data.shape, [_place(axis) for axis in range(len(read.args) - 1)])
    return None if e.mentions(live, read.args[:1]) else e.and_(live, inside)
