"""Which potentials to look for, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bounds import expr as e
from bounds.engine.loops.summary import Event, Item, LoopSummary, edited, known_after, loops
from bounds.engine.loops.transitions import amount, has_events, has_looped_events
from bounds.engine.totals import closed_forms
from bounds.engine.totals.features import LEVELS, features
from bounds.engine.totals.potentials import Potential
from bounds.expr import INF, Limit, Term, Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory
from bounds.solve.summation import has_sum

_LIGHT = 12  # nodes


class Amortiser:
    """Bounds the totals of summaries of one program. `whole` has all its events, and `inputs` are legal samples."""

    def __init__(self, theory: Theory, whole: Sequence[Item], inputs: Sequence[Valuation], endless: bool) -> None:
        # An equation that defines a count by a sum holds the solver up, and the count's range already tells of it.
        light = [fact for fact in theory.facts if fact.op != "eq" or not has_sum(fact) or e.size(fact) < _LIGHT]
        self.full_theory, self.theory = theory, theory if len(light) == len(theory.facts) else theory.like(light)
        self.whole, self.inputs, self.endless = whole, inputs, endless
        self.proofs: list[tuple[int, Term, int]] = []  # the potentials that bounds rest on, as `Potential.shown`
        self.sums = [part for part in e.walk(light) if part.op == "sum" and _is_outermost(part)]

    def _potential(
        self,
        items: Sequence[Item],
        budget: Budget,
        level: int,
        reached: int,
        trip_limits: dict[Term, int] | None = None,
    ) -> Potential:
        chosen = partial(features, items, level=level, related=self.whole, sums=self.sums)
        return Potential(items, self.theory, budget, chosen, reached, self.inputs, trip_limits, self.endless)

    def bound(self, items: Sequence[Item], budget: Budget, reached: int, ceiling: Limit, levels: int = LEVELS) -> Limit:
        """The lowest bound found, or `ceiling`. With fewer `levels`, only a bound of `reached` is sought.

        A potential's bound only rises as it meets counterexamples, so richer features are tried as soon as the plainer
        ones have passed `reached`.
        """
        if not has_looped_events(items):
            prover = Prover(self.theory, budget, map(known_after, items))
            return max(reached, min(ceiling, prover.maximum(amount(items), reached=reached, ceiling=ceiling)))
        if levels == LEVELS and not any(loop.endless for loop in loops(items)):
            ceiling = min(ceiling, _trip_by_trip(items, Prover(self.theory, budget.share(limits.TRIP_BY_TRIP))))
        candidates: list[Potential] = []
        trip_limits: dict[Term, int] = {}
        for level in range(levels):
            if level == 1:
                trip_limits = self._trip_limits(items, budget)
            if level == 2:  # a loose bound is secured before the costly features are tried
                ceiling = self._settle(candidates, ceiling, 1 / 4)
            if budget.expired() or ceiling <= reached:
                break
            candidates.append(self._potential(items, budget, level, reached, trip_limits))
            candidates[-1].advance(reached, 1 / 3)
            if candidates[-1].proved:
                self.proofs += candidates[-1].shown
                return min(ceiling, candidates[-1].bound)
        if levels < LEVELS and ceiling < INF:
            return ceiling
        return self._settle(candidates, ceiling, 1 / (2 if ceiling > 2 * reached else 6))

    def _settle(self, candidates: Sequence[Potential], ceiling: Limit, part: float) -> Limit:
        """Finish the searches that may still lower the bound, the most promising first."""
        for candidate in sorted(candidates, key=lambda candidate: candidate.bound):
            if candidate.bound < ceiling:
                candidate.advance(ceiling - 1, part)
                self.proofs += candidate.shown
                ceiling = candidate.bound if candidate.proved else ceiling
        return ceiling

    def _trip_limits(self, items: Sequence[Item], budget: Budget) -> dict[Term, int]:
        """Rates are fractions, but trips are whole: a rounded limit on all of a loop's trips can lower a bound."""
        trip_limits: dict[Term, int] = {}
        nested = [inner for outer in loops(items) for inner in loops(outer.body)[:1] if has_events(inner.body)]
        for loop in nested[:1]:
            counting = closed_forms.pruned(_counting(items, loop))
            potential = self._potential(counting, budget.share(limits.TRIP_LIMITS), 1, 0)
            potential.advance(INF)
            trip_limits |= {loop.counter: int(potential.bound)} if potential.proved else {}
        return trip_limits


def _trip_by_trip(items: Sequence[Item], prover: Prover) -> Limit:
    """The most that one trip can cost, times the most trips. It is loose, but nearly always found."""
    most: Limit = 0
    for item in items:
        if isinstance(item, LoopSummary) and has_events(item.body):
            each = _trip_by_trip(item.body, prover.fork(*item.inside()))
            most += each * min(item.trips.hi, item.counter.hi + 1) if each > 0 else 0
        prover.add(known_after(item))
    return most + max(0, prover.maximum(amount(items), reached=0, work=limits.ONE_TRIP))


def _is_outermost(binder: Term) -> bool:
    return all(part.data <= binder.args[1].data for part in e.walk([binder]) if part.op == "index")


def _counting(items: Sequence[Item], counted: LoopSummary) -> list[Item]:
    """The summary with one event, which counts the trips of a loop."""

    def edit(item: Item) -> Item | None:
        if isinstance(item, LoopSummary) and item.counter is counted.counter:
            return item._replace(body=[Event(0, e.TRUE, (e.ONE,)), *item.body])
        return None if isinstance(item, Event) else item

    return edited(items, edit)
