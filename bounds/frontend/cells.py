"""Arrays of the calling function as addresses of cells, from which the steps of a `Caller` are written."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bounds.engine.inputs.caller.evaluation import Unspecified, evaluated
from bounds.engine.inputs.caller.steps import MOST_COMPUTED, MOST_MOVED, Step, cone

Numbers = np.ndarray[Any, Any]
Cells = np.ndarray[Any, Any]  # of addresses, so that moving cells about is numpy's work, and leaves no step
_MOST_RUNS = 4096


class Type(NamedTuple):
    low: int
    high: int
    wraps: bool = True


TRUTH, INDEX = Type(0, 1), Type(-(1 << 63), (1 << 63) - 1)
WHOLE_FLOAT = Type(-(1 << 24), 1 << 24, wraps=False)  # the integers that a float32 holds without gaps


class NotFollowed(Exception):
    pass


class Steps:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._starts, self._end = list[int](), 0
        self._known: dict[Step, int] = {}

    def _added(self, step: Step) -> int:
        if step.operands and all(self.steps[at].op == "constant" for at in step.operands) and step.op != "pick":
            with suppress(Unspecified):
                cells = evaluated(step, [list(self.steps[at].numbers) for at in step.operands])
                step = step._replace(op="constant", operands=(), numbers=tuple(cells))
        if step not in self._known or not (step.operands or step.numbers):
            self._known[step] = len(self.steps)
            self.steps.append(step)
            self._starts.append(self._end)
            self._end += step.size + 1  # the gap ends each run of addresses
        return self._known[step]

    def _cells(self, step: Step, shape: Sequence[int]) -> Cells:
        if not 0 < step.size <= (MOST_COMPUTED if step.operands or step.numbers else MOST_MOVED):
            raise NotFollowed
        return np.arange(step.size).reshape(shape) + self._starts[self._added(step)]

    def source(self, op: str, shape: Sequence[int], type: Type) -> Cells:
        return self._cells(Step(op, int(np.prod(shape)), type.low, type.high, wraps=op == "parameter"), shape)

    def constant(self, numbers: Any, type: Type = INDEX) -> Cells:
        numbers = np.asarray(numbers)
        cells = numbers.ravel()[:1] if numbers.size and numbers.min() == numbers.max() else numbers
        step = Step(
            "constant", cells.size, type.low, type.high, (), tuple(map(int, cells.ravel().tolist())), type.wraps
        )
        found = self._cells(step, cells.shape)
        return found if cells is numbers else np.broadcast_to(found[0], numbers.shape)

    def apply(self, op: str, shape: Sequence[int], type: Type, *operands: Cells, row: int | None = None) -> Cells:
        numbers, size = () if row is None else (row,), int(np.prod(shape))
        return self._cells(
            Step(op, size, type.low, type.high, tuple(map(self.step, operands)), numbers, type.wraps), shape
        )

    def each(self, op: str, type: Type, *operands: Cells | int) -> Cells:
        """An elementwise step."""
        arrays = np.broadcast_arrays(*[self.constant(it) if isinstance(it, int) else it for it in operands])
        shape, alike = arrays[0].shape, [it.size > 0 and it.min() == it.max() for it in arrays]
        fewest = [it.ravel()[:1] if is_one else it for it, is_one in zip(arrays, alike)]
        return np.broadcast_to(self.apply(op, () if all(alike) else shape, type, *fewest), shape)

    def step(self, cells: Cells) -> int:
        """The step that has these cells, in row-major order."""
        if not 0 < cells.size <= MOST_MOVED:
            raise NotFollowed
        addresses = cells.ravel()
        runs = self._runs(addresses)
        sources = [self.steps[source] for source, *_ in runs]
        if len(runs) == 1 and runs[0][1:] == (0, int(cells.size > 1), sources[0].size):
            return runs[0][0]
        low, high = min(it.low for it in sources), max(it.high for it in sources)
        if all(it.op == "constant" for it in sources) and cells.size <= MOST_COMPUTED:
            numbers = tuple(cell for cell in self.numbers(cells) if cell is not None)
            return self._added(Step("constant", cells.size, low, high, (), numbers, wraps=False))
        operands, numbers = tuple(run[0] for run in runs), tuple(n for run in runs for n in run[1:])
        return self._added(Step("pick", cells.size, low, high, operands, numbers, wraps=False))

    def _runs(self, addresses: Cells) -> list[tuple[int, int, int, int]]:
        """Each has a source, a start, a stride and a length."""
        sources, strides = np.searchsorted(self._starts, addresses, "right") - 1, np.diff(addresses)
        joins = sources[1:] == sources[:-1]
        last_strides = np.flatnonzero(np.append((strides[1:] != strides[:-1]) | ~joins[1:], True))
        runs, first = list[tuple[int, int, int, int]](), 0
        while first < len(addresses):
            goes_on = first < len(strides) and joins[first]
            length = int(last_strides[np.searchsorted(last_strides, first)]) + 2 - first if goes_on else 1
            if length == 2 and abs(strides[first]) > 1 and first + 1 < len(strides) and strides[first + 1] == 1:
                length = 1  # the second cell starts a run of neighbours, as after a roll
            source = int(sources[first])
            runs.append(
                (source, int(addresses[first]) - self._starts[source], int(strides[first]) if length > 1 else 0, length)
            )
            first += length
            if len(runs) > _MOST_RUNS:
                raise NotFollowed
        return runs

    def numbers(self, cells: Cells) -> list[int | None]:
        """The value of each cell that is a constant."""
        found: list[int | None] = []
        for address in cells.ravel().tolist():
            at = bisect_right(self._starts, address) - 1
            found.append(
                self.steps[at].numbers[address - self._starts[at]] if self.steps[at].op == "constant" else None
            )
        return found

    def only(self, wanted: Iterable[int]) -> tuple[tuple[Step, ...], dict[int, int]]:
        """The steps that the wanted ones need, and the new number of each."""
        number = {old: new for new, old in enumerate(cone(self.steps, wanted))}
        kept = (self.steps[at] for at in number)
        return tuple(step._replace(operands=tuple(number[at] for at in step.operands)) for step in kept), number
