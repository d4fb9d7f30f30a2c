"""Terms against plain Python integers. Set BOUNDS_CASES for a longer run."""

import math
import os
import pickle
import random

import pytest
from expr.trees import EVERYTHING, World

from bounds.expr import TRUE, Substitution, congruence, contains, expand, settle, var, walk, wrap
from bounds.expr.codegen import evaluator
from bounds.expr.parsing import parse
from bounds.expr.printing import latex, printable, show

CASES = int(os.environ.get("BOUNDS_CASES", "600"))


def cases(seed):
    for number in range(CASES):
        rng = random.Random(f"{seed} {number}")
        few = [*rng.sample(EVERYTHING, 4), "add", "scale"]  # so that rewrites of operations in combination fire
        world = World(rng, operations=few if number % 2 else EVERYTHING)
        tree = world.tree(world.rng.randint(1, 4))
        yield world, tree, world.term(tree)


def test_value_interval_and_congruence():
    for world, tree, term in cases("value"):
        forms = [term, settle(term), *([expand(term)] if term.op in ("sum", "all") else [])]
        run = evaluator(forms)
        for point in (world.point() for _ in range(6)):
            want = world.value(tree, point)
            assert run(point) == [want] * len(forms), (tree, point.cells)
            for form in forms:
                modulus, residue = congruence(form)
                assert form.lo <= want <= form.hi, (tree, point.cells)
                assert (want % modulus if modulus else want) == residue, (tree, point.cells)


def test_substitution():
    for world, tree, term in cases("substitution"):
        table = world.tables["a"]
        inner = ("clamp", world.tree(2), ("const", int(max(table.lo, -999))), ("const", int(min(table.hi, 999))))
        if world.scalars["a"].op == "const":
            continue
        run = evaluator([Substitution({world.scalars["a"]: world.term(inner)})(term)])
        for point in (world.point() for _ in range(4)):
            want = world.value(tree, point.replace(table, [world.value(inner, point)]))
            assert run(point) == [want], (tree, inner, point.cells)


def test_pickling():
    for world, tree, term in cases("pickling"):
        copy, point = pickle.loads(pickle.dumps(term)), world.point()
        assert (copy.key, copy.lo, copy.hi) == (term.key, term.lo, term.hi)
        assert evaluator([copy])(point) == [world.value(tree, point)]


def is_total(term):
    """Whether Python can evaluate the printed term: no divisor is zero and no subscript out of range."""
    for part in walk([term]):
        if part.op in ("div", "mod", "quot", "rem") and part.args[1].lo <= 0 <= part.args[1].hi:
            return False
        if part.op == "cell" and contains(part.args[0].data.shape, part.args[1:]) is not TRUE:
            return False
    return True


def python_value(text, point):
    calls = {call.__name__: call for call in (min, max, abs, sum, all, any, range)}
    calls.update(mod=lambda a, b: a % b, cdiv=lambda a, b: -(-a // b))
    calls.update(bit_length=lambda a: max(a, 0).bit_length(), isqrt=lambda a: math.isqrt(max(a, 0)))
    cells = point.cells
    names = {**{name: cells[name][0] for name in "abc"}, "t": cells["t"], "u": [cells["u"][:3], cells["u"][3:]]}
    return eval(text, {"__builtins__": calls, **names})


def test_printed_formulas_mean_the_same_to_python_and_to_the_parser():
    checked = 0
    for world, tree, term in cases("printing"):
        text, markup = show(term), latex(term)
        assert "%" not in text and markup.count("{") == markup.count("}")
        if not printable(term) or not is_total(term):
            continue
        checked += 1
        assert len(text) < 3000 and "..." not in text
        run = evaluator([parse(text, world.resolve)])
        for point in (world.point() for _ in range(4)):
            want = world.value(tree, point)
            assert (python_value(text, point), *run(point)) == (want, want), (text, tree, point.cells)
    assert checked > CASES // 2


@pytest.mark.parametrize("op", ["add", "mul", "min", "max", "min3", "and", "or", "eq", "ne", "bit_and", "total"])
def test_the_order_of_operands_does_not_matter(op):
    for number in range(CASES // 10):
        world = World(random.Random(f"{op} {number}"))
        operands = [world.tree(2) for _ in range(3 if op in ("min3", "total") else 2)]
        assert world.term((op, *operands)) is world.term((op, *reversed(operands))), operands


def test_a_chain_of_wrapping_products_keeps_small_coefficients():
    x = var("x", 0, 99)
    term, want = x, 5
    for _ in range(500):
        term, want = wrap(term * 1103515245 + 12345, 32), (want * 1103515245 + 12345 + 2**31) % 2**32 - 2**31
    assert evaluator([term], [x])(None, 5) == [want] and len(show(term)) < 100
