"""Writes what the caller's code guarantees as assumptions: constants in SMEM, and the bounds of a dynamic grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bounds.frontend.caller_values import Cells, scalars_of
from bounds.frontend.terms import Scalar, Term, range_of

_MOST_LISTED = 4096  # cells of one table
_INT32 = (-(2**31), 2**31 - 1)


def _cell(key: str, index: Sequence[int | str]) -> str:
    return key + ("".join(f"[{position}]" for position in index) or "[()]")


def every_cell(key: str, rank: int) -> str:
    return _cell(key, "ijk"[:rank])


def is_stated(cells: Cells) -> bool:
    """Whether `constant_facts` gives every constant cell."""
    return cells.size <= _MOST_LISTED or (cells.dtype != object and not constant_facts({"": cells})[1])


def range_facts(smem: Mapping[str, Cells], dtypes: Mapping[str, Any]) -> list[str]:
    """For tables that the caller computes, the range of the cells where that is less than their type's."""
    facts = []
    for key, cells in smem.items():
        if cells.dtype == object and 0 < cells.ndim <= 3 and key in dtypes and np.dtype(dtypes[key]).kind in "iu":
            lows, highs = zip(*map(range_of, scalars_of(cells)))
            limits = np.iinfo(dtypes[key])
            facts.append(_within(every_cell(key, cells.ndim), (min(lows), max(highs)), (limits.min, limits.max)))
    return list(filter(None, facts))


def constant_facts(smem: Mapping[str, Cells]) -> tuple[list[str], list[str]]:
    """Assumptions and notes about the constant cells of each SMEM input."""
    facts, notes = [], []
    for key, cells in smem.items():
        numbers = cells.dtype != object and 1 <= cells.ndim <= 3 and cells.size > 1
        each = every_cell(key, cells.ndim)
        if numbers and cells.min() == cells.max():
            facts.append(f"{each} == {int(cells.min())}")
        elif numbers and cells.ndim == 1 and np.array_equal(cells, np.arange(cells.size)):
            facts.append(f"{each} == i")
        elif cells.size <= _MOST_LISTED:
            listed = zip(np.ndindex(cells.shape), scalars_of(cells))
            facts += [f"{_cell(key, index)} == {value}" for index, value in listed if isinstance(value, int)]
        elif numbers:
            facts.append(f"{int(cells.min())} <= {each} <= {int(cells.max())}")
            notes.append(f"{key} is a constant table of {cells.size} cells; only their range is assumed")
    return facts, notes


def grid_facts(bounds: Mapping[int, Cells | None], smem: Mapping[str, Cells]) -> tuple[list[str], list[str]]:
    """Assumptions and notes about each dynamic grid axis."""
    names: dict[Term, str] = {}
    for key, cells in smem.items() if bounds else ():
        if cells.dtype == object:
            for index, value in zip(np.ndindex(cells.shape), scalars_of(cells)):
                if isinstance(value, Term):
                    names.setdefault(value, _cell(key, index))
    facts, notes = [], []
    for axis, cell in bounds.items():
        grid = f"grid[{axis}]"
        bound = None if cell is None else scalars_of(cell)[0]
        if bound is not None and not _INT32[0] <= range_of(bound)[0] <= range_of(bound)[1] <= _INT32[1]:
            bound = None  # the kernel would see other bits than the caller computed
        try:
            facts += _equalities(grid, bound, names)
        except _NotInSmem:
            notes.append(f"the caller computes {grid} in a way that cannot be stated over the kernel's SMEM inputs")
            if bound is not None:
                facts += filter(None, [_within(grid, range_of(bound), _INT32)])
        if isinstance(bound, Term):
            names.setdefault(bound, grid)
    return facts, notes


def _within(text: str, wanted: tuple[int, int], given: tuple[int, int]) -> str:
    """The condition that puts a value of the range `given` into `wanted`; empty if it is there already."""
    lower, upper = wanted[0] > given[0], wanted[1] < given[1]
    if lower and not upper:
        return f"{text} >= {wanted[0]}"
    return f"{wanted[0]} <= " * lower + f"{text} <= {wanted[1]}" * upper


class _NotInSmem(Exception):
    pass


def _equalities(grid: str, bound: Scalar | None, names: Mapping[Term, str]) -> list[str]:
    """`grid == bound`: as a person would write it where nothing wraps or is negative, and exactly elsewhere."""
    if bound is None:
        raise _NotInSmem
    plain = _Printer(names, exact=False)
    usual = f"{grid} == {plain.operand(bound, _SUM)}"
    guard = " and ".join(filter(None, (_within(text, *ranges) for text, ranges in plain.guards.items())))
    if not guard:
        return [usual]
    return [f"not ({guard}) or {usual}", f"({guard}) or {grid} == {_Printer(names, exact=True).operand(bound, _SUM)}"]


