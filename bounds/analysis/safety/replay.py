"""What one input does: the bytes that it moves, and the faults that it meets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from bounds import expr as e
from bounds.analysis.results import Finding, Run, Witness
from bounds.analysis.safety.hazards import IN_BOUNDS, Hazards, Requirement, Touch, credits, touches
from bounds.analysis.safety.monitor import Fault, Monitor
from bounds.analysis.subject import Subject
from bounds.engine.execution.interpreter import MOST_STEPS, Broken, Interpreter, TooLong
from bounds.engine.inputs.repair import FactCheck, clamped
from bounds.engine.inputs.tables import describe
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.errors import InputError
from bounds.expr import Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.memory import Footprint
from bounds.model.program import Copy, Effect, Marker, Probe, Statement, Wait
from bounds.solve.budget import Budget

_UNWRAPPED_STEPS = 1_000_000
Emitter = Callable[[Code, Sequence[Term]], None]


class Replayer:
    """The whole program, with a call to the monitor for each effect. A probe's tag writes its code."""

    def __init__(self, hazards: Hazards) -> None:
        self.hazards, self.subject = hazards, hazards.subject
        self.sites: list[Touch] = []
        self._last_unwrapped: tuple[Valuation, list[Fault] | None] | None = None
        used = [semaphore for effect in hazards.effects for semaphore, _ in credits(effect)]
        used += [effect.semaphore for effect in hazards.effects if isinstance(effect, Wait)]
        self.semaphores = list(dict.fromkeys(semaphore.buffer for semaphore in used))
        self.statements = sliced(hazards.program.statements, self._probes)
        self.interpreter = self._interpreter(self.statements)

    @staticmethod
    def _interpreter(statements: list[Statement]) -> Interpreter:
        return Interpreter(statements, lambda code, probe: probe.tag(code, probe.terms))

    @cached_property
    def _unwrapped(self) -> Interpreter:
        return self._interpreter(sliced(self.statements, lambda probe: [probe], change=e.Rewrite(e.unwrapped)))

    def run(self, values: Valuation, limit: int, budget: Budget, interpreter: Interpreter | None = None) -> Monitor:
        monitor = Monitor(self.sites, self.subject.inputs.names, self.semaphores)
        (interpreter or self.interpreter).run(values, monitor, limit, budget)
        return monitor

    def finding(self, fault: Fault, values: Valuation, witness: Witness, budget: Budget) -> Finding:
        subject, message = self.subject, fault.message
        if fault.kind == IN_BOUNDS and self._needs_wrap(fault, values, budget):
            message += ", because 32-bit arithmetic wraps around"
        trip = self.hazards.program.iteration(self.hazards.program.counters(fault.op), fault.trip)
        return Finding(
            fault.kind,
            subject.place(fault.op),
            message,
            witness,
            trip,
            subject.place(fault.other) if fault.other else None,
        )

    def _needs_wrap(self, fault: Fault, values: Valuation, budget: Budget) -> bool:
        """Whether the fault is gone when the same input runs on unbounded integers."""
        if budget.stopped() or not self._wraps:
            return False
        if self._last_unwrapped is None or self._last_unwrapped[0] is not values:
            try:
                self._last_unwrapped = (
                    values,
                    list(self.run(values, _UNWRAPPED_STEPS, budget, self._unwrapped).faults.values()),
                )
            except (Broken, TooLong, IndexError):
                self._last_unwrapped = values, None
        faults = self._last_unwrapped[1]
        return faults is not None and all(other[:3] != fault[:3] for other in faults)

    @cached_property
    def _wraps(self) -> bool:
        return any(part.op == "wrap" for part in e.walk(t for s in flatten(self.statements) for t in terms_of(s)))

    def _key(self, semaphore: Footprint) -> Term:
        return semaphore.points.base * len(self.semaphores) + self.semaphores.index(semaphore.buffer)

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        if isinstance(effect, Marker):
            return [Probe(lambda code, _: code.line("state.end()"), ())] if effect.kind == "end" else []
        assert not isinstance(effect, Probe)
        hazards, trip = self.hazards, self.hazards.program.counters(effect.op)
        probes: list[Statement] = [
            Probe(_require(r), (r.condition, *trip)) for r in hazards.requirements(effect) if r.certain
        ]
        visible = [touch for touch in touches(effect) if touch.footprint.exact and not touch.memory.anywhere]
        held: list[Statement] = []
        for touch in (touch for touch in visible if hazards.may_race(touch) or hazards.is_shared_write(touch)):
            self.sites.append(touch)
            site = len(self.sites) - 1
            if hazards.may_race(touch):
                probes.append(_call("write" if touch.writes else "read", site, touch, [trip]))
                if touch.semaphore is not None and (touch.writes or touch.memory in hazards.drained):
                    held.append(_call("hold", site, touch, [self._key(touch.semaphore)]))
            if hazards.is_shared_write(touch):
                probes.append(_call("share", site, touch, [hazards.point, trip]))
        for semaphore, amount in credits(effect):
            held.append(Probe(_credit(effect.op), (self._key(semaphore), amount, *trip)))
        if isinstance(effect, Wait):
            held.append(Probe(_wait(effect.op), (self._key(effect.semaphore), effect.amount, *trip)))
        if isinstance(effect, Copy):
            part = int(effect.window)
            held.append(
                Probe(lambda code, terms: code.line(f"state.bytes[{part}] += {code.value(terms[0])}"), (effect.size,))
            )
        return [*probes, *held]


