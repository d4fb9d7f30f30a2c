"""A program without the cases that no run has met: overflows, reads out of range, and tests that go one way.

Before each statement that is changed stands a probe of the claim that the case does not arise. If no probe can fail,
then by induction on time the two programs have the same runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.lowering.slicing import sliced, terms_of
from bounds.expr import Term, Valuation
from bounds.expr.term import BINDERS
from bounds.model.program import Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_JOINS: dict[str, Callable[..., Term]] = {"min": e.minimum, "max": e.maximum, "and": e.and_}


class Choice(NamedTuple):
    """A part of a statement, and one of the tests on its operands that would each make it simpler."""

    statement: int
    part: Term
    way: int


def _count_of_ways(part: Term) -> int:
    return len(part.args) if part.op in _JOINS else {"wrap": 1, "le": 2, "eq": 2}.get(part.op, 0)


def _claim(part: Term, args: Sequence[Term], way: int) -> Term:
    """That nothing overflows, that a comparison is true or false, or that the other operands make one needless."""
    if part.op == "wrap":
        return e.between(e.signed_range(part.data)[0], args[0], e.signed_range(part.data)[1])
    if part.op in _JOINS:
        others = _JOINS[part.op](*args[:way], *args[way + 1 :])
        return {"min": e.le, "max": e.ge, "and": e.implies}[part.op](others, args[way])
    return e.not_(e.rebuild(part, args)) if way else e.rebuild(part, args)


def _evaluated(term: Term) -> tuple[Term, ...]:
    return () if term.op in BINDERS else term.args


def _edited(statements: Sequence[Statement], edit: Callable[[Statement], Sequence[Statement]]) -> list[Statement]:
    """`edit` is given each statement in the order of the text, and its last result takes that one's place."""
    result: list[Statement] = []
    for statement in statements:
        *before, new = edit(statement)
        if isinstance(new, Branch):
            new = Branch(new.condition, _edited(new.then, edit), _edited(new.otherwise, edit))
        elif isinstance(new, Loop):
            new = new._replace(body=_edited(new.body, edit))
        result += [*before, new]
    return result


def _with_terms(statement: Statement, change: Callable[[Term], Term]) -> Statement:
    if isinstance(statement, Assign):
        return Assign(tuple((variable, change(value)) for variable, value in statement.pairs))
    if isinstance(statement, Probe):
        return Probe(statement.tag, tuple(map(change, statement.terms)))
    if isinstance(statement, Loop):
        return statement if statement.trips is None else statement._replace(trips=change(statement.trips))
    return statement._replace(condition=change(statement.condition)) if isinstance(statement, Branch) else statement


class Speculation:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.choices: list[list[Choice]] = []  # by statement
        self.claims: list[Choice] = []  # of the last program; the probe of the n-th has the tag ~n
        self._reached: set[int] = set()
        self._refuted: set[Choice] = set()
        self._interpreter = Interpreter(_edited(statements, self._watched), "call")

    def _watched(self, statement: Statement) -> list[Statement]:
        number, tests = len(self.choices), list[Term]()
        self.choices.append([])
        is_fixed = isinstance(statement, Assume) or (isinstance(statement, Loop) and statement.trips is None)
        for part in e.walk(() if is_fixed else terms_of(statement), children=_evaluated):
            for way in range(_count_of_ways(part)):
                self.choices[-1].append(Choice(number, part, way))
                tests.append(_claim(part, part.args, way))
        probe = Probe(number, tuple(tests))
        return [probe] if isinstance(statement, Probe) else [probe, statement] if tests else [statement]

    def observe(self, values: Valuation, budget: Budget) -> None:
        seen: set[tuple[int, tuple[int, ...]]] = set()
        self._interpreter.run(values, budget, limits.SAMPLE_STEPS, lambda *visit: seen.add(visit))
        for number, outcomes in seen:
            self._reached.add(number)
            self._refuted.update(choice for choice, holds in zip(self.choices[number], outcomes) if not holds)

    @property
    def is_stale(self) -> bool:
        """Whether the last program rests on a claim that has since been refuted or dropped."""
        return not self._refuted.isdisjoint(self.claims)

    def drop(self, tag: int) -> None:
        self._refuted.add(self.claims[~tag])

    def program(self) -> list[Statement]:
        numbers, self.claims = iter(range(len(self.choices))), []
        edited = _edited(self.statements, lambda statement: [*self._simpler(next(numbers), statement)])
        return sliced(edited, lambda probe: [probe])

    def _simpler(self, number: int, statement: Statement) -> Iterator[Statement]:
        likely = {choice for choice in self.choices[number] if choice not in self._refuted}
        if number not in self._reached:
            likely = {choice for choice in likely if choice.part.op == "wrap"}
        probes: list[Probe] = []

        def claims(part: Term, way: int, args: Sequence[Term], at: int) -> bool:
            if (choice := Choice(number, part, way)) not in likely or (claim := _claim(part, args, at)) is e.FALSE:
                return False
            if claim is not e.TRUE:
                probes.append(Probe(~len(self.claims), (e.not_(claim),)))
                self.claims.append(choice)
            return True

        def step(part: Term, args: Sequence[Term]) -> Term:
            if part.op in _JOINS:
                kept = dict(enumerate(args))
                for way in sorted(kept, key=lambda at: args[at].op != "const"):
                    if len(kept) > 1 and claims(part, way, [*kept.values()], [*kept].index(way)):
                        del kept[way]
                return _JOINS[part.op](*kept.values())
            for way in range(_count_of_ways(part)):
                if claims(part, way, args, way):
                    return args[0] if part.op == "wrap" else e.const(1 - way)
            return e.rebuild(part, args)

        simpler = _with_terms(statement, e.Rewrite(step, enters_binders=False))
        yield from probes
        yield simpler