_CHOICE, _SUM, _PRODUCT, _ATOM = range(4)  # how tightly a piece of text binds; conditions count as choices
_INFIX = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "and": "and", "or": "or"}


class _Printer:
    """Prints terms over unbounded integers: `exact`ly, or plainly, gathering the guards under which that is right."""

    def __init__(self, names: Mapping[Term, str], exact: bool) -> None:
        self.names, self.exact = names, exact
        self.guards: dict[str, tuple[tuple[int, int], tuple[int, int]]] = {}  # text -> (needed range, known range)

    def operand(self, value: Scalar, tightness: int) -> str:
        text, binds = self._print(value)
        if len(text) > 20_000:  # exact forms repeat their operands
            raise _NotInSmem
        return text if binds >= tightness else f"({text})"

    def _print(self, value: Scalar) -> tuple[str, int]:
        if isinstance(value, int):
            return str(value), _ATOM if value >= 0 else _PRODUCT
        if value in self.names:
            return self.names[value], _ATOM
        text, binds = self._unwrapped(value)
        if value.wraps and self.exact:
            return f"mod({text} + {-value.low}, {value.high - value.low + 1}) - {-value.low}", _SUM
        if value.wraps:
            self._require(value, value.low, value.high)
        return text, binds

    def _offset(self, term: Term) -> tuple[Scalar, int]:
        """The term as base + offset."""
        if term.op == "add" and isinstance(term.operands[1], int) and term not in self.names:
            return term.operands[0], term.operands[1]
        return term, 0

    def _require(self, term: Term, low: int, high: int) -> None:
        base, offset = self._offset(term)
        if offset or term in self.names:
            text, known = self.operand(base, _SUM), range_of(base)
        else:
            text, binds = self._unwrapped(term)
            text = text if binds >= _SUM else f"({text})"
            known = (term.low - term.wraps, term.high + term.wraps)
        (old_low, old_high), known = self.guards.get(text, (known, known))
        self.guards[text] = (max(old_low, low - offset), min(old_high, high - offset)), known

    def _unwrapped(self, term: Term) -> tuple[str, int]:
        op, operands = term.op, term.operands
        if op == "cell":
            raise _NotInSmem
        if op in ("div", "rem", "floordiv"):
            return self._division(op, *operands)
        first, last = self.operand(operands[0], _SUM), operands[-1]
        if op in ("add", "sub"):
            if op == "add" and isinstance(last, int) and last < 0:
                op, last = "sub", -last
            return f"{first} {'+' if op == 'add' else '-'} {self.operand(last, _PRODUCT)}", _SUM
        if op == "mul":
            return f"{self.operand(operands[0], _PRODUCT)} * {self.operand(last, _ATOM)}", _PRODUCT
        if op == "neg":
            return f"-{self.operand(last, _ATOM)}", _PRODUCT
        if op in ("min", "max", "abs"):
            return f"{op}({', '.join(self.operand(operand, _CHOICE) for operand in operands)})", _ATOM
        if op == "sign":
            return f"max(-1, min({first}, 1))", _ATOM
        if op == "convert":
            return first, _SUM
        if op == "not":
            return f"{first} == 0", _CHOICE
        if op == "select_n":
            otherwise = self.operand(operands[1], _SUM)
            return f"{self.operand(last, _SUM)} if {self._condition(operands[0])} else {otherwise}", _CHOICE
        if op in ("and", "or"):
            return f"{self._condition(operands[0])} {op} {self._condition(last)}", _CHOICE
        return f"{first} {_INFIX[op]} {self.operand(last, _SUM)}", _CHOICE

    def _condition(self, value: Scalar) -> str:
        is_condition = isinstance(value, Term) and value.op in _INFIX and value not in self.names
        return self.operand(value, _SUM) + ("" if is_condition else " != 0")

    def _division(self, op: str, dividend: Term, divisor: int) -> tuple[str, int]:
        text = self.operand(dividend, _PRODUCT)
        if op != "floordiv" and dividend.low < 0:
            if self.exact and op == "div":
                return f"{text} // {divisor} if {text} >= 0 else cdiv({text}, {divisor})", _CHOICE
            if self.exact:
                return f"mod({text}, {divisor}) if {text} >= 0 else -mod(-({text}), {divisor})", _CHOICE
            self._require(dividend, 0, dividend.high)
        if op == "rem":
            return f"mod({self.operand(dividend, _CHOICE)}, {divisor})", _ATOM
        base, offset = self._offset(dividend)
        if offset == divisor - 1 and not (self.exact and dividend.wraps):
            return f"cdiv({self.operand(base, _CHOICE)}, {divisor})", _ATOM
        return f"{text} // {divisor}", _PRODUCT
