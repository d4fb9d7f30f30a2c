"""Advice comes from the kernel, is accepted when it is given back, and then limits what it names."""

import re
from pathlib import Path

import pytest

import bounds

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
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


def using(value, ops, kind="i32"):
    """The value is a subscript of a table with 40 cells."""
    cast = f"%place = arith.index_cast {value} : i32 to index" if kind == "i32" else ""
    place = "%place" if cast else value
    load = f"%got = memref.load %cells[{place}] : memref<40xi32>"
    return "\n".join([ops, cast, "%cells = memref.alloca() : memref<40xi32>", load])


def after_advice(arguments, ops, value, names=None):
    kernel = kernel_of(arguments, ops).name(names)
    advice = kernel.value(value).advice
    return advice and kernel.assume(*advice).value(value).max


@pytest.mark.parametrize("name", PROGRAMS)
def test_advice_limits_the_value(name):
    arguments, ops, value = PROGRAMS[name]
    ops = using(value.partition("@")[0], ops, "index" if "dimension" in name else "i32")
    assert after_advice(arguments, ops, value) == 39


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_limit_is_made_up(name):
    arguments, ops, value = PROGRAMS[name]
    bound = kernel_of(arguments, ops).value(value)
    (named,) = re.findall("a limit of your own on (.+): none", str(bound))
    assert bound.advice == () and named in bound.reason
    assert kernel_of(arguments, ops).assume(f"0 <= {named} <= 7").value(value).max == 7


@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize("names", [{}, {"arg0": "i"}, {"arg0": "j"}, {"arg1": "i"}, {"arg0": "min"}], ids=str)
@pytest.mark.parametrize("limit", ["a buffer", "wrap-around"])
def test_advice_on_a_whole_table_whatever_the_names(rank, names, limit):
    shape = "6x" + "1x" * (rank - 1)
    ops = "affine.for %at = 0 to 6 {\n" + LOAD.format(", ".join(["%at", *["%i"] * (rank - 1)]), shape)
    arguments = f"%t: memref<{shape}i32>, %other: i32"
    if limit == "a buffer":
        assert after_advice(arguments, using("%n", ops) + "\n}", "%n", names) == 39
    else:
        kernel = kernel_of(arguments, ops + "\n%m = arith.addi %n, %n : i32\n}").name(names)
        assert kernel.assume(*kernel.value("%m").advice).value("%n").max == 2**30 - 1


def test_advice_is_what_the_contract_says_of_the_inputs_that_matter():
    kernel = bounds.load(EXAMPLES / "paged_copy.mosaic.mlir").name(arg1="lengths", arg2="pages")
    assert kernel.dma().total.advice == kernel.contract().assume[:1] == ("lengths[i] <= 512",)


def test_a_fault_that_the_contract_prevents_comes_with_it():
    kernel = bounds.load(EXAMPLES / "per_step_lengths.llo.mlir").on("tpu7x")
    safety = kernel.check()
    assert safety.in_bounds.refuted and safety.in_bounds.advice == kernel.contract().assume
    assert f'--assume "{safety.in_bounds.advice[0]}"' in str(safety)
    assert kernel.assume(*safety.in_bounds.advice).check().in_bounds.proved


def test_the_contract_is_inferred_once_and_only_for_wide_inputs(monkeypatch):
    asked = []
    monkeypatch.setattr("bounds.analysis.advice.inferred", lambda subject, budget: asked.append(subject) or ())
    kernel = bounds.load(EXAMPLES / "per_step_lengths.llo.mlir").on("tpu7x")
    for each in (kernel.assume("0 <= lens[i] <= 9"), kernel):
        each.dma(), each.check(), each.trips()
        assert len(asked) == (each is kernel)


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
