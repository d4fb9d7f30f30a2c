"""The `math` dialect's integer ops. Its other ops only compute floats."""

from __future__ import annotations

from collections.abc import Callable

from bounds import expr as e
from bounds.expr import Term
from bounds.model.context import INDEX_BITS, Context, Int, Outcome, Shaped, fitted
from bounds.model.registry import declare, declare_effect_free

_LARGEST_EXPONENT = 8  # that is multiplied out
_WIDEST = 128  # bits that are counted one by one

declare_effect_free("math")


def _declare_integer(name: str, layout: str, meaning: str, result: Callable[..., Term | None]) -> None:
    @declare(f"math.{name}", layout, meaning)
    def _(op: Context) -> Outcome:
        if op.type.kind not in ("int", "index"):
            sizes = op.sizes("a")
            return None if sizes is None else Shaped(sizes)
        bits = op.type.bits if op.type.kind == "int" else None
        return None if (bits or 0) > _WIDEST else result(*[fitted(op.term(group), bits) for group in layout.split()])


def _places(a: Int) -> list[int]:
    return [1 << at for at in range(a.bits or INDEX_BITS)]


def _power(a: Int, b: Int) -> Term | None:
    exponent = b.signed
    if exponent.lo < 0:
        return None
    if exponent.hi > _LARGEST_EXPONENT:
        width = a.bits or INDEX_BITS
        shifted = e.ite(e.lt(exponent, width), e.pow2(e.minimum(exponent, width - 1)), 0)
        return shifted if a.term.constant == 2 and a.bits else None
    power = e.product([a.signed] * int(exponent.hi))
    for each in range(int(exponent.lo), int(exponent.hi)):
        power = e.ite(e.eq(exponent, each), e.product([a.signed] * each), power)
    return power


_declare_integer("absi", "a", "`abs(a)`, which wraps at the type's minimum", lambda a: e.absolute(a.signed))
_declare_integer(
    "ctlz",
    "a",
    "the number of leading zero bits",
    lambda a: e.ite(e.lt(a.term, 0), 0, e.total(e.lt(a.term, place) for place in _places(a))),
)
_declare_integer(
    "cttz",
    "a",
    "the number of trailing zero bits",
    lambda a: e.total(e.eq(a.term % (2 * place), 0) for place in _places(a)),
)
_declare_integer("ctpop", "a", "the number of one bits", lambda a: e.total(a.term // place % 2 for place in _places(a)))
_declare_integer(
    "ipowi", "a b", f"`a ** b` if `b` is from 0 to {_LARGEST_EXPONENT}, or if `a` is 2; else any value", _power
)
