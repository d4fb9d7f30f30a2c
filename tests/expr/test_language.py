"""What the parser accepts and refuses, and how formulas print."""

import random

import pytest

from bounds.errors import InputError
from bounds.expr import Table, Valuation, cell, const, instance, minimum, total, var, wrap, write
from bounds.expr.codegen import evaluate
from bounds.expr.parsing import parse
from bounds.expr.printing import latex, printable, show
from bounds.expr.quantified import distinct_table
from bounds.expr.source import AmbiguousNameError, assumption_lines

SHAPES = {"t": (4,), "u": (2, 3), "big": (256, 256), "empty": (0,), "a": (), "b": (), "n": ()}
SHAPES |= dict.fromkeys(["%a", "%c-1", "%5#1", "%15@17", "dim(%t, 0)", "dim(%c-1, 1)"], ())
TABLES = {name: Table(name, shape, -(2**31), 2**31 - 1) for name, shape in SHAPES.items()}
CELLS = {"t": [1, 3, 3, 8], "u": [5, 0, 2, 7, 1, 4], "a": [-7], "b": [2], "n": [3], "%a": [10], "%c-1": [-1]}
VALUES = Valuation(CELLS | {"%5#1": [51], "%15@17": [15], "dim(%t, 0)": [6], "dim(%c-1, 1)": [9]})


def resolve(name):
    if name == "%a-2":
        raise AmbiguousNameError("%a-2 is ambiguous")
    if name not in TABLES:
        raise InputError(f"unknown name {name}")
    return TABLES[name].term


@pytest.mark.parametrize(
    "text",
    [
        "a // b + a % 4 - -a * +b + ~n",
        "(a & 13) + (a | b) + (a ^ n) + (b << n) + (a >> 1) + a ** 3 + b ** 0",
        "a < b <= 2 != n",
        "(a > 0) + (not a) + True + (b if a in (1, -7) else n) + (n not in [3])",
        "(n in range(1, 9, 2)) + 2 * (n in range(9, 0, -2)) + 4 * (n in t) + 8 * (b in t)",
        "sum(t) + min(t) * max(t) + len(u) + len(u[1]) + sum(u[1]) + all(t) + any(u[0])",
        "(max(t) <= 8) + 2 * (max(t) < 8) + 4 * (1 <= min(t)) + 8 * (min(t) > 1) + 16 * (max(t) >= 8)",
        "sum(u[i][j] * i for i in range(2) for j in range(i, 3) if j != 1 if u[i][j])",
        "sum(i for i in range(a, n, 3)) + sum(i for i in range(n, a, -4)) + sum(t[i + 9] for i in range(0))",
        "sum(x * x for row in u for x in row) + sum([a, b]) + min([x for x in t])",
        "max(t[i + 1] - t[i] for i in range(4) if i < 3)",
        "all(i == 3 or t[i] <= t[i + 1] for i in range(4)) + 2 * any(t[i] > 3 for i in range(n))",
        "sum(sum(i for i in range(i)) for i in range(5))",
        " (a +\n b)",
    ],
)
def test_values_are_those_of_python(text):
    names = {"t": CELLS["t"], "u": [CELLS["u"][:3], CELLS["u"][3:]], "a": -7, "b": 2, "n": 3}
    assert evaluate(parse(text, resolve), VALUES) == eval(text, names)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("%a-1", 9),
        ("%c-1-1", -2),
        ("%a-%c-1", 11),
        ("%5#1 % 4 + %15@17", 18),
        ("dim(%t,0) + dim( %c-1, 1 )", 15),
        ("u[1, 2] + a[()] + cdiv(a, b) + mod(a, 4)", -5),
        ("t[a] + t[n + 1] + t[n]", 8),
        ("t[i] <= t[i + 1]", 1),
        ("t[i - 1] < t[i]", 0),
        ("t[2 * i] <= 3", 1),
        ("t[i // 2] < 8", 0),
        ("t[3 - i] >= 1", 1),
        ("i >= j or t[i] <= t[j]", 1),
        ("t[u[i][j]] <= 3", 1),
        ("sum(u[i][j] for j in range(3)) >= 7", 1),
        ("sum(t[i + j] for j in range(2)) >= 4", 1),
        ("sum(t[i + j] for j in range(2)) <= 10", 0),
        ("empty[i] > 0", 1),
        ("distinct(t) + 2 * distinct(u) + 4 * distinct(u[0])", 6),
    ],
)
def test_what_python_does_not_have(text, want):
    assert evaluate(parse(text, resolve), VALUES) == want


