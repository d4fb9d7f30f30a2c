"""The scalar ops of the two TPU dialects against plain Python."""

import operator
from itertools import product

import pytest
from dialects.running import load, signed, toward_zero

from bounds.model.registry import all_declarations

EDGES = (-(2**31), 1 - 2**31, -7, -2, -1, 0, 1, 2, 7, 31, 2**31 - 1)


def unsigned(operation):
    return lambda a, b: operation(a % 2**32, b % 2**32)


BINARY = {
    "sadd.s32": operator.add,
    "ssub.s32": operator.sub,
    "smul.u32": operator.mul,
    "sdiv.s32": toward_zero,
    "srem.s32": lambda a, b: a - b * toward_zero(a, b),
    "sdiv.u32": unsigned(operator.floordiv),
    "srem.u32": unsigned(operator.mod),
    "sfloordiv.s32": operator.floordiv,
    "sfloorrem.s32": operator.mod,
    "smin.s32": min,
    "smax.s32": max,
    "smin.u32": unsigned(min),
    "smax.u32": unsigned(max),
    "shll": operator.lshift,
    "sshll.u32": operator.lshift,
    "shrl": unsigned(operator.rshift),
    "shla": operator.rshift,  # despite its name
    "sshra.s32": operator.rshift,
    "sand": operator.and_,
    "sor": operator.or_,
    "sxor": operator.xor,
    **{f"s{name}.s32": getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]},
    **{f"s{name}.u32": unsigned(getattr(operator, name)) for name in ["lt", "le", "gt", "ge"]},
}


def scalar(op, arguments="%a: i32, %b: i32, %c: i1"):
    return load(f"func.func @f({arguments}) {{\n %r = {op}\n return %r : i32\n}}")


def test_every_binary_op_is_covered():
    declared = {each.name for each in all_declarations() if each.name.startswith("llo.s") and each.layout.text == "a b"}
    assert declared == {f"llo.{name}" for name in BINARY}


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    run = scalar(f"llo.{name} %a, %b")
    for a, b in product(EDGES, EDGES):
        if ("sh" not in name or 0 <= b < 32) and (b or not ("div" in name or "rem" in name)):
            assert run(a, b) == [signed(BINARY[name](a, b), 32)], (a, b)


def test_predicates():
    runs = [scalar(op, "%a: i1, %b: i1") for op in ("llo.pand %a, %b", "llo.por %a, %b", "llo.pneg %a")]
    for a, b in product((0, 1), repeat=2):
        assert [run(a, b) for run in runs] == [[a & b], [a | b], [1 - a]]


def test_leading_zeros():
    run = scalar("llo.sclz %a")
    assert [run(a) for a in EDGES] == [[32 - (a % 2**32).bit_length()] for a in EDGES]


def test_select():
    run = scalar("llo.sselect %c, %a, %b : i32")
    assert [run(3, -4, c) for c in (0, 1)] == [[-4], [3]]


@pytest.mark.parametrize("op", ["tpu.assume_multiple %a, 8 : i32", "llo.assume_multiple %a {multiple = 8 : i32} : i32"])
def test_a_promised_multiple_is_checked(op):
    run = scalar(op)
    for a in (-16, -3, 0, 8, 12):
        assert (run(a), len(run.faults)) == ([a], a % 8 != 0)
