"""The story of a fault between parties: a schedule that leads to it, and the few events of that which explain it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from bounds.analysis.results import Action, Event, Role, Story, Turn
from bounds.analysis.safety.meeting import events as meeting
from bounds.analysis.safety.meeting.events import Span
from bounds.analysis.safety.meeting.schedules import Step
from bounds.analysis.safety.monitor import Encounter, Seen
from bounds.analysis.safety.naming import Ledger, Names, book

_MOST_EVENTS, _MOST_TURNS = 12, 5000
_RACING: tuple[Role, Role] = ("first", "second")
_PAYERS_SHOWN = 4  # of one wait


def meeting_story(names: Names, seen: Seen, encounter: Encounter) -> Story:
    return _Teller(names, seen, encounter).story()


class _Teller:
    def __init__(self, names: Names, seen: Seen, encounter: Encounter) -> None:
        self.names, self.seen, (self.schedules, self.progress, self.spans, self.step) = names, seen, encounter
        self.lines = self.schedules.lines
        self.order = [(party, at) for party, first, end in self.progress.log for at in range(first, end)]
        self.clock = {step: at for at, step in enumerate(self.order)}
        self.payments = defaultdict[int, list[Step]](list)  # by tally, in their order
        for party, at in self.order:
            self.payments[self.lines[party][at][0]] += [(party, at)] * (self.lines[party][at][2] is None)
        position = self.schedules.position
        self.withheld = {(position[span.party], at): span for span in self.spans for at in span.payers}
        self.roles: dict[Step, Role | None] = {}

    def story(self) -> Story:
        kind, account = self.seen.fault.kind, None
        if self.step is None or kind == "not entered":
            starts = [(self.schedules.position[it.party], max([it.begins - 1, *it.payers])) for it in self.spans]
            self.order = self._needed(starts if self.step is None else [self.step])
            self.roles |= {} if self.step is None else {self.step: "early"}
            shown = self._causes(starts if self.step is None else [self.step])
        else:
            shown = self._imbalance(self.step)
            account = None if self.seen.semaphore is None else self.names.account(*self._ledger(self.step))
        events = self._told(sorted(shown, key=lambda step: (self.clock.get(step, len(self.clock)), step[1])))
        return Story(events, self.names.shared(self.seen), None, account, tuple(islice(self._turns(), _MOST_TURNS)))

    # Which events

    def _payers(self, wait: Step) -> list[Step]:
        """The latest first. They are all that the wait has had, from the start of the run."""
        tally, _, lacking = self.lines[wait[0]][wait[1]]
        found = []
        for step in self.payments[tally] if lacking is not None else ():
            if (lacking or 0) <= 0:
                break
            found.append(step)
            lacking = (lacking or 0) - self.lines[step[0]][step[1]][1] + (step in self.withheld)
        return found[::-1]

    def _needed(self, last: Iterable[Step]) -> list[Step]:
        """The schedule without what these events can do without."""
        counts, pending = defaultdict[int, int](int), list(last)
        while pending:
            party, at = pending.pop()
            for earlier in range(counts[party], at + 1):
                pending += [it for it in self._payers((party, earlier)) if it[1] >= counts[it[0]]]
            counts[party] = max(counts[party], at + 1)
        return [(party, at) for party, at in self.order if at < counts[party]]

    def _causes(self, last: Sequence[Step]) -> list[Step]:
        """Back from some events, through the last wait before each and what paid it."""
        needed = set(self.order)
        for party, at in self.withheld:
            tally = self.lines[party][at][0]
            waits = (it for it in self.order if self.lines[it[0]][it[1]][0] == tally and it not in self.withheld)
            paid = [it for it in waits if self.lines[it[0]][it[1]][2] is not None and (party, at) in self._payers(it)]
            self.roles |= dict.fromkeys(paid[-1:], "partial")
        shown = dict.fromkeys([*self.roles, *[(party, at) for party, at in self.withheld if self._is_start(party, at)]])
        pending = [*self.roles, *last]
        for party, at in pending:  # the list grows as it is read
            wait = next((it for it in range(at, -1, -1) if self._waits(party, it)), None)
            if wait is not None and len(shown) < _MOST_EVENTS - 2:
                payers = [it for it in self._payers((party, wait)) if it in needed][:_PAYERS_SHOWN]
                fresh = [it for it in payers if it not in shown][: _MOST_EVENTS - 3 - len(shown)]
                shown |= dict.fromkeys([(party, wait), *fresh])
                pending += fresh
        return list(shown)

    def _waits(self, party: int, at: int) -> bool:
        return self.lines[party][at][2] is not None

    def _is_start(self, party: int, at: int) -> bool:
        """Of a DMA's two payments, the first stands for it."""
        return at == min(self.withheld[party, at].payers)

    def _imbalance(self, step: Step) -> list[Step]:
        """The step blocks, or is the last payment to a semaphore that is left with something."""
        tally, stuck = self.lines[step[0]][step[1]][0], dict(self.schedules.stuck)
        on_it = [it for it in self.order if self.lines[it[0]][it[1]][0] == tally]
        if not stuck:
            left = self.schedules.left_over[tally]
            for party, at in reversed(self.payments[tally]):
                if left > 0 and (amount := self.lines[party][at][1]) > 0:
                    self.roles[party, at], left = "unawaited", left - amount
            return on_it[-_MOST_EVENTS:]
        self.roles[step] = "blocks"
        for party, first in stuck.items():
            line = self.schedules.first_call[party]
            later = (at for at in range(first, len(line)) if line[at][0] == tally and line[at][2] is None)
            payment = next((at for at in later if line[at][1] > 0), None)
            if payment is not None and (party != step[0] or self.seen.semaphore is not None):
                self.roles |= {(party, first): "blocks", (party, payment): "unreached"}
                break
        return [*on_it[len(self.roles) - _MOST_EVENTS :], *self.roles]

    def _ledger(self, step: Step) -> tuple[Seen, int, int, Ledger]:
        tally, ledger, level = self.lines[step[0]][step[1]][0], Ledger(), 0
        for event in (self._event(it) for it in self.order if self.lines[it[0]][it[1]][0] == tally):
            amount = event.amount if event.needs is None else -event.amount
            book(ledger, event.op, amount, bool(amount))
            level += amount
        return self.seen, self.seen.semaphore or 0, level, ledger

    # Their words

    def _event(self, step: Step) -> meeting.Event:
        events = self.schedules.events[step[0]]
        return events[step[1] % len(events)]

    def _call(self, step: Step) -> int:
        return step[1] // len(self.schedules.events[step[0]]) + 1

    def _turns(self) -> Iterable[Turn]:
        last = None
        for step in self.order:
            event, party = self._event(step), self.schedules.parties[step[0]]
            if last != (last := (party, self._call(step), event.op, event.trip)):
                yield Turn(party, self._call(step), event.op.line, self._action(event))

    def _action(self, event: meeting.Event) -> Action:
        if event.tally[0] is None:
            return "barrier"
        return "wait" if event.needs is not None else "start" if event.op in self.names.starts else "signal"

    def _told(self, steps: Sequence[Step]) -> tuple[Event, ...]:
        """A touch by a party itself goes between the events of that party that come before and after it."""
        items: list[Step | Span] = [
            it for it in steps if self._event(it).tally[0] is not None or self._is_shown(it, steps)
        ]
        for span in (span for span in self.spans if not span.payers):
            party = self.schedules.position[span.party]
            own = [(at, it[1]) for at, it in enumerate(items) if isinstance(it, tuple) and it[0] == party]
            soonest = max((at + 1 for at, number in own if number < span.begins), default=0)
            latest = min((at for at, number in own if number >= span.begins), default=len(items))
            items.insert(latest if span is self.spans[-1] or any(it.payers for it in self.spans) else soonest, span)
        touching = [it for it in items if isinstance(it, Span) or (it in self.withheld and self._is_start(*it))]
        roles: dict[Step | Span, Role | None] = dict([*self.roles.items(), *zip(touching, _RACING)])
        return tuple(self._worded(item, at, items, roles) for at, item in enumerate(items))

    def _is_shown(self, step: Step, steps: Sequence[Step]) -> bool:
        """Coming to a barrier and waiting at it are one event."""
        return self._waits(*step) or (step[0], step[1] + 1) not in steps

    def _worded(
        self, item: Step | Span, at: int, items: Sequence[Step | Span], roles: Mapping[Step | Span, Role | None]
    ) -> Event:
        names, role = self.names, roles.get(item)
        span = item if isinstance(item, Span) else self.withheld.get(item)
        touch = None if span is None else names.sites[span.site]
        part = None if span is None or touch is None else names.parts(touch.footprint.buffer).holding([span.place])
        writes = touch is not None and touch.writes
        if isinstance(item, Span):
            assert touch is not None
            action: Action = "start" if touch.semaphore else "access"
            where = names.subject.place(touch.op), names.iteration(touch.op, item.trip)
            return Event(action, names.party(touch), *where, role, item.party, part, writes)
        event = self._event(item)
        (owner, semaphore), action = event.tally, self._action(event)
        iteration = (("call", self._call(item)),) * (self._call(item) > 1) + names.iteration(event.op, event.trip)
        paid = (n for n, it in enumerate(items) if isinstance(it, tuple) and n > at and item in self._payers(it))
        return Event(
            action,
            "DMA" if action == "start" else "core",
            names.subject.place(event.op),
            iteration,
            role,
            self.schedules.parties[item[0]],
            part,
            writes,
            names.semaphore(semaphore, owner) if isinstance(semaphore, int) else None,
            (event.amount if event.needs is None else -event.amount) * (owner is not None),
            blocks=role == "blocks",
            until=None if span is not None or action != "start" else next(paid, min(at + 1, len(items) - 1)),
        )
