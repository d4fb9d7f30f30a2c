"""Unrolling a summary, which leaves no state and so loses nothing. It is the fallback for short loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from bounds import expr as e
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, all_terms, known_after, loops, mapped
from bounds.expr import INF, Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory

_WORK_PER_TERM = 10
_TRIPS_TAKEN_ON_TRUST = 16  # past this, the solver is asked whether a loop can really go on
_LIKELY_TRIPS = 10
_CHECKPOINTS = (2, 3, 4, 6, 8, 11, 16, 24, 32, 48, 64)  # trips of a while loop at which it is asked


class TooLarge(Exception):
    pass


def unrolled(
    items: Sequence[Item], theory: Theory, budget: Budget, limit: int, most_trips: float = INF
) -> list[Item] | None:
    """Events and givens alone, or None if that takes more than about `limit` terms.

    With `most_trips`, runs in which a loop makes more trips are left out: that serves to find inputs, never to prove.
    """
    if _likely_size(items, most_trips) > 3 * budget.size(limit):
        return None
    unroller = _Unroller(Prover(theory, budget), limit, most_trips)
    try:
        unroller.scope(items, {}, e.TRUE)
    except TooLarge:
        return None
    return unroller.flat


def _likely_size(items: Sequence[Item], most_trips: float) -> float:
    """A guess, which saves building most of an unrolled program only to find it too large."""
    size: float = e.size(*all_terms([item for item in items if not isinstance(item, LoopSummary)]))
    for loop in (item for item in items if isinstance(item, LoopSummary)):
        likely = min(loop.trips.hi, loop.counter.hi + 1, most_trips, _LIKELY_TRIPS)
        size += max(loop.trips.lo, likely) * (
            _likely_size(loop.body, most_trips) + e.size(*[phi.next for phi in loop.phis])
        )
    return size


def innermost_unrolled(
    items: Sequence[Item], prover: Prover, limit: int, wanted: Callable[[LoopSummary], bool]
) -> list[Item]:
    """The summary with short innermost loops written out, so that those around them can fold or be amortised."""
    result, known = list[Item](), e.Substitution({})
    for item in items:
        for new in mapped([item], known):
            if isinstance(new, LoopSummary) and not loops(new.body) and wanted(new):
                with suppress(TooLarge):
                    unroller = _Unroller(prover, limit, INF)
                    known.done.update(unroller.loop(new, e.Substitution({}), new.guard))
                    result += unroller.flat
                    continue
            if isinstance(new, LoopSummary):
                ends = Event(0, e.TRUE, tuple(phi.next for phi in new.phis))
                *body, last = innermost_unrolled([*new.body, ends], prover.fork(*new.inside()), limit, wanted)
                assert isinstance(last, Event)
                new = new._replace(body=body, phis=tuple(s._replace(next=end) for s, end in zip(new.phis, last.terms)))
            result.append(new)
            prover.add(known_after(new))
    return result


def without_single_trips(items: Sequence[Item], prover: Prover) -> list[Item]:
    """An innermost loop that makes at most one trip becomes a branch."""

    def limited(scope: Sequence[Item], known: Prover) -> Iterator[Item]:
        for item in scope:
            if isinstance(item, LoopSummary) and loops(item.body):
                item = item._replace(body=list(limited(item.body, known.fork(*item.inside()))))
            elif isinstance(item, LoopSummary) and item.counted:
                is_single = known.proves(e.le(item.trips, 1), item.guard, work=limits.QUICK_CHECK)
                item = item._replace(trips=e.minimum(item.trips, 1)) if is_single else item
            yield item
            known.add(known_after(item))

    short = list(limited(items, prover.fork()))
    return innermost_unrolled(short, prover, limits.LONG_TERMS, lambda loop: loop.trips.hi <= 1)


class _Unroller:
    def __init__(self, prover: Prover, limit: int, most_trips: float) -> None:
        self.prover, self.left, self.most_trips = prover, prover.budget.size(limit), most_trips
        self.flat: list[Item] = []

    def scope(self, items: Sequence[Item], values: dict[Term, Term], alive: Term) -> e.Substitution:
        now = e.Substitution(values)
        for item in items:
            if isinstance(item, Assumed):
                self.flat.append(Assumed(e.implies(alive, now(item.condition))))
                continue
            guard = e.and_(alive, now(item.guard))
            if isinstance(item, LoopSummary):
                results = self.loop(item, now, guard)
                values.update(results)
                now.done.update(results)
            elif guard is not e.FALSE:
                self.flat.append(Event(item.tag, guard, tuple(map(now, item.terms))))
        return now

    def loop(self, loop: LoopSummary, outer: e.Substitution, guard: Term) -> dict[Term, Term]:
        """Each trip starts from the state that it has if it runs at all, so only the results need choices."""
        state = [outer(phi.entry) for phi in loop.phis]
        trips = outer(loop.trips) if loop.counted else None
        most = loop.counter.hi + 1 if trips is None else min(self._most(trips, guard), loop.counter.hi + 1)
        if trips is not None and trips.lo * e.size(*all_terms(loop.body)) > 2 * self.left:
            raise TooLarge
        results, count, running, turn = list(state), e.ZERO, e.TRUE, 0
        while turn < most:
            values = {**outer.mapping, **loop.state(e.const(turn), state)}
            running = e.lt(turn, trips) if trips is not None else e.and_(running, e.substitute(loop.going, values))
            alive = e.and_(guard, running)
            doubtful = trips is None and running is not e.TRUE
            if alive is e.FALSE or (doubtful and turn in _CHECKPOINTS and self.prover.proves(e.not_(alive))):
                break
            if doubtful and turn >= _CHECKPOINTS[-1]:
                raise TooLarge
            if turn >= self.most_trips and running is not e.TRUE:
                self.flat.append(Assumed(e.not_(alive)))
                break
            end = self.scope(loop.body, values, alive)
            state = [end(phi.next) for phi in loop.phis]
            results = [(e.either if e.is_state(new) else e.ite)(running, new, old) for new, old in zip(state, results)]
            count, turn = count + running, turn + 1
            self._charge(len(end.done) - len(values) + 1)
        return dict(zip(loop.results(), [*results, count]))

    def _most(self, trips: Term, guard: Term) -> Limit:
        most = trips.hi
        if most > _TRIPS_TAKEN_ON_TRUST and trips.lo < most and self.most_trips == INF:
            if most > self.left and not self.prover.proves(e.le(trips, self.left), guard):
                raise TooLarge
            most = self.prover.maximum(trips, guard, ceiling=self.left, work=limits.SMALL_CHECK)
        if trips.lo > self.left or min(most, self.most_trips) > self.left:
            raise TooLarge
        return most

    def _charge(self, terms: int) -> None:
        self.left -= terms
        self.prover.budget.spend(terms * _WORK_PER_TERM)
        if self.left < 0 or self.prover.budget.expired():
            raise TooLarge
