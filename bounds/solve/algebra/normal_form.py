"""The form in which formulas are shown: factored polynomials over `min`, `max` and quotients, with few cases."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from bounds import expr as e
from bounds.expr import Term
from bounds.expr.printing import length
from bounds.solve.algebra.cases import decided, open_test, operands, sides, solved, unit_atom, vanishes
from bounds.solve.algebra.factoring import factored
from bounds.solve.algebra.polynomial import Poly, TooHard, poly
from bounds.solve.algebra.region import Region

_WORTH_OF_FACTORS = 20  # characters


def normal(term: Term, region: Region) -> Term:
    """An equal term on the region. If the work runs out, it is the best found by then."""
    with suppress(TooHard):
        term = decided(term, region)
        term = _unless_wordy(_shortest(poly(term), region), term)
        if all(_exists(part, region) for part in e.walk([term]) if part.op == "cell"):  # or it must stay guarded
            term = _unless_wordy(_by_cases(term, region), term)
    return term


def _shortest(value: Poly, region: Region) -> Term:
    """An equation with a product in it may shorten it, as `m % b == 0` does `b * (m // b)`."""
    reduced = value
    for zero in (it for it in region.constraints if it.degree > 1 and it.terms[it.leading] == 1):
        if not {*zero.leading}.isdisjoint(value.atoms) and region.implies(-zero):
            reduced = reduced.divided(zero)[1]
    return min(map(factored, dict.fromkeys((value, reduced))), key=length)


def _exists(read: Term, region: Region) -> bool:
    return decided(e.contains(read.args[0].data.shape, e.subscripts(read)[1]), region) is e.TRUE


def _unless_wordy(new: Term, old: Term) -> Term:
    """Factors are worth a few characters."""
    return new if length(new) <= length(old) + _WORTH_OF_FACTORS * (new.op in ("mul", "div")) else old


def _by_cases(term: Term, region: Region) -> Term:
    """Splits until each case is a polynomial, and joins the cases again as shortly as can be proved."""
    term = decided(term, region)
    if (test := open_test(term, region)) is None:
        return _shortest(poly(term), region)
    halves = sides(test, region)
    above, below = (_by_cases(term, half) for half in halves)
    if above is below:
        return above

    def fits(form: Term) -> bool:
        return all(vanishes(form - own, half) for own, half in zip((above, below), halves) if form is not own)

    for form in sorted((above, below), key=length):
        if fits(form):
            return form
    choice = _choice(e.ge(test.term, 0), above, below)
    joined = (
        form
        for edge, inner, outer in ((test, above, below), (-test - 1, below, above))
        for wall in (edge, edge + 1)
        for form in _joins(wall, inner, outer)
    )
    forms = sorted(dict.fromkeys(joined), key=length)
    return next((form for form in forms if length(form) <= 1.3 * length(choice) and fits(form)), choice)


def _choice(test: Term, then: Term, otherwise: Term) -> Term:
    """Two tests that lead to one value become one."""
    for taken, inner, other in ((test, then, otherwise), (e.not_(test), otherwise, then)):
        if inner.op == "ite" and other in inner.args[1:]:
            second, yes, no = inner.args
            return e.ite(e.and_(taken, second if other is no else e.not_(second)), yes if other is no else no, other)
    return e.ite(test, then, otherwise)


def _joins(wall: Poly, inner: Term, outer: Term) -> Iterator[Term]:
    """Guesses at a term that is `inner` where `wall` is positive, and `outer` elsewhere, if they meet at the wall."""
    gap = poly(inner - outer)
    rest, remainder = gap.divided(wall)
    if not remainder.terms:
        ramp = poly(e.maximum(wall.term, 0))
        yield from _sums(outer, rest * ramp)
    if (atom := unit_atom(wall, list(e.walk(gap.atoms, children=operands)))) is None:
        return
    limit = solved(wall, atom)
    if gap.put(atom, limit).terms:
        return
    sign = wall.terms[atom,]
    held = poly((e.maximum if sign > 0 else e.minimum)(atom, limit.term))
    for value in (held, limit + poly(e.maximum(wall.term, 0)) * sign):
        yield from _sums(outer, gap.put(atom, value))


def _sums(base: Term, added: Poly) -> Iterator[Term]:
    yield base + factored(added)
    yield factored(poly(base) + added)
