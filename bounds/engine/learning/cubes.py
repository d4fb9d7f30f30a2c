"""The simplest conjunction of tests that a bad state passes and no reached state does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import log2
from typing import NamedTuple

from bounds.expr import Term

_STARTS = 12
_LONGEST = 8
_PRICE_OF_RARITY = 0.4  # for each halving: that rare tests are never passed together says little


class Offer(NamedTuple):
    test: Term
    passing: int  # the reached states that pass it
    price: float
    is_own: bool  # whether it speaks of the loop's own state


def cubes(offers: Iterable[Offer], everything: int) -> list[tuple[float, list[Term]]]:
    """Greedy covers from several starts, with their prices, cheapest first."""
    count, best = everything.bit_count(), dict[tuple[int, bool], Offer]()
    for test, passing, price, is_own in offers:
        if passing != everything and (passing or is_own):
            price += _PRICE_OF_RARITY * log2(count / passing.bit_count()) if passing else 0
            if (passing, is_own) not in best or price < best[passing, is_own].price:
                best[passing, is_own] = Offer(test, passing, price, is_own)
    distinct = sorted(best.values(), key=lambda offer: offer.price)
    own = [offer for offer in distinct if offer.is_own]
    starts = [[offer] for offer in own[:_STARTS]]
    starts += [[offer] for offer in sorted(own, key=lambda offer: -_gain(offer, everything))[: _STARTS // 2]]
    grown = [*[_grown(start, distinct, everything) for start in starts], _grown([], distinct, everything, True)]
    found = sorted((_thinned(cube, everything) for cube in grown if cube), key=_price)
    return [(_price(cube), [offer.test for offer in cube]) for cube in found]


def _price(cube: Sequence[Offer]) -> float:
    return sum(offer.price for offer in cube)


def _gain(offer: Offer, left: int) -> float:
    return log2((left.bit_count() + 0.1) / ((left & offer.passing).bit_count() + 0.1)) / offer.price


def _left(cube: Iterable[Offer], everything: int) -> int:
    for offer in cube:
        everything &= offer.passing
    return everything


def _grown(cube: list[Offer], offers: Sequence[Offer], everything: int, in_order: bool = False) -> list[Offer] | None:
    left, around = _left(cube, everything), everything
    while left:
        offers = [it for it in offers if left & it.passing != left and (it.is_own or around & it.passing)]
        if not offers or (len(cube) == _LONGEST and not in_order):
            return None
        cube.append(best := offers[0] if in_order else max(offers, key=lambda offer: _gain(offer, left)))
        left, around = left & best.passing, around if best.is_own else around & best.passing
    return cube


def _thinned(cube: list[Offer], everything: int) -> list[Offer]:
    for offer in sorted(cube, key=lambda offer: -offer.price):
        if not _left(rest := [other for other in cube if other is not offer], everything):
            cube = rest
    return cube
