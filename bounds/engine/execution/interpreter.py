"""The concrete interpreter: a sliced program is translated to one Python function, and run on inputs."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple

from bounds import expr as e
from bounds.engine.lowering.slicing import assigned
from bounds.errors import InputError
from bounds.expr import INF, Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.program import Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_DEEPEST_LOOPS = 17  # Python compiles no more than 20 nested loops
_STEPS_BETWEEN_CHECKS = 50_000


class TooLong(Exception):
    """Cuts a run off. A probe's call may raise it."""


class _Broken(Exception):
    def __init__(self, assumption: Assume) -> None:
        self.assumption = assumption


class Call(NamedTuple):
    """`function(state, *given, *values)`, where each of `groups` packs so many values in a tuple, or leaves one."""

    function: Callable[..., None]
    given: tuple[object, ...]
    groups: tuple[int | None, ...]


class Execution(NamedTuple):
    ending: Literal["finished", "illegal", "cut"]
    state: Any
    broken: Assume | None = None  # the assumption that made it illegal


class Interpreter:
    """Probes are read in one of three ways, which decides the `state` of an execution.

    - `sum`: by tag, the total of the first terms.
    - `extremes`: the highest first term, the other terms beside it, and the same two for the lowest.
    - `call`: the state is the caller's. A probe makes the call that its tag picks, or else `state(tag, values)`.
    """

    def __init__(
        self,
        statements: Sequence[Statement],
        reading: Literal["sum", "extremes", "call"],
        calls: Sequence[Call] = (),
        chosen: Mapping[Term, Callable[[str, int], Sequence[int]]] | None = None,
    ) -> None:
        """`chosen` has, by counter, what picks a loop's trips from its name and their number."""
        self.code, self.reading, self.calls, self.chosen = Code(), reading, calls, chosen or {}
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

    def run(self, values: Valuation, budget: Budget, steps: int = limits.WITNESS_STEPS, state: Any = None) -> Execution:
        limit = min(budget.size(steps), limits.MOST_STEPS)
        granted, started = min(limit, _STEPS_BETWEEN_CHECKS), time.monotonic()

        def refuel(fuel: int, certain: int = 0) -> int:
            """`certain` is how many more steps are sure to follow."""
            nonlocal granted
            self.steps = granted - fuel
            if self.steps + certain > limit or (time.monotonic() - started > 0.25 and budget.stopped()):
                raise TooLong
            granted = self.steps + _STEPS_BETWEEN_CHECKS
            return _STEPS_BETWEEN_CHECKS

        if self.reading != "call":
            state = defaultdict(int) if self.reading == "sum" else [-INF, (), INF, ()]
        self.steps = 0
        try:
            left = self._run(values, state, granted, refuel)
            self.steps = granted - left
            return Execution("finished", state)
        except _Broken as broken:
            return Execution("illegal", state, broken.assumption)
        except TooLong:
            return Execution("cut", state)
        finally:
            budget.spend(self.work)

    def _probe(self, probe: Probe) -> None:
        code = self.code
        values = [code.value(term) for term in probe.terms[: 1 if self.reading == "sum" else None]]
        if self.reading == "sum":
            code.line(f"state[{probe.tag}] += {values[0]}")
        elif self.reading == "extremes":
            code.line(f"if {values[0]} > state[0]: state[:2] = +{values[0]}, {_packed(values[1:])}")
            code.line(f"if {values[0]} < state[2]: state[2:] = +{values[0]}, {_packed(values[1:])}")
        elif not self.calls:
            code.line(f"state({probe.tag}, {_packed(values)})")
        else:
            (function, given, groups), rest = self.calls[probe.tag], iter(values)
            grouped = [next(rest) if count is None else _packed(islice(rest, count)) for count in groups]
            code.line(f"{code.hold(function)}({', '.join(['state', *map(code.hold, given), *grouped])})")

    def _block(self, statements: Sequence[Statement], depth: int) -> None:
        code = self.code
        self._statements += len(statements)
        for statement in _added_up(statements) if self.reading == "sum" else statements:
            if isinstance(statement, Assign):
                self._assign(statement)
            elif isinstance(statement, Assume):
                code.line(
                    f"if not {code.value(statement.condition)}: raise {code.hold(_Broken)}({code.hold(statement)})"
                )
            elif isinstance(statement, Probe):
                self._probe(statement)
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
        if loop.trips is not None and loop.counter in self.chosen:
            choice = f"{code.hold(self.chosen[loop.counter])}({code.hold(loop.counter.data)}, {code.value(loop.trips)})"
            header = f"for {code.variable(loop.counter)} in {choice}:"
        elif loop.trips is not None:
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


def _packed(values: Iterable[str]) -> str:
    return f"({''.join(f'+{value}, ' for value in values)})"


def _added_up(statements: Sequence[Statement]) -> Iterator[Statement]:
    """Neighbouring probes with one tag become one."""
    for tag, run in groupby(statements, key=lambda statement: statement.tag if isinstance(statement, Probe) else None):
        if tag is None:
            yield from run
        else:
            yield Probe(tag, (e.total(probe.terms[0] for probe in run if isinstance(probe, Probe)),))
