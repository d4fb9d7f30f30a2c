"""What the caller's code guarantees: its steps, and as assumptions its constants, its ranges and its grid."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bounds import expr as e
from bounds.engine.inputs.caller.estimates import Estimates
from bounds.engine.inputs.caller.steps import Caller, Operand, Parameter, Step, cone, runs_of
from bounds.engine.inputs.caller.terms import Held, Terms
from bounds.expr import Table, Term
from bounds.expr.identifiers import identifiers
from bounds.expr.printing import show
from bounds.expr.products import settled_quot
from bounds.frontend import freedom
from bounds.frontend.caller_values import Translation, Value
from bounds.frontend.cells import INDEX, Cells, NotFollowed, Numbers

_MOST_LISTED = 4096  # cells of one table
_INT32 = e.signed_range(32)


def _cell(key: str, index: Sequence[int | str]) -> str:
    return key + ("".join(f"[{position}]" for position in index) or "[()]")


def every_cell(key: str, rank: int) -> str:
    return _cell(key, "ijk"[:rank])


class SmemInput(NamedTuple):
    value: Value
    shape: tuple[int, ...]


class Grid(NamedTuple):
    static: Sequence[int | None]  # None for an axis that is dynamic or symbolic
    bounds: Mapping[int, Value]  # of the dynamic axes


class Circumstances(NamedTuple):
    guard: freedom.Parameters = frozenset()  # decides whether the call is made
    inputs: Sequence[Value] = ()  # all of the kernel's, in any memory
    uneven: frozenset[str] = frozenset()  # the axes of the mesh along which only some chips may make the call


class CallerCode:
    """`stated` has the tables of which `assumptions` give every constant cell."""

    def __init__(
        self,
        smem: Mapping[str, SmemInput],
        hbm: Mapping[str, Value],
        grid: Grid,
        parameters: Mapping[Value, str],
        call: Circumstances,
    ) -> None:
        self._translation = Translation(list(parameters))
        self._smem = {key: each for key, each in smem.items() if each.value.is_integer}
        self.assumptions: list[str] = []
        self.notes: list[str] = []
        self.stated = {key for key, each in self._smem.items() if self._state_constants(key, each)}
        self._steps = {key: at for key, each in self._smem.items() if (at := self._step(each.value)) is not None}
        self._arrays = {key: at for key, it in hbm.items() if it.is_integer and (at := self._step(it)) is not None}
        self._grid, fitting = grid, {axis: value for axis, value in grid.bounds.items() if _fits_a_grid(value)}
        self._axes = {axis: at for axis, value in fitting.items() if (at := self._step(value)) is not None}
        self.caller = self._caller(parameters, call)

    def _step(self, value: Value) -> int | None:
        with suppress(NotFollowed):
            return None if (cells := self._translation.cells(value)) is None else self._translation.steps.step(cells)
        return None

    def _state_constants(self, key: str, table: SmemInput) -> bool:
        numbers, size = table.value.numbers(), table.value.size
        if numbers is not None and 1 <= len(table.shape) <= 3 and size > 1:
            if (fact := _pattern(key, numbers.reshape(table.shape))) is not None:
                self.assumptions.append(fact)
                return True
            if size > _MOST_LISTED:
                self.assumptions.append(
                    f"{int(numbers.min())} <= {every_cell(key, len(table.shape))} <= {int(numbers.max())}"
                )
                self.notes.append(f"{key} is a constant table of {size} cells; only their range is assumed")
        cells = self._translation.cells(table.value) if size <= _MOST_LISTED else None
        listed = zip(np.ndindex(table.shape), [] if cells is None else self._translation.steps.numbers(cells))
        self.assumptions += [f"{_cell(key, index)} == {value}" for index, value in listed if value is not None]
        return cells is not None

    def _caller(self, parameters: Mapping[Value, str], call: Circumstances) -> Caller:
        steps, grid, operands = self._translation.steps, self._grid, []
        integers = ((self._step(value), value) for value in parameters if value.is_integer)
        given = {at: value for at, value in integers if at is not None}

        def operand(name: str, step: int, values: Iterable[Value]) -> Operand:
            depends = freedom.computed_from(value.freedom for value in values).depends
            has_gaps = any(steps.steps[at].op == "unknown" for at in cone(steps.steps, [step]))
            unseen = call.guard | depends if has_gaps else call.guard
            hidden = tuple(at for at, value in given.items() if value.freedom.depends & unseen)
            return Operand(name, step, bool(depends & call.guard), hidden)

        for number_of_input, value in enumerate(call.inputs, len(grid.static)):
            if (key := f"arg{number_of_input}") in (known_steps := self._steps | self._arrays):
                operands.append(operand(key, known_steps[key], [value]))
            elif value.is_integer and value.freedom.depends:  # a DMA may bring some of it into SMEM
                operands.append(operand(key, steps.step(steps.source("unknown", (), INDEX)), [value]))
        axes: list[Cells | None] = [None if bound is None else steps.constant(bound) for bound in grid.static]
        for axis in self._axes:
            axes[axis] = self._translation.cells(grid.bounds[axis])
        if grid.bounds and len(known := [cells.ravel() for cells in axes if cells is not None]) == len(axes):
            operands.append(operand("grid", steps.step(np.concatenate(known)), grid.bounds.values()))
        paths = {str(at): parameters[value] for at, value in given.items()}
        spelled = identifiers(paths)
        names = identifiers(
            {at: path if at in spelled else f"argument_{n}" for n, (at, path) in enumerate(paths.items())}
        )
        kept, number = steps.only([*given, *(each.step for each in operands)])
        named = (Parameter(name, tuple(given[int(at)].aval.shape), number[int(at)]) for at, name in names.items())
        renumbered = (
            it._replace(step=number[it.step], hidden=tuple(map(number.__getitem__, it.hidden))) for it in operands
        )
        return Caller(kept, tuple(named), tuple(renumbered))

    def ranges_and_grid(self, computed: Collection[str]) -> tuple[list[str], list[int]]:
        """Assumptions on the computed tables and on the dynamic axes, and the axes that those do not fix."""
        steps, facts = self._translation.steps.steps, list[str]()
        wanted = {key: at for key, at in self._steps.items() if self._axes or key in computed}
        arrays = Terms(steps, (), [*wanted.values(), *self._axes.values()], Estimates((), None)).arrays
        held = []
        for key, at in wanted.items():
            (value, shape), cell = self._smem[key], arrays[at].cell
            assert value.type is not None
            table = Table(key, shape, max(cell.lo, value.type.low), min(cell.hi, value.type.high))
            held += _held_by(table, 0, steps, at)
            if key in computed and 0 < len(shape) <= 3 and value.type.high > 1 and not value.is_constant:
                facts.append(_within(every_cell(key, len(shape)), table, value.type[:2]))
        grid, open_axes = Table("grid", (len(self._grid.static),), *_INT32), dict.fromkeys(self._grid.bounds)
        for axis, at in self._axes.items():
            terms = Terms(steps, held, [at], Estimates((), None))
            if (bound := terms.closed(terms.arrays[at].cell)) is None:
                facts.append(_within(f"grid[{axis}]", arrays[at].cell, _INT32))
            else:
                facts += _equalities(f"grid[{axis}]", bound)
                del open_axes[axis]
            held += _held_by(grid, axis, steps, at)
        return list(filter(None, facts)), list(open_axes)


def _fits_a_grid(bound: Value) -> bool:
    """Or else the kernel would see other bits than the caller computed."""
    return bound.type is not None and _INT32[0] <= bound.type.low and bound.type.high <= _INT32[1]


def _held_by(table: Table, first: int, steps: Sequence[Step], at: int) -> list[Held]:
    runs = (run for run in runs_of(steps, at) if steps[run.source].op != "constant")
    return [Held(table, run._replace(first=first + run.first)) for run in runs if run.stride == 1 or run.length == 1]


def _pattern(key: str, numbers: Numbers) -> str | None:
    each = every_cell(key, numbers.ndim)
    if numbers.min() == numbers.max():
        return f"{each} == {int(numbers.min())}"
    return f"{each} == i" if numbers.ndim == 1 and np.array_equal(numbers, np.arange(numbers.size)) else None


def _within(text: str, wanted: Table | Term, given: Sequence[int]) -> str:
    """The condition that puts a value of the range `given` into that of `wanted`; empty if it is there already."""
    lower, upper = wanted.lo > given[0], wanted.hi < given[1]
    if lower and not upper:
        return f"{text} >= {wanted.lo}"
    return f"{wanted.lo} <= " * lower + f"{text} <= {wanted.hi}" * upper


def _equalities(grid: str, bound: Term) -> list[str]:
    """`grid == bound`: as a person would write it where nothing wraps or is negative, and exactly elsewhere."""
    guards: list[Term] = []

    def plainly(term: Term, args: Sequence[Term]) -> Term:
        if term.op == "wrap":
            guards.append(e.between(int(term.lo), args[0], int(term.hi)))
            return args[0]
        if term.op == "ite" and (usual := _of_the_unsigned(e.rebuild(term, args))) is not None:
            guards.append(usual[0])
            return usual[1]
        return e.rebuild(term, args)

    usual = f"{grid} == {_operand(e.Rewrite(plainly, enters_binders=False)(bound))}"
    if (guard := e.and_(*guards)) is e.TRUE:
        return [usual]
    return [f"not ({show(guard)}) or {usual}", f"({show(guard)}) or {grid} == {_operand(bound)}"]


def _of_the_unsigned(choice: Term) -> tuple[Term, Term] | None:
    """If this is a division toward zero: the test that its dividend is not negative, and the quotient then."""
    if choice.op != "ite":
        return None
    for usual in choice.args[1:]:
        for part in (part for part in e.parts(usual)[0] if part.op == "div" and part.args[1].op == "const"):
            dividend = part.args[0] + (usual - part) * part.args[1]
            if settled_quot(dividend, part.args[1]) is choice:
                return e.ge(dividend, 0), usual
    return None


def _operand(term: Term) -> str:
    return f"({show(term)})" if term.op == "ite" or term.is_condition and term.op != "const" else show(term)
