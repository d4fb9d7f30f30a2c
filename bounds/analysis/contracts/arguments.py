"""Conditions on the arguments from which the calling function computes a kernel's tables, and on arrays in HBM.

A failure there has no short cause over the arguments, so limits are found by running inputs on each side of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bounds import expr as e
from bounds.analysis.contracts.clauses import Clause
from bounds.analysis.subject import Subject
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.inputs.caller.facts import roots_of
from bounds.engine.inputs.caller.terms import flat
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.repair import clamped
from bounds.engine.lowering.slicing import tables_of
from bounds.expr import Table, Valuation
from bounds.expr.identifiers import FREE_NAMES
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_MODEST = 1 << 14
Family = Callable[[int, int], Iterator[list[int]]]  # from a limit and a count of cells, some contents at that limit


def _each_at_most(limit: int, size: int) -> Iterator[list[int]]:
    yield [limit] * size
    yield [min(1, limit), *[limit] * (size - 1)]


def _in_all_at_most(limit: int, size: int) -> Iterator[list[int]]:
    even, ones = [(limit + at) // size for at in range(size)], [int(at < limit) for at in range(size - 1)]
    yield from (even, [*ones, limit - sum(ones)], [limit - sum(ones), *ones])
    yield from ([limit, *[0] * (size - 1)], [*[0] * (size - 1), limit])


def on_arguments(
    subject: Subject, failures: Sequence[Statement], is_meant: Callable[[Table], bool], budget: Budget
) -> list[Clause]:
    """Limits on the roots of the tables that are meant. A probe's first term says whether a requirement fails."""
    roots = [table for table in roots_of(filter(is_meant, tables_of(failures))) if table.name != DEVICE]
    runs, clauses = _Runs(subject, failures, budget), list[Clause]()
    for table in sorted(roots, key=lambda table: -table.size):
        if len(table.shape) > len(FREE_NAMES) or table.hi <= 0 or runs.fails(table, [0] * table.size):
            continue
        each, in_all = (runs.limit(table, family) for family in (_each_at_most, _in_all_at_most))
        if each is None and in_all is None:
            continue
        cell = e.cell(
            table.term, [e.var(name, 0, n - 1) if n > 1 else e.ZERO for name, n in zip(FREE_NAMES, table.shape)]
        )
        if in_all is not None and (each is None or in_all > each + 1):
            clauses += [Clause(e.ge(cell, 0)), Clause(e.le(flat(table).summed(), in_all))]
            runs.hold(table, next(_in_all_at_most(in_all, table.size)))
        elif each is not None:
            clauses += [Clause(e.ge(cell, 0)), Clause(e.le(cell, min(each, in_all or each)))]
            runs.hold(table, [min(each, in_all or each)] * table.size)
    return [clause for clause in clauses if clause.holds.op != "const"]


class _Runs:
    def __init__(self, subject: Subject, failures: Sequence[Statement], budget: Budget) -> None:
        self._legality, self._values, self._budget = subject.legal.legality, subject.legal.start(), budget
        self._interpreter = Interpreter(failures, "sum")
        self._chips = [it for it in roots_of(tables_of(failures)) if it.name == DEVICE and subject.setup.devices]

    def hold(self, table: Table, cells: list[int]) -> None:
        """The runs for other tables have these cells, so that the kernel has work to do in them."""
        self._values = self._values.replace(table, clamped(table, cells))

    def fails(self, table: Table, cells: list[int]) -> bool:
        """An input that the assumptions shut out does not."""
        values = self._values.replace(table, clamped(table, cells))
        on_each = [values.replace(it, [chip]) for it in self._chips for chip in range(int(it.lo), int(it.hi) + 1)]
        return any(map(self._fails, on_each or [values]))

    def _fails(self, given: Valuation) -> bool:
        self._budget.spend(self._legality.check_work)
        values = self._legality.computed(given)
        if values is None or not self._legality.holds(values):
            return False
        return any(self._interpreter.run(values, self._budget, limits.EXPLORING_STEPS).state.values())

    def limit(self, table: Table, family: Family) -> int | None:
        """Just below the first that is seen to fail. None if none is."""

        def fails(limit: int) -> bool:
            return any(self.fails(table, cells) for cells in family(limit, table.size))

        low, high = 0, 1
        while not fails(high):
            low, high = high, high * (2 if high < _MODEST else 64)
            if low > table.hi * table.size or self._budget.expired():
                return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if fails(middle) else (middle, high)
        return low
