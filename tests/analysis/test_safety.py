"""`Kernel.check` on correct kernels, and on their faulty twins."""

import pytest
from kernels.reference import COPY, DUMPS, KINDS, START, WAIT, bare, built, faults, lines_with, load, repeated

FAULTY = [(name, dump) for name, dump in DUMPS if faults(name)]


@pytest.mark.parametrize(("name", "dump"), [case for case in DUMPS if case not in FAULTY])
def test_a_correct_kernel_is_proved(name, dump):
    safety = load(name, dump).check()
    assert [getattr(safety, kind).status for kind in KINDS] == ["proved"] * 3
    assert not safety.findings


@pytest.mark.parametrize(("name", "dump"), FAULTY)
def test_a_fault_is_refuted_with_its_kind_and_replays(name, dump):
    kernel = load(name, dump)
    safety = kernel.check()
    assert all(getattr(safety, kind).refuted for kind in faults(name))
    assert {finding.kind for finding in safety.findings} >= set(faults(name))
    for finding in safety.findings:
        assert (finding.kind, finding.line) in {(seen.kind, seen.line) for seen in kernel.run(finding.witness).findings}


@pytest.mark.parametrize(("name", "dump"), FAULTY)
def test_a_starved_check_proves_no_faulty_kernel(name, dump):
    safety = load(name, dump).check(effort=0)
    assert not any(getattr(safety, kind).proved for kind in faults(name))


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_a_fault_from_wrap_around_says_so(dump):
    (finding,) = load("overflow_offset", dump).check().findings
    assert finding.witness["arg1"][0] >= 2**31 - 8
    assert "wrap" in finding.message
    assert load("overflow_offset", dump).assume("arg1[0] < 2147483640").check().proved


def test_a_fault_without_wrap_around_does_not_mention_it():
    assert not any("wrap" in finding.message for finding in load("whole_page_bug").check().findings)


def test_a_race_names_the_other_party():
    kernel = built(START + START + WAIT + WAIT)
    (race,) = kernel.check().findings
    assert (race.kind, [race.other_line, race.line]) == ("race_free", lines_with(kernel, "enqueue_dma"))


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_a_load_races_with_the_dma_that_fills_its_slot(dump):
    kernel = load("double_buffer_race", dump)
    race = kernel.check().findings[0]
    assert race.other_line in lines_with(kernel, "enqueue_dma")
    assert race.line in lines_with(kernel, "load")


@pytest.mark.parametrize("body", [START, COPY + WAIT, START + repeated("%n", WAIT)], ids=["start", "wait", "loop"])
def test_starts_and_waits_must_match(body):
    assert built(body).assume("0 <= t[0] <= 1").check().balanced.refuted


def test_an_assumption_is_what_keeps_a_loop_in_bounds():
    kernel = bare("assumed_count")
    assert kernel.assume("arg1[0] <= 64").check().proved
    assert kernel.assume("arg1[0] <= 65").check().in_bounds.witness["arg1"] == [65]
