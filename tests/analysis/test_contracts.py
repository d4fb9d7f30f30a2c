"""Contracts that are inferred from no assumptions, against the runs of many inputs."""

import json
import random
from pathlib import Path

import pytest
from analysis.batches import Writer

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


def filling(step, count=lambda w: 8, start=0):
    """A cursor goes through a table of 100 cells. `step` writes some of them, and gives the next position."""
    w = Writer(n=1, lens=8, out=100)
    w.loop(count(w), lambda s, at: [step(w, w.load("lens", s), at)], start)
    return w.kernel(scratch=1)


def forwards(w, length, at):
    w.loop(length, lambda k: w.store("out", w.addi(at, k), 0))
    return w.addi(at, length)


def backwards(w, length, at):
    forwards(w, length, below := w.subi(at, length))
    return below


def if_short(w, length, at):
    w.when(is_short := w.test("slt", length, 40), lambda: forwards(w, length, at))
    return w.select(is_short, w.addi(at, length), at)


CURSORS = {  # with lengths that fill the table to its end, so that one more in the first is too many
    "forwards": (filling(forwards), [30, 0, 70, 0, 0, 0, 0, 0]),
    "backwards": (filling(backwards, start=100), [1, 0, 0, 0, 0, 0, 0, 99]),
    "in pages": (filling(lambda w, length, at: forwards(w, w.cdiv(length, 16), at)), [16, 1569, 0, 0, 0, 0, 0, 0]),
    "under a test": (filling(if_short), [30, 500, 35, 35, 0, 0, 0, 0]),
    "over live rows": (filling(forwards, lambda w: w.load("n", 0)), [50, 0, 50, -7, 900, 0, 0, 0]),
}


@pytest.mark.parametrize("name", CURSORS)
def test_a_cursor_gets_a_limit_on_its_sum_where_the_fault_begins(name):
    kernel, (first, *rest) = CURSORS[name]
    contract = kernel.contract()
    assert contract.in_bounds.proved
    for more in (0, 1):
        values = {"arg0": [3], "arg1": [first + more, *rest]}
        assert stays_in_bounds(kernel, values) == (not more) == (not contract.broken_by(values))


@pytest.mark.parametrize("dump", ["mosaic", "llo"])
def test_a_position_and_a_carried_remainder_are_one_cursor(dump):
    contract = bare("carried_remainder", dump)[0].contract()
    assert contract.assume == ("arg1[i] >= 0", "sum(arg1[i] for i in range(1024)) <= 20480")
    assert contract.in_bounds.proved


@pytest.mark.parametrize(
    ("name", "kind", "given"),
    [("lost_prefetch_fixed", "balanced", ()), ("shared_boundary_fixed", "race_free", ("arg1[i] >= 0",))],
)
def test_a_race_or_a_hang_gets_advice_that_is_proved_to_prevent_it(name, kind, given):
    kernel, answers = bare(name)
    contract = (kernel := kernel.assume(*given)).contract()
    verdict = getattr(contract, kind)
    held = kernel.assume(*contract.assume, *verdict.advice)
    assert verdict.refuted and getattr(held.check(), kind).proved
    assert all(held.run(point["input"]).findings == () for point in answers["points"])


def test_a_race_that_every_input_has_gets_no_advice():
    verdict = bare("double_buffer_race")[0].contract().race_free
    assert verdict.refuted and verdict.advice == ()
