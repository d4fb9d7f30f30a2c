"""What one input does: the bytes that it moves, and the faults that it meets."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from bounds import expr as e
from bounds.analysis.results import Finding, Run, Witness
from bounds.analysis.safety.hazards import IN_BOUNDS, Hazards, Touch, credits, semaphores_of, touches
from bounds.analysis.safety.monitor import Monitor, Seen
from bounds.analysis.subject import Subject
from bounds.engine.execution.interpreter import Call, Execution, Interpreter
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.errors import InputError
from bounds.expr import Term, Valuation
from bounds.model.memory import Footprint
from bounds.model.program import Branch, Copy, Effect, Marker, Probe, Statement, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget

_WORK_PER_STEP = 2  # of the monitor


class Replayer:
    """The whole program, with a call to the monitor for each effect."""

    def __init__(self, hazards: Hazards) -> None:
        self.hazards, self.subject = hazards, hazards.subject
        self.sites: list[Touch] = []
        self.calls: list[Call] = []
        self._last_unwrapped: tuple[Valuation, list[Seen] | None] | None = None
        self.semaphores = list(dict.fromkeys(s.buffer for effect in hazards.effects for s in semaphores_of(effect)))
        self.statements = sliced(hazards.program.statements, self._probes)
        self.interpreter = Interpreter(self.statements, "call", self.calls)

    @cached_property
    def _unwrapped(self) -> Interpreter:
        statements = sliced(self.statements, lambda probe: [probe], change=e.Rewrite(e.unwrapped))
        return Interpreter(statements, "call", self.calls)

    def run(self, values: Valuation, budget: Budget, steps: int, wrapping: bool = True) -> Execution:
        interpreter = self.interpreter if wrapping else self._unwrapped
        done = interpreter.run(values, budget, steps, Monitor(self.sites, self.subject.inputs.names, self.semaphores))
        budget.spend(_WORK_PER_STEP * interpreter.steps)
        return done

    def faults(self, values: Valuation, budget: Budget, steps: int, wrapping: bool = True) -> list[Seen] | None:
        """None unless the run ends."""
        ending, monitor, _ = self.run(values, budget, steps, wrapping)
        return list(monitor.faults.values()) if ending == "finished" else None

    def finding(self, seen: Seen, values: Valuation, witness: Witness, budget: Budget) -> Finding:
        place, program = self.subject.place, self.hazards.program
        fault = seen.fault._replace(wraps=seen.verdict == IN_BOUNDS and self._needs_wrap(seen, values, budget))
        trip = program.iteration(program.counters(seen.op), seen.trip)
        return Finding(seen.verdict, place(seen.op), fault, witness, trip, place(seen.other) if seen.other else None)

    def _needs_wrap(self, seen: Seen, values: Valuation, budget: Budget) -> bool:
        """Whether the fault is gone when the same input runs on unbounded integers."""
        if budget.stopped() or not self._wraps:
            return False
        if self._last_unwrapped is None or self._last_unwrapped[0] is not values:
            self._last_unwrapped, share = (values, None), budget.share(limits.REPLAY)
            with suppress(IndexError):
                self._last_unwrapped = values, self.faults(values, share, limits.FAULT_STEPS, wrapping=False)
        others = self._last_unwrapped[1]
        return others is not None and all(other.likeness != seen.likeness for other in others)

    @cached_property
    def _wraps(self) -> bool:
        return any(part.op == "wrap" for part in e.walk(t for s in flatten(self.statements) for t in terms_of(s)))

    def _key(self, semaphore: Footprint) -> Term:
        return semaphore.points.base * len(self.semaphores) + self.semaphores.index(semaphore.buffer)

    def _call(self, method: Callable[..., None], given: object, *values: Term | tuple[Term, ...]) -> Probe:
        groups = tuple(len(each) if isinstance(each, tuple) else None for each in values)
        self.calls.append(Call(method, () if given is None else (given,), groups))
        flat = [term for each in values for term in (each if isinstance(each, tuple) else (each,))]
        return Probe(len(self.calls) - 1, tuple(flat))

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        if isinstance(effect, Marker):
            return [self._call(Monitor.end, None)] if effect.kind == "end" else []
        assert not isinstance(effect, Probe)
        hazards, trip, call = self.hazards, self.hazards.program.counters(effect.op), self._call
        certain = (each for each in hazards.requirements(effect) if each.certain)
        probes: list[Statement] = [Branch(e.not_(r.condition), [call(Monitor.unmet, r, trip)], []) for r in certain]
        held: list[Statement] = []
        visible = [touch for touch in touches(effect) if touch.footprint.exact and not touch.memory.anywhere]
        for touch in (touch for touch in visible if hazards.may_race(touch) or hazards.is_shared_write(touch)):
            site, points, (start, last) = len(self.sites), touch.footprint.points, touch.footprint.points.span()
            self.sites.append(touch)
            where = start, last + 1, points.terms[1:] if points.steps[1:] else ()
            now: list[Statement] = [call(Monitor.touch, site, *where, trip)] if hazards.may_race(touch) else []
            now += [call(Monitor.share, site, *where, hazards.point, trip)] if hazards.is_shared_write(touch) else []
            probes.append(Branch(happens := e.and_(touch.happens, points.occupied), now, []))
            if touch.semaphore and hazards.may_race(touch) and (touch.writes or touch.memory in hazards.drained):
                held.append(Branch(happens, [call(Monitor.hold, site, *where, self._key(touch.semaphore))], []))
        held += [call(Monitor.credit, effect.op, self._key(semaphore), n, trip) for semaphore, n in credits(effect)]
        if isinstance(effect, Wait):
            held.append(call(Monitor.wait, effect.op, self._key(effect.semaphore), effect.amount, trip))
        if isinstance(effect, Copy):
            held.append(call(Monitor.moved, effect.window, effect.size))
        return [*probes, *held]


def run(subject: Subject, data: dict[str, Any], budget: Budget) -> Run:
    replayer = Replayer(Hazards(subject))
    values = subject.legal_input(data)
    program = replayer.hazards.program
    ending, monitor, broken = replayer.run(values, budget, limits.MOST_STEPS)
    if broken is not None:
        raise InputError(f"the input breaks {broken.reason}", subject.function.module.source.name, broken.line)
    if ending == "cut":
        if not budget.stopped():
            raise InputError(f"the run is longer than the limit of {limits.MOST_STEPS:,} steps")
        return Run(subject.unit, None, None, (), (*subject.notes(program), "the run was stopped before its end"))
    guessed, unmodelled = subject.legal.approximated(replayer.statements), program.windows.unmodelled
    hidden = bool(program.opaque) or any(op.regions for op in guessed)
    faults = [] if hidden else list(monitor.faults.values())  # an op without a model may be what prevents them
    witness = subject.witness(values) if faults else {}
    findings = tuple(replayer.finding(fault, values, witness, budget) for fault in faults)
    notes = (*subject.notes(program), *filter(None, [unmodelled]))
    notes += tuple(f"what {op.name} on line {op.line} does is over-approximated" for op in guessed[:1])
    notes += tuple(f"line {op.line}: not checked for races, as it has too many pieces" for op in monitor.unchecked)
    notes += ("faults are not reported, since an op has no model",) if hidden else ()
    explicit, pipeline = monitor.bytes
    return Run(subject.unit, None if hidden else explicit, None if unmodelled else pipeline, findings, notes)
