"""Facts about whole tables, as the solver is given them. Each true claim has a false neighbour."""

import pytest
from engine.programs import at, legal_inputs

from bounds import expr as e
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

NEAR, FAR = e.var("near", 0, 999), e.var("far", 0, 999)


@pytest.mark.parametrize(
    ("fact", "true", "false"),
    [
        ("t[i] <= t[i + 1]", lambda t: e.le(at(t, NEAR), at(t, FAR)), lambda t: e.lt(at(t, NEAR), at(t, FAR))),
        (
            "t[i] + 2 <= t[i + 1]",
            lambda t: e.ge(at(t, FAR) - at(t, NEAR), 2),
            lambda t: e.ge(at(t, FAR) - at(t, NEAR), 3),
        ),
        ("distinct(t)", lambda t: e.ne(at(t, NEAR), at(t, FAR)), lambda t: e.ne(at(t, NEAR), at(t, FAR) + 1)),
    ],
)
def test_two_cells(fact, true, false):
    legal, table = legal_inputs(1000, fact)
    prover = Prover(legal.theory_for(pairwise=True), Budget(), [e.lt(NEAR, FAR)])
    assert prover.proves(true(table)) and not prover.proves(false(table))


def test_a_prefix_of_a_limited_sum():
    legal, _ = legal_inputs(1000, "0 <= t[i] <= 40", "sum(t[k] for k in range(1000)) <= 50")
    whole = next(part for part in e.walk(legal.theory.facts) if part.op == "sum")
    prefix, prover = e.rebuild(whole, [*whole.args[:2], FAR]), Prover(legal.theory, Budget())
    assert prover.proves(e.le(prefix, 50)) and not prover.proves(e.le(prefix, 49))
