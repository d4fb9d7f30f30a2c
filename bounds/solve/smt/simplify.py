"""Simplification in context: the solver settles the tests, wraps and extremes that intervals could not."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.solve import limits
from bounds.solve.smt.prover import Prover


class Simplifier:
    """Gives terms that are equal to the old ones wherever the prover's conditions and `guard` hold."""

    def __init__(self, prover: Prover, guard: Term = e.TRUE) -> None:
        self.prover, self.guard = prover, guard
        self._done: dict[Term, Term] = {}

    def __call__(self, term: Term) -> Term:
        rewrite = e.Rewrite(self._simplified, enters_binders=False)  # kept, it would hold the solver in a cycle
        rewrite.done = self._done
        return rewrite(term)

    def holds(self, claim: Term) -> bool:
        return claim is e.TRUE or (
            claim is not e.FALSE and self.prover.proves(claim, self.guard, work=limits.SIMPLIFICATION)
        )

    def _simplified(self, term: Term, args: Sequence[Term]) -> Term:
        return e.rebuild(term, args) if self.prover.budget.expired() else self._decided(e.rebuild(term, args))

    def _decided(self, term: Term) -> Term:
        if term.op == "add" and len(term.args) == 1 and term.args[0].op in ("min", "max", "wrap"):
            return e.rebuild(term, [self._decided(term.args[0])])
        if term.op in ("le", "eq"):
            return e.TRUE if self.holds(term) else e.FALSE if self.holds(e.not_(term)) else term
        if term.op == "ite" and any(part.op == "eq" for part in e.walk(term.args[:1], children=_connected)):
            return next((arm for arm in term.args[1:] if self.holds(e.eq(term, arm))), term)
        if term.op == "wrap":
            lo, hi = e.signed_range(term.data)
            return term.args[0] if self.holds(e.between(lo, term.args[0], hi)) else term
        if term.op in ("min", "max"):
            pick, beats = (e.minimum, e.le) if term.op == "min" else (e.maximum, e.ge)
            kept = list(term.args)
            for arg in sorted(term.args, key=lambda arg: arg.op != "const"):
                others = [other for other in kept if other is not arg]
                if others and self.holds(beats(pick(*others), arg)):
                    kept = others
            return pick(*kept)
        return term


def _connected(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.op in ("and", "not") else ()
