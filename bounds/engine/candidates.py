"""Guesses at the invariants of cycles. None is trusted: `invariants` keeps those that it can prove."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import gcd

from bounds import expr as e
from bounds.engine.recurrences import without_wraps
from bounds.engine.summary import Cycle, Event, Item, Slot, cycles
from bounds.expr import Term

_PLAUSIBLE = 1 << 30  # a limit past this comes from a type, not from the program
_MOST_CONSTANTS = 8
_MOST_TESTS = 12
_LARGEST_TEST = 12  # nodes
_MOST_PAIRED = 6


def skipped(cycle: Cycle) -> dict[Term, Term]:
    """The results of a cycle that makes no trip."""
    return {slot.exit: slot.entry for slot in cycle.slots} | ({} if cycle.counted else {cycle.trips: e.ZERO})


def lifted(items: Sequence[Item], extra: Sequence[Term] = ()) -> list[Term]:
    """The terms of the items, and `extra` ones at their end, as they are while inner cycles are on their first trip."""
    found: list[Term] = []
    put = e.Substitution({})
    for item in items:
        if isinstance(item, Event):
            found += map(put, (item.guard, *item.terms))
        elif isinstance(item, Cycle):
            inner = lifted(item.body, [item.going, *[slot.next for slot in item.slots]])
            found += [put(term) for term in (item.guard, item.trips, *map(item.at_entry(), inner))]
            put.done.update({result: put(value) for result, value in skipped(item).items()})
    return [*found, *map(put, extra)]


def scalars(cycle: Cycle) -> list[Slot]:
    return [slot for slot in cycle.slots if slot.head.op == "var"]


def resets(cycle: Cycle) -> list[Term]:
    """State as the body sees it, where the first trip sets it: `0 if step == 0 else head`."""
    heads = [slot.head for slot in scalars(cycle)]
    terms = lifted(cycle.body, [slot.next for slot in scalars(cycle)])
    choices = (part for part in e.walk(terms) if part.op == "ite" and any(arm in heads for arm in part.args[1:]))
    return [
        part
        for part in choices
        if sum(e.mentions(arg, heads) for arg in part.args) == 1 and e.mentions(part.args[0], [cycle.counter])
    ][:4]


def candidates(items: Sequence[Item]) -> dict[Term, list[Term]]:
    """For each cycle, by its counter."""
    everything = cycles(items)
    constants = _constants(everything)
    drifts: dict[Term, Term] = {}
    for cycle in reversed(everything):
        for slot in scalars(cycle):
            step = _step(slot.head, cycle, drifts)
            if cycle.trips.hi < _PLAUSIBLE and step.lo > -_PLAUSIBLE and step.hi < _PLAUSIBLE:
                reach = min(step.lo, 0) * cycle.trips.hi, max(step.hi, 0) * cycle.trips.hi
                drifts[slot.exit] = slot.entry + e.var(f"drift {slot.exit.data}", *reach)
    found: dict[Term, list[Term]] = {}

    def visit(scope: Sequence[Item], inherited: list[Term]) -> None:
        for cycle in (item for item in scope if isinstance(item, Cycle)):
            tests = list(_tests(cycle))
            renamed = e.Substitution({slot.entry: slot.head for slot in scalars(cycle) if slot.entry.op == "var"})
            tests += [renamed(test) for test in inherited if renamed(test) is not test]
            guesses = [*_bounds(cycle, constants), *_rates(cycle, drifts), *tests]
            found[cycle.counter] = [guess for guess in dict.fromkeys(guesses) if guess.op != "const"]
            visit(cycle.body, [*inherited, *map(cycle.at_head(), tests)])

    visit(items, [])
    return found


def _constants(everything: Sequence[Cycle]) -> dict[Term, set[int]]:
    """For each slot, the limits met by it or by the slots that its value passes through."""
    pools: dict[Term, set[int]] = {}
    for cycle in everything:
        for slot in scalars(cycle):
            pool = pools[slot.head] = pools[slot.exit] = {-1, 0, 1}
            parts = [slot.entry, slot.next, *(slot.next.args[1:] if slot.next.op == "ite" else ())]
            for test in e.conjuncts(without_wraps(cycle.going)):
                if test.op == "le" and abs(sign := e.parts(test.args[0])[0].get(slot.head, 0)) == 1:
                    parts.append((1 - test.args[0]) * sign + slot.head)
            pool |= {int(limit) for part in parts for limit in (part.lo, part.hi) if abs(limit) < _PLAUSIBLE}
    for cycle in (*everything, *reversed(everything)):
        for slot in scalars(cycle):
            for leaf in e.leaves(slot.entry, slot.next):
                pools[slot.head] |= pools.get(leaf, set())
            tests = (part for part in e.walk([slot.next]) if part.op in ("min", "max", "le", "eq"))
            pools[slot.head] |= {
                abs(n) for part in tests for arg in part.args if 0 < abs(n := e.parts(arg)[1]) < _PLAUSIBLE
            }
            pools[slot.head] |= {abs(e.parts(part.args[0])[1]) - 1 for part in e.walk([slot.next]) if part.op == "eq"}
    return pools


def _bounds(cycle: Cycle, constants: dict[Term, set[int]]) -> Iterator[Term]:
    seen = resets(cycle)
    for slot in scalars(cycle):
        yield e.or_(e.ge(cycle.turn, 1), e.eq(slot.head, slot.entry))
        ordered = sorted(constants[slot.head], key=lambda n: (abs(n), n))
        limits = [e.const(n) for n in (*ordered[:_MOST_CONSTANTS], *ordered[-2:])]
        for limit in (slot.entry, *limits):
            yield from (e.le(slot.head, limit), e.ge(slot.head, limit))
        for value in (e.substitute(reset, {cycle.counter: cycle.turn}) for reset in seen if slot.head in reset.args):
            yield from (compare(value, limit) for limit in limits for compare in (e.le, e.ge))
        for limit in (e.ZERO, e.ONE):
            yield from (e.or_(e.le(cycle.turn, 0), compare(slot.head, limit)) for compare in (e.le, e.ge))


def _step(value: Term, cycle: Cycle, drifts: dict[Term, Term]) -> Term:
    """How much one trip changes a value, if nothing wraps."""
    after = without_wraps(cycle.at_next()(value))
    for _ in cycle.body:
        if (further := e.substitute(after, drifts)) is after:
            break
        after = further
    return after - cycle.at_head()(value)


def _rates(cycle: Cycle, drifts: dict[Term, Term]) -> Iterator[Term]:
    """Bounds that grow with the trip number, for each slot and for sums and differences of two."""
    seen = {arm: e.substitute(reset, {cycle.counter: cycle.turn}) for reset in resets(cycle) for arm in reset.args[1:]}
    heads, first = [seen.get(slot.head, slot.head) for slot in scalars(cycle)], cycle.at_entry()
    pairs = [a + b * sign for a, b in combinations(heads[:_MOST_PAIRED], 2) for sign in (1, -1)]
    for value in (*heads, *pairs):
        step, moved = _step(value, cycle, drifts), value - first(value)
        if step.hi < _PLAUSIBLE:
            yield e.le(moved, cycle.turn * int(step.hi))
        if step.lo > -_PLAUSIBLE:
            yield e.ge(moved, cycle.turn * int(step.lo))
        if value in heads:
            modulus, residue = e.congruence(step)
            if modulus > 1:
                yield e.eq((moved - cycle.turn * residue) % modulus, 0)
            for ring in (part for part in e.walk([step]) if part.op == "mod" and part.args[1].op == "const"):
                if (stride := gcd(ring.args[1].data, e.parts(ring.args[0])[1])) not in (1, ring.args[1].data):
                    yield e.eq(moved % stride, 0)
            yield from (e.le(moved, cycle.turn), e.ge(moved, -cycle.turn))
            if cycle.at_next()(value) in (1 - value, e.le(value, 0), e.eq(value, 0)):  # the slot of a double buffer
                yield e.eq(moved % 2, cycle.turn % 2)
    for test in e.conjuncts(without_wraps(cycle.going)):
        if (
            not cycle.counted
            and test.op == "le"
            and (e.mentions(test, heads) or e.leaves(test) == [cycle.turn])
            and 0 < (step := _step(test.args[0], cycle, drifts)).hi < _PLAUSIBLE
        ):
            yield e.le(test.args[0], int(step.hi))
            if first(test.args[0]).hi > step.hi:
                yield e.or_(e.le(cycle.turn, 0), e.le(test.args[0], int(step.hi)))


def _tests(cycle: Cycle) -> Iterator[Term]:
    """The comparisons that the body makes of the state, either way round, and each loosened by one."""
    heads = {slot.head for slot in cycle.slots}
    terms = lifted(cycle.body, [cycle.going, *[slot.next for slot in scalars(cycle)]])
    relevant, at_turn = e.dependents(terms, heads), e.Substitution({cycle.counter: cycle.turn})
    tests = [part for part in e.walk(reversed(terms)) if part in relevant and part.op in ("le", "eq")]
    for test in sorted((test for test in tests if e.size(test) <= _LARGEST_TEST), key=e.size)[:_MOST_TESTS]:
        value = at_turn(without_wraps(test.args[0]))
        if any(abs(limit) < _PLAUSIBLE for limit in e.parts(value)[1:]):
            yield from (e.le(value, 0), e.le(value, 1), e.ge(value, 0), e.ge(value, 1))
