"""Bounds on a term from bounds on its operands.

Each rule is a generator: it yields `(operand, side)` and is sent that bound, so long chains need no recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable

from bounds import expr as e
from bounds.expr import Limit, Term

UPPER, LOWER = 1, -1
Derivation = Generator[tuple[Term, int], Term | None, Term | None]
Ranges = Callable[[Term], tuple[Limit, Limit]]  # constant limits that hold under the facts


def limit_of(term: Term, side: int) -> Term | None:
    limit = term.hi if side == UPPER else term.lo
    return e.const(limit) if isinstance(limit, int) else None


def tightest(side: int, bounds: Iterable[Term | None]) -> Term | None:
    known = [bound for bound in bounds if bound is not None]
    return (e.minimum if side == UPPER else e.maximum)(*known) if known else None


def loosest(side: int, bounds: list[Term | None]) -> Term | None:
    return None if None in bounds else tightest(-side, bounds)


def derived(
    root: Term,
    side: int,
    known: dict[tuple[Term, int], Term | None],
    rule: Callable[[Term, int], Derivation | Term | None],
) -> Term | None:
    """Drives the rules. Where one gives no bound, or facts make a circle, the term's interval does."""
    stack: list[tuple[tuple[Term, int], Derivation]] = []
    question: tuple[Term, int] | None = (root, side)
    answer = None
    while True:
        if question in known:
            answer = known[question]
        elif question is not None:
            steps = rule(*question)
            answer = known[question] = steps if isinstance(steps, Term) else limit_of(*question)
            if not isinstance(steps, Term | None):
                stack.append((question, steps))
                answer = None
        if not stack:
            return answer
        try:
            question = stack[-1][1].send(answer)
        except StopIteration as done:
            asked, question = stack.pop()[0], None
            answer = known[asked] = known[asked] if done.value is None else done.value


def without(root: Term, side: int, unknowns: Collection[Term]) -> Term | None:
    """A bound that mentions none of the unknowns."""
    varying = e.dependents([root], unknowns)

    def rule(term: Term, side: int) -> Derivation | Term | None:
        if term not in varying:
            return term
        return None if term.op == "cell" else from_operands(term, side, lambda part: (part.lo, part.hi))

    return derived(root, side, {}, rule)


def scaled_sum(scaled: Iterable[tuple[Term, int]], constant: int, side: int) -> Derivation:
    bounds = []
    for term, factor in scaled:
        bound = yield term, side if factor > 0 else -side
        if bound is None:
            return None
        bounds.append((bound, factor))
    return e.combine(bounds, constant)


def from_operands(term: Term, side: int, ranges: Ranges) -> Derivation:
    op, args = term.op, term.args
    if op == "add":
        return (yield from scaled_sum(zip(args, term.data[0]), term.data[1], side))
    if op in ("min", "max", "and"):
        bounds = []
        for arg in args:
            bounds.append((yield arg, side))
        if op == "and":
            return e.and_(*[_as_condition(bound, side) for bound in bounds])
        return tightest(side, bounds) if (op == "min") == (side == UPPER) else loosest(side, bounds)
    if op in ("box", "pow2", "bit_length", "isqrt"):
        bound = yield args[0], side
        if bound is None:
            return None
        return e.rebuild(term, [bound])
    if op == "not":
        return e.not_(_as_condition((yield args[0], -side), -side))
    if op == "le":
        bound = yield args[0], -side
        return None if bound is None else e.le(bound, 0)
    if op == "mul":
        return (yield from _product(args, side, ranges))
    if op == "ite":
        return (yield from _choice(*args, side=side))
    if op in ("sum", "all"):
        return (yield from _binder(term, side))
    if op == "div" and ranges(args[1])[0] > 0:
        return (yield from _quotient(*args, side=side, ranges=ranges))
    return (yield from _unordered(term, side, ranges))


def _as_condition(bound: Term | None, side: int) -> Term:
    return e.const(int(side == UPPER)) if bound is None else e.truth(bound) if bound.is_condition else e.ge(bound, 1)


def _choice(condition: Term, then: Term, otherwise: Term, *, side: int) -> Derivation:
    surely = _as_condition((yield condition, LOWER), LOWER)
    possibly = _as_condition((yield condition, UPPER), UPPER)
    first = e.ZERO if possibly is e.ZERO else (yield then, side)
    second = e.ZERO if surely.constant else (yield otherwise, side)
    if first is None or second is None:
        return None
    if surely is possibly:
        return e.ite(surely, first, second)
    return e.ite(surely, first, e.ite(possibly, (e.maximum if side == UPPER else e.minimum)(first, second), second))


