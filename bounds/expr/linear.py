"""Sums and products in normal form: an `add` term is a constant plus distinct atoms with integer coefficients."""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd
from operator import attrgetter

from bounds.expr.term import INF, OPERATORS, Limit, Term, const, node

by_key = attrgetter("key")
WIDEST_COPIED = 256  # a longer sum is boxed before more is added, or a chain of additions would cost n**2


def parts(term: Term) -> tuple[dict[Term, int], int]:
    """The coefficient of each atom, and the constant."""
    if term.op == "add":
        return dict(zip(term.args, term.data[0])), term.data[1]
    return ({}, term.data) if term.op == "const" else ({term: 1}, 0)


def combine(scaled: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    """The sum of `term * coefficient` over the pairs, plus a constant."""
    atoms: dict[Term, int] = {}
    for term, factor in scaled:
        op = term.op
        if op == "const":
            constant += term.data * factor
        elif op == "add":
            constant += term.data[1] * factor
            for atom, coefficient in zip(term.args, term.data[0]):
                atoms[atom] = atoms.get(atom, 0) + coefficient * factor
        else:
            atoms[term] = atoms.get(term, 0) + factor
    kept = [atom for atom, coefficient in atoms.items() if coefficient]
    if not kept:
        return const(constant)
    if len(kept) > 1:
        kept.sort(key=by_key)
    elif not constant and atoms[kept[0]] == 1:
        return kept[0]
    lo: Limit = constant
    hi: Limit = constant
    for atom in kept:
        coefficient = atoms[atom]
        if atom.op == "mod" and (rejoined := _rejoin(atom, atoms, constant)) is not None:
            return rejoined
        low, high = (atom.lo, atom.hi) if coefficient > 0 else (atom.hi, atom.lo)
        lo = -INF if type(low) is float or type(lo) is float else lo + low * coefficient
        hi = INF if type(high) is float or type(hi) is float else hi + high * coefficient
    return node("add", tuple(kept), (tuple([atoms[atom] for atom in kept]), constant), lo, hi)


def _rejoin(remainder: Term, atoms: dict[Term, int], constant: int) -> Term | None:
    """Turn `c * (x // c) + mod(x, c)` back into `x`."""
    dividend, divisor = remainder.args
    if divisor.op != "const":
        return None
    factor = atoms[remainder]
    for atom, coefficient in atoms.items():
        if atom.op == "div" and atom.args == remainder.args and coefficient == factor * divisor.data:
            rest = [(other, k) for other, k in atoms.items() if other is not atom and other is not remainder]
            return combine([*rest, (dividend, factor)], constant)
    return None


def plus(left: Term, right: Term, sign: int) -> Term:
    if len(left.args) > WIDEST_COPIED or len(right.args) > WIDEST_COPIED:
        left, right = (node("box", (t,), None, t.lo, t.hi) if t.op == "add" else t for t in (left, right))
    return combine(((left, 1), (right, sign)))


def total(terms: Iterable[Term]) -> Term:
    return combine((term, 1) for term in terms)


def content(term: Term) -> int:
    """The largest integer that visibly divides the term; 0 for zero."""
    if term.op == "add":
        return gcd(term.data[1], *term.data[0])
    return abs(term.data) if term.op == "const" else 1


def divide_exactly(term: Term, divisor: int) -> Term:
    """The term over a divisor of its `content`."""
    if divisor == 1:
        return term
    atoms, constant = parts(term)
    return combine([(atom, k // divisor) for atom, k in atoms.items()], constant // divisor)


def _times(a: Limit, b: Limit) -> Limit:
    if a == 0 or b == 0:
        return 0
    if type(a) is float or type(b) is float:
        return INF if (a > 0) == (b > 0) else -INF
    return a * b


def interval_product(a: tuple[Limit, Limit], b: tuple[Limit, Limit]) -> tuple[Limit, Limit]:
    corners = [_times(x, y) for x in a for y in b]
    return min(corners), max(corners)


OPERATORS.update(plus=plus, combine=combine)
