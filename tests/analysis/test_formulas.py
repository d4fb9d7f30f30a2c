"""Formulas of whole programs, against Python twins of their loops."""

import math
from itertools import product
from pathlib import Path

import pytest
import sympy

import bounds

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
EXAMPLE = EXAMPLES / "paged_copy.mosaic.mlir"
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index " for n in (0, 1, 2, 32))


def function(body, *facts):
    """Its second line is the first of the body."""
    text = f"func.func @f(%n: index, %m: index) {{ {CONSTANTS}\n{body}\nreturn }}"
    return bounds.loads(text).assume("%n >= 0", "%m >= 0", *facts)


def while_loop(start, test, step):
    """Over `%x` and `%y`. The step defines `%x1` and `%y1`."""
    return f"""%r:2 = scf.while (%a = {start[0]}, %b = {start[1]}) : (index, index) -> (index, index) {{
      {test}
      scf.condition(%go) %a, %b : index, index
    }} do {{
    ^bb0(%x: index, %y: index):
      {step}
      scf.yield %x1, %y1 : index, index
    }}"""


def trips_of(x, y, going, step):
    trips = 0
    while going(x, y):
        (x, y), trips = step(x, y), trips + 1
    return trips


TILED_TRIANGLE = """scf.for %t = %c0 to %n step %c32 {
  %end = affine.min affine_map<(t)[n] -> (t + 32, n)>(%t)[%n]
  scf.for %i = %t to %end step %c1 {
    scf.for %j = %c0 to %i step %c1 {
} } }"""
BELOW_N, POSITIVE = "%go = arith.cmpi slt, %a, %n : index", "%go = arith.cmpi sgt, %a, %c0 : index"
SAME_Y = " %y1 = arith.addi %y, %c0 : index"
CLIMB = "%p = arith.cmpi slt, %y, %m : index %u = arith.addi %x, %c1 : index %v = arith.addi %y, %c1 : index "
CLIMB += "%x1 = arith.select %p, %x, %u : index %y1 = arith.select %p, %v, {} : index"
WHILE_LOOPS = {
    "halving": (
        while_loop(("%n", "%c0"), POSITIVE, "%x1 = arith.floordivsi %x, %c2 : index" + SAME_Y),
        lambda n, m: trips_of(n, 0, lambda x, y: x > 0, lambda x, y: (x // 2, y)),
        "bit_length(%n)",
    ),
    "squares": (
        while_loop(
            ("%c0", "%c0"),
            "%s = arith.muli %a, %a : index %go = arith.cmpi sle, %s, %n : index",
            "%x1 = arith.addi %x, %c1 : index" + SAME_Y,
        ),
        lambda n, m: trips_of(0, 0, lambda x, y: x * x <= n, lambda x, y: (x + 1, y)),
        "isqrt(%n) + 1",
    ),
    "two phases": (
        while_loop(("%c0", "%c0"), BELOW_N, CLIMB.format("%y")),
        lambda n, m: trips_of(0, 0, lambda x, y: x < n, lambda x, y: (x, y + 1) if y < m else (x + 1, y)),
        "%m + %n",
    ),
    "resets": (
        while_loop(("%c0", "%c0"), BELOW_N, CLIMB.format("%c0")),
        lambda n, m: trips_of(0, 0, lambda x, y: x < n, lambda x, y: (x, y + 1) if y < m else (x + 1, 0)),
        "%n * (%m + 1)",
    ),
}


@pytest.mark.parametrize("name", WHILE_LOOPS)
def test_a_while_loop_has_a_formula_that_covers_each_run(name):
    body, twin, text = WHILE_LOOPS[name]
    formula = function(body).formula(2)
    assert str(formula) == text
    for n, m in product((0, 1, 2, 7, 16, 40), repeat=2):
        value = formula({name: value for name, value in (("%n", n), ("%m", m)) if name in formula.inputs})
        assert value == twin(n, m) if formula.exact else value >= twin(n, m)


def test_a_tiled_triangle_is_a_triangle():
    kernel = function(TILED_TRIANGLE)
    assert str(kernel.formula(5)) == "%n * (%n - 1) // 2"
    assert "%n * (%n - 1) // 2" in str(kernel.trips())


@pytest.mark.parametrize("most", [1000, 10**9])
def test_a_polynomial_total_has_its_maximum_and_a_witness_however_long_the_run(most):
    runs = function(TILED_TRIANGLE, f"%n <= {most}").loops[2].runs
    assert (runs.max, runs.exact, runs.witness["%n"]) == (math.comb(most, 2), True, most)


def test_a_loop_that_is_solved_needs_no_steps_for_its_witness():
    body = while_loop(("%c0", "%c0"), BELOW_N, "%x1 = arith.addi %x, %c2 : index" + SAME_Y)
    (loop,) = function(body, "%n <= 10**12").loops
    assert (loop.trips.max, loop.trips.exact) == (10**12 // 2, True)


def test_a_formula_by_itself_starts_no_search(monkeypatch):
    monkeypatch.setattr("bounds.engine.bracket.Bracket.run", None)
    assert bounds.load(EXAMPLE).assume("0 <= arg1[i] <= 512").formula("explicit")(arg1=[64, 65, 0, 0]) == 3 * 32768


def test_wrap_around_gives_a_plain_formula_with_the_range_in_which_it_holds():
    kernel = bounds.load(EXAMPLE)
    total, largest = kernel.dma().total, 2**31 - 64  # 63 is added to a length
    assert total.plain_when == (f"0 <= arg1[i] <= {largest}",)
    assert "4294967296" not in str(total.plain_formula)
    assert kernel.formula().conditions == total.plain_when
    for lengths in ([0, 1, 64, 65], [largest, 0, 0, 700]):
        assert total.plain_formula(arg1=lengths) == kernel.run({"arg1": lengths}).total_bytes


def test_a_loop_with_no_limit_names_its_input():
    assert "a limit of your own on %n" in str(function("scf.for %i = %c0 to %n step %c1 {}").trips())


def test_some_inputs_can_be_given_values():
    band = "%e = arith.minsi %i, %m : index scf.for %j = %c0 to %e step %c1 {}"
    formula = function(f"scf.for %i = %c0 to %n step %c1 {{\n{band} }}").formula(3)
    narrow = formula.substitute(m=3)
    assert narrow.inputs == ("%n",)
    assert [narrow(n=n) for n in range(9)] == [sum(min(i, 3) for i in range(n)) for n in range(9)]
    assert str(narrow.substitute(n=5)) == "9"
    with pytest.raises(bounds.InputError, match="no input"):
        formula.substitute(q=1)


def test_a_table_can_be_given_values():
    formula = bounds.load(EXAMPLE).assume("0 <= arg1[i] <= 512").formula("explicit")
    assert str(formula.substitute(arg1=[64, 65, 0, 0])) == str(3 * 32768)


def test_the_leading_term():
    triangle = function(TILED_TRIANGLE).formula(5)
    (n,) = triangle.sympy().free_symbols
    assert triangle.leading_term() == n**2 / 2
    assert function(WHILE_LOOPS["squares"][0]).formula(2).leading_term() == sympy.sqrt(n)
    with pytest.raises(ValueError, match="no one leading term"):
        bounds.load(EXAMPLE).assume("0 <= arg1[i] <= 512").formula().leading_term()


@pytest.mark.parametrize("of", ["all", 1.5, True, 1])
def test_a_formula_of_nothing_is_refused(of):
    with pytest.raises(bounds.InputError, match="formula is of|no loop or DMA"):
        function(TILED_TRIANGLE).formula(of)