def _sign(term: Term, ranges: Ranges) -> int:
    """1 if never negative, -1 if never positive, else 0."""
    lo, hi = ranges(term)
    return 1 if lo >= 0 else -1 if hi <= 0 else 0


def _end(term: Term, side: int, ranges: Ranges) -> Derivation:
    """A bound that has the term's own sign, if that is known."""
    bound, sign = (yield term, side), _sign(term, ranges)
    if sign == -side and (bound is None or _sign(bound, ranges) != sign):
        return tightest(side, (bound, e.ZERO))
    return bound


def _product(factors: tuple[Term, ...], side: int, ranges: Ranges) -> Derivation:
    left, right = factors[0], e.product(factors[1:])
    left_sign, right_sign = _sign(left, ranges), _sign(right, ranges)
    if right_sign == 0:
        left, right, left_sign, right_sign = right, left, right_sign, left_sign
    corners: list[Term | None] = []
    for left_side in (side * right_sign,) if right_sign else (LOWER, UPPER):
        first = yield from _end(left, left_side, ranges)
        if first is None:
            return None
        sign = left_sign or _sign(first, ranges)
        for right_side in (side * sign,) if sign else (LOWER, UPPER):
            second = e.ZERO if first is e.ZERO else (yield from _end(right, right_side, ranges))
            corners.append(None if second is None else first * second)
    return loosest(side, corners)


def _quotient(dividend: Term, divisor: Term, *, side: int, ranges: Ranges) -> Derivation:
    top = yield from _end(dividend, side, ranges)
    if top is None:
        return None
    sign = _sign(dividend, ranges) or _sign(top, ranges)
    corners: list[Term | None] = []
    for divisor_side in (-side * sign,) if sign else (LOWER, UPPER):
        bottom = yield divisor, divisor_side
        if divisor_side == LOWER and bottom is not divisor and (bottom is None or ranges(bottom)[0] < 1):
            bottom = tightest(LOWER, (bottom, e.const(1)))
        corners.append(e.ite(e.ge(top, 0), 0, -1) if bottom is None else top // bottom)
    return loosest(side, corners)


def _binder(binder: Term, side: int) -> Derivation:
    body, index, count = binder.args
    each, fewest, most = (yield body, side), (yield count, LOWER), (yield count, UPPER)
    if binder.op == "all":
        steps = fewest if side == UPPER else most
        return None if steps is None else e.rebuild(binder, (_as_condition(each, side), index, steps))
    if each is None:
        return None
    # Derivation that may not happen count only where they push the sum outward.
    outward = fewest is most or (each.lo >= 0 if side == UPPER else each.hi <= 0)
    if not outward and (each.hi <= 0 if side == UPPER else each.lo >= 0):
        return None if fewest is None else e.rebuild(binder, (each, index, fewest))
    if most is None:
        return None
    return e.rebuild(binder, (each if outward else (e.maximum if side == UPPER else e.minimum)(each, 0), index, most))


def _unordered(term: Term, side: int, ranges: Ranges) -> Derivation:
    """Operations that are not monotone."""
    op, args = term.op, term.args
    if not args:
        return None
    lows, highs = [], []
    for arg in args:
        lows.append((yield arg, LOWER))
        highs.append((yield arg, UPPER))
    if lows == highs and None not in lows:
        return e.rebuild(term, [low for low in lows if low is not None])
    low, high = lows[0], highs[0]
    if op == "eq" and side == UPPER:
        return e.and_(e.le(e.ZERO if low is None else low, 0), e.ge(e.ZERO if high is None else high, 0))
    if op == "wrap" and low is not None and high is not None:
        least, most = e.signed_range(term.data)
        if least <= max(ranges(low)[0], ranges(args[0])[0]) and min(ranges(high)[1], ranges(args[0])[1]) <= most:
            return high if side == UPPER else low
    if op == "mod" and ranges(args[1])[0] > 0:
        if side == LOWER:
            return e.ZERO
        return tightest(
            UPPER, (None if highs[1] is None else highs[1] - 1, high if _sign(args[0], ranges) > 0 else None)
        )
    if op == "bitand" and (masks := [bound for arg, bound in zip(args, highs) if _sign(arg, ranges) > 0]):
        return tightest(UPPER, masks) if side == UPPER else e.ZERO
    return None
