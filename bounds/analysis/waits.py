"""A formula for the bytes started, from the bytes waited for.

A kernel that prefetches starts each block a step early, which hides the formula behind flags and cursors. Its waits are
in step with its loops. So the waits' formula is taken as a guess, and used once the two totals are proved equal.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.engine import folding
from bounds.engine.slicing import sliced
from bounds.engine.totals import Totals
from bounds.engine.unrolling import unrolled
from bounds.expr import Term, Valuation
from bounds.expr.codegen import evaluate
from bounds.expr.printing import printable
from bounds.model.program import Copy, Effect, Probe, Statement, Wait
from bounds.solve.budget import SECOND, Budget
from bounds.solve.prover import Prover

_LONGEST_UNROLLED = 12_000


def formula_from_waits(
    subject: Subject, copies: Sequence[Copy], pool: Sequence[tuple[Valuation, Any, dict[Any, int]]], budget: Budget
) -> Term | None:
    semaphores = {copy.semaphore.buffer for copy in copies if copy.semaphore is not None}
    if not semaphores:
        return None

    def probes(effect: Effect | Probe) -> list[Statement]:
        if isinstance(effect, Copy) and not effect.window:
            return [Probe("started", (effect.size,))]
        return (
            [Probe("waited", (effect.amount,))]
            if isinstance(effect, Wait) and effect.semaphore.buffer in semaphores
            else []
        )

    budget, world = budget.share(min(budget.work, 2 * SECOND)), subject.world
    totals = Totals(world, sliced(subject.program().statements, probes), budget)
    if folding.formula(folding.selected(totals.plain, {"waited": 1}), None) is None:
        return None
    guess = folding.formula(folding.selected(totals.summary, {"waited": 1}), Prover(world.theory, budget))
    if guess is None or not printable(guess):
        return None
    if any(
        evaluate(guess, values) != sum(n for (_, what), n in amounts.items() if what == "bytes")
        for values, _, amounts in pool
    ):
        return None
    surplus = folding.selected(totals.summary, {"started": 1, "waited": -1})
    surplus = folding.pruned(folding.folded(surplus, Prover(world.theory, budget), sums=False))
    flat = unrolled(surplus, world.theory, budget, _LONGEST_UNROLLED)
    if flat is None:
        return None
    prover = Prover(world.wide_theory, budget, map(folding.known_after, flat))
    return guess if prover.proves(e.eq(folding.amount(flat), 0), work=budget.work) else None
