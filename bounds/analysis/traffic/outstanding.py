"""Starts equal to waits, where each trip prefetches for the next: what is in flight is what the trip waits for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bounds import expr as e
from bounds.engine.loops.summary import Item, LoopSummary, loops
from bounds.engine.loops.transitions import amount, first_trips
from bounds.engine.totals.potentials import Potential
from bounds.expr import Term, Valuation
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Theory


def is_never_positive(
    surplus: Sequence[Item], waited: Sequence[Item], theory: Theory, inputs: Sequence[Valuation], budget: Budget
) -> bool:
    """Whether a potential proves that of the total of `surplus`, on the runs that end."""
    potential = Potential(surplus, theory, budget, partial(_features, waited), 0, inputs, endless=False)
    potential.advance(0)
    return potential.proved and potential.bound <= 0


def _features(waited: Sequence[Item], around: Sequence[LoopSummary]) -> dict[Term, int]:
    """For the bytes in flight at the start of a trip: what it waits for, unless it is the first."""
    loop = next((other for other in loops(waited) if other.counter is around[-1].counter), None)
    size = e.ZERO if loop is None else amount(first_trips(loop.body)[0])
    known = {variable for outer in around for variable in (outer.counter, *[phi.head for phi in outer.phis])}
    if size is e.ZERO or any(leaf.op == "var" and leaf not in known for leaf in e.leaves(size)):
        return {e.ONE: 1}
    tests = e.TRUE, e.le(around[-1].counter, 0), e.and_(*[e.le(outer.counter, 0) for outer in around])
    terms = (e.ONE, *[e.ite(test, e.divide_exactly(size, e.content(size)), 0) for test in tests])
    return {term: 1 for term in terms if term is not e.ZERO}
