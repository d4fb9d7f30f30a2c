"""Bitwise operations on two's complement integers of unlimited width, and the inverses of powers."""

from __future__ import annotations

import math
from collections.abc import Callable

from bounds.expr.linear import by_key, total
from bounds.expr.logic import and_, clamp, ite, ne, or_, truth
from bounds.expr.term import INF, ZERO, Limit, Term, TermKind, node

LARGEST_SHIFT = 256


def pow2(exponent: Term) -> Term:
    """`2 ** exponent`, with the exponent clamped to `0..LARGEST_SHIFT`."""
    exponent = clamp(exponent, 0, LARGEST_SHIFT)
    return node("pow2", (exponent,), None, 1 << int(exponent.lo), 1 << int(exponent.hi))


def width(*values: Term) -> int | None:
    """How many bits, without the sign, hold all the values."""
    limits = [limit for value in values for limit in (value.lo, value.hi)]
    if INF in limits or -INF in limits:
        return None
    return max((int(limit) if limit >= 0 else ~int(limit)).bit_length() for limit in limits)


def _is_bit(value: Term) -> bool:
    return value.lo >= 0 and value.hi <= 1


def _sign_mask(value: Term) -> bool:
    return value.lo >= -1 and value.hi <= 0


def _masked(value: Term, mask: int) -> Term:
    """`value & mask` in arithmetic: each run of ones in the mask is a field."""
    if mask < 0:
        return value - _masked(value, ~mask) if ~mask & -mask else value // -mask * -mask
    fields = []
    while mask:
        low = mask & -mask
        end = (mask + low) & -(mask + low)
        fields.append(value // low % (end // low) * low)
        mask &= -end
    return total(fields)


def bit_and(left: Term, right: Term) -> Term:
    if left is right:
        return left
    left, right = sorted((left, right), key=by_key)
    for value, mask in ((left, right), (right, left)):
        if mask.op == "const":
            return _masked(value, mask.data)
    if _is_bit(left) and _is_bit(right):
        return and_(left, right)
    for value, mask in ((left, right), (right, left)):
        if _sign_mask(mask) or _is_bit(mask):
            return ite(truth(mask), value if _sign_mask(mask) else value % 2, ZERO)
    bits = width(left, right)
    lo: Limit = 0 if left.lo >= 0 or right.lo >= 0 else -INF if bits is None else -(1 << bits)
    hi = min((value.hi for value in (left, right) if value.lo >= 0), default=max(left.hi, right.hi))
    return node("bitand", (left, right), None, lo, hi)


def bit_or(left: Term, right: Term) -> Term:
    if _is_bit(left) and _is_bit(right):
        return or_(left, right)
    return _within_width(left + right - bit_and(left, right), left, right)


def bit_xor(left: Term, right: Term) -> Term:
    if _is_bit(left) and _is_bit(right):
        return ne(truth(left), truth(right))
    for value, mask in ((left, right), (right, left)):
        if _sign_mask(mask):
            return ite(truth(mask), -1 - value, value)
    return _within_width(left + right - bit_and(left, right) * 2, left, right)


def _within_width(result: Term, left: Term, right: Term) -> Term:
    """Arithmetic forms of `|` and `^` have loose intervals; clamping to the operands' width changes no value."""
    bits = width(left, right)
    if bits is None:
        return result
    return clamp(result, 0 if left.lo >= 0 and right.lo >= 0 else -(1 << bits), (1 << bits) - 1)


def bit_length(value: Term) -> Term:
    """The position of the highest set bit, counted from 1; 0 unless the value is positive."""
    return _growing("bit_length", int.bit_length, value)


def isqrt(value: Term) -> Term:
    """The square root, rounded down; 0 unless the value is positive."""
    return _growing("isqrt", math.isqrt, value)


def _growing(op: TermKind, function: Callable[[int], int], value: Term) -> Term:
    if value.op == "max" and len(value.args) == 2 and ZERO in value.args:
        (value,) = (arg for arg in value.args if arg is not ZERO)
    lo, hi = (INF if limit == INF else function(int(max(limit, 0))) for limit in (value.lo, value.hi))
    return node(op, (value,), None, lo, hi)