def _tuple(code: Code, terms: Sequence[Term]) -> str:
    return f"({''.join(code.value(term) + ', ' for term in terms)})"


def _require(requirement: Requirement) -> Emitter:
    return lambda code, terms: code.line(
        f"if not {code.value(terms[0])}: state.unmet({code.hold(requirement)}, {_tuple(code, terms[1:])})"
    )


def _credit(op: Any) -> Emitter:
    def emit(code: Code, terms: Sequence[Term]) -> None:
        key, amount = code.value(terms[0]), code.value(terms[1])
        update = f"state.levels[{key}] = state.levels.get({key}, 0) + {amount}"
        code.line(f"if {amount}: {update}; state.starts[{key}] = {code.hold(op)}, {_tuple(code, terms[2:])}")

    return emit


def _wait(op: Any) -> Emitter:
    return lambda code, terms: code.line(
        f"state.wait({code.hold(op)}, {code.value(terms[0])}, {code.value(terms[1])}, {_tuple(code, terms[2:])})"
    )


def _call(method: str, site: int, touch: Touch, extras: Sequence[Term | tuple[Term, ...]]) -> Probe:
    """A call of the monitor with a footprint's ends and steps, and then `extras`."""
    footprint = touch.footprint
    start, last = footprint.points.span()
    arguments = [start, last + 1, footprint.points.terms[1:] if len(footprint.points.steps) > 1 else (), *extras]

    def emit(code: Code, terms: Sequence[Term]) -> None:
        rest, texts = list(terms[1:]), []
        for argument in arguments:
            width = len(argument) if isinstance(argument, tuple) else 1
            texts.append(_tuple(code, rest[:width]) if isinstance(argument, tuple) else code.value(rest[0]))
            del rest[:width]
        code.line(f"if {code.value(terms[0])}: state.{method}({site}, {', '.join(texts)})")

    flat = [term for argument in arguments for term in (argument if isinstance(argument, tuple) else (argument,))]
    return Probe(emit, (e.and_(touch.happens, footprint.points.occupied), *flat))


def legal_input(subject: Subject, data: dict[str, Any]) -> Valuation:
    """The input, with what it leaves out filled in. It is an error if it breaks an assumption."""
    inputs = subject.inputs
    values = subject.valuation(data)
    for table in (table for table in inputs.tables.values() if table.name not in values.cells):
        if (
            table.name not in inputs.entry
            or (table.lows or [table.lo]) == (table.highs or [table.hi])
            or inputs.setup.default_sld_value is not None
        ):
            values.cells[table.name] = clamped(table, [0] * table.size)
        elif table.lows is not None and table.highs is not None:
            values.cells[table.name] = [int(lo) if lo == hi else 0 for lo, hi in zip(table.lows, table.highs)]
    for fact in inputs.stated:
        if inputs.is_entry_fact(fact.condition) and not (holds := FactCheck(fact.condition)(values)):
            problem = "the input breaks" if holds is False else "there are too many cases to check the input against"
            raise InputError(f"{problem} the assumption {describe(fact.source)}")
    for table in inputs.tables.values():
        for cells in (values.of(table), *values.instances.get(table.name, {}).values()):
            if cells != clamped(table, cells):
                raise InputError(f"the input's {subject.name(table.name)} is outside the range that is assumed for it")
    return values


def run(subject: Subject, data: dict[str, Any], budget: Budget) -> Run:
    replayer = Replayer(Hazards(subject))
    values = legal_input(subject, data)
    program = replayer.hazards.program
    try:
        monitor = replayer.run(values, MOST_STEPS, budget)
    except Broken as broken:
        raise InputError(
            f"the input breaks {broken.assumption.reason}", subject.function.module.source.name, broken.assumption.line
        ) from None
    except TooLong:
        if not budget.stopped():
            raise InputError(f"the run is longer than the limit of {MOST_STEPS:,} steps") from None
        return Run(subject.unit, None, None, (), (*subject.notes(program), "the run was stopped before its end"))
    hidden = bool(program.opaque) or any(op.regions for op in subject.inputs.approximated.values())
    faults = [] if hidden else list(monitor.faults.values())  # an op without a model may be what prevents them
    witness = subject.witness(values) if faults else {}
    findings = tuple(replayer.finding(fault, values, witness, budget) for fault in faults)
    unmodelled = program.windows.unmodelled
    notes = (*subject.notes(program), *([unmodelled] if unmodelled else []))
    notes += (subject.unfollowed,) if subject.unfollowed else ()
    notes += ("faults are not reported, since an op has no model",) if hidden else ()
    return Run(
        subject.unit,
        None if hidden else monitor.bytes[0],
        None if unmodelled else monitor.bytes[1],
        findings,
        notes,
    )
