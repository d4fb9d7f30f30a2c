"""Counting what is waited for in place of what is started.

A kernel that prefetches starts each block a step early, which hides its traffic behind flags and cursors, but its waits
are in step with its loops. Where the two totals are proved equal, the waits give the bound and the formula.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.engine.loops.invariants import Guesses, with_invariants
from bounds.engine.loops.summary import Item, LoopSummary, all_terms, descendants, known_after, loops
from bounds.engine.loops.transitions import amount, first_trips, has_events
from bounds.engine.loops.unrolling import innermost_unrolled, unrolled
from bounds.engine.lowering.slicing import flatten, sliced
from bounds.engine.totals import closed_forms, whole_totals
from bounds.engine.totals.potentials import Potential
from bounds.engine.totals.total import Tags, Totals
from bounds.expr import Term, Valuation
from bounds.model.memory import Footprint
from bounds.model.program import Copy, Effect, Probe, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_STARTED, _WAITED = 0, 1  # tags
_MOST_TRIED = 8  # inputs on which the two totals are compared before a proof is sought


def channels(subject: Subject, copies: Sequence[Copy]) -> list[tuple[list[Copy], list[Wait]]]:
    """The copies, grouped by the semaphores that they use, each group with its waits. Any grouping would be sound."""
    groups: dict[object, tuple[list[Copy], list[Wait]]] = {}

    def key(semaphore: Footprint) -> object:
        """Subscripts that are constant tell channels apart; a slot that varies does not."""
        return semaphore.buffer, _fixed_part(semaphore)

    for copy in copies:
        groups.setdefault(copy.op if copy.semaphore is None else key(copy.semaphore), ([], []))[0].append(copy)
    for wait in (statement for statement in flatten(subject.program().statements) if isinstance(statement, Wait)):
        groups.get(key(wait.semaphore), ([], []))[1].append(wait)
    return list(groups.values())


def _fixed_part(semaphore: Footprint) -> int:
    """The semaphore's position, without its last subscript, which as a rule is the slot of a double buffer."""
    buffer = semaphore.buffer
    row = (buffer.shape[-1].constant or 1 if buffer.shape else 1) * (1 if buffer.bytes is None else 4)
    position = semaphore.points.base
    while position.op != "const":  # take each slot, and each wrap, at its plainest
        unknowns = [part for part in e.walk([position]) if part.op in ("var", "cell")]
        position = e.substitute(position, {part: e.const(int(max(part.lo, min(0, part.hi)))) for part in unknowns})
    return int(position.data) // row


class Channel:
    """The copies on one group of semaphores. `proofs` is shared, since channels often differ only in their buffers."""

    def __init__(
        self,
        subject: Subject,
        totals: Totals,
        copies: Sequence[Copy],
        tags: Tags,
        waits: Sequence[Wait],
        proofs: dict[object, list[Item] | None],
    ) -> None:
        self.subject, self.totals, self.tags, self.proofs = subject, totals, tags, proofs
        self.members = {id(copy): _STARTED for copy in copies} | {id(wait): _WAITED for wait in waits}

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        if id(effect) not in self.members or not isinstance(effect, Copy | Wait):
            return []
        return [Probe(self.members[id(effect)], (effect.size if isinstance(effect, Copy) else effect.amount,))]

    def restated(self, inputs: Sequence[Valuation], budget: Budget) -> list[Item] | None:
        """The waits, if they depend on less state or are shorter, and are proved to add up to the starts."""
        own = self.totals.selected(self.tags)
        if self.totals.stand_in is not None:
            return None
        if _WAITED not in self.members.values() or not all(loop.counted for loop in loops(own)):
            return None
        both = Totals(self.subject.legal, sliced(self.subject.program().statements, self._probes), budget)
        key = (*all_terms(both.plain), *[getattr(item, "tag", None) for item in descendants(both.plain)])
        if key not in self.proofs:
            self.proofs[key] = None
            started, waited = (closed_forms.selected(both.plain, {tag: 1}) for tag in (_STARTED, _WAITED))
            amounts = (found for values in inputs[:_MOST_TRIED] if (found := both.amounts(values)) is not None)
            if _complexity(waited) < _complexity(started) and all(n[_STARTED] == n[_WAITED] for n in amounts):
                share = budget.share(limits.STARTS_EQUAL_WAITS)
                if self._balances(both.summary, inputs, share):
                    self.proofs[key] = closed_forms.selected(both.summary, {_WAITED: 1})
        return self.proofs[key]

    def _balances(self, summary: list[Item], inputs: Sequence[Valuation], budget: Budget) -> bool:
        legal = self.subject.legal
        started = loops(closed_forms.selected(summary, {_STARTED: 1}))
        keep = {loop.counter for loop in started if has_events(loop.body)}

        def weighted(weights: dict[int, int]) -> list[Item]:
            return closed_forms.pruned(
                closed_forms.folded(closed_forms.selected(summary, weights), Prover(legal.theory, budget), keep=keep)
            )

        def by_potentials(part: float) -> bool:
            for sign in (1, -1):
                surplus, chosen = weighted({_STARTED: sign, _WAITED: -sign}), partial(_outstanding, waited, tallies)
                potential = Potential(surplus, legal.theory, budget.part(part), chosen, 0, inputs, endless=False)
                potential.advance(0)
                if not potential.proved:
                    return False
            return True

        waited, tallies = weighted({_WAITED: 1}), dict[Term, Term]()
        if not all(loop.counted for loop in (*started, *loops(waited))):  # a run that never ends may never wait
            return False
        if by_potentials(1 / 3):
            return True
        if tallies := _tallies(waited):
            summary = with_invariants(summary, legal.theory, budget.part(1 / 4), [partial(_skips, tallies)])
            if by_potentials(1 / 2):
                return True
        prover, surplus = Prover(legal.theory, budget), weighted({_STARTED: 1, _WAITED: -1})
        plain = innermost_unrolled(surplus, prover.fork(), limits.MEDIUM_TERMS, lambda loop: not loop.body)
        flat = unrolled(
            closed_forms.pruned(closed_forms.folded(plain, prover)), legal.theory, budget, limits.MEDIUM_TERMS
        )
        prover = Prover(legal.theory_for(unrolled=True), budget, map(known_after, flat or ()))
        return flat is not None and prover.proves(e.eq(amount(flat), 0), work=limits.ALL)

    def formula(self, inputs: Sequence[Valuation], budget: Budget) -> Term | None:
        items = self.restated(inputs, budget) or self.totals.selected(self.tags)
        return whole_totals.formula(items, Prover(self.totals.legal.theory, budget))


