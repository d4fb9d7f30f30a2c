"""Query ops on small functions. Each expected answer is checked by enumerating a Python twin of the function."""

import inspect
import re
from itertools import product

import pytest

import bounds

WINDOW = range(-40, 41)
I8 = range(-128, 128)


def wrap(value, bits=8):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def quot(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def fold(step, start, indices):
    """Every value of a carried variable, from the initial one to the result."""
    values = [start]
    for index in indices:
        values.append(step(values[-1], index))
    return values


def until(going, step, value):
    while going(value):
        value = step(value)
    return value


def function(body):
    """`%c5` and `%m5` are 5 and -5, `%c5_i8` is an i8, and an op with no type is on `index`.

    `%n` is `%a` clamped to 0..20, `%s` is `%b` clamped to -7..9, and `ASK %v` asks for both bounds of a value.
    """
    lines = ["%a0 = arith.maxsi %a, %c0", "%n = arith.minsi %a0, %c20"]
    lines += ["%b0 = arith.maxsi %b, %m7", "%s = arith.minsi %b0, %c9"]
    for line in (part.strip() for part in re.split(r"[;\n]", body)):
        if asked := re.fullmatch(r"ASK (\S+)(?: (\w+))?", line):
            value, type = asked[1], asked[2] or "index"
            lines += [
                f'%q{kind} = "test.reify_bound"({value}) {{constant, type = "{kind}"}} : ({type}) -> index'
                for kind in ("LB", "UB")
            ]
        elif line:
            lines.append(line)
    constants = [
        f"%{name} = arith.constant {'-' * (sign == 'm')}{digits} : {type or 'index'}"
        for name, sign, digits, type in sorted(set(re.findall(r"%(([cm])(\d+)(?:_(i\d+))?)\b", " ".join(lines))))
    ]
    untyped = r"(%\S+ = arith\.|scf\.yield %|affine\.yield %)[^:]*"
    typed = [line + " : index" if re.fullmatch(untyped, line) else line for line in lines]
    return "\n".join(["func.func @f(%a: index, %b: index, %x: i8, %p: i1) {", *constants, *typed, "return", "}"])


def carrying(header, body, inside=""):
    return f"%r = scf.for %i = {header} -> (index) {{; {inside}; {body}; scf.yield %w; }}; {'' if inside else 'ASK %r'}"


def looping(start, test, body):
    return f"""%r = scf.while (%v = {start}) : (index) -> index {{; %go = arith.cmpi {test}
        scf.condition(%go) %v : index
        }} do {{; ^bb0(%u: index):; {body}; scf.yield %w; }}; ASK %r"""


def affine(op, results, operands):
    names = ", ".join(f"d{at}" for at in range(operands.count("%")))
    return f"affine.{op} affine_map<({names}) -> ({results})>({operands})"


# Each twin gives the values that the query sees for one input.
CASES = {
    "tightest, not first": (
        f"%u = {affine('min', 'd0, 4', '%n')}; %v = {affine('min', 'd0, 100', '%u')}; ASK %v",
        lambda n: [min(min(n, 4), 100)],
    ),
    "tightest, not last": (
        f"%u = {affine('min', '100, d0', '%n')}; %v = {affine('min', '4, d0', '%u')}; ASK %v",
        lambda n: [min(min(n, 100), 4)],
    ),
    "after a dead loop": (
        'scf.for %i = %c10 to %c4 step %c1 {; %no = arith.cmpi slt, %n, %c3; cf.assert %no, ""; }; ASK %n',
        lambda n: [n],
    ),
    "after an untaken branch": (
        '%g = arith.cmpi sgt, %n, %c50; scf.if %g {; %no = arith.cmpi slt, %s, %c0; cf.assert %no, ""; }; ASK %s',
        lambda s: [s],
    ),
    "after a loop that may not run": ("scf.for %i = %c5 to %n step %c1 {; }; ASK %n", lambda n: [n]),
    "reversed loop": (
        carrying("%c10 to %c4 step %c1 iter_args(%v = %c0)", "%w = arith.addi %v, %c1"),
        lambda: [len(range(10, 4))],
    ),
    "i8 loop by 50": (
        "scf.for %i = %m100_i8 to %c100_i8 step %c50_i8 : i8 {; ASK %i i8; }",
        lambda: range(-100, 100, 50),
    ),
    "i8 loop over the whole type": (
        """%r = scf.for %i = %m128_i8 to %c127_i8 step %c1_i8 iter_args(%v = %c0) -> (index) : i8 {
        %w = arith.addi %v, %c1; scf.yield %w; }; ASK %r""",
        lambda: [len(range(-128, 127))],
    ),
    "unsigned loop": (
        """%r = scf.for unsigned %i = %c0_i8 to %m56_i8 step %c100_i8 iter_args(%v = %c0) -> (index) : i8 {
        %w = arith.addi %v, %c1; scf.yield %w; }; ASK %r""",
        lambda: [len(range(0, 200, 100))],
    ),
    "assertion": ('%g = arith.cmpi ult, %a, %c12; cf.assert %g, ""; ASK %a', lambda a: [a] * (0 <= a < 12)),
    "nested guards": (
        """%g = arith.cmpi slt, %a, %s; scf.if %g {
        %h = arith.cmpi sle, %a, %m3; scf.if %h {; } else {; ASK %a; }; }""",
        lambda a, s: [a] * (-3 < a < s),
    ),
    "guard with or": (
        """%g = arith.cmpi slt, %a, %c2; %h = arith.cmpi sgt, %a, %c30; %o = arith.ori %g, %h : i1
        scf.if %o {; } else {; ASK %a; }""",
        lambda a: [a] * (2 <= a <= 30),
    ),
    "guard on a residue": (
        "%u = arith.remsi %n, %c7; %g = arith.cmpi eq, %u, %c3; scf.if %g {; ASK %n; }",
        lambda n: [n] * (n % 7 == 3),
    ),
    "guard that excludes an end": ("%g = arith.cmpi ne, %n, %c0; scf.if %g {; ASK %n; }", lambda n: [n] * (n != 0)),
    "select": (
        "%g = arith.cmpi sgt, %n, %c12; %u = arith.subi %n, %c13; %v = arith.select %g, %u, %n; ASK %v",
        lambda n: [n - 13 if n > 12 else n],
    ),
    "two selects on one condition": (
        "%u = arith.select %p, %c1, %c9; %v = arith.select %p, %c8, %c2; %w = arith.addi %u, %v; ASK %w",
        lambda: [1 + 8, 9 + 2],
    ),
    "switch": (
        """%r = scf.index_switch %n -> index; case 3 {; %u = arith.muli %n, %c10; scf.yield %u; }
        case 40 {; scf.yield %c99; }; default {; scf.yield %n; }; ASK %r""",
        lambda n: [30 if n == 3 else n],
    ),
    "stride from a variable start": (
        "%l = arith.muli %n, %c2; scf.for %i = %l to %c30 step %c4 {; ASK %i; }",
        lambda n: range(2 * n, 30, 4),
    ),
    "variable step": (
        "%t = arith.addi %n, %c7; scf.for %i = %c0 to %c14 step %t {; ASK %i; }",
        lambda n: range(0, 14, n + 7),
    ),
    "nested tiles": (
        "scf.for %i = %c0 to %n step %c8 {; scf.for %j = %i to %n step %c3 {; %d = arith.subi %j, %i; ASK %d; }; }",
        lambda n: [j - i for i in range(0, n, 8) for j in range(i, n, 3)],
    ),
    "forall": (
        "scf.forall (%i, %j) = (1, 0) to (%n, 9) step (3, 4) {; %d = arith.subi %i, %j; ASK %d; }",
        lambda n: [i - j for i in range(1, n, 3) for j in range(0, 9, 4)],
    ),
    "affine.if": (
        "affine.if affine_set<(d0) : (d0 mod 6 == 0, d0 - 1 >= 0)>(%n) {; ASK %n; }",
        lambda n: [n] * (n % 6 == 0 and n >= 1),
    ),
    "padding": (
        "%u = arith.ceildivsi %a, %c8; %v = arith.muli %u, %c8; %w = arith.subi %v, %a; ASK %w",
        lambda a: [-a % 8],
    ),
    "sum of residues": (
        f"%v = {affine('apply', 'd0 mod 4 + (d0 + 2) mod 4', '%a')}; ASK %v",
        lambda a: [a % 4 + (a + 2) % 4],
    ),
    "division by a variable": (
        "%d = arith.addi %n, %c2; %v = arith.divsi %s, %d; ASK %v",
        lambda n, s: [quot(s, n + 2)],
    ),
    "remainder by a variable": ("%d = arith.addi %n, %c1; %v = arith.remsi %b, %d; ASK %v", lambda: range(-20, 21)),
    "floor division by a negative": ("%v = arith.floordivsi %s, %m2; ASK %v", lambda s: [s // -2]),
    "delinearize": (
        "%d:2 = affine.delinearize_index %n into (4, 6) : index, index; %v = arith.addi %d#0, %d#1; ASK %v",
        lambda n: [n // 6 + n % 6],
    ),
    "mask with holes": ("%v = arith.andi %n, %c10; ASK %v", lambda n: [n & 10]),
    "align down": ("%u = arith.andi %a, %m8; %v = arith.subi %a, %u; ASK %v", lambda a: [a - (a & -8)]),
    "or": ("%v = arith.ori %n, %c5; ASK %v", lambda n: [n | 5]),
    "xor of two values": ("%v = arith.xori %n, %s; ASK %v", lambda n, s: [n ^ s]),
    "variable shift": ("%k = arith.remui %n, %c5; %v = arith.shli %s, %k; ASK %v", lambda n, s: [s << n % 5]),
    "logical shift of an i8": ("%v = arith.shrui %x, %c3_i8 : i8; ASK %v i8", lambda x: [x % 256 >> 3]),
    "product": ("%v = arith.muli %n, %s; ASK %v", lambda n, s: [n * s]),
    "parabola": ("%u = arith.subi %c13, %n; %v = arith.muli %n, %u; ASK %v", lambda n: [n * (13 - n)]),
    "cube": ("%u = arith.muli %s, %s; %v = arith.muli %u, %s; %w = arith.subi %v, %u; ASK %w", lambda s: [s**3 - s**2]),
    "wrapping product": ("%v = arith.muli %x, %c24_i8 : i8; ASK %v i8", lambda x: [wrap(x * 24)]),
    "wrapping square": ("%v = arith.muli %x, %x : i8; ASK %v i8", lambda x: [wrap(x * x)]),
    "absolute value that wraps": (
        "%u = arith.subi %c0_i8, %x : i8; %v = arith.maxsi %x, %u : i8; ASK %v i8",
        lambda x: [max(x, wrap(-x))],
    ),
    "nsw": (
        "%v = arith.addi %x, %c100_i8 overflow<nsw> : i8; ASK %v i8",
        lambda x: [x + 100] * (x + 100 <= 127),
    ),
    "truncation": (
        "%u = arith.muli %n, %c10; %v = arith.index_cast %u : index to i8; ASK %v i8",
        lambda n: [wrap(n * 10)],
    ),
    "sign extension of an i1": ("%v = arith.extsi %p : i1 to i32; ASK %v i32", lambda: [0, -1]),
    "conditional step": (
        carrying(
            "%c0 to %n step %c1 iter_args(%v = %c0)",
            "%k = arith.remui %i, %c3; %g = arith.cmpi eq, %k, %c0; "
            "%u = arith.addi %v, %c5; %w = arith.select %g, %u, %v",
        ),
        lambda n: fold(lambda v, i: v + 5 * (i % 3 == 0), 0, range(n))[-1:],
    ),
    "sum of the induction variable": (
        carrying("%c0 to %n step %c3 iter_args(%v = %s)", "%w = arith.addi %v, %i"),
        lambda n, s: [s + sum(range(0, n, 3))],
    ),
    "doubling": (
        carrying("%c0 to %n step %c2 iter_args(%v = %c1)", "%w = arith.muli %v, %c2"),
        lambda n: [2 ** len(range(0, n, 2))],
    ),
    "saturating counter, any trips": (
        carrying("%c0 to %a step %c1 iter_args(%v = %c0)", "%u = arith.addi %v, %c3; %w = arith.minsi %u, %c50"),
        lambda a: fold(lambda v, i: min(v + 3, 50), 0, range(a))[-1:],
    ),
    "ring index, any trips": (
        carrying(
            "%c0 to %a step %c1 iter_args(%v = %c0)", "%u = arith.addi %v, %c2; %w = arith.remui %u, %c6", "ASK %v"
        ),
        lambda a: fold(lambda v, i: (v + 2) % 6, 0, range(a))[:-1],
    ),
    "counter that resets, any trips": (
        carrying(
            "%c0 to %a step %c1 iter_args(%v = %c0)",
            "%u = arith.addi %v, %c1; %g = arith.cmpi eq, %u, %c5; %w = arith.select %g, %c0, %u",
        ),
        lambda a: [max(a, 0) % 5],
    ),
    "last induction variable": (
        carrying("%c2 to %n step %c5 iter_args(%v = %m1)", "%w = arith.addi %i, %c0"),
        lambda n: [-1, *range(2, n, 5)][-1:],
    ),
    "running maximum of a long loop": (
        carrying("%c0 to %c100000 step %c7 iter_args(%v = %c0)", "%w = arith.maxsi %v, %i"),
        lambda: [max(range(0, 100000, 7))],
    ),
    "uneven steps of a long loop": (
        carrying(
            "%c0 to %c100000 step %c1 iter_args(%v = %c0)", "%k = arith.select %p, %c2, %c5; %w = arith.addi %v, %k"
        ),
        lambda: [200_000, 500_000],
    ),
    "periodic step of a long loop": (
        carrying("%c0 to %c100000 step %c1 iter_args(%v = %c0)", "%k = arith.remui %i, %c3; %w = arith.addi %v, %k"),
        lambda: [sum(i % 3 for i in range(100_000))],
    ),
    "running maximum, many trip counts": (
        "%m = arith.minsi %b, %c100000; "
        + carrying("%c0 to %m step %c7 iter_args(%v = %c3)", "%w = arith.maxsi %v, %i"),
        lambda: fold(max, 3, range(0, 100_000, 7)),
    ),
    "running minimum": (
        carrying("%c0 to %n step %c3 iter_args(%v = %c5)", "%u = arith.subi %s, %i; %w = arith.minsi %v, %u"),
        lambda n, s: [min([5, *[s - i for i in range(0, n, 3)]])],
    ),
    "periodic step, many trip counts": (
        "%m = arith.minsi %b, %c100001; "
        + carrying("%c0 to %m step %c1 iter_args(%v = %c0)", "%k = arith.remui %i, %c3; %w = arith.addi %v, %k"),
        lambda: fold(lambda v, i: v + i % 3, 0, range(100_001)),
    ),
    "swapped pair": (
        """%r:2 = scf.for %i = %c0 to %a step %c1 iter_args(%u = %c3, %v = %c8) -> (index, index) {
        scf.yield %v, %u : index, index; }; ASK %r#0""",
        lambda: [3, 8],
    ),
    "carried i8 that wraps": (
        """%r = scf.for %i = %c0 to %n step %c1 iter_args(%v = %c0_i8) -> (i8) {
        %w = arith.addi %v, %c50_i8 : i8; scf.yield %w : i8; }; ASK %r i8""",
        lambda n: [wrap(50 * n)],
    ),
    "while with a stride": (
        looping("%s", "slt, %v, %c1000", "%w = arith.addi %u, %c7"),
        lambda s: [until(lambda v: v < 1000, lambda v: v + 7, s)],
    ),
    "while that doubles": (
        looping("%c1", "slt, %v, %n", "%w = arith.muli %u, %c2"),
        lambda n: [until(lambda v: v < n, lambda v: v * 2, 1)],
    ),
    "while that counts down": (
        looping("%n", "sgt, %v, %c0", "%w = arith.subi %u, %c3"),
        lambda n: [until(lambda v: v > 0, lambda v: v - 3, n)],
    ),
    "while with an overshoot": (
        looping("%c0", "slt, %v, %c100000", "%w = arith.addi %u, %c7"),
        lambda: [until(lambda v: v < 100_000, lambda v: v + 7, 0)],
    ),
}
DOMAINS = {"a": WINDOW, "n": range(21), "s": range(-7, 10), "x": I8}


def constants(text):
    return [query.constant for query in bounds.loads(text).queries()]


@pytest.mark.parametrize("name", CASES)
def test_bounds_are_those_of_enumeration(name):
    body, twin = CASES[name]
    seen = [value for point in product(*map(DOMAINS.get, inspect.signature(twin).parameters)) for value in twin(*point)]
    assert constants(function(body)) == [min(seen), max(seen)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("ASK %a", [None, None]),
        ("%v = arith.muli %a, %a; ASK %v", [0, None]),
        ("%v = arith.divui %a, %c4; ASK %v", [0, None]),
        ("%v = arith.shrui %a, %c20; ASK %v", [0, None]),
        ("%v = arith.divui %a, %c1000000; ASK %v", [0, None]),
        ("%v = arith.shrui %a, %c60; ASK %v", [0, 15]),
        ("%g = arith.cmpi ult, %a, %c1099511627776; scf.if %g {; ASK %a; }", [0, 2**40 - 1]),
        ("%v = arith.remui %a, %c8; ASK %v", [0, 7]),
        ("%v = arith.minui %a, %c8; ASK %v", [0, 8]),
        ("%v = arith.minui %a, %c1125899906842624; ASK %v", [0, 2**50]),
        ("%u = arith.divui %a, %c4; %v = arith.minsi %u, %c1125899906842624; ASK %v", [0, 2**50]),
        ("%v = arith.index_cast %a : index to i32; ASK %v i32", [-(2**31), 2**31 - 1]),
        ("%g = arith.cmpi ult, %a, %b; scf.if %g {; ASK %a; }", [None, None]),
        ("scf.for %i = %c3 to %a step %c2 {; ASK %i; }", [3, None]),
    ],
)
def test_the_width_of_index_gives_no_bound(body, expected):
    assert constants(function(body)) == expected


@pytest.mark.parametrize("step", ["%c0", "%m2"])
def test_a_bad_step_spoils_only_its_own_loop(step):
    text = function(f"scf.for %i = %c0 to %c9 step {step} {{; }}; scf.for %j = %c0 to %c9 step %c4 {{; ASK %j; }}")
    assert constants(text) == [0, 8]
    bad, good = bounds.loads(text).loops
    assert "step" in bad.problem and good.problem is None and good.trips.max == 3


@pytest.mark.parametrize(
    ("name", "trips"), [("i8 loop by 50", 4), ("i8 loop over the whole type", 255), ("unsigned loop", 2)]
)
def test_narrow_loops_count_their_trips_without_wrapping(name, trips):
    (loop,) = bounds.loads(function(CASES[name][0])).loops
    assert (loop.trips.min, loop.trips.max) == (trips, trips)


def test_comparisons_are_always_never_or_unknown():
    def compare(left, how, right):
        return f'"test.compare"({left}, {right}) {{cmp = "{how}"}} : (index, index) -> ()'

    asked = [("%i", "LT", "%b"), ("%b", "GT", "%i"), ("%i", "EQ", "%b"), ("%i", "GT", "%a"), ("%odd", "EQ", "%even")]
    body = f"""%even = arith.muli %a, %c2; %odd = {affine("apply", "d0 * 2 + 1", "%b")}
        scf.for %i = %a to %b step %c1 {{; {"; ".join(compare(*each) for each in asked)}; }}
        {compare("%a", "LT", "%b")}"""
    answers = [query.answer for query in bounds.loads(function(body)).queries()]
    assert answers == [True, True, False, None, False, None]
