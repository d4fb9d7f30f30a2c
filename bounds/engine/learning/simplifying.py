"""A summary in which every case that cannot arise is gone. Runs say which those are, and then that is proved."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from bounds import expr as e
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.learning.heads import Hints
from bounds.engine.learning.lemmas import Learner
from bounds.engine.learning.speculation import Speculation
from bounds.engine.loops.first_trips import with_first_values
from bounds.engine.loops.fixed_state import with_fixed_state
from bounds.engine.loops.guesses import candidates
from bounds.engine.loops.invariants import inductive, knowing, with_invariants
from bounds.engine.loops.long_runs import can_run
from bounds.engine.loops.pruning import only_events, without_dead_state
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import (
    Event,
    Item,
    LoopSummary,
    carried,
    descendants,
    edited,
    known_after,
    results,
    summarise,
)
from bounds.expr import INF, Term, Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Model, Prover, Undecided

Prepare = Callable[[list[Item]], list[Item]]


def simplified(
    statements: Sequence[Statement], prepare: Prepare, legal: LegalInputs, examples: Sequence[Valuation], budget: Budget
) -> list[Item] | None:
    """With invariants, or None if the budget ends first. `prepare` may move the events whose tags are not negative."""
    speculation = Speculation(statements)
    for values in examples:
        speculation.observe(values, budget)
    while not budget.expired():
        plain = solved(with_first_values(summarise(speculation.program())))
        items = prepare(_claims_first(solved(with_fixed_state(plain, budget))))
        if (found := _Round(speculation, items, legal, examples, budget).proved()) is not None:
            return found
    return None


def _is_claim(item: Item) -> bool:
    return isinstance(item, Event) and item.tag < 0


def _claims_first(items: Sequence[Item]) -> list[Item]:
    """Among neighbouring events, so that they do not keep the others apart."""
    result: list[Item] = []
    for _, run in groupby(items, lambda item: isinstance(item, Event) or id(item)):
        moved = sorted(run, key=lambda item: not _is_claim(item))
        result += [it._replace(body=_claims_first(it.body)) if isinstance(it, LoopSummary) else it for it in moved]
    return result


class _Round:
    """One attempt to prove all claims. Those that fail are dropped, and then the program is another."""

    def __init__(
        self,
        speculation: Speculation,
        items: list[Item],
        legal: LegalInputs,
        examples: Sequence[Valuation],
        budget: Budget,
    ) -> None:
        self.speculation, self.items, self.legal, self.examples = speculation, items, legal, examples
        self.budget, self.theory = budget, legal.theory.coarse

    @property
    def open(self) -> set[int]:
        return {item.tag for item in descendants(self.items) if isinstance(item, Event) and item.tag < 0}

    def proved(self) -> list[Item] | None:
        """Each step is dearer than the last, and is taken only while no claim has failed."""
        self._check()
        if not self.speculation.is_stale:
            self._guess()
            self._check()
        if self.speculation.is_stale:
            return None
        self._learn()
        self._check()
        for tag in self.open:
            self.speculation.drop(tag)
        if self.speculation.is_stale:
            return None
        self._simplify()
        return self.items

    def _simplify(self) -> None:
        items = solved(self.items, Prover(self.theory, self.budget.part(1 / 4)))
        self.items = solved(with_fixed_state(items, self.budget))

    def _guess(self) -> None:
        self._simplify()
        if results(self.items):
            self.items = with_invariants(self.items, self.theory, self.budget.part(1 / 2), [candidates])

    def _learn(self) -> None:
        items = without_dead_state(only_events(self.items, self.open))
        if self.open and can_run(items) and results(items):
            learner = Learner(items, self.legal, Hints(), self.budget.part(1 / 2))
            guesses = learner.learn(self.examples, INF)
            for values in dict.fromkeys(filter(None, learner.failed.values())):
                self.speculation.observe(values, self.budget)
            self.items = knowing(self.items, inductive(items, guesses, self.theory, self.budget))

    def _check(self) -> None:
        """Takes out the claims that are proved. One that fails, and that no invariant could help, is dropped."""
        state = carried(self.items) | results(self.items)
        failing = {event.tag: event for event in self._failing(self.items, Prover(self.theory, self.budget))}
        self.items = edited(self.items, lambda it: None if _is_claim(it) and it[0] not in failing else it)
        for event in failing.values():
            if state.isdisjoint(e.leaves(event.guard, *event.terms)):
                self.speculation.drop(event.tag)

    def _failing(self, items: Sequence[Item], prover: Prover) -> Iterator[Event]:
        for is_event, run in groupby(items, lambda item: isinstance(item, Event)):
            if is_event:
                claims = [(it, e.and_(it.guard, it.terms[0])) for it in run if isinstance(it, Event) and it.tag < 0]
                possible = self._possible([*dict.fromkeys(case for _, case in claims)], prover)
                yield from (event for event, case in claims if case in possible)
                continue
            for item in run:
                if isinstance(item, LoopSummary):
                    yield from self._failing(item.body, prover.fork(*item.inside()))
                prover.add(known_after(item))

    def _possible(self, cases: list[Term], prover: Prover) -> set[Term]:
        found: set[Term] = set()
        with suppress(Undecided):
            while (model := prover.find(e.or_(*cases), about=cases, work=limits.CHECK)) is not None:
                if not (met := {case for case in cases if model(case)}):
                    raise Undecided
                self._run_like(model)
                found, cases = found | met, [case for case in cases if case not in met]
            return found
        return found | {case for case in cases if not prover.proves(e.not_(case), work=limits.SMALL_CHECK)}

    def _run_like(self, model: Model) -> None:
        legality = self.legal.legality
        given, fixed = legality.from_model(model, self.examples[0])
        self.budget.spend(2 * legality.check_work)
        if (values := legality.repaired(given, fixed=fixed)) is not None:
            self.speculation.observe(values, self.budget)
