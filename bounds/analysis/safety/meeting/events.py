"""What each party does in one run to the semaphores and the memory that it shares. No schedule changes that."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from bounds.ir import Op

Trip = tuple[int, ...]
Steps = tuple[int, ...]  # count and stride in turn, outermost first; empty for one contiguous run
Place = tuple[int, int, Steps]  # its start and its end too
Tally = tuple[int | None, Hashable]  # a party and its semaphore, or None and a barrier
ENDLESS = 1 << 40  # more than any wait needs


class Event(NamedTuple):
    """It adds `amount` to a tally, or takes that much once all that was ever added has reached `needs`."""

    op: Op
    trip: Trip
    tally: Tally
    amount: int
    needs: int | None = None


class Span:
    """A touch. It `begins` when so many of its party's events are over, and `ends` likewise.

    That of a DMA on shared semaphores ends instead when one of its `payers`, by their positions, has paid in full.
    """

    __slots__ = ("begins", "ends", "party", "payers", "place", "site", "trip")

    def __init__(self, site: int, party: int, place: Place, trip: Trip, begins: int, payers: tuple[int, ...]) -> None:
        self.site, self.party, self.place, self.trip, self.begins = site, party, place, trip, begins
        self.ends, self.payers = begins, payers


class Meeting:
    def __init__(self) -> None:
        self.events: dict[int, list[Event]] = defaultdict(list)  # by party
        self.spans: dict[tuple[Hashable, int], list[Span]] = defaultdict(list)  # by memory and its owner
        self.ended: set[int] = set()  # the parties that have run
        # A negative signal to another party, after which order matters; or one made in an ended party's name.
        self.unfollowed: Op | None = None
        self.has_halts = False  # some party blocks for ever on a semaphore that it shares with no other
        self._is_halted = False  # the running one
        self._taken: Counter[tuple[int, Hashable]] = Counter()
        self._known: dict[Hashable, Span] = {}
        self._flying: dict[int, list[Span]] = defaultdict(list)  # by a semaphore of the running party alone
        self._advances: dict[int, list[Event]] = defaultdict(list)  # what it has taken and not yet waited for
        self._scopes: Counter[tuple[int, Hashable]] = Counter()  # how often a party has left that of some semaphores
        self._in_scope: Counter[Hashable] = Counter()  # what each tally is left with, by the time that it was entered

    def signal(self, op: Op, party: int, owner: int, semaphore: int, scope: Hashable, amount: int, trip: Trip) -> None:
        """LLO takes the amount of a wait first, and then waits for zero. That is one event here."""
        if self._is_halted:
            return
        self._in_scope[owner, semaphore, self._scopes[party, scope]] += amount
        event = Event(op, trip, (owner, semaphore), amount)
        if party in self.ended or (amount < 0 and owner != party):
            self.unfollowed = op
        if amount < 0 and owner == party:
            self._advances[semaphore].append(event)
        else:
            self.events[party].append(event)

    def wait(self, op: Op, party: int, semaphore: int, scope: Hashable, amount: int, trip: Trip) -> None:
        if self._is_halted:
            return
        self._in_scope[party, semaphore, self._scopes[party, scope]] -= amount
        self.unfollowed = op if party in self.ended else self.unfollowed
        amount -= sum(event.amount for event in self._advances.pop(semaphore, ()))
        self._taken[party, semaphore] += amount
        self.events[party].append(Event(op, trip, (party, semaphore), amount, self._taken[party, semaphore]))

    def barrier(self, op: Op, count: int, party: int, number: Trip, trip: Trip) -> None:
        if self._is_halted:
            return
        self._taken[party, number] += count
        tally = None, number
        self.events[party] += [Event(op, trip, tally, 1), Event(op, trip, tally, count, self._taken[party, number])]

    def halt(self) -> None:
        """The running party gets no further, so the rest of its run is in no schedule."""
        self.has_halts = self._is_halted = True

    def leave(self, party: int, scope: Hashable) -> None:
        self._scopes[party, scope] += 1

    @property
    def carries_over(self) -> bool:
        """Whether something is left in a semaphore at the end of its scope."""
        return any(self._in_scope.values())

    def touch(
        self,
        memory: tuple[Hashable, int],
        site: int,
        party: int,
        place: Place,
        trip: Trip,
        payers: Trip,
        until: int | None,
    ) -> None:
        """`payers` count from the party's next event. `until` is a semaphore that it shares with no other."""
        if self._is_halted:
            return
        begins = len(self.events[party])
        if (span := self._known.get(key := (memory, site, party, place, begins))) is None:
            span = self._known[key] = Span(site, party, place, trip, begins, tuple(begins + at for at in payers))
            self.spans[memory].append(span)
        if until is not None:
            self._flying[until].append(span)

    def land(self, semaphore: int) -> None:
        for span in self._flying.pop(semaphore, ()):
            span.ends = len(self.events[span.party])

    def end(self, party: int) -> None:
        for semaphore in list(self._flying):
            self.land(semaphore)
        self.events[party] += [event for events in self._advances.values() for event in events]
        self.ended.add(party)
        self._is_halted = False
        self._advances.clear()
        self._known.clear()
