"""`ConstraintSet`, against enumeration of Python twins."""

import random
import shutil
import subprocess
from itertools import permutations

import pytest

import bounds
from bounds import ConstraintSet, InputError

TILES = """func.func @tiles(%t: tensor<?xf32>, %pad: index) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  scf.for %i = %c0 to %n step %c16 {
    %left = arith.subi %n, %i : index
    %size = affine.min affine_map<(d0) -> (d0, 16)>(%left)
    %tile = tensor.extract_slice %t[%i] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    %end = arith.addi %i, %size : index
    %padded = arith.addi %size, %pad : index
  }
  return
}"""
VISITS = [
    {"dim(%t, 0)": n, "%pad": pad, "%n": n, "%i": i, "%left": n - i, "%size": size, "dim(%tile, 0)": size}
    | {"%end": i + size, "%padded": size + pad}
    for n in range(70)
    for pad in (-3, 0, 5)
    for i in range(0, n, 16)
    for size in [min(n - i, 16)]
]


@pytest.fixture(scope="module")
def tiles():
    return ConstraintSet(bounds.loads(TILES))


def at(formula, visit):
    return formula({name: visit[name] for name in formula.inputs})


def assert_tight(formula, kind, name, visits, given):
    """For each value of `given`, the formula is the extreme over the visits that have it."""
    assert set(formula.inputs) <= set(given)
    groups = {}
    for visit in visits:
        groups.setdefault(tuple(visit[each] for each in given), []).append(visit)
    for group in groups.values():
        assert at(formula, group[0]) == (min if kind == "LB" else max)(visit[name] for visit in group)


def test_constant_bounds_are_closed_unless_asked(tiles):
    assert [tiles.constant_bound(kind, "%size") for kind in ("LB", "UB", "EQ")] == [1, 16, None]
    assert [tiles.constant_bound(kind, "%size", closed=False) for kind in ("LB", "UB")] == [0, 17]
    assert tiles.constant_bound("UB", "%end") is None
    assert str(tiles.parametric_bound("UB", "%end", closed=False)) == "dim(%t, 0) + 1"


