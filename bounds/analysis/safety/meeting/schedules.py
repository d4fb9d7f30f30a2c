"""What the parties of a meeting can and cannot get to, under any schedule.

Others only add to a tally, so whatever two schedules reach, some schedule reaches both. Hence one schedule ends if and
only if all do, and one thing must precede another if and only if the second is not reached while the first is held.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from bounds.analysis.safety.meeting.events import ENDLESS, Meeting, Span, Tally
from bounds.analysis.safety.meeting.symmetry import Line, likenesses
from bounds.solve import limits

Step = tuple[int, int]  # a party, by its position among the parties, and one of its events


class Undecided(Exception):
    """It would take too much work."""


class Progress:
    """The parties as far as they get. None passes its limit, and a `withheld` payment lacks its last unit."""

    def __init__(self, lines: Sequence[Line], limits: Mapping[int, int], withheld: Iterable[Step] = ()) -> None:
        self._lines, self.limits = list(lines), [limits.get(party, len(line)) for party, line in enumerate(lines)]
        for party, at in withheld:
            line = self._lines[party] = list(self._lines[party])
            line[at] = line[at][0], line[at][1] - 1, None
        self.done, self.given = [0] * len(lines), defaultdict[int, int](int)
        self.log: list[tuple[int, int, int]] = []  # in their order, a party and a range of its events
        self._blocked = defaultdict[int, list[int]](list)
        self.advance(*reversed(range(len(lines))))

    def advance(self, *parties: int) -> None:
        ready, given, blocked = list(parties), self.given, self._blocked
        while ready:
            party = ready.pop()
            line, first = self._lines[party], self.done[party]
            at, limit = first, self.limits[party]
            while at < limit:
                tally, amount, needs = line[at]
                if needs is None:
                    given[tally] += amount
                    if tally in blocked:
                        ready += blocked.pop(tally)
                elif given[tally] < needs:
                    blocked[tally].append(party)
                    break
                at += 1
            if at > first:
                self.done[party] = at
                self.log.append((party, first, at))


class _Horizon(NamedTuple):
    """As one party is held back at each of its events in turn."""

    reached: list[list[int]]  # by party and count of its events: the first hold under which that many are over
    tight: dict[int, list[int]]  # by tally: the waits that need all that can have been paid by then


class Schedules:
    """`is_global` tells the semaphores that outlast a call. With those, the parties go on to further `calls`.

    If `endless`, a party then pays those without end. That allows all that still further calls do, and perhaps more.
    """

    def __init__(
        self, meeting: Meeting, is_global: Callable[[Tally], bool], calls: int = 1, endless: bool = False
    ) -> None:
        self._endless = endless
        self.meeting, self.parties = meeting, sorted(meeting.ended)
        self.position = {party: at for at, party in enumerate(self.parties)}
        self.events = [meeting.events[party] for party in self.parties]
        self.tallies = list(dict.fromkeys(event.tally for events in self.events for event in events))
        number = {tally: at for at, tally in enumerate(self.tallies)}
        self.first_call: list[Line] = [[(number[it.tally], it.amount, it.needs) for it in each] for each in self.events]
        self.is_global = [is_global(tally) for tally in self.tallies]
        self.calls = calls if any(self.is_global) and not meeting.has_halts else 1
        self.size = self.work = sum(map(len, self.events))
        self._horizons: dict[int, _Horizon] = {}

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > limits.MEETING_STEPS:
            raise Undecided

    @cached_property
    def outcome(self) -> Progress:
        return Progress(self.first_call, {})

    @property
    def stuck(self) -> list[Step]:
        return [(party, at) for party, at in enumerate(self.outcome.done) if at < len(self.events[party])]

    @cached_property
    def taken(self) -> dict[int, int]:
        """By tally, in one call."""
        return {tally: needs for line in self.first_call for tally, _, needs in line if needs is not None}

    @cached_property
    def left_over(self) -> dict[int, int]:
        """By tally, where every party ends."""
        levels = {tally: given - self.taken.get(tally, 0) for tally, given in self.outcome.given.items()}
        return {} if self.stuck else {it: n for it, n in levels.items() if n and self.tallies[it][0] is not None}

    @cached_property
    def lines(self) -> Sequence[Line]:
        """Of all the calls. Only a call that ends cleanly is followed by another."""
        if self.stuck or self.left_over or self.calls == 1:
            return self.first_call

        def in_call(call: int, tally: int, amount: int, needs: int | None) -> tuple[int, int, int | None]:
            if not self.is_global[tally]:
                return tally + call * len(self.tallies), amount, needs
            return tally, amount, None if needs is None else needs + call * self.taken[tally]

        lines = [[in_call(call, *event) for call in range(self.calls) for event in line] for line in self.first_call]
        for tally, payers in self.contended.items() if self._endless else ():
            for party in payers:
                lines[party].append((tally, ENDLESS, None))
        return lines

    @cached_property
    def contended(self) -> dict[int, set[int]]:
        """The other parties that pay a tally which outlasts a call, if they are several. One can then stand in."""
        payers = defaultdict[int, set[int]](set)
        for party, line in enumerate(self.first_call):
            for tally, amount, needs in line:
                if self.is_global[tally] and needs is None and amount and self.tallies[tally][0] != self.parties[party]:
                    payers[tally].add(party)
        return {tally: parties for tally, parties in payers.items() if len(parties) > 1}

    @cached_property
    def _likenesses(self) -> list[Sequence[int]]:
        owners = [None if owner is None else self.position[owner] for owner, _ in self.tallies]
        return likenesses(self.parties, self.first_call, list(zip(owners, self.is_global)))

    def _horizon(self, held: int) -> tuple[_Horizon, Sequence[int]]:
        """That of a party which is like this one, and what each party stands for in it."""
        alike = self._likenesses[held]
        if (held := alike[held]) not in self._horizons:
            progress, line = Progress(self.lines, {held: 0}), self.first_call[held]
            found = self._horizons[held] = _Horizon([[0] for _ in self.parties], defaultdict(list))
            for hold in range(len(line) + 1):
                for party, first, end in progress.log:
                    found.reached[party] += [hold] * (end - first)
                progress.log.clear()
                if hold == len(line) or progress.done[held] < hold:
                    break
                if progress.given[line[hold][0]] == line[hold][2]:
                    found.tight[line[hold][0]].append(hold)
                progress.limits[held] += 1
                progress.advance(held)
            self.spend(sum(progress.done) + len(line))
        return self._horizons[held], alike

    def hold_to_reach(self, held: int, party: int, count: int) -> float:
        """How many of its events `held` must have passed, before so many of a party's can be over."""
        horizon, alike = self._horizon(held)
        reached = horizon.reached[alike[party]]
        return reached[count] if count < len(reached) else inf

    def landing(self, party: int, payer: int) -> Step | None:
        """The first wait that cannot pass without all of a payment."""
        owner = self.position[self.events[party][payer].tally[0] or 0]
        horizon, alike = self._horizon(owner)
        tight = horizon.tight.get(self.first_call[alike[party]][payer][0], [])
        at = bisect_left(tight, self.hold_to_reach(owner, party, payer + 1))
        return (owner, tight[at]) if at < len(tight) else None

    def precedes(self, first: Span, second: Span) -> bool:
        """If so, the first is over before the second begins. If not, only `together` tells."""
        party, other = self.position[first.party], self.position[second.party]
        if not first.payers:
            return first.ends <= second.begins if party == other else self._follows(party, first.ends, second)
        ends = (self.landing(party, payer) for payer in first.payers)
        return any(end is not None and self._follows(*end, second) for end in ends)

    def _follows(self, held: int, hold: int, span: Span) -> bool:
        return self.hold_to_reach(held, self.position[span.party], span.begins) > hold

    def reaching(
        self, counts: Mapping[int, int], holds: Mapping[int, int], withheld: Sequence[Step]
    ) -> Progress | None:
        """A schedule in which some parties get through so many events. It has further calls only if it needs them."""
        for lines in (self.first_call, *[self.lines] * (self.lines is not self.first_call)):
            progress = Progress(lines, holds, withheld)
            self.spend(sum(progress.done))
            if all(progress.done[party] >= count for party, count in counts.items()):
                return progress
        return None

    def together(self, *spans: Span) -> Progress | None:
        """A schedule in which all have begun, and none has ended."""
        counts, holds = defaultdict[int, int](int), dict[int, int]()
        withheld = {(self.position[span.party], payer) for span in spans for payer in span.payers}
        for span in spans:
            party = self.position[span.party]
            counts[party] = max(counts[party], span.begins, *[payer + 1 for payer in span.payers])
            holds |= {} if span.payers else {party: min(span.ends, holds.get(party, span.ends))}
        return self.reaching(counts, holds, sorted(withheld))
