"""Polynomials with rational coefficients, whose unknowns are the terms that are no sum or product."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from itertools import product
from math import gcd, lcm, prod

from bounds import expr as e
from bounds.expr import Term
from bounds.expr.linear import by_key
from bounds.expr.term import effort

Monomial = tuple[Term, ...]  # ordered by key, with an atom once for each power
Number = int | Fraction
_MOST_MONOMIALS = 600
_MOST_POINTS = 600  # at which a quotient is tried, to see whether it is always exact


class TooHard(Exception):
    """The algebra gives up: a term is outside its reach, or the work allowed is spent."""


class Poly:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Mapping[Monomial, Number]) -> None:
        self.terms = {m: k.numerator if k.denominator == 1 else k for m, k in terms.items() if k}
        self._hash: int | None = None
        effort[0] += 4 + 2 * len(terms)
        if len(self.terms) > _MOST_MONOMIALS:
            raise TooHard

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: Poly | Number) -> Poly:
        terms = dict(self.terms)
        for monomial, k in other.terms.items() if isinstance(other, Poly) else [((), other)]:
            terms[monomial] = terms.get(monomial, 0) + k
        return Poly(terms)

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Poly | Number) -> Poly:
        return self + -other

    def __mul__(self, other: Poly | Number) -> Poly:
        if not isinstance(other, Poly):
            return Poly({monomial: k * other for monomial, k in self.terms.items()})
        terms: dict[Monomial, Number] = {}
        for (left, a), (right, b) in product(self.terms.items(), other.terms.items()):
            monomial = tuple(sorted(left + right, key=by_key)) if left and right else left or right
            terms[monomial] = terms.get(monomial, 0) + a * b
        return Poly(terms)

    @property
    def constant(self) -> Number | None:
        return None if any(self.terms) else self.offset

    @property
    def offset(self) -> Number:
        return self.terms.get((), 0)

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> list[Term]:
        return sorted({atom for monomial in self.terms for atom in monomial}, key=by_key)

    @property
    def denominator(self) -> int:
        return lcm(*[k.denominator for k in self.terms.values()])

    @property
    def leading(self) -> Monomial:
        return max(self.terms, key=lambda monomial: (len(monomial), [atom.key for atom in monomial]))

    def mentions(self, targets: Collection[Term]) -> bool:
        return any(part in targets for part in e.walk(self.atoms))

    def powers(self, atom: Term) -> list[Poly]:
        """The coefficient of each power of an atom, from the power 0 up."""
        rows: list[dict[Monomial, Number]] = [{}]
        for monomial, k in self.terms.items():
            power = monomial.count(atom)
            rows += [{} for _ in range(power + 1 - len(rows))]
            rows[power][tuple(other for other in monomial if other is not atom)] = k
        return [Poly(row) for row in rows]

    def slope(self, atom: Term) -> Poly | None:
        """The atom's coefficient, unless a higher power occurs."""
        powers = self.powers(atom)
        return None if len(powers) > 2 else powers[1] if len(powers) == 2 else NOTHING

    def at(self, atom: Term, value: Poly) -> Poly:
        """With a value for an atom where it stands by itself, not inside other atoms."""
        *lower, result = self.powers(atom)
        for coefficient in reversed(lower):
            result = result * value + coefficient
        return result

    def put(self, target: Term, value: Poly) -> Poly:
        """With a value for a term wherever it occurs."""
        holders = [atom for atom in self.atoms if atom is not target and e.mentions(atom, (target,))]
        if not holders:
            return self.at(target, value)
        change = e.Substitution({target: value.term})
        values = {atom: poly(change(atom)) for atom in holders} | {target: value}
        return total(
            prod((values.get(atom) or unknown(atom) for atom in monomial), start=number(k))
            for monomial, k in self.terms.items()
        )

    def value(self, point: Mapping[Term, int]) -> Number:
        return sum(k * prod(point[atom] for atom in monomial) for monomial, k in self.terms.items())

    def divided(self, divisor: Poly) -> tuple[Poly, Poly]:
        """The quotient and the remainder."""
        lead, whole, rest, left = divisor.leading, NOTHING, NOTHING, self
        while left.terms:
            top = left.leading
            others = list(top)
            for atom in lead:
                if atom in others:
                    others.remove(atom)
            if len(others) + len(lead) == len(top):
                step = Poly({tuple(others): Fraction(left.terms[top]) / divisor.terms[lead]})
                whole, left = whole + step, left - step * divisor
            else:
                step = Poly({top: left.terms[top]})
                rest, left = rest + step, left - step
        return whole, rest

    @property
    def is_whole(self) -> bool:
        """Whether its value is an integer for all integers. That shows on the points up to its degree in each atom."""
        atoms, scale = self.atoms, self.denominator
        if scale == 1:
            return True
        axes, scaled = [range(len(self.powers(atom))) for atom in atoms], self * scale
        points = (dict(zip(atoms, point)) for point in product(*axes))
        return prod(map(len, axes)) <= _MOST_POINTS and not any(scaled.value(point) % scale for point in points)

    @property
    def term(self) -> Term:
        """Multiplied out. It is rounded down where its value is no integer."""
        scale = self.denominator
        return e.combine((e.product(monomial), int(k * scale)) for monomial, k in self.terms.items()) // scale


