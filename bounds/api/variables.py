"""The ways to write a variable of a constraint set, each turned into the language of assumptions."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import SupportsIndex

from bounds.api.formula import Formula
from bounds.errors import InputError
from bounds.ir import AffineExpr, parse_affine_map

Variable = str | int | Formula | tuple[str, Sequence[str | int]] | tuple[str, str, Sequence[str | int]]

_OPERATORS = {
    "+": "({} + {})",
    "*": "({} * {})",
    "floordiv": "({} // {})",
    "ceildiv": "cdiv({}, {})",
    "mod": "mod({}, {})",
}


def text_of(variable: Variable) -> str:
    if isinstance(variable, str | Formula):
        return str(variable)
    if isinstance(variable, tuple) and len(variable) in (2, 3):
        kind, map, operands = ("apply", *variable) if len(variable) == 2 else variable
        if kind in ("apply", "min", "max") and isinstance(map, str) and isinstance(operands, list | tuple):
            return _applied(str(kind), map, [f"({text_of(operand)})" for operand in operands])
    elif isinstance(variable, SupportsIndex):
        return str(index(variable))
    raise InputError(
        f"a variable is a text, an integer, a formula, or an affine map with operands, not {variable!r:.60}"
    )


def _applied(kind: str, text: str, operands: Sequence[str]) -> str:
    map = parse_affine_map(text)
    if map.dims + map.symbols != len(operands):
        raise InputError(f"{text} takes {map.dims + map.symbols} operands, not {len(operands)}")
    if not map.results or (kind == "apply" and map.results[1:]):
        raise InputError(f'{text} must have one result; for several, give ("min", map, operands) or "max"')

    def spelt(expression: AffineExpr) -> str:
        if isinstance(expression, int):
            return f"({expression})"
        if len(expression) == 2:
            return operands[expression[1]]
        return _OPERATORS[expression[0]].format(spelt(expression[1]), spelt(expression[2]))

    results = [spelt(result) for result in map.results]
    return f"{kind}({', '.join(results)})" if results[1:] else results[0]
