"""Closed forms of nested sums. This picks the steps; `induction` proves each.

The variables are summed in whichever order needs the fewest cases, which is not always from the inside out.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, permutations
from math import gcd

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.algebra import induction
from bounds.solve.algebra.induction import Piece
from bounds.solve.algebra.pieces import fresh, obstacle, pieces, restated, split
from bounds.solve.algebra.polynomial import NOTHING, Poly, TooHard, number, poly, quotient, total, unknown
from bounds.solve.algebra.region import Region

_SHORT_PERIOD = 2  # so few residues give a shorter formula than a variable for the quotient does
_LONGEST_PERIOD = 128
_MOST_QUOTIENTS = 5  # that become variables on one path. As in Euclid's algorithm, each leaves a smaller divisor.
_CHOICES = ("min", "max", "le", "eq", "wrap")


def closed(term: Term, around: Region) -> Term:
    """An equal term on the region, with no sum in it. Raises `TooHard` if none is found."""
    waiting, weights = [(piece, 0) for piece in pieces(term, around)], dict[Term, Poly]()
    while waiting:
        piece, quotients = waiting.pop()
        for each in restated(piece, around) if piece.weight.terms else ():
            if each.variables:
                steps = _steps(_essential(each, around), quotients, around)
                waiting += [(step, quotients + (len(step.variables) > len(each.variables))) for step in steps]
            else:
                where = e.and_(*[e.ge(it.term, 0) for it in _essential(each, around).constraints])
                weights[where] = weights.get(where, NOTHING) + each.weight
    return e.total(e.ite(where, weight.term, 0) for where, weight in weights.items())


def _essential(piece: Piece, around: Region) -> Piece:
    """Without the constraints that the others imply. The wordiest are tried first."""
    kept = list(piece.constraints)
    for each in sorted(kept, key=lambda each: -e.size(*each.atoms)):
        others = [other for other in kept if other is not each]
        if around.where(*others).implies(each):
            kept = others
    return piece._replace(constraints=tuple(kept))


def _steps(piece: Piece, quotients: int, around: Region) -> list[Piece]:
    if (part := obstacle(piece)) is not None:
        if part.op in _CHOICES:
            return split(piece, part, around)
        if part.op in ("div", "mod"):
            return _without_quotient(piece, part, quotients, around)
        if part.op in ("ite", "and", "not") and (test := _fixed_test(part, piece)) is not None:
            return split(piece, test, around)
        raise TooHard
    if (joined := next(_joined_tiles(piece, around), None)) is not None:
        return [joined]
    region = around.where(*piece.constraints)
    ranges = [(variable, found) for variable in piece.variables[::-1] if (found := _range(piece, variable, region))]
    if not ranges:
        raise TooHard
    variable, (lows, highs) = min(ranges, key=lambda pair: _cost(piece, *pair[1]))
    return [induction.telescoped(piece, variable, lows, highs, _antidifference(piece.weight, variable), around)]


def _fixed_test(choice: Term, piece: Piece) -> Term | None:
    tests = (part for part in e.walk(choice.args[:1] if choice.op == "ite" else [choice]) if part.op in ("le", "eq"))
    return next(tests, None)


def _without_quotient(piece: Piece, part: Term, quotients: int, around: Region) -> list[Piece]:
    """One piece for each residue of a variable, or else one in which the quotient is a variable too."""
    dividend, divisor = map(poly, part.args)
    if divisor.mentions(piece.variables) or part.args[1].lo <= 0:
        raise TooHard
    if (by := divisor.constant) is not None:
        periods = {
            variable: int(by) * dividend.denominator // gcd(int(by), *_coefficients(dividend, variable))
            for variable in piece.variables
            if dividend.mentions((variable,))
        }
        variable = max(periods, key=periods.__getitem__)
        patient = quotients >= _MOST_QUOTIENTS or dividend.degree > 1
        if 1 < periods[variable] <= (_LONGEST_PERIOD if patient else _SHORT_PERIOD):
            return induction.renumbered(piece, variable, periods[variable], NOTHING)
    if quotients >= _MOST_QUOTIENTS:
        raise TooHard
    piece, variable = fresh(piece)
    remainder = dividend - divisor * unknown(variable)  # exactly one value of the variable keeps this in range
    value = unknown(variable) if part.op == "div" else remainder
    return [piece.put(part, value).where(remainder, divisor - remainder - 1)]


def _coefficients(polynomial: Poly, variable: Term) -> list[int]:
    return [int(k * polynomial.denominator) for monomial, k in polynomial.terms.items() if variable in monomial]


def _joined_tiles(piece: Piece, around: Region) -> Iterator[Piece]:
    """The piece without a variable that only says which tile the others are in."""
    for low, high in combinations(piece.constraints, 2):
        width = low + high + 1
        if not low.mentions(piece.variables) or width.mentions(piece.variables) or not around.implies(width - 1):
            continue
        others = [each for each in piece.constraints if each is not low and each is not high]
        for tile, inner, sign, shift in _tilings(piece, low, width):
            moved = unknown(inner) + unknown(tile) * shift
            slopes = [each.at(inner, moved).slope(tile) for each in others]
            if width.constant != 1 and (
                piece.weight.at(inner, moved).mentions((tile,))
                or not all(slope is not None and slope.constant in (0, 1, -1) for slope in slopes)
                or (shift.terms and not _is_strided(piece, tile))
            ):
                continue
            (shifted,) = [piece] if inner is tile else induction.renumbered(piece, inner, 1, unknown(tile) * shift)
            place = low.at(inner, moved).powers(tile)[0]
            yield induction.pinned(shifted, tile, quotient(place, width) * -sign, around)


def _tilings(piece: Piece, offset: Poly, width: Poly) -> Iterator[tuple[Term, Term, int, Poly]]:
    """Ways to make `offset` fall by `width` for each step of a variable, or rise, if need be by shearing another."""
    slopes = {v: slope for v in piece.variables if (slope := offset.slope(v)) and not slope.mentions(piece.variables)}
    for sign in (-1, 1):
        yield from ((tile, tile, sign, NOTHING) for tile, slope in slopes.items() if slope == width * sign)
    for tile, inner in permutations(slopes, 2) if width.constant != 1 else ():
        if (unit := slopes[inner].constant) in (1, -1):
            yield from ((tile, inner, sign, (width * sign - slopes[tile]) * unit) for sign in (-1, 1))


def _is_strided(piece: Piece, variable: Term) -> bool:
    slopes = (each.slope(variable) for each in piece.constraints)
    return piece.weight.mentions((variable,)) or any(it is None or it.constant not in (0, 1, -1) for it in slopes)


def _range(piece: Piece, variable: Term, region: Region) -> tuple[list[Poly], list[Poly]] | None:
    """The variable's lower and upper bounds, if each constraint on it gives one."""
    lows, highs = [], []
    for constraint in piece.constraints:
        rest, *powers = constraint.powers(variable)
        if not powers:
            continue
        slope = powers[0]
        if powers[1:] or slope.mentions(piece.variables):
            return None
        if slope.term.lo > 0:
            lows.append(-quotient(rest, slope))
        elif slope.term.hi < 0:
            highs.append(quotient(rest, -slope))
        else:
            return None
    return (lows, highs) if lows and highs else None


def _cost(piece: Piece, lows: list[Poly], highs: list[Poly]) -> tuple[float, int]:
    """What rounds the other variables costs most, and then the cases."""
    rounded = [atom for end in (*lows, *highs) for atom in end.atoms if atom.args and e.mentions(atom, piece.variables)]
    return sum(atom.args[1].constant or e.INF for atom in rounded), len(lows) * len(highs)


def _antidifference(weight: Poly, variable: Term) -> Poly:
    """Newton's series: the differences at 0, each times a binomial coefficient."""
    itself, binomial, parts = unknown(variable), number(1), list[Poly]()
    while weight.terms:
        binomial = binomial * (itself - len(parts)) * Fraction(1, len(parts) + 1)
        parts.append(weight.at(variable, NOTHING) * binomial)
        weight = weight.at(variable, itself + 1) - weight
    return total(parts)
