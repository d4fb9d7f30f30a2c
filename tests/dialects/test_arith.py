"""Flags, constants and faults. The values of the ops are checked in `test_against_runner.py`."""

from itertools import product

import pytest
from dialects import running
from dialects.running import UNDEFINED, signed, toward_zero

from bounds import expr as e

EXACT_RESULTS = {"addi": int.__add__, "subi": int.__sub__, "muli": int.__mul__, "shli": int.__lshift__}


def binary(load, op, flags, bits):
    return load(f"""
        func.func @f(%a: i{bits}, %b: i{bits}) -> i{bits} {{
          %r = arith.{op} %a, %b {flags} : i{bits}
          return %r : i{bits}
        }}""")


@pytest.mark.parametrize("bits", [1, 3])
@pytest.mark.parametrize("flags", ["nsw", "nuw", "nsw, nuw"])
@pytest.mark.parametrize("op", EXACT_RESULTS)
def test_overflow_flags_rule_out_exactly_the_overflows(load, op, flags, bits):
    run, half = binary(load, op, f"overflow<{flags}>", bits), 1 << bits - 1
    for a, b in product(range(-half, half), range(bits) if op == "shli" else range(-half, half)):
        as_signed, as_unsigned = EXACT_RESULTS[op](a, b), EXACT_RESULTS[op](a % (2 * half), b % (2 * half))
        overflows = {"nsw": not -half <= as_signed < half, "nuw": not 0 <= as_unsigned < 2 * half}
        broken = any(overflows[flag] for flag in flags.split(", "))
        assert run(signed(a, bits), signed(b, bits)) == (UNDEFINED if broken else [signed(as_signed, bits)])


@pytest.mark.parametrize("op", ["divsi", "divui", "shrsi", "shrui"])
def test_exact_rules_out_a_remainder(load, op):
    run = binary(load, op, "exact", 4)
    for a, b in product(range(-8, 8), (1, 2, 3)):
        dividend, divisor = a % 16 if op.endswith("ui") else a, b if "div" in op else 1 << b
        assert run(a, b) == (UNDEFINED if dividend % divisor else [signed(toward_zero(dividend, divisor), 4)])


@pytest.mark.parametrize(("flag", "fitting"), [("nsw", range(-4, 4)), ("nuw", range(8))])
def test_truncation_flags(load, flag, fitting):
    run = load(f"""
        func.func @f(%a: i5) -> i3 {{
          %r = arith.trunci %a overflow<{flag}> : i5 to i3
          return %r : i3
        }}""")
    assert [run(a) for a in range(-16, 16)] == [[signed(a, 3)] if a in fitting else UNDEFINED for a in range(-16, 16)]


def test_a_name_is_not_a_flag(load):
    run = load("""
        func.func @f(%answer: i8, %exact: i8) -> (i8, i8) {
          %r = arith.addi %answer, %exact overflow<nuw> : i8
          %s = arith.shrsi %answer, %exact : i8
          return %r, %s : i8, i8
        }""")
    assert run(127, 1) == [-128, 63]


def test_a_certain_overflow_is_noted_and_not_assumed_away(load):
    run = load("""
        func.func @f(%a: i8) -> i8 {
          %top = arith.constant 127 : i8
          %r = arith.addi %top, %top overflow<nsw> : i8
          return %a : i8
        }""")
    assert run(5) == [5]
    run.lowering.denote(run.function.body.blocks[0].ops[1].results[0])
    assert ["poison" in note for note in run.lowering.notes] == [True]


def test_constants(load):
    run = load("""
        func.func @f() {
          %a = arith.constant 255 : i8
          %b = arith.constant 0x10 : index
          %c = arith.constant true
          %d = index.constant -3
          %e = index.bool.constant false
          %f = index.sizeof
          "test.some_use"(%a, %b, %c, %d, %e, %f) : (i8, index, i1, index, i1, index) -> ()
          return
        }""")
    assert run() == [-1, 16, 1, -3, 0, 64]


def test_an_index_survives_a_trip_through_i64(load):
    run = load("""
        func.func @f(%a: index) -> index {
          %wide = arith.index_cast %a : index to i64
          %back = arith.index_cast %wide : i64 to index
          %r = arith.subi %back, %a : index
          return %r : index
        }""")
    assert run.operands()[0].term is e.ZERO


def test_a_value_of_an_unknown_op_has_the_type_that_its_user_gives_it():
    run = running.load("""
        func.func @f(%a: index) -> i32 {
          %byte = other.make %a : i8
          %r = arith.extui %byte : i8 to i32
          return %r : i32
        }""")
    term = run.operands()[0].term
    assert (term.lo, term.hi) == (0, 255)


def test_dividing_by_zero_is_a_fault(load):
    run = binary(load, "remui", "", 8)
    assert (run(7, 4), run.faults) == ([3], [])
    run(7, 0)
    assert run.faults == ["the divisor is zero"]


def test_elementwise_ops_keep_the_shape(load):
    run = load("""
        func.func @f(%t: tensor<?x3xi8>) -> tensor<?x3xi32> {
          %sum = arith.addi %t, %t overflow<nsw> : tensor<?x3xi8>
          %less = arith.cmpi slt, %sum, %t : tensor<?x3xi8>
          %least = arith.select %less, %sum, %t : tensor<?x3xi1>, tensor<?x3xi8>
          %r = arith.extsi %least : tensor<?x3xi8> to tensor<?x3xi32>
          return %r : tensor<?x3xi32>
        }""")
    assert run((5,)) == [5, 3]
