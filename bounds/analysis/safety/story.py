"""The story of a race or a hang: the few events of a run that explain it, in the user's names."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from math import inf, prod

from bounds import expr as e
from bounds.analysis.reasons import Party
from bounds.analysis.results import Account, Event, MissingWait, Part, Payer, Role, Shared, Story
from bounds.analysis.safety.monitor import Seen
from bounds.analysis.safety.parts import Parts
from bounds.analysis.safety.recorder import DMA_ENDS, Moment, Recorder, Scene
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.slices.concrete import TooMany
from bounds.engine.execution.interpreter import Interpreter
from bounds.expr import Valuation
from bounds.model import cores
from bounds.model.memory import Buffer
from bounds.model.program import Copy, Visit
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_EVENTS = 12
_NEAR = 3  # how many events from an essential one another may be
_OWN_FIRST = 3  # those of the story's own semaphore may be so many times as far


def stories(replayer: Replayer, faults: Sequence[Seen], values: Valuation, budget: Budget) -> dict[Seen, Story]:
    """Runs the input again, so that runs without faults pay nothing. A fault has none if the run is cut before it."""
    if not faults:
        return {}
    calls = [call._replace(function=getattr(Recorder, call.function.__name__)) for call in replayer.calls]
    recorder, interpreter = Recorder(replayer, faults), Interpreter(replayer.statements, "call", calls)
    if interpreter.run(values, budget.share(limits.REPLAY), limits.MOST_STEPS, recorder).ending == "finished":
        recorder.finish()
    names = _Names(replayer)
    return {seen: _Teller(names, seen, scene).story() for seen, scene in recorder.scenes.items()}


class _Names:
    """What the numbers of a run stand for."""

    def __init__(self, replayer: Replayer) -> None:
        self.subject, self.program = replayer.subject, replayer.hazards.program
        self.sites, self._semaphores = replayer.sites, replayer.semaphores
        copies = [effect for effect in replayer.hazards.effects if isinstance(effect, Copy) and not effect.window]
        self.starts = {copy.op for copy in copies}
        self.windows = {effect.op: effect.buffer for effect in replayer.hazards.effects if isinstance(effect, Visit)}
        ends = (end for copy in copies if copy.credit is not e.ONE for end in (copy.semaphore, copy.source_semaphore))
        self._in_bytes = {end.buffer for end in ends if end}

    def parts(self, buffer: Buffer) -> Parts:
        return Parts(buffer, self.subject.name(buffer.name), self.subject.function.physical)

    def counts_bytes(self, semaphore: int) -> bool:
        return self._semaphores[semaphore % len(self._semaphores)] in self._in_bytes

    def semaphore(self, semaphore: int, owner: int | None = None) -> str:
        place, number = divmod(semaphore, len(self._semaphores))
        buffer = self._semaphores[number]
        place //= 1 if buffer.bytes is None else 4
        shape = [extent.constant or 1 for extent in buffer.shape]
        index = [place // prod(shape[axis + 1 :]) for axis in range(len(shape))]
        index[1:] = [at % extent for at, extent in zip(index[1:], shape[1:])]
        name = self.subject.name(buffer.name) + (f"[{', '.join(map(str, index))}]" if index else "")
        return name if owner is None else f"{name} on {cores.described(owner)}"


class _Teller:
    def __init__(self, names: _Names, seen: Seen, scene: Scene) -> None:
        self.names, self.seen, self.scene = names, seen, scene
        self.memory = names.sites[seen.sides[0].site].memory if seen.sides else None
        moments = sorted({*scene.context, *scene.roles}, key=lambda moment: moment.clock)
        self.runs = [list(run) for _, run in groupby(moments, self._likeness)]
        self.chosen = self._choose()
        self.clocks = [self.runs[at][-1].clock for at in self.chosen]

    def story(self) -> Story:
        events = tuple(map(self._event, range(len(self.chosen))))
        return Story(events, self._shared(), self._missing_wait(), self._account())

    def _role(self, moment: Moment) -> Role | None:
        return self.scene.roles.get(moment)

    def _site(self, moment: Moment) -> int | None:
        """Of a DMA's ends, the one that races, or else the one in the story's buffer, or else its target."""
        sites, racing = self.names.sites, {side[:2] for side in self.seen.sides}
        return max(
            moment.touches,
            key=lambda at: ((at, moment.touches[at]) in racing, sites[at].memory is self.memory, sites[at].writes),
            default=None,
        )

    def _semaphore(self, moment: Moment) -> int | None:
        site = self._site(moment)
        known = self.scene.semaphore, None if site is None else moment.holds.get(site), *moment.payments
        return next((key for key in known if key in moment.payments), None)

    def _likeness(self, moment: Moment) -> object:
        """Moments in a row that have the same are one event, as are the unrolled copies of a load."""
        op, role, site = moment.op, self._role(moment), self._site(moment)
        if op is None or moment.action == "visit" or (moment in self.scene.roles and role != "unawaited"):
            return moment
        buffer = None if site is None else self.names.sites[site].footprint.buffer
        payment = moment.payments.get(semaphore) if (semaphore := self._semaphore(moment)) is not None else None
        paid = payment and (semaphore, payment.flight, payment.owner, payment.amount > 0)
        return op.name, *op.location, role, moment.action, moment.core, buffer, paid

    def _choose(self) -> list[int]:
        """The essential runs of moments, and the nearest others. After the fault, only its semaphore matters."""
        marked = [at for at, run in enumerate(self.runs) if run[-1] in self.scene.roles]
        unawaited = [at for at in marked if self._role(self.runs[at][-1]) == "unawaited"]
        essential = set(marked) - set(unawaited[1:-1])
        fault = max((at for at in marked if self._role(self.runs[at][0]) in ("second", "blocks")), default=inf)

        def distance(at: int) -> float:
            apart = min(abs(at - other) for other in essential)
            if self.scene.semaphore in self.runs[at][0].payments:
                return apart / _OWN_FIRST
            return inf if apart and at > fault else apart

        near = [at for at in range(max(essential), -1, -1) if distance(at) <= _NEAR]
        return sorted(sorted(near, key=distance)[:_MOST_EVENTS])

    def _position(self, clock: int | None) -> int | None:
        """Of the first event that is not over before this time."""
        return None if clock is None or clock > self.clocks[-1] else bisect_left(self.clocks, clock)

    def _event(self, position: int) -> Event:
        names, at = self.names, self.chosen[position]
        first, last = (run := self.runs[at])[0], run[-1]
        op, site, semaphore = first.op, self._site(first), self._semaphore(first)
        payment = None if semaphore is None else last.payments[semaphore]
        flight, party = payment.flight if payment else None, self._party(first)
        if party == "pipeline" or (flight and self.seen.concern[0] in ("parallel", "cores")):
            payment = semaphore = None  # no wait of the kernel's on it has a bearing
        action = "start" if op in names.starts else first.action
        since, before = (self.clocks[position - 1], self.chosen[position - 1]) if position else (0, -1)
        return Event(
            action,
            party,
            names.subject.place(op) if op else None,
            names.program.iteration(names.program.counters(op), first.trip) if op else (),
            self._role(first),
            first.core if self.seen.concern[0] in ("cores", "meeting") else None,
            self._part(run),
            action == "visit" or (site is not None and names.sites[site].writes),
            names.semaphore(semaphore, payment.owner) if payment and semaphore is not None else None,
            0 if semaphore is None else sum(moment.payments[semaphore].amount for moment in run),
            payment.level if payment else None,
            first.blocked or self._role(first) == "blocks",
            len(run),
            at > before + 1 or any(since < gap <= first.clock for gap in self.scene.gaps),
            self._position(flight.landed) if action == "start" and flight else None,
        )

    def _party(self, moment: Moment) -> Party:
        site = self._site(moment)
        by = None if site is None else self.names.sites[site].by
        if moment.op in self.names.starts or by in DMA_ENDS:
            return "DMA"
        if by == "step" or moment.action == "visit":
            return "step"
        if by == "scope" or moment.ends_scope:
            return "scope"
        return "pipeline" if by == "pipeline" else "core"

    def _part(self, run: Sequence[Moment]) -> Part | None:
        first = run[0]
        if first.action == "visit" and first.op is not None:
            name = self.names.subject.name(self.names.windows[first.op].name)
            return Part(name, tuple((at, at + 1) for at in first.subject), (0,) * len(first.subject), "blocks")
        if (site := self._site(first)) is None:
            return None
        places = {moment.touches[at]: None for moment in run if (at := self._site(moment)) is not None}
        return self.names.parts(self.names.sites[site].footprint.buffer).holding(list(places))

    def _shared(self) -> Shared | None:
        if self.seen.fault.kind == "revisit" and (block := self._part(self.runs[self.chosen[-1]])):
            return Shared(block, 1, True)
        if not self.seen.sides:
            return None
        other, own = self.seen.sides
        try:
            return self.names.parts(self.names.sites[own.site].footprint.buffer).shared(other.place, own.place)
        except TooMany:
            return None

    def _missing_wait(self) -> MissingWait | None:
        scene = self.scene
        if scene.between is None or scene.semaphore is None:
            return None
        after, before = (bisect_left(self.clocks, moment.clock) for moment in scene.between)
        name, in_bytes = self.names.semaphore(scene.semaphore), self.names.counts_bytes(scene.semaphore)
        return MissingWait(name, scene.level, in_bytes, after, before)

    def _account(self) -> Account | None:
        scene, names, fault = self.scene, self.names, self.seen.fault
        if scene.ledger is None or scene.semaphore is None:
            return None
        payers: tuple[dict[object, Payer], ...] = {}, {}  # out, and in
        for (op, adds), (times, amount) in sorted(scene.ledger.items(), key=lambda entry: entry[0][0].line):
            line = tuple(op.location) or op.line
            place, count, total = payers[adds].get(line, (names.subject.place(op), 0, 0))
            payers[adds][line] = Payer(place, count + times, total + amount)
        return Account(
            names.semaphore(scene.semaphore, fault.core),
            names.counts_bytes(scene.semaphore),
            scene.level,
            scene.level + fault.amount if fault.kind == "blocks" else None,
            tuple(payers[True].values()),
            tuple(payers[False].values()),
        )
