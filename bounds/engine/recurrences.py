"""Closed forms for the state and the trip counts of cycles, and simplification of a summary in context."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.engine.summary import Cycle, Event, Given, Item, Slot, known_after, mapped
from bounds.expr import Term
from bounds.solve.budget import SECOND
from bounds.solve.prover import Prover
from bounds.solve.simplify import Simplifier
from bounds.solve.summation import has_sum, summed

_SUSPECT = 1 << 20  # more trips than this may come from a loose interval, so the solver is asked


class Unwrapper:
    """Gives what a term would be if nothing overflowed. That is only ever a guess, or an explanation."""

    def __init__(self) -> None:
        self.done: dict[Term, Term] = {}

    def __call__(self, term: Term) -> Term:
        for part in e.walk([term], self.done):
            args = [self.done[arg] for arg in part.args]
            self.done[part] = args[0] if part.op == "wrap" else e.rebuild(part, args)
        return self.done[term]


def without_wraps(term: Term) -> Term:
    return Unwrapper()(term)


def solved(items: Sequence[Item], prover: Prover | None = None) -> list[Item]:
    """The summary with every closed form put in. With a prover, each term is also simplified where it stands."""
    return _Solver().scope(items, prover)


class _Solver:
    def __init__(self) -> None:
        self.known = e.Substitution({})  # the results of the cycles so far, which only later items mention

    def scope(self, items: Sequence[Item], prover: Prover | None) -> list[Item]:
        result: list[Item] = []
        simplifiers: dict[Term, Simplifier] = {}

        def under(guard: Term) -> Callable[[Term], Term]:
            if prover is None:
                return self.known
            simplify = simplifiers.setdefault(guard, Simplifier(prover, guard))
            return lambda term: simplify(self.known(term))

        for item in items:
            if isinstance(item, Given):
                new: Item = Given(self.known(item.condition), self.known(item.guard), item.reason)
            else:
                guard = self._guard(item.guard, under, prover)
                if isinstance(item, Cycle):
                    new = self._cycle(item._replace(guard=guard), under(guard), prover)
                else:
                    new = Event(item.tag, guard, () if guard is e.FALSE else tuple(map(under(guard), item.terms)))
                if guard is e.FALSE or (
                    isinstance(new, Cycle) and (new.trips is e.ZERO or not (new.body or new.results()))
                ):
                    continue
            result.append(new)
            if prover is not None and (fact := known_after(new)) is not e.TRUE:
                prover.add(fact)
        return result

    def _guard(self, guard: Term, under: Callable[[Term], Callable[[Term], Term]], prover: Prover | None) -> Term:
        """Each conjunct is simplified under the smaller ones, which as a rule were tested first."""
        kept = e.TRUE
        for part in sorted(e.conjuncts(guard), key=e.size) if prover is not None else (guard,):
            kept = e.and_(kept, under(kept)(part))
        return kept

    def _cycle(self, cycle: Cycle, outside: Callable[[Term], Term], prover: Prover | None) -> Cycle:
        slots = tuple(slot._replace(entry=outside(slot.entry)) for slot in cycle.slots)
        if cycle.guard is e.FALSE or (cycle.counted and outside(cycle.trips) is e.ZERO):
            self.known.done.update(
                {slot.exit: slot.entry for slot in slots} | dict.fromkeys(cycle.results()[len(slots) :], e.ZERO)
            )
            return cycle._replace(trips=e.ZERO)
        cycle = cycle._replace(slots=slots, invariants=e.conjuncts(e.and_(*map(outside, cycle.invariants))))
        if cycle.counted:
            cycle = self._count(cycle, outside(cycle.trips), prover)
        else:
            cycle = cycle._replace(going=self.known(cycle.going))
            if prover is not None:
                cycle = cycle._replace(going=Simplifier(prover.fork(cycle.guard, *cycle.invariants))(cycle.going))
        inner = None if prover is None else prover.fork(*cycle.inside())
        body = self.scope(cycle.body, inner)
        at_end = (lambda term: term) if inner is None else Simplifier(inner)
        cycle = cycle._replace(
            body=body, slots=tuple(slot._replace(next=at_end(self.known(slot.next))) for slot in cycle.slots)
        )
        cycle = self._close(cycle, prover)
        return cycle if cycle.counted or inner is None or prover is None else self._limited(cycle, prover, inner)

    def _limited(self, cycle: Cycle, outer: Prover, inner: Prover) -> Cycle:
        """Bound the trips of a loop whose distance from its end halves each time."""
        for test in e.conjuncts(cycle.going) if cycle.trips.hi == e.INF else ():
            distance = 1 - test.args[0] if test.op == "le" else e.ZERO
            if distance is e.ZERO or not inner.proves(
                e.le(cycle.at_next()(distance), cycle.at_head()(distance) // 2), work=SECOND / 50
            ):
                continue
            start = outer.maximum(cycle.at_entry()(distance), cycle.guard, work=SECOND / 50)
            if isinstance(start, int):
                most = max(start, 0).bit_length()
                return cycle._replace(invariants=(*cycle.invariants, e.le(cycle.turn + e.truth(cycle.going), most)))
        return cycle

    def _count(self, cycle: Cycle, trips: Term, prover: Prover | None) -> Cycle:
        """Give a cycle its trip count, and a counter with the range that follows from it."""
        most = min(trips.hi, cycle.counter.hi + 1)
        if (
            most > _SUSPECT
            and prover is not None
            and prover.proves(e.le(trips, _SUSPECT), cycle.guard, work=SECOND / 50)
        ):
            most = prover.maximum(trips, cycle.guard, ceiling=_SUSPECT, work=SECOND / 50)
        counter = e.var(cycle.counter.data, 0, max(most, 1) - 1)
        if counter is not cycle.counter:
            self.known.done[cycle.counter] = counter
        return cycle._replace(counter=counter, trips=trips, going=e.lt(cycle.turn, trips), counted=True)

    def _close(self, cycle: Cycle, prover: Prover | None) -> Cycle:
        forms: dict[Slot, Callable[[Term], Term]] = {}
        heads: dict[Term, Term] = {}
        local = cycle.own() - {cycle.counter}
        progress = True
        while progress:
            progress, put = False, e.Substitution(heads)
            for slot in cycle.slots:
                if slot not in forms and (form := _closed_form(slot, put(slot.next), cycle, local)) is not None:
                    forms[slot], heads[slot.head], progress = form, form(cycle.counter), True
        at_turn = e.Substitution({slot.head: form(cycle.turn) for slot, form in forms.items()})
        rest = cycle._replace(slots=tuple(s for s in cycle.slots if s not in forms), going=at_turn(cycle.going))
        rest = rest._replace(invariants=tuple(map(at_turn, cycle.invariants)))
        trips = None if cycle.counted else _trips(rest, prover)
        if trips is e.ZERO:  # the cycle is dropped, so all its results need values
            self.known.done.update({slot.exit: slot.entry for slot in rest.slots})
        if trips is not None:
            self.known.done[cycle.trips] = trips
            turn, counter = e.var(f"turn {cycle.counter.data}", 0, trips.hi), e.var(cycle.counter.data, 0, trips.hi - 1)
            invariants = tuple(e.substitute(fact, {cycle.turn: turn}) for fact in rest.invariants)
            rest = rest._replace(
                counter=counter, turn=turn, trips=trips, going=e.lt(turn, trips), counted=True, invariants=invariants
            )
            heads = {cycle.counter: counter} | {slot.head: form(counter) for slot, form in forms.items()}
        self.known.done.update({slot.exit: form(rest.trips) for slot, form in forms.items()})
        if not heads:
            return rest
        put = e.Substitution(heads)
        return rest._replace(
            body=mapped(rest.body, put), slots=tuple(slot._replace(next=put(slot.next)) for slot in rest.slots)
        )


def _closed_form(slot: Slot, after: Term, cycle: Cycle, local: set[Term]) -> Callable[[Term], Term] | None:
    """A slot's value after so many trips, if it is constant, adds up, drains, keeps a record, or forgets its past."""
    if after is slot.head:
        return lambda turns: slot.entry
    if e.is_state(after):
        return None
    if not e.mentions(after, local):
        return lambda turns: e.ite(e.ge(turns, 1), e.substitute(after, {cycle.counter: turns - 1}), slot.entry)
    if after.op in ("min", "max") and slot.head in after.args:
        others = [arg for arg in after.args if arg is not slot.head]
        atoms = [atom for arg in others for atom in e.parts(arg)[0] if atom is not cycle.counter]
        if not any(e.mentions(atom, {*local, cycle.counter}) for atom in atoms):  # linear, so extreme at an end

            def extreme(turns: Term) -> Term:
                ends = [e.substitute(arg, {cycle.counter: at}) for arg in others for at in (e.ZERO, turns - 1)]
                pick = e.minimum if after.op == "min" else e.maximum
                return e.ite(e.ge(turns, 1), pick(slot.entry, *ends), slot.entry)

            return extreme
    change = (after.args[0] if after.op == "wrap" else after) - slot.head
    if after.op != "wrap" and (step := _drained_by(slot.head, after)) is not None and not e.mentions(step, local):
        if step.lo < 0 or has_sum(summed(cycle.counter, cycle.trips, step)):
            return None
        floor = slot.entry.lo < 0  # then the value is not clamped until the first trip ends
        return lambda turns: e.ite(
            e.ge(turns, int(floor)), e.maximum(slot.entry - summed(cycle.counter, turns, step), 0), slot.entry
        )
    if e.mentions(change, local) or has_sum(summed(cycle.counter, cycle.trips, change)):
        return None

    def value(turns: Term) -> Term:
        unwrapped = slot.entry + summed(cycle.counter, turns, change)
        return e.wrap(unwrapped, after.data) if after.op == "wrap" else unwrapped

    return value


