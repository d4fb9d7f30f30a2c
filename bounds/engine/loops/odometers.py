"""A loop that carries the indices of a grid, as `emit_pipeline`'s does, becomes the nest that it stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.summary import Item, LoopSummary, Phi, all_terms, known_after, mapped
from bounds.expr import Table, Term
from bounds.solve import limits
from bounds.solve.algebra.polynomial import poly
from bounds.solve.smt.prover import Prover

_MOST_DIGITS = 6
_NEAR = 8  # trips from an end of the loop, within which a test of the trip's number needs no product


class _Digit(NamedTuple):
    phi: Phi
    radix: Term


def as_nests(items: Sequence[Item], prover: Prover) -> list[Item]:
    used = set(e.leaves(*all_terms(items)))

    def scope(inner: Sequence[Item], known: Prover) -> list[Item]:
        result: list[Item] = []
        for item in inner:
            fact = known_after(item)
            if isinstance(item, LoopSummary):
                item = item._replace(body=scope(item.body, known.fork(*item.inside())))
                phis = [phi for phi in item.scalars if phi.entry is e.ZERO and phi.exit not in used]
                state = item.own() - {phi.head for phi in phis}
                phis = [phi for phi in phis if not e.mentions(phi.next, state)]
                if item.counted and phis and (digits := _digits(item, phis, [], known.fork(*item.inside()))):
                    item = _nest(item, digits)
            result.append(item)
            known.add(fact)
        return result

    return scope(items, prover)


def _digits(loop: LoopSummary, phis: Sequence[Phi], faster: list[_Digit], prover: Prover) -> list[_Digit] | None:
    """Fastest first. Each is proved to count as a digit does, and their radices to multiply to the trips."""
    cycle, carry = e.product(it.radix for it in faster), e.and_(*[e.eq(it.phi.head + 1, it.radix) for it in faster])
    ranges = [e.between(0, it.phi.head, it.radix - 1) for it in faster]
    if faster and prover.proves(e.eq(loop.trips, cycle), work=limits.QUICK_CHECK):
        return faster
    for phi in phis if len(faster) < _MOST_DIGITS else ():
        rest = [other for other in phis if other is not phi]
        for radix in (
            () if e.mentions(phi.next, {it.head for it in rest}) else dict.fromkeys(_radices(loop, phi, cycle))
        ):
            head, is_slowest = phi.head, (poly(loop.trips) - poly(cycle * radix)).constant == 0
            steps = e.eq(phi.next, e.ite(carry, e.ite(e.eq(head + 1, radix), 0, head + 1), head))
            ends = e.and_(carry, e.eq(head + 1, radix)) if is_slowest else e.FALSE
            claim = e.and_(
                e.ge(radix, 1), e.implies(e.and_(*ranges, e.between(0, head, radix - 1)), e.or_(ends, steps))
            )
            counts = prover.proves(claim, work=limits.QUICK_CHECK)
            if counts and (found := _digits(loop, rest, [*faster, _Digit(phi, radix)], prover)):
                return found
    return None


def _radices(loop: LoopSummary, phi: Phi, cycle: Term) -> Iterator[Term]:
    own = loop.own()
    for test in (part for part in e.walk([e.without_wraps(phi.next)]) if part.op in ("eq", "le")):
        atoms, constant = e.parts(test.args[0])
        fixed = e.combine([(atom, k) for atom, k in atoms.items() if not e.mentions(atom, own)], constant)
        yield from (
            it for side in (fixed, -fixed) for it in (side, side + 1) if it.hi > 1 and e.mentions(test, [phi.head])
        )
    yield from [e.const(int(phi.head.hi) + 1)] * (phi.head.hi < loop.trips.hi < e.INF)
    whole, rest = poly(loop.trips).divided(poly(cycle))
    yield from [whole.term] * (not rest.terms and whole.denominator == 1)


def _nest(loop: LoopSummary, digits: Sequence[_Digit]) -> LoopSummary:
    name = loop.counter.data
    counters = [e.var(f"{name} digit {at}", 0, min(it.radix.hi, loop.trips.hi) - 1) for at, it in enumerate(digits)]
    strides = [e.product(it.radix for it in digits[:at]) for at in range(len(digits))]
    number = e.total(counter * stride for counter, stride in zip(counters, strides))

    def near(distances: Sequence[Term], most: int) -> Term:
        """The distance from an end, as far as it is compared with `most`."""
        return e.total(distance * e.clamp(stride, 1, most + 1) for distance, stride in zip(distances, strides))

    def step(term: Term, args: Sequence[Term]) -> Term:
        left = [it.radix - 1 - counter for it, counter in zip(digits, counters)]
        for distance, parts in ((loop.counter, counters), (loop.trips - 1 - loop.counter, left)):
            for sign in (1, -1) if term.op in ("le", "eq") else ():
                gap = (term.args[0] - distance * sign).constant
                if gap is not None and abs(gap) <= _NEAR:
                    return e.rebuild(term, [near(parts, abs(gap)) * sign + gap])
        return e.rebuild(term, args)

    change = e.Rewrite(step, {loop.counter: number} | {it.phi.head: at for it, at in zip(digits, counters)})
    body = mapped(loop.body, change)
    phis = [phi._replace(next=change(phi.next)) for phi in loop.phis if all(phi is not it.phi for it in digits)]
    entries, exits = [phi.entry for phi in phis], [phi.exit for phi in phis]
    for at, (counter, (_, radix)) in enumerate(zip(counters, digits)):
        is_outermost, turn = at == len(digits) - 1, e.var(f"turn {counter.data}", 0, counter.hi + 1)
        outer = [phi._replace(head=_copy(phi.head, at), next=_copy(phi.exit, at)) for phi in phis]
        ends = zip(entries, exits) if is_outermost else [(phi.head, phi.next) for phi in outer]
        own = tuple(phi._replace(entry=entry, exit=exit) for phi, (entry, exit) in zip(phis, ends))
        guard, trips = (loop.guard, e.ite(e.ge(loop.trips, 1), radix, 0)) if is_outermost else (e.TRUE, radix)
        level = LoopSummary(guard, counter, turn, trips, e.lt(turn, trips), True, own, body, (), loop.source)
        body, phis = [level], outer
    return level


def _copy(variable: Term, level: int) -> Term:
    if variable.op == "var":
        return e.var(f"{variable.data} {level}", variable.lo, variable.hi)
    return Table(f"{variable.data.name} {level}", variable.data.shape, variable.lo, variable.hi).term
