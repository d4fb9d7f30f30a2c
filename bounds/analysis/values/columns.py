"""MLIR's view of a question: columns, which are integer values and dimensions, and bounds in terms of some of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.analysis.values.questions import Question, symbol_for
from bounds.engine.inputs.calls import CALLS
from bounds.engine.inputs.signature import dominates
from bounds.engine.loops.summary import events
from bounds.errors import InputError
from bounds.expr import Term
from bounds.expr.identifiers import split_dimension
from bounds.ir import Op, Value, ops_around
from bounds.model.context import Int, Shaped
from bounds.model.memory import View
from bounds.model.merging import components
from bounds.model.program import Check
from bounds.solve import limits
from bounds.solve.budget import Budget


class Column(NamedTuple):
    """An integer value, a dimension of a shaped one, or a whole table of the input."""

    value: Value
    axis: int | None
    symbol: Term  # stands for it in formulas
    meaning: Term


class Constraint(NamedTuple):
    column: Column
    exact: Term | None
    lower: Term | None
    upper: Term | None


Stop = Callable[[Column], bool]


class Columns:
    """The columns that are in scope at a question's point. Those named in `hidden` have been projected out."""

    def __init__(self, question: Question, hidden: Collection[tuple[Value, int | None]] = ()) -> None:
        self.question, self.point, self.hidden = question, question.point, hidden
        self.lowering, self.inputs = self.point.program.lowering, self.point.subject.inputs
        self.of = cache(self._of)

    def _of(self, value: Value) -> list[Column]:
        """Constants and conditions make no column, so the worklist goes through them."""
        if not dominates(value, self.point.place):
            return []
        found, argument = self.lowering.denote(value), self.inputs.by_value.get(value)
        terms: list[tuple[int | None, Term]] = []
        if isinstance(found, Int) and (found.bits != 1 or argument is not None):
            terms = [(None, found.term)]
        elif isinstance(found, Shaped | View):
            terms = list(enumerate(found.sizes))
        if argument is not None and argument.name in self.inputs.tables:
            terms.append((None, self.inputs.tables[argument.name].term))
        is_input, name_of = argument is not None and argument.role != "index", self.inputs.function.name_of
        return [
            Column(value, axis, term if is_input else symbol_for(name_of(value, axis)), term)
            for axis, term in terms
            if term.op != "const" and not self._is_hidden(value, axis)
        ]

    def _is_hidden(self, value: Value, axis: int | None) -> bool:
        return (value, axis) in self.hidden or (value, None) in self.hidden

    def _meant(self, leaf: Term) -> tuple[Value, int | None] | None:
        """The value behind a leaf of the question. Some inputs, such as the grid, have none."""
        if leaf.op != "table":
            return self.question.named.get(leaf)
        is_value = leaf.data.name.startswith("dim(") or self.inputs.spellings.argument(leaf.data.name) is not None
        return named_value(self.point.subject, leaf.data.name, None) if is_value else None

    @cached_property
    def _roots(self) -> list[Value]:
        """What the question names, and what the facts at its point speak of: bounds, guards, ranges and assertions."""
        question, place = self.question, self.point.place
        around = ops_around(place)
        checks = [each.op for each in self.point.program.effects if isinstance(each, Check) and each.halts]
        controls = [operand for op in (*around, *checks) for operand in op.operands if dominates(operand, place)]
        named = map(self._meant, e.leaves(*question.written, *question.conditions))
        return [*[meant[0] for meant in named if meant is not None], *controls]

    def _frontier(self, roots: Iterable[Value], stop: Stop) -> list[Column]:
        found: list[Column] = []

        def needs(value: Value) -> list[Value]:
            accepted = [column for column in self.of(value) if stop(column)]
            found.extend(accepted)
            ends = accepted and not self._hides_part_of(value) and len(accepted) == len(self.of(value))
            return [] if ends else self.lowering.sources(value)

        list(self.lowering.pull(roots, needs))
        return found

    def _hides_part_of(self, value: Value) -> bool:
        return any(hidden is value for hidden, _ in self.hidden)

    def _bound(self, term: Term, kind: str, columns: Sequence[Column], budget: Budget) -> Term | None:
        tables = [column.meaning for column in columns if column.meaning.op == "table"]
        # Of two columns that are equal, the later in this list is used: the one that is defined first.
        ordered = sorted(columns, key=lambda column: _program_order(column.value), reverse=True)
        given = [(column.symbol, column.meaning) for column in ordered if column.meaning.op != "table"]
        return self.point.parametric(term, kind, budget, given, tables.__contains__)

    def until(self, stop: Stop, kind: str, budget: Budget) -> Term | None:
        """A bound on the question's first term, over the columns at which the worklist stops."""
        return self._bound(self.question.terms[0], kind, self._frontier(self._roots, stop), budget)

    def shows(self, leaf: Term) -> bool:
        """Whether an input table, or one of the question's stand-ins, has not been projected out."""
        meant = self._meant(leaf)
        return meant is None or not self._is_hidden(*meant)

    def free_of(self, causes: Collection[Value], kind: str, budget: Budget) -> Term | None:
        """A bound over columns that depend on none of `causes`."""
        pull, users = self.lowering.pull, dict[Value, list[Value]]()
        values = list(pull(self._roots, lambda value: () if value in causes else self.lowering.sources(value)))
        for value in values:
            for source in self.lowering.sources(value):
                users.setdefault(source, []).append(value)
        roots = [value for value in values if value in causes or (causes and self._reads_written_memory(value))]
        tainted = set(pull(roots, lambda value: users.get(value, ())))
        return self.until(lambda column: column.value not in tainted, kind, budget)

    def _reads_written_memory(self, value: Value) -> bool:
        """Such a load, or a call that may hold one, may depend on anything, through what was stored."""
        declaration = self.lowering.declaration(value.owner.name) if isinstance(value.owner, Op) else None
        return (declaration is not None and (declaration.kind == "load" or declaration.name in CALLS)) and not all(
            term.op == "const" or (term.op == "cell" and term.args[0].data.name in self.inputs.entry)
            for term in components(self.lowering.denote(value))
        )

    def pulled_in(self) -> list[Column]:
        """Every column that the worklist reaches, in the order of the text."""
        values = self.lowering.pull(self._roots, self.lowering.sources)
        return [column for value in sorted(values, key=_program_order) for column in self.of(value)]

    def constraints(self, budget: Budget) -> Iterator[Constraint]:
        """Each column's definition over its nearest columns if it has one, and else its bounds over those before it."""
        earlier: list[Column] = []
        for column in self.pulled_in():
            if column.meaning.op != "table":
                share, known = budget.share(limits.DOMAIN), set(earlier)
                nearest = self._frontier(self.lowering.sources(column.value), known.__contains__)
                exact = self._bound(column.meaning, "EQ", nearest, share)
                lower, upper = (
                    self._bound(column.meaning, kind, earlier, share) if exact is None else None
                    for kind in ("LB", "UB")
                )
                yield Constraint(column, exact, lower, upper)
            earlier.append(column)

    def guard(self, columns: Sequence[Column], budget: Budget) -> list[Term]:
        """The conditions under which the point is visited, as far as the columns can say them."""
        columns = [column for column in reversed(columns) if column.meaning.op != "table"]
        seen = events(self.point.observe([e.ZERO, *[column.meaning for column in columns]], budget).summary)
        if len(seen) != 1:
            return []
        ((place, event),) = seen
        rename = e.Substitution({meaning: column.symbol for column, meaning in zip(columns, event.terms[1:])})
        visible = set(e.leaves(*[column.symbol for column in columns]))
        guards = e.and_(*[loop.guard for loop in place.around], event.guard)
        return [part for part in map(rename, e.conjuncts(guards)) if visible.issuperset(e.leaves(part))]


def _program_order(value: Value) -> tuple[int, int, int]:
    owner = value.owner
    return value.line, owner.column if isinstance(owner, Op) else owner.parent.parent.column, value.index


def named_value(subject: Subject, name: str, at: int | None) -> tuple[Value, int | None]:
    """The value that a name means, and the axis if it is `dim(value, axis)`."""
    inputs = subject.inputs
    bare, axis = split_dimension(name)
    argument = inputs.spellings.argument(bare)
    if argument is None and not inputs.spellings.canonical(bare).startswith("%"):
        raise InputError(f"{name} is not the name of a value, or of a dimension of one")
    value = inputs.function.value(inputs.spellings.canonical(bare), at) if argument is None else argument.value
    return value, axis
