"""Guesses at the invariants of loops. None is trusted: `invariants` keeps those that it can prove."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import gcd

from bounds import expr as e
from bounds.engine.loops.cursors import cursors
from bounds.engine.loops.summary import Item, LoopSummary, loops
from bounds.engine.loops.transitions import terms_ahead
from bounds.expr import Term

_PLAUSIBLE = 1 << 30  # a limit past this comes from a type, not from the program
_MOST_CONSTANTS = 8
_MOST_TESTS = 12
_LARGEST_TEST = 12  # nodes
_MOST_PAIRED = 6


def resets(loop: LoopSummary) -> list[Term]:
    """State as the body sees it, where the first trip sets it: `0 if step == 0 else head`."""
    heads = [phi.head for phi in loop.scalars]
    terms = terms_ahead(loop.body, [phi.next for phi in loop.scalars])
    choices = (part for part in e.walk(terms) if part.op == "ite" and any(arm in heads for arm in part.args[1:]))
    return [
        part
        for part in choices
        if sum(e.mentions(arg, heads) for arg in part.args) == 1 and e.mentions(part.args[0], [loop.counter])
    ][:4]


def candidates(items: Sequence[Item]) -> dict[Term, list[Term]]:
    """For each loop, by its counter."""
    everything = loops(items)
    constants = _constants(everything)
    drifts: dict[Term, Term] = {}
    for loop in reversed(everything):
        for phi in loop.scalars:
            step = _step(phi.head, loop, drifts)
            if loop.trips.hi < _PLAUSIBLE and step.lo > -_PLAUSIBLE and step.hi < _PLAUSIBLE:
                reach = min(step.lo, 0) * loop.trips.hi, max(step.hi, 0) * loop.trips.hi
                drifts[phi.exit] = phi.entry + e.var(f"drift {phi.exit.data}", *reach)
    found: dict[Term, list[Term]] = {}

    def visit(scope: Sequence[Item], inherited: list[Term]) -> None:
        for loop in (item for item in scope if isinstance(item, LoopSummary)):
            tests = list(_tests(loop))
            renamed = e.Substitution({phi.entry: phi.head for phi in loop.scalars if phi.entry.op == "var"})
            tests += [renamed(test) for test in inherited if renamed(test) is not test]
            guesses = [*_bounds(loop, constants), *_rates(loop, drifts), *tests, *_carried_tests(loop), *_values(loop)]
            found[loop.counter] = [guess for guess in dict.fromkeys(guesses) if guess.op != "const"]
            visit(loop.body, [*inherited, *map(loop.at_head(), tests)])

    visit(items, [])
    return found


def _constants(everything: Sequence[LoopSummary]) -> dict[Term, set[int]]:
    """For each phi, the limits met by it or by the phis that its value passes through."""
    pools: dict[Term, set[int]] = {}
    for loop in everything:
        for phi in loop.scalars:
            pool = pools[phi.head] = pools[phi.exit] = {-1, 0, 1}
            parts = [phi.entry, phi.next, *(phi.next.args[1:] if phi.next.op == "ite" else ())]
            for test in e.conjuncts(e.without_wraps(loop.going)):
                if test.op == "le" and abs(sign := e.parts(test.args[0])[0].get(phi.head, 0)) == 1:
                    parts.append((1 - test.args[0]) * sign + phi.head)
            pool |= {int(limit) for part in parts for limit in (part.lo, part.hi) if abs(limit) < _PLAUSIBLE}
    for loop in (*everything, *reversed(everything)):
        for phi in loop.scalars:
            for leaf in e.leaves(phi.entry, phi.next):
                pools[phi.head] |= pools.get(leaf, set())
            tests = (part for part in e.walk([phi.next]) if part.op in ("min", "max", "le", "eq"))
            pools[phi.head] |= {
                abs(n) for part in tests for arg in part.args if 0 < abs(n := e.parts(arg)[1]) < _PLAUSIBLE
            }
            pools[phi.head] |= {abs(e.parts(part.args[0])[1]) - 1 for part in e.walk([phi.next]) if part.op == "eq"}
    return pools


def _bounds(loop: LoopSummary, constants: dict[Term, set[int]]) -> Iterator[Term]:
    seen = resets(loop)
    for phi in loop.scalars:
        yield e.or_(e.ge(loop.turn, 1), e.eq(phi.head, phi.entry))
        ordered = sorted(constants[phi.head], key=lambda n: (abs(n), n))
        limits = [e.const(n) for n in (*ordered[:_MOST_CONSTANTS], *ordered[-2:])]
        for limit in (phi.entry, *limits):
            yield from (e.le(phi.head, limit), e.ge(phi.head, limit))
        for value in (e.substitute(reset, {loop.counter: loop.turn}) for reset in seen if phi.head in reset.args):
            yield from (compare(value, limit) for limit in limits for compare in (e.le, e.ge))
        for limit in (e.ZERO, e.ONE):
            yield from (e.or_(e.le(loop.turn, 0), compare(phi.head, limit)) for compare in (e.le, e.ge))


def _step(value: Term, loop: LoopSummary, drifts: dict[Term, Term]) -> Term:
    """How much one trip changes a value, if nothing wraps."""
    after = e.without_wraps(loop.at_next()(value))
    for _ in loop.body:
        if (further := e.substitute(after, drifts)) is after:
            break
        after = further
    return after - loop.at_head()(value)


def _rates(loop: LoopSummary, drifts: dict[Term, Term]) -> Iterator[Term]:
    """Bounds that grow with the trip number, for each phi and for sums and differences of two."""
    seen = {arm: e.substitute(reset, {loop.counter: loop.turn}) for reset in resets(loop) for arm in reset.args[1:]}
    heads, first = [seen.get(phi.head, phi.head) for phi in loop.scalars], loop.at_entry()
    pairs = [a + b * sign for a, b in combinations(heads[:_MOST_PAIRED], 2) for sign in (1, -1)]
    for value in (*heads, *pairs):
        step, moved = _step(value, loop, drifts), value - first(value)
        if step.hi < _PLAUSIBLE:
            yield e.le(moved, loop.turn * int(step.hi))
        if step.lo > -_PLAUSIBLE:
            yield e.ge(moved, loop.turn * int(step.lo))
        if value in heads:
            modulus, residue = e.congruence(step)
            if modulus > 1:
                yield e.eq((moved - loop.turn * residue) % modulus, 0)
            for ring in (part for part in e.walk([step]) if part.op == "mod" and part.args[1].op == "const"):
                if (stride := gcd(ring.args[1].data, e.parts(ring.args[0])[1])) not in (1, ring.args[1].data):
                    yield e.eq(moved % stride, 0)
            yield from (e.le(moved, loop.turn), e.ge(moved, -loop.turn))
            if loop.at_next()(value) in (1 - value, e.le(value, 0), e.eq(value, 0)):  # the slot of a double buffer
                yield e.eq(moved % 2, loop.turn % 2)
    for test in e.conjuncts(e.without_wraps(loop.going)):
        if (
            not loop.counted
            and test.op == "le"
            and (e.mentions(test, heads) or e.leaves(test) == [loop.turn])
            and 0 < (step := _step(test.args[0], loop, drifts)).hi < _PLAUSIBLE
        ):
            yield e.le(test.args[0], int(step.hi))
            if first(test.args[0]).hi > step.hi:
                yield e.or_(e.le(loop.turn, 0), e.le(test.args[0], int(step.hi)))


def _values(loop: LoopSummary) -> Iterator[Term]:
    """The whole value of state that adds up what it reads, or that goes in strides up to an end."""
    yield from (e.eq(cursor.value, cursor.after(loop, loop.turn)) for cursor in cursors(loop))
    own = loop.own() - {loop.counter}
    for phi in loop.scalars:
        after = e.without_wraps(phi.next)
        for least in (
            atom for atom, k in e.parts(after)[0].items() if atom.op == "min" and k == 1 and not atom.args[2:]
        ):
            stride, end = sorted((after - least + arg for arg in least.args), key=lambda it: not e.mentions(it, own))
            onward = e.substitute(stride, {phi.head: stride}) - stride
            if onward.op == "const" and not e.mentions(end, {*own, loop.counter}):
                value = e.minimum(e.substitute(stride, {phi.head: phi.entry}) + onward * (loop.turn - 1), end)
                yield e.eq(phi.head, e.ite(e.ge(loop.turn, 1), value, phi.entry))


def _carried_tests(loop: LoopSummary) -> Iterator[Term]:
    """A loop may carry a flag for what the last trip tested of the state that this one starts with."""
    for flag in [phi for phi in loop.scalars if phi.head.hi - phi.head.lo == 1 and e.mentions(loop.going, [phi.head])]:
        heads = {phi.next: phi.head for phi in loop.scalars if phi is not flag and phi.next.op != "const"}
        later, hidden = e.substitute(loop.going, {flag.head: flag.next}), loop.own() - {*heads.values()}
        for test in e.conjuncts(e.substitute(later, heads)):
            if e.size(test) <= 2 * _LARGEST_TEST and not e.mentions(test, hidden):
                yield e.implies(loop.going, test)


def _tests(loop: LoopSummary) -> Iterator[Term]:
    """The comparisons that the body makes of the state, either way round, and each loosened by one."""
    heads = {phi.head for phi in loop.phis}
    terms = terms_ahead(loop.body, [loop.going, *[phi.next for phi in loop.scalars]])
    relevant, at_turn = e.dependents(terms, heads), e.Substitution({loop.counter: loop.turn})
    tests = [part for part in e.walk(reversed(terms)) if part in relevant and part.op in ("le", "eq")]
    for test in sorted((test for test in tests if e.size(test) <= _LARGEST_TEST), key=e.size)[:_MOST_TESTS]:
        value = at_turn(e.without_wraps(test.args[0]))
        if any(abs(limit) < _PLAUSIBLE for limit in e.parts(value)[1:]):
            yield from (e.le(value, 0), e.le(value, 1), e.ge(value, 0), e.ge(value, 1))
