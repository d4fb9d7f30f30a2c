"""Effort, clocks, and what an answer says of them."""

from itertools import pairwise
from typing import get_args

import pytest
import z3
from kernels.reference import load

from bounds import expr as e
from bounds.analysis.reasons import Why
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.rounds import better
from bounds.api.session import asked
from bounds.report import wording
from bounds.solve import limits
from bounds.solve.budget import Budget, Stop, Stopped, Supervisor
from bounds.solve.smt.prover import Prover, Theory, Undecided

X = e.var("x", 0, 9)


def rounds(effort, starved=True):
    supervisor = Supervisor()
    for budget in supervisor.rounds(effort):
        supervisor.starved = starved
        yield budget, supervisor.allowance / (limits.QUESTION * limits.SECOND)


@pytest.mark.parametrize(
    ("effort", "allowances"), [(0, [0]), (0.5, [0.5]), (1, [e.INF]), (2, [e.INF] * 2), (3, [e.INF, e.INF, 3])]
)
def test_a_higher_effort_repeats_the_rounds_of_a_lower_one(effort, allowances):
    assert [allowance for _, allowance in rounds(effort)] == allowances
    assert len(list(rounds(effort, starved=False))) == 1


def test_every_budget_of_the_table_scales():
    shares = [value for value in vars(limits).values() if isinstance(value, limits.Share)]
    once, twice = ([*map(budget.allows, shares), budget.size(limits.LONG_TERMS)] for budget, _ in rounds(2))
    assert len(shares) > 30 and twice == pytest.approx([2 * work for work in once], abs=2)


@pytest.mark.parametrize("name", ["carried_remainder", "flag_prefetch", "merge_walk"])
def test_more_effort_is_never_worse(name):
    answers = [load(name).dma(effort=effort).total for effort in (0, 0.0003, 0.001, 0.003, 0.01, 1, 2)]
    for less, more in pairwise(answers):
        assert more.min >= less.min and more.attained >= less.attained
        assert less.max is None or more.max <= less.max
    assert answers[-1].exact


def test_rounds_are_merged_side_by_side():
    merged = better(Bound(2, 90, 40, {"n": 1}), Bound(0, 80, 30, {"n": 2}, formula=X))
    assert merged == Bound(2, 80, 40, {"n": 1}, formula=X)
    assert better(Verdict("proved"), Verdict("unknown")) == better(Verdict("unknown"), Verdict("proved"))


def test_a_note_names_the_limit_that_ended_the_work(monkeypatch):
    def limits_named(**options):
        return [stop for stop in get_args(Stop) if wording.stop(stop) in load("merge_walk").dma(**options).notes]

    assert (limits_named(), limits_named(effort=0), limits_named(timeout=0)) == ([], ["effort"], ["timeout"])
    monkeypatch.setattr(limits, "PROCESSOR", 0)
    assert limits_named() == ["processor"]


def test_work_that_overruns_its_stop_loses_nothing_that_was_settled():
    def question(budget):
        budget.supervisor.interim, budget.supervisor.overdue = Verdict("proved"), True
        raise Stopped

    assert asked(question).status == "proved"


def test_a_budget_past_the_solvers_32_bits_is_still_a_large_one():
    for work in (1 << 33, (1 << 33) + 2):
        assert Prover(Theory([]), Budget(work)).maximum(X * X - 9 * X, work=limits.ALL) == 0


def test_an_interrupt_just_after_a_check_leaves_the_question_open(monkeypatch):
    def interrupted(_):
        raise z3.Z3Exception("model is not available")

    monkeypatch.setattr(z3.Solver, "model", interrupted)
    with pytest.raises(Undecided):
        Prover(Theory([]), Budget()).find(e.gt(X, 3))


def test_every_reason_has_words():
    assert set(wording._REASONS) == set(get_args(Why))
