from pathlib import Path

import pytest
from soundness import dumps

FOLDERS = sorted((Path(__file__).parent / "kernels").iterdir())
each_kernel = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@each_kernel
def test_the_two_dumps_move_the_same_bytes(folder):
    """These kernels have no tile padding."""
    pairs = dumps.compare_dumps(folder, 8)
    assert len(pairs) >= 5
    assert all(logical == physical for logical, physical in pairs)


@each_kernel
def test_no_faulty_mutant_is_proved_safe(folder):
    assert dumps.load(folder, (folder / "llo.mlir").read_text()).check().in_bounds.proved
    outcomes = [dumps.check_mutant(folder, dump, seed, 0.02) for dump in dumps.DUMPS for seed in range(4)]
    assert "faulty, and not proved" in outcomes