@pytest.mark.parametrize(
    ("text", "cause", "column"),
    [
        ("a + lenghts[0]", "unknown name lenghts", 5),
        ("  1 + %zz-1", "unknown name %zz", 7),
        ("%a-2", "ambiguous", 1),
        ("t[4]", "out of range", 3),
        ("u[i][-1] > 0", "out of range", 6),
        ("sum(t[i] for i in range(5))", "takes this subscript to 4", 7),
        ("u[0] > 1", "takes 2 subscripts", 1),
        ("t[0][0]", "takes 1 subscript", 6),
        ("a // (b - b)", "division by zero", 7),
        ("cdv(a, 2)", "did you mean cdiv", 1),
        ("min(a)", "expected a table", 5),
        ("a < 1e3", "only integers", 5),
        ("a / 2", "write `//`", 3),
        ("a = 2", "write `==`", 3),
        ("a%4", "with spaces", 2),
        ("i < 3", "no subscript", 1),
        ("t[i % 4] > 0", "no subscript that limits", 3),
        ("t[i - j] > 0", "do not limit", 3),
        ("t[i]", "must be a condition", 3),
        ("2 ** n", "1 << n", 6),
        ("(9 ** 200) ** 200", "bits", 1),
        ("max(big)", "4096", 1),
        ("max(t[i] for i in range(n))", "constant range", 4),
        ("a.real", "not in the language", 1),
        ("a +", "missing", 4),
        ("", "empty", 1),
        pytest.param("(" * 500 + "a" + ")" * 500, "deep", None, id="brackets"),
        pytest.param("-" * 40_000 + "a", "deep", None, id="signs"),
        pytest.param("a" + "*a" * 500, "deep", None, id="products"),
        pytest.param("a+" * 40_000 + "a", "longer", 1, id="long"),
        pytest.param("9" * 5000, "bits", None, id="digits"),
    ],
)
def test_errors_give_the_cause_and_the_place(text, cause, column):
    with pytest.raises(InputError) as caught:
        parse(text, resolve, place=("facts.txt", 7))
    error = caught.value
    assert cause in error.cause and (error.file, error.line) == ("facts.txt", 7) and column in (None, error.column)
    assert str(error).endswith("^")


def test_assumption_files():
    text = "# lengths\n\n%5#1 <= 4  # why (\nall(t[i] > 0  # each\n\n    for i in range(m))\r\na < b\n"
    lines = assumption_lines(text)
    assert lines == [(3, "%5#1 <= 4"), (4, "all(t[i] > 0\n\n    for i in range(m))"), (7, "a < b")]
    with pytest.raises(InputError) as caught:
        parse(lines[1][1], resolve, place=("facts.txt", 4))
    assert (caught.value.line, caught.value.column) == (6, 20)


def test_distinct_is_recognised():
    for name in ("t", "u", "big"):
        assert distinct_table(parse(f"distinct({name})", resolve)) is TABLES[name].term
    for text in ("t[i] > 0", "distinct(u[0])", "i >= j or t[i] <= t[j]", "a < b"):
        assert distinct_table(parse(text, resolve)) is None


