"""`Kernel.run` against the reference answers."""

import pytest
from kernels.reference import (
    ANSWERS,
    COPY,
    DUMPS,
    PARTS,
    ROW,
    TILE,
    WAIT,
    WHOLE,
    bare,
    built,
    faults,
    load,
    quick_points,
)

import bounds


@pytest.mark.parametrize(("name", "dump"), [case for case in DUMPS if quick_points(case[0])])
def test_a_run_moves_the_reference_bytes(name, dump):
    kernel = load(name, dump)
    logical = ANSWERS[name].get("logical", {}) if dump == "mosaic" else {}
    for point in quick_points(name):
        run = kernel.run(point["input"])
        expected = {part: logical.get(part, point.get(f"{part}_bytes")) for part in PARTS}
        expected = {part: moved for part, moved in expected.items() if moved is not None}
        assert {part: getattr(run, f"{part}_bytes") for part in expected} == expected
        assert faults(name) or not run.findings


@pytest.mark.parametrize(("name", "dump"), [case for case in DUMPS if faults(case[0])])
def test_the_reference_witness_shows_the_fault(name, dump):
    findings = load(name, dump).run(ANSWERS[name]["witness"]).findings
    assert {finding.kind for finding in findings} >= set(faults(name))


def test_a_run_goes_on_past_a_fault():
    out_of_range = bare("assumed_count").run({"arg1": [70]})
    assert out_of_range.explicit_bytes == 70 * TILE
    assert {finding.kind for finding in out_of_range.findings} == {"in_bounds"}
    blocked = built(WAIT + COPY).run()
    assert blocked.explicit_bytes == WHOLE
    assert "balanced" in {finding.kind for finding in blocked.findings}


def test_what_is_left_out_is_zero_or_the_default():
    assert bare("per_step_lengths").run().total_bytes == 0
    assert bare("per_step_lengths").default_sld_value(3).run().total_bytes == 12 * TILE


@pytest.mark.parametrize(("header", "tiles"), [(-1, 0), (2, 2), (9, 5)])
def test_the_input_gives_what_a_dma_brings_into_smem(header, tiles):
    assert bare("count_from_hbm").run({"arg4_in": [header] + [0] * 127}).total_bytes == ROW + tiles * TILE


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"arg1": [51]}, "<= 50"), ({"arg1": [3, 3]}, "arg1"), ({"arg1": [2**31]}, "arg1"), ({"arg9": [3]}, "arg9")],
)
def test_a_bad_input_is_refused_with_its_cause(given, cause):
    with pytest.raises(bounds.InputError, match=cause):
        load("assumed_count").run(given)
