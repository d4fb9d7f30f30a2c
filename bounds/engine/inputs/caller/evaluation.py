"""The caller's steps on numbers."""

from __future__ import annotations

import operator
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise

from bounds import expr as e
from bounds.engine.inputs.caller.steps import ELEMENTWISE, ON_ROWS, SCATTERS, Step, cone, elementwise
from bounds.errors import InputError
from bounds.expr import Valuation
from bounds.expr.codegen import evaluator

Cells = list[int]
_COMBINE: dict[str, Callable[[int, int], int]] = {"sum": operator.add, "add": operator.add, "min": min, "max": max}


class Unspecified(InputError):
    """XLA leaves a result open."""

    def __init__(self, deed: str) -> None:
        super().__init__(f"on this input the calling function {deed}, so its result is not specified")


@cache
def _compiled(op: str, low: int, high: int, wraps: bool, arity: int) -> Callable[..., list[int]]:
    operands = [e.var(f"operand {at}") for at in range(arity)]
    return evaluator(elementwise(Step(op, 1, low, high, wraps=wraps), operands), operands)


def evaluated(step: Step, operands: Sequence[Cells]) -> Cells:
    if step.op in ELEMENTWISE:
        compute, nothing = _compiled(step.op, step.low, step.high, step.wraps, len(operands)), Valuation()
        results = [compute(nothing, *row) for row in zip(*[cells * (step.size // len(cells)) for cells in operands])]
        if not all(is_specified for _, is_specified in results):
            raise Unspecified("divides by zero, or has a number that its type cannot hold")
        return [int(value) for value, _ in results]
    if step.op == "pick":
        runs = zip(operands, *[iter(step.numbers)] * 3)
        return [cells[start + stride * at] for cells, start, stride, length in runs for at in range(length)]
    if step.op in ON_ROWS:
        rows = [operands[0][at : at + step.numbers[0]] for at in range(0, step.size, step.numbers[0])]
        if step.op == "argsort":
            return [at for row in rows for at in sorted(range(len(row)), key=row.__getitem__)]
        return _wrapped(step, (cell for row in rows for cell in accumulate(row, _COMBINE[step.op[3:]])))
    if step.op in SCATTERS:
        return _scattered(step, *operands)
    if step.op == "constant":
        return list(step.numbers)
    table, numbers = operands
    if step.op == "take":
        return [table[max(0, min(at, len(table) - 1))] for at in numbers]
    if any(left > right for left, right in pairwise(table)):
        raise Unspecified("searches an array that is not sorted")
    return [bisect_left(table, number) for number in numbers]


def _wrapped(step: Step, cells: Iterable[int]) -> Cells:
    return [(cell - step.low) % (step.high - step.low + 1) + step.low for cell in cells]


def _scattered(step: Step, base: Cells, positions: Cells, updates: Cells) -> Cells:
    cells, landing = list(base), [(at, new) for at, new in zip(positions, updates) if 0 <= at < step.size]
    if step.op == "scatter" and len(set(landing)) > len(dict(landing)):
        raise Unspecified("scatters two values to one place")
    if step.op == "scatter_add" and not step.wraps and max(map(abs, base)) + sum(map(abs, updates)) > step.high:
        raise Unspecified("adds floats in an order that matters")
    for at, new in landing:
        cells[at] = new if step.op == "scatter" else _COMBINE[step.op[-3:]](cells[at], new)
    return _wrapped(step, cells) if step.op == "scatter_add" else cells


class Evaluation:
    """Of some steps, from their sources. A step is run again only if something before it has changed."""

    def __init__(self, steps: Sequence[Step], wanted: Iterable[int]) -> None:
        self.steps, self.order = steps, cone(steps, wanted)
        self._cells: dict[int, Cells] = {}

    def __call__(self, sources: Mapping[int, Cells]) -> dict[int, Cells]:
        """The lists are shared with later calls, and must not be changed."""
        cells = {at: list(sources[at]) for at in sources if self._cells.get(at) != sources[at]}
        for at in self.order:
            step = self.steps[at]
            if at not in sources and (at not in self._cells or not cells.keys().isdisjoint(step.operands)):
                cells[at] = evaluated(step, [cells.get(it) or self._cells[it] for it in step.operands])
        self._cells = self._cells | cells
        return self._cells