def number(value: Number) -> Poly:
    return Poly({(): value})


def unknown(atom: Term) -> Poly:
    return Poly({(atom,): 1})


def total(polynomials: Iterable[Poly]) -> Poly:
    return sum(polynomials, NOTHING)


NOTHING = Poly({})
_ARITHMETIC = ("add", "box", "mul", "div", "mod")


def poly(root: Term) -> Poly:
    """A remainder is written with its quotient, and quotients have one spelling, so that equal parts cancel."""
    done: dict[Term, Poly] = {}
    for term in e.walk([root], children=lambda part: part.args if part.op in _ARITHMETIC else ()):
        if term.op not in _ARITHMETIC:
            done[term] = number(term.data) if term.op == "const" else unknown(term)
            continue
        args = [done[arg] for arg in term.args]
        if term.op == "add":
            done[term] = total(arg * k for arg, k in zip(args, term.data[0])) + term.data[1]
        elif term.op in ("box", "mul"):
            done[term] = prod(args[1:], start=args[0])
        else:
            whole = quotient(*args) if term.args[1].lo > 0 else unknown(term.args[0] // term.args[1])
            done[term] = whole if term.op == "div" else args[0] - args[1] * whole
    return done[root]


def quotient(dividend: Poly, divisor: Poly) -> Poly:
    """Rounded down, for a divisor that is positive. The whole part is taken out, which leaves the least to divide."""
    by = divisor.constant
    if by is None:
        whole, rest = dividend.divided(divisor)
        if whole.denominator > 1:
            whole, rest = NOTHING, dividend
        if rest.constant is None and rest.terms[rest.leading] < 0:
            return whole - _as_atom(divisor - rest - 1, divisor)
        rounds_up = rest.constant is None and rest.offset == -1
        return whole + (_as_atom(rest + divisor, divisor) - 1 if rounds_up else _as_atom(rest, divisor))
    if (exact := dividend * Fraction(1, by)).is_whole:
        return exact
    scale = dividend.denominator
    dividend, by = dividend * scale, int(by * scale)
    common = gcd(by, *[int(k) for monomial, k in dividend.terms.items() if monomial])
    dividend, by = Poly({monomial: k // common for monomial, k in dividend.terms.items()}), by // common
    whole = Poly({monomial: (k + (by - 1) // 2 * bool(monomial)) // by for monomial, k in dividend.terms.items()})
    rest = dividend - whole * by
    if rest.constant is not None:
        return whole
    if rest.terms[rest.leading] < 0:
        return whole - _as_atom(-rest + by - 1, number(by))
    return whole + _as_atom(rest, number(by))


def _as_atom(dividend: Poly, divisor: Poly) -> Poly:
    atoms, constant = e.parts(dividend.term // divisor.term)
    return total(unknown(atom) * k if atom.op == "div" else poly(atom) * k for atom, k in atoms.items()) + constant
