"""Makes a witness smaller and plainer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds.engine.inputs.repair import Legality, clamped
from bounds.expr import Table, Valuation
from bounds.solve.budget import Budget


def shrunk(
    values: Valuation, plain: Valuation, legality: Legality, keeps: Callable[[Valuation], bool], budget: Budget
) -> Valuation:
    """A smaller and plainer input for which `keeps` is still true."""

    def take(changed: Valuation) -> bool:
        nonlocal values
        budget.spend(legality.check_work + 100)
        candidate = None if budget.expired() else legality.computed(changed)
        if candidate is None or not legality.holds(candidate) or not keeps(candidate):
            return False
        values = candidate
        return True

    def change(table: Table, cells: Sequence[int]) -> bool:
        cells = clamped(table, cells)
        return cells == values.of(table) or take(values.replace(table, cells))

    for name in list(values.instances):
        table, others = legality.tables[name], {key: by for key, by in values.instances.items() if key != name}
        for cells in (values.of(table), *list(values.instances[name].values())[:2]):
            if take(Valuation({**values.cells, name: cells}, others)):
                break
    chosen = [legality.tables[name] for name in sorted(values.cells) if name not in legality.derived]
    needed = [table for table in chosen if not change(table, plain.of(table))]
    for table in needed:
        simple = plain.of(table)
        uniform = change(table, [max(values.of(table), key=abs)] * table.size)
        width = table.size // 2 if not uniform or table.size <= 8 else 0
        while width and table.size <= 64 * width and not budget.expired():
            for start in range(0, table.size, width):
                cells = values.of(table)
                change(table, [*cells[:start], *simple[start : start + width], *cells[start + width :]])
            width = (width + 1) // 2 if width > 1 else 0
        for old in sorted(set(values.of(table)), key=abs)[:16]:
            cells, near, far = values.of(table), 0, old
            if old and not change(table, [0 if value == old else value for value in cells]):
                if old < 0 and change(table, [-value if value == old else value for value in cells]):
                    far = -old
                while abs(far - near) > 1 and not budget.expired():
                    middle = (near + far) // 2 if abs(far) < 4 * abs(near) + 4 else near * 2 + (1 if far > 0 else -1)
                    near, far = (
                        (near, middle) if change(table, [middle if v == old else v for v in cells]) else (middle, far)
                    )
    return values
