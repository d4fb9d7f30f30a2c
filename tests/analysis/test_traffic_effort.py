"""What `dma` costs, and what it says when it may not spend that."""

import re

import pytest
import z3
from kernels.reference import ANSWERS, TILE, load, text

import bounds


@pytest.mark.parametrize("effort", [0, 0.002])
@pytest.mark.parametrize("name", ["carried_remainder", "flag_prefetch", "merge_walk", "ragged_pages"])
def test_a_starved_bound_is_still_sound(name, effort):
    kernel, truth = load(name), ANSWERS[name]["explicit_bytes"]
    bound = kernel.dma(effort=effort).explicit
    assert bound.min <= truth["min"]
    assert bound.max is None or bound.max >= truth["max"]
    assert bound.exact or bound.reason
    assert bound.attained is None or kernel.run(bound.witness).explicit_bytes == bound.attained


def test_a_starved_bound_says_where_the_slack_is():
    found = load("carried_remainder").dma(effort=0)
    assert not found.total.exact
    slack = found.to_json()["slack"]
    assert {line for gap in slack for line in gap["lines"]} == {site.line for site in found.sites}
    assert all(gap["attained"] < gap["max"] for gap in slack)
    assert "slack" in str(found)
    assert load("carried_remainder").dma().to_json()["slack"] == []


@pytest.mark.parametrize(
    ("name", "steps", "tiles"),
    [
        ("window_pages", 1024, lambda steps: 9 * steps),
        ("carried_remainder", 1024, lambda steps: 20 * steps // 8),
        ("smem_budget", 2048, lambda steps: 3000),
    ],
)
def test_ten_times_the_grid_takes_no_more_solver_checks(name, steps, tiles, monkeypatch):
    checks, real_check = [], z3.Solver.check

    def counted(solver, *assumptions):
        checks[-1] += 1
        return real_check(solver, *assumptions)

    monkeypatch.setattr(z3.Solver, "check", counted)
    for size in (steps, 10 * steps):
        checks.append(0)
        scaled = re.sub(rf"(?<![\d%]){steps}(?!\d)", str(size), text(name, "mosaic"))
        assert bounds.loads(scaled).assume(*ANSWERS[name]["assume"]).dma().total.max == tiles(size) * TILE
    assert 0 < checks[1] <= checks[0]
