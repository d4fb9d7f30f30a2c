"""The total of a loop that takes something in pieces, such as pages, of which the first and the last may be short."""

from __future__ import annotations

from collections.abc import Callable

from bounds import expr as e
from bounds.engine.loops.summary import LoopSummary
from bounds.expr import Term
from bounds.solve import limits
from bounds.solve.smt.prover import Prover


def taken(piece: Term, loop: LoopSummary, prover: Prover) -> Callable[[Term], Term] | None:
    """The sum of the pieces of so many trips, if each is the least of a size and what is left. It is proved.

    The prover knows what holds before the loop, and the piece is over its counter and nothing else of its own.
    """
    atoms, constant = e.parts(piece)
    if constant or [atom.op for atom in atoms] != ["min"] or not loop.counted:
        return None
    ((least, unit),) = atoms.items()
    at = e.var(f"{loop.counter.data} at", 0, loop.counter.hi + 1)
    for left in (arg for arg in least.args if e.mentions(arg, [loop.counter])):
        whole = e.substitute(left, {loop.counter: e.ZERO})
        last = e.substitute(left, {loop.counter: at - 1}) - e.substitute(least, {loop.counter: at - 1})
        so_far = e.ite(e.ge(at, 1), whole - last, 0)
        before, after = (e.substitute(so_far, {at: it}) for it in (loop.counter, loop.counter + 1))
        if prover.proves(e.eq(after - before, least), *loop.inside(), work=limits.SMALL_CHECK):
            return _plainest(so_far, at, whole, least, unit, loop, prover)
    return None


def _plainest(
    so_far: Term, at: Term, whole: Term, least: Term, unit: int, loop: LoopSummary, prover: Prover
) -> Callable[[Term], Term]:
    """At the end, as a rule, all is taken, or as much as the loop can take."""
    total, most = e.substitute(so_far, {at: loop.trips}), loop.trips.hi * least.hi
    capped = [e.minimum(whole, int(most)), e.clamp(whole, 0, int(most))] if abs(most) < e.INF else []
    guesses = [whole, e.maximum(whole, 0), *capped]
    end = next((it for it in guesses if prover.proves(e.eq(total, it), loop.guard, work=limits.SMALL_CHECK)), total)
    return lambda turns: (end if turns is loop.trips else e.substitute(so_far, {at: turns})) * unit
