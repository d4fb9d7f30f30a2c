"""Conversions, evaluated by the tools that they are for."""

import os
import random
import re
import shutil
import subprocess

import islpy
import pytest
import sympy
from expr.trees import AFFINE, EVERYTHING, World

from bounds.expr import TRUE, Table, cdiv, cell, const, contains, le, maximum, minimum, settle, sum_over, var, walk
from bounds.expr.codegen import evaluate
from bounds.solve.export.affine_map import to_affine_map
from bounds.solve.export.isl import to_isl
from bounds.solve.export.sympy import to_sympy

CASES = int(os.environ.get("BOUNDS_CASES", "150"))
MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
x, y = var("x"), var("y")
lengths = Table("arg0", (4,)).term


def cases(operations, **options):
    for number in range(CASES):
        world = World(random.Random(number), operations=operations, **options)
        tree = world.tree(3)
        yield world, tree, world.term(tree)


def test_sympy_values():
    for world, tree, term in cases(EVERYTHING):
        reads = [part for part in walk([term]) if part.op == "cell"]
        if any(contains(read.args[0].data.shape, read.args[1:]) is not TRUE for read in reads):
            continue
        formula, point = to_sympy(term, {}), world.point()
        cells = {
            sympy.IndexedBase(name, integer=True)[table.index(at)]: sympy.Integer(value)
            for name, table in world.tables.items()
            for at, value in enumerate(point.of(table))
            if table.shape
        }
        got = formula.subs({sympy.Symbol(name, integer=True): point.cells[name][0] for name in "abc"})
        for _ in range(4):  # a subscript may itself read a table
            got = sympy.sympify(got.doit().xreplace(cells))
        assert int(bool(got) if settle(term).is_condition else got) == world.value(tree, point), (tree, formula)


def test_sympy_forms():
    n, table = sympy.Symbol("N", integer=True), sympy.IndexedBase("lengths", integer=True)
    assert (
        to_sympy(minimum(x, 4) + cell(lengths, [const(2)]), {"x": "N", "arg0": "lengths"}) == sympy.Min(n, 4) + table[2]
    )
    assert to_sympy(le(x, 4), {"x": "N"}) == (n <= 4)
    assert to_sympy((x % 4 * 8 + y) % 64, {"x": "N"}).subs({n: 2, sympy.Symbol("y", integer=True): 0}) == 16


def test_sympy_refuses_what_is_too_deep():
    term = x
    for at in range(500):
        term = minimum(term + 1, var(f"k{at}"))
    with pytest.raises(ValueError, match="too deep"):
        to_sympy(term, {})


def test_isl_values():
    for world, tree, term in cases([*AFFINE, "wrap8", "sum", "all", "abs"]):
        if any(part.op == "mul" for part in walk([term])):  # a sum of one value is a product
            continue
        function, point = to_isl(term, {}), world.point()
        where = islpy.Set.universe(function.get_domain_space())
        for at, name in enumerate(function.get_var_names(islpy.dim_type.param)):
            where = where.fix_val(islpy.dim_type.param, at, islpy.Val(str(point.cells[name][0])))
        there = function.intersect_domain(where)
        assert int(str(there.min_val())) == int(str(there.max_val())) == world.value(tree, point), tree


def test_isl_forms():
    assert to_isl(cdiv(minimum(x, 100), 8), {"x": "n"}).is_equal(islpy.PwAff("[n] -> { [(ceil(min(n, 100) / 8))] }"))
    i = var("i", 0, 1)
    function = to_isl(sum_over(i, 2, cell(lengths, [i])), {"arg0": "t"})
    assert function.get_var_names(islpy.dim_type.param) == ["t[0]", "t[1]"]


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (x * y + 1, "`x * y` multiplies"),
        (x // y, "divisor"),
        (cell(lengths, [x]), "subscript"),
        (sum_over(y, x, y), "too many steps"),
        (sum(minimum(var(f"v{at}"), 4) for at in range(20)), "pieces"),
    ],
)
def test_isl_names_what_it_cannot_express(term, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        to_isl(term, {})


def test_affine_map_forms():
    assert to_affine_map(y - x * 2 + 3) == ("apply", "affine_map<()[s0, s1] -> (s1 - s0 * 2 + 3)>", [x, y])
    assert to_affine_map(1 - minimum(x, 4)) == ("max", "affine_map<()[s0] -> (-s0 + 1, -3)>", [x])
    assert to_affine_map(const(0)) == ("apply", "affine_map<() -> (0)>", [])
    for term in (maximum(minimum(x, 4), y), minimum(x, 4) % 3, le(x, y), x // y, x * 2**63, cell(lengths, [x])):
        assert to_affine_map(term) is None


@pytest.mark.skipif(MLIR_OPT is None, reason="needs mlir-opt")
def test_affine_maps_fold_to_the_same_values_in_mlir():
    functions, wanted = [], []
    operations = ["add", "sub", "neg", "scale", "div by", "mod by", "min", "max", "mul", "div", "mod", "cdiv"]
    for world, tree, term in cases(operations, ranges=[(-128, 127), (1, 50)]):
        if (form := to_affine_map(term)) is None or max(max(-part.lo, part.hi) for part in walk([term])) >= 2**62:
            continue
        (kind, text, operands), point = form, world.point()
        lines = [f"%s{at} = arith.constant {evaluate(leaf, point)} : index" for at, leaf in enumerate(operands)]
        lines.append(f"%r = affine.{kind} {text}()[{', '.join(f'%s{at}' for at in range(len(operands)))}]")
        functions.append("\n".join([f"func.func @f{len(wanted)}() -> index {{", *lines, "return %r : index }"]))
        wanted.append(world.value(tree, point))
    done = subprocess.run([MLIR_OPT, "--canonicalize"], input="\n".join(functions), capture_output=True, text=True)
    assert [int(value) for value in re.findall(r"arith.constant (-?\d+)", done.stdout)] == wanted, done.stderr
    assert len(wanted) > CASES // 3
