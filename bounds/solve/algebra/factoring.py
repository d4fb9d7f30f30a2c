"""The shortest way found to write a polynomial."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product
from math import gcd

from bounds import expr as e
from bounds.expr import Term
from bounds.expr.printing import length
from bounds.solve.algebra.polynomial import Poly, unknown

_OFFSETS = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_MOST_GROUPED = 4  # atoms by whose powers a sum is grouped
_MOST_FACTORED = 80  # monomials


def factored(polynomial: Poly) -> Term:
    """For a polynomial whose values are integers, so that the one division in it is exact."""
    scale = polynomial.denominator
    plain = polynomial * scale
    forms = [_Writer().shortest(form) // scale for form in (plain, *_with_remainders(plain))]
    return min(forms, key=length)


def _with_remainders(polynomial: Poly) -> Iterator[Poly]:
    """`x - 8 * (x // 8)` reads better as `mod(x, 8)`."""
    for atom in (atom for atom in polynomial.atoms if atom.op == "div" and atom.args[0] in polynomial.atoms):
        dividend, divisor = atom.args
        if (remainder := dividend % divisor).op == "mod" and divisor.op in ("const", "cell"):
            multiple = unknown(atom) * (divisor.constant or unknown(divisor))
            yield polynomial.at(dividend, multiple + unknown(remainder))


class _Writer:
    def __init__(self) -> None:
        self.known: dict[Poly, Term] = {}

    def shortest(self, polynomial: Poly) -> Term:
        if polynomial.degree < 2 or len(polynomial.terms) > _MOST_FACTORED:
            return polynomial.term
        if polynomial not in self.known:
            self.known[polynomial] = min(self._forms(polynomial), key=length)
        return self.known[polynomial]

    def _forms(self, polynomial: Poly) -> Iterator[Term]:
        first, *others = factors(polynomial)
        if others:
            yield e.product(map(self.shortest, (first, *others)))
            return
        yield polynomial.term
        shared = sorted(polynomial.atoms, key=lambda atom: -sum(atom in monomial for monomial in polynomial.terms))
        for atom in shared[: _MOST_GROUPED if len(polynomial.terms) < 12 else 1]:
            rest = polynomial.powers(atom)[0]
            yield self.shortest(polynomial - rest) + self.shortest(rest)


def factors(polynomial: Poly) -> list[Poly]:
    """Factors with integer coefficients, found by trial. The first is what is left."""
    if polynomial.degree > 1:
        point = {atom: 1009 + 7919 * at * (at + 3) for at, atom in enumerate(polynomial.atoms)}
        value = polynomial.value(point)
        for guess in _guesses(polynomial, point, int(value)):
            if 0 < guess.degree < polynomial.degree:
                rest, remainder = polynomial.divided(guess)
                if not remainder.terms and rest.denominator == 1:
                    return [*factors(rest), *factors(guess)]
    return [polynomial]


def _guesses(polynomial: Poly, point: dict[Term, int], value: int) -> Iterator[Poly]:
    """A factor's value at a point divides the polynomial's, which rules most guesses out at once."""
    atoms = polynomial.atoms
    forms: list[dict[Term, int]] = [{atom: k} for k in (1, 2, 3) for atom in atoms]
    forms += [{a: 1, b: sign} for a, b in combinations(atoms, 2) for sign in (1, -1)]
    for form, offset in product(forms, _OFFSETS):
        if not value % (sum(point[atom] * k for atom, k in form.items()) + offset):
            yield Poly({(atom,): k for atom, k in form.items()}) + offset
    for atom in atoms:  # a factor that lacks an atom divides the coefficient of each of its powers
        for factor in factors(polynomial.powers(atom)[-1]):
            yield factor * Fraction(1, gcd(*map(int, factor.terms.values())))
