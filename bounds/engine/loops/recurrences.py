"""Closed forms for the state and the trip counts of loops, and simplification of a summary in context."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.engine.loops.chunks import taken
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, Phi, carried, known_after, mapped
from bounds.engine.loops.termination import with_halving_limit
from bounds.expr import Term
from bounds.solve import limits
from bounds.solve.algebra.polynomial import TooHard, poly
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.summation import has_sum, summed

_SUSPECT = 1 << 20  # more trips than this may come from a loose interval, so the solver is asked


def solved(items: Sequence[Item], prover: Prover | None = None) -> list[Item]:
    """The summary with every closed form put in. With a prover, each term is also simplified where it stands."""
    return _Solver().scope(items, prover)


class _Solver:
    def __init__(self) -> None:
        self.known = e.Substitution({})  # the results of the loops so far, which only later items mention

    def scope(self, items: Sequence[Item], prover: Prover | None) -> list[Item]:
        result: list[Item] = []
        simplifiers: dict[Term, Simplifier] = {}

        def under(guard: Term) -> Callable[[Term], Term]:
            if prover is None:
                return self.known
            simplify = simplifiers.setdefault(guard, Simplifier(prover, guard))
            return lambda term: simplify(self.known(term))

        for item in items:
            if isinstance(item, Assumed):
                new: Item = Assumed(self.known(item.condition), self.known(item.guard), item.origin)
            else:
                guard = self._guard(item.guard, under, prover)
                if isinstance(item, LoopSummary):
                    new = self._loop(item._replace(guard=guard), under(guard), prover)
                else:
                    new = Event(item.tag, guard, () if guard is e.FALSE else tuple(map(under(guard), item.terms)))
                if guard is e.FALSE or (
                    isinstance(new, LoopSummary) and (new.trips is e.ZERO or not (new.body or new.results()))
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

    def _loop(self, loop: LoopSummary, outside: Callable[[Term], Term], prover: Prover | None) -> LoopSummary:
        phis = tuple(phi._replace(entry=outside(phi.entry)) for phi in loop.phis)
        if loop.guard is e.FALSE or (loop.counted and outside(loop.trips) is e.ZERO):
            self.known.done.update(
                {phi.exit: phi.entry for phi in phis} | dict.fromkeys(loop.results()[len(phis) :], e.ZERO)
            )
            return loop._replace(trips=e.ZERO)
        loop = loop._replace(phis=phis, invariants=e.conjuncts(e.and_(*map(outside, loop.invariants))))
        if loop.counted:
            loop = self._count(loop, outside(loop.trips), prover)
        else:
            loop = loop._replace(going=self.known(loop.going))
            if prover is not None:
                loop = loop._replace(going=Simplifier(prover.fork(loop.guard, *loop.invariants))(loop.going))
        inner = None if prover is None else prover.fork(*loop.inside())
        body = self.scope(loop.body, inner)
        at_end = (lambda term: term) if inner is None else Simplifier(inner)
        loop = loop._replace(
            body=body, phis=tuple(phi._replace(next=at_end(self.known(phi.next))) for phi in loop.phis)
        )
        loop = self._close(loop, prover)
        return loop if loop.counted or inner is None or prover is None else with_halving_limit(loop, prover, inner)

    def _count(self, loop: LoopSummary, trips: Term, prover: Prover | None) -> LoopSummary:
        """Give a loop its trip count, and a counter with the range that follows from it."""
        most = min(trips.hi, loop.counter.hi + 1)
        if (
            most > _SUSPECT
            and prover is not None
            and prover.proves(e.le(trips, _SUSPECT), loop.guard, work=limits.QUICK_CHECK)
        ):
            most = prover.maximum(trips, loop.guard, ceiling=_SUSPECT, work=limits.QUICK_CHECK)
        counter = e.var(loop.counter.data, 0, max(most, 1) - 1)
        if counter is not loop.counter:
            self.known.done[loop.counter] = counter
        return loop._replace(counter=counter, trips=trips, going=e.lt(loop.turn, trips), counted=True)

    def _close(self, loop: LoopSummary, prover: Prover | None) -> LoopSummary:
        forms: dict[Phi, Callable[[Term], Term]] = {}
        heads: dict[Term, Term] = {}
        local = loop.own() - {loop.counter}
        progress = True
        while progress:
            progress, put = False, e.Substitution(heads)
            for phi in loop.phis:
                if phi not in forms and (form := _closed_form(phi, put(phi.next), loop, local, prover)) is not None:
                    forms[phi], heads[phi.head], progress = form, form(loop.counter), True
        at_turn = e.Substitution({phi.head: form(loop.turn) for phi, form in forms.items()})
        rest = loop._replace(phis=tuple(s for s in loop.phis if s not in forms), going=at_turn(loop.going))
        rest = rest._replace(invariants=tuple(map(at_turn, loop.invariants)))
        trips = None if loop.counted else _trips(rest, prover)
        if trips is e.ZERO:  # the loop is dropped, so all its results need values
            self.known.done.update({phi.exit: phi.entry for phi in rest.phis})
        if trips is not None:
            self.known.done[loop.trips] = trips
            turn, counter = e.var(f"turn {loop.counter.data}", 0, trips.hi), e.var(loop.counter.data, 0, trips.hi - 1)
            tested = [e.implies(e.lt(loop.turn, trips), rest.going)] * e.mentions(rest.going, carried([rest]))
            invariants = tuple(e.substitute(fact, {loop.turn: turn}) for fact in (*rest.invariants, *tested))
            rest = rest._replace(
                counter=counter, turn=turn, trips=trips, going=e.lt(turn, trips), counted=True, invariants=invariants
            )
            heads = {loop.counter: counter} | {phi.head: form(counter) for phi, form in forms.items()}
        self.known.done.update({phi.exit: form(rest.trips) for phi, form in forms.items()})
        if not heads:
            return rest
        put = e.Substitution(heads)
        return rest._replace(
            body=mapped(rest.body, put), phis=tuple(phi._replace(next=put(phi.next)) for phi in rest.phis)
        )


def _closed_form(
    phi: Phi, after: Term, loop: LoopSummary, local: set[Term], prover: Prover | None
) -> Callable[[Term], Term] | None:
    """A phi's value after so many trips, if it is constant, adds up, drains, keeps a record, or forgets its past."""
    if after is phi.head:
        return lambda turns: phi.entry
    if e.is_state(after):
        return None
    if not e.mentions(after, local):
        return lambda turns: e.ite(e.ge(turns, 1), e.substitute(after, {loop.counter: turns - 1}), phi.entry)
    if (trip := _only_trip(phi.head, after, loop.counter, local)) is not None:
        changed = e.substitute(after, {loop.counter: _among(trip, loop.counter), phi.head: phi.entry})
        return lambda turns: e.ite(e.between(0, trip, turns - 1), changed, phi.entry)
    if after.op in ("min", "max") and phi.head in after.args:
        others = [arg for arg in after.args if arg is not phi.head]
        atoms = [atom for arg in others for atom in e.parts(arg)[0] if atom is not loop.counter]
        if not any(e.mentions(atom, {*local, loop.counter}) for atom in atoms):  # linear, so extreme at an end

            def extreme(turns: Term) -> Term:
                ends = [e.substitute(arg, {loop.counter: at}) for arg in others for at in (e.ZERO, turns - 1)]
                pick = e.minimum if after.op == "min" else e.maximum
                return e.ite(e.ge(turns, 1), pick(phi.entry, *ends), phi.entry)

            return extreme
    change = (after.args[0] if after.op == "wrap" else after) - phi.head
    if after.op != "wrap" and (step := _drained_by(phi.head, after)) is not None and not e.mentions(step, local):
        if step.lo < 0 or has_sum(summed(loop.counter, loop.trips, step)):
            return None
        floor = phi.entry.lo < 0  # then the value is not clamped until the first trip ends
        return lambda turns: e.ite(
            e.ge(turns, int(floor)), e.maximum(phi.entry - summed(loop.counter, turns, step), 0), phi.entry
        )
    if prover and after.op != "wrap" and not e.mentions(change, local) and (pieces := taken(change, loop, prover)):
        return lambda turns: phi.entry + pieces(turns)
    if e.mentions(change, local) or has_sum(total := summed(loop.counter, loop.trips, change)):
        return None
    has_choices = any(part.op in ("min", "max", "ite") for part in e.dependents([change], [loop.counter]))
    if has_choices and not {part for part in e.walk([total]) if part.op == "mul"} <= {*e.walk([change, loop.trips])}:
        return None  # a piecewise polynomial would stall the solver wherever the value is used

    def value(turns: Term) -> Term:
        unwrapped = phi.entry + summed(loop.counter, turns, change)
        return e.wrap(unwrapped, after.data) if after.op == "wrap" else unwrapped

    return value


