"""Kernels of one amortised pattern each, too large to unroll. The true figures are worked out beside them."""

from pathlib import Path

import pytest

import bounds

FOLDER = Path(__file__).parent / "patterns"
TILE = 4096
MOST_TILES = {
    "guarded_first_n": 700 * 12,  # only the live entries are limited
    "guarded_sum": 5000,
    "guarded_offsets": 2 * (1024 + (16384 - 1024) // 16),  # pages of two tiles; each sequence opens one with one row
    "sum_cdiv": 2 * (1024 + (20000 - 1024) // 16),
    "heads_sum": 8 * 9000,
    "binary_search": 1024 * 11,
    "halving_grid": 1024 * (4095).bit_length(),
    "smem_cursor_fit": 4096,  # a cursor in scratch, zeroed by the first step
    "run_length_cache": 100,  # a sorted table of 100 values
    "every_16th_hit": 2048 // 16,
    "until_full": 1996 + 9,
    "ragged_causal": 4096 // 64 * sum(range(65)),  # convex, so the longest sequences are worst
}


def load(name):
    return bounds.load(FOLDER / f"{name}.mlir").assume_file(FOLDER / f"{name}.assume")


@pytest.mark.parametrize("name", MOST_TILES)
def test_the_maximum_is_exact(name):
    kernel = load(name)
    moved = kernel.dma().explicit
    assert (moved.max, moved.attained) == (MOST_TILES[name] * TILE,) * 2
    assert kernel.run(moved.witness).explicit_bytes == moved.max


def test_a_prefetch_across_sequences_has_the_formula_of_its_waits():
    kernel = load("cross_prefetch")
    moved = kernel.dma().explicit
    assert moved.exact and "sum(" in str(moved.formula)
    for witness in (moved.witness, moved.min_witness):
        assert moved.formula(witness) == kernel.run(witness).explicit_bytes


@pytest.mark.parametrize("name", ["two_ahead_grid", "remainder_smem_24", "guarded_offsets"])
def test_safety_is_proved(name):
    safety = load(name).check()
    assert (safety.in_bounds.status, safety.race_free.status, safety.balanced.status) == ("proved",) * 3
