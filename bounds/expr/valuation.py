"""Concrete values for tables."""

from __future__ import annotations

from bounds.expr.tables import Table

Instance = tuple[int, ...]


class Valuation:
    """The cells of each table by name, in row-major order. A table that is left out is zero.

    `instances` overrides the cells for single instances of a table; the other instances take `cells`.
    """

    __slots__ = ("cells", "instances")

    def __init__(
        self, cells: dict[str, list[int]] | None = None, instances: dict[str, dict[Instance, list[int]]] | None = None
    ) -> None:
        self.cells = cells or {}
        self.instances = instances or {}

    def of(self, table: Table) -> list[int]:
        cells = self.cells.get(table.name)
        return [0] * table.size if cells is None else cells

    def copy(self) -> Valuation:
        instances = {name: {at: list(cells) for at, cells in by.items()} for name, by in self.instances.items()}
        return Valuation({name: list(cells) for name, cells in self.cells.items()}, instances)

    def replace(self, table: Table, cells: list[int]) -> Valuation:
        """A valuation with other cells for one table. It shares the rest, which must not be changed in place."""
        return Valuation({**self.cells, table.name: cells}, self.instances)

    def set(self, table: Table, instance: Instance, position: int, value: int) -> None:
        cells = self.cells.setdefault(table.name, self.of(table))
        if instance:
            cells = self.instances.setdefault(table.name, {}).setdefault(instance, list(cells))
        cells[position] = value
