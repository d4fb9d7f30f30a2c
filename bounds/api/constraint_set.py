"""MLIR's `ValueBoundsConstraintSet`, in Python spelling."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Literal

from bounds import expr as e
from bounds.analysis import results
from bounds.analysis.values.columns import Column, Columns, named_value
from bounds.analysis.values.questions import Question
from bounds.api.formula import Formula
from bounds.api.kernel import Kernel
from bounds.api.session import Answer, asked
from bounds.api.setups import integer
from bounds.api.variables import Variable, text_of
from bounds.api.verdicts import Verdict
from bounds.errors import InputError
from bounds.expr import Term
from bounds.expr.printing import printable, show
from bounds.ir import Value
from bounds.solve.budget import Budget

Kind = Literal["LB", "UB", "EQ"]
Comparison = Literal["<", "<=", "==", "!=", ">=", ">", "LT", "LE", "EQ", "NE", "GE", "GT"]

_SIGNS = {"LT": "<", "LE": "<=", "EQ": "==", "NE": "!=", "GE": ">=", "GT": ">"}
_RELATIONS = {"<": e.lt, "<=": e.le, "==": e.eq, "!=": e.ne, ">=": e.ge, ">": e.gt}
_LONGEST_FORMULA = 100_000  # characters


class ConstraintSet:
    """Bounds on the values and dimensions of one function. It never changes: adding a bound gives a new set.

    An answer holds at every visit of line `at`, or by default of the first place where all the values that the question
    and the added bounds name are defined. `timeout` and `effort` apply to each question, as they do for a `Kernel`.
    """

    __slots__ = ("_added", "_at", "_effort", "_hidden", "_session", "_timeout")

    def __init__(
        self, kernel: Kernel, *, at: int | None = None, timeout: float | None = None, effort: float = 1
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise InputError(f"a constraint set is made from a kernel, as bounds.load gives, not {kernel!r:.40}")
        self._session, self._timeout, self._effort = kernel._session, timeout, effort
        self._at = None if at is None else integer(at, "a line")
        self._added: tuple[str, ...] = ()
        self._hidden: tuple[str, ...] = ()
        if self._at is not None:
            kernel._function.op_at(self._at)

    def __repr__(self) -> str:
        place = "" if self._at is None else f", line {self._at}"
        return f"<ConstraintSet of @{self._session.function.name}{place}{''.join(f'; {text}' for text in self._added)}>"

    def _ask(
        self, ask: Callable[[Question, Budget], Answer], *variables: Variable, names: Sequence[str] = ()
    ) -> Answer:
        texts, wanted = [text_of(variable) for variable in variables], [text_of(name) for name in names]

        def question(budget: Budget) -> Answer:
            put = Question(self._session.subject, texts, self._at, self._added, wanted)
            self._session.subject.validate(budget)
            return ask(put, budget)

        return asked(question, self._timeout, self._effort)

    def _values(self, names: Iterable[str]) -> list[tuple[Value, int | None]]:
        return [named_value(self._session.subject, text_of(name), self._at) for name in names]

    def _columns(self, question: Question) -> Columns:
        return Columns(question, self._values(self._hidden))

    def _formula(self, bound: Term | None, shift: int) -> Formula | None:
        if bound is None or not printable(bound, _LONGEST_FORMULA):
            return None
        return Formula(bound + shift, self._session.names)

    # Bounds

    def constant_bound(self, kind: Kind, variable: Variable, *, closed: bool = True) -> int | None:
        """The tightest constant bound that can be proved, or None."""
        shift = _shift(kind, closed)

        def ask(question: Question, budget: Budget) -> results.Bound:
            found = question.point.constant(question.terms[0], kind, budget)
            return results.Bound(found, None) if kind == "LB" else results.Bound(None, found)

        bound = self._ask(ask, variable)
        return next((end + shift for end in (bound.min, bound.max) if end is not None), None)

    def parametric_bound(
        self,
        kind: Kind,
        variable: Variable,
        stop: Callable[[str, int | None], bool] | None = None,
        *,
        closed: bool = True,
    ) -> Formula | None:
        """A bound in terms of the function's inputs, or else of the nearest values for which `stop(name, dim)` is true.

        `name` is an SSA name, and `dim` is None unless the value is shaped.
        """
        shift, name_of = _shift(kind, closed), self._session.function.name_of

        def ask(question: Question, budget: Budget) -> Term | None:
            columns = self._columns(question)
            if stop is None:
                return question.point.parametric(question.terms[0], kind, budget, keep=columns.shows)
            return columns.until(lambda it: stop(name_of(it.value), it.axis), kind, budget)

        return self._formula(self._ask(ask, variable), shift)

    def dependent_bound(
        self, kind: Kind, variable: Variable, dependencies: Sequence[str], *, closed: bool = True
    ) -> Formula | None:
        """A bound in terms of these values, dimensions, cells or tables alone."""
        shift = _shift(kind, closed)

        def ask(question: Question, budget: Budget) -> Term | None:
            columns = self._columns(question)
            for name, written in zip(_listed(dependencies), question.written[1:]):
                if not all(map(columns.shows, e.leaves(written))):
                    raise InputError(f"{name} has been projected out")
            return question.point.parametric(question.terms[0], kind, budget, *question.chosen(1))

        return self._formula(self._ask(ask, variable, names=_listed(dependencies)), shift)

    def independent_bound(
        self, kind: Kind, variable: Variable, independencies: Sequence[str], *, closed: bool = True
    ) -> Formula | None:
        """A bound in terms of values that depend on none of these, through operands, regions or memory."""
        shift = _shift(kind, closed)
        causes = {value for value, _ in self._values(_listed(independencies))}
        found = self._ask(lambda it, budget: self._columns(it).free_of(causes, kind, budget), variable)
        return self._formula(found, shift)

    def constant_delta(self, left: Variable, right: Variable) -> int | None:
        """`left - right`, if that is always the same."""
        return self._ask(lambda it, budget: it.point.constant(it.terms[0] - it.terms[1], "EQ", budget), left, right)

    # Comparisons

    def compare(self, left: Variable, comparison: Comparison, right: Variable) -> bool:
        """Whether the relation is proved to hold always. False says nothing: see `strong_compare`."""
        found = self._ask(lambda it, budget: it.point.verdict(_relation(it, comparison), budget, False), left, right)
        return found.status == "proved"

    def strong_compare(self, left: Variable, comparison: Comparison, right: Variable) -> bool | None:
        """True if the relation always holds, False if it never does, and None if neither is proved."""
        return self._ask(lambda it, budget: it.point.decide(_relation(it, comparison), budget), left, right)

    def are_equal(self, left: Variable, right: Variable) -> bool | None:
        return self.strong_compare(left, "==", right)

    def prove(self, condition: str) -> Verdict:
        """As `Kernel.prove`, with a counterexample that meets the added bounds."""
        found = self._ask(lambda it, budget: it.point.verdict(e.truth(it.terms[0]), budget), condition)
        return Verdict(found, self._session.names)

    # Other sets

    def add_bound(self, left: Variable, comparison: Comparison, right: Variable) -> ConstraintSet:
        """The set of the visits at which this relation holds too. It is an error if that leaves none."""
        text = f" {_sign(comparison)} ".join(_side(text_of(side)) for side in (left, right))
        never = self._ask(lambda it, b: it.point.verdict(e.not_(_relation(it, comparison)), b, False), left, right)
        if never.status == "proved":
            others = "".join(f"\n  {other}" for other in self._added)
            raise InputError(f"no run meets the bound {text}" + (f", given:{others}" if others else ""))
        narrowed = copy(self)
        narrowed._added = (*self._added, text)
        return narrowed

    def project_out(self, *names: str) -> ConstraintSet:
        """A set whose formulas and dumps leave out these values or dimensions. What follows from them still holds."""
        self._values(names)
        projected = copy(self)
        projected._hidden = (*self._hidden, *map(text_of, names))
        return projected

    def dump(self, *variables: Variable) -> str:
        """The columns that the worklist pulls in for these variables and the added bounds, and their constraints."""
        names = self._session.names

        def described(column: Column) -> str:
            line = column.value.line
            owner = getattr(column.value.owner, "name", "block argument")
            return f"{show(column.symbol, names)}  ({owner}, line {line})"

        def listing(question: Question, budget: Budget) -> tuple[list[Column], list[str]]:
            columns = self._columns(question)
            listed, rows = columns.pulled_in(), []
            for column, exact, lower, upper in columns.constraints(budget):
                sides = [lower, column.symbol, upper] if exact is None else [column.symbol, exact]
                texts = [_side(show(side, names)) for side in sides if side is not None]
                rows += [(" <= " if exact is None else " == ").join(texts)] if texts[1:] else []
            rows += [show(condition, names) for condition in columns.guard(listed, budget) if condition is not e.TRUE]
            return listed, rows

        listed, rows = self._ask(listing, *variables)
        lines = ["columns:", *[f"  {described(column)}" for column in listed], "constraints:"]
        return "\n".join([*lines, *[f"  {row}" for row in dict.fromkeys(rows)]])


def _shift(kind: str, closed: bool) -> int:
    """What is added to a closed bound to give the one asked for."""
    if kind not in ("LB", "UB", "EQ"):
        raise InputError(f'the kind of a bound is "LB", "UB" or "EQ", not {kind!r:.40}')
    if kind == "EQ" and not closed:
        raise InputError("an EQ bound cannot be open")
    return 0 if closed else 1 if kind == "UB" else -1


def _sign(comparison: str) -> str:
    if comparison not in (*_SIGNS, *_RELATIONS):
        raise InputError(f"a comparison is one of {' '.join([*_RELATIONS, *_SIGNS])}, not {comparison!r:.40}")
    return _SIGNS.get(comparison, comparison)


def _relation(question: Question, comparison: str) -> Term:
    return _RELATIONS[_sign(comparison)](question.terms[0], question.terms[1])


def _side(text: str) -> str:
    """The text as one side of a comparison."""
    return f"({text})" if re.search(r"[<>=]|\b(if|and|or|not)\b", text) else text


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names)
