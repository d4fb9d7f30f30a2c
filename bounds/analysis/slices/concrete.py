"""Strided sets of plain integers. Witnesses are checked here, apart from the formulas that proofs rest on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import gcd, prod
from typing import NamedTuple

MOST_RUNS = 1 << 18
Interval = tuple[int, int]  # from, and up to but not including


class TooMany(Exception):
    """A set has too many pieces to list."""


class StridedSet(NamedTuple):
    """`base + sum(i * stride)` with `0 <= i < count`, where the strides are positive and fall."""

    base: int
    steps: tuple[tuple[int, int], ...]

    @staticmethod
    def of(numbers: Sequence[int]) -> StridedSet:
        """From a base, and then a count and a stride for each step."""
        base, pairs = numbers[0], list(zip(numbers[1::2], numbers[2::2]))
        if any(count <= 0 for count, _ in pairs):
            return StridedSet(base, ((0, 1),))
        base += sum((count - 1) * stride for count, stride in pairs if stride < 0)
        steps: list[tuple[int, int]] = []
        for stride, count in sorted((abs(stride), count) for count, stride in pairs if stride and count > 1):
            if steps and stride % steps[0][1] == 0 and stride <= steps[0][0] * steps[0][1]:
                steps[0] = steps[0][0] + (count - 1) * stride // steps[0][1], steps[0][1]
            else:
                steps.insert(0, (count, stride))
        return StridedSet(base, tuple(steps) or ((1, 1),))

    @property
    def last(self) -> int:
        return self.base + sum((count - 1) * stride for count, stride in self.steps)

    @property
    def pieces(self) -> int:
        return prod(count for count, stride in self.steps if stride > 1)

    def runs(self) -> list[Interval]:
        """In order, and apart."""
        if self.pieces > MOST_RUNS:
            raise TooMany
        starts, length = [self.base], 1
        for count, stride in self.steps:
            if stride == 1:
                length = count
            else:
                starts = [start + at * stride for start in starts for at in range(count)]
        return merged((start, start + length) for start in starts if length)

    def size(self) -> int:
        reach = 0
        for count, stride in reversed(self.steps):
            if stride <= reach:
                return total_length(self.runs())
            reach += (count - 1) * stride
        return prod(count for count, _ in self.steps)


def merged(runs: Iterable[Interval]) -> list[Interval]:
    result: list[Interval] = []
    for start, end in sorted(runs):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def total_length(runs: Iterable[Interval]) -> int:
    return sum(end - start for start, end in runs)


def shared(a: StridedSet, b: StridedSet) -> tuple[int, int | None]:
    """How many points two sets share, and the lowest of them. Raises `TooMany`."""
    low, high = max(a.base, b.base), min(a.last, b.last)
    if low > high:
        return 0, None
    if a == b:
        return a.size(), a.base
    if len(a.steps) == len(b.steps) == 1:
        s, t = a.steps[0][1], b.steps[0][1]
        unit = gcd(s, t)
        if (b.base - a.base) % unit:
            return 0, None
        period = s * t // unit
        first = low + (a.base + s * ((b.base - a.base) // unit) * pow(s // unit, -1, t // unit) - low) % period
        return ((high - first) // period + 1, first) if first <= high else (0, None)
    both = common_runs(a.runs(), b.runs())
    return total_length(both), both[0][0] if both else None


def common_runs(first: Sequence[Interval], second: Sequence[Interval]) -> list[Interval]:
    left, right, both = list(first), list(second), []
    while left and right:
        start, end = max(left[-1][0], right[-1][0]), min(left[-1][1], right[-1][1])
        both += [(start, end)] if start < end else []
        (left if left[-1][0] == start else right).pop()
    return both[::-1]


def grouped(widths: Sequence[int], numbers: Sequence[int]) -> list[StridedSet]:
    """One set for each axis, from their numbers in a row. `widths` says how many each axis has."""
    starts = [sum(widths[:at]) for at in range(len(widths))]
    return [StridedSet.of(numbers[start : start + width]) for start, width in zip(starts, widths)]
