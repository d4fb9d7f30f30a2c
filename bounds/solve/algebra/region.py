"""Sets of integer points, and proofs about them by Fourier-Motzkin elimination with rounding.

Each monomial counts as an unknown of its own. That can only add points, so "empty" is always true.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import gcd

from bounds import expr as e
from bounds.expr import INF, Term
from bounds.expr.term import effort
from bounds.solve.algebra.polynomial import Monomial, Poly, TooHard, poly, unknown

_MOST_ROWS = 150
_WIDEST = 1 << 62  # a wider limit comes from a type, and decides nothing
Rows = dict[tuple[int, ...], int]  # coefficients, and the constant with which they add up to at least 0


def whole(constraint: Poly) -> Poly:
    """The same inequality with integer coefficients that share no factor."""
    scaled = constraint * constraint.denominator
    common = gcd(*[int(k) for monomial, k in scaled.terms.items() if monomial]) or 1
    return Poly({monomial: k // common for monomial, k in scaled.terms.items()}) if common > 1 else scaled


class _Shared:
    """What the regions of one task have in common."""

    def __init__(self, work: int) -> None:
        self.end = effort[0] + work
        self.axioms: dict[Term, list[Poly]] = {}
        self.empty: dict[frozenset[Poly], bool] = {}


class Region:
    """The points at which each of `constraints` is at least 0. Once the work is spent, a proof raises `TooHard`."""

    def __init__(self, constraints: tuple[Poly, ...], shared: _Shared) -> None:
        self.constraints, self._shared = constraints, shared

    @classmethod
    def of(cls, facts: Iterable[Term], work: int) -> Region:
        """Facts that are no comparison are left out."""
        return cls((), _Shared(work)).given(*facts)

    def given(self, *facts: Term) -> Region:
        tests = [test for fact in facts for test in e.conjuncts(fact) if test.op in ("le", "eq")]
        return self.where(*[poly(t.args[0]) * sign for t in tests for sign in (-1, 1)[: 1 + (t.op == "eq")]])

    def where(self, *constraints: Poly) -> Region:
        return Region(tuple(dict.fromkeys((*self.constraints, *map(whole, constraints)))), self._shared)

    def implies(self, claim: Poly) -> bool:
        """Whether the claim is at least 0 at every point."""
        claim = whole(claim)
        return claim in self.constraints or self.excludes(-claim - 1)

    def excludes(self, *constraints: Poly) -> bool:
        """Whether no point meets them all."""
        if effort[0] > self._shared.end:
            raise TooHard
        added = [whole(each) for each in constraints]
        if any(each.constant is not None and each.offset < 0 for each in added):
            return True
        system = self._connected([each for each in added if each.constant is None])
        key = frozenset(system)
        if key not in self._shared.empty:
            self._shared.empty[key] = _refuted([*system, *_products(system)])
        return self._shared.empty[key]

    def about(self, subject: Poly) -> list[Poly]:
        """The constraints and axioms that bear on a polynomial's atoms."""
        return self._connected([subject])[1:]

    def _connected(self, start: list[Poly]) -> list[Poly]:
        found, seen = list(start), set[Term]()
        waiting = [(each, set(e.walk(each.atoms, children=_operands))) for each in self.constraints]
        for each in found:  # which grows
            fresh = [atom for atom in each.atoms if atom not in seen]
            seen.update(fresh)
            for atom in fresh:
                if atom not in self._shared.axioms:
                    self._shared.axioms[atom] = [whole(axiom) for axiom in _axioms(atom)]
                found += self._shared.axioms[atom]
            if fresh:
                found += [other for other, atoms in waiting if not atoms.isdisjoint(fresh)]
                waiting = [(other, atoms) for other, atoms in waiting if atoms.isdisjoint(fresh)]
        return found


def _operands(term: Term) -> tuple[Term, ...]:
    return term.args if term.op in ("add", "mul", "div", "min", "max") else ()


