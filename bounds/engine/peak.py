"""The highest, or lowest, value of a probe over all the times that control reaches it."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.bracket import Bracket, Objective, Score
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, events, loops, reaching
from bounds.expr import INF, Limit, Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Model, Prover


class Peak(Objective):
    """The probes' first term is the value. Their others say which trip it is on."""

    kind = "value"

    def __init__(self, part: ProgramSlice, sign: int) -> None:
        super().__init__(part)
        self.sign = sign

    def bracket(self, label: str | None = None) -> Bracket:
        return Bracket(self, self.by_intervals(self.part.plain), label)

    def by_intervals(self, items: Sequence[Item]) -> Limit:
        return max(((event.terms[0] * self.sign).hi for _, event in events(items)), default=-INF)

    def score(self, values: Valuation, budget: Budget) -> Score:
        """What a run has seen counts for a proof if it then breaks an assumption, and as a witness if it is cut."""
        ending, seen, _ = self.part.extremes.run(values, budget, self.steps)
        value = seen[0] if self.sign > 0 else -seen[2]
        whole = ending != "cut" and not self.part.extremes.is_shortened
        return Score(None if ending == "illegal" or value == -INF else value, value if whole else INF)

    def learn(self, model: Model) -> None:
        for loop in loops(self.items):
            self.part.telling_trips.setdefault(loop.counter.data, set()).add(model(loop.counter))

    def trip(self, values: Valuation, budget: Budget) -> tuple[int, ...]:
        """Where the run of an input has its peak."""
        return tuple(self.part.extremes.run(values, budget).state[1 if self.sign > 0 else 3])

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        seen, most = events(items), self.by_intervals(items)
        if not seen:
            return -INF
        if seen[1:]:
            term = e.var("observed", -INF, most)
            conditions = [reaching(items, {id(event): e.eq(term, event.terms[0] * self.sign) for _, event in seen})]
        else:
            ((place, event),) = seen
            term, conditions = event.terms[0] * self.sign, [*place.context, event.guard]
        theory = self.legal.theory_for(pairwise=True, unrolled=not loops(items))
        return bracket.maximum(term, Prover(theory, budget, conditions), work=limits.HALF)