def _complexity(items: Sequence[Item]) -> tuple[int, int]:
    return sum(len(loop.phis) for loop in loops(items)), e.size(*all_terms(items))


def _tallies(waited: Sequence[Item]) -> dict[Term, Term]:
    """By counter, the `sum` over a loop's trips, where what a trip waits for is read from a table."""
    found = {}
    for loop in loops(waited):
        each = whole_totals.formula(loop.body, None)
        atoms = e.parts(e.ZERO if each is None else e.sum_over(loop.counter, loop.trips, each))[0]
        if [atom.op for atom in atoms] == ["sum"]:
            found[loop.counter] = next(iter(atoms))
    return found


def _before(tally: Term, count: Term) -> Term:
    return e.rebuild(tally, [*tally.args[:2], count])


def _skips(tallies: dict[Term, Term], items: Sequence[Item]) -> Guesses:
    """For a loop that looks for the next entry with work: it passes only empty ones, and stays at the first other."""
    found: Guesses = {}
    for loop in (loop for loop in loops(items) if not loop.body):
        for head, entry, *_ in loop.scalars:
            for tally in tallies.values():
                stopped = e.or_(e.eq(head, entry + loop.turn), e.gt(e.instantiate(tally, head), 0))
                found.setdefault(loop.counter, []).extend([stopped, e.eq(_before(tally, head), _before(tally, entry))])
    return found


def _outstanding(waited: Sequence[Item], tallies: dict[Term, Term], around: Sequence[LoopSummary]) -> dict[Term, int]:
    """Features for the bytes in flight at the start of a trip: what it waits for, unless it is the first.

    A trip that waits for nothing may hold a block for a later one, if `tallies` say that any is left.
    """
    loop = next((other for other in loops(waited) if other.counter is around[-1].counter), None)
    size = e.ZERO if loop is None else amount(first_trips(loop.body)[0])
    known = {variable for outer in around for variable in (outer.counter, *[phi.head for phi in outer.phis])}
    usable = size is not e.ZERO and all(leaf.op != "var" or leaf in known for leaf in e.leaves(size))
    amounts = [e.divide_exactly(size, e.content(size))] if usable else []
    amounts += [
        e.gt(tallies[c.counter], _before(tallies[c.counter], c.counter)) for c in around if c.counter in tallies
    ]
    first = e.le(around[-1].counter, 0)
    flags = [e.truth(phi.head) for outer in around[-2:] for phi in outer.scalars if phi.head.hi - phi.head.lo == 1]
    very_first = e.and_(*[e.le(outer.counter, 0) for outer in around])
    tests = [e.TRUE, first, very_first, *flags, *[e.and_(first, flag) for flag in flags]]
    terms = (e.ONE, *[e.ite(test, size, 0) for size in amounts for test in tests])
    return {term: 1 for term in terms if term is not e.ZERO}
