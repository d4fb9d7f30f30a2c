"""Counting what is waited for in place of what is started.

A kernel that prefetches starts each block a step early, which hides its traffic behind flags and cursors, but its waits
are in step with its loops. Where the two totals are proved equal, the waits give the bound and the formula.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.engine import folding
from bounds.engine.candidates import scalars
from bounds.engine.potentials import Potential
from bounds.engine.slicing import flatten, sliced
from bounds.engine.summary import Cycle, Item, all_terms, cycles, known_after
from bounds.engine.totals import Tags, Totals
from bounds.engine.unrolling import innermost_unrolled, unrolled
from bounds.expr import Term, Valuation
from bounds.model.memory import Footprint
from bounds.model.program import Copy, Effect, Probe, Statement, Wait
from bounds.solve.budget import SECOND, Budget
from bounds.solve.prover import Prover

_LONGEST_UNROLLED = 4000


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
    position = semaphore.base
    while position.op != "const":  # take each slot, and each wrap, at its plainest
        unknowns = [part for part in e.walk([position]) if part.op in ("var", "cell")]
        position = e.substitute(position, {part: e.const(int(max(part.lo, min(0, part.hi)))) for part in unknowns})
    return int(position.data) // row


class Channel:
    def __init__(
        self, subject: Subject, totals: Totals, copies: Sequence[Copy], tags: Tags, waits: Sequence[Wait]
    ) -> None:
        self.subject, self.totals, self.tags = subject, totals, tags
        self.members = {id(copy): "started" for copy in copies} | {id(wait): "waited" for wait in waits}
        self._tried = not waits
        self._waited: list[Item] | None = None

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        if id(effect) not in self.members or not isinstance(effect, Copy | Wait):
            return []
        return [Probe(self.members[id(effect)], (effect.size if isinstance(effect, Copy) else effect.amount,))]

    def restated(self, inputs: Sequence[Valuation], budget: Budget) -> list[Item] | None:
        """The waits, if they depend on less state or are shorter, and are proved to add up to the starts."""
        if not self._tried:
            self._tried = True
            both = Totals(self.subject.world, sliced(self.subject.program().statements, self._probes), budget)
            started, waited = (folding.selected(both.plain, {tag: 1}) for tag in ("started", "waited"))
            amounts = (found for values in inputs if (found := both.amounts(values)) is not None)
            if _complexity(waited) < _complexity(started) and all(n["started"] == n["waited"] for n in amounts):
                share = budget.share(min(budget.work / 2, 3 * SECOND))
                if self._balances(both.summary, inputs, share):
                    self._waited = folding.selected(both.summary, {"waited": 1})
        return self._waited

    def _balances(self, summary: list[Item], inputs: Sequence[Valuation], budget: Budget) -> bool:
        world = self.subject.world
        keep = {
            cycle.counter
            for cycle in cycles(folding.selected(summary, {"started": 1}))
            if folding.has_events(cycle.body)
        }
        waited, *surpluses = (
            folding.pruned(folding.folded(folding.selected(summary, weights), Prover(world.theory, budget), keep=keep))
            for weights in ({"waited": 1}, {"started": 1, "waited": -1}, {"started": -1, "waited": 1})
        )
        if not all(cycle.counted for cycle in cycles(surpluses[0])):  # a run that never ends may never wait
            return False
        chosen = partial(_outstanding, waited)
        for surplus in surpluses:
            potential = Potential(
                surplus, world.theory, budget.share(budget.work / 2), chosen, 0, inputs, endless=False
            )
            potential.advance(0)
            if not potential.proved:
                break
        else:
            return True
        plain = innermost_unrolled(
            surpluses[0], Prover(world.theory, budget), _LONGEST_UNROLLED, lambda cycle: not cycle.body
        )
        closed = folding.pruned(folding.folded(plain, Prover(world.theory, budget)))
        flat = unrolled(closed, world.theory, budget, _LONGEST_UNROLLED)
        prover = Prover(world.wide_theory, budget, map(known_after, flat or ()))
        return flat is not None and prover.proves(e.eq(folding.amount(flat), 0), work=budget.work)

    def formula(self, inputs: Sequence[Valuation], budget: Budget) -> Term | None:
        items = self.restated(inputs, budget) or folding.selected(self.totals.summary, dict.fromkeys(self.tags, 1))
        return folding.formula(items, Prover(self.subject.world.theory, budget))


def _complexity(items: Sequence[Item]) -> tuple[int, int]:
    return sum(len(cycle.slots) for cycle in cycles(items)), e.size(*all_terms(items))


def _first_wait(items: Sequence[Item]) -> Term:
    """What a trip waits for before its inner cycles go round."""
    total = folding.amount(items)
    for cycle in (item for item in items if isinstance(item, Cycle)):
        total += e.ite(cycle.guard, cycle.at_entry()(e.ite(cycle.going, _first_wait(cycle.body), 0)), 0)
    return total


def _outstanding(waited: Sequence[Item], around: Sequence[Cycle]) -> dict[Term, int]:
    """Features for the bytes in flight at the start of a trip: what it waits for, unless it is the first."""
    cycle = next((other for other in cycles(waited) if other.counter is around[-1].counter), None)
    amount = e.ZERO if cycle is None else _first_wait(cycle.body)
    known = {variable for outer in around for variable in (outer.counter, *[slot.head for slot in outer.slots])}
    if amount is e.ZERO or any(leaf.op == "var" and leaf not in known for leaf in e.leaves(amount)):
        return {e.ONE: 1}
    amount = e.divide_exactly(amount, e.content(amount))
    first = [e.le(around[-1].counter, 0), e.and_(*[e.le(outer.counter, 0) for outer in around])]
    flags = [e.truth(slot.head) for slot in scalars(around[-1]) if slot.head.hi - slot.head.lo == 1]
    return {
        term: 1
        for term in (e.ONE, amount, *[e.ite(test, amount, 0) for test in (*first, *flags)])
        if term is not e.ZERO
    }
