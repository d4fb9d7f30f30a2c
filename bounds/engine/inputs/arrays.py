"""Which integer arrays in HBM keep a table. A DMA delivers the cells of those, and free values from any other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from bounds.engine.inputs.caller.link import operands
from bounds.engine.inputs.caller.steps import cone
from bounds.engine.inputs.setup import Setup
from bounds.expr import Table

Feeds = Mapping[str, Collection[str]]  # by array, the tables of delivered data that DMAs fill from it
UNPLACED = ""  # stands for all arrays of which it is not known where a DMA puts each cell


def followed(
    arrays: Mapping[str, Table],
    setup: Setup,
    stated: Collection[str],
    own: Mapping[int, Table],
    feeds: Callable[[], Feeds],
) -> set[str]:
    """An array is followed if it is named, or comes from a parameter that is, or is computed by the caller.

    The last gives way where what it delivers is named. `feeds` takes a lowering, so it is asked only if need be.
    """
    steps, caller = operands(setup.caller, arrays), setup.caller
    named = {*stated, *setup.given}
    found = {name for name in arrays if name in (named if name in steps else stated)}
    parameters = {at for at, table in own.items() if table.name in named}
    of_named = {name for name, at in steps.items() if parameters.intersection(cone(caller.steps, [at]))}
    of_named |= arrays.keys() & named
    computed = {name for name in steps if name in setup.computed and setup.default_sld_value is None}
    if not (found or of_named or computed):
        return set()
    fed = feeds()
    free = {*named, *(table for array, tables in fed.items() if array not in arrays for table in tables)}
    found |= (of_named & {*fed}) | {name for name in computed & {*fed} if free.isdisjoint(fed[name])}
    # Or else a witness would give free values for a buffer that also gets an array's cells.
    while beside := {
        name for name in arrays.keys() & fed.keys() - found if not filled(fed, found).isdisjoint(fed[name])
    }:
        found |= beside
    return found


def filled(feeds: Feeds, arrays: Collection[str]) -> set[str]:
    return {table for array in arrays for table in feeds.get(array, ())}
