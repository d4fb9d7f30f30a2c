"""Totals in closed form: the events of a loop are replaced by one event after it, innermost first.

Here an event's first term is an amount, and the total is the sum of the amounts over a run.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from fractions import Fraction

from bounds import expr as e
from bounds.engine.loops.summary import (
    Event,
    Item,
    LoopSummary,
    Phi,
    all_terms,
    carried,
    edited,
    known_after,
    loops,
    results,
)
from bounds.engine.loops.transitions import amount, has_events, has_looped_events
from bounds.expr import Limit, Term
from bounds.expr.linear import by_key, interval_product
from bounds.solve.presburger.monotone import LOWER, UPPER, without
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.summation import has_sum, join_tiles, summed

_MOST_CASED = 200  # amounts
_AROUND_A_CHOICE = ("add", "min", "max", "wrap")
_FEW_TRIPS = 4
_FEW_TERMS = 16  # so short a sum may telescope once it is written out
_SMALL = 64  # nodes


def _by_cases(total: Term) -> tuple[Limit, Limit]:
    """The interval of a sum, where amounts that hang on one test are taken together: its branches do not add up."""
    atoms, constant = e.parts(total)
    if not 1 < len(atoms) <= _MOST_CASED or total.lo == total.hi:
        return total.lo, total.hi
    sharing: dict[Term, list[Term]] = {}
    for atom in atoms:
        choices = e.walk([atom], children=lambda part: part.args if part.op in _AROUND_A_CHOICE else ())
        tests = [
            part.args[0] if part.op == "ite" else part for part in choices if part.op == "ite" or part.is_condition
        ]
        for test in dict.fromkeys(
            min(part, e.not_(part), key=by_key) for whole in tests for part in e.conjuncts(whole)
        ):
            sharing.setdefault(test, []).append(atom)
    lo: Limit = constant
    hi: Limit = constant
    for test, group in sorted(sharing.items(), key=lambda entry: len(entry[1])):
        if len(free := [atom for atom in group if atom in atoms]) > 1:
            together = e.combine((atom, atoms[atom]) for atom in free)
            cases = [e.substitute(together, {test: value, e.not_(test): 1 - value}) for value in (e.TRUE, e.FALSE)]
            if (high := max(case.hi for case in cases)) < together.hi:
                lo, hi = lo + max(together.lo, min(case.lo for case in cases)), hi + high
                atoms = {atom: k for atom, k in atoms.items() if atom not in free}
    rest = e.combine(atoms.items())
    return lo + rest.lo, hi + rest.hi


def interval(items: Sequence[Item]) -> tuple[Limit, Limit]:
    lo, hi = _by_cases(amount(items))
    for loop in (item for item in items if isinstance(item, LoopSummary)):
        fewest = loop.trips.lo if loop.guard is e.TRUE else 0
        low, high = interval_product(interval(loop.body), (fewest, min(loop.trips.hi, loop.counter.hi + 1)))
        lo, hi = lo + low, hi + high
    return lo, hi


def selected(items: Sequence[Item], weights: Mapping[int, int]) -> list[Item]:
    """The events with these tags, their amounts scaled, and only the state that they depend on."""

    def weighted(item: Item) -> Item | None:
        if not isinstance(item, Event):
            return item
        return Event(0, item.guard, (item.terms[0] * weights[item.tag],)) if item.tag in weights else None

    return pruned(edited(items, weighted))


def pruned(items: Sequence[Item]) -> list[Item]:
    """Without the phis and loops that no event or given depends on."""
    sources: dict[Term, list[Term]] = {}
    needed: set[Term] = set()
    worklist: list[Term] = []

    def index(scope: Sequence[Item], around: list[Term]) -> None:
        for item in scope:
            if isinstance(item, LoopSummary):
                control = [*around, item.guard, item.trips, item.going]
                if not item.counted:  # else its trips may be the result of another loop
                    sources[item.trips] = control
                for phi in item.phis:
                    sources[phi.head] = sources[phi.exit] = [phi.head, phi.exit, phi.entry, phi.next, *control]
                index(item.body, control)
            else:
                worklist.extend([*around, *all_terms([item])])

    index(items, [])
    while worklist:
        for term in e.walk([worklist.pop()], needed):
            needed.add(term)
            worklist += sources.get(term, ()) if term.op in ("var", "table") else ()
    dropped = {phi.head for loop in loops(items) for phi in loop.phis} - needed
    dropped |= results(items) - needed

    def keep(scope: Sequence[Item]) -> list[Item]:
        kept: list[Item] = []
        for item in scope:
            if isinstance(item, LoopSummary):
                phis = tuple(phi for phi in item.phis if phi.head in needed)
                invariants = tuple(fact for fact in item.invariants if not dropped or not e.mentions(fact, dropped))
                item = item._replace(phis=phis, invariants=invariants, body=keep(item.body))
                if not item.body and needed.isdisjoint(item.results()):
                    continue
                if item.endless and not has_events(item.body):  # a run can stop here, so no total may look past it
                    item = item._replace(body=[Event(0, e.TRUE, (e.ZERO,)), *item.body])
            kept.append(item)
        return kept

    return keep(items)


class Style(Enum):
    """What a loop may fold to."""

    LINEAR = auto()  # only what solvers like
    SHORT = auto()  # the same, but a short innermost loop is written out where it has no such form
    READABLE = auto()  # a `sum` or a product too


def folded(
    items: Sequence[Item], prover: Prover | None, style: Style = Style.LINEAR, keep: Collection[Term] = ()
) -> list[Item]:
    """The loops whose counters are in `keep` stay, and so do those that a run may never leave."""
    result: list[Item] = []
    for item in items:
        added: list[Item] = [item]
        if isinstance(item, LoopSummary) and has_events(item.body):
            inner = None if prover is None else prover.fork(*item.inside())
            loop = item._replace(body=folded(item.body, inner, style, keep))
            stays = item.counter in keep or any(part.endless for part in loops([item]))
            added = [loop] if stays else _fold(loop, prover, inner, style)
        result += added
        if prover is not None:
            prover.add(known_after(item))
    return result


def _fold(loop: LoopSummary, outer: Prover | None, inner: Prover | None, style: Style) -> list[Item]:
    local = loop.own() - {loop.counter}
    cost = amount(loop.body)
    rates = _rates(cost, loop.phis, local) or {}
    cost -= e.combine((phi.next - phi.head, rate) for phi, rate in rates.items())
    closed = e.combine((phi.exit - phi.entry, rate) for phi, rate in rates.items())
    atoms, constant = _expanded(cost) if rates else e.parts(cost)
    stateful = e.dependents(atoms, local)
    stateless = e.combine([(atom, k) for atom, k in atoms.items() if atom not in stateful], constant)
    left = e.combine((atom, k) for atom, k in atoms.items() if atom in stateful)
    holds = (lambda claim: claim is e.TRUE) if inner is None else Simplifier(inner).holds
    total = summed(loop.counter, loop.trips, stateless, holds)
    if style is not Style.READABLE and _hard(total, stateless):
        short = loop.trips.hi <= _FEW_TRIPS and e.size(stateless) <= _SMALL and not has_looped_events(loop.body)
        if style is Style.SHORT and not short and not has_sum(total) and e.leaves(stateless) == [loop.counter]:
            pass  # a polynomial in the trip count alone, which the solver can still compare with a line
        elif style is Style.SHORT and short:
            steps = (e.const(at) for at in range(int(loop.trips.hi)))
            total = e.total(e.ite(e.lt(at, loop.trips), e.substitute(stateless, {loop.counter: at}), 0) for at in steps)
        elif rates:
            left, total = left + stateless, e.ZERO
        else:
            return [loop]
    closed += total
    if outer is not None:
        closed = Simplifier(outer.fork(loop.afterwards()), loop.guard)(closed)
    body: list[Item] = [item for item in loop.body if not isinstance(item, Event)]
    body += [] if left is e.ZERO else [Event(0, e.TRUE, (left,))]
    return [loop._replace(body=body), Event(0, loop.guard, (closed,))]


def _hard(total: Term, body: Term) -> bool:
    known = set(e.walk([body]))
    return any(part.op in ("sum", "mul") and part not in known for part in e.walk([total]))


def _expanded(term: Term) -> tuple[dict[Term, int], int]:
    """The linear parts, with `mod(x, c)` as `x - c * (x // c)` so that it can cancel."""
    atoms, constant = e.parts(term)
    pieces = [(a.args[0] - a.args[0] // a.args[1] * a.args[1] if a.op == "mod" else a, k) for a, k in atoms.items()]
    return e.parts(e.combine(pieces, constant))


def _rates(cost: Term, phis: Sequence[Phi], local: Collection[Term]) -> dict[Phi, int] | None:
    """Factors such that the cost, less each phi's change times its factor, does not depend on the state.

    The changes telescope, so the state then counts only at entry and exit. This is Gaussian elimination on atoms.
    """

    def stateful(term: Term) -> dict[object, Fraction]:
        return {atom: Fraction(k) for atom, k in _expanded(term)[0].items() if e.mentions(atom, local)}

    def eliminate(row: dict[object, Fraction]) -> dict[object, Fraction]:
        for pivot, other in basis:
            factor = row.get(pivot, 0) / other[pivot]
            row = {key: value for key in {**row, **other} if (value := row.get(key, 0) - factor * other.get(key, 0))}
        return row

    basis: list[tuple[Term, dict[object, Fraction]]] = []
    if not (wanted := stateful(cost)):
        return None
    for phi in (phi for phi in phis if phi.head.op == "var"):
        row = eliminate({**stateful(phi.next - phi.head), phi: Fraction(1)})
        basis += [(key, row) for key in row if isinstance(key, Term)][:1]
    rest = eliminate(wanted)
    if any(isinstance(key, Term) or value.denominator != 1 for key, value in rest.items()):
        return None
    return {key: -int(value) for key, value in rest.items() if isinstance(key, Phi)}


def formula(items: Sequence[Item], prover: Prover | None) -> Term | None:
    """The total over the inputs alone, if the state drops out."""
    flat = folded(items, None if prover is None else prover.fork(), Style.READABLE)
    if has_looped_events(flat):
        return None
    total = amount(flat)
    if prover is not None:
        simplify = Simplifier(prover.fork(*map(known_after, flat)))
        total = join_tiles(simplify(total))
        sums = (part for part in e.walk([total]) if part.op == "sum" and part.args[2].op == "const")
        short = {it: e.expand(it) for it in sums if it.args[1].data == 1 and expanded_size(it) <= _FEW_TERMS}
        if short and e.size(written := e.substitute(total, short)) < 4 * _SMALL:
            total = min(total, join_tiles(simplify(written)), key=e.size)
    state = results(items)
    return None if e.mentions(total, state) else total


def relaxed(items: Sequence[Item], upper: bool) -> Term | None:
    """A formula that is above, or below, a total of amounts that are not negative, with the state at its extremes."""
    state = carried(items)
    state |= {loop.trips for loop in loops(items) if not loop.counted}

    side = UPPER if upper else LOWER

    def scope(inner: Sequence[Item]) -> Term | None:
        pieces = [without(amount(inner), side, state)]
        for loop in (item for item in inner if isinstance(item, LoopSummary) and has_events(item.body)):
            body, trips, guard = scope(loop.body), without(loop.trips, side, state), without(loop.guard, side, state)
            if body is None or trips is None or guard is None:
                return None
            trips = trips if loop.counter.hi == e.INF else e.minimum(trips, int(loop.counter.hi) + 1)
            pieces.append(e.ite(guard, summed(loop.counter, e.maximum(trips, 0), e.maximum(body, 0)), 0))
        return None if None in pieces else e.total(piece for piece in pieces if piece is not None)

    return scope(items)
