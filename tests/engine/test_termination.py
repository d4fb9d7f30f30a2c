"""A while loop is taken to end only with a ranking function."""

import pytest
from engine.programs import as_long_as, at, legal_inputs, let, only_loop, seen, spend

from bounds import expr as e
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import summarise
from bounds.engine.loops.termination import with_ends
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

X, Y = e.var("x"), e.var("y")


@pytest.mark.parametrize(
    ("condition", "step", "least", "ends"),
    [
        (e.gt(X, 0), lambda size: (X - size, Y), 1, True),
        (e.gt(X, 0), lambda size: (X - size, Y), 0, False),
        (e.lt(Y, X), lambda size: (X - size, Y + 1), 0, True),
        (e.lt(Y, X), lambda size: (X + size, Y + 1), 0, False),
        (e.ne(X, 0), lambda size: (X - 2, Y), 0, False),
        (e.or_(e.gt(X, 0), e.lt(Y, 9)), lambda size: (X - e.gt(X, 0), Y + e.le(X, 0)), 0, True),
    ],
)
def test_ranking_functions(condition, step, least, ends):
    legal, table = legal_inputs(2, f"{least} <= t[i] <= 50")
    body = let(*zip((X, Y), step(at(table, 1))))
    items = summarise([let((X, at(table, 0)), (Y, 0)), as_long_as(condition, body, spend(1))])
    assert only_loop(with_ends(items, Prover(legal.theory, Budget()))).ends == ends


def test_a_distance_that_halves_limits_the_trips():
    legal, table = legal_inputs(1, "0 <= t[0] <= 100")
    program = [let((X, at(table, 0))), as_long_as(e.gt(X, 0), let((X, X // 2)), spend(1))]
    loop = only_loop(solved(summarise(program), Prover(legal.theory, Budget())))
    proved = Prover(legal.theory, Budget(), [loop.afterwards()]).maximum(loop.trips)
    assert proved == max(sum(seen(program, [start])) for start in range(101)) == 7
