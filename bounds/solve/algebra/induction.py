"""The rules by which a sum may be changed. Each proves its own conditions, so what picks the steps is not trusted.

A piece is the sum of its weight over all integer values of its variables at which each constraint is at least 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.algebra.polynomial import Poly, TooHard, poly, unknown
from bounds.solve.algebra.region import Region, whole


class Piece(NamedTuple):
    variables: tuple[Term, ...]
    constraints: tuple[Poly, ...]
    weight: Poly

    def where(self, *constraints: Poly) -> Piece:
        added = (each for each in map(whole, constraints) if each.constant is None or each.offset < 0)
        return self._replace(constraints=tuple(dict.fromkeys((*self.constraints, *added))))

    def put(self, target: Term, value: Poly) -> Piece:
        bare = Piece(self.variables, (), self.weight.put(target, value))
        return bare.where(*[each.put(target, value) for each in self.constraints])

    def without(self, variable: Term) -> Piece:
        return self._replace(variables=tuple(other for other in self.variables if other is not variable))


def _require(condition: bool) -> None:
    if not condition:
        raise TooHard


def renumbered(piece: Piece, variable: Term, stride: int, shift: Poly) -> list[Piece]:
    """Each integer is `stride * v + shift + r` for one integer `v` and one `r` below the stride."""
    _require(stride > 0 and shift.is_whole and not shift.mentions((variable,)))
    return [piece.put(variable, unknown(variable) * stride + shift + residue) for residue in range(stride)]


def pinned(piece: Piece, variable: Term, value: Poly, around: Region) -> Piece:
    """A variable that can have only one value."""
    region, gap = around.where(*piece.constraints), unknown(variable) - value
    _require(value.is_whole and not value.mentions((variable,)) and region.implies(gap) and region.implies(-gap))
    return piece.put(variable, value).without(variable)


def telescoped(
    piece: Piece, variable: Term, lows: Sequence[Poly], highs: Sequence[Poly], partial: Poly, around: Region
) -> Piece:
    """By induction: the variable runs from its highest low to its lowest high, and each step adds the weight."""
    itself = unknown(variable)
    _require(bool(lows and highs) and all(it.is_whole and not it.mentions((variable,)) for it in (*lows, *highs)))
    _require(partial.put(variable, itself + 1) - partial == piece.weight)
    rest = [each for each in piece.constraints if not each.mentions((variable,))]
    within = [*[itself - low for low in lows], *[high - itself for high in highs]]
    stated, claimed = around.where(*piece.constraints), around.where(*rest, *within)
    _require(all(map(stated.implies, within)) and all(map(claimed.implies, piece.constraints)))
    first, last = poly(e.maximum(*[low.term for low in lows])), poly(e.minimum(*[high.term for high in highs]))
    weight, outer = partial.put(variable, last + 1) - partial.put(variable, first), around.where(*rest)
    # A range that is at worst just empty needs no test, as its ends then cancel.
    filled = [high - low for low in lows for high in highs if not outer.implies(high - low + 1)]
    return Piece(piece.variables, (), weight).where(*rest, *filled).without(variable)