def test_only_input_errors_escape(cases=3000):
    atoms = ["a", "n", "t", "u", "i", "j", "empty", "%a", "%c-1", "0", "1", "-1", "4", "2**200", "0x" + "f" * 250, "()"]
    forms = [f"({{}} {op} {{}})" for op in ["+", "-", "*", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "==", "in"]]
    forms += [f"{name}({{}})" for name in ("abs", "sum", "min", "max", "all", "any", "len", "distinct", "range")]
    forms += [f"{name}({{}} for i in range({{}}) if {{}})" for name in ("sum", "min", "all")]
    forms += ["t[{}]", "u[{}, {}]", "{}[{}]", "({} if {} else {})", "({} or {})", "cdiv({}, {})", "dim({}, {})"]
    forms += ["sum({} for j in {})", "max({} for j in range({}, {}, {}))", "(not {})", "min({}, {})", "t[{}] <= {}"]
    junk = [*"()[],:=%#@'\"\\\n\0é*.", " lambda ", " for ", " async ", " yield ", " await ", "...", "None", "1if"]
    rng, accepted = random.Random(0), 0

    def grow(depth):
        return rng.choice(forms).format(*[grow(rng.randrange(depth)) for _ in range(4)]) if depth else rng.choice(atoms)

    for _ in range(cases):
        text = grow(rng.randint(1, 4))
        if rng.random() < 0.3:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(junk) + text[at + rng.randrange(2) :]
        try:
            accepted += bool(show(parse(text, resolve)))
        except InputError as error:
            assert str(error).endswith("^")
    assert accepted > cases // 20


@pytest.mark.parametrize(
    "text",
    [
        "4096 * cdiv(min(n, 8192), 128)",
        "65536 * sum(cdiv(t[i], 64) for i in range(4))",
        "512 * (t[3] - t[0])",
        "a < b",
        "0 <= a <= 7",
        "0 <= a < n",
        "a != b or n <= 3",
        "a if n >= 1 else 0",
        "abs(a) + cdiv(a, b)",
        "7 - a",
        "-(a // 4)",
        "a & b",
        "big[2][0] + big[10][0] + mod(dim(%t, 0), 8)",
        "any(n == u[i][j] for i in range(2) for j in range(3))",
        "sum(t[i] for i in range(4) if n <= t[i])",
    ],
)
def test_formulas_print_as_a_person_writes_them(text):
    assert show(parse(text, resolve)) == text


def test_renaming_and_wrapping():
    assert show(parse("sum(t) + n", resolve), {"t": "lengths", "n": "i"}) == "i + sum(lengths[j] for j in range(4))"
    assert show(wrap(var("x"), 32)) == "mod(x + 2147483648, 4294967296) - 2147483648"


def test_latex():
    assert latex(parse("4 * cdiv(%a, 8)", resolve)) == r"4 \cdot \left\lceil \frac{\mathrm{\%a}}{8} \right\rceil"
    assert latex(var("x"), {"x": r"<b>\x_"}) == r"\mathrm{?b??x\_}"


def test_large_terms_are_elided():
    a = cell(TABLES["a"].term)
    deep = doubling = a
    for at in range(3000):
        deep, doubling = (
            (deep + at) % (1009 + at) * 3,
            minimum(doubling // 2 * 3, doubling % 7 * a) if at < 200 else doubling,
        )
    wide = total(cell(TABLES["big"].term, [const(at // 256), const(at % 256)]) for at in range(5000))
    for term in (deep, doubling, wide):
        assert not printable(term) and "..." in show(term) and len(show(term)) < 100_000 and latex(term)
    assert int(show(const(1 << 20_000)), 16) == 1 << 20_000


def test_only_formulas_over_inputs_are_printable():
    table, zero = TABLES["t"].term, const(0)
    summed = parse("sum(t)", resolve)
    assert printable(summed) and not printable(summed, limit=5)
    for term in (var("x"), table, write(table, [zero], zero), cell(instance(table, [zero]), [zero]), summed.args[0]):
        assert not printable(term) and show(term)
