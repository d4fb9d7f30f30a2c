"""Products, and division toward zero. The normal form of both has choices in it."""

from __future__ import annotations

from collections.abc import Iterable

from bounds.expr.division import floor_of, floordiv, mod, written_rem
from bounds.expr.linear import by_key, combine, content, divide_exactly, interval_product
from bounds.expr.logic import absolute, ge, ite
from bounds.expr.term import OPERATORS, ZERO, Limit, Term, const, node


def product(terms: Iterable[Term]) -> Term:
    """Constant factors are pulled out. Sums are not multiplied out, since that would loosen their intervals."""
    scale, factors = 1, []
    for term in terms:
        if term.op == "const":
            scale *= term.data
        else:
            factors.append(term)
    if not scale:
        return ZERO
    if len(factors) < 2:
        return combine(((factors[0], scale),)) if factors else const(scale)
    flat: list[Term] = []
    for factor in factors:
        common = content(factor)
        if factor.op == "add" and all(k < 0 for k in factor.data[0]) and factor.data[1] <= 0:
            common = -common
        scale *= common
        factor = divide_exactly(factor, common)
        flat.extend(factor.args if factor.op == "mul" and len(factor.args) < 8 else (factor,))
    switch = next((factor for factor in flat if factor.is_condition), None)
    if switch is not None:
        flat.remove(switch)
        return ite(switch, product(flat), ZERO) * scale
    flat.sort(key=by_key)
    lo: Limit = 1
    hi: Limit = 1
    for factor in flat:
        lo, hi = interval_product((lo, hi), (factor.lo, factor.hi))
    if len(flat) == 2 and flat[0] is flat[1]:
        lo = max(lo, 0)
    return combine(((node("mul", tuple(flat), None, lo, hi), scale),))


def quot(dividend: Term, divisor: Term) -> Term:
    """Division toward zero, kept as written so that `ite` can recognise the idiom that makes it round down."""
    if dividend.op == divisor.op == "const" or divisor.constant in (0, 1, -1):
        return settled_quot(dividend, divisor)
    largest = max(abs(dividend.lo), abs(dividend.hi))
    lo, hi = -largest, largest
    if divisor.lo > 0:
        lo, hi = -floor_of(max(-dividend.lo, 0), int(divisor.lo)), floor_of(max(dividend.hi, 0), int(divisor.lo))
    return node("quot", (dividend, divisor), None, lo, hi)


def rem(dividend: Term, divisor: Term) -> Term:
    """The remainder of `quot`, also kept as written. It has the dividend's sign."""
    if dividend.op == divisor.op == "const" or divisor.constant in (0, 1, -1):
        return settled_rem(dividend, divisor)
    return written_rem(dividend, divisor)


def settled_quot(dividend: Term, divisor: Term) -> Term:
    """`quot` in terms of `floordiv`."""

    def by_positive(by: Term) -> Term:
        return ite(ge(dividend, 0), floordiv(dividend, by), -floordiv(-dividend, by))

    return (
        by_positive(divisor) if divisor.lo >= 0 else ite(ge(divisor, 0), by_positive(divisor), -by_positive(-divisor))
    )


def settled_rem(dividend: Term, divisor: Term) -> Term:
    return ite(ge(dividend, 0), mod(dividend, absolute(divisor)), -mod(-dividend, absolute(divisor)))


OPERATORS.update(product=product)
