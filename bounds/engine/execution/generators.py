"""Inputs for large tables under rules that a search rarely meets, such as that slices are disjoint and in order.

Each row of a table is `a + b * i` below some length, so the solver looks for a few numbers and not for every cell.
It sees only the instances of the facts that earlier inputs broke.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from math import prod

from bounds import expr as e
from bounds.engine.inputs.checking import broken_instances
from bounds.engine.inputs.repair import Legality, clamped
from bounds.expr import Table, Term, Valuation
from bounds.expr.term import BINDERS
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided

LARGE = 32  # cells
_MOST_ROWS, _MOST_WRITTEN_OUT, _MOST_ROUNDS, _INSTANCES_AT_ONCE = 8, 4096, 24, 3


class _Generator:
    """A table that is as long as the longest length, or one longer, has `unused` cells at the end of each row."""

    def __init__(self, table: Table, longest: int, unused: int) -> None:
        rows = table.shape[0] if table.shape[1:] and table.shape[0] <= _MOST_ROWS else 1
        self.table, self.width = table, table.size // rows
        self.length = self.width - unused * (self.width - longest in (0, 1))
        self.rows = [[e.var(f"{table.name} {what} {row}") for what in ("start", "step")] for row in range(rows)]

    def at(self, position: Term) -> Term:
        row, column = position // self.width, position % self.width
        value = e.total(e.ite(e.eq(row, n), a + b * column, 0) for n, (a, b) in enumerate(self.rows))
        return e.ite(e.lt(column, self.length), value, self.table.filler)

    def cells(self, model: Model) -> list[int]:
        rows = [(model(a), model(b)) for a, b in self.rows]
        return [a + b * at if at < self.length else self.table.filler for a, b in rows for at in range(self.width)]

    def in_range(self, position: int) -> Term:
        lo, hi = clamped(Table("", (2,), *self.table.cell_range(position)), (-(1 << 63), 1 << 63))
        return e.between(lo, self.at(e.const(position)), hi)


def generated(
    legality: Legality, tables: Sequence[Table], wanted: Term | None, base: Valuation, budget: Budget
) -> Iterator[Valuation | None]:
    """Legal inputs on which `wanted` is high, or else the tables' cells, for ever longer lengths."""
    lengths = [length for length in legality.lengths if length.hi <= _MOST_WRITTEN_OUT]
    length = max(lengths, key=lambda length: length.hi, default=e.ZERO)
    longest = int(length.hi)
    for count in sorted({longest, *[1 << bits for bits in range(3, longest.bit_length())]}):
        generators = {it.term: _Generator(it, longest, longest - count) for it in tables if it.size >= LARGE}
        with suppress(Undecided):
            yield _solved(legality, generators, {length: e.const(count)}, wanted, base, budget)


def _solved(
    legality: Legality,
    generators: dict[Term, _Generator],
    fixed: dict[Term, Term],
    wanted: Term | None,
    base: Valuation,
    budget: Budget,
) -> Valuation | None:
    def step(term: Term, args: Sequence[Term]) -> Term:
        if term.op == "cell" and args[0] in generators and not e.subscripts(term)[0]:
            shape = args[0].data.shape
            return generators[args[0]].at(e.total(at * prod(shape[n:]) for n, at in enumerate(args[1:], 1)))
        return put(e.expand(term)) if term.op in BINDERS else e.rebuild(term, args)

    def written_out(terms: Iterable[Term]) -> list[Term]:
        return [put(it) for it in map(e.Substitution(fixed), terms) if expanded_size(it) <= _MOST_WRITTEN_OUT]

    put = e.Rewrite(step, enters_binders=False)
    ends = [it.at(e.const(at)) for it in generators.values() for at in range(it.length - 1, it.table.size, it.width)]
    goal = [*written_out([wanted] if wanted is not None else []), e.total(ends)][0]
    prover = Prover(Theory(()), budget, map(e.eq, fixed, fixed.values()))
    prover.add(
        *written_out(fact for fact in legality.facts if fact.op != "all" and expanded_size(fact) <= _MOST_WRITTEN_OUT)
    )
    for each in generators.values():
        prover.add(
            *[each.in_range(at + row) for row in range(0, each.table.size, each.width) for at in (0, each.length - 1)]
        )
    for _ in range(_MOST_ROUNDS):
        models: list[Model] = []
        prover.maximum(goal, found=models.append, work=limits.QUICK_CHECK)
        if not models:
            return None
        values, _ = legality.from_model(models[0], base)
        values.cells |= {it.table.name: clamped(it.table, it.cells(models[0])) for it in generators.values()}
        budget.spend(4 * legality.check_work)
        if not (broken := legality.broken(values)):
            return values
        instances = written_out(it for clause in broken for it in broken_instances(clause, values, _INSTANCES_AT_ONCE))
        if not set(instances) - set(prover.conditions):
            return legality.repaired(values)
        prover.add(*instances)
    return None
