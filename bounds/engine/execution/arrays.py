"""The arrays in HBM from which DMAs would bring the delivered data of an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Table, Valuation
from bounds.model.program import Delivery, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget


def arrays_behind(
    program: Sequence[Statement], arrays: Mapping[str, Table], values: Valuation, budget: Budget
) -> dict[str, list[int]]:
    """A cell that no DMA brings is zero. An array is left out if no contents would do."""
    sites: list[Delivery] = []

    def probes(effect: Effect | Probe) -> list[Statement]:
        if not isinstance(effect, Delivery) or effect.array not in arrays:
            return []
        sites.append(effect)
        return [Probe(len(sites) - 1, (effect.start, *effect.table.args[1:], *effect.origin.terms))]

    statements = sliced(program, probes)
    found: dict[str, dict[int, int]] = {site.array: {} for site in sites}

    def deliver(tag: int, numbers: tuple[int, ...]) -> None:
        site, table = sites[tag], e.table_of(sites[tag].table)
        split, array = 1 + len(site.table.args[1:]), arrays[site.array]
        start, instance, (base, *steps) = numbers[0], numbers[1:split], numbers[split:]
        cells = values.instances.get(table.name, {}).get(instance) or values.of(table)
        offsets = [range(0, count * stride, stride or 1) for count, stride in zip(steps[::2], steps[1::2])]
        for at, parts in zip(range(start, table.size), product(*offsets)):
            if at >= 0 and site.array in found and 0 <= (place := base + sum(parts)) < array.size:
                cell = int(array.lo + (cells[at] - array.lo) % (array.hi - array.lo + 1))
                if found[site.array].setdefault(place, cell) != cell:
                    del found[site.array]

    if sites and Interpreter(statements, "call").run(values, budget, limits.MOST_STEPS, deliver).ending == "cut":
        return {}
    return {name: [cells.get(at, 0) for at in range(arrays[name].size)] for name, cells in found.items()}
