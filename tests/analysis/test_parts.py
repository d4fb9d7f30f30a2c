"""The index ranges of strided footprints, against the subscripts of each of their elements."""

import random
from itertools import product
from math import prod

import pytest

from bounds import expr as e
from bounds.analysis.safety.parts import Parts
from bounds.ir import parse_type
from bounds.model.memory import Buffer

SHAPE = 3, 16, 256


def row_by_row(position):
    return position // 4096, position // 256 % 16, position % 256


def in_tiles(position):
    """Tiles of 8 by 128, in which the elements of two rows alternate."""
    tile, inside = divmod(position, 1024)
    return tile // 4, tile // 2 % 2 * 8 + inside // 256 * 2 + inside % 2, tile % 2 * 128 + inside % 256 // 2


@pytest.mark.parametrize(
    ("type", "size", "subscripts"),
    [
        ("memref<3x16x256xbf16>", 1, row_by_row),
        ("memref<3x16x256xbf16, #tpu.tiled<(8,128)(2,1),[4,2,1]>>", 2, in_tiles),
    ],
)
def test_a_box_holds_what_is_shared_and_says_whether_it_holds_more(type, size, subscripts):
    choose, outcomes = random.Random(0), set()
    parts = Parts(Buffer("b", "vmem", tuple(map(e.const, SHAPE)), 16, parse_type(type)), "b", physical=size > 1)

    def footprint():
        count, stride, length = choose.randint(1, 3), choose.choice([1024, 2048]), choose.choice([64, 256, 512, 1024])
        start = choose.randrange(0, 4096, choose.choice([64, 1024]))
        positions = {start + n * stride + at for n in range(count) for at in range(length)}
        place = start * size, (max(positions) + 1) * size, (count, stride * size, length * size, 1)
        return place, set(map(subscripts, positions))

    for _ in range(100):
        (a, in_a), (b, in_b) = footprint(), footprint()
        assert in_a | in_b <= set(product(*(range(*each) for each in parts.holding([a, b]).box)))
        if both := in_a & in_b:
            shared = parts.shared(a, b)
            assert all(low <= at < high for index in both for at, (low, high) in zip(index, shared.part.box))
            assert shared.size == len(both)
            assert shared.fills_box == (len(both) == prod(high - low for low, high in shared.part.box))
            outcomes.add(shared.fills_box)
    assert outcomes == {True, False}
