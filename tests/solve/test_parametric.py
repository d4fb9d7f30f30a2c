"""Parametric bounds against known answers and against enumeration. Set BOUNDS_CASES for a longer run."""

import itertools
import os
import random

import pytest
from expr.trees import AFFINE, EVERYTHING, World

from bounds.errors import InputError
from bounds.expr import INF, Table, and_, le, minimum, total, var, walk
from bounds.expr.codegen import evaluator
from bounds.expr.parsing import parse
from bounds.expr.printing import show
from bounds.solve.budget import Budget
from bounds.solve.presburger.parametric import parametric_bound

CASES = int(os.environ.get("BOUNDS_CASES", "150"))
LOOP = "0 <= t and lb + step * t < ub and step >= 1"
TILES = "0 <= t and 4 * t < n"


def answer(kind, text, facts, kept, span=(-INF, INF)):
    table = Table("cells", (4,), 0, 9).term

    def resolve(name):
        if name in "ijk":
            raise InputError("unknown")
        return table if name == "cells" else var(name, *span)

    def keep(unknown):
        return unknown.op == "cell" or unknown.data in kept.split()

    bound = parametric_bound(parse(text, resolve), [parse(facts, resolve)], kind, keep, Budget())
    return None if bound is None else show(bound)


@pytest.mark.parametrize("span", [(-INF, INF), (-(2**31), 2**31 - 1)])
@pytest.mark.parametrize(
    ("kind", "text", "facts", "kept", "want"),
    [
        ("UB", "lb + step * t", LOOP, "lb ub step", "ub - 1"),
        ("UB", "lb + step * t", LOOP, "ub", "ub - 1"),
        ("LB", "lb + step * t", LOOP, "lb ub step", "lb"),
        ("UB", "ub - (lb + step * t)", LOOP, "lb ub step", "ub - lb"),
        ("LB", "ub - (lb + step * t)", LOOP, "lb ub step", "1"),
        ("EQ", "lb + step * t", LOOP, "lb ub step", None),
        ("UB", "min(ub - lb - step * t, step)", LOOP, "lb ub step", "min(step, ub - lb)"),
        ("UB", "lb + 2 * s * t", "0 <= t and lb + 2 * s * t < ub and 2 * s >= 1", "lb", None),
        ("LB", "lb + a * b * t", "0 <= t and lb + a * b * t < ub and a * b >= 1", "lb ub a b", "lb"),
        ("UB", "min(n - 4 * t, 4)", TILES, "n", "min(n, 4)"),
        ("LB", "min(n - 4 * t, 4)", TILES, "n", "n - 4 * cdiv(n, 4) + 4"),
        ("UB", "lb + 4 * t", "0 <= t and lb + 4 * t < ub", "lb ub", "lb + 4 * cdiv(ub - lb, 4) - 4"),
        ("UB", "p * m + q", "0 <= p < n and 0 <= q < m", "m n", "m + m * (n - 1) - 1"),
        ("UB", "min(n - 4 * t, 4) * w", f"{TILES} and 0 <= w <= m", "m n", "m * min(n, 4)"),
        ("UB", "t + 1", TILES, "n", "cdiv(n, 4)"),
        ("UB", "a + b + (0 if c else 4)", "True", "a b", "a + b + 4"),
        ("LB", "a + b + (0 if c else 4)", "True", "a b", "a + b"),
        ("UB", "a if c else b", "True", "a b", "max(a, b)"),
        ("EQ", "a if c else b", "a == b", "a", "a"),
        ("EQ", "a if c else b", "True", "a b", None),
        ("EQ", "x * y", "x == a and y == b + 1", "a b", "a * (b + 1)"),
        ("EQ", "min(a, 4)", "a >= 10", "a", "4"),
        ("EQ", "max(a, b) + min(a, b) - b", "True", "a", "a"),
        ("EQ", "min(a, b) + cdiv(a, 8)", "True", "a b", "cdiv(a, 8) + min(a, b)"),
        ("UB", "min(min(x, 4), 100)", "True", "", "4"),
        ("UB", "x * a + x", "0 <= x <= n <= 99 and 0 <= a <= 99", "a n", "n + a * n"),
        ("UB", "x // d", "0 <= x <= n and d >= 1", "n d", "n // d"),
        ("UB", "mod(x, d)", "d >= 1", "d", "d - 1"),
        ("UB", "sum(min(cells[i], x) for i in range(4))", "x <= n", "n", "sum(min(cells[i], n) for i in range(4))"),
        ("UB", "cells[mod(x, 4)]", "True", "", "9"),
    ],
)
def test_known_answers(kind, text, facts, kept, want, span):
    if span[0] == -INF or kind == "EQ" or want is not None:
        assert answer(kind, text, facts, kept, span) == want


