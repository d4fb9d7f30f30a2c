"""The range of a value over all the times that control reaches its probe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from bounds import expr as e
from bounds.engine.execution.interpreter import WITNESS_STEPS, Broken, Interpreter, TooLong
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.execution.search import Search
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import (
    Event,
    InContext,
    Item,
    LoopSummary,
    all_terms,
    carried,
    known_after,
    loops,
    places,
    results,
    summarise,
)
from bounds.expr import INF, Limit, Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.program import Probe, Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Prover

_SHORT, _LONG = 3000, 40_000  # terms of an unrolled program
_MOST_INPUTS = 256
_FEW_TRIPS = (2, 6)
_ENUMERATED_STEPS = 1_000_000


class Observed:
    """A sliced program with probes of one value. Further terms of a probe say which trip it is on."""

    def __init__(self, legal: LegalInputs, statements: list[Statement], budget: Budget) -> None:
        self.legal, self.statements, self.budget = legal, statements, budget
        self.plain = solved(summarise(statements))

    @cached_property
    def summary(self) -> list[Item]:
        """Invariants cost solver time, so they are sought only where there is state or wrap-around."""
        from bounds.engine.loops.invariants import refined

        if not results(self.plain) and not any(
            part.op in ("wrap", "cell") and part.args[1:] or part.op == "wrap" for part in e.walk(all_terms(self.plain))
        ):
            return self.plain
        return refined(self.plain, self.legal.theory, self.budget.share(min(self.budget.work / 2, 6 * SECOND)))

    @cached_property
    def interpreter(self) -> Interpreter:
        def translate(code: Code, probe: Probe) -> None:
            value, *trip = map(code.value, probe.terms)
            code.line(
                f"if {value} * state[0] > state[1]: state[1:] = {value} * state[0], ({''.join(t + ',' for t in trip)})"
            )

        return Interpreter(self.statements, translate)

    def peak(self, values: Valuation, sign: int, budget: Budget) -> tuple[int, tuple[int, ...]] | None:
        """The highest signed value in a run and the trip that has it; None if the run is illegal or has none."""
        state: list[object] = [sign, -INF, ()]
        try:
            self.interpreter.run(values, state, WITNESS_STEPS, budget)
        except Broken:
            state[1] = None
        except TooLong:
            pass  # what was seen so far was really seen
        budget.spend(self.interpreter.work)
        _, value, trip = state
        return (int(value), trip) if isinstance(value, int) and isinstance(trip, tuple) else None

    def events_with_contexts(self, items: Sequence[Item] | None = None) -> list[tuple[InContext, Event]]:
        return [
            (place, place.item)
            for place in places(self.summary if items is None else items)
            if isinstance(place.item, Event)
        ]

    def formula(self) -> Term | None:
        """The value, if it is one term over the inputs wherever it is seen."""
        terms = {event.terms[0] for _, event in self.events_with_contexts()}
        term = terms.pop() if len(terms) == 1 else None
        state = carried(self.summary)
        return (
            term
            if term is not None and all(leaf.op == "table" and leaf not in state for leaf in e.leaves(term))
            else None
        )


def reaching(items: Sequence[Item], holds: dict[int, Term]) -> Term:
    """The condition that control reaches one of some events with its claim true; `holds` has the claims by `id`."""
    onward = e.FALSE
    for item in reversed(items):
        here = (
            e.and_(*item.inside(), reaching(item.body, holds))
            if isinstance(item, LoopSummary)
            else holds.get(id(item), e.FALSE)
        )
        onward = e.or_(e.and_(item.guard, here) if isinstance(item, Event) else here, e.and_(known_after(item), onward))
    return onward


class Extreme:
    """The highest value of `sign` times the probe. `proved` is minus infinity if no run reaches it."""

    def __init__(self, observed: Observed, sign: int) -> None:
        self.observed, self.legal, self.sign = observed, observed.legal, sign
        self.proved: Limit = self.by_intervals(observed.plain)

    def by_intervals(self, items: Sequence[Item]) -> Limit:
        return max(
            ((event.terms[0] * self.sign).hi for _, event in self.observed.events_with_contexts(items)), default=-INF
        )

    @cached_property
    def search(self) -> Search:
        def score(values: Valuation, budget: Budget) -> int | None:
            peak = self.observed.peak(values, self.sign, budget)
            return None if peak is None else peak[0]

        return self.legal.search(self.observed.statements, score, self.observed.budget)

    def tighten(self, budget: Budget, enough: Limit = -INF, goal: Limit = INF) -> None:
        """Stops early once the bound is down to `enough`, or a witness is up to `goal`."""
        for activity in self._methods(budget):
            reached = None if self.proved <= enough else self.search.value
            if self.proved <= enough or budget.expired() or (reached is not None and reached >= min(goal, self.proved)):
                break
            budget.report(activity)

    def _methods(self, budget: Budget) -> Iterator[str]:
        from bounds.engine.loops.unrolling import unrolled

        observed, theory, whole = self.observed, self.legal.theory, budget.work
        yield "trying extreme inputs"
        if self.proved < 1 << 30:
            self.search.corners(self.proved, budget)
        yield "running every input"
        self._run_every_input(budget.share(SECOND / 4))
        yield "maximising"
        items = observed.summary
        self.proved = min(self.proved, self.by_intervals(items))
        self._maximise(items, budget.share(whole / 3))
        stateful = any(loop.results() for loop in loops(items)) or any(
            part.op in ("sum", "mul", "bitand") for part in e.walk(all_terms(items))
        )
        for limit in (_SHORT, _LONG) if stateful and loops(items) else ():
            yield "unrolling"
            share = budget.share(min(budget.work / 2, 4 * SECOND))
            if (flat := unrolled(items, theory, share, limit)) is not None:
                self._maximise(flat, share)
                break
        yield "searching for an input"
        self.legal.follow_lead(self.search, budget.share(budget.work / 3))
        if self.proved < INF:
            share = budget.share(min(whole / 10, SECOND / 2))
            self.search.extremes(self.proved, share)
            self.search.climb(self.proved, share, patience=200)
        for trips in _FEW_TRIPS if stateful and self.proved < INF else ():
            yield "searching short runs"
            share = budget.share(min(budget.work / 2, SECOND))
            if (flat := unrolled(items, theory, share, _LONG, most_trips=trips)) is not None:
                proved = self.proved
                self._maximise(flat, share)
                self.proved = proved  # longer runs were left out

    def _run_every_input(self, budget: Budget) -> None:
        from bounds.engine.execution.enumeration import every_input

        inputs = list(every_input(self.legal, self.observed.statements, _MOST_INPUTS) or ())
        if not inputs:
            return
        interpreter, best = self.observed.interpreter, None
        state: list[Any] = [self.sign, -INF, ()]
        for values in inputs:
            highest = state[1]
            try:
                interpreter.run(values, state, _ENUMERATED_STEPS // len(inputs), budget)
            except Broken:
                pass  # what came before the broken assumption counts
            except TooLong:
                return
            finally:
                budget.spend(interpreter.work)
            if budget.expired():
                return
            best = values if state[1] > highest else best
        self.proved = min(self.proved, state[1] if best is None else int(state[1]))
        self.search.offer(best, budget)

    def _maximise(self, items: Sequence[Item], budget: Budget) -> None:
        events_with_contexts = self.observed.events_with_contexts(items)
        if len(events_with_contexts) == 1:
            ((place, event),) = events_with_contexts
            term, conditions = event.terms[0] * self.sign, [*place.context, event.guard]
        else:
            term = e.var("observed", -INF, self.by_intervals(items))
            conditions = [
                reaching(
                    items, {id(event): e.eq(term, event.terms[0] * self.sign) for _, event in events_with_contexts}
                )
            ]
        theory = self.legal.theory if loops(items) else self.legal.wide_theory
        self.proved = (
            self.legal.tightened(self.search, self.proved, term, Prover(theory, budget, conditions), budget.work / 2)
            if events_with_contexts
            else -INF
        )
