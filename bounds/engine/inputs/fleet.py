"""The inputs of several chips. A table that may differ between them gets a first axis, with a row for each shard."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod

from bounds import expr as e
from bounds.engine.inputs.ranges import Ranges, with_ranges
from bounds.engine.inputs.stated import names_in
from bounds.expr import Table, Term

DEVICE = "device_id"
CALL = "the call"  # among what may differ between chips: whether they call the kernel at all


class Fleet:
    """`varying` has, by argument, the axes of the `mesh` along which it may differ. Chips are in row-major order."""

    def __init__(self, mesh: Sequence[tuple[str, int]], varying: Mapping[str, Sequence[str]]) -> None:
        self.count, self._mesh = prod(size for _, size in mesh), mesh
        self._axes = {name: axes for name, axes in varying.items() if self._shards(axes) > 1}
        self.single: dict[str, Table] = {}  # what one chip has of each table that may differ

    def _shards(self, axes: Sequence[str]) -> int:
        return prod(size for name, size in self._mesh if name in axes)

    def varies(self, name: str) -> bool:
        return name in self._axes

    def widened(self, table: Table) -> Table:
        shards = self._shards(self._axes[table.name])
        lows, highs = Ranges().of(table) if table.lows else ([table.lo], [table.hi])
        return with_ranges(Table(table.name, (shards, *table.shape), table.lo, table.hi), lows * shards, highs * shards)

    def shard(self, name: str, chip: Term) -> Term:
        if self._shards(self._axes[name]) == self.count:
            return chip
        shard, stride = e.ZERO, self.count
        for axis, size in self._mesh:
            stride //= size
            shard = shard * size + chip // stride % size if axis in self._axes[name] else shard
        return shard

    def cells_on(self, chip: int, cells: Mapping[str, list[int]]) -> dict[str, list[int]]:
        """One chip's part of the widened tables."""
        own = {DEVICE: [chip]}
        for name, table in ((name, table) for name, table in self.single.items() if name in cells):
            start = self.shard(name, e.const(chip)).data * table.size
            own[name] = cells[name][start : start + table.size]
        return {**cells, **own}

    def joined(self, name: str, each: Sequence[Mapping[str, list[int]]]) -> list[int]:
        """A widened table, from the tables of each chip."""
        rows = {self.shard(name, e.const(chip)).data: cells[name] for chip, cells in enumerate(each)}
        return [cell for shard in sorted(rows) for cell in rows[shard]]

    def on(self, chip: Term, tables: Mapping[str, Table]) -> Callable[[Term], Term]:
        """Turns a term about the one chip that runs into one about this chip, over the widened `tables`."""

        def step(term: Term, args: Sequence[Term]) -> Term:
            table = args[0].data if term.op == "cell" and args[0].op == "table" else Table("")
            if table.name == DEVICE:
                return chip
            if table.name in self.single and len(args) - 1 == len(table.shape) == len(self.single[table.name].shape):
                return e.cell(tables[table.name].term, [self.shard(table.name, chip), *args[1:]])
            return e.rebuild(term, args) if tuple(args) != term.args else term

        return e.Rewrite(step)

    def on_each(self, fact: Term, tables: Mapping[str, Table]) -> Term:
        """A fact about `device_id` alone says which chip's bytes are counted, so it stays."""
        names = names_in(fact)
        if names == {DEVICE} or names.isdisjoint({DEVICE, *self.single}):
            return fact
        return e.and_(*[self.on(e.const(chip), tables)(fact) for chip in range(self.count)])
