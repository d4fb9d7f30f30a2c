"""Every legal input of a sliced program, where those are few. Running them all is then a proof."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product

from bounds import expr as e
from bounds.engine.slicing import flatten, tables_of, terms_of
from bounds.engine.world import World
from bounds.expr import Valuation
from bounds.model.program import Statement

_MOST_INPUTS = 256
_MOST_CELLS = 256


def every_input(world: World, statements: Sequence[Statement]) -> list[Valuation] | None:
    """None if there are many, or if some value from outside is drawn anew on each trip of a loop."""
    tables = world.legality.linked(tables_of(statements))
    if sum(table.size for table in tables) > _MOST_CELLS or world.doubtful:
        return None
    if len({table.name for table in tables}) < len(tables):  # a valuation could not tell them apart
        return None
    choices, count = [], 1.0
    for lo, hi in (table.cell_range(at) for table in tables for at in range(table.size)):
        if hi - lo >= _MOST_INPUTS or (count := count * (hi - lo + 1)) > _MOST_INPUTS:
            return None
        choices.append(range(int(lo), int(hi) + 1))
    for part in e.walk(term for statement in flatten(statements) for term in terms_of(statement)):
        if part.op == "instance" or (part.op == "cell" and e.subscripts(part)[0]):
            return None
    rest = world.start().cells
    inputs = (
        Valuation({**rest, **{table.name: list(islice(cells, table.size)) for table in tables}})
        for cells in map(iter, product(*choices))
    )
    return [values for values in inputs if world.legality.holds(values)]
