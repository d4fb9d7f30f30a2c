"""A monitor for a second run of an input whose faults are known. It keeps what happens around each of them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bounds.analysis.results import Action, Role
from bounds.analysis.safety.meeting.events import Place, Steps, Trip
from bounds.analysis.safety.monitor import STRANDED, Monitor, Seen, Side
from bounds.analysis.safety.naming import DMA_ENDS, Ledger, book
from bounds.analysis.safety.replay import Replayer
from bounds.engine.execution.interpreter import TooLong
from bounds.ir import Op
from bounds.model.memory import Buffer
from bounds.model.program import Visit

MOST_MOMENTS = 500_000  # of one run, which take some seconds
_TRACK_LENGTH = 1024  # moments that are kept of each buffer and each semaphore


@dataclass(eq=False)
class Flight:
    """The time in which one semaphore is not back at zero."""

    landed: int | None = None  # by the clock
    last: Moment | None = None  # that changed the semaphore
    partial: Moment | None = None  # the latest wait
    stranded: Moment | None = None  # the end of the semaphore's scope


class Payment(NamedTuple):
    amount: int  # negative for a wait
    level: int  # afterwards
    flight: Flight | None = None


@dataclass(eq=False)
class Moment:
    """One execution of an op."""

    clock: int
    action: Action
    op: Op | None
    trip: Trip
    touches: dict[int, Place] = field(default_factory=dict)  # by site
    holds: dict[int, int] = field(default_factory=dict)  # by site, the semaphore that ends the touch
    payments: dict[int, Payment] = field(default_factory=dict)  # by semaphore
    subject: Trip = ()  # the block of a visit
    blocked: bool = False
    ends_scope: bool = False


@dataclass
class Scene:
    """What is known about one fault."""

    roles: dict[Moment, Role | None]  # the moments that its story cannot do without
    semaphore: int | None = None  # that it turns on
    level: int = 0  # of that, when the fault happens
    ledger: Ledger | None = None
    between: tuple[Moment, Moment] | None = None  # where a wait is missing
    tracks: set[Hashable] = field(default_factory=set)
    context: set[Moment] = field(default_factory=set)
    gaps: list[int] = field(default_factory=list)  # by the clock: just before each, moments were not kept


class Recorder(Monitor):
    """Raises `TooLong` once every scene is complete, or the run is too long to follow."""

    def __init__(self, replayer: Replayer, wanted: Collection[Seen]) -> None:
        super().__init__(replayer.hazards, replayer.sites, replayer.semaphores)
        self.scenes: dict[Seen, Scene] = {}
        self._wanted = set(wanted)
        self._places = {side[:2] for seen in wanted for side in seen.sides}
        self._memories = {self.sites[site].memory for site, _ in self._places}
        self._open: dict[Seen, Scene] = {}  # those that wait for what comes too late
        self._now = Moment(0, "end", None, ())
        self._tracks: dict[Hashable, deque[Moment]] = defaultdict(lambda: deque(maxlen=_TRACK_LENGTH))
        self._flights: dict[int, Flight] = defaultdict(Flight)
        self._ledgers: dict[int, Ledger] = defaultdict(dict)
        self._origins: dict[Side, Moment] = {}
        self._visits: dict[tuple[Op, Trip], Moment] = {}  # by window and block

    # Moments

    def _next(self, action: Action, op: Op | None, trip: Trip) -> Moment:
        if self._now.clock >= MOST_MOMENTS or not (self._wanted or self._open):
            raise TooLong
        self._now = Moment(self._now.clock + 1, action, op, trip)
        return self._now

    def _keep(self, track: Hashable) -> None:
        if not (moments := self._tracks[track]) or moments[-1] is not self._now:
            moments.append(self._now)

    def _touched(self, site: int, place: Place, trip: Trip) -> None:
        """The calls for one execution of an op come in a row, those for its semaphores last."""
        touch, now = self.sites[site], self._now
        if touch.by in DMA_ENDS or touch.memory in self._memories:
            same = now.op is touch.op and now.trip == trip and not now.payments
            if not same or (touch.by not in DMA_ENDS and site not in now.touches):
                now = self._next("start" if touch.semaphore else "access", touch.op, trip)
            now.touches[site] = place
            if touch.memory in self._memories:
                self._keep(touch.memory)

    def _paying(self, op: Op, semaphore: int, trip: Trip) -> Moment:
        now = self._now
        same = now.op is op and now.trip == trip and now.action in ("start", "signal") and semaphore not in now.payments
        return now if same else self._next("signal", op, trip)

    def _pay(self, semaphore: int, amount: int, level: int) -> None:
        flight = self._flights[semaphore]
        self._now.payments[semaphore], flight.last = Payment(amount, level, flight), self._now
        self._keep(semaphore)

    def touch(self, site: int, start: int, end: int, steps: Steps, data: int, trip: Trip) -> None:
        self._touched(site, (start, end, steps), trip)
        super().touch(site, start, end, steps, data, trip)

    def hold(self, site: int, start: int, end: int, steps: Steps, data: int, semaphore: int) -> None:
        if site in self._now.touches:
            self._now.holds[site] = semaphore
            self._originate(Side(site, (start, end, steps), semaphore))
        super().hold(site, start, end, steps, data, semaphore)

    def share(self, site: int, start: int, end: int, steps: Steps, data: int, point: Trip, trip: Trip) -> None:
        self._touched(site, (start, end, steps), trip)
        self._originate(Side(site, (start, end, steps), point))
        super().share(site, start, end, steps, data, point, trip)

    def _originate(self, side: Side) -> None:
        if side[:2] in self._places:
            self._origins.setdefault(side, self._now)

    def enter(self, visit: Visit, block: Trip, trip: Trip) -> None:
        self._next("visit", visit.op, trip).subject = block
        self._keep(visit.op)
        super().enter(visit, block, trip)
        self._visits[visit.op, block] = self._now

    def credit(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        super().credit(op, semaphore, amount, trip)
        if amount:
            now = self._paying(op, semaphore, trip)
            self._pay(semaphore, amount, self.levels[semaphore])
            book(self._ledgers[semaphore], op, amount)
            if amount > 0:
                self._close([semaphore], now, "unreached")

    def wait(self, op: Op, semaphore: int, amount: int, trip: Trip) -> None:
        now, level, needed = self._now, self.levels.get(semaphore, 0), amount
        if now.op and now.action == "signal" and (early := now.payments.get(semaphore)) and early.amount < 0:
            book(self._ledgers[semaphore], now.op, early.amount, -1)  # LLO takes the amount first, and then waits
            now.action, now.op, now.trip = "wait", op, trip
            level, needed = level - early.amount, amount - early.amount
        else:
            now = self._next("wait", op, trip)
        now.blocked = level < needed
        if needed or now.blocked:
            self._pay(semaphore, -needed, level if now.blocked else level - needed)
            self._flights[semaphore].partial = now
        super().wait(op, semaphore, amount, trip)
        if taken := min(level, needed):
            book(self._ledgers[semaphore], op, -taken)
        if level <= needed:
            self._flights.pop(semaphore, Flight()).landed = now.clock
            self._forget(semaphore)
            self._close([semaphore], now, "late")

    def _forget(self, semaphore: int) -> None:
        self._origins = {side: it for side, it in self._origins.items() if side.owner != semaphore}

    def release(self, buffer: Buffer | None) -> None:
        ending = [key for key in self.levels if buffer in (None, self._buffer(key))]
        now = self._next("end", None, ())
        now.ends_scope = buffer is not None
        for semaphore in (key for key in ending if self.levels[key]):
            now.payments[semaphore] = Payment(0, self.levels[semaphore])
            self._flights[semaphore].stranded = now
            self._keep(semaphore)
            for side in [side for side in self._origins if side.owner == semaphore]:
                self._origins.setdefault(side._replace(owner=STRANDED), self._origins.pop(side))
        super().release(buffer)
        for semaphore in ending:
            self._flights.pop(semaphore, None)
            self._ledgers.pop(semaphore, None)
            self._forget(semaphore)
        self._close(ending, now, None)

    def end(self, party: int) -> None:
        super().end(party)
        self._tracks.clear()
        self._origins = {side: it for side, it in self._origins.items() if isinstance(side.owner, tuple)}

    # Scenes

    def report(self, seen: Seen) -> None:
        if seen not in self._wanted:
            return
        self._wanted.remove(seen)
        scenes = {
            "flight": self._in_flight,
            "parallel": self._unordered,
            "revisits": self._revisit,
            "semaphores": self._blocking if seen.fault.kind == "blocks" else self._left_over,
        }
        self._gather(self.scenes.setdefault(seen, scenes[seen.concern[0]](seen)))

    def _gather(self, scene: Scene) -> None:
        tracks = [self._tracks[key] for key in scene.tracks if key in self._tracks]
        horizon = max((track[0].clock for track in tracks if len(track) == _TRACK_LENGTH), default=0)
        if horizon > max((moment.clock for moment in scene.context), default=0):
            scene.gaps.append(horizon)
        scene.context.update(moment for track in tracks for moment in track if moment.clock >= horizon)

    def _close(self, semaphores: Collection[int], last: Moment, role: Role | None) -> None:
        """A race looks for a late wait, and a hang for a late start, until its semaphore's scope ends."""
        for seen, scene in list(self._open.items()):
            sought = "unreached" if seen.fault.kind == "blocks" else "late"
            if scene.semaphore in semaphores and role in (sought, None):
                del self._open[seen]
                if role or sought == "late":
                    scene.roles[last] = role
                    self._gather(scene)

    def _in_flight(self, seen: Seen) -> Scene:
        side = seen.sides[0]
        first, memory = self._origins[side], self.sites[side.site].memory
        semaphore = first.holds[side.site]
        piped = {site.semaphore.buffer for site in self.sites if site.semaphore and site.by == "pipeline"}
        paid = {semaphore, *(key for moment in self._tracks[memory] for key in moment.payments)}
        beside = (key for key in paid if self._buffer(key) not in piped)
        scene = Scene({first: "first", self._now: "second"}, semaphore, tracks={memory, *beside})
        flight = first.payments[semaphore].flight if semaphore in first.payments else None
        if flight is None or flight.last is None or self._buffer(semaphore) in piped:
            return scene
        if flight.partial is not None and flight.partial.clock > first.clock:
            scene.roles[flight.partial] = "partial"
        scene.between = flight.last, flight.stranded or self._now
        scene.level = flight.last.payments[semaphore].level
        scene.roles = dict.fromkeys(scene.between) | scene.roles
        if flight.stranded is None:
            self._open[seen] = scene
        return scene

    def _unordered(self, seen: Seen) -> Scene:
        first, second = sorted((self._origins[side] for side in seen.sides), key=lambda moment: moment.clock)
        return Scene({first: "first", second: "second"})

    def _revisit(self, seen: Seen) -> Scene:
        return Scene({self._visits[seen.op, self._now.subject]: "first", self._now: "second"}, tracks={seen.op})

    def _unbalanced_scene(self, seen: Seen, roles: dict[Moment, Role | None]) -> Scene:
        assert seen.semaphore is not None
        level = self._now.payments[seen.semaphore].level
        return Scene(roles, seen.semaphore, level, dict(self._ledgers[seen.semaphore]), tracks={seen.semaphore})

    def _blocking(self, seen: Seen) -> Scene:
        """What the wait is meant for may have gone to a neighbour of its semaphore."""
        scene = self._open[seen] = self._unbalanced_scene(seen, {self._now: "blocks"})
        own = self._buffer(next(iter(self._now.payments)))
        scene.tracks |= {key for key, level in self.levels.items() if level and self._buffer(key) is own}
        return scene

    def _left_over(self, seen: Seen) -> Scene:
        scene = self._unbalanced_scene(seen, {self._now: None})
        assert scene.semaphore is not None
        scene.roles |= _unawaited(self._tracks[scene.semaphore], scene.semaphore, scene.level)
        return scene


def _unawaited(moments: Iterable[Moment], semaphore: int, level: int) -> dict[Moment, Role | None]:
    """Waits are taken to pay for starts in their order, so the latest starts are those left."""
    found: dict[Moment, Role | None] = {}
    left = abs(level)
    for moment in reversed(list(moments)):
        amount = moment.payments[semaphore].amount
        if left > 0 and amount * level > 0:
            found[moment], left = "unawaited", left - abs(amount)
    return found
