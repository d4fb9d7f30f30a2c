"""Concrete sets of elements as boxes, whose cost does not follow the size of the array."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import prod

from bounds.engine.execution.interpreter import TooLong
from bounds.solve.budget import Budget

Box = tuple[tuple[int, int], ...]  # for each dimension, from and up to but not including
Step = tuple[int, int]  # count and stride


def whole(shape: Sequence[int]) -> Box:
    return tuple((0, extent) for extent in shape)


def common(first: Box, second: Box) -> Box:
    return tuple((max(a, c), min(b, d)) for (a, b), (c, d) in zip(first, second))


def moved(box: Box, by: Sequence[int]) -> Box:
    return tuple((low + offset, high + offset) for (low, high), offset in zip(box, by))


def charge(budget: Budget, work: int) -> None:
    budget.spend(work)
    if budget.expired():
        raise TooLong


def boxes_of(base: int, steps: Sequence[Step], shape: Sequence[int], budget: Budget) -> Iterator[Box]:
    """Exactly those row-major positions `base + sum(i * stride)` that lie in the array."""
    if any(count < 1 for count, _ in steps):
        return
    charge(budget, 10)
    steps = [(count, stride) for count, stride in steps if count > 1 and stride]
    if not steps or (len(steps) == 1 and steps[0][1] == 1):
        yield from _of_run(max(base, 0), min(base + prod(count for count, _ in steps), prod(shape)), shape)
        return
    (count, stride), *inner = steps
    places = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    last = base + sum((n - 1) * each for n, each in inner)
    if stride in places and all(each > 0 for _, each in inner) and 0 <= base <= last < prod(shape):
        axis = places.index(stride)
        if base // stride == last // stride and base // stride % shape[axis] + count <= shape[axis]:
            for box in boxes_of(base, inner, shape, budget):
                yield (*box[:axis], (box[axis][0], box[axis][0] + count), *box[axis + 1 :])
            return
    for at in range(count):
        yield from boxes_of(base + at * stride, inner, shape, budget)


def _of_run(start: int, end: int, shape: Sequence[int]) -> Iterator[Box]:
    if start < end and not shape:
        yield ()
    while start < end and shape:
        row, offset = divmod(start, size := prod(shape[1:]))
        if rows := 0 if offset else (end - start) // size:
            yield ((row, row + rows), *whole(shape[1:]))
        else:
            yield from (((row, row + 1), *box) for box in _of_run(offset, min(end - row * size, size), shape[1:]))
        start = (row + max(rows, 1)) * size


def first_gap(region: Box, boxes: Collection[Box], budget: Budget) -> tuple[int, ...] | None:
    """The first element of the region that is in none of the boxes."""
    if region in boxes or any(low >= high for low, high in region):
        return None
    if not boxes:
        return tuple(low for low, _ in region)
    charge(budget, 2 * len(boxes))
    starting: dict[int, list[Box]] = {}
    cuts, active, full = set(region[0]), list[Box](), set[frozenset[Box]]()
    for box in boxes:
        ((low, high),) = common(box[:1], region)
        if low < high:
            starting.setdefault(low, []).append(box)
            cuts |= {low, high}
    for cut, _ in pairwise(sorted(cuts)):
        active = [box for box in active if box[0][1] > cut] + starting.get(cut, [])
        charge(budget, len(active))
        section = frozenset(box[1:] for box in active)
        if section not in full and (gap := first_gap(region[1:], section, budget)) is not None:
            return (cut, *gap)
        full.add(section)
    return None
