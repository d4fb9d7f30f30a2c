"""Terminal output, on results that are made by hand."""

import shlex

import pytest

from bounds.analysis.reasons import Advice, Cell
from bounds.analysis.results import Bound, Place, Site, Slack, Traffic
from bounds.api.thresholds import byte_count
from bounds.cli.arguments import split_names
from bounds.report import change, phrases, traffic_text
from bounds.report.lines import render


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, ""), (1023, ""), (1024, "1 KiB"), (1536, "1.5 KiB"), (1025, "~1 KiB"), (100 << 20, "100 MiB"), (10**400, "")],
)
def test_sizes(count, text):
    assert phrases.binary_size(count) == text


@pytest.mark.parametrize(("text", "count"), [("4,096", 4096), ("1.5MiB", 3 << 19), ("2 kB", 2000), ("0.1KiB", 102)])
def test_limits(text, count):
    assert byte_count(text, "--max-bytes") == count


def test_names_split_outside_brackets():
    assert split_names("%a, dim(%t, 0),n") == ["%a", "dim(%t, 0)", "n"]


def test_witnesses_are_abbreviated():
    witness = {"grid": [4], "arg1": [3] + [7] * 500, "arg2": [0] * 8, "arg3": list(range(1, 1000))}
    assert phrases.inputs(witness, {"arg1": "lengths"}, [Cell("lengths", (0,))]) == [
        "lengths = [3] + [7] * 500",
        "arg3 = [1, 2, 3, 4, 5, 6, 7, 8, ...]",
    ]


@pytest.mark.parametrize("assumption", ["0 <= n[i] <= 8", "%a$b != 0"])
def test_advice_can_be_pasted(assumption):
    assert shlex.split(phrases.assume_flag(assumption)) == ["--assume", assumption]


@pytest.mark.parametrize(("limit", "verdict"), [(79, "refuted"), (80, "unknown"), (99, "unknown"), (100, "proved")])
def test_only_a_witness_refutes_a_limit(limit, verdict):
    assert Bound(0, 100, 80).within(limit) == verdict


@pytest.mark.parametrize(
    ("new", "direction"), [((120, 101), "more"), ((120, 100), "unknown"), ((80, 80), "unknown"), ((79, 0), "less")]
)
def test_a_change_is_claimed_only_if_the_brackets_are_apart(new, direction):
    assert change.direction(Bound(0, 100, 80), Bound(0, *new)) == direction


def test_a_loose_result_with_a_thousand_sites_fits_a_screen():
    def site(line, source, size):
        bounds = Bound(0, 1), Bound(size, size), Bound(0, size)
        return Site(Place("k.mlir", line, 1, "", ()), "explicit", source, "buffer", "HBM -> VMEM", *bounds)

    sites = (site(5, "small", 16), *(site(line, "pages", 1024) for line in range(10, 1034)))
    total = Bound(0, 2**20 + 16, 2**19, {"arg1": [9]}, advice=(Advice(Cell("n", (0,)), "n[0]", "0 <= n[0] <= 1024"),))
    found = Traffic("logical", total, Bound(0, 0), total, sites, {}, {}, (Slack((10, 11), (7,), 2048, 0),), ("a note",))
    lines = [" ".join(line.split()) for line in render(traffic_text.traffic(found, {"arg1": "n"})).split("\n")]
    assert lines[0] == "total: 0 to 1,048,592 bytes (~1 MiB) not exact: an input reaches 524,288 (49%)"
    assert lines[2:5] == [
        "best found n = [9]",
        'try --assume "0 <= n[0] <= 1024"',
        "slack lines 10, 11 (in the loop of line 7): 2,048 proved, 0 reached",
    ]
    assert lines[7].startswith("10..1033 (1024 sites) 1,048,576 1 MiB 0 to 1,024 1,024 pages -> buffer")
    assert lines[8].startswith("5 16 ") and lines[-1] == "note: a note" and len(lines) < 15
    assert len(traffic_text.traffic(found, {}, everything=True)) > 1025
