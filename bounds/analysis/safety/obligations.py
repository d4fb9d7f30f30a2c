"""Proving that probes never see their first term true, or finding inputs on which they do."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.extremes import reaching
from bounds.engine.loops.invariants import Guesser, refined
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Event, Item, LoopSummary, descendants, known_after, loops, summarise
from bounds.engine.loops.unrolling import unrolled
from bounds.expr import Term, Valuation
from bounds.model.program import Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided

_SHORT, _LONG = 4000, 60_000  # terms of an unrolled program
_FEW_TRIPS = (1, 3)
_MOST_MODELS = 3
Replay = Callable[[Valuation, Budget], bool]  # whether the interpreter shows a fault on the input


class Obligations:
    """`open` lists the events that are not proved safe. `wanted` tells by its tag whether an event is to be proved."""

    def __init__(
        self,
        legal: LegalInputs,
        statements: list[Statement],
        replay: Replay,
        guessers: Sequence[Guesser] = (),
        wanted: Callable[[Event], bool] = lambda event: True,
    ) -> None:
        self.legal, self.replay, self.guessers, self.wanted = legal, replay, guessers, wanted
        self.items = solved(summarise(statements))
        self.open = self._events(self.items)
        self.refuted = False
        self.theory = Theory(legal.inputs.facts, pairwise=True)

    def _events(self, items: Sequence[Item]) -> list[Event]:
        return [
            item
            for item in descendants(items)
            if isinstance(item, Event) and item.terms[0] is not e.FALSE and self.wanted(item)
        ]

    def _settled(self, budget: Budget) -> bool:
        return self.refuted or not self.open or budget.expired()

    def decide(self, budget: Budget) -> None:
        whole = budget.work
        if not self._settled(budget) and loops(self.items):
            self._unroll(_SHORT, budget.share(min(whole / 8, SECOND)))
        if not self._settled(budget):
            budget.report("proving with invariants")
            self.items = refined(self.items, self.legal.theory, budget.share(whole / 2), self.guessers)
            self.open = []
            self._prove(self.items, Prover(self.theory, budget.share(budget.work / 2)))
        for trips in (*_FEW_TRIPS, None) if loops(self.items) else ():
            if not self._settled(budget):
                budget.report("unrolling")
                self._unroll(
                    _LONG, budget.share(budget.work * 0.6 if trips is None else min(budget.work / 4, 2 * SECOND)), trips
                )

    def _prove(self, items: Sequence[Item], prover: Prover) -> None:
        """Each event by itself, in its context. Equal questions are asked once."""
        answers: dict[Term, bool] = {}
        for item in items:
            if isinstance(item, LoopSummary):
                self._prove(item.body, prover.fork(*item.inside()))
            elif isinstance(item, Event) and self.wanted(item):
                bad = e.and_(item.guard, item.terms[0])
                if bad not in answers:
                    answers[bad] = not self.refuted and self._impossible(
                        bad, prover, SECOND / 2, tries=int(len(self.open) < _MOST_MODELS)
                    )
                self.open += [] if answers[bad] else [item]
            prover.add(known_after(item))

    def _unroll(self, limit: int, budget: Budget, most_trips: int | None = None) -> None:
        flat = unrolled(self.items, self.legal.theory, budget, limit, e.INF if most_trips is None else most_trips)
        if flat is None:
            return
        tags = {id(event.tag) for event in self.open}
        bad = reaching(
            flat, {id(event): e.truth(event.terms[0]) for event in self._events(flat) if id(event.tag) in tags}
        )
        prover = Prover(Theory(self.legal.inputs.facts, pairwise=True, widest=4096), budget)
        if self._impossible(bad, prover, budget.work, tries=1) and most_trips is None:
            self.open = []

    def _impossible(self, bad: Term, prover: Prover, work: float, tries: int) -> bool:
        try:
            model = prover.find(bad, work=work)
            if model is not None and tries:
                self._try(model, [*prover.conditions, bad], prover.budget)
        except Undecided:
            return False
        return model is None

    def _try(self, model: Model, conditions: list[Term], budget: Budget) -> None:
        legality, start = self.legal.legality, self.legal.start()
        values = legality.completed(model, start) or legality.solution(conditions, start, budget.share(budget.work / 2))
        self.refuted = values is not None and self.replay(values, budget)
