"""Integer scalars of the calling function, with XLA's meaning: fixed width, and division towards zero."""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

Range = tuple[int, int]
BOOLEAN = (0, 1)
_LARGEST = 200  # nodes; a formula beyond that helps neither a reader nor the solver


class Term(NamedTuple):
    """An op on terms and ints, or with `op == "cell"` an unknown. Equal terms have equal values."""

    op: str
    operands: tuple[Any, ...]
    low: int
    high: int
    size: int = 1
    wraps: bool = False  # whether the true result may lie outside low..high, and is then wrapped into it


Scalar = Term | int


def unknown(limits: Range) -> Term:
    return Term("cell", (object(),), *limits)


def range_of(value: Scalar) -> Range:
    return (value.low, value.high) if isinstance(value, Term) else (value, value)


def wrap(value: int, limits: Range) -> int:
    return (value - limits[0]) % (limits[1] - limits[0] + 1) + limits[0]


def _truncated(a: int, b: int) -> int:
    return abs(a) // b * (1 if a >= 0 else -1)


# Each of these takes its extremes where its operands take theirs.
_MONOTONE: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "div": _truncated,
    "floordiv": operator.floordiv,
    "sign": lambda a: (a > 0) - (a < 0),
    "convert": lambda a: a,
}
_PREDICATES: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}
_OTHERS: dict[str, Callable[..., int]] = {
    "rem": lambda a, b: a - b * _truncated(a, b),
    "abs": abs,
    "select_n": lambda which, *cases: cases[which],
}
OPS = {**_MONOTONE, **_PREDICATES, **_OTHERS}


def build(op: str, operands: tuple[Scalar, ...], limits: Range) -> Scalar:
    """The result of `op`, in a type that holds `limits`."""
    if not _is_modelled(op, operands, limits):
        return unknown(limits)
    if not any(isinstance(operand, Term) for operand in operands):
        return wrap(int(OPS[op](*operands)), limits)
    simpler = _simplified(op, operands, limits)
    if simpler is not None:
        return simpler
    low, high = _true_range(op, [range_of(operand) for operand in operands])
    wraps = low < limits[0] or high > limits[1]
    if op == "convert" and not wraps:
        return operands[0]
    low, high = limits if wraps else (low, high)
    size = 1 + sum(operand.size for operand in operands if isinstance(operand, Term))
    return Term(op, operands, low, high, size, wraps) if size <= _LARGEST else unknown((low, high))


def _is_modelled(op: str, operands: tuple[Scalar, ...], limits: Range) -> bool:
    if op in ("div", "rem"):
        return isinstance(operands[1], int) and operands[1] > 0
    if op in ("and", "or", "not"):
        return limits == BOOLEAN
    if op == "select_n":
        low, high = range_of(operands[0])
        return len(operands) == 3 and low >= 0 and high <= 1
    return limits != BOOLEAN or op in _PREDICATES


def _true_range(op: str, ranges: list[Range]) -> Range:
    (low, high), *rest = ranges
    if op in _PREDICATES:
        return BOOLEAN
    if op == "rem":
        return (0 if low >= 0 else 1 - rest[0][0]), rest[0][0] - 1
    if op == "abs":
        return max(0, low, -high), max(-low, high)
    if op == "select_n":
        return min(case[0] for case in rest), max(case[1] for case in rest)
    corners = [_MONOTONE[op](*corner) for corner in product(*ranges)]
    return min(corners), max(corners)


def _simplified(op: str, operands: tuple[Scalar, ...], limits: Range) -> Scalar | None:
    """Gathers constant offsets, and finds Python's `//` in the ops that JAX spells it with."""
    first, last = operands[0], operands[-1]
    if op == "sub" and isinstance(last, int) and limits[0] < 0:
        return build("add", (first, wrap(-last, limits)), limits)
    if op == "add" and isinstance(first, int):
        return build("add", (last, first), limits)
    if op == "add" and isinstance(first, Term) and isinstance(last, int):
        if last == 0:
            return first
        same_type = not first.wraps or range_of(first) == limits
        if first.op == "add" and isinstance(first.operands[1], int) and same_type:
            return build("add", (first.operands[0], wrap(first.operands[1] + last, limits)), limits)
    if op == "select_n":
        if isinstance(first, int):
            return operands[1 + first]
        quotient = operands[1]
        if isinstance(quotient, Term) and quotient.op == "div":
            negative = build("ne", (build("sign", quotient.operands[:1], limits), 1), BOOLEAN)
            inexact = build("ne", (build("rem", quotient.operands, limits), 0), BOOLEAN)
            if (first, last) == (build("and", (negative, inexact), BOOLEAN), build("sub", (quotient, 1), limits)):
                return build("floordiv", quotient.operands, limits)
    return None
