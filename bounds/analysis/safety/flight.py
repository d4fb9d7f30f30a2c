"""The slice that has every start, wait and touch that may race. All proofs about what is in flight share it."""

from __future__ import annotations

from functools import cached_property

from bounds import expr as e
from bounds.analysis.reasons import Fault
from bounds.analysis.safety.batches import Step, batched
from bounds.analysis.safety.hazards import Hazards, Obligation, credits, touches
from bounds.analysis.safety.semaphores import Semaphores
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements, can_run
from bounds.engine.loops.program_slice import LiveSlice
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Event, Item, descendants, summarise
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term, Valuation
from bounds.model.program import Branch, Effect, Marker, Probe, Release, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget


class Flight(LiveSlice):
    """An event's first term is the place of its semaphore. Then comes an amount, or a footprint."""

    def __init__(self, hazards: Hazards, semaphores: Semaphores, budget: Budget) -> None:
        self.hazards, self.semaphores = hazards, semaphores
        self.steps: dict[int, Step] = {}  # by tag
        self._seen: dict[Valuation, dict[int, list[tuple[int, ...]]]] = {}
        statements = sliced(hazards.program.statements, self._probes)
        super().__init__(hazards.subject.legal, statements, budget, limits.INVARIANTS)

    def _probe(self, step: Step, obligation: Obligation, *terms: Term) -> Probe:
        probe = self.hazards.probe(obligation, *terms)
        self.steps[probe.tag] = step
        return probe

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        own, probes = self.semaphores.own, list[Statement]()
        for touch in filter(self.hazards.may_race, touches(effect)):
            kept = touch.semaphore if touch.writes or touch.memory in self.hazards.drained else None
            kept = kept if kept and kept.buffer in own else None
            step = Step("touch", kept and kept.buffer, touch.memory, touch.writes)
            obligation = Obligation(touch.op, Fault("written in flight"))
            place = kept.points.base if kept else e.ZERO
            probes.append(
                Branch(touch.happens, [self._probe(step, obligation, place, *touch.footprint.points.terms)], [])
            )
        for semaphore, amount, _ in credits(effect):
            if semaphore.buffer in own:
                obligation = Obligation(self.semaphores.first_start[semaphore.buffer], Fault("left over"))
                probes.append(self._probe(Step("credit", semaphore.buffer), obligation, semaphore.points.base, amount))
        if isinstance(effect, Wait) and effect.semaphore.buffer in own:
            step, obligation = Step("wait", effect.semaphore.buffer), Obligation(effect.op, Fault("blocks"))
            probes.append(self._probe(step, obligation, effect.semaphore.points.base, effect.amount))
        ended = (
            [effect.buffer]
            if isinstance(effect, Release)
            else own * (isinstance(effect, Marker) and effect.kind == "end")
        )
        for buffer in (buffer for buffer in ended if buffer in own):
            op = self.semaphores.first_start.get(buffer, self.hazards.subject.function.op)
            step = Step("release" if isinstance(effect, Release) else "end", buffer)
            probes.append(self._probe(step, Obligation(op, Fault("left over")), e.ZERO))
        return probes

    @cached_property
    def plain(self) -> list[Item]:
        return batched(solved(summarise(self.statements)), self.steps)

    @cached_property
    def events(self) -> list[tuple[Step, Event]]:
        """Those that can happen."""
        return [(self.steps[item.tag], item) for item in descendants(self.summary) if isinstance(item, Event)]

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(list(as_statements(self.summary, {})) if can_run(self.summary) else self.statements, "call")

    def seen(self, values: Valuation, budget: Budget) -> dict[int, list[tuple[int, ...]]]:
        """By tag, the terms of the events in a run."""
        if values not in self._seen:
            found = self._seen[values] = {}
            self._interpreter.run(
                values, budget, limits.SHORT_STEPS, lambda tag, terms: found.setdefault(tag, []).append(terms)
            )
        return self._seen[values]