def test_each_way_to_write_a_variable(tiles):
    assert tiles.constant_bound("EQ", -7) == -7
    assert tiles.constant_bound("UB", "dim(%tile, 0)") == 16
    assert tiles.constant_bound("UB", "3 * %size - 1") == 47
    affine = "affine_map<(d0)[s0] -> (d0 ceildiv 3 - (d0 + s0) mod 4 + d0 floordiv 5 * 2)>", ["%size", -2]
    values = [-(-d // 3) - (d - 2) % 4 + d // 5 * 2 for d in range(1, 17)]
    assert [tiles.constant_bound(kind, affine) for kind in ("LB", "UB")] == [min(values), max(values)]
    bound = tiles.parametric_bound("UB", "%size")
    assert tiles.compare("%size", "<=", bound) and tiles.are_equal(bound.affine_map(), bound)


@pytest.mark.parametrize(
    ("kind", "name", "given"),
    [
        ("UB", "%size", ["%n"]),
        ("LB", "%size", ["%n"]),
        ("UB", "%i", ["dim(%t, 0)"]),
        ("UB", "%end", ["%i"]),
        ("LB", "%end", ["%i"]),
        ("EQ", "%end", ["%i", "%n"]),
        ("EQ", "%size", ["%left"]),
        ("EQ", "%padded", ["dim(%tile, 0)", "%pad"]),
        ("LB", "%padded", ["%pad"]),
        ("LB", "%n", ["%i"]),
        ("UB", "%i", ["%end"]),
    ],
)
def test_dependent_bounds_are_tight_in_any_order(tiles, kind, name, given):
    (formula,) = {tiles.dependent_bound(kind, name, order) for order in permutations(given)}
    assert_tight(formula, kind, name, [v for v in VISITS if "%i" not in given or v["%i"] < 48], given)


def test_no_bound_is_none(tiles):
    assert tiles.dependent_bound("UB", "%end", []) is None
    assert tiles.dependent_bound("EQ", "%size", ["%n"]) is None
    assert tiles.independent_bound("UB", "%padded", ["%pad"]) is None


def test_the_stop_condition_chooses_the_nearest_values(tiles):
    asked = []
    formula = tiles.parametric_bound("EQ", "%size", lambda name, dim: asked.append((name, dim)) or name == "%left")
    assert str(formula) == "min(%left, 16)" and asked[0] == ("%size", None)
    by_dimension = tiles.parametric_bound("UB", "%end", lambda name, dim: (name, dim) == ("%t", 0))
    assert_tight(by_dimension, "UB", "%end", VISITS, ["dim(%t, 0)"])
    assert str(tiles.parametric_bound("UB", "%size", lambda name, dim: False)) == "16"


def test_independent_bounds(tiles):
    assert_tight(tiles.independent_bound("UB", "%padded", ["%i"]), "UB", "%padded", VISITS, ["%n", "%pad"])
    assert_tight(tiles.independent_bound("UB", "%padded", "%t"), "UB", "%padded", VISITS, ["%pad"])


HIDDEN_PATHS = """func.func @f(%n: index, %p: i1, %m: memref<1xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%count = %n) -> (index) {
    %captured = scf.if %p -> (index) {
      scf.yield %i : index
    } else {
      scf.yield %c1 : index
    }
    memref.store %i, %m[%c0] : memref<1xindex>
    %loaded = memref.load %m[%c0] : memref<1xindex>
    %fresh = "acme.next"() : () -> index
    %limited = arith.minsi %fresh, %c8 : index
    scf.for %j = %c0 to %i step %c1 {
    }
    %next = arith.addi %count, %c1 : index
    scf.yield %next : index
  }
  return
}"""


@pytest.mark.parametrize(
    ("name", "expected"), [("%j", "6"), ("%count", "%n + 7"), ("%loaded", "7"), ("%limited", "8"), ("%next", "%n + 8")]
)
def test_dependence_through_block_arguments_and_memory(name, expected):
    assert str(ConstraintSet(bounds.loads(HIDDEN_PATHS)).independent_bound("UB", name, ["%i"])) == expected


def test_dependence_through_a_captured_value():
    formula = ConstraintSet(bounds.loads(HIDDEN_PATHS)).independent_bound("UB", "%captured", ["%i"])
    assert formula.inputs == ("%p",) and [formula(p=p) for p in (0, 1)] == [1, 7]


def test_conversions(tiles):
    bound = tiles.parametric_bound("UB", "%size", lambda name, dim: name == "%n")
    assert bound.affine_map() == ("min", "affine_map<()[s0] -> (s0, 16)>", ("%n",))
    (n,) = bound.sympy().free_symbols
    assert [bound.sympy().subs(n, value) for value in (3, 40)] == [3, 16]
    assert bound.isl().n_piece() == 2


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="mlir-opt-22 is not installed")
def test_mlir_folds_a_printed_map_to_the_same_value(tiles):
    kind, map, _ = tiles.dependent_bound("UB", "%i", ["%n"]).affine_map()
    body = f"%n = arith.constant 50 : index\n%r = affine.{kind} {map}()[%n]\nreturn %r : index"
    text = f"func.func @f() -> index {{\n{body}\n}}"
    folded = subprocess.run(["mlir-opt-22", "-canonicalize"], input=text, capture_output=True, text=True, check=True)
    assert f"arith.constant {range(0, 50, 16)[-1]} :" in folded.stdout


def test_comparisons_agree_with_enumeration_in_any_order(tiles):
    relations = {
        "<": int.__lt__,
        "LE": int.__le__,
        "==": int.__eq__,
        "!=": int.__ne__,
        "GE": int.__ge__,
        ">": int.__gt__,
    }
    questions = [(a, how, b) for a, b in permutations(["%i", "%n", "%end", "%size"], 2) for how in relations]
    for left, how, right in random.Random(0).sample(questions, 30):
        outcomes = {relations[how](visit[left], visit[right]) for visit in VISITS}
        expected = outcomes.pop() if len(outcomes) == 1 else None
        assert tiles.strong_compare(left, how, right) is expected, (left, how, right)
        assert tiles.compare(left, how, right) is bool(expected)


def test_equality_and_delta(tiles):
    assert [tiles.are_equal("%size", other) for other in ("dim(%tile, 0)", 0, 16)] == [True, False, None]
    assert tiles.constant_delta("%end + 2", "%i + %size") == 2
    assert tiles.constant_delta("%i + %size", "%end + 2") == -2
    assert tiles.constant_delta("%end", "%i") is None


def test_a_line_brings_its_facts():
    kernel = bounds.loads(TILES)
    assert [ConstraintSet(kernel, at=line).constant_bound("LB", "%n") for line in (4, 6, 12)] == [0, 1, 0]


def test_added_bounds_choose_visits_and_leave_the_set_alone(tiles):
    late = tiles.add_bound("%i", ">=", 20).add_bound("%n", "LE", 50)
    visits = [visit for visit in VISITS if visit["%i"] >= 20 and visit["%n"] <= 50]
    for name in ("%i", "%n", "%size", "%end"):
        values = [visit[name] for visit in visits]
        assert [late.constant_bound(kind, name) for kind in ("LB", "UB")] == [min(values), max(values)]
    assert tiles.constant_bound("LB", "%i") == 0
    verdict = late.prove("%size == 16")
    assert verdict.refuted and verdict.witness["dim(%t, 0)"] in {v["%n"] for v in visits if v["%size"] != 16}


def test_contradictory_bounds_are_an_error(tiles):
    with pytest.raises(InputError, match="no run meets the bound %size > 16"):
        tiles.add_bound("%size", ">", 16)
    with pytest.raises(InputError, match=r"%i >= 16, given:\s+%n <= 10"):
        tiles.add_bound("%n", "<=", 10).add_bound("%i", ">=", 16)


def test_projecting_out_keeps_the_consequences(tiles):
    projected = tiles.add_bound("%pad", "<=", "%size").project_out("%size", "dim(%t, 0)")
    assert projected.constant_bound("UB", "%pad") == 16
    assert "dim(%t, 0)" not in projected.parametric_bound("UB", "%padded").inputs
    assert "%size" not in projected.dump("%padded") and "%size" in tiles.dump("%padded")
    with pytest.raises(InputError, match="%size has been projected out"):
        projected.dependent_bound("UB", "%padded", ["%size"])


def test_the_dump_has_the_backward_slice_and_only_true_constraints(tiles):
    columns, constraints = (part.strip().splitlines() for part in tiles.dump("%end")[8:].split("constraints:"))
    assert [line.strip().split("  ")[0] for line in columns] == ["dim(%t, 0)", "%n", "%i", "%left", "%size", "%end"]
    assert "  %size == min(%left, 16)" in constraints
    inside = ConstraintSet(bounds.loads(TILES), at=9)
    assert all(inside.prove(line).proved for line in constraints)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda cs: cs.constant_bound("upper", "%i"), "kind of a bound"),
        (lambda cs: cs.constant_bound("EQ", "%i", closed=False), "cannot be open"),
        (lambda cs: cs.constant_bound("UB", "%nothing"), "no value %nothing"),
        (lambda cs: cs.constant_bound("UB", "%tile"), "shaped"),
        (lambda cs: cs.constant_bound("UB", "dim(%tile, 1)"), "no dimension 1"),
        (lambda cs: cs.constant_bound("UB", 1.5), "a variable is"),
        (lambda cs: cs.constant_bound("UB", ("affine_map<(d0) -> (d0)>", [])), "takes 1 operands"),
        (lambda cs: cs.constant_bound("UB", ("affine_map<(d0) -> (d0, 4)>", [1])), "one result"),
        (lambda cs: cs.compare("%i", "=<", 3), "a comparison is"),
        (lambda cs: cs.dependent_bound("UB", "%end", ["%i + 1"]), "in terms of values"),
        (lambda cs: cs.independent_bound("UB", "%end", ["nothing"]), "not the name of a value"),
        (lambda cs: cs.project_out("%nothing"), "no value %nothing"),
        (lambda cs: ConstraintSet(TILES), "made from a kernel"),
        (lambda cs: ConstraintSet(bounds.loads(TILES), at=99), "not inside"),
    ],
)
def test_bad_questions(tiles, ask, message):
    with pytest.raises(InputError, match=message):
        ask(tiles)
