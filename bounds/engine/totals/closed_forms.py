"""Totals in closed form: the events of a loop are replaced by one event after it, innermost first.

Here an event's first term is an amount, and the total is the sum of the amounts over a run.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from fractions import Fraction

from bounds import expr as e
from bounds.engine.loops.pruning import without_dead_state
from bounds.engine.loops.summary import (
    Event,
    Item,
    LoopSummary,
    Phi,
    all_terms,
    carried,
    edited,
    events,
    known_after,
    loops,
)
from bounds.engine.loops.transitions import amount, has_events, has_looped_events
from bounds.expr import Limit, Term
from bounds.expr.linear import by_key, interval_product
from bounds.solve import limits
from bounds.solve.algebra.forms import closed_form, normal_form
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.sum_forms import reads_rows
from bounds.solve.summation import has_sum, summed

_MOST_CASED = 200  # amounts
_AROUND_A_CHOICE = ("add", "min", "max", "wrap")
_FEW_TRIPS = 4
_WORTH_OF_CLOSING = 4  # nodes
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
    """Without dead state. A loop in which a run can stop keeps an event, so that no total looks past it."""

    def marked(item: Item) -> Item:
        if isinstance(item, LoopSummary) and item.endless and not has_events(item.body):
            return item._replace(body=[Event(0, e.TRUE, (e.ZERO,)), *item.body])
        return item

    return edited(without_dead_state(items), marked)


class Style(Enum):
    """What a loop may fold to."""

    LINEAR = auto()  # only what solvers like
    SHORT = auto()  # the same, but a short innermost loop is written out where it has no such form
    CLOSED = auto()  # a product too
    READABLE = auto()  # and a `sum`


def folded(
    items: Sequence[Item], prover: Prover | None, style: Style = Style.LINEAR, keep: Collection[Term] = ()
) -> list[Item]:
    """The loops whose counters are in `keep` stay, and so do those that a run may never leave."""
    result: list[Item] = []
    for item in items:
        added: list[Item] = [item]
        if isinstance(item, LoopSummary) and (whole := _whole_nest(item, prover, style, keep)) is not None:
            added = [_without_events(item), Event(0, item.guard, (whole,))]
        elif isinstance(item, LoopSummary) and has_events(item.body):
            inner = None if prover is None else prover.fork(*item.inside())
            loop = item._replace(body=folded(item.body, inner, style, keep))
            stays = item.counter in keep or any(part.endless for part in loops([item]))
            added = [loop] if stays else _fold(loop, prover, inner, style)
        result += added
        if prover is not None:
            prover.add(known_after(item))
    return result


def as_sums(items: Sequence[Item]) -> Term:
    """The total as it is written, for loops that are counted."""
    nests = (item for item in items if isinstance(item, LoopSummary) and has_events(item.body))
    return amount(items) + e.total(
        e.ite(it.guard, e.sum_over(it.counter, it.trips, as_sums(it.body)), 0) for it in nests
    )


def _whole_nest(loop: LoopSummary, prover: Prover | None, style: Style, keep: Collection[Term]) -> Term | None:
    """Summed at once, a nest can be taken in any order, which undoes tiles and skews."""
    nest = loops([loop])
    if not has_events(loop.body) or not all(each.counted and each.counter not in keep for each in nest):
        return None
    if style in (Style.LINEAR, Style.SHORT) and (nest == [loop] or e.size(*all_terms([loop])) > _SMALL):
        return None
    terms = all_terms([event for _, event in events([loop])]) + [each.trips for each in nest]
    if not carried([loop]).isdisjoint(e.leaves(*terms)) or (reads_rows(*terms) and e.size(*terms) > _SMALL // 2):
        return None
    if e.mentions(written := as_sums([loop._replace(guard=e.TRUE)]), carried([loop])):
        return None
    facts = [loop.guard, *([] if prover is None else [*prover.theory.facts, *prover.conditions])]
    is_wanted = style is Style.CLOSED or (style is Style.READABLE and prover is not None and not reads_rows(written))
    work = limits.ALGEBRA_EFFORT if is_wanted else limits.BRIEF_EFFORT
    if (total := closed_form(written, facts, work)) is None:
        return None
    total = normal_form(total, facts, work if style is Style.READABLE else limits.BRIEF_EFFORT)
    return None if _is_hard(total, written, style) or _is_wordier(total, written, style) else total


def _is_wordier(closed: Term, written: Term, style: Style) -> bool:
    """Where tables are read there is a sum anyway, and one more often reads better than its many cases."""
    return style is Style.READABLE and reads_rows(written) and e.size(closed) > e.size(written) + _WORTH_OF_CLOSING


def _without_events(loop: LoopSummary) -> Item:
    return edited([loop], lambda item: None if isinstance(item, Event) else item)[0]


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
    if left is not e.ZERO and not loop.counted:  # apart from its trips, a potential could not see what this part pays
        left, stateless = left + stateless, e.ZERO
    holds = (lambda claim: claim is e.TRUE) if inner is None else Simplifier(inner).holds
    total = summed(loop.counter, loop.trips, stateless, holds)
    if style is Style.READABLE and _is_wordier(
        total, written := e.sum_over(loop.counter, loop.trips, stateless), style
    ):
        total = written
    if _is_hard(total, stateless, style):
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


def _is_hard(total: Term, body: Term, style: Style) -> bool:
    known, hard = set(e.walk([body])), {Style.READABLE: (), Style.CLOSED: ("sum",)}.get(style, ("sum", "mul"))
    return any(part.op in hard and part not in known for part in e.walk([total]))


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
