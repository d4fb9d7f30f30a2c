"""Counting what is waited for in place of what is started.

A kernel that prefetches starts each block a step early, which hides its traffic behind flags and cursors, but its waits
are in step with its loops. Where the two totals are proved equal, the waits give the bound and the formula.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from bounds import expr as e
from bounds.analysis.safety.levels import HINTS, LEVEL
from bounds.analysis.subject import Subject
from bounds.analysis.traffic.outstanding import is_never_positive
from bounds.engine.learning.lemmas import is_never_true
from bounds.engine.loops.ghosts import with_ghost
from bounds.engine.loops.pruning import without_dead_state
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms, descendants, events, known_after, loops
from bounds.engine.loops.transitions import amount, has_events
from bounds.engine.loops.unrolling import innermost_unrolled, unrolled
from bounds.engine.lowering.slicing import flatten, sliced
from bounds.engine.totals import closed_forms, whole_totals
from bounds.engine.totals.total import Tags, Totals
from bounds.expr import Term, Valuation
from bounds.model.memory import Footprint
from bounds.model.program import Copy, Effect, Probe, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_STARTED, _WAITED, _END = 0, 1, 2  # tags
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
        if self.totals.stand_in is not None or _WAITED not in self.members.values():
            return None
        both = Totals(self.subject.legal, sliced(self.subject.program().statements, self._probes), budget)
        key = (*all_terms(both.plain), *[getattr(item, "tag", None) for item in descendants(both.plain)])
        if key not in self.proofs:
            self.proofs[key] = None
            amounts = (found for values in inputs[:_MOST_TRIED] if (found := both.amounts(values)) is not None)
            if _waits_are_simpler(both.plain) and all(n[_STARTED] == n[_WAITED] for n in amounts):
                ends = not any(loop.endless for loop in loops(both.summary))  # or it may never wait
                if ends and self._balances(both, inputs, budget.share(limits.STARTS_EQUAL_WAITS)):
                    self.proofs[key] = closed_forms.selected(both.summary, {_WAITED: 1})
        return self.proofs[key]

    def _balances(self, both: Totals, inputs: Sequence[Valuation], budget: Budget) -> bool:
        """Whether nothing is in flight at the end: by potentials, by the learner of `balanced`, or by unrolling."""
        legal, prover = both.legal, Prover(both.legal.theory, budget)
        summary = both.simplest(budget.part(1 / 2)) or both.summary
        keep = {loop.counter for loop in loops(closed_forms.selected(summary, {_STARTED: 1})) if has_events(loop.body)}

        def weighted(weights: dict[int, int]) -> list[Item]:
            return closed_forms.pruned(closed_forms.folded(closed_forms.selected(summary, weights), prover, keep=keep))

        def by_potential(sign: int) -> bool:
            items, share = weighted({_STARTED: sign, _WAITED: -sign}), budget.share(limits.PREFETCH_POTENTIAL)
            return is_never_positive(items, weighted({_WAITED: 1}), legal.theory, inputs, share)

        if by_potential(1) and by_potential(-1):
            return True
        surplus, end = weighted({_STARTED: 1, _WAITED: -1}), Event(_END, e.TRUE, ())

        def step(event: Event, level: Term) -> tuple[Term, list[Event]]:
            if event is end:
                return level, [end._replace(terms=(e.ne(level, 0),))]
            after = level + event.terms[0]  # the learner takes its cues from the waits, which must not block
            return after, [event._replace(terms=(e.lt(after, 0),))] * (event.terms[0].hi <= 0)

        items = with_ghost([*_joined(surplus), end], LEVEL, {it.tag for _, it in events(surplus)}, step).items
        if is_never_true(without_dead_state(items), legal, HINTS, both.examples(budget), budget.part(0.8)):
            return True
        plain = innermost_unrolled(surplus, prover.fork(), limits.MEDIUM_TERMS, lambda loop: not loop.body)
        flat = unrolled(
            closed_forms.pruned(closed_forms.folded(plain, prover)), legal.theory, budget, limits.MEDIUM_TERMS
        )
        prover = Prover(legal.theory_for(unrolled=True), budget, map(known_after, flat or ()))
        return flat is not None and prover.proves(e.eq(amount(flat), 0), work=limits.ALL)

    def formula(self, inputs: Sequence[Valuation], budget: Budget) -> Term | None:
        items = self.restated(inputs, budget) or self.totals.selected(self.tags)
        return whole_totals.formula(items, Prover(self.totals.legal.theory, budget))


def _waits_are_simpler(items: Sequence[Item]) -> bool:
    waited, started = (
        (sum(len(loop.phis) for loop in loops(part)), e.size(*all_terms(part)))
        for part in (closed_forms.selected(items, {tag: 1}) for tag in (_WAITED, _STARTED))
    )
    return waited < started


def _joined(items: Sequence[Item]) -> list[Item]:
    """Neighbouring starts as one event, and waits likewise."""
    result: list[Item] = []
    for _, run in groupby(items, lambda it: (it.guard, it.terms[0].hi <= 0) if isinstance(it, Event) else id(it)):
        first, *others = run
        if isinstance(first, Event):
            first = first._replace(terms=(e.total(it.terms[0] for it in (first, *others) if isinstance(it, Event)),))
        result.append(first._replace(body=_joined(first.body)) if isinstance(first, LoopSummary) else first)
    return result
