"""Iteration domains: nests of ranges, whose bounds may depend on outer dimensions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bounds import expr as e
from bounds.analysis.reasons import Reason
from bounds.analysis.results import Bound
from bounds.analysis.slices.symbols import Symbols
from bounds.analysis.sums import Sums
from bounds.engine.execution.interpreter import Execution, Interpreter, TooLong
from bounds.errors import InputError
from bounds.expr import Term, Valuation
from bounds.expr.printing import show
from bounds.model.program import Assume, Branch, Loop, Probe, Statement
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

Coordinates = tuple[int, ...]
MOST_POINTS = 1 << 21  # that are listed


class Dimension(NamedTuple):
    """The variable takes the values of `range(lower, upper, step)`."""

    variable: Term
    lower: Term
    upper: Term
    step: Term

    @property
    def name(self) -> str:
        return str(self.variable.data)

    @property
    def condition(self) -> Term:
        variable, lower, upper, step = self
        return e.and_(e.between(lower, variable, upper - 1), e.eq((variable - lower) % e.maximum(step, 1), 0))


class Nest(NamedTuple):
    symbols: Symbols
    dimensions: tuple[Dimension, ...]
    where: Term = e.TRUE
    given: Term = e.TRUE  # holds at every point, in the runs that are considered
    doubt: Reason | None = None  # if there is one, the true domain is some part of this one

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, tuple(self)

    def over(self, symbols: Symbols) -> Nest:
        return self._replace(symbols=symbols).changed(symbols.adopted)

    def beside(self, other: Nest) -> Nest:
        """In terms that can be mixed with the other's, though one of the two came through a pickle."""
        symbols = self.symbols.beside(other.symbols)
        return self if symbols is self.symbols else self.over(symbols)

    @property
    def variables(self) -> tuple[Term, ...]:
        return tuple(dimension.variable for dimension in self.dimensions)

    @property
    def condition(self) -> Term:
        return e.and_(*[dimension.condition for dimension in self.dimensions], self.where)

    def checked(self) -> Nest:
        names = [dimension.name for dimension in self.dimensions]
        for at, (name, dimension) in enumerate(zip(names, self.dimensions)):
            if name in names[:at] or name in self.symbols.shapes:
                raise InputError(f"{name} is used twice; a dimension needs its own name, and sees only outer ones")
            if dimension.step.hi <= 0:
                raise InputError(f"the step of {name} must be positive")
        return self

    def changed(self, change: Callable[[Term], Term]) -> Nest:
        dimensions = tuple(Dimension(variable, *map(change, rest)) for variable, *rest in self.dimensions)
        return self._replace(dimensions=dimensions, where=change(self.where), given=change(self.given))

    def position(self, name: str) -> int:
        names = [dimension.name for dimension in self.dimensions]
        if name not in names:
            raise InputError(f"there is no dimension {name}; there is {', '.join(names) or 'none'}")
        return names.index(name)

    def facts(self) -> list[Term]:
        """What holds of the subject's inputs and a point."""
        steps = [e.ge(dimension.step, 1) for dimension in self.dimensions]
        return [self.symbols.bind(fact) for fact in (self.condition, self.given, *steps)]

    def prover(self, budget: Budget) -> Prover:
        self.symbols.subject.validate(budget)
        return Prover(self.symbols.subject.legal.theory, budget, self.facts())

    def statements(self, probes: Sequence[Probe]) -> list[Statement]:
        """Loops that pass the probes at each point."""
        values, levels = dict(self.symbols.bind.mapping), []
        for variable, *limits in self.dimensions:
            lower, upper, step = map(e.Substitution(values), limits)
            trips = e.maximum(e.cdiv(upper - lower, e.maximum(step, 1)), 0)
            counter = e.var(f"trip of {variable.data}", 0, max(trips.hi - 1, 1))
            values[variable] = lower + e.maximum(step, 1) * counter
            levels.append((counter, trips, Assume(e.ge(step, 1), f"the step of {variable.data} is positive")))
        put = e.Substitution(values)
        body: list[Statement] = [Probe(probe.tag, tuple(map(put, probe.terms))) for probe in probes]
        body = [Branch(put(self.where), [Assume(put(self.given), "what the ops guarantee"), *body], [])]
        for counter, trips, positive in reversed(levels):
            body = [positive, Loop(counter, trips, None, body, 0)]
        return body

    def tiled(self, name: str, size: Term) -> tuple[Nest, e.Substitution]:
        """With `name_outer` over the starts of tiles and `name_inner` over offsets; and the old variable's value."""
        at = self.position(name)
        variable, lower, upper, step = self.dimensions[at]
        if size.hi <= 0:
            raise InputError(f"the size of a tile must be positive, not {show(size)}")
        outer, inner = e.var(f"{name}_outer"), e.var(f"{name}_inner")
        parts = (
            Dimension(outer, lower, upper, step * size),
            Dimension(inner, e.ZERO, e.minimum(step * size, upper - outer), step),
        )
        return self._replaced(at, 1, parts, {variable: outer + inner})

    def untiled(self, name: str, budget: Budget) -> tuple[Nest, e.Substitution]:
        """With a dimension and the next as one. The next runs over offsets in a tile, or over its values."""
        tiled = f"{name}_outer" in [dimension.name for dimension in self.dimensions]
        at = self.position(f"{name}_outer" if tiled else name)
        if at + 1 == len(self.dimensions):
            raise InputError(f"{name} is the last dimension, so there is none within it to join")
        outer, inner = self.dimensions[at : at + 2]
        prover, whole = Nest(self.symbols, self.dimensions[: at + 1]).prover(budget), e.var(name)
        start = outer.lower + (whole - outer.lower) // outer.step * outer.step
        for origin, value in ((e.ZERO, whole - start), (outer.variable, whole)):
            end = origin + e.minimum(outer.step, outer.upper - outer.variable)
            claim = e.and_(e.eq(inner.lower, origin), e.eq(inner.upper, end), e.eq(outer.step % inner.step, 0))
            if not e.mentions(inner.step, (outer.variable,)) and prover.proves(self.symbols.bind(claim)):
                joined = Dimension(whole, outer.lower, outer.upper, inner.step)
                return self._replaced(at, 2, [joined], {outer.variable: start, inner.variable: value})
        raise InputError(f"{inner.name} was not shown to run over exactly the tiles of {outer.name}")

    def _replaced(
        self, at: int, count: int, new: Sequence[Dimension], values: dict[Term, Term]
    ) -> tuple[Nest, e.Substitution]:
        put = e.Substitution(values)
        rest = self.changed(put)
        dimensions = (*self.dimensions[:at], *new, *rest.dimensions[at + count :])
        return rest._replace(dimensions=dimensions).checked(), put

    def count_points(self, budget: Budget) -> Bound:
        subject = self.symbols.subject
        subject.validate(budget)
        found = Sums(subject, self.statements([Probe(0, (e.ONE,))]), budget).bound({0}, budget)
        return found if self.doubt is None else found.as_ceiling(self.doubt)


def _unpickled(symbols: Symbols, *fields: Any) -> Nest:
    return Nest(symbols, *fields).over(symbols)


class Lister:
    """The values of some terms each time that a program passes its probes."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.interpreter = Interpreter(statements, "call")

    def rows(self, values: Valuation, budget: Budget, most: int = MOST_POINTS) -> tuple[list[Coordinates], Execution]:
        found: list[Coordinates] = []

        def record(_: int, row: Coordinates) -> None:
            found.append(row)
            if len(found) > most:
                raise TooLong

        done = self.interpreter.run(values, budget, 16 * most, record)
        budget.spend(len(found))
        return found, done

    def for_user(self, values: Valuation, budget: Budget) -> list[Coordinates]:
        found, (ending, _, broken) = self.rows(values, budget)
        if broken is not None:
            raise InputError(f"the input breaks this: {broken.reason}")
        if ending == "cut":
            raise InputError(f"there are too many points to list; the limit is {MOST_POINTS:,}")
        return found
