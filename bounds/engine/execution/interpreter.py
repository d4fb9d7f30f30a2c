"""The concrete interpreter: a sliced program is translated to one Python function, and run on inputs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from bounds import expr as e
from bounds.engine.lowering.slicing import assigned
from bounds.errors import InputError
from bounds.expr import Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.program import Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve.budget import Budget

MOST_STEPS = 200_000_000  # statements in one run
WITNESS_STEPS = 12_000_000  # in the run of a witness, which must replay in seconds
_DEEPEST_LOOPS = 17  # Python compiles no more than 20 nested loops
_STEPS_BETWEEN_CHECKS = 50_000


class TooLong(Exception):
    """The run passed its limit of steps or time."""


class Broken(Exception):
    """The run broke an assumption, so the input is not a legal one."""

    def __init__(self, assumption: Assume) -> None:
        self.assumption = assumption


Translate = Callable[[Code, Probe], None]


class Interpreter:
    """`translate` writes the code for each probe. That code may use `state`, the object given to `run`."""

    def __init__(self, statements: Sequence[Statement], translate: Translate, add_up: bool = False) -> None:
        """With `add_up`, neighbouring probes become one that has the sum of their first terms."""
        self.code, self.translate, self.add_up = Code(), translate, add_up
        self._statements = 0
        self.steps = 0  # of the last run
        self._block(statements, 0)
        self.code.line("return fuel")
        try:
            self._run = self.code.function("state, fuel, refuel")
        except (SyntaxError, RecursionError, MemoryError):
            raise InputError("the program nests too deeply to be run") from None

    @property
    def work(self) -> int:
        """What the last run cost, in the units of a budget."""
        return 20 + len(self.code.lines) // 8 + self.steps * (len(self.code.lines) + 8) // (self._statements + 1) // 12

    def run(self, values: Valuation, state: Any, limit: int = MOST_STEPS, budget: Budget | None = None) -> None:
        granted = min(limit, _STEPS_BETWEEN_CHECKS)
        started = time.monotonic()

        def refuel(fuel: int, certain: int = 0) -> int:
            """`certain` is how many more steps are sure to follow."""
            nonlocal granted
            self.steps = granted - fuel
            late = budget is not None and budget.stopped() and time.monotonic() - started > 0.25
            if self.steps + certain > limit or late:
                raise TooLong
            granted = self.steps + _STEPS_BETWEEN_CHECKS
            return _STEPS_BETWEEN_CHECKS

        self.steps = 0
        left = self._run(values, state, granted, refuel)
        self.steps = granted - left

    def _block(self, statements: Sequence[Statement], depth: int) -> None:
        code = self.code
        self._statements += len(statements)
        for statement in _added_up(statements) if self.add_up else statements:
            if isinstance(statement, Assign):
                self._assign(statement)
            elif isinstance(statement, Assume):
                code.line(
                    f"if not {code.value(statement.condition)}: raise {code.hold(Broken)}({code.hold(statement)})"
                )
            elif isinstance(statement, Probe):
                self.translate(code, statement)
            elif isinstance(statement, Branch):
                with code.block(f"if {code.value(statement.condition)}:"):
                    self._block(statement.then, depth)
                if statement.otherwise:
                    with code.block("else:"):
                        self._block(statement.otherwise, depth)
            elif isinstance(statement, Loop):
                self._loop(statement, depth + 1)

    def _assign(self, statement: Assign) -> None:
        code = self.code
        scalars = [(variable, value) for variable, value in statement.pairs if variable.op == "var"]
        if scalars:
            values = ", ".join(code.value(value) for _, value in scalars)
            code.line(f"{', '.join(code.variable(variable) for variable, _ in scalars)} = {values}")
        for table, value in statement.pairs:
            if table.op != "var":
                self._assign_table(table, value)
        code.changed(variable for variable, _ in statement.pairs)

    def _assign_table(self, table: Term, value: Term) -> None:
        code, name = self.code, self.code.variable(table)
        if value.op == "write":
            position, exists = code.position(table.data, value.args[2:])
            store = f"{name}[{position}] = {code.value(value.args[1])}"
            code.line(f"if {exists}: {store}" if exists else store)
        elif value.op == "overlay":
            fresh, start, end = (
                code.value(part) for part in (value.args[1], *[e.maximum(at, 0) for at in value.args[2:]])
            )
            code.line(f"{name}[{start}:{end}] = {fresh}[{start}:{end}]")
        else:
            code.line(f"{name} = list({code.value(value)})")

    def _loop(self, loop: Loop, depth: int) -> None:
        if depth > _DEEPEST_LOOPS:
            raise InputError(f"loops nest more than {_DEEPEST_LOOPS} deep", line=loop.line)
        code = self.code
        changing = [loop.counter, *assigned(loop.body)]
        header = "while True:"
        if loop.trips is not None:
            trips = code.value(loop.trips)
            header = f"for {code.variable(loop.counter)} in range({trips}):"
            if loop.trips.hi > _STEPS_BETWEEN_CHECKS:
                code.line(f"if {trips} > fuel: fuel = refuel(fuel, {trips})")
        code.changed(changing)
        with code.block(header):
            if loop.condition is not None:
                code.line(f"if not {code.value(loop.condition)}: break")
            charge, before = len(code.lines), self._statements
            code.line("")
            self._block(loop.body, depth)
            cost = 1 + max(self._statements - before, (len(code.lines) - charge) // 8)
            code.lines[charge] += f"fuel = fuel - {cost} if fuel > 0 else refuel(fuel)"
        code.changed(changing)


def _added_up(statements: Sequence[Statement]) -> Iterator[Statement]:
    for probes, run in groupby(statements, key=lambda statement: isinstance(statement, Probe)):
        if probes:
            yield Probe(None, (e.total(statement.terms[0] for statement in run if isinstance(statement, Probe)),))
        else:
            yield from run
