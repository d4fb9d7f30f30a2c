"""The story of a race or a hang: the few events of a run that explain it, in the user's names."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from math import inf

from bounds.analysis.reasons import Party
from bounds.analysis.results import Account, Event, MissingWait, Part, Role, Shared, Story
from bounds.analysis.safety.meeting_story import meeting_story
from bounds.analysis.safety.monitor import Seen
from bounds.analysis.safety.naming import DMA_ENDS, Names
from bounds.analysis.safety.recorder import Moment, Recorder, Scene
from bounds.analysis.safety.replay import Replayer
from bounds.engine.execution.interpreter import Interpreter
from bounds.expr import Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_EVENTS = 12
_NEAR = 3  # how many events from an essential one another may be
_OWN_FIRST = 3  # those of the story's own semaphore may be so many times as far


def stories(replayer: Replayer, faults: Sequence[Seen], values: Valuation, budget: Budget) -> dict[Seen, Story]:
    """Runs the input again, so that runs without faults pay nothing. A fault has none if the run is cut before it."""
    names = Names(replayer)
    told = {seen: meeting_story(names, seen, seen.encounter) for seen in faults if seen.encounter}
    if not (faults := [seen for seen in faults if seen not in told]):
        return told
    calls = [call._replace(function=getattr(Recorder, call.function.__name__)) for call in replayer.calls]
    recorder, interpreter = Recorder(replayer, faults), Interpreter(replayer.statements, "call", calls)
    interpreter.run(values, budget.share(limits.REPLAY), limits.MOST_STEPS, recorder)
    return told | {seen: _Teller(names, seen, scene).story() for seen, scene in recorder.scenes.items()}


class _Teller:
    def __init__(self, names: Names, seen: Seen, scene: Scene) -> None:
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
        paid = payment and (semaphore, payment.flight, payment.amount > 0)
        return op.name, *op.location, role, moment.action, buffer, paid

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
        if party == "pipeline" or (flight and self.seen.concern[0] == "parallel"):
            payment = semaphore = None  # no wait of the kernel's on it has a bearing
        action = "start" if op in names.starts else first.action
        since, before = (self.clocks[position - 1], self.chosen[position - 1]) if position else (0, -1)
        return Event(
            action,
            party,
            names.subject.place(op) if op else None,
            names.iteration(op, first.trip) if op else (),
            self._role(first),
            None,
            self._part(run),
            action == "visit" or (site is not None and names.sites[site].writes),
            names.semaphore(semaphore) if payment and semaphore is not None else None,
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
        return self.names.shared(self.seen)

    def _missing_wait(self) -> MissingWait | None:
        scene = self.scene
        if scene.between is None or scene.semaphore is None:
            return None
        after, before = (bisect_left(self.clocks, moment.clock) for moment in scene.between)
        name, in_bytes = self.names.semaphore(scene.semaphore), self.names.counts_bytes(scene.semaphore)
        return MissingWait(name, scene.level, in_bytes, after, before)

    def _account(self) -> Account | None:
        scene = self.scene
        if scene.ledger is None or scene.semaphore is None:
            return None
        return self.names.account(self.seen, scene.semaphore, scene.level, scene.ledger)
