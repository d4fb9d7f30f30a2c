"""Strided sets of integers over terms. Footprints and slices are made of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term


class Axis(NamedTuple):
    """The set `base + sum(i * stride)` with `0 <= i < count` for each of `steps`. A slice is a product of axes."""

    base: Term
    steps: tuple[tuple[Term, Term], ...]  # count and stride

    @staticmethod
    def of(base: Term, steps: Sequence[tuple[Term, Term]]) -> Axis:
        """With as few steps as can be, and at least one."""
        return Axis(base, tuple(step for step in coalesced(steps) if step[0] is not e.ONE) or ((e.ONE, e.ONE),))

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.base, *[term for step in self.steps for term in step])

    @property
    def occupied(self) -> Term:
        return e.and_(*[e.ge(count, 1) for count, _ in self.steps])

    @property
    def most(self) -> Term:
        """An upper bound on the size, which is exact unless steps land on the same point."""
        return e.product(e.maximum(count, 0) for count, _ in self.steps)

    def point(self, label: str) -> tuple[Term, Term]:
        """Any one of its points, over new variables, and the condition on those."""
        picks = [e.var(f"{label}.{at}", 0, count.hi - 1) for at, (count, _) in enumerate(self.steps)]
        value = self.base + e.total(pick * stride for pick, (_, stride) in zip(picks, self.steps))
        return value, e.and_(*[e.lt(pick, count) for pick, (count, _) in zip(picks, self.steps)])

    def rising(self) -> Axis:
        """The same set, with positive strides."""
        base, steps = self.base, []
        for count, stride in self.steps:
            base += e.ite(e.lt(stride, 0), (count - 1) * stride, 0)
            steps.append((e.ite(e.eq(stride, 0), e.minimum(count, 1), count), e.maximum(e.absolute(stride), 1)))
        return Axis.of(base, steps)

    def reach(self, start: int = 0) -> Term:
        """How far the steps from `start` on can go."""
        return e.total((count - 1) * stride for count, stride in self.steps[start:])

    def span(self) -> tuple[Term, Term]:
        """Its lowest and its highest point, if it has any."""
        low = high = self.base
        for count, stride in self.steps:
            reach = (count - 1) * stride
            low += 0 if stride.lo >= 0 else reach if stride.hi <= 0 else e.minimum(reach, 0)
            high += reach if stride.lo >= 0 else 0 if stride.hi <= 0 else e.maximum(reach, 0)
        return low, high

    def may_hold(self, point: Term, nested: bool = False) -> Term:
        """That a point is in the set. It may hold more often, unless each stride clears the steps `nested` in it."""
        offset, tests, steps = point - self.base, [self.occupied], self.steps
        for at, (count, stride) in enumerate(steps):
            clears = nested or self.reach(at + 1).hi < stride.lo
            regular = nested or all(s.op == "const" and s.data > 0 for _, s in steps[at:])
            if stride is e.ONE and at == len(steps) - 1:
                return e.and_(*tests, e.between(0, offset, count - 1))
            if not regular or (at < len(steps) - 2 and not clears):
                low, high = Axis(e.ZERO, steps[at:]).span()
                return e.and_(*tests, e.between(low, offset, high))
            if clears:
                tests.append(e.between(0, offset, count * stride - 1))
                offset %= stride
            else:  # of overlapping runs, the last that starts at or before the point reaches furthest
                tests.append(e.ge(offset, 0))
                offset -= e.minimum(offset // stride, count - 1) * stride
        return e.and_(*tests, e.eq(offset, 0))


def keeps_order(steps: Sequence[tuple[Term, Term]]) -> bool:
    """Whether `coalesced` leaves the points in their order."""
    strides = [stride for count, stride in steps if count is not e.ONE]
    sizes = [abs(stride.data) for stride in strides if stride.op == "const"]
    return len(sizes) < len(strides) or sizes == sorted(sizes, reverse=True)


def coalesced(steps: Sequence[tuple[Term, Term]]) -> tuple[tuple[Term, Term], ...]:
    """The same set with fewer steps, by falling stride where strides are constant. The last has stride 1."""
    if all(stride.op == "const" for _, stride in steps):
        steps = sorted(steps, key=lambda step: -abs(step[1].data))
    merged = [(e.ONE, e.ONE)]
    for count, stride in reversed(steps):
        inner, unit = merged[-1]
        if inner.lo > 0 and stride is inner * unit:
            merged[-1] = count * inner, unit
        elif count is not e.ONE:
            merged.append((count, stride))
    return tuple(reversed(merged))
