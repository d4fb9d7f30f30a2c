"""An input may give a whole array in HBM. What each DMA brings from it into SMEM then follows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.inputs.json import cells_of
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.slicing import sliced
from bounds.errors import InputError
from bounds.expr import Table, Valuation
from bounds.model.program import Delivery, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget


def with_arrays(
    inputs: Inputs, program: Sequence[Statement], arrays: dict[str, tuple[str, Any]], values: Valuation, budget: Budget
) -> set[str]:
    """Fills the tables of delivered data, and gives their names. The arrays that it has used leave `arrays`."""
    sites: list[Delivery] = []

    def probes(effect: Effect | Probe) -> list[Statement]:
        if not isinstance(effect, Delivery) or effect.source.buffer.name not in arrays:
            return []
        sites.append(effect)
        return [Probe(len(sites) - 1, (effect.start, *effect.table.args[1:], *effect.source.points.terms))]

    statements = sliced(program, probes) if arrays else []
    contents = {site.source.buffer.name: _contents(inputs, site, arrays) for site in sites}
    for site in sites:
        values.instances.setdefault(e.table_of(site.table).name, {})

    def deliver(tag: int, numbers: tuple[int, ...]) -> None:
        site, table = sites[tag], e.table_of(sites[tag].table)
        split, array = 1 + len(site.table.args[1:]), contents[site.source.buffer.name]
        start, instance, (base, *steps) = numbers[0], numbers[1:split], numbers[split:]
        cells = values.of(table)
        cells = values.instances[table.name].setdefault(instance, list(cells)) if instance else cells
        unit = 4 if inputs.function.physical else 1
        offsets = [range(0, count * stride, stride or 1) for count, stride in zip(steps[::2], steps[1::2])]
        offsets[-1] = offsets[-1][::unit]
        for at, parts in zip(range(start, table.size), product(*offsets)):
            if at >= 0 and 0 <= (place := (base + sum(parts)) // unit) < len(array):
                cells[at] = array[place]

    if sites:
        Interpreter(statements, "call").run(values, budget, limits.MOST_STEPS, deliver)
    for name in contents:
        del arrays[name]
    return {e.table_of(site.table).name for site in sites}


def _contents(inputs: Inputs, site: Delivery, arrays: Mapping[str, tuple[str, Any]]) -> list[int]:
    buffer, table = site.source.buffer, inputs.declared.get(e.table_of(site.table).name) or e.table_of(site.table)
    (key, value), shape = arrays[buffer.name], tuple(extent.constant or 0 for extent in buffer.shape)
    if not all(shape) or (inputs.function.physical and len(shape) != 1):
        raise InputError(f"the cells of {key} are not followed; give {inputs.names.get(table.name, table.name)}")
    return cells_of(key, value, Table(key, shape, table.lo, table.hi))
