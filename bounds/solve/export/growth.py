"""The leading term of a formula, as a sympy expression."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import sympy

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.export.sympy import to_sympy

_NO_TERM = "the formula has no one leading term: it reads tables or has cases by what grows, or its top terms cancel"


class _Part(NamedTuple):
    value: Any
    order: tuple[Any, int] = (0, 0)  # the powers of the factor by which inputs grow, and of its logarithm


def leading_term(root: Term, growing: Collection[Term], names: Mapping[str, str]) -> Any:
    root = e.settle(root)
    varying = e.dependents([root], growing)
    scalars = [part for part in e.walk([root]) if part.op == "cell" and not part.args[1:]]
    symbols = (to_sympy(cell, names) for cell in scalars if cell.lo > 0 or cell in varying)
    positive = {symbol: sympy.Symbol(symbol.name, positive=True) for symbol in symbols}

    @cache
    def leading(term: Term) -> _Part:
        if term not in varying or term in scalars:
            return _Part(to_sympy(term, names).xreplace(positive), (int(term in varying), 0))
        if term.op == "ite" and (test := leading(term.args[0]).value) in (0, 1):
            return leading(term.args[1 if test else 2])
        if term.op in ("cell", "sum", "all"):
            raise ValueError(_NO_TERM)
        return _leading(term, [*map(leading, term.args)])

    return sympy.factor(leading(root).value).xreplace({new: old for old, new in positive.items()})


def _leading(term: Term, parts: list[_Part]) -> _Part:
    op, top = term.op, max((part.order for part in parts), default=(0, 0))
    if op == "add":
        value = sympy.Add(*[part.value * k for part, k in zip(parts, term.data[0]) if part.order == top])
        value = sympy.expand(value + (term.data[1] if top == (0, 0) else 0))
        if value != 0:
            return _Part(value, top)
    elif op == "le" and top > (0, 0) and (parts[0].value.is_positive or parts[0].value.is_negative):
        return _Part(sympy.Integer(int(parts[0].value.is_negative)))
    elif op in ("and", "not") and all(part.value in (0, 1) for part in parts):
        return _Part(sympy.Mul(*[part.value for part in parts]) if op == "and" else 1 - parts[0].value)
    elif op == "mul":
        power, logs = (sum(column) for column in zip(*[part.order for part in parts]))
        return _Part(sympy.Mul(*[part.value for part in parts]), (power, logs))
    elif op == "div" and parts[0].order > parts[1].order:
        (dividend, (power, logs)), (divisor, (less, fewer)) = parts
        return _Part(dividend / divisor, (power - less, logs - fewer))
    elif op == "isqrt" and not top[1]:
        return _Part(sympy.sqrt(parts[0].value), (sympy.Rational(top[0], 2), 0))
    elif op == "bit_length" and top[0] > 0:
        return _Part(sympy.log(parts[0].value, 2), (0, 1))
    elif op in ("min", "max"):
        pick, lower = sympy.Min if op == "min" else sympy.Max, [part for part in parts if part.order < top]
        value = pick(*[part.value for part in parts if part.order == top], *[0] * bool(lower))
        if value != 0 or len(lower) == 1:
            return _Part(value, top) if value != 0 else lower[0]
    raise ValueError(_NO_TERM)
