"""The objectives of `check`: whether any run shows a fault, and whether any probe can see its first term true."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from bounds import expr as e
from bounds.analysis.slices.pairs import Pairs
from bounds.engine.bracket import Bracket, Kind, Objective, Score
from bounds.engine.inputs.tables import Approximation
from bounds.engine.learning.heads import Hints
from bounds.engine.learning.lemmas import Learner
from bounds.engine.loops.invariants import Guesses, inductive, knowing
from bounds.engine.loops.long_runs import can_run
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.pruning import only_events, without_dead_state
from bounds.engine.loops.summary import Event, Item, LoopSummary, events, known_after, reaching, results
from bounds.expr import INF, Limit, Term, Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_MOST_REPLAYED = 3  # models of open obligations, from one summary
Shows = Callable[[Valuation, Budget], int]  # how many of the faults that are sought a run shows


class Faults(Objective):
    """Only runs can show these. A run does not see every fault, so none proves anything."""

    kind: Kind = "faults"

    def __init__(self, part: ProgramSlice, replayed: list[Statement], shows: Shows) -> None:
        super().__init__(part)
        self.statements, self._shows = replayed, shows

    def approximated(self) -> list[Approximation]:
        return []  # each fault is held to the values that it rests on, before it is shown

    def score(self, values: Valuation, budget: Budget) -> Score:
        return Score(self._shows(values, budget))


class CleanRuns(Objective):
    """Whether any run of a slice shows a fault, where its runs see every one. If they are few, they are the proof."""

    kind: Kind = "runs"

    def __init__(self, part: ProgramSlice, is_clean: Callable[[Valuation, Budget], bool]) -> None:
        super().__init__(part)
        self._is_clean = is_clean

    def score(self, values: Valuation, budget: Budget) -> Score:
        return Score(0, 0 if self._is_clean(values, budget) else INF)


class Obligations(Faults):
    """`open` lists the events that are not proved safe.

    `examples` are legal inputs to learn from, and `hints` are terms that invariants may need.
    """

    kind, completes_at_once, is_abstracted = "safety", True, True

    def __init__(
        self,
        part: ProgramSlice,
        replayed: list[Statement],
        shows: Shows,
        examples: Callable[[Budget], Iterable[Valuation]],
        hints: Callable[[Budget], Hints] = lambda budget: Hints(),
    ) -> None:
        super().__init__(part, replayed, shows)
        self.examples, self.hints = examples, hints
        self.open = self._events(part.plain)
        self.lemmas: Guesses = {}
        self.theory = self.legal.theory_for(pairwise=True).for_rings

    def strengthen(self, bracket: Bracket, budget: Budget) -> bool:
        tags = {event.tag for event in self.open}
        items = without_dead_state(only_events(self.items, tags))
        if not can_run(items) or not results(items):
            return False
        learner = Learner(items, self.legal, self.hints(budget), budget.part(0.8))
        guesses = learner.learn(self.examples(budget))
        for faulty in filter(None, learner.failed.values()):
            cells = {name: it for name, it in faulty.cells.items() if name in self.legal.inputs.tables}
            bracket.search.offer(Valuation(cells, faulty.instances), budget)
            return False
        self.lemmas = inductive(items, guesses, self.theory.coarse, budget)
        self.items = self.part.summary = knowing(self.items, self.lemmas)
        return any(self.lemmas.values())

    def _events(self, items: Sequence[Item]) -> list[Event]:
        return [event for _, event in events(items) if event.terms[0] is not e.FALSE]

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        if items is self.part.summary_so_far:
            self.open = []
            self._each(bracket, items, Prover(self.theory, budget))
            return int(bool(self.open))
        tags = {event.tag for event in self.open}
        bad = reaching(items, {id(each): e.truth(each.terms[0]) for each in self._events(items) if each.tag in tags})
        return bracket.maximum(e.ONE, Prover(self.legal.theory_for(pairwise=True, unrolled=True), budget), bad)

    def _each(self, bracket: Bracket, items: Sequence[Item], prover: Prover) -> None:
        """Each event by itself, in its context. Equal questions are asked once."""
        safe, work = dict[Term, bool](), limits.MODEL if self.lemmas else limits.OBLIGATION
        for item in items:
            if isinstance(item, LoopSummary):
                self._each(bracket, item.body, prover.fork(*item.inside()))
            elif isinstance(item, Event):
                bad = e.and_(item.guard, item.terms[0])
                if bad not in safe and (len(self.open) < _MOST_REPLAYED or bracket.reached):
                    safe[bad] = bracket.maximum(e.ONE, prover, bad, work=work) <= 0
                elif bad not in safe:
                    safe[bad] = prover.proves(e.FALSE, bad, work=work)
                self.open += [] if safe[bad] else [item]
            prover.add(known_after(item))


class SeenPair(Faults):
    """Whether there is any pair, where each would be a fault."""

    kind, completes_at_once = "pair", True

    def __init__(self, pairs: Pairs, replayed: list[Statement], shows: Shows) -> None:
        super().__init__(pairs.part, replayed, shows)
        self.pairs = pairs

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        pairing = self.pairs.pairing(items)
        return bracket.maximum(e.ONE, Prover(pairing.theory, budget, pairing.conditions))
