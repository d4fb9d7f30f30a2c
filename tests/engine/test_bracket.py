"""The bracket: its order of methods, its budget, and the gate before a witness."""

from typing import get_args

import pytest
from engine.programs import at, buffered, legal_inputs, most_spent, seen, spend

import bounds
from bounds import expr as e
from bounds.engine.bracket import Kind, Method
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.methods import METHODS, tightened
from bounds.engine.peak import Peak
from bounds.engine.totals.total import Total, Totals
from bounds.solve import limits
from bounds.solve.budget import Budget


def total(steps=4):
    legal, table = legal_inputs(steps, "0 <= t[i] <= 5")
    program = buffered(table, steps)
    return Total(Totals(legal, program, Budget()), {0}).bracket(e.INF), program


def logged(log, name, apply=lambda bracket, budget: None, kinds=("total",), share=limits.ALL):
    return Method(name, lambda bracket, budget: (log.append(name), apply(bracket, budget)), share, kinds)


def test_methods_run_in_order_until_the_sides_meet():
    (bracket, _), log = total(), []
    methods = [
        logged(log, "for values", kinds=["value"]),
        logged(log, "proof", lambda bracket, _: bracket.prove(16)),
        logged(log, "weaker proof", lambda bracket, _: bracket.prove(24)),
        logged(log, "run", lambda bracket, budget: bracket.search.offer(e.Valuation({"arg0": [4] * 4}), budget)),
        logged(log, "too late"),
    ]
    bracket.run(methods, Budget())
    assert log == ["proof", "weaker proof", "run"] and (bracket.proved, bracket.reached) == (16, 16) and bracket.closed


def test_methods_share_one_budget():
    (bracket, _), log, budget = total(), [], Budget(1000)

    def spend_all(_, share):
        log.append(share.work)
        share.spend(share.work)

    shares = limits.QUARTER, limits.Share(of_left=1 / 3), limits.ALL, limits.ALL
    bracket.run([Method("", spend_all, share, ["total"]) for share in shares], budget)
    assert log == [250, 250, 500] and bracket.ran_out


@pytest.mark.parametrize("left_out", [None, *dict.fromkeys(m.name for m in METHODS if "total" in m.kinds)])
def test_the_truth_is_inside_whichever_method_is_missing(left_out):
    bracket, program = total()
    bracket.run([method for method in METHODS if method.name != left_out], Budget(limits.SECOND))
    assert bracket.reached == bracket.proved == most_spent(program, 4, range(6))
    assert sum(seen(program, bracket.witness(Budget()).cells["arg0"])) == bracket.reached


def test_each_step_only_narrows():
    bracket = tightened(total(200)[0], Budget())
    proved, attained = [step.proved for step in bracket.steps], [step.attained or 0 for step in bracket.steps]
    assert (
        proved == sorted(proved, reverse=True) and attained == sorted(attained) and proved[-1] == attained[-1] == 1000
    )


def test_a_minimum_is_the_maximum_of_the_negative():
    legal, table = legal_inputs(2, "3 <= t[i] <= 900", "t[0] + 5 <= t[1]")
    bracket = tightened(
        Peak(ProgramSlice(legal, [spend(at(table, 0) + at(table, 1))], Budget()), -1).bracket(), Budget()
    )
    assert bracket.proved == bracket.reached == -11 and bracket.witness(Budget()).cells["arg0"] == [3, 8]


def test_every_kind_of_objective_has_a_method():
    assert {kind for method in METHODS for kind in method.kinds} == set(get_args(Kind))


def test_a_run_that_rests_on_an_approximation_is_no_witness():
    kernel = bounds.loads("""func.func @f(%n: i8) {
      %r = "other.region"() ({
        "other.yield"(%n) : (i8) -> ()
      }) : () -> i8
      %m = arith.addi %n, %n : i8
      return
    }""")
    assert kernel.prove("%m != 4").refuted and kernel.value("%m").exact
    assert kernel.prove("%r != 4").unknown and "other.region on line 2" in kernel.prove("%r != 4").reason
    assert kernel.value("%r").witness is None


def test_a_fact_on_two_cells_serves_every_question():
    kernel = bounds.loads("func.func @f(%t: memref<64xi32>) {\n  return\n}").assume("distinct(arg0)")
    assert kernel.prove("arg0[3] != arg0[40]").proved and kernel.prove("arg0[3] < arg0[40]").refuted
