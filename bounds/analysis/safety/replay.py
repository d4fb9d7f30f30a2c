"""The whole program with a call to the monitor for each effect, and which of the faults that it sees are real."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property

from bounds import expr as e
from bounds.analysis.hazards import APART, Hazards, Touch, credits, semaphores_of, touches
from bounds.analysis.safety.meeting.events import Tally
from bounds.analysis.safety.meeting_faults import MeetingJudge
from bounds.analysis.safety.monitor import Aspect, Concern, Monitor, Seen
from bounds.analysis.safety.semaphores import Semaphores
from bounds.engine.execution.interpreter import Call, Execution, Interpreter
from bounds.engine.inputs.tables import Approximation
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.expr import Term, Valuation
from bounds.model import cores
from bounds.model.memory import Footprint
from bounds.model.program import Barrier, Branch, Copy, Effect, Marker, Probe, Release, Statement, Visit, Wait
from bounds.solve import limits
from bounds.solve.budget import Budget

_WORK_PER_STEP = 2  # of the monitor
# What else a run must follow to tell each aspect.
_NEEDS: dict[Aspect, tuple[Aspect, ...]] = {"flight": ("semaphores",), "cores": ("semaphores", "meeting")}


class Replayer:
    """`statements` has the calls whose faults are certain. `real` names approximated values that an input gives."""

    def __init__(self, hazards: Hazards, real: Collection[str] = ()) -> None:
        self.hazards, self.subject, self.real = hazards, hazards.subject, real
        self.followed = Semaphores(hazards)
        self.sites: list[Touch] = []
        self.calls: list[Call] = []
        self.concerns: list[Concern | None] = []  # of each call
        self._doubtful: set[int] = set()  # calls that may report what does not happen
        self._last_unwrapped: tuple[Valuation, list[Seen] | None] | None = None
        self.semaphores = list(dict.fromkeys(s.buffer for effect in hazards.effects for s in semaphores_of(effect)))
        self._all = sliced(hazards.program.statements, self._probes)
        self.statements = self._only(lambda tag: tag not in self._doubtful) if self._doubtful else self._all
        self.interpreter = Interpreter(self.statements, "call", self.calls)
        self.aspects = {concern[0] for concern in self.concerns if concern}
        self.aspects |= {"cores"} if self.followed.needs_entry else set()

    def is_global(self, tally: Tally) -> bool:
        return isinstance(tally[1], int) and self.semaphores[tally[1] % len(self.semaphores)].shared

    def _only(self, kept: Callable[[int], bool]) -> list[Statement]:
        return sliced(self._all, lambda probe: [probe] * (isinstance(probe, Probe) and kept(probe.tag)))

    def thorough(self, aspect: Aspect) -> list[Statement]:
        """A slice whose runs show every fault of one aspect, and perhaps some more."""
        wanted = {aspect, *_NEEDS.get(aspect, ())}
        counts = self.followed.is_contested if aspect == "cores" else self.hazards.may_race
        held = {site.semaphore.buffer for site in self.sites if site.semaphore and counts(site)}

        def kept(tag: int) -> bool:
            concern, (_, given, _) = self.concerns[tag], self.calls[tag]
            if concern is None:
                return self.calls[tag].function is Monitor.end
            if concern[0] == "semaphores" and aspect in _NEEDS:
                return concern[1] in held
            is_semaphore = concern[0] == "bounds" and given[0].fault.party == "semaphore"  # type: ignore[attr-defined]
            return concern[0] in wanted or (is_semaphore and not wanted.isdisjoint(("semaphores", "meeting")))

        return self._only(kept)

    def run(self, values: Valuation, budget: Budget, steps: int, interpreter: Interpreter | None = None) -> Execution:
        interpreter = interpreter or self.interpreter
        done = interpreter.run(values, budget, steps, Monitor(self.hazards, self.sites, self.semaphores))
        budget.spend(_WORK_PER_STEP * interpreter.steps)
        if done.ending == "finished":
            budget.spend(_WORK_PER_STEP * MeetingJudge(done.state, self.followed, self.is_global).judged())
        return done

    def faults(
        self, values: Valuation, budget: Budget, steps: int, interpreter: Interpreter | None = None
    ) -> list[Seen] | None:
        """None unless the run ends. Those that something without a model could prevent are left out."""
        ending, monitor, _ = self.run(values, budget, steps, interpreter)
        return self.unprevented(monitor) if ending == "finished" else None

    def unprevented(self, monitor: Monitor) -> list[Seen]:
        hiding = self.hazards.program.hiding
        return [seen for seen in monitor.faults.values() if not hiding(seen.verdict, prevents=True)]

    @cached_property
    def resting(self) -> dict[Concern | None, Approximation]:
        """An approximated value that decides the calls of each concern, where one does. None is for the bytes."""
        found = self.subject.legal.resting_on(self.statements, self.real)
        return {self.concerns[tag]: value for tag, value in sorted(found.items(), reverse=True)}

    def rests_on(self, seen: Seen) -> Approximation | None:
        """A value for whose sake the fault may not be real."""
        aspect = seen.concern[0]
        concerns: list[Concern] = [seen.concern, (aspect, seen.other or seen.concern[1])]
        if self.resting and aspect in _NEEDS:
            held = (site.semaphore for site in self.sites if site.op in (seen.op, seen.other) and site.semaphore)
            concerns += [("semaphores", semaphore.buffer) for semaphore in held]
            concerns += [("meeting", None)] * (aspect == "cores")
        return next((self.resting[concern] for concern in concerns if concern in self.resting), None)

    @cached_property
    def _unwrapped(self) -> Interpreter | None:
        if not any(part.op == "wrap" for part in e.walk(t for s in flatten(self.statements) for t in terms_of(s))):
            return None
        statements = sliced(self.statements, lambda probe: [probe], change=e.Rewrite(e.unwrapped))
        return Interpreter(statements, "call", self.calls)

    def needs_wrap(self, seen: Seen, values: Valuation, budget: Budget) -> bool:
        """Whether the fault is gone when the same input runs on unbounded integers."""
        if budget.stopped() or self._unwrapped is None:
            return False
        if self._last_unwrapped is None or self._last_unwrapped[0] is not values:
            self._last_unwrapped, share = (values, None), budget.share(limits.REPLAY)
            with suppress(IndexError):
                self._last_unwrapped = values, self.faults(values, share, limits.FAULT_STEPS, self._unwrapped)
        others = self._last_unwrapped[1]
        return others is not None and all(other.likeness != seen.likeness for other in others)

    def _key(self, semaphore: Footprint) -> Term:
        return semaphore.points.base * len(self.semaphores) + self.semaphores.index(semaphore.buffer)

    def _call(
        self,
        concern: Concern | None,
        method: Callable[..., None],
        given: object,
        *values: Term | tuple[Term, ...],
        certain: bool = True,
    ) -> Probe:
        groups = tuple(len(each) if isinstance(each, tuple) else None for each in values)
        self._doubtful |= set() if certain else {len(self.calls)}
        self.calls.append(Call(method, () if given is None else (given,), groups))
        self.concerns.append(concern)
        flat = [term for each in values for term in (each if isinstance(each, tuple) else (each,))]
        return Probe(len(self.calls) - 1, tuple(flat))

    def _probes(self, effect: Effect | Probe) -> list[Statement]:
        hazards, call = self.hazards, self._call
        party = e.ZERO if hazards.party is None else hazards.party
        if isinstance(effect, Marker):
            return [call(None, Monitor.end, None, party)] if effect.kind == "end" else []
        assert not isinstance(effect, Probe)
        op, trip = effect.op, hazards.program.counters(effect.op)
        probes: list[Statement] = [
            Branch(e.not_(it.condition), [call(("bounds", op), Monitor.unmet, it, trip, certain=it.certain)], [])
            for it in hazards.requirements(effect)
        ]
        checks = [statements for touch in touches(effect) for statements in self._touching(effect, touch, party, trip)]
        probes += [*checks[::2], *checks[1::2]]  # the ends of one DMA do not race with each other
        for semaphore, amount, remote in credits(effect):
            if semaphore.buffer in self.followed.joint:
                target = party if remote is None or remote.number is None else remote.number
                event = party, target, self._key(semaphore), amount, trip
                probes.append(call(("meeting", None), Monitor.signal_core, op, *event))
            else:
                concern: Concern = "semaphores", semaphore.buffer
                probes.append(call(concern, Monitor.credit, op, self._key(semaphore), amount, trip))
        if isinstance(effect, Wait):
            buffer, wait = effect.semaphore.buffer, (self._key(effect.semaphore), effect.amount, trip)
            if buffer in self.followed.joint:
                probes.append(call(("meeting", None), Monitor.await_cores, op, party, *wait))
            else:
                probes.append(call(("semaphores", buffer), Monitor.wait, op, *wait))
        elif isinstance(effect, Barrier) and hazards.party is not None:
            number = (*effect.number, hazards.device) if hazards.program.chips else effect.number
            probes.append(call(("meeting", None), Monitor.barrier, effect, party, number, trip))
        elif isinstance(effect, Release) and effect.buffer in self.followed.joint:
            probes.append(call(("meeting", None), Monitor.leave, effect.buffer, party))
        elif isinstance(effect, Release) and effect.buffer in self.semaphores:
            probes.append(call(("semaphores", effect.buffer), Monitor.release, effect.buffer))
        elif isinstance(effect, Visit):
            entry = call(("revisits", op), Monitor.enter, effect, effect.block, trip, certain=effect.certain)
            probes.append(Branch(effect.enters, [entry], []))
        elif isinstance(effect, Copy):
            there = effect.remote and effect.remote.device
            target = there if isinstance(there, Term) and hazards.subject.inputs.fleet else hazards.device
            probes.append(call(None, Monitor.moved, effect.window, effect.size, hazards.device, target))
        return probes

    def _touching(self, effect: Effect, touch: Touch, party: Term, trip: tuple[Term, ...]) -> Iterator[Statement]:
        """If the touch can clash, the statement that checks it and the one that keeps it in flight."""
        hazards, op, semaphore, points = self.hazards, touch.op, touch.semaphore, touch.footprint.points
        is_joint, contested = self.followed.is_joint(touch), self.followed.is_contested(touch)
        races, shared = hazards.may_race(touch) and not is_joint, hazards.is_shared_write(touch)
        if touch.memory.anywhere or not (races or shared or contested):
            return
        site, (start, last), sure = len(self.sites), points.span(), touch.footprint.exact
        sure &= not (is_joint and semaphore is not None and semaphore.buffer in self.followed.ordered)
        self.sites.append(touch)
        where = start, last + 1, points.terms[1:] if points.steps[1:] else ()
        source, data = touch.source, e.const(-1)
        if source and source.exact and source.buffer.memory not in hazards.written and not source.points.steps[1:]:
            data = source.points.base
        now: list[Statement] = []
        held: list[Statement] = []
        until = (self._key(semaphore),) if semaphore and not is_joint else ()
        if races:
            now.append(self._call(("flight", op), Monitor.touch, site, *where, data, trip, certain=sure))
        if shared:
            common = e.const(-1) if source is None or source.buffer.private else data  # each core has its own scratch
            apart = hazards.device * APART * cores.PER_CHIP  # each chip has its own memory
            moved = start + apart, last + 1 + apart, where[2]
            now.append(
                self._call(("parallel", op), Monitor.share, site, *moved, common, hazards.point, trip, certain=sure)
            )
        if contested:
            there = party if touch.remote is None or touch.remote.number is None else touch.remote.number
            owner = there if touch.memory.private else there // cores.PER_CHIP * cores.PER_CHIP
            payers = tuple(map(e.const, range(len(credits(effect)) if touch.by == "source" else 1))) * is_joint
            now.append(
                self._call(
                    ("cores", op), Monitor.contest, site, *where, party, owner, payers, until, trip, certain=sure
                )
            )
        if races and until and (touch.writes or touch.memory in hazards.drained):
            held.append(self._call(("flight", op), Monitor.hold, site, *where, data, *until, certain=sure))
        yield from (Branch(e.and_(touch.happens, points.occupied), each, []) for each in (now, held))