def _among(trip: Term, counter: Term) -> Term:
    return e.maximum(trip, 0) if counter.hi == e.INF else e.clamp(trip, 0, int(counter.hi))


def _only_trip(head: Term, after: Term, counter: Term, local: set[Term]) -> Term | None:
    """The one trip that can change a flag."""
    if (head.lo, head.hi) != (0, 1) or e.mentions(after, local - {head}):
        return None
    for test in (part for part in e.walk([after]) if part.op == "eq"):
        trip = counter - test.args[0] * e.parts(test.args[0])[0].get(counter, 0)
        stays = (e.substitute(after, {test: e.FALSE, head: value}) is value for value in (e.ZERO, e.ONE))
        if not e.mentions(trip, {head, counter}) and all(stays):
            return trip
    return None


def _drained_by(head: Term, after: Term) -> Term | None:
    """`step` if the next value is `head - min(step, head)`, as with a remainder that is carried."""
    taken = head - after
    return (
        e.minimum(*[arg for arg in taken.args if arg is not head]) if taken.op == "min" and head in taken.args else None
    )


def _trips(loop: LoopSummary, prover: Prover | None) -> Term | None:
    """The trips of a loop whose tests can be solved for the trip number.

    One on that number alone is guessed without wraps, and then proved with them.
    """
    never = e.ZERO if loop.at_entry()(loop.going) is e.FALSE else None
    heads = [phi.head for phi in loop.phis]
    on_state = [test for test in e.conjuncts(loop.going) if e.mentions(test, heads)]
    ends = [end for test in on_state if (end := _geometric_end(test, loop, prover)) is not None]
    if len(ends) < len(on_state):
        return never
    rest = e.and_(*[test for test in e.conjuncts(loop.going) if test not in on_state])
    plain, always = e.without_wraps(rest), []
    for test in e.conjuncts(plain):
        exact = test.op == "not" and test.args[0].op == "eq"
        value = test.args[0].args[0] if exact else test.args[0] if test.op == "le" else test
        slope = e.parts(value)[0].get(loop.turn, 0)
        if not e.mentions(test, [loop.turn]):
            always.append(test)
        elif not slope or e.mentions(offset := value - loop.turn * slope, [loop.turn]):
            if test.op != "le" or (end := _polynomial_end(value, loop.turn)) is None:
                return None
            ends.append(end)
        elif exact or slope > 0:
            ends.append(-offset // slope + (not exact))
        else:
            always.append(e.le(offset, 0))
    if not ends:
        return never
    trips = e.ite(e.and_(*always), e.maximum(e.minimum(*ends), 0), 0)
    if plain is rest and all(test.op == "le" or test in always for test in e.conjuncts(plain)):
        return trips
    agrees = e.implies(e.le(loop.turn, trips), e.eq(rest, e.lt(loop.turn, trips)))
    return trips if not on_state and prover is not None and prover.proves(agrees, loop.guard) else None


def _polynomial_end(value: Term, turn: Term) -> Term | None:
    """The first turn at which a value is positive, if it rises along a line of any slope, or a parabola."""
    try:
        scaled = poly(value)
    except TooHard:
        return None
    powers = (scaled * scaled.denominator).powers(turn)
    if len(powers) not in (2, 3) or powers[-1].term.lo <= 0 or any(each.mentions((turn,)) for each in powers):
        return None
    if len(powers) == 2:
        return -powers[0].term // powers[1].term + 1
    c, b, a = (each.term for each in powers)
    a, b, c = (a, b // 2, c) if e.content(b) % 2 == 0 else (a * 2, b, c * 2)  # now of a * t**2 + 2 * b * t + c
    return e.ite(e.le(c, 0), (e.isqrt(b * b - a * c) - b) // a + 1, 0)


def _geometric_end(test: Term, loop: LoopSummary, prover: Prover | None) -> Term | None:
    """The first turn at which a test fails, of a value that is multiplied or divided by a power of two on each trip."""
    local = loop.own()
    for phi in loop.scalars if test.op == "le" else ():
        sign = e.parts(test.args[0])[0].get(phi.head, 0)
        if abs(sign) != 1 or e.mentions(limit := phi.head - test.args[0] * sign, local):
            continue
        divisor = phi.next.args[1].constant if phi.next.op == "div" else None
        factor = e.content(phi.next) if sign > 0 else divisor or 0
        small, large = (phi.entry, limit) if sign > 0 else (limit, phi.entry)
        if factor < 2 or factor & factor - 1 or phi.next is not (phi.head * factor if sign > 0 else phi.head // factor):
            continue
        if small.lo >= 1 or (prover is not None and prover.proves(e.ge(small, 1), loop.guard)):
            return e.cdiv(e.bit_length(large // e.maximum(small, 1)), factor.bit_length() - 1)
    return None
