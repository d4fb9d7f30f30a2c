"""The meaning of integer operations, which several dialects spell in their own ways.

Each takes two integers and gives the mathematical result; the engine wraps that to the result's type.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term
from bounds.ir import Type
from bounds.model.context import INDEX_BITS, Context, Int, fitted, type_range

Binary = Callable[[Int, Int], Term]


class Operation(NamedTuple):
    meaning: str
    result: Binary
    defined: Binary | None = None  # where this is false, the result is any value
    divides: bool = False


def from_unsigned(term: Term, like: Int) -> Term:
    """An `index` does not wrap of itself, so a result computed as unsigned is read back as signed here."""
    if like.bits is not None or term.hi < 1 << INDEX_BITS - 1 or like.term.lo >= 0:
        return term
    return e.wrap(term, INDEX_BITS)


def _division(meaning: str, result: Binary) -> Operation:
    return Operation(meaning, result, lambda a, b: e.ne(b.term, 0), divides=True)


def _shift(meaning: str, result: Callable[[Int, Term], Term]) -> Operation:
    def width(a: Int) -> int:
        return a.bits or INDEX_BITS

    return Operation(
        f"{meaning}; any value if the amount is not below the width",
        lambda a, b: result(a, e.pow2(e.minimum(b.term, width(a) - 1))),
        lambda a, b: e.between(0, b.term, width(a) - 1),
    )


def _unsigned_less(a: Int, b: Int) -> Term:
    """Negative values come after the others. This form needs no wide constants."""
    return e.ite(e.eq(e.lt(a.term, 0), e.lt(b.term, 0)), e.lt(a.term, b.term), e.lt(b.term, 0))


OPERATIONS = {
    "add": Operation("`a + b`", lambda a, b: a.term + b.term),
    "sub": Operation("`a - b`", lambda a, b: a.term - b.term),
    "mul": Operation("`a * b`", lambda a, b: a.term * b.term),
    "divs": _division("`a / b`, rounded toward zero", lambda a, b: e.quot(a.signed, b.signed)),
    "rems": _division("the remainder with the sign of `a`", lambda a, b: e.rem(a.signed, b.signed)),
    "divu": _division("`a // b`, unsigned", lambda a, b: from_unsigned(a.unsigned // b.unsigned, a)),
    "remu": _division("`mod(a, b)`, unsigned", lambda a, b: from_unsigned(a.unsigned % b.unsigned, a)),
    "floordivs": _division("`a // b`", lambda a, b: a.signed // b.signed),
    "floorrems": _division("`mod(a, b)`", lambda a, b: a.signed % b.signed),
    "ceildivs": _division("`cdiv(a, b)`", lambda a, b: e.cdiv(a.signed, b.signed)),
    "ceildivu": _division("`cdiv(a, b)`, unsigned", lambda a, b: from_unsigned(e.cdiv(a.unsigned, b.unsigned), a)),
    "mins": Operation("`min(a, b)`", lambda a, b: e.minimum(a.signed, b.signed)),
    "maxs": Operation("`max(a, b)`", lambda a, b: e.maximum(a.signed, b.signed)),
    "minu": Operation("the smaller, unsigned", lambda a, b: e.ite(_unsigned_less(a, b), a.term, b.term)),
    "maxu": Operation("the larger, unsigned", lambda a, b: e.ite(_unsigned_less(a, b), b.term, a.term)),
    "and": Operation("`a & b`", lambda a, b: e.bit_and(a.term, b.term)),
    "or": Operation("bitwise or", lambda a, b: e.bit_or(a.term, b.term)),
    "xor": Operation("`a ^ b`", lambda a, b: e.bit_xor(a.term, b.term)),
    "shl": _shift("`a << b`", lambda a, scale: a.term * scale),
    "shrs": _shift("`a >> b`, keeping the sign", lambda a, scale: a.signed // scale),
    "shru": _shift("`a >> b`, unsigned", lambda a, scale: from_unsigned(a.unsigned // scale, a)),
}

# In the order in which `arith.cmpi` numbers them.
COMPARISONS: dict[str, Binary] = {
    "eq": lambda a, b: e.eq(a.term, b.term),
    "ne": lambda a, b: e.ne(a.term, b.term),
    "slt": lambda a, b: e.lt(a.signed, b.signed),
    "sle": lambda a, b: e.le(a.signed, b.signed),
    "sgt": lambda a, b: e.gt(a.signed, b.signed),
    "sge": lambda a, b: e.ge(a.signed, b.signed),
    "ult": _unsigned_less,
    "ule": lambda a, b: e.not_(_unsigned_less(b, a)),
    "ugt": lambda a, b: _unsigned_less(b, a),
    "uge": lambda a, b: e.not_(_unsigned_less(a, b)),
}


def apply(op: Context, operation: Operation, a: Int, b: Int) -> Term:
    """The result of an operation. An op that divides must be declared as an effect, since it can fault."""
    result = operation.result(a, b)
    defined = e.TRUE if operation.defined is None else operation.defined(a, b)
    if defined is e.TRUE:
        return result
    if operation.divides:
        op.require(defined, "the divisor is zero", halts=True)
    return e.ite(defined, result, op.any_integer(*type_range(a.bits), provenance="undefined"))


def cast(a: Int, type: Type, signed: bool) -> Int:
    """`a`, extended or truncated to an integer type."""
    bits = type.bits if type.kind == "int" else None
    if bits is None:
        return Int(
            a.term if a.bits in (None, INDEX_BITS) else e.wrap(a.signed if signed else a.unsigned, INDEX_BITS), None
        )
    if a.bits is None and (bits == INDEX_BITS or (signed and bits > INDEX_BITS)):
        return Int(a.term, bits)  # an index is known to fit
    return fitted(a.signed if signed or bits <= (a.bits or INDEX_BITS) else a.unsigned, bits)