def _drained_by(head: Term, after: Term) -> Term | None:
    """`step` if the next value is `head - min(step, head)`, as with a remainder that is carried."""
    taken = head - after
    return (
        e.minimum(*[arg for arg in taken.args if arg is not head]) if taken.op == "min" and head in taken.args else None
    )


def _trips(cycle: Cycle, prover: Prover | None) -> Term | None:
    """The trips of a loop whose test depends on the trip number alone: guessed without wraps, then proved with them."""
    never = e.ZERO if cycle.at_entry()(cycle.going) is e.FALSE else None
    if e.mentions(cycle.going, [slot.head for slot in cycle.slots]):
        return never
    plain, limits, always = without_wraps(cycle.going), [], []
    for test in e.conjuncts(plain):
        exact = test.op == "not" and test.args[0].op == "eq"
        value = test.args[0].args[0] if exact else test.args[0] if test.op == "le" else test
        slope = e.parts(value)[0].get(cycle.turn, 0)
        if not e.mentions(test, [cycle.turn]):
            always.append(test)
        elif not slope or e.mentions(offset := value - cycle.turn * slope, [cycle.turn]):
            return None
        elif exact or slope > 0:
            limits.append(-offset // slope + (not exact))
        else:
            always.append(e.le(offset, 0))
    if not limits:
        return never
    trips = e.ite(e.and_(*always), e.maximum(e.minimum(*limits), 0), 0)
    if plain is cycle.going and all(test.op == "le" or test in always for test in e.conjuncts(plain)):
        return trips
    agrees = e.implies(e.le(cycle.turn, trips), e.eq(cycle.going, e.lt(cycle.turn, trips)))
    return trips if prover is not None and prover.proves(agrees, cycle.guard) else None
