"""The search for worst inputs: extreme points, then local search on the interpreter, always inside the assumptions."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product, zip_longest

from bounds.engine.execution.shrinking import shrunk
from bounds.engine.inputs.repair import Legality, clamped
from bounds.expr import Table, Valuation, leaves, walk
from bounds.solve.budget import Budget

Score = Callable[[Valuation, Budget], int | None]  # None for an input that is not legal, or cannot be run
_FAR = 1 << 20  # what stands for the end of a range that has none


def _ends(table: Table) -> tuple[int, int]:
    lo = table.lo if table.lo > -(1 << 63) else min(-_FAR, table.hi)
    return int(lo), int(table.hi if table.hi < 1 << 63 else max(_FAR, table.lo))


def patterns(table: Table, hints: Sequence[int]) -> Iterator[list[int]]:
    """Contents that tend to be extreme: constant, alternating, and rising slowly or evenly."""
    (lo, hi), count = _ends(table), table.size
    base = max(lo, 0)
    if count > 1:
        yield [*[lo] * (count - 1), hi]
    for value in dict.fromkeys((hi, lo, hi - 1, 0, base + 1)):
        yield [value] * count
    if hi >= _FAR:  # the largest values that do not overflow when they are scaled
        yield from ([hi >> shift] * count for shift in (1, 2, 3, 12))
    if count > 1:
        yield [base + at for at in range(count)]
        yield [base + at % 2 for at in range(count)]
        yield [(lo, hi)[at % 2] for at in range(count)]
        yield [*[base + at for at in range(count - 1)], hi]
        for shift in (0, 1):
            yield [base + (hi - base) * at // (count - 1) + shift for at in range(count)]
            yield [base + (hi - base + 1) * at // count + shift for at in range(count)]
        yield [hi - at for at in range(count)]
        yield [lo, *[hi - count + 1 + at for at in range(1, count)]]
    yield from ([value] * count for value in hints)


class Search:
    """Raises a score. Once there is a `value`, `best` is a legal input that has been run and gave it."""

    def __init__(
        self, legality: Legality, tables: Sequence[Table], score: Score, start: Valuation, hints: Sequence[int]
    ) -> None:
        self.legality, self.score, self.hints = legality, score, hints
        self.tables = sorted(
            (t for t in legality.linked(tables) if t.lows != t.highs or t.lo < t.hi and t.lows is None),
            key=lambda t: (t.size, t.name),
        )
        self.start = self.best = start
        self.value: int | None = None
        self.random = random.Random(0)
        self._patterns: Iterator[list[dict[Table, list[int]]]] | None = None

    def offer(self, values: Valuation | None, budget: Budget, ties: bool = False) -> bool:
        value = None if values is None else self.score(values, budget)
        if values is None or value is None or (self.value is not None and value < self.value + (not ties)):
            return False
        improved = self.value is None or value > self.value
        self.best, self.value = values, value
        return improved

    def shrink(self, budget: Budget) -> Valuation:
        self.best = shrunk(
            self.best, self.start, self.legality, lambda it: self.score(it, budget) == self.value, budget
        )
        return self.best

    def nearest_legal(
        self, changes: dict[Table, list[int]], budget: Budget, start: Valuation | None = None
    ) -> Valuation | None:
        """The nearest legal input. Where repair fails, as with a budget on a sum, as many cells change as may."""
        base = start or self.best
        changes = {table: clamped(table, cells) for table, cells in changes.items()}

        def attempt(cut: int | None) -> Valuation | None:
            budget.spend(self.legality.check_work + 3 * sum(table.size for table in changes) + 50)
            cells = {t.name: new if cut is None else new[:cut] + base.of(t)[cut:] for t, new in changes.items()}
            return self.legality.repaired(Valuation({**base.cells, **cells}, base.instances), list(changes))

        if all(cells == base.of(table) for table, cells in changes.items()):
            return None
        found = attempt(None)
        good, bad = 0, max(table.size for table in changes) if found is None else 0
        while bad - good > 1 and not budget.expired():
            middle = (good + bad) // 2
            if (partial := attempt(middle)) is None:
                bad = middle
            else:
                good, found = middle, partial
        if bad and len(changes) == 1:  # the first cell that could not change goes as far as it may
            ((table, cells),) = changes.items()
            base, near, far = found or base, base.of(table)[good], cells[good]
            while abs(far - near) > 1 and not budget.expired():
                changes[table] = [*base.of(table)[:good], (near + far) // 2]
                if (partial := attempt(good + 1)) is None:
                    far = (near + far) // 2
                else:
                    near, found = (near + far) // 2, partial
        return found

    def likely(self, table: Table) -> Table:
        """The table with the ranges that its cells have where they matter."""
        table, link = self.legality.unguarded.tables.get(table.name, table), self.legality.link
        if link is not None and link.usual and table.name in link.parameters and table.lo <= 0 and table.hi >= _FAR:
            return Table(table.name, table.shape, max(table.lo, -link.usual), link.usual)
        return table

    def _done(self, target: float, budget: Budget) -> bool:
        return not self.tables or budget.expired() or (self.value is not None and self.value >= target)

    def corners(self, target: float, budget: Budget) -> None:
        """Try every table at its highest, and at its lowest."""
        for pick in (1, 0):
            if not self._done(target, budget):
                corner = {table: [_ends(self.likely(table))[pick]] * table.size for table in self.tables}
                self.offer(self.nearest_legal(corner, budget, self.start), budget)

    def extremes(self, target: float, budget: Budget) -> None:
        """Try whole tables at a time: all at once, and then each in turn while that helps."""
        if self._patterns is None:
            self.corners(target, budget)
            self._patterns = self._rounds_of_patterns()
        while not self._done(target, budget) and (steps := next(self._patterns, None)) is not None:
            values = None
            for change in steps:
                values = self.nearest_legal(change, budget, values) or values
            self.offer(values, budget)

    def _rounds_of_patterns(self) -> Iterator[list[dict[Table, list[int]]]]:
        """Changes to make in a row. The tables take turns, so that the likeliest patterns of each come early."""
        limited = {leaf.data for part in walk(self.legality.facts) if part.op == "sum" for leaf in leaves(part.args[0])}
        while True:
            before = self.value
            for table in (table for table in self.tables if table in limited):
                lo, hi = _ends(self.likely(table))
                tops = [(hi - 1) // hint * hint + 1 for hint in self.hints if hint < hi]  # just into a further block
                for floor, top in product((max(lo, 0) + 1, lo), dict.fromkeys((*tops[-2:], hi))):
                    counts = [{t: [_ends(t)[1]]} for t in self.tables if t.size == 1]
                    yield [{table: [floor] * table.size}, *counts, {table: [top] * table.size}]
            for row in zip_longest(*[patterns(self.likely(table), self.hints) for table in self.tables]):
                yield from ([{table: cells}] for table, cells in zip(self.tables, row) if cells is not None)
            if self.value == before:
                return

    def climb(self, target: float, budget: Budget, patience: int = 400) -> None:
        """Change a few cells at a time. Moves that tie are taken, to cross plateaus."""
        idle = 0
        while idle < patience and not self._done(target, budget):
            table = self.random.choice(self.tables)
            moved = self.nearest_legal({table: self._moved(table)}, budget)
            idle = 0 if self.offer(moved, budget, ties=True) else idle + 1
            budget.spend(100)

    def _moved(self, table: Table) -> list[int]:
        choose, cells, (lo, hi) = self.random, list(self.best.of(table)), _ends(self.likely(table))
        at = choose.choice((0, len(cells) - 1)) if choose.random() < 0.1 else choose.randrange(len(cells))
        end = choose.choice((at + 1, at + 1, at + 1, len(cells), choose.randint(at + 1, len(cells))))
        step = choose.choice((1, -1)) * choose.choice((1, 1, 2, 1 << choose.randrange(max(1, (hi - lo).bit_length()))))
        value = choose.choice((lo, hi, choose.randint(lo, hi), cells[at - 1] + step, choose.choice([0, *self.hints])))
        if choose.random() < 0.5:
            cells[at:end] = [old + step for old in cells[at:end]]
        else:
            cells[at:end] = [value] * (end - at)
        if choose.random() < 0.2:  # keeps a sum as it was
            cells[choose.randrange(len(cells))] -= sum(cells) - sum(self.best.of(table))
        return cells

    def variety(self, count: int, budget: Budget) -> list[Valuation]:
        """The best input, and legal ones of all kinds."""
        found = [self.best, self.start]
        for _ in range(count if self.tables else 0):
            base = self.random.choice((self.best, found[-1]))
            for table in self.random.sample(self.tables, self.random.randint(1, len(self.tables))):
                (lo, hi), shape = _ends(self.likely(table)), self.random.randrange(4)
                cells = [self.random.randint(lo, hi if shape else (lo + hi) // 2) for _ in range(table.size)]
                if shape == 1:
                    cells = self.random.choice([*patterns(self.likely(table), self.hints)])
                base = self.nearest_legal({table: sorted(cells) if shape == 2 else cells}, budget, base) or base
            found.append(base)
            if budget.expired():
                break
        return found
