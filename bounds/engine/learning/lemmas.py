"""Lemmas that make the first term of every event false, found as in IC3 but generalised by real runs.

A failed proof gives a state at each loop that it passed. One of those gets the simplest lemma that excludes its state
and holds in all sampled runs, and that lemma must then be kept true in turn. The failure's input is run too, so that a
lemma which held by chance is soon dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.learning import features
from bounds.engine.learning.heads import Head, Hints, Lemma
from bounds.engine.learning.next_rows import NextRows, next_rows
from bounds.engine.learning.sampling import Faulty, Sampler, Visit
from bounds.engine.loops.invariants import Guesses, cannot_happen, inductive, knowing
from bounds.engine.loops.long_runs import can_run
from bounds.engine.loops.summary import Event, Item, LoopSummary, known_after, results
from bounds.expr import Term, Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Model, Prover, Undecided

_FIRST_ROUNDS, _MOST_RESTARTS, _ENOUGH_STATES = 30, 2, 600
_PRICE_IF_UNRELATED, _MOST_FAILURES = 3, 2


class _Passed(NamedTuple):
    """A loop that control is in, or has left."""

    head: Head
    guard: Term
    state: e.Substitution


class _Point:
    """A place where something must hold: the claims of events, or a loop's lemmas at its entry or a trip's end."""

    def __init__(self, prover: Prover, known: Sequence[Term], passed: Sequence[_Passed]) -> None:
        self.prover, self.known, self.passed = prover, known, passed
        self.events: dict[Term, list[int]] = {}  # the tags of each claim
        self.target: _Passed | None = None
        self.shown: set[Term] = set()
        self.is_hard = False  # then its claims are asked one by one

    def open_claims(self) -> dict[Term, Term]:
        """By the lemma or the claim that each stands for."""
        if self.target is None:
            return {claim: claim for claim in self.events if claim not in self.shown}
        head, guard, state = self.target
        return {claim: e.implies(guard, state(claim)) for claim in head.lemmas if claim not in self.shown}

    def lemma(self, claim: Term) -> Lemma | None:
        return None if self.target is None else self.target.head.lemmas[claim]

    def givens(self) -> list[Term]:
        lemmas = (e.implies(guard, state(claim)) for head, guard, state in self.passed for claim in head.lemmas)
        return [*self.known, *lemmas]


class Learner:
    """`failed` has the tags of the events that it has given up, each with an input that shows it, if one was seen."""

    def __init__(self, items: Sequence[Item], legal: LegalInputs, hints: Hints, budget: Budget) -> None:
        self.items, self.legal, self.hints, self.budget = items, legal, hints, budget
        self.failed: dict[int, Valuation | None] = {}
        self.tables = next_rows(items)
        self.heads: list[Head] = []
        self.points: list[_Point] = []
        self._scope(items, Prover(legal.theory_for(pairwise=True).for_rings.coarse, budget), (), (), ())
        self.points.sort(key=lambda point: point.target is not None)
        self.sampler = Sampler(items, {head.loop.counter: head.variables for head in self.heads})
        self.bases: list[Valuation] = []
        self.rounds, self.restarts, self.is_stale = 0, -1, False

    def _scope(
        self,
        items: Sequence[Item],
        prover: Prover,
        passed: Sequence[_Passed],
        counters: Sequence[Term],
        outer: Sequence[Term],
    ) -> _Point:
        """Gives the point at the end of the items."""
        here = _Point(prover, (), passed)
        for item in items:
            if isinstance(item, Event):
                self.points += [] if here.events else [here]
                here.events.setdefault(e.not_(e.and_(item.guard, item.terms[0])), []).append(item.tag)
                continue
            if isinstance(item, LoopSummary):
                inner, heads = prover.fork(*here.known, *item.inside()), [phi.head for phi in item.scalars]
                if any(result.op == "var" for result in item.results()):
                    self.heads.append(head := Head(item, counters, outer, self.items, self.tables, self.budget))
                    self.points.append(entry := _Point(prover, here.known, passed))
                    inside = [*passed, _Passed(head, e.TRUE, head.at_head)]
                    self.points.append(
                        end := self._scope(item.body, inner, inside, [*counters, item.counter], [*outer, *heads])
                    )
                    entry.target, end.target = (
                        _Passed(head, item.guard, head.at_entry),
                        _Passed(head, e.TRUE, head.at_next),
                    )
                    passed = [*passed, _Passed(head, item.guard, head.at_exit)]
                    outer = [*outer, *[result for result in item.results() if result.op == "var"]]
                else:
                    self._scope(item.body, inner, passed, [*counters, item.counter], outer)
            here = _Point(prover, [*here.known, known_after(item)], passed)
        return _Point(prover, here.known, passed)

    def _with_tables(self, values: Valuation) -> Valuation:
        self.budget.spend(sum(4 * table.size for table in self.tables))
        return Valuation({**values.cells, **{it.name: it.contents(values) for it in self.tables}}, values.instances)

    def _run(self, values: Valuation, near: dict[Term, Visit]) -> None:
        try:
            visits, values = self.sampler.visits(values, near, self.budget), self._with_tables(values)
        except Faulty as faulty:
            self._fail(faulty.tag, values)
            return
        for head in self.heads:
            for lemma in head.refuted([(values, state) for state in visits[head.loop.counter]]):
                self._give_up(lemma)
            head.fit()

    def _fail(self, tag: int, values: Valuation | None) -> None:
        self.failed[tag] = values
        for point in self.points:
            for claim in [claim for claim, tags in point.events.items() if tag in tags]:
                self.failed |= dict.fromkeys(point.events.pop(claim), values)

    def learn(self, inputs: Iterable[Valuation], most_failures: float = 0) -> Guesses:
        """By counter. They are likely to be inductive if the budget has sufficed."""
        enough = self.budget.work - self.budget.allows(limits.FIRST_SAMPLES)
        for values in inputs:
            self.bases.append(values)
            self._run(values, {})
            if len(self.failed) > most_failures:
                return {}
            if self.budget.work < enough or min(len(head.states.states) for head in self.heads) > _ENOUGH_STATES:
                break
        self._restart()
        while self.bases and not self.budget.expired():
            if len(self.failed) > most_failures or (found := self._next_open()) is None:
                break
            self._advance(*found)
            if self.rounds > _FIRST_ROUNDS * len(self.heads) << self.restarts:
                self._restart()
        return {head.loop.counter: list(head.lemmas) for head in self.heads}

    def _restart(self) -> None:
        """Lemmas that held by chance lead others astray. The states seen meanwhile make for a better start."""
        self.restarts += 1
        for point in self.points:
            point.shown.clear()
        for head in self.heads:
            head.begin(self.hints)

    def _advance(self, point: _Point, claims: dict[Term, Term]) -> None:
        """Shows some claims, learns from the failure of one, or gives it up."""
        self.rounds += 1
        tried = dict(list(claims.items())[: 1 if point.is_hard else None])
        failed, work = next(iter(tried)), limits.CHECK if len(tried) > 1 else limits.LEMMA_CHECK
        try:
            if (model := point.prover.find(*point.givens(), e.not_(e.and_(*tried.values())), work=work)) is None:
                point.shown.update(tried)
                return
            failed = next((key for key, claim in tried.items() if not model(claim)), failed)
            if self._learn_from(model, point, failed, claims[failed]):
                return
        except Undecided:
            if len(tried) > 1:
                point.is_hard = True
                return
        if point.target is None and failed in point.events and self.restarts < _MOST_RESTARTS:
            self._restart()
        elif point.target is None and failed in point.events:
            self._fail(point.events[failed][0], None)
        elif failed in point.open_claims():
            self._give_up(point.lemma(failed))

    def _learn_from(self, model: Model, point: _Point, key: Term, claim: Term) -> bool:
        states = {head: _state(model, head, state) for head, guard, state in point.passed if model(guard)}
        given = self._run_like(model, states)
        if key not in point.open_claims():
            return True
        going = [head.at_head(head.loop.going) for head, _, state in point.passed if state is head.at_head]
        return self._exclude(given, states, features.deciding([claim, *going], model), point.lemma(key))

    def _run_like(self, model: Model, states: dict[Head, Visit]) -> Valuation:
        """Runs a legal input with the model's cells, and gives the input as the model has it."""
        legality = self.legal.legality
        given, fixed = legality.from_model(model, self.bases[self.rounds % len(self.bases)])
        for table, _, row, found in model.cells():
            if isinstance(table, NextRows):
                table.make_empty(given, row, found)
        given = _with_cells(model, given, lambda table: table.name not in legality.tables)
        for (table, at), value in fixed.items():
            given.set(table, (), at, value)
        self.budget.spend(2 * legality.check_work + 30 * sum(map(len, states.values())))
        if (legal := legality.repaired(given, fixed=fixed)) is not None:
            outermost = next((state[:1] for state in reversed(states.values())), ())
            near = {it.loop.counter: states[it][: it.depth + 1] if it in states else outermost for it in self.heads}
            self._run(legal, near)
        return _with_cells(model, self._with_tables(given), lambda table: isinstance(table, NextRows))

    def _exclude(
        self, given: Valuation, states: dict[Head, Visit], deciding: Sequence[Term], parent: Lemma | None
    ) -> bool:
        """Whether one of the loops has got a lemma that its state breaks."""
        causes, offers = set(e.leaves(*deciding)), []
        for head, state in states.items():
            if (found := head.excluding((given, state), deciding, parent)) is not None:
                is_unrelated = causes.isdisjoint([*head.own, *head.loop.results()])
                offers.append((found[0] + _PRICE_IF_UNRELATED * is_unrelated, head, found[1]))
        for _, head, lemma in sorted(offers, key=lambda offer: offer[0])[:1]:
            head.adopt(lemma)
            for other in (other for other in self.heads if other is not head):
                other.copy(lemma)
        return bool(offers)

    def _give_up(self, lemma: Lemma | None) -> None:
        """With those that were learned for its sake. A parent whose proof keeps failing goes the same way."""
        if lemma is not None and lemma.head.lemmas.get(lemma.claim) is lemma:
            lemma.head.give_up(lemma)
            self._forget(lemma)
            if (parent := lemma.parent) is not None and not lemma.is_copy:
                parent.failed_children += 1
                self._give_up(parent if parent.failed_children >= _MOST_FAILURES else None)

    def _forget(self, lemma: Lemma) -> None:
        del lemma.head.lemmas[lemma.claim]
        self.is_stale = True
        for child in [it for head in self.heads for it in head.lemmas.values() if it.parent is lemma]:
            self._forget(child)

    def _next_open(self) -> tuple[_Point, dict[Term, Term]] | None:
        """What was shown with a lemma that is gone is looked at again, once nothing else is left."""
        found = next(((point, claims) for point in self.points if (claims := point.open_claims())), None)
        if found is None and self.is_stale:
            self.is_stale = False
            for point in self.points:
                point.shown.clear()
            return self._next_open()
        return found


def is_never_true(
    items: Sequence[Item], legal: LegalInputs, hints: Hints, inputs: Iterable[Valuation], budget: Budget
) -> bool:
    """Whether the first term of each event is proved false, with learned invariants if it needs any."""
    theory = legal.theory_for(pairwise=True).for_rings
    if cannot_happen(items, Prover(theory, budget.part(1 / 4))):
        return True
    if not can_run(items) or not results(items):
        return False
    guesses = Learner(items, legal, hints, budget.part(0.8)).learn(inputs)
    return cannot_happen(knowing(items, inductive(items, guesses, theory.coarse, budget)), Prover(theory, budget))


def _with_cells(model: Model, values: Valuation, wanted: Callable[[e.Table], bool]) -> Valuation:
    for table, instance, at, value in model.cells():
        if wanted(table):
            values.set(table, instance, at, value)
    return values


def _state(model: Model, head: Head, where: e.Substitution) -> Visit:
    return tuple(model(where(variable)) for variable in head.variables)
