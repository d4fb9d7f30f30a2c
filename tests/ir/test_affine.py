import itertools
import operator

import pytest

from bounds.errors import InputError
from bounds.ir import find_affine, parse_affine_map, parse_integer_set

OPERATORS = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}
POINTS = list(itertools.product(range(-4, 5), repeat=3))


def evaluate(expression, point):
    if isinstance(expression, int):
        return expression
    if expression[0] == "operand":
        return point[expression[1]]
    return OPERATORS[expression[0]](evaluate(expression[1], point), evaluate(expression[2], point))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i - j - n", lambda i, j, n: i - j - n),
        ("i-1 + j * -3", lambda i, j, n: i - 1 - 3 * j),
        ("-i floordiv 2", lambda i, j, n: (-i) // 2),
        ("n - i mod 3 * 2", lambda i, j, n: n - i % 3 * 2),
        ("-(i + 0x10) ceildiv 4 * n", lambda i, j, n: -((i + 16) // 4) * n),
    ],
)
def test_maps_follow_precedence(text, expected):
    dims, symbols, (result, constant) = parse_affine_map(f"affine_map<(i, j)[n] -> ({text}, -7)>")
    assert (dims, symbols, constant) == (2, 1, -7)
    assert [evaluate(result, point) for point in POINTS] == [expected(*point) for point in POINTS]


def test_sets():
    constraints = parse_integer_set("affine_set<(i, j)[n] : (i >= 1, j <= n - 1, i mod 2 == 0)>").constraints
    for i, j, n in POINTS:
        values = [(evaluate(expression, (i, j, n)), is_equality) for expression, is_equality in constraints]
        assert [value == 0 if is_equality else value >= 0 for value, is_equality in values] == [
            i >= 1,
            j < n,
            i % 2 == 0,
        ]


def test_empty_lists():
    assert parse_affine_map("affine_map<() -> ()>") == parse_integer_set("affine_set<()[] : ()>") == (0, 0, ())


@pytest.mark.parametrize(
    "body",
    ["", "(i) -> (j)", "(i, i) -> (i)", "(i) -> (i +)", "(i) -> (i) i", "(i) -> (i", "() -> (²)"]
    + ["() -> (" + "(" * 999 + "1" + ")" * 999 + ")", "(i) -> (i" + " + i" * 999 + ")", "() -> (" + "9" * 5000 + ")"],
    ids=lambda body: body[:20],
)
def test_bad_maps(body):
    with pytest.raises(InputError):
        parse_affine_map(f"affine_map<{body}>")


def test_finding():
    found = ["affine_map<(d0) -> (d0)>", "affine_set<(d0) : (d0 >= 0)>"]
    assert find_affine(f' "affine_map<no>" max {found[0]}(%a) if {found[1]}(%b)') == found
