"""Parametric bounds on random loop bodies hold at every visit."""

import operator
import random

import pytest

import bounds

BINARY = {"addi": operator.add, "subi": operator.sub, "minsi": min, "maxsi": max}
BY_CONSTANT = {"muli": operator.mul, "floordivsi": operator.floordiv, "ceildivsi": lambda a, b: -(-a // b)}


def program(rng):
    """The text, the names in the loop's body, and their values at each visit of the guarded point."""
    step, names, steps = rng.choice([1, 2, 4]), ["%a", "%b", "%i"], []
    lines = ["func.func @f(%a: index, %b: index) {", *[f"%c{k} = arith.constant {k} : index" for k in range(1, 5)]]
    lines.append(f"scf.for %i = %a to %b step %c{step} {{")
    for at in range(5):
        op = rng.choice([*BINARY, *BY_CONSTANT])
        left, right = rng.choice(names[-2:]), rng.choice(names) if op in BINARY else f"%c{rng.randint(2, 4)}"
        lines.append(f"%v{at} = arith.{op} {left}, {right} : index")
        steps.append((f"%v{at}", (BINARY | BY_CONSTANT)[op], left, right))
        names.append(f"%v{at}")
    low, high = rng.sample(names, 2)
    lines += [f"%g = arith.cmpi sle, {low}, {high} : index", "scf.if %g {", '"test.some_use"() : () -> ()']
    visits = []
    trips = [(a, b, i) for a in range(-7, 8) for b in range(-7, 12) for i in range(a, b, step)]
    for a, b, i in trips:
        values = {"%a": a, "%b": b, "%i": i} | {f"%c{k}": k for k in range(1, 5)}
        for name, apply, left, right in steps:
            values[name] = apply(values[left], values[right])
        visits += [values] if values[low] <= values[high] else []
    return (
        bounds.ConstraintSet(bounds.loads("\n".join([*lines, "}", "}", "return", "}"])), at=len(lines)),
        names,
        visits,
    )


@pytest.mark.parametrize("seed", range(12))
def test_dependent_and_independent_bounds_hold(seed):
    rng = random.Random(seed)
    cs, names, visits = program(rng)
    assert cs.dependent_bound("EQ", "%v4", ["%a", "%b", "%i"]) is not None or not visits
    for kind, holds in (("LB", operator.le), ("UB", operator.ge), ("EQ", operator.eq)):
        given = rng.sample(names[:-1], 2)
        dependent, independent = cs.dependent_bound(kind, "%v4", given), cs.independent_bound(kind, "%v4", ["%i"])
        assert dependent is None or set(dependent.inputs) <= set(given)
        assert independent is None or "%i" not in independent.inputs
        for formula in filter(None, (dependent, independent)):
            for visit in visits:
                assert holds(formula({name: visit[name] for name in formula.inputs}), visit["%v4"]), (formula, visit)
