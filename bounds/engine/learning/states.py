"""The states that runs reach at the head of one loop, and which of them pass each test."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from bounds import expr as e
from bounds.expr import Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.solve.budget import Budget

State = tuple[Valuation, tuple[int, ...]]
_DIGITS = bytes.maketrans(b"\0\1", b"01")


class States:
    """A set of states is a number, with a bit for each."""

    def __init__(self, variables: Sequence[Term], budget: Budget) -> None:
        self.variables, self.budget = variables, budget
        self.states: list[State] = []
        self._passing: dict[Term, int] = {}
        self._opposite: dict[Term, Term] = {}
        self._batches: list[tuple[list[Term], Callable[..., list[int]], int]] = []  # with the size of their tests

    @property
    def everything(self) -> int:
        return (1 << len(self.states)) - 1

    def columns(self, terms: Sequence[Term]) -> Iterator[tuple[int, ...]]:
        return self._columns(evaluator(terms, self.variables), e.size(*terms), self.states)

    def _columns(
        self, evaluate: Callable[..., list[int]], size: int, states: Sequence[State]
    ) -> Iterator[tuple[int, ...]]:
        self.budget.spend(len(states) * (size // 6 + 2))
        return zip(*[evaluate(values, *state) for values, state in states])

    def _test(self, batch: int, states: Sequence[State], first: int) -> None:
        tests, evaluate, size = self._batches[batch]
        for test, column in zip(tests, self._columns(evaluate, size, states[::-1])):
            self._passing[test] |= int(bytes(column).translate(_DIGITS), 2) << first

    def add(self, states: Sequence[State]) -> None:
        for batch in range(len(self._batches) if states else 0):
            self._test(batch, states, len(self.states))
        self.states += states

    def watch(self, tests: Iterable[Term]) -> None:
        fresh = []
        for test in tests:
            if test not in self._opposite:
                self._opposite |= {test: e.not_(test), e.not_(test): test}
                self._passing[test] = 0
                fresh.append(test)
        if fresh:
            self._batches.append((fresh, evaluator(fresh, self.variables), e.size(*fresh)))
            self._test(-1, self.states, 0)

    def passing(self, test: Term) -> int:
        return self._passing[test] if test in self._passing else self.everything ^ self._passing[self._opposite[test]]

    def passed_by(self, state: State) -> Iterator[Term]:
        """Of each test and its opposite, the one that a state passes. That need not be a reached one."""
        for tests, evaluate, _ in self._batches:
            for test, passes in zip(tests, evaluate(state[0], *state[1])):
                yield test if passes else self._opposite[test]
