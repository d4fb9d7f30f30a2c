"""Inductive invariants by Houdini: drop from a set of guesses each one that fails, until the rest prove each other.

Every loop's guesses are assumed while any is checked. That is sound by induction on time: at the first moment when
one of them is false, all were true before, and then the check shows that it is true.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from bounds import expr as e
from bounds.engine.loops.guesses import candidates
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import (
    Event,
    Item,
    LoopSummary,
    all_terms,
    edited,
    known_after,
    loops,
    mapped,
    places,
    results,
)
from bounds.expr import Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share
from bounds.solve.smt.prover import Prover, Theory, Undecided

_PLAIN = 3  # nodes in a constant bound, which is always kept
Guesses = dict[Term, list[Term]]  # by the loop's counter
Guesser = Callable[[Sequence[Item]], Guesses]


def refined(items: Sequence[Item], theory: Theory, budget: Budget) -> list[Item]:
    """The summary with invariants, closed forms and simplified terms. Each of these can open the way for the others."""
    result, theory = solved(items), theory.coarse
    for last in (False, True):
        before = all_terms(result)
        if results(result):
            result = with_invariants(result, theory, budget.part(1 / 2), [candidates])
        if last and not any(part.op == "wrap" for part in e.walk(before)):
            break
        result = solved(result, Prover(theory, budget.part(1 / 3)))
        if not results(result) or all_terms(result) == before:
            break
    return result


def with_invariants(items: Sequence[Item], theory: Theory, budget: Budget, guessers: Sequence[Guesser]) -> list[Item]:
    proved = {loop.counter: list(loop.invariants) for loop in loops(items)}
    guesses: Guesses = {counter: [] for counter in proved}
    for guesser in guessers:
        for counter, more in guesser(items).items():
            guesses[counter] = [
                guess for guess in dict.fromkeys([*guesses[counter], *more]) if guess not in proved[counter]
            ]
    budget.supervisor.report("finding loop invariants")
    if not _settled(items, proved, guesses, theory, budget):
        # The work so far has thinned the guesses out, and the plain ones that are left cost little to finish.
        guesses = {counter: [g for g in left if e.size(g) <= _PLAIN] for counter, left in guesses.items()}
        if not _settled(items, proved, guesses, theory, budget.share(limits.PLAIN_INVARIANTS)):
            return list(items)
    kept = {at: e.conjuncts(e.and_(*facts)) for at, facts in _essential(items, proved, guesses, theory, budget).items()}
    found = edited(items, lambda it: it._replace(invariants=kept[it.counter]) if isinstance(it, LoopSummary) else it)
    return _narrowed(found)


def inductive(items: Sequence[Item], guesses: Guesses, theory: Theory, budget: Budget) -> Guesses:
    """Those of the guesses that are proved."""
    proved = {loop.counter: list(loop.invariants) for loop in loops(items)}
    left = {counter: list(guesses.get(counter, ())) for counter in proved}
    return left if _settled(items, proved, left, theory, budget, limits.LEMMA_CHECK) else {}


def knowing(items: Sequence[Item], proved: Guesses) -> list[Item]:
    def edit(item: Item) -> Item:
        if isinstance(item, LoopSummary):
            return item._replace(invariants=(*item.invariants, *proved.get(item.counter, ())))
        return item

    return edited(items, edit)


def cannot_happen(items: Sequence[Item], prover: Prover) -> bool:
    """Whether the first term of each event is proved false."""
    for item in items:
        if isinstance(item, LoopSummary) and not cannot_happen(item.body, prover.fork(*item.inside())):
            return False
        if isinstance(item, Event) and not prover.proves(e.not_(item.terms[0]), item.guard, work=limits.OBLIGATION):
            return False
        prover.add(known_after(item))
    return True


def _settled(
    items: Sequence[Item],
    proved: Guesses,
    guesses: Guesses,
    theory: Theory,
    budget: Budget,
    each: Share = limits.SMALL_CHECK,
) -> bool:
    """Drops guesses until a round keeps all; false if the budget ends first. `each` is the work for one by itself."""
    count = None
    try:
        while count != (count := sum(map(len, guesses.values()))):
            _Round(proved, guesses, budget, each).scope(items, Prover(theory, budget))
    except Undecided:
        return False
    return True


class _Round:
    """One pass over the summary. It starts with the guesses of outer loops, which inner ones lean on."""

    def __init__(self, proved: Guesses, guesses: Guesses, budget: Budget, each: Share) -> None:
        self.proved, self.guesses, self.budget, self.each = proved, guesses, budget, each

    def assuming(self, loop: LoopSummary) -> LoopSummary:
        return loop._replace(invariants=(*self.proved[loop.counter], *self.guesses[loop.counter]))

    def scope(self, items: Sequence[Item], prover: Prover) -> None:
        for item in items:
            if isinstance(item, LoopSummary):
                self._keep_true(item, item.at_entry(), prover, item.guard)
                inner = prover.fork(*self.assuming(item).inside())
                self.scope(item.body, inner)
                self._keep_true(item, item.at_next(), inner, e.TRUE)
                item = self.assuming(item)
            prover.add(known_after(item))

    def _keep_true(self, loop: LoopSummary, where: e.Substitution, prover: Prover, guard: Term) -> None:
        claims = {guess: where(guess) for guess in self.guesses[loop.counter]}
        claims = {guess: claim for guess, claim in claims.items() if claim is not e.FALSE}
        while claims:
            try:
                model = prover.find(
                    guard, e.not_(e.and_(*claims.values())), about=list(claims.values()), work=limits.CHECK
                )
                if model is None:
                    break
                kept = {guess: claim for guess, claim in claims.items() if model(claim)}
                if len(kept) == len(claims):
                    raise Undecided
                claims = kept
            except Undecided:
                holds = partial(prover.proves, work=self.each)
                claims = {guess: claim for guess, claim in claims.items() if holds(claim, guard)}
                if self.budget.expired():
                    raise
                break
        self.guesses[loop.counter] = list(claims)


def _narrowed(items: list[Item]) -> list[Item]:
    """Move constant bounds from the invariants into the variables' ranges, where intervals can use them."""
    changes: dict[Term, Term] = {}
    for loop in loops(items):
        for phi in loop.scalars:
            lo, hi = phi.head.lo, phi.head.hi
            for fact in (fact for fact in loop.invariants if fact.op == "le"):
                atoms, constant = e.parts(fact.args[0])
                if list(atoms) == [phi.head]:
                    lo, hi = (lo, min(hi, -constant)) if atoms[phi.head] > 0 else (max(lo, constant), hi)
            if lo <= hi:
                changes |= {variable: e.var(variable.data, lo, hi) for variable in (phi.head, phi.exit)}
    return mapped(items, e.Substitution(changes))


def _essential(items: Sequence[Item], proved: Guesses, guesses: Guesses, theory: Theory, budget: Budget) -> Guesses:
    """The invariants without those that smaller ones imply, which would only slow every later query."""
    kept: Guesses = {}
    for item, context, around in places(items):
        if isinstance(item, LoopSummary):
            outer = [loop.at_head()(fact) for loop in around for fact in kept[loop.counter]]
            prover = Prover(
                theory, budget, [*context, *outer, item.guard, e.le(item.turn, item.trips) if item.counted else e.TRUE]
            )
            kept[item.counter] = []
            for fact in sorted(e.conjuncts(e.and_(*proved[item.counter], *guesses[item.counter])), key=e.size):
                if e.size(fact) <= _PLAIN or not prover.proves(fact, work=limits.TINY_CHECK):
                    kept[item.counter].append(fact)
                    prover.add(fact)
    return kept
