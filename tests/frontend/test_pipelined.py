"""Proofs for DMAs in flight across iterations, at sizes that cannot be unrolled."""

import pytest
from soundness.flight_mutants import MUTATIONS, outcome

pipelined = pytest.importorskip("frontend.pipelined")


@pytest.mark.parametrize("name", pipelined.KERNELS)
def test_a_safe_kernel_is_proved(name):
    safety = pipelined.KERNELS[name]().check()
    assert [safety.in_bounds.status, safety.race_free.status, safety.balanced.status] == ["proved"] * 3


@pytest.mark.parametrize("mutate", MUTATIONS)
@pytest.mark.parametrize("name", ["ring of ragged rows", "write-back of some steps", "batched wait"])
def test_no_faulty_mutant_is_proved(name, mutate):
    kernel = pipelined.KERNELS[name]()
    assert "caught" in (outcome(kernel, mutate, seed, effort=0.1) for seed in range(40))


def test_the_waits_give_the_total_of_a_kernel_that_skips_empty_sequences():
    moved = pipelined.prefetch_across_sequences(sequences=128, longest=64).dma().explicit
    lengths = [3, 0, 0, 64, *[1, 0] * 62]
    assert moved.exact and moved.max == 128 * 64 * 4096
    assert moved.formula({"lengths": lengths}) == sum(lengths) * 4096


def test_a_fault_that_needs_several_laps_is_found():
    """One wait is left out, in the fifth lap."""
    kernel = pipelined.write_back(depth=2, is_awaited=lambda block: block != 9)
    race = kernel.check().race_free
    assert race.status == "refuted" and race.witness == {"arg0": [10]}
    assert not kernel.run({"n": [9]}).findings


def test_unknown_names_what_is_open():
    safety = pipelined.write_back(depth=4).check(effort=0.004)
    assert "a part of buffers that a DMA is using" in safety.race_free.reason
    assert "the budget ran out" in safety.race_free.reason
