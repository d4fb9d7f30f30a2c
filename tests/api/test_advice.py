"""Advice that is printed is accepted when it is given back, and then limits what it names."""

import pytest

import bounds

LOAD = "%n = memref.load %t[{}] : memref<{}i32>"
OUTSIDE = '"other.value"() : () -> i32'
PROGRAMS = {
    "a numbered value": ("", f"%12 = {OUTSIDE}", "%12"),
    "one of several results": ("", '%5:2 = "other.values"() : () -> (i32, i32)', "%5#1"),
    "the first of several results": ("", '%5:2 = "other.values"() : () -> (i32, i32)', "%5#0"),
    "a name with a hyphen": ("%c-1: i32", "", "%c-1"),
    "a name that recurs": ("%p: i1", f"scf.if %p {{\n%x = {OUTSIDE}\n}}\n%x = {OUTSIDE}", "%x@11"),
    "a dimension": ("%t: tensor<?xf32>", "%n = tensor.dim %t, %i : tensor<?xf32>", "%n"),
    "a dimension of a result": (
        "",
        '%t = "other.tensor"() : () -> tensor<?xf32>\n%n = tensor.dim %t, %i : tensor<?xf32>',
        "%n",
    ),
    "a value of a callee": ("", "%n = func.call @g() : () -> i32", "%n"),
    "a table of rank 0": ("%t: memref<i32>", LOAD.format("", ""), "%n"),
    "one cell": ("%t: memref<4x4xi32>", LOAD.format("%i, %i", "4x4x"), "%n"),
}


def kernel_of(arguments, ops):
    text = f"""
        func.func @g() -> i32 {{
          %r = {OUTSIDE}
          return %r : i32
        }}
        func.func @f({arguments}) {{
          %i = arith.constant 0 : index
          {ops}
          return
        }}"""
    return bounds.loads(text, func="f")


def after_advice(arguments, ops, value, names=None):
    kernel = kernel_of(arguments, ops).name(names)
    advice = kernel.value(value).advice
    return advice and kernel.assume(*advice).value(value).max


@pytest.mark.parametrize("name", PROGRAMS)
def test_advice_limits_the_value(name):
    assert after_advice(*PROGRAMS[name]) == 1024


@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize("names", [{}, {"arg0": "i"}, {"arg0": "j"}, {"arg1": "i"}, {"arg0": "min"}], ids=str)
def test_advice_on_a_whole_table_whatever_the_names(rank, names):
    shape = "6x" + "1x" * (rank - 1)
    ops = "affine.for %at = 0 to 6 {\n" + LOAD.format(", ".join(["%at", *["%i"] * (rank - 1)]), shape)
    assert after_advice(f"%t: memref<{shape}i32>, %other: i32", ops + "\n}", "%n", names) == 1024


@pytest.mark.parametrize(
    "program",
    [
        ("", "%t = memref.alloca() : memref<4xi32>\n" + LOAD.format("%i", "4x"), "%n"),
        ("%t: memref<4xi32>", '"other.write"(%t) : (memref<4xi32>) -> ()\n' + LOAD.format("%i", "4x"), "%n"),
        ("%p: i1", f"scf.if %p {{ %x = {OUTSIDE} }} %x = {OUTSIDE} %n = arith.addi %x, %x : i32", "%n"),
        ("", "%n = gpu.block_dim x", "%n"),
        ("", "%n = vector.vscale", "%n"),
    ],
    ids=["fresh memory", "clobbered memory", "two on a line", "a block's size", "vscale"],
)
def test_what_has_no_name_gets_no_advice_that_is_refused(program):
    after_advice(*program)


@pytest.mark.parametrize("name", ["in", "länge"])
def test_a_name_that_an_assumption_could_not_use_is_refused(name):
    with pytest.raises(bounds.InputError, match="cannot be called"):
        kernel_of(*PROGRAMS["one cell"][:2]).name(arg0=name).trips()
