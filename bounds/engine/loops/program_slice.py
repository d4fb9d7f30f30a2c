"""A sliced program, with the summaries of it that the questions about it share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.loops.invariants import refined
from bounds.engine.loops.long_runs import Runner, skipping
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Item, all_terms, carried, events, mapped, results, summarise
from bounds.engine.loops.unrolling import unrolled
from bounds.engine.lowering.slicing import flatten
from bounds.expr import Term
from bounds.model.program import Loop, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share


class ProgramSlice:
    def __init__(
        self, legal: LegalInputs, statements: list[Statement], budget: Budget, share: Share = limits.INVARIANTS
    ) -> None:
        self.legal, self.statements, self.budget = legal, statements, budget
        self.telling_trips: dict[str, set[int]] = {}  # by the name of a counter, those that a solver has pointed to
        self._share = share
        self._unrolled: dict[tuple[int, int, float], tuple[Sequence[Item], list[Item] | None]] = {}

    @cached_property
    def plain(self) -> list[Item]:
        """The summary that needs no solver."""
        return solved(summarise(self.statements))

    @cached_property
    def is_plain(self) -> bool:
        parts = e.walk(all_terms(self.plain))
        return not results(self.plain) and not any(p.op == "wrap" or (p.op == "cell" and p.args[1:]) for p in parts)

    @cached_property
    def summary(self) -> list[Item]:
        """Invariants cost solver time, so they are sought only where there is state, a subscript or wrap-around."""
        if self.is_plain:
            return self.plain
        return refined(self._restated(self.plain), self.legal.theory, self.budget.share(self._share))

    def _restated(self, items: list[Item]) -> list[Item]:
        return items

    @property
    def summary_so_far(self) -> list[Item]:
        return self.summary if "summary" in vars(self) else self.plain

    @cached_property
    def extremes(self) -> Runner:
        had = sum(isinstance(statement, Loop) for statement in flatten(self.statements))
        return Runner(Interpreter(self.statements, "extremes"), lambda: skipping(self.plain, had, self._some_trips))

    def _some_trips(self, loop: str, count: int) -> list[int]:
        return sorted(at for at in {0, 1, count - 2, count - 1, *self.telling_trips.get(loop, ())} if 0 <= at < count)

    def unrolled(self, items: Sequence[Item], budget: Budget, terms: int, most_trips: float) -> list[Item] | None:
        """`items` are one of its summaries, or are made from one."""
        key = id(items), terms, most_trips
        found = self._unrolled.get(key) or (items, unrolled(items, self.legal.theory, budget, terms, most_trips))
        if found[1] is not None or not budget.expired():
            self._unrolled[key] = found
        return found[1]

    def formula(self) -> Term | None:
        """The probes' first term, if it is one term over the inputs wherever it is seen."""
        terms, state = {event.terms[0] for _, event in events(self.summary)}, carried(self.summary)
        over_inputs = all(leaf.op == "table" and leaf not in state for leaf in e.leaves(*terms))
        return self.legal.in_arguments(terms.pop()) if len(terms) == 1 and over_inputs else None


class LiveSlice(ProgramSlice):
    """Its summary is over the twins of tables, whose ranges are those of their live cells."""

    def _restated(self, items: list[Item]) -> list[Item]:
        return items if self.legal.live.restated is None else mapped(items, self.legal.live.restated)


class Derived(ProgramSlice):
    """A slice whose summaries are made from those of another, so that it pays for no invariants again."""

    def __init__(self, source: ProgramSlice, derive: Callable[[Sequence[Item]], list[Item]]) -> None:
        super().__init__(source.legal, source.statements, source.budget)
        self.source, self._derive = source, derive

    @cached_property
    def plain(self) -> list[Item]:
        return self._derive(self.source.plain)

    @cached_property
    def summary(self) -> list[Item]:
        return self._derive(self.source.summary)
