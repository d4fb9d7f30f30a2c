"""The user's assumptions on values. A query's slice stops at its last probe, but its witness must meet them all."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.engine.execution.interpreter import WITNESS_STEPS, Broken, Interpreter, TooLong
from bounds.engine.lowering.slicing import flatten, halting, sliced
from bounds.expr import Valuation
from bounds.model.program import Assume, Assumption, Statement
from bounds.solve.budget import Budget


def _count(statements: Sequence[Statement]) -> int:
    return sum(
        isinstance(statement, Assume) and isinstance(statement.origin, Assumption) for statement in flatten(statements)
    )


class Stated:
    def __init__(self, program: Sequence[Statement]) -> None:
        self.statements = sliced(program, halting)
        self._interpreter = Interpreter(self.statements, lambda code, probe: None)

    def are_all_in(self, statements: Sequence[Statement]) -> bool:
        return _count(statements) >= _count(self.statements)

    def hold(self, values: Valuation, budget: Budget) -> bool:
        try:
            self._interpreter.run(values, [], WITNESS_STEPS, budget)
        except Broken as broken:
            return not isinstance(broken.assumption.origin, Assumption)  # a run that halts computes nothing more
        except TooLong:
            return False
        finally:
            budget.spend(self._interpreter.work)
        return True
