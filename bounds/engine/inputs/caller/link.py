"""Which of a kernel's inputs follow from the caller's arguments, and their values."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from operator import le
from typing import Any

from bounds.engine.inputs.caller.evaluation import Evaluation, Unspecified
from bounds.engine.inputs.caller.steps import SOURCES, Caller, Run, cone, runs_of
from bounds.engine.inputs.fleet import DEVICE, Fleet
from bounds.expr import Table, Valuation

_WORK_PER_CELL, _WORK_PER_STEP = 1, 4
_SOME_BLOCKS, _LARGEST_BLOCK = 8, 1 << 16


def holders(caller: Caller, tables: Mapping[str, Table], computed: Collection[str]) -> dict[int, tuple[str, Run]]:
    """By source, a free table of the kernel that has all its cells in their order."""
    found = {at: (DEVICE, Run(0, at, 0, 1, 1)) for at, step in enumerate(caller.steps) if step.op == "device"}
    for name, step in operands(caller, tables).items():
        for run in runs_of(caller.steps, step) if name != "grid" and name not in computed else ():
            source = caller.steps[run.source]
            if source.op in SOURCES and run.length == source.size and (run.stride == 1 or source.size == 1):
                found.setdefault(run.source, (name, run))
    return found


def operands(caller: Caller, tables: Mapping[str, Table]) -> dict[str, int]:
    """The step of each that has a table for all of it."""
    return {
        name: at for name, at, *_ in caller.operands if name in tables and tables[name].size == caller.steps[at].size
    }


def with_free_parts(
    caller: Caller, tables: Mapping[str, Table], computed: Collection[str], named: Collection[int]
) -> Caller:
    """A shard or a row that the kernel takes as it is stays a free input, unless a parameter behind it is `named`."""
    steps, listed = caller.steps, {each.step for each in caller.parameters}
    behind = {at: listed.intersection(cone(steps, [at])) for at, step in enumerate(steps) if step.op == "part"}

    def cut(places: Collection[int]) -> Caller:
        cuts = {at: steps[at]._replace(op="unknown", operands=(), wraps=False) for at in places}
        hidden = (
            {*it.hidden}.union(*[behind[at] for at in cone(steps, [it.step]) if at in cuts]) for it in caller.operands
        )
        return caller._replace(
            steps=tuple(cuts.get(at, step) for at, step in enumerate(steps)),
            operands=tuple(it._replace(hidden=tuple(sorted(own))) for it, own in zip(caller.operands, hidden)),
        )

    unnamed = {at for at in behind if behind[at].isdisjoint(named)}
    return cut(unnamed & {*holders(cut(unnamed), tables, computed)}) if unnamed else caller


class Link:
    """`sources` says which table has the cells of a parameter, and `derived` has the tables that follow from those.

    `own` has the parameters that may get a table of their own. Those in `named` do.
    """

    def __init__(
        self,
        caller: Caller,
        tables: Mapping[str, Table],
        computed: Collection[str],
        own: Mapping[int, str],
        named: Collection[str],
    ) -> None:
        apart = {at for at, name in own.items() if name in named}  # the parameters with tables of their own
        caller = with_free_parts(caller, tables, computed, apart)
        self.steps, wanted = caller.steps, operands(caller, tables)
        unseen = {  # of an operand without a table, a DMA may bring any part
            name: {*hidden, *(() if name in wanted else cone(self.steps, [step]))}
            for name, step, _, hidden in caller.operands
        }
        loose = [name for name in unseen if apart & unseen[name]]
        guarded = {*loose, *(each.name for each in caller.operands if each.is_guarded)}
        hidden = {at for name in unseen if name not in computed for at in unseen[name]}
        own = {at: name for at, name in own.items() if at in apart or at not in hidden}  # so a free table stays free
        held = {at: it for at, it in holders(caller, tables, computed).items() if own.get(at) not in named}
        needs = {
            name: {at for at in cone(self.steps, [wanted[name]]) if self.steps[at].op in SOURCES} for name in wanted
        }
        known = {name for name in wanted if needs[name] <= {*held, *own} and name not in guarded}
        while True:
            derived = {name for name in known if name in computed or needs[name] & apart}
            derived |= known & {"grid"} if derived else set()
            held = {at: it for at, it in held.items() if it[0] not in derived}
            grown = apart | {at for name in derived for at in needs[name] if at not in held}
            if lost := {name for name in derived if not needs[name] <= {*held, *own}}:
                known -= lost
            elif grown == apart:
                break
            else:
                apart = grown
        self.sources = held | {at: (own[at], Run(0, at, 0, 1, self.steps[at].size)) for at in sorted(apart)}
        self.derived = {name: at for name, at in wanted.items() if name in derived}
        self.roots = {name: sorted({self.sources[at][0] for at in needs[name]}) for name in self.derived}
        self.parameters = [own[at] for at in sorted(apart)]
        # A free table that cannot be computed in full no longer agrees with a parameter that has its own.
        self.untied = [*loose, *(name for name in wanted if name not in derived and needs[name] & apart)]
        self.described = {name: at for name, at in wanted.items() if name in {*derived, *computed, *self.untied}}
        self._evaluation = Evaluation(self.steps, self.derived.values())
        self._fleet: Fleet | None = None
        constants = (
            abs(n) for at in self._evaluation.order if self.steps[at].op == "constant" for n in self.steps[at].numbers
        )
        self.usual = _SOME_BLOCKS * max(
            (n for n in constants if n < _LARGEST_BLOCK), default=0
        )  # for a parameter's cell
        self.work = sum(_WORK_PER_STEP + _WORK_PER_CELL * self.steps[at].size for at in self._evaluation.order)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evaluation": Evaluation(self.steps, self.derived.values())}

    def spread(self, fleet: Fleet) -> None:
        """From now on a table that differs between the chips has a row for each shard."""
        self._fleet, self.work = fleet, self.work * fleet.count

    def computed(self, cells: Mapping[str, list[int]]) -> dict[str, list[int]]:
        """The derived tables, from the others. What is left out is zero. Raises `Unspecified`."""
        if (fleet := self._fleet) is None:
            return self._on_one_chip(cells)
        each = [self._on_one_chip(fleet.cells_on(chip, cells)) for chip in range(fleet.count)]
        return each[0] | {name: fleet.joined(name, each) for name in self.derived if name in fleet.single}

    def _on_one_chip(self, cells: Mapping[str, list[int]]) -> dict[str, list[int]]:
        sources = {
            at: cells[name][run.first : run.first + run.length] if name in cells else [0] * run.length
            for at, (name, run) in self.sources.items()
        }
        found = self._evaluation(sources)
        return {name: list(found[at]) for name, at in self.derived.items()}

    def completed(self, values: Valuation) -> Valuation | None:
        try:
            return Valuation(values.cells | self.computed(values.cells), values.instances)
        except Unspecified:
            return None

    def agrees(self, values: Valuation, tables: Mapping[str, Table]) -> bool:
        """Whether the derived tables are what the caller computes, and within the ranges that are assumed of them."""
        whole, derived = self.completed(values), [tables[name] for name in self.derived]
        return whole is not None and all(
            whole.of(it) == values.of(it) and _is_in_range(it, whole.of(it)) for it in derived
        )


def _is_in_range(table: Table, cells: Sequence[int]) -> bool:
    if table.lows is None or table.highs is None:
        return table.lo <= min(cells) and max(cells) <= table.hi
    return all(map(le, table.lows, cells)) and all(map(le, cells, table.highs))