def _axioms(atom: Term) -> Iterator[Poly]:
    itself = unknown(atom)
    if -_WIDEST < atom.lo < INF:
        yield itself - int(atom.lo)
    if -INF < atom.hi < _WIDEST:
        yield -itself + int(atom.hi)
    if atom.op == "div" and atom.args[1].lo > 0:
        dividend, divisor = map(poly, atom.args)
        remainder = dividend - divisor * itself
        yield from (remainder, divisor - remainder - 1)
    elif atom.op in ("min", "max"):
        yield from ((itself - poly(arg)) * (1 if atom.op == "max" else -1) for arg in atom.args)
    elif atom.op == "isqrt":
        yield (itself + 1) * (itself + 1) - poly(atom.args[0]) - 1
        yield poly(e.maximum(atom.args[0], 0)) - itself * itself


def _products(system: list[Poly]) -> Iterator[Poly]:
    """What links a product to its factors: constraints times the limits of single atoms, within its own monomials."""
    present = {monomial for each in system for monomial in each.terms if len(monomial) > 1}
    factors = {atom for monomial in present for atom in monomial}
    for monomial in sorted(present, key=lambda atoms: [atom.key for atom in atoms]):
        if len(monomial) == 2 and monomial[0] is monomial[1]:  # no integer lies between 0 and 1
            yield from (Poly({monomial: 1, monomial[:1]: sign}) for sign in (1, -1))
        elif (least := e.product(monomial).lo) > -_WIDEST:
            yield Poly({monomial: 1, (): -int(least)})
    limits = [each for each in system if each.degree == 1 and len(each.atoms) == 1 and each.atoms[0] in factors]
    known = [each for each in system if factors.issuperset(each.atoms)] if limits else []
    for _ in range(max(map(len, present), default=1) - 1):
        made = [limit * each for limit in limits for each in known]
        known = [each for each in made if sum(len(m) > 1 and m not in present for m in each.terms) <= (each.degree > 2)]
        known = list(dict.fromkeys(known))[:_MOST_ROWS]
        yield from known
        present |= {monomial for each in known for monomial in each.terms}


def _refuted(system: list[Poly]) -> bool:
    columns: list[Monomial] = list(dict.fromkeys(monomial for each in system for monomial in each.terms if monomial))
    rows: Rows = {}
    if not all(_add(rows, [int(each.terms.get(m, 0)) for m in columns], int(each.offset)) for each in system):
        return True
    while rows and len(rows) <= _MOST_ROWS:
        effort[0] += len(rows) * (4 + len(columns) // 2)
        at = _easiest(rows)
        below, above = ([(row, k) for row, k in rows.items() if row[at] * sign > 0] for sign in (1, -1))
        rows = {row: k for row, k in rows.items() if not row[at]}
        effort[0] += 4 * len(below) * len(above)
        for low, first in below:
            for high, second in above:
                a, b = -high[at], low[at]
                if not _add(rows, [a * x + b * y for x, y in zip(low, high)], a * first + b * second):
                    return True
    return False


def _add(rows: Rows, coefficients: list[int], constant: int) -> bool:
    """False if the row can never hold."""
    common = gcd(*coefficients)
    if not common:
        return constant >= 0
    row = tuple([k // common for k in coefficients] if common > 1 else coefficients)
    rows[row] = min(constant // common, rows.get(row, constant // common))
    return True


def _easiest(rows: Rows) -> int:
    """A column that loses nothing to rounding, and makes few rows."""
    costs = []
    for at, column in enumerate(zip(*rows)):
        highest, lowest = max(column), min(column)
        if highest <= 0 or lowest >= 0:
            if highest or lowest:
                return at
            continue
        below = sum([k > 0 for k in column])
        above = len(column) - below - column.count(0)
        costs.append((min(highest, -lowest) > 1, below * above - below - above, at))
    return min(costs)[2]
