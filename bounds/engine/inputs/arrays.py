"""Which integer arrays in HBM keep a table. A DMA delivers the cells of those, and free values from any other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from bounds.engine.inputs.caller.link import operands
from bounds.engine.inputs.caller.steps import Step, cone
from bounds.engine.inputs.setup import Setup
from bounds.expr import Table


class Feeds(NamedTuple):
    tables: Mapping[str, Collection[str]] = {}  # by array, the tables of delivered data that DMAs fill from it
    unplaced: Collection[str] = ()  # arrays of which it is not known where some DMA puts each cell
    overlapped: Collection[str] = ()  # those whose parts may meet, so that free values for each need not be real

    def filled(self, arrays: Iterable[str]) -> set[str]:
        return {table for array in arrays for table in self.tables.get(array, ())}


def followed(
    arrays: Mapping[str, Table],
    setup: Setup,
    stated: Collection[str],
    own: Mapping[int, Table],
    feeds: Callable[[], Feeds],
) -> set[str]:
    """An array is followed if it is named, or comes from a parameter that is.

    So is one from the calling function for which free values would not be real, unless those are named. `feeds` takes a
    lowering, so it is asked only if need be.
    """
    caller, named = setup.caller, {*stated, *setup.given}
    steps = operands(caller, arrays)
    if not steps and named.isdisjoint(arrays):
        return set()
    fed, parameters = feeds(), {at for at, table in own.items() if table.name in named}
    placed = arrays.keys() & fed.tables.keys() - {*fed.unplaced}
    free = named | fed.filled(fed.tables.keys() - placed)
    found = {name for name in arrays if name in (named if name in {*steps, *placed} else stated)}
    for name, at in ((name, at) for name, at in steps.items() if name in placed):
        is_bound = name in fed.overlapped if name not in setup.computed else _says_more(caller.steps[at], arrays[name])
        is_open = setup.default_sld_value is None and free.isdisjoint(fed.tables[name])
        if parameters.intersection(cone(caller.steps, [at])) or (is_bound and is_open):
            found.add(name)
    # Or else a witness would give free values for a buffer that also gets an array's cells.
    while beside := {name for name in placed - found if not fed.filled(found).isdisjoint(fed.tables[name])}:
        found |= beside
    return found


def _says_more(step: Step, table: Table) -> bool:
    return step.op != "unknown" or table.lo < step.low or step.high < table.hi
