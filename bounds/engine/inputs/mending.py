"""Repairs for the facts that ranges cannot express: cells that an equation defines, and cells that must differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.ranges import MOST_INSTANCES
from bounds.expr import Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.solve.smt.quantifiers import Clause


class Definition(NamedTuple):
    """Cells that an equation gives in terms of others, as a dynamic grid's bound or a running total."""

    table: Table
    instances: int
    compute: Callable[..., list[int]]  # from an input and an instance: whether it applies, the value, and the index
    only_cell: int | None

    def apply(self, values: Valuation) -> None:
        cells = values.cells[self.table.name] = list(values.of(self.table))
        for instance in range(self.instances):
            applies, value, *index = self.compute(values, instance)
            if applies and (at := self.table.position(index)) is not None:
                lo, hi = self.table.cell_range(at)
                cells[at] = int(max(lo, min(value, hi)))


def definitions(clauses: Sequence[Clause]) -> Iterator[Definition]:
    for clause in (it for it in clauses if it.body.op == "eq" and len(it.variables) < 2):
        value, count = clause.body.args[0], clause.counts[0] if clause.counts else e.ONE
        atoms = e.parts(value)[0]
        reads = [atom for atom in atoms if atom.op == "cell" and not e.leaves(*atom.args[1:])]
        others = [atom for atom in atoms if atom not in reads]
        reads = [it for it in reads if abs(atoms[it]) == 1 and it.args[0] not in e.leaves(*others, clause.guard, count)]
        if not clause.variables:
            reads = [it for it in reads if not e.mentions(value - it * atoms[it], it.args[:1])]
        if reads and count.hi <= MOST_INSTANCES and (not clause.variables or e.leaves(*others)):
            read = min(reads, key=_preference)
            variable, table = (*clause.variables, e.var("instance"))[0], read.args[0].data
            applies = e.and_(clause.guard, *[e.lt(variable, count)] * bool(clause.variables))
            compute = evaluator([applies, read - value * atoms[read], *read.args[1:]], [variable])
            only_cell = None if clause.variables else table.position([at.data for at in read.args[1:]])
            yield Definition(table, int(count.hi), compute, only_cell)


def _preference(read: Term) -> tuple[bool, int]:
    return read.args[0].data.name != "grid", -sum(e.parts(at)[1] for at in read.args[1:] if at.op != "const")


def made_distinct(table: Table, cells: Sequence[int]) -> list[int]:
    """Each repeat takes the next value that is free."""
    taken, seen, start = set(cells), set[int](), int(max(table.lo, min(0, table.hi)))
    onward = range(start, int(min(table.hi + 1, start + 2 * table.size)))
    back = range(start - 1, int(max(table.lo, start - 2 * table.size)) - 1, -1)
    free, result = (value for value in chain(onward, back) if value not in taken), []
    for at, value in enumerate(cells):
        lo, hi = table.cell_range(at)
        result.append(int(max(lo, min(next(free, value), hi))) if value in seen else value)
        seen.add(value)
    return result
