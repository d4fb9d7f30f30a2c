"""A function is lowered once, and a value is pulled in once, however many points are asked about."""

import bounds
from bounds.engine.lowering.host import Lowering


def chain(length):
    lines = ["%c1 = arith.constant 1 : index", "%v0 = affine.min affine_map<(d0) -> (d0, 4)>(%n)"]
    for at in range(1, length + 1):
        lines.append(f"%v{at} = arith.addi %v{at - 1}, %c1 : index")
        lines.append(f'%b{at} = "test.reify_bound"(%v{at}) {{constant, type = "UB"}} : (index) -> index')
    return bounds.loads("func.func @chain(%n: index) {\n" + "\n".join(lines) + "\nreturn\n}")


def test_each_rule_runs_once(monkeypatch):
    applied, apply = [], Lowering.apply
    monkeypatch.setattr(Lowering, "apply", lambda self, op, rule: (applied.append(op), apply(self, op, rule))[1])
    kernel = chain(30)
    constraints = bounds.ConstraintSet(kernel)
    assert [constraints.constant_bound("UB", f"%v{at}") for at in range(1, 31)] == list(range(5, 35))
    assert [query.constant for query in kernel.queries()] == list(range(5, 35)) and kernel.value("%v7").max == 11
    assert 32 <= len(applied) == len(set(applied))
