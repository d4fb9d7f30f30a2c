"""The slice that has every start, wait and touch that may race. All proofs about what is in flight share it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.hazards import Hazards, Obligation, credits, role, touches
from bounds.analysis.reasons import Fault
from bounds.analysis.safety.batches import Step, batched, with_whole_loops
from bounds.analysis.safety.semaphores import Semaphores
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.learning.learned_slice import Examples, LearnedSlice
from bounds.engine.loops.long_runs import as_statements, can_run
from bounds.engine.loops.summary import Event, Item, descendants, events
from bounds.engine.loops.unrolling import without_single_trips
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term, Valuation
from bounds.model.program import Branch, Effect, Marker, Probe, Release, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover


class Sighting(NamedTuple):
    trips: tuple[int, ...]  # of the loops around an event
    terms: tuple[int, ...]


class Flight(LearnedSlice):
    """An event's first term is the place of its semaphore. Then comes an amount, or a footprint."""

    def __init__(self, hazards: Hazards, semaphores: Semaphores, examples: Examples, budget: Budget) -> None:
        self.hazards, self.semaphores = hazards, semaphores
        self.steps: dict[int, Step] = {}  # by tag
        self._seen: dict[Valuation, dict[int, list[Sighting]]] = {}
        statements = sliced(hazards.program.statements, self._probes)
        super().__init__(hazards.subject.legal, statements, examples, budget)

    def _probe(self, step: Step, obligation: Obligation, *terms: Term) -> Probe:
        probe = self.hazards.probe(obligation, *terms)
        self.steps[probe.tag] = step
        return probe

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        own, name, probes = self.semaphores.own, self.hazards.subject.name, list[Statement]()
        for touch in (it for it in touches(effect) if self.hazards.may_race(it) and not self.semaphores.is_joint(it)):
            kept = touch.semaphore if touch.writes or touch.memory in self.hazards.drained else None
            kept = kept if kept and kept.buffer in own else None
            step = Step("touch", kept and kept.buffer, touch.memory, touch.writes)
            obligation = Obligation(
                touch.op, Fault("written in flight", name(touch.memory.name), role(touch), touch.writes)
            )
            place = kept.points.base if kept else e.ZERO
            probes.append(
                Branch(touch.happens, [self._probe(step, obligation, place, *touch.footprint.points.terms)], [])
            )
        for semaphore, amount, _ in credits(effect):
            if semaphore.buffer in own:
                obligation = Obligation(
                    self.semaphores.first_start[semaphore.buffer], Fault("left over", name(semaphore.buffer.name))
                )
                probes.append(self._probe(Step("credit", semaphore.buffer), obligation, semaphore.points.base, amount))
        if isinstance(effect, Wait) and effect.semaphore.buffer in own:
            step, obligation = (
                Step("wait", effect.semaphore.buffer),
                Obligation(effect.op, Fault("blocks", name(effect.semaphore.buffer.name))),
            )
            probes.append(self._probe(step, obligation, effect.semaphore.points.base, effect.amount))
        ended = (
            [effect.buffer]
            if isinstance(effect, Release)
            else own * (isinstance(effect, Marker) and effect.kind == "end")
        )
        for buffer in (buffer for buffer in ended if buffer in own):
            op = self.semaphores.first_start.get(buffer, self.hazards.subject.function.op)
            step = Step("release" if isinstance(effect, Release) else "end", buffer)
            probes.append(self._probe(step, Obligation(op, Fault("left over", name(buffer.name))), e.ZERO))
        return probes

    def prepared(self, items: list[Item]) -> list[Item]:
        return batched(items, self.steps)

    @cached_property
    def summary(self) -> list[Item]:
        items = self.simpler(lambda tag: True, self.budget.share(limits.SPECULATION)) or super().summary
        prover = Prover(self.legal.theory.coarse, self.budget.part(1 / 8))
        return with_whole_loops(without_single_trips(items, prover.fork()), self.steps, prover)

    @cached_property
    def events(self) -> list[tuple[Step, Event]]:
        """Those that can happen."""
        return [(self.steps[item.tag], item) for item in descendants(self.summary) if isinstance(item, Event)]

    @cached_property
    def _interpreter(self) -> tuple[Interpreter, dict[int, int]]:
        """With the number of counters that each tag's probe has before its terms."""
        if not can_run(self.summary):
            return Interpreter(self.statements, "call"), {}
        counters = {it.tag: [loop.counter for loop in place.around] for place, it in events(self.summary)}
        statements = as_statements(self.summary, {}, lambda it: Probe(it.tag, (*counters[it.tag], *it.terms)))
        return Interpreter(list(statements), "call"), {tag: len(each) for tag, each in counters.items()}

    def seen(self, values: Valuation, budget: Budget) -> dict[int, list[Sighting]]:
        """By tag, the events of a run."""
        if values not in self._seen:
            (interpreter, depths), found = self._interpreter, self._seen.setdefault(values, {})

            def record(tag: int, row: tuple[int, ...]) -> None:
                found.setdefault(tag, []).append(Sighting(row[: depths.get(tag, 0)], row[depths.get(tag, 0) :]))

            interpreter.run(values, budget, limits.SHORT_STEPS, record)
        return self._seen[values]
