"""Contracts that are inferred from no assumptions, against the runs of many inputs."""

import json
import random
from pathlib import Path

import pytest

import bounds

KERNELS = Path(__file__).parents[1] / "kernels"
NAMES = "per_step_lengths prefetch_index_map ragged_offsets padded_step_fixed whole_page_fixed flag_prefetch"


def bare(name, dump="mosaic"):
    answers = json.loads((KERNELS / name / "answers.json").read_text())
    shapes = {key.lstrip("%"): shape for key, shape in answers.get("full_shapes", {}).items()}
    return bounds.load(KERNELS / name / f"{dump}.mlir").on(answers["tpu"], 1).shape(shapes), answers


def stays_in_bounds(kernel, values):
    return all(finding.kind != "in_bounds" for finding in kernel.run(values).findings)


@pytest.mark.parametrize("name", NAMES.split())
def test_a_contract_admits_the_reference_inputs_and_no_input_that_leaves_a_buffer(name):
    kernel, answers = bare(name)
    contract, rng = kernel.contract(), random.Random(0)
    assert contract.in_bounds.proved and contract.assume
    assert all(contract.broken_by(point["input"]) == () for point in answers["points"])
    admitted = set()
    for _ in range(40):
        values = {key: list(cells) for key, cells in rng.choice(answers["points"])["input"].items()}
        cells = values[rng.choice([key for key in values if key != "grid"])]
        cells[rng.randrange(len(cells))] = rng.choice((-1, 1, 2, 4, 5, 8, 9, 33, 201, 256, 257, 900))
        admitted.add(is_admitted := not contract.broken_by(values))
        assert not is_admitted or stays_in_bounds(kernel, values), values
    assert admitted == {True, False}


@pytest.mark.parametrize(("last", "is_safe"), [(8, True), (9, False)])
def test_a_limit_is_where_the_fault_begins(last, is_safe):
    kernel, _ = bare("per_step_lengths")
    values = {"arg1": [32, 24, 16, last]}
    assert stays_in_bounds(kernel, values) == is_safe == (not kernel.contract().broken_by(values))


def test_only_what_is_not_yet_assumed_is_asked_for():
    kernel = bare("ragged_offsets")[0].name(arg1="offsets")
    assert kernel.contract().assume == ("0 <= offsets[i] <= 256",)
    assert kernel.assume("offsets[i] >= 0").contract().assume == ("offsets[i] <= 256",)
    assert kernel.assume("0 <= offsets[i] <= 100").contract().assume == ()


def test_a_contract_is_saved_as_an_assumption_file(tmp_path):
    kernel = bare("ragged_offsets")[0].name(arg1="offsets")
    kernel.contract().save(tmp_path / "contract.txt")
    assert kernel.check().in_bounds.status == "refuted"
    assert kernel.assume_file(tmp_path / "contract.txt").check().in_bounds.proved


def test_an_array_that_a_condition_names_must_be_given():
    with pytest.raises(bounds.InputError, match="offsets is not given"):
        bare("ragged_offsets")[0].name(arg1="offsets").contract().broken_by({})


@pytest.mark.parametrize("dump", ["mosaic", "llo"])
def test_a_length_may_not_reach_the_padding_of_a_page_table(dump):
    contract = bounds.load(KERNELS.parents[1] / "docs" / "examples" / f"paged_copy.{dump}.mlir").contract()
    assert contract.assume == ("arg1[i] <= 512", "0 <= arg2[i][j] <= 255") and contract.in_bounds.proved
