"""Two slices and what they share, as rectangles: the last dimension runs across, and all the others down."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from bounds.analysis.slices.concrete import Interval, StridedSet, TooMany, common_runs, merged
from bounds.analysis.slices.overlap import Example
from bounds.errors import InputError

MOST_PIECES = 50_000
Rectangle = tuple[Interval, Interval]  # rows and columns


class Footprints(NamedTuple):
    ranges: tuple[Interval, ...]  # of each dimension: the buffer, and whatever a slice reaches outside it
    layers: tuple[list[Rectangle], ...]  # the first slice, the second, and what they share

    @property
    def rows(self) -> Interval:
        each = prod(end - start for start, end in self.ranges[1:-1])
        return self.ranges[0][0] * each, self.ranges[0][1] * each

    def subscripts(self, row: int) -> tuple[int, ...]:
        """The leading subscripts that a row stands for."""
        index: list[int] = []
        for start, end in reversed(self.ranges[1:-1]):
            row, at = divmod(row, end - start)
            index.insert(0, start + at)
        return (row, *index)


def footprints(example: Example) -> Footprints:
    try:
        first, second = ([_runs(axis) for axis in sets] for sets in example.sets)
        layers = first, second, list(map(common_runs, first, second))
        shape = example.shape
        if len(shape) > len(first) and all(shape[1:]):  # flat positions, in a buffer whose rows have a known length
            whole = tuple((0, extent or 0) for extent in shape)
            return Footprints(whole, tuple(_wrapped(runs, whole[-1][1]) for (runs,) in layers))
        shape = shape if len(shape) == len(first) else (None,) * len(first)
        ranges = tuple(_hull([*a, *b, *([(0, n)] if n else [])]) for a, b, n in zip(first, second, shape))
        return Footprints(ranges, tuple(_boxes(layer, ranges) for layer in layers))
    except TooMany:
        raise InputError(f"a slice has more than {MOST_PIECES:,} pieces, which is too many to draw") from None


def _runs(axis: StridedSet) -> list[Interval]:
    if axis.pieces > MOST_PIECES:
        raise TooMany
    return axis.runs()


def _hull(runs: Sequence[Interval]) -> Interval:
    return (min(start for start, _ in runs), max(end for _, end in runs)) if runs else (0, 1)


def _boxes(axes: list[list[Interval]], ranges: Sequence[Interval]) -> list[Rectangle]:
    rows = axes[0] if axes[1:] else [(0, 1)]
    for runs, (low, high) in zip(axes[1:-1], ranges[1:-1]):
        extent = high - low
        if runs == [(low, high)]:
            rows = [(start * extent, end * extent) for start, end in rows]
            continue
        if sum(end - start for start, end in rows) * len(runs) > MOST_PIECES:
            raise TooMany
        starts = (row * extent - low for run in rows if runs for row in range(*run))
        rows = merged((at + start, at + end) for at in starts for start, end in runs)
    if len(rows) * len(axes[-1]) > MOST_PIECES:
        raise TooMany
    return [(down, across) for down in rows for across in axes[-1]]


def _wrapped(runs: list[Interval], width: int) -> list[Rectangle]:
    """A run is the end of one row, some whole rows, and the start of another."""
    by_columns: dict[Interval, list[Interval]] = {}
    for start, end in runs:
        while start < end:
            row, column = divmod(start, width)
            length = min(end - start, width - column)
            count = (end - start) // width if length == width else 1
            by_columns.setdefault((column, column + length), []).append((row, row + count))
            start += length * count
    return [(down, across) for across, rows in by_columns.items() for down in merged(rows)]
