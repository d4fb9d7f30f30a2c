"""Potentials, against the runs of small programs."""

from functools import partial

import pytest
from engine.programs import as_long_as, at, buffered, legal_inputs, let, most_spent, repeat, spend

from bounds import expr as e
from bounds.engine.loops.summary import summarise
from bounds.engine.totals.features import features
from bounds.engine.totals.potentials import Potential
from bounds.engine.totals.total import Totals
from bounds.solve.budget import Budget


def bound(legal, items, chosen=None, level=0, **options):
    sums = [part for part in e.walk(legal.theory.facts) if part.op == "sum"]
    chosen = chosen or partial(features, items, level=level, related=items, sums=sums)
    potential = Potential(items, legal.theory, Budget(), chosen, 0, **options)
    potential.advance(e.INF)
    return potential.bound if potential.proved else None


@pytest.mark.parametrize("steps", [4, 100_000])
def test_a_carried_remainder_pays_for_later_trips(steps):
    legal, table = legal_inputs(steps, "0 <= t[i] <= 2")
    assert bound(legal, Totals(legal, buffered(table, steps), Budget()).summary) == 2 * steps
    assert steps > 4 or most_spent(buffered(table, steps), steps, range(3)) == 2 * steps


def test_a_budget_on_a_sum_is_shared_by_the_trips():
    legal, table = legal_inputs(4, "0 <= t[i] <= 3", "sum(t[i] for i in range(4)) <= 5")
    step = e.var("step", 0, 3)
    program = [repeat(step, 4, spend(at(table, step)))]
    truth = most_spent(program, 4, range(4), lambda cells: sum(cells) <= 5)
    assert (bound(legal, summarise(program), level=0), bound(legal, summarise(program), level=1)) == (12, truth)


def test_poor_features_give_no_bound_and_never_a_low_one():
    legal, table = legal_inputs(4, "0 <= t[i] <= 2")
    assert bound(legal, summarise(buffered(table, 4)), lambda around: {e.ONE: 1}) is None


def test_a_run_that_never_ends_cannot_spend_on_credit():
    legal, table = legal_inputs(1, "0 <= t[0] <= 1")
    left = e.var("left")
    program = [let((left, 5)), as_long_as(e.ne(at(table, 0), 0), let((left, left - 1)), spend(1))]
    assert bound(legal, summarise(program)) is None
