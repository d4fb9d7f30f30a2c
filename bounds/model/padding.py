"""The bytes that an on-chip buffer takes when its type does not show the tiles that the compiler will choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term
from bounds.model.chips import Chip
from bounds.model.tiling import LANES, SUBLANES, WORD_BITS

_SPARSE_CORE_TILE = 8  # words


class Span(NamedTuple):
    least: Term
    most: Term


def unpadded(shape: Sequence[Term], bits: int) -> Term:
    return e.cdiv(e.product(shape) * bits, e.const(8))


def on_tensor_core(shape: Sequence[Term], bits: int, chip: Chip | None) -> Span:
    """A short buffer gets the lowest tile that holds it. A tall one of narrow elements may get a whole register."""
    packing = max(WORD_BITS // bits, 1)
    sublanes, lowest = (chip.sublanes, chip.least_tile_rows * packing) if chip else (SUBLANES, packing)
    if len(shape) < 2:
        size = unpadded([_rounded(e.product(shape), lowest * LANES)], bits)
        return Span(size if shape else unpadded(shape, bits), size)
    *outer, rows, columns = shape

    def with_tiles_up_to(tallest: int) -> Term:
        padded, height = _rounded(rows, max(tallest, lowest)), min(tallest // 2, sublanes)
        while height >= lowest:
            padded, height = e.ite(e.le(rows, height), _rounded(rows, height), padded), height // 2
        return unpadded([*outer, padded, _rounded(columns, LANES)], bits)

    return Span(with_tiles_up_to(sublanes), with_tiles_up_to(sublanes * packing))


def on_sparse_core(shape: Sequence[Term], bits: int, chip: Chip | None, own_tiles: bool | None) -> Span:
    """No compiler output shows these tiles, so the least has no padding."""
    side = _SPARSE_CORE_TILE * max(WORD_BITS // bits, 1)
    small = unpadded([*shape[:-1], _rounded(e.product(shape[-1:]), side)], bits)
    return Span(unpadded(shape, bits), small if own_tiles else on_tensor_core(shape, bits, chip).most)


def _rounded(extent: Term, side: int) -> Term:
    return e.cdiv(extent, e.const(side)) * side
