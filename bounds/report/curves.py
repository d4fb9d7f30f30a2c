"""A quantity against one input, from runs of the interpreter. It needs no formula."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from bounds.analysis.answers import approximated
from bounds.analysis.results import Bound, Witness
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.inputs.repair import clamped
from bounds.engine.lowering.slicing import sliced
from bounds.errors import InputError, suggestion
from bounds.expr import Table, Valuation
from bounds.model.program import Copy, Probe
from bounds.report import wording
from bounds.solve import limits
from bounds.solve.budget import Budget

_EVENLY = 129  # runs, before the rest go where the curve changes
_ENOUGH_RUNS = 600  # after these, no finer round begins
_PLAIN_WIDTH = 1024  # of the part that is shown of an input without a range, if nothing suggests another
_MOST_TRIED = 6  # inputs, when they are chosen for the user


class Curve(NamedTuple):
    """Each point is a run of a legal input: as a rule the worst one known, with the swept input changed."""

    input: str
    quantity: str  # bytes or trips
    points: tuple[tuple[int, int], ...]
    bound: Bound
    worst: tuple[int, int] | None  # a point as high as the witness, if there is one
    others: str = ""  # what the other inputs are, if not as in the worst case

    @property
    def levels(self) -> int:
        return len({y for _, y in self.points})

    @property
    def varies(self) -> bool:
        return self.levels > 1

    @property
    def ceiling(self) -> int | None:
        """The proved maximum, unless it is so far above the points that drawing it would flatten them."""
        most = self.bound.max
        return most if most is not None and most <= 8 * max(1, *(y for _, y in self.points)) else None


class Sweep:
    """Runs a kernel for its total bytes or, given a loop's position, for the most trips of one entry to that loop."""

    def __init__(self, subject: Subject, bound: Bound, budget: Budget, loop: int | None = None) -> None:
        program = subject.program()
        subject.validate(budget)
        record = None if loop is None else program.loops[loop]
        if record is None:
            statements = sliced(program.statements, lambda at: [Probe(0, (at.size,))] if isinstance(at, Copy) else [])
        else:
            statements = program.at_loop("exit", record, record.trips)
        item = None if loop is not None else program.hiding("explicit") or program.hiding("pipeline")
        hidden = item and item.reason
        if reason := wording.reason(approximated(subject.legal.approximated(statements))) or hidden:
            raise InputError(f"there are no runs to plot: {reason}")
        self._interpreter = Interpreter(statements, "sum" if record is None else "extremes")
        self._subject, self._bound, self._budget = subject, bound, budget
        self._quantity = "bytes" if record is None else "trips"
        self._worst = self._filled(bound.witness)

    def against(self, name: str, over: Sequence[int] | None = None) -> Curve:
        """`name` is a scalar, a cell, or a table whose cells then all take the same value.

        The rest of the worst input can hide this one: it fills a clamp, or gives another entry to the loop as many
        trips. So other inputs are tried too, and the curve with the most levels is taken.
        """
        best = self._curve(name, over, self._worst, self._budget.part(0.5))
        if best.varies and self._quantity == "bytes":  # entries add up, so none hides another
            return best
        for others, base in self._backgrounds(*self._cells(name)):
            if self._budget.expired():
                break
            with suppress(InputError):
                curve = self._curve(name, over, base, self._budget.part(0.5))._replace(others=others)
                best = max(best, curve, key=lambda each: each.levels)
        return best

    def _filled(self, witness: Witness | None) -> Valuation:
        start = self._subject.legal.start()
        if witness is None:
            return start
        given = self._subject.valuation(witness)
        return Valuation({**start.cells, **given.cells}, given.instances)

    def _backgrounds(self, swept: Table, cells: list[int]) -> Iterator[tuple[str, Valuation]]:
        """Other inputs than the worst to sweep from, each new, and with the words for it."""
        inputs, worst, least = self._subject.inputs, self._worst, self._filled(self._bound.min_witness)
        tables = [table for table in inputs.tables.values() if table.name in inputs.entry]
        lowered = worst.replace(swept, least.of(swept))
        alone, raised = worst, lowered
        for table in tables:
            if table.size > 1 and table.name != "grid":
                quiet = list(least.of(table))
                for at in cells if table.shape == swept.shape else ():  # tables of one shape are often read together
                    quiet[at] = worst.of(table)[at]
                alone = alone.replace(table, quiet)
            if table is not swept and table.hi < HUGE:  # the worst input need not reach the entry that reads the cell
                raised = raised.replace(table, clamped(table, [int(table.hi)] * table.size))
        rest, seen = "as in the least case" if self._bound.min_witness is not None else "plain", [worst]
        for others, values in (
            (f"its other cells {rest}", lowered),
            (f"the other cells of all tables {rest}", alone),
            (f"other inputs {rest}", least),
            (f"its other cells {rest}, " * (len(cells) < swept.size) + "other inputs at their largest", raised),
        ):
            filled = list(values.of(swept))
            for at in cells:
                filled[at] = worst.of(swept)[at]
            values = values.replace(swept, filled)
            if all(values.cells != earlier.cells for earlier in seen):
                seen.append(values)
                yield others, values

    def _curve(self, name: str, over: Sequence[int] | None, base: Valuation, budget: Budget) -> Curve:
        table, cells = self._cells(name)
        lows, highs = zip(*map(table.cell_range, cells))
        low, high = max(lows), min(highs)
        if over is None and high - low >= HUGE:
            start = int(max(low, 0 if high > 0 else high - _PLAIN_WIDTH))
            over = range(start, int(min(high, start + self._width(base, table, cells, start, budget))) + 1)
        held = {base.of(table)[at] for at in cells}
        worst = held.pop() if len(held) == 1 and self._bound.witness is not None else None
        found: dict[int, int | None] = {}
        xs = over if over is not None else range(int(low), int(high) + 1) if low <= high else ()
        for x in _samples(xs, found, worst):
            found[x] = self._run(base, table, cells, x, budget) if low <= x <= high else None
            if budget.expired():
                break
        points = tuple(sorted((x, y) for x, y in found.items() if y is not None))
        if not points:
            hint = f"; try one cell, such as {name}{'[0]' * len(table.shape)}" if cells[1:] else ""
            raise InputError(f"no value of {name} was found that meets the assumptions and runs to its end{hint}")
        reached = self._bound.max if self._bound.attained is None else self._bound.attained
        highest = [point for point in points if reached is not None and point[1] >= reached]
        marked = max(highest, key=lambda point: (point[1], point[0] == worst), default=None)
        return Curve(f"every cell of {name}" if cells[1:] else name, self._quantity, points, self._bound, marked)

    def telling(self, most: int) -> list[Curve]:
        """Curves that are not flat, against the inputs that the bound depends on."""
        curves: list[Curve] = []
        for name in map(str, self._bound.depends_on[:_MOST_TRIED]):
            for spelling in self._ways_to_sweep(name):
                if len(curves) == most or self._budget.expired():
                    return curves
                try:
                    curve = self._curve(spelling, None, self._worst, self._budget.share(limits.ONE_CURVE))
                except InputError:
                    continue
                if curve.varies:
                    curves.append(curve)
                    break
        return curves

    def _width(self, base: Valuation, table: Table, cells: list[int], start: int, budget: Budget) -> int:
        """How much to show of an input without a range: well past where a clamp in the kernel ends the rise."""
        share, width = budget.share(limits.CURVE_WIDTH), 8
        while self._bound.attained is not None and width < HUGE // 4 and not share.expired():
            reached = self._run(base, table, cells, start + width, share) if start + width <= table.hi else None
            if reached is None:
                break
            if reached >= self._bound.attained:
                return 2 * width
            width *= 2
        return _PLAIN_WIDTH

    def _ways_to_sweep(self, name: str) -> Iterator[str]:
        """A table that cannot hold one value throughout, such as one of offsets, still has cells to vary."""
        yield name
        inputs = self._subject.inputs
        if (table := inputs.tables.get(inputs.spellings.canonical(name))) is not None and table.size > 1:
            for position in (0, table.size - 1):
                yield name + "".join(f"[{at}]" for at in table.index(position))

    def _cells(self, name: str) -> tuple[Table, list[int]]:
        inputs = self._subject.inputs
        head, *subscripts = name.replace("]", "").split("[")
        ours = inputs.spellings.canonical(head.strip())
        table = inputs.tables.get(ours) or inputs.tables.get("%" + ours)
        if table is None:
            known = sorted(map(self._subject.name, inputs.entry))
            raise InputError(f"the kernel has no input {head}{suggestion(head, known)}")
        if not subscripts:
            return table, list(range(table.size))
        numeric = len(subscripts) == len(table.shape) and all(
            at.strip().isdecimal() and len(at) < 20 for at in subscripts
        )
        position = table.position([int(at) for at in subscripts]) if numeric else None
        if position is None:
            raise InputError(f"{name} is not a cell of {head}, whose shape is {table.shape}")
        return table, [position]

    def _run(self, base: Valuation, table: Table, cells: list[int], x: int, budget: Budget) -> int | None:
        """Other inputs move only where an assumption ties them to this one, as it does a dynamic grid."""
        legality, filled = self._subject.legal.legality, list(base.of(table))
        for at in cells:
            filled[at] = x
        values: Valuation | None = base.replace(table, filled)
        budget.spend(legality.check_work + len(filled) // 10)
        if values is not None and not legality.holds(values):
            values = legality.repaired(values, fixed={(table, at): x for at in cells})
        if values is None or any(values.of(table)[at] != x for at in cells):
            return None
        ending, state, _ = self._interpreter.run(values, budget)
        return max(state[0], 0) if ending == "finished" else None


def _samples(xs: Sequence[int], found: dict[int, int | None], worst: int | None) -> Iterator[int]:
    """From coarse to fine, so that the curve is whole wherever the budget ends. It reads `found` as that fills."""
    if not xs:
        return
    taken = {0, len(xs) - 1, *([xs.index(worst)] if worst is not None and worst in xs else [])}
    fresh = sorted(taken)
    while fresh and len(found) < _ENOUGH_RUNS:
        yield from (xs[at] for at in fresh)
        taken.update(fresh)
        gaps = [(a, b) for a, b in pairwise(sorted(taken)) if b - a > 1]
        fresh = [(a + b) // 2 for a, b in gaps if (b - a) * (_EVENLY - 1) > len(xs) or found[xs[a]] != found[xs[b]]]
