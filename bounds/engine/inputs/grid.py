"""The bounds of a dynamic grid that follow from the rest of an input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.tables import Inputs
from bounds.expr import Term, Valuation
from bounds.expr.codegen import evaluator


class _Equation(NamedTuple):
    axis: int
    applies: Term
    value: Term


def defined_grid(inputs: Inputs, values: Valuation) -> list[int]:
    """An axis that the assumptions leave open is 0."""
    table = inputs.tables["grid"]
    ranges = [table.cell_range(axis) for axis in range(table.size)]
    grid = [int(lo) if lo == hi else 0 for lo, hi in ranges]
    unknown = {axis for axis, (lo, hi) in enumerate(ranges) if lo != hi}
    equations = [each for fact in inputs.at_entry for each in _equations(fact.condition, e.TRUE)]
    for _ in range(len(unknown)):  # one axis may be defined by another
        for axis, applies, value in equations:
            if axis in unknown and unknown.isdisjoint(_axes_in(applies, value).values()):
                holds, bound = evaluator([applies, value])(Valuation({**values.cells, "grid": grid}))
                if holds:
                    grid[axis] = bound
                    unknown.remove(axis)
    return grid


def _axes_in(*terms: Term) -> dict[Term, int]:
    cells = (part for part in e.walk(terms) if part.op == "cell" and e.table_of(part.args[0]).name == "grid")
    return {cell: cell.args[1].data for cell in cells if cell.args[1].op == "const"}


def _equations(condition: Term, applies: Term) -> Iterator[_Equation]:
    if condition.op == "and":
        for part in condition.args:
            yield from _equations(part, applies)
    elif condition.op == "not" and condition.args[0].op == "and":  # a disjunction
        denied = condition.args[0].args
        for part in denied:
            yield from _equations(e.not_(part), e.and_(applies, *[other for other in denied if other is not part]))
    elif condition.op == "eq":
        difference = condition.args[0]
        factors = e.parts(difference)[0]
        for cell, axis in _axes_in(difference).items():
            if factor := factors.get(cell, 0):  # if it does not divide, the check of the assumptions says so
                rest = difference - cell * factor
                yield _Equation(axis, applies, (-rest if factor > 0 else rest) // abs(factor))