def test_independent_minima_keep_their_form():
    text = " + ".join(f"min(x{at}, 128)" for at in range(12))
    facts = " and ".join(f"x{at} <= n{at}" for at in range(12))
    want = " + ".join(f"min(n{at}, 128)" for at in range(12))
    assert answer("UB", text, facts, " ".join(f"n{at}" for at in range(12))) == want


def test_long_chains_of_terms_and_of_facts():
    x, n = var("x"), var("n")
    chain, want = x, n
    for at in range(3000):
        limit = var(f"k{at}")
        chain, want = minimum(chain + 1, limit), minimum(want + 1, limit)
    bound = parametric_bound(chain, [le(x, n)], "UB", lambda unknown: unknown is not x, Budget())
    unknowns = [part for part in walk([want]) if part.op == "var"]
    values = [random.Random(at).randrange(10**4) for at in range(len(unknowns))]
    assert len(set(evaluator([bound, want], unknowns)(None, *values))) == 1
    links = [var(f"x{at}") for at in range(2000)]
    facts = [le(a, b + 1) for a, b in itertools.pairwise([*links, n])]
    assert parametric_bound(links[0], facts, "UB", lambda unknown: unknown is n, Budget()) is n + 2000


def test_a_spent_budget_leaves_the_interval():
    x, n = var("x", 0, 50), var("n")
    assert parametric_bound(total([x, x]), [le(x, n)], "UB", lambda unknown: unknown is n, Budget(0)).constant == 100


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="LB, UB or EQ"):
        parametric_bound(var("x"), [], "max", bool, Budget())


@pytest.mark.parametrize("operations", [AFFINE, EVERYTHING], ids=["affine", "everything"])
@pytest.mark.parametrize("with_isl", [True, False])
def test_against_enumeration(operations, with_isl, monkeypatch):
    if not with_isl:
        monkeypatch.setattr("bounds.solve.presburger.parametric._MOST_COLUMNS", 0)
    bounds = tight = 0
    for number in range(CASES):
        rng = random.Random(f"{len(operations)} {number}")
        world = World(rng, [(-4, 4), (0, 6), (1, 5), (-5, -1), (-INF, INF), (0, INF)], operations)
        term = world.term(world.tree(3))
        facts = [world.term((rng.choice(["le", "le", "eq"]), world.tree(1), world.tree(2))) for _ in range(number % 3)]
        names = rng.choice(["", "a", "a", "ab", "atu"])
        kept = {world.tables[name].term for name in names}
        found = {}
        for kind in ("LB", "UB", "EQ"):
            arguments = kind, lambda unknown, kept=kept: unknown.args[0] in kept
            found[kind] = bound = parametric_bound(term, facts, *arguments, Budget())
            assert len(facts) < 2 or bound is parametric_bound(term, facts[::-1], *arguments, Budget())
        found = {kind: bound for kind, bound in found.items() if bound is not None}
        assert {part for part in walk(found.values()) if part.op == "table"} <= kept
        run, point = evaluator([and_(*facts), term, *found.values()]), world.point()
        spans = [range(int(max(world.tables[n].lo, -6)), int(min(world.tables[n].hi, 6)) + 1) for n in "abc"]
        gaps = {}
        for values in itertools.product(*spans):
            point.cells.update({name: [value] for name, value in zip("abc", values)})
            holds, value, *limits = run(point)
            for kind, limit in zip(found, limits if holds else ()):
                assert {"LB": limit <= value, "UB": limit >= value, "EQ": limit == value}[kind], (number, kind, values)
                at = (kind, *[value for name, value in zip("abc", values) if name in names])
                gaps[at] = min(gaps.get(at, INF), abs(limit - value))
        if gaps and all(abs(world.tables[name].lo) + abs(world.tables[name].hi) < INF for name in "abc"):
            bounds, tight = bounds + 1, tight + (not any(gaps.values()))
    if with_isl and operations is AFFINE:
        assert tight >= 0.95 * bounds > 0
