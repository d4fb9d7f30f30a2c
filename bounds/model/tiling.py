"""How a TPU stores a memref: tile by tile, with narrow elements packed inside each tile."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from bounds.expr import ZERO, Term
from bounds.ir import Type

LANES, SUBLANES, WORD_BITS = 128, 8, 32
ROW = 512  # bytes in a row of a vector register


class Digit(NamedTuple):
    """A part of one subscript: `subscript // weight % extent`, which is worth `place` elements of the offset."""

    axis: int
    weight: int
    extent: int
    place: int


def element_bits(type: Type) -> int:
    """Bits that one element takes in memory. Predicates, indices and semaphores take a word."""
    bits = type.element.bits if type.element is not None else None
    return WORD_BITS if bits is None or bits == 1 else bits


def static_shape(type: Type) -> tuple[int, ...] | None:
    if type.shape is None or None in type.shape:
        return None
    return tuple(extent or 0 for extent in type.shape)


def tile_shape(type: Type, rank: int) -> tuple[int, ...]:
    """The extent of the outermost tile along each dimension."""
    tile = type.tiles[0] if type.tiles else ()
    return ((1,) * rank + tuple(max(1, extent) for extent in tile))[len(tile) :]


def _tile_strides(type: Type) -> list[int]:
    """Empty if the type does not give them all; the tiles then follow each other row by row."""
    strides = [stride for stride in type.tile_strides or () if stride is not None]
    return strides if len(strides) == len(type.shape or ()) else []


def padded_bytes(type: Type) -> int | None:
    shape = static_shape(type)
    if shape is None:
        return None
    tile = tile_shape(type, len(shape))
    counts = [-(-extent // side) for extent, side in zip(shape, tile)]
    strides = _tile_strides(type)
    tiles = 1 + sum((n - 1) * k for n, k in zip(counts, strides)) if len(strides) == len(shape) else prod(counts)
    return -(-tiles * prod(type.tiles[0] if type.tiles else ()) * element_bits(type) // 8) if all(shape) else 0


def default_padding(shape: Sequence[int], bits: int, sublanes: int = SUBLANES) -> tuple[int, ...]:
    """The shape as any tiling pads it, for the `tpu` dialect, whose types do not show their tiles."""
    padded = list(shape)
    if padded:
        padded[-1] = -(-shape[-1] // LANES) * LANES
    if len(padded) > 1:
        rows = max(min(sublanes, 1 << max(shape[-2] - 1, 0).bit_length()), WORD_BITS // bits)
        padded[-2] = -(-shape[-2] // rows) * rows
    return tuple(padded)


def sparse_core_padding(shape: Sequence[int], bits: int) -> tuple[int, ...]:
    """The shape in a SparseCore's own tiles, which have 8 words."""
    side = 8 * WORD_BITS // bits
    return (*shape[:-1], *[-(-extent // side) * side for extent in shape[-1:]])


def digits_of(type: Type, shape: tuple[int, ...]) -> list[Digit] | None:
    """The offset as a mixed-radix number, most significant digit first, or None if the layout has gaps."""
    rank, tiles = len(shape), type.tiles or ()
    if tiles and len(tiles[0]) > rank:
        return None
    outer = tile_shape(type, rank)
    inside = [Digit(axis, 1, side, 0) for axis, side in enumerate(outer)]
    for tile in tiles[1:]:  # each tiles the last dimensions of the shape that those before it have made
        kept, tiled = inside[: len(inside) - len(tile)], list(zip(inside[len(inside) - len(tile) :], tile))
        if len(tile) > len(inside) or any(side < 1 or digit.extent % side for digit, side in tiled):
            return None
        inside = kept + [digit._replace(weight=digit.weight * n, extent=digit.extent // n) for digit, n in tiled]
        inside += [digit._replace(extent=side) for digit, side in tiled]
    digits, place = [], 1
    for digit in reversed(inside):
        digits.append(digit._replace(place=place))
        place *= digit.extent
    counts = [-(-extent // side) for extent, side in zip(shape, outer)]
    strides = _tile_strides(type) or [prod(counts[axis + 1 :]) for axis in range(rank)]
    digits += [
        Digit(axis, outer[axis], count, stride * place) for axis, (count, stride) in enumerate(zip(counts, strides))
    ]
    merged: list[Digit] = []
    for digit in sorted((digit for digit in digits if digit.extent > 1), key=lambda digit: digit.place):
        last = merged[0] if merged else Digit(-1, 0, 1, 1)
        if digit.place != last.place * last.extent:
            return None
        if last.axis == digit.axis and last.weight * last.extent == digit.weight:
            merged[0] = last._replace(extent=last.extent * digit.extent)
        else:
            merged.insert(0, digit)
    return merged or ([Digit(rank - 1, 1, 1, 1)] if rank else [])


def logical_index(type: Type, shape: tuple[int, ...], offset: Term) -> list[Term] | None:
    """The subscripts of the element at an offset. They leave the shape if it is padding, or outside the buffer."""
    digits = digits_of(type, shape)
    if digits is None:
        return None
    index = [ZERO] * len(shape)
    for digit in digits:
        value = offset // digit.place
        index[digit.axis] += (value if digit is digits[0] else value % digit.extent) * digit.weight
    return index
