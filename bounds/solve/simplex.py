"""A small exact linear program that grows row by row: minimise `costs . x` for `x >= 0` and `row . x >= bound`.

The dual simplex method suits it, since each new row needs only a few pivots from the last optimum. It only proposes
potentials, which z3 then proves, so no bound rests on this code.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd, isqrt

from bounds.solve.budget import Budget

Vector = dict[int, int]
_SCALE = -1  # the key under which a point keeps its common denominator


def _dot(a: Vector, b: Vector) -> int:
    if len(a) > len(b):
        a, b = b, a
    return sum([value * b[key] for key, value in a.items() if key in b])


def _mix(a: Vector, times: int, b: Vector, plus: int) -> Vector:
    """`times * a + plus * b`, in lowest terms."""
    mixed = {key: value * times for key, value in a.items()}
    for key, value in b.items():
        mixed[key] = mixed.get(key, 0) + value * plus
    common = gcd(*mixed.values())
    return {key: value // common for key, value in mixed.items() if value}


class Simplex:
    """Keeps the optimal vertex, and the edges that leave it, as integer vectors."""

    def __init__(self, costs: Sequence[int]) -> None:
        self.costs = dict(enumerate(costs))
        self.rows: list[Vector] = []
        self.norms: list[int] = []  # the row that is furthest from holding is the best to pivot on
        self.point: Vector = {_SCALE: 1}
        self.edges: list[Vector] = [{column: 1} for column in self.costs]

    def add(self, row: Vector, bound: int) -> None:
        self.rows.append({**row, _SCALE: -bound})
        self.norms.append(1 + isqrt(sum(value * value for value in row.values())))

    def solve(self, budget: Budget) -> tuple[Vector, int] | None:
        """The optimum as numerators and their denominator; None if there is none, or the budget is spent."""
        while not budget.expired():
            row = self._violated()
            if row is None:
                return {key: value for key, value in self.point.items() if key != _SCALE}, self.point[_SCALE]
            slopes = [_dot(row, edge) for edge in self.edges]
            best, best_cost = None, 0
            for at, slope in enumerate(slopes):
                if slope > 0:
                    cost = _dot(self.edges[at], self.costs)
                    if best is None or cost * slopes[best] < best_cost * slope:
                        best, best_cost = at, cost
            if best is None:
                return None
            pivot, rise = self.edges[best], slopes[best]
            self.point = _mix(self.point, rise, pivot, -_dot(row, self.point))
            for at, slope in enumerate(slopes):
                if slope and at != best:
                    self.edges[at] = _mix(self.edges[at], rise, pivot, -slope)
            words = 1 + rise.bit_length() // 60
            budget.spend(sum(map(len, self.edges)) * (1 + words) + len(self.rows) * len(self.point) // 3)
        return None

    def _violated(self) -> Vector | None:
        negative = min(self.point, key=self.point.__getitem__)
        if self.point[negative] < 0:
            return {negative: 1}
        levels = [(_dot(row, self.point) << 16) // norm for row, norm in zip(self.rows, self.norms)]
        return self.rows[levels.index(min(levels))] if levels and min(levels) < 0 else None
