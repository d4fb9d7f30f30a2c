"""Explanations, and the questions that the command line asks through a kernel."""

import pytest
from kernels.reference import load

import bounds
from bounds.cli import driver

PAGED = "docs/examples/paged_copy.llo.mlir"


def most(explanation):
    return next(each for each in explanation.to_json()["explanation"] if each["side"] == "most")


def test_an_amortised_bound_shows_its_loops_and_its_potential():
    explanation = load("merge_walk").explain("dma")
    found = most(explanation)
    assert found["closed"] and found["steps"][-1]["proved"] == explanation.answer.explicit.max
    assert found["inputs"] and any(loop["carried"] and loop["invariants"] for loop in found["loops"])
    assert found["decided_by"] in str(explanation) and "invariant: " in str(explanation)


def test_a_loose_bound_is_shown_as_open():
    found = most(load("merge_walk").explain("dma", effort=0))
    assert not found["closed"] and found["decided_by"] is None


def test_only_questions_can_be_explained():
    with pytest.raises(bounds.InputError, match="what can be explained"):
        load("merge_walk").explain("_with")


@pytest.mark.parametrize(
    "words",
    [["dma"], ["trips"], ["check"], ["value", "%16"], ["prove", "%16 <= 7"], ["overlap", "32:source", "32:source"]],
    ids=lambda words: words[0],
)
def test_the_flag_adds_to_the_answer_and_changes_nothing(words, capsys, request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    line = [words[0], PAGED, *words[1:], "--assume", "0 <= arg1[i] <= 512"]
    status, plain = driver.run(line), capsys.readouterr().out
    assert driver.run([*line, "--explain"]) == status != 2
    explained = capsys.readouterr().out
    assert explained.startswith(plain) and "decided by" in explained


@pytest.mark.parametrize(("last", "status"), [(4096, 0), (4095, 1)])
def test_coverage_is_explained(last, status, capsys, request):
    facts = ["arg0[0] == 0", "0 <= arg0[i] <= 4096", "arg0[i] <= arg0[i + 1]", f"arg0[64] == {last}"]
    line = ["covers", str(request.config.rootpath / "docs/examples/ragged_rows.mlir"), "arg2"]
    line += [f"--assume={fact}" for fact in facts]
    assert driver.run(line) == status
    plain = capsys.readouterr().out
    assert driver.run([*line, "--explain"]) == status
    explained = capsys.readouterr().out
    assert explained.startswith(plain) and "elements of arg2 left out" in explained


def test_diff_and_report(request):
    kernel = bounds.load(request.config.rootpath / PAGED)
    short, long = (kernel.assume(f"0 <= arg1[i] <= {most}") for most in (64, 512))
    change, report = short.diff(long), long.report()
    assert (change.direction, change.to_json()["delta"]) == ("more", 4 * 7 * 32768)
    assert report.traffic == change.new and "1,064,960" in report.html()
