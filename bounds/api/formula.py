"""A formula over a kernel's inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from bounds.api.result import Names
from bounds.engine.inputs.caller.facts import Derived
from bounds.engine.inputs.json import INSTANCES, cells_of
from bounds.errors import InputError, suggestion
from bounds.expr import Table, Term, Valuation, leaves
from bounds.expr.codegen import evaluator
from bounds.expr.printing import latex, printable, show
from bounds.expr.quantified import with_cells


class Formula:
    """An integer in terms of the inputs. It holds for the inputs that meet the kernel's assumptions.

    One from `Kernel.formula` may also need its `conditions`, and is only an upper one unless it is `exact`.
    """

    __slots__ = ("_evaluate", "_names", "_tables", "_term", "conditions", "exact")

    def __init__(self, term: Term, names: Names, exact: bool = True, conditions: tuple[str, ...] = ()) -> None:
        self._term, self._names, self.exact, self.conditions = term, names, exact, conditions
        tables: list[Table] = [leaf.data for leaf in leaves(term) if leaf.op == "table"]
        self._tables = sorted(tables, key=lambda table: table.name)
        self._evaluate: Callable[[Valuation], list[int]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self._term, self._names, self.exact, self.conditions)

    def __str__(self) -> str:
        return show(self._term, self._names)

    def __repr__(self) -> str:
        when = f" when {' and '.join(self.conditions)}" if self.conditions else ""
        return f"<Formula {'' if self.exact else 'at most '}{self}{when}>"

    def _repr_latex_(self) -> str:
        return "$\\displaystyle " + ("" if self.exact else r"\le ") + self.latex() + "$"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs in it."""
        return tuple(dict.fromkeys(self._names.get(table.name, table.name) for table in self._tables))

    def latex(self) -> str:
        return latex(self._term, self._names)

    def sympy(self) -> Any:
        """A sympy expression over integer symbols, with an `IndexedBase` for each table."""
        from bounds.solve.export.sympy import to_sympy

        return to_sympy(self._term, self._names)

    def isl(self) -> Any:
        """An `islpy.PwAff` whose parameters are the inputs. Raises ValueError unless it is piecewise quasi-affine."""
        from bounds.solve.export.isl import to_isl

        return to_isl(self._term, self._names)

    def affine_map(self) -> tuple[str, str, tuple[str, ...]] | None:
        """`(kind, map, operands)` for an `affine.apply`, `affine.min` or `affine.max`; None if there is none."""
        from bounds.solve.export.affine_map import to_affine_map

        found = to_affine_map(self._term)
        return found and (found[0], found[1], tuple(show(operand, self._names) for operand in found[2]))

    def substitute(self, input: Mapping[str, Any] | None = None, /, **named: Any) -> Formula:
        """The formula with values for some of its inputs, simplified again."""
        from bounds.solve.algebra.forms import closed_form, normal_form

        given = self._given(input, named)
        cells = {
            table: _assumed_cells(self._names.get(table.name, table.name), given[table.name], table)
            for table in self._tables
            if table.name in given
        }
        term = with_cells(self._term, cells)
        closed = closed_form(term)
        return Formula(normal_form(term if closed is None else closed), self._names, self.exact, self.conditions)

    def leading_term(self, *growing: str) -> Any:
        """A sympy expression, whose ratio to the formula goes to 1 as the inputs named grow together.

        By default all inputs grow. Raises ValueError if there is no such term.
        """
        from bounds.solve.export.growth import leading_term

        chosen = self._given(dict.fromkeys(growing or self.inputs), {})
        return leading_term(self._term, [table.term for table in self._tables if table.name in chosen], self._names)

    def _given(self, input: Mapping[str, Any] | None, named: Mapping[str, Any]) -> dict[str, Any]:
        """By our names."""
        spellings = _spellings({table.name: table.name for table in self._tables} | dict(self._names))
        given = {**(input or {}), **named}
        for key in (key for key in given if key not in spellings and key != INSTANCES):
            raise InputError(f"the kernel has no input {key}{suggestion(str(key), list(spellings))}")
        return {spellings[key]: value for key, value in given.items() if key in spellings}

    def __call__(self, input: Mapping[str, Any] | None = None, /, **named: Any) -> int:
        """The value on one input. As in a witness, what `input` leaves out is zero; keywords alone must give all."""
        self._evaluate, given = self._evaluate or evaluator([self._term]), self._given(input, named)
        cells: dict[str, list[int]] = {}
        for table in self._tables:
            roots = table.roots if isinstance(table, Derived) and table.name not in given else [table]
            for root in roots:
                name = self._names.get(root.name, root.name)
                if input is None and root.name not in given:
                    raise InputError(f"the formula needs a value for {name}")
                cells[root.name] = _assumed_cells(name, given.get(root.name), root)
            if isinstance(table, Derived) and table.name not in given:
                cells[table.name] = _assumed_cells(table.name, table.link.computed(cells)[table.name], table)
        return self._evaluate(Valuation(cells))[0]


def formula_of(term: Term | None, names: Names) -> Formula | None:
    return Formula(term, names) if term is not None and printable(term) else None


def _spellings(names: Names) -> dict[str, str]:
    """From each way to write an input, as a keyword too, to our name for it."""
    short = {new.removeprefix("%").removesuffix("_ref"): old for old, new in names.items()}
    former = {it: old for old, new in names.items() for it in getattr(new, "former", ())}
    return former | short | {old: old for old in names} | {new: old for old, new in names.items()}


def _assumed_cells(name: str, value: Any, table: Table) -> list[int]:
    """The formula was simplified for the table's ranges, and would be wrong outside them."""
    cells = cells_of(name, [0] * table.size if value is None else value, table)
    for at, (low, cell, high) in enumerate(zip(table.lows or (), cells, table.highs or ())):
        if not low <= cell <= high:
            where = name + "".join(f"[{index}]" for index in table.index(at))
            raise InputError(f"{where} is {cell}, outside its range of {low} to {high}")
    return cells
