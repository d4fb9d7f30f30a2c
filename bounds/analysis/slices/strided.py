"""How two strided sets lie to each other, and how many points they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term
from bounds.model.strided import Axis

Holds = Callable[[Term], bool]  # whether a claim is known to be true


def reshaped(axes: Sequence[Axis], terms: Sequence[Term]) -> tuple[Axis, ...]:
    """Axes with the structure of `axes`, and other terms."""
    rest = iter(terms)
    return tuple(Axis(next(rest), tuple((next(rest), next(rest)) for _ in axis.steps)) for axis in axes)


def _nested(axis: Axis, holds: Holds) -> bool:
    """Whether each stride of a rising axis clears all the steps within it."""
    clear = [e.lt(axis.reach(at + 1), stride) for at, (_, stride) in enumerate(axis.steps[:-1])]
    return holds(e.implies(axis.occupied, e.and_(*clear)))


def size(axis: Axis, holds: Holds) -> Term | None:
    rising = axis.rising()
    return rising.most if _nested(rising, holds) else None


def member(axis: Axis, value: Term, holds: Holds) -> Term | None:
    """The exact condition that a value is in the set; None where steps may interleave."""
    axis = axis.rising()
    return axis.may_hold(value, nested=True) if _nested(axis, holds) else None


def aligned(first: Sequence[Axis], second: Sequence[Axis], holds: Holds) -> list[tuple[Axis, Axis]]:
    """The axes in pairs. Flat ones are cut into rows and columns wherever both sets keep within rows of one length."""
    pairs, waiting = [], [(a.rising(), b.rising()) for a, b in zip(first, second)]
    while waiting:
        a, b = waiting.pop(0)
        strides = {stride.constant or 1 for _, stride in (*a.steps, *b.steps)} - {1}
        for row in sorted(strides, reverse=True) if a.steps[1:] or b.steps[1:] else ():
            if (left := _in_rows(a, row, holds)) and (right := _in_rows(b, row, holds)):
                waiting += zip(left, right)
                break
        else:
            pairs.append((a, b))
    return pairs


def _in_rows(axis: Axis, row: int, holds: Holds) -> tuple[Axis, Axis] | None:
    outer, inner = [], []
    for count, stride in axis.steps:
        step = stride.constant
        if e.content(stride) % row == 0:
            outer.append((count, stride // row))
        elif step is not None and row % step == 0 and e.content(count) % (row // step) == 0:
            outer.append((count // (row // step), e.ONE))
            inner.append((e.const(row // step), stride))
        else:
            inner.append((count, stride))
    columns = Axis.of(axis.base % row, inner)
    fits = holds(e.implies(axis.occupied, e.lt(columns.base + columns.reach(), row)))
    return (Axis.of(axis.base // row, outer), columns) if fits else None


class Common(NamedTuple):
    """What two rising axes share."""

    count: Term | None  # type: ignore[assignment]
    meets: Term | None  # free of sums, where there is such a form


def common(a: Axis, b: Axis, holds: Holds) -> Common:
    if a.steps[1:] or b.steps[1:]:
        return Common(_by_rows(a, b) if _nested(a, holds) and _nested(b, holds) else None, None)
    a, b = sorted((a, b), key=lambda axis: -axis.steps[0][1].hi)
    ((_, wide),), ((_, narrow),), gap = a.steps, b.steps, b.base - a.base
    if a.steps[0][0] is b.steps[0][0] is e.ONE:
        return Common(e.eq(gap, 0), e.eq(gap, 0))
    if narrow is e.ONE or narrow is wide:
        in_step, origin, period = e.eq(gap % narrow, 0), a.base, wide
    elif wide.op == narrow.op == "const":  # the Chinese remainder theorem
        unit = gcd(wide.data, narrow.data)
        turns = narrow.data // unit
        origin = a.base + wide * (gap // unit * pow(wide.data // unit, -1, turns) % turns)
        in_step, period = e.eq(gap % unit, 0), wide * turns
    else:
        a, b = sorted((a, b), key=lambda axis: axis.steps[0][0].hi)
        ((count, stride),) = a.steps
        at = e.var("element", 0, count.hi - 1)
        inside = member(b, a.base + at * stride, holds)
        assert inside is not None
        return Common(e.sum_over(at, count, inside), None)
    starts, ends = (a.base, b.base), (a.base + a.reach(), b.base + b.reach())
    between = (e.minimum(*ends) - origin) // period - (e.maximum(*starts) - 1 - origin) // period
    touch = e.and_(*[e.le(start, end) for start in starts for end in ends]) if narrow is wide else e.ge(between, 1)
    return Common(e.ite(in_step, e.maximum(between, 0), 0), e.and_(in_step, touch))


def _by_rows(a: Axis, b: Axis) -> Term:
    """A sum over the outer steps, of which no two rows share a point."""
    if not a.steps[1:]:
        if not b.steps[1:]:
            count = common(a, b, lambda claim: True).count
            assert count is not None
            return count
        a, b = b, a
    (count, stride), *inner = a.steps
    at = e.var(f"row {len(a.steps) + len(b.steps)}", 0, count.hi - 1)
    return e.sum_over(at, count, _by_rows(Axis(a.base + at * stride, tuple(inner)), b))


class Comparison:
    """Two products of axes. `may_` conditions can have new variables, and are satisfiable whenever the fact is so."""

    def __init__(self, first: Sequence[Axis], second: Sequence[Axis], holds: Holds) -> None:
        self.holds, self.pairs = holds, aligned(first, second, holds)
        self.parts = [common(a, b, holds) for a, b in self.pairs]
        counts = [part.count for part in self.parts if part.count is not None]
        self.count = e.product(counts) if len(counts) == len(self.parts) else None

    def meets(self) -> Term | None:
        """The exact condition, without new variables."""
        tests = [p.meets if p.meets is not None or p.count is None else e.ge(p.count, 1) for p in self.parts]
        return None if None in tests else e.and_(*[test for test in tests if test is not None])

    def may_meet(self) -> Term:
        """This one is exact: its variables pick a point of each set."""
        tests = []
        for at, ((a, b), part) in enumerate(zip(self.pairs, self.parts)):
            if part.meets is not None and a.steps[0][1].op == b.steps[0][1].op == "const":
                tests.append(part.meets)
            else:
                (x, in_a), (y, in_b) = a.point(f"first {at}"), b.point(f"second {at}")
                tests += [in_a, in_b, e.eq(x, y)]
        return e.and_(*tests)

    def may_miss(self) -> Term:
        cases = []
        for (a, b), part in zip(self.pairs, self.parts):
            if part.meets is not None:
                cases.append(e.not_(part.meets))
                continue
            tests = [] if part.count is None else [e.le(part.count, 0)]
            for own, other in ((a, b), (b, a)):  # the solver makes little of a long sum, so the ends are tried too
                for end in (own.base, own.base + own.reach()):
                    inside = member(other, end, self.holds)
                    inside = e.and_(other.occupied, e.eq(end, other.base)) if inside is None else inside
                    tests.append(e.not_(e.and_(own.occupied, inside)))
            cases.append(e.and_(*tests))
        return e.or_(*cases)

    def may_exceed(self, side: int) -> Term:
        """That the first set (side 0) or the second has a point which the other lacks."""
        pairs = [(pair[side], pair[1 - side]) for pair in self.pairs]
        cases = []
        for at, (own, other) in enumerate(pairs):
            value, picked = own.point(f"extra {side} {at}")
            inside = e.TRUE if own == other else member(other, value, self.holds)
            cases.append(e.TRUE if inside is None else e.and_(picked, e.not_(inside)))
        return e.and_(*[own.occupied for own, _ in pairs], e.or_(*cases))

    def most(self) -> Term:
        """An upper bound on the count that is free of sums."""
        return e.product(
            part.count if part.meets is not None and part.count is not None else e.minimum(a.most, b.most)
            for (a, b), part in zip(self.pairs, self.parts)
        )
