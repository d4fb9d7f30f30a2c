"""Kernels of one amortised pattern each, too large to unroll. The true figures are worked out beside them."""

from pathlib import Path

import pytest

import bounds
from bounds.analysis.traffic import channels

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


@pytest.fixture(params=["is_never_true", "is_never_positive"])
def one_proof_of_balance(request, monkeypatch):
    """The learner and the potential must each do without the other, and without the runs that come first."""
    monkeypatch.setattr(channels, request.param, lambda *_: False)
    monkeypatch.setattr(channels, "_MOST_TRIED", 0)


def test_a_prefetch_across_sequences_has_the_formula_of_its_waits(one_proof_of_balance):
    kernel = load("cross_prefetch")
    moved = kernel.dma().explicit
    assert moved.exact and str(moved.formula) == "4096 * sum(cdiv(arg1[i], 16) for i in range(1024))"
    for witness in (moved.witness, moved.min_witness):
        assert moved.formula(witness) == kernel.run(witness).explicit_bytes


@pytest.mark.parametrize("last", [1022, 1024], ids=["a start too few", "a start too many"])
def test_waits_do_not_stand_for_starts_that_differ(last, one_proof_of_balance):
    text = (FOLDER / "cross_prefetch.mlir").read_text().replace("constant 1023", f"constant {last}")
    kernel, longest = bounds.loads(text).assume("1 <= arg1[i] <= 500"), {"arg1": [500] * 1024}
    moved, true = kernel.dma().explicit, (1024 * 32 + last - 1023) * TILE
    assert kernel.run(longest).explicit_bytes == true <= moved.max
    assert moved.formula is None or moved.formula(longest) == true


@pytest.mark.parametrize("name", ["two_ahead_grid", "remainder_smem_24", "guarded_offsets"])
def test_safety_is_proved(name):
    safety = load(name).check()
    assert (safety.in_bounds.status, safety.race_free.status, safety.balanced.status) == ("proved",) * 3
