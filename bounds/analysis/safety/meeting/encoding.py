"""A meeting for every input at once, as conditions on the events of its unrolled program.

Each party has got to some position. Each run of waits has a time, and counts only payments that were made before it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.safety.meeting.events import ENDLESS
from bounds.expr import Term
from bounds.model import cores
from bounds.model.strided import Axis

_MOST_CASES = 256  # of a semaphore or a party that inputs choose
Key = tuple[int | None, Hashable]


class NotEncoded(Exception):
    pass


class _Payment(NamedTuple):
    party: int
    at: int
    round: int  # how many of its party's runs of waits come before it
    amount: Term


class _Wait(NamedTuple):
    party: int
    at: int
    round: int
    needs: Term


class _Touch(NamedTuple):
    party: int
    at: int
    happens: Term
    points: Axis
    kind: str  # read, write or atomic
    payers: list[int] | None  # of a DMA


def _cases(term: Term) -> Iterator[tuple[int, Term]]:
    if term.hi - term.lo > _MOST_CASES * max(e.content(term - e.parts(term)[1]), 1):
        raise NotEncoded
    values = range(int(term.lo), int(term.hi) + 1, max(e.content(term - e.parts(term)[1]), 1))
    return ((value, test) for value in values if (test := e.eq(term, value)) is not e.FALSE)


class Encoding:
    """Give it the events of each party in their order."""

    def __init__(self) -> None:
        self._counts, self._rounds = defaultdict[int, int](int), defaultdict[int, int](int)
        self._has_paid: set[int] = set()  # since its last wait
        self._payments = defaultdict[Key, list[_Payment]](list)
        self._waits = defaultdict[Key, list[_Wait]](list)
        self._taken: dict[tuple[int, Key], Term] = {}
        self._touches = defaultdict[Hashable, list[_Touch]](list)
        self._unpaid: list[tuple[_Touch, int | Term]] = []  # each with a count of payments to go, or its semaphore
        self._of_dmas: set[tuple[int, int]] = set()
        self._unusual: list[Term] = []
        self._steps = defaultdict[int, list[tuple[Key, Term, Term | None]]](list)  # a wait has a condition

    def _next(self, party: int) -> int:
        self._counts[party] += 1
        return self._counts[party] - 1

    def enter(self, party: int) -> None:
        self._next(party)

    def pay(self, party: int, owner: Term | None, semaphore: Term | Hashable, amount: Term, is_shared: bool) -> None:
        at, waiting = self._next(party), []
        for touch, due in self._unpaid:
            if due is semaphore if isinstance(due, Term) else is_shared and due == 0:
                assert touch.payers is not None
                touch.payers.append(at)
                self._of_dmas.add((party, at))
            else:
                waiting.append((touch, due - is_shared if isinstance(due, int) else due))
        self._unpaid = waiting
        self._has_paid.add(party)
        for key, test in self._keys(owner, semaphore):
            self._pay(party, at, key, e.ite(test, amount, 0))
            self._unusual += [e.and_(test, e.lt(amount, 0))] * (key[0] != party)

    def _pay(self, party: int, at: int, key: Key, amount: Term) -> None:
        self._has_paid.add(party)
        self._payments[key].append(_Payment(party, at, self._rounds[party], amount))
        self._steps[party].append((key, amount, None))

    def wait(self, party: int, owner: Term | None, semaphore: Term | Hashable, amount: Term, guard: Term) -> None:
        at = self._next(party)
        for key, test in self._keys(owner, semaphore):
            self._wait(party, at, key, amount, e.and_(guard, test))

    def _wait(self, party: int, at: int, key: Key, amount: Term, happens: Term) -> None:
        self._rounds[party] += party in self._has_paid or not self._rounds[party]
        self._has_paid.discard(party)
        taken = self._taken[party, key] = self._taken.get((party, key), e.ZERO) + e.ite(happens, amount, 0)
        self._waits[key].append(_Wait(party, at, self._rounds[party], e.ite(happens, taken, -ENDLESS)))
        self._steps[party].append((key, amount, happens))

    def call_again(self, is_global: Callable[[Key], bool]) -> None:
        """Adds at least what later calls can do to this one. Only semaphores that outlast a call carry that.

        Each party signals and waits on those once more, and then pays them without end.
        """
        for party, steps in self._steps.items():
            lasting = [step for step in steps if is_global(step[0])]
            for key, amount, happens in lasting:
                if happens is None:
                    self._pay(party, self._next(party), key, amount)
                else:
                    self._wait(party, self._next(party), key, amount, happens)
            for key in dict.fromkeys(key for key, _, _ in lasting if key[0] != party):
                self._pay(party, self._next(party), key, e.const(ENDLESS))

    def _keys(self, owner: Term | None, semaphore: Term | Hashable) -> list[tuple[Key, Term]]:
        if owner is None or not isinstance(semaphore, Term):
            return [((None, semaphore), e.TRUE)]
        return [((party, key), e.and_(a, b)) for party, a in _cases(owner) for key, b in _cases(semaphore)]

    def touch(
        self, party: int, memory: Hashable, owner: Term, happens: Term, points: Axis, kind: str, dues: list[int | Term]
    ) -> None:
        """A DMA's `dues` say which payments end it: so many shared ones on, or the next to this semaphore."""
        touch = _Touch(party, self._next(party), happens, points, kind, [] if dues else None)
        self._unpaid += [(touch, due) for due in dues]
        for number, test in _cases(owner):
            self._touches[memory, number].append(touch._replace(happens=e.and_(happens, test)))

    def _position(self, party: int) -> Term:
        return e.var(f"position of {party}", 0, self._counts[party])

    def _is_over(self, event: _Payment | _Wait | _Touch) -> Term:
        return e.gt(self._position(event.party), event.at)

    def _strays(self, parties: set[int]) -> Term:
        """What the method does not cover: a payment that is negative, or goes to no party."""
        lost = (
            it.amount for (owner, _), each in self._payments.items() if owner not in {None, *parties} for it in each
        )
        return e.or_(*self._unusual, *map(e.truth, lost))

    def _hangs(self) -> Term:
        """Parties that all wait for more than they have been paid so far are stuck under every schedule.

        No payment lies within a run of waits, so it is enough to know in which run each party is.
        """
        stuck = {party: e.var(f"round of {party}", 1, self._rounds[party] + 1) for party in self._counts}
        blocked = defaultdict[int, list[Term]](list)
        for key, waits in self._waits.items():
            made = defaultdict[Term, list[Term]](list)
            for payment in self._payments.get(key, ()):
                made[e.gt(stuck[payment.party], payment.round)].append(payment.amount)
            paid = e.total(e.ite(is_made, e.total(amounts), 0) for is_made, amounts in made.items())
            for party, _, round, needs in waits:
                blocked[party].append(e.and_(e.eq(stuck[party], round), e.gt(needs, paid)))
        ended = {party: e.gt(round, self._rounds[party]) for party, round in stuck.items()}
        return e.and_(*[e.or_(ended[party], *blocked[party]) for party in ended], e.not_(e.and_(*ended.values())))

    def unbalanced(self, parties: set[int]) -> Term:
        levels = (
            e.total(it.amount for it in self._payments.get(key, ())) - self._taken.get((key[0], key), e.ZERO)
            for key in dict.fromkeys([*self._payments, *self._waits])
            if key[0] is not None
        )
        return e.or_(self._hangs(), *map(e.truth, levels), self._strays(parties))

    def _is_withheld(self, party: int, at: int) -> Term:
        return (
            e.truth(e.var(f"payment {at} of {party} is not whole", 0, 1)) if (party, at) in self._of_dmas else e.FALSE
        )

    def is_reachable(self) -> Iterator[Term]:
        def time(party: int, round: int) -> Term:
            return e.var(f"time {round} of {party}")

        def paid(payment: _Payment, wait: _Wait) -> Term:
            amount = payment.amount - e.and_(self._is_withheld(*payment[:2]), e.gt(payment.amount, 0))
            if payment.party == wait.party:
                return amount if payment.round < wait.round else e.ZERO
            earlier = e.lt(time(payment.party, payment.round), time(wait.party, wait.round))
            return e.ite(e.and_(self._is_over(payment), earlier), amount, 0)

        for party, rounds in self._rounds.items():
            yield from (e.le(time(party, at), time(party, at + 1)) for at in range(rounds))
        for key, waits in self._waits.items():
            totals: dict[tuple[int, int], Term] = {}
            for wait in waits:
                if (wait.party, wait.round) not in totals:
                    totals[wait.party, wait.round] = e.total(paid(it, wait) for it in self._payments.get(key, ()))
                yield e.implies(self._is_over(wait), e.le(wait.needs, totals[wait.party, wait.round]))

    def races(self) -> Iterator[Term]:
        """One condition for each memory, on a state that is reachable."""
        element = e.var("element")
        for touches in self._touches.values():
            doers = defaultdict[tuple[int, int], dict[str, list[Term]]](lambda: defaultdict(list))
            for touch in touches:
                position, payers = self._position(touch.party), touch.payers
                if payers is None:
                    is_active = e.eq(position, touch.at)
                else:
                    is_active = e.and_(self._is_over(touch), *[self._is_withheld(touch.party, at) for at in payers])
                doer = doers[touch.party, (payers or [touch.at])[0]]  # the ends of one DMA do not race
                doer[touch.kind].append(e.and_(is_active, touch.happens, touch.points.may_hold(element)))
            read, write, atomic = (
                e.or_(*[it for doer in doers.values() for it in doer[kind]]) for kind in ("read", "write", "atomic")
            )
            count = e.total(e.or_(*[it for each in doer.values() for it in each]) for doer in doers.values())
            yield e.or_(e.and_(write, e.ge(count, 2)), e.and_(atomic, read))

    def early(self, parties: set[int], is_global: Callable[[Key], bool]) -> Iterator[Term]:
        """A payment reaches a chip that has not begun."""
        yield self._strays(parties)
        for key, payments in self._payments.items():
            if (owner := key[0]) is not None and owner in parties and not is_global(key):
                others = [it for it in payments if cores.chip_of(it.party) != cores.chip_of(owner)]
                sent = e.or_(*[e.and_(self._is_over(it), e.truth(it.amount)) for it in others])
                yield e.and_(e.eq(self._position(owner), 0), sent)
