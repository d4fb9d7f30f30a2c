import pytest

import bounds
from bounds.engine.inputs.json import from_witness
from bounds.expr import Valuation

KERNEL = """
func.func @k(%i: i32, %j: i32, %table: memref<2x3xi32, #tpu.memory_space<smem>>,
    %flag: memref<i8, #tpu.memory_space<smem>>, %long: memref<100xi32, #tpu.memory_space<smem>>,
    %data: memref<8x128xf32, #tpu.memory_space<any>>)
    attributes {iteration_bounds = array<i64: 4, -9223372036854775808>, scalar_prefetch = 3 : i64} {
  %c1 = arith.constant 1 : i32
  %lane = "other.op"() : () -> i32
  %sum = arith.addi %lane, %c1 : i32
  return
}
"""


@pytest.fixture
def subject():
    subject = bounds.loads(KERNEL).name(arg2="pages")._session.subject
    subject.program()
    return subject


def test_writing_and_reading_back(subject):
    subject.valuation({"%lane": 0})  # nothing in the kernel needs it, so it has had no table
    cells = {"grid": [0, 7], "arg2": [1, 2, 3, 4, 5, 6], "arg3": [-5], "arg4": [0] * 100, "%lane": [1]}
    witness = subject.witness(Valuation(cells, {"%lane": {(0, 2): [5]}}))
    assert witness == {
        "grid": [4, 7],
        "arg2": [[1, 2, 3], [4, 5, 6]],
        "arg3": -5,
        "%lane": 1,
        "instances": {"%lane": {"0,2": 5}},
    }
    assert subject.witness(subject.valuation(witness)) == witness
    assert subject.witness(Valuation()) == {"grid": [4, 0]}


@pytest.mark.parametrize(
    ("data", "name", "cells"),
    [
        ({"pages": [1, 2, 3, 4, 5, 6]}, "arg2", [1, 2, 3, 4, 5, 6]),
        ({"%table": [[True, False, 2.0], [0, 0, -1]]}, "arg2", [1, 0, 2, 0, 0, -1]),
        ({"arg3": [127]}, "arg3", [127]),
        ({"arg5": [[0.5]]}, "grid", [4, 0]),
        ({"grid": [9]}, "grid", [4, 9]),
        ({"grid": [None, 9]}, "grid", [4, 9]),
        ({"schema": 1, "notes": [], "total": {"witness": {"arg3": 1}}}, "arg3", [1]),
        ({"schema": 1, "notes": [], "witness": {"arg3": 2}}, "arg3", [2]),
        ({"schema": 1, "notes": [], "findings": [{"witness": {"arg3": 3}}, {"witness": {}}]}, "arg3", [3]),
    ],
)
def test_other_spellings(subject, data, name, cells):
    read = subject.valuation(data).cells[name]
    assert read == cells and {type(cell) for cell in read} == {int}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"pagse": []}, "did you mean pages?"),
        ({"pages": [[1, 2], [3, 4], [5, 6]]}, "shape 2x3, but the input gives an array of shape 3x2"),
        ({"pages": [[1, 2, 3], [4]]}, "rows of pages differ"),
        ({"pages": 0}, "gives one number"),
        ({"pages": [0] * 6, "arg2": [0] * 6}, "the same input"),
        ({"pages": [0, 0, 0, 0, 0.5, 0]}, "pages[1][1] must be an integer, not 0.5"),
        ({"arg3": "1"}, "must be an integer"),
        ({"arg3": float("nan")}, "must be an integer"),
        ({"arg3": 128}, "outside its range of -128 to 127"),
        ({"grid": [5, 1]}, "grid[0] is 4"),
        ({"grid": [4, 1, 1]}, "2 axes"),
        ({"arg0": 1}, "index of the grid"),
        ({"%sum": 1}, "use --arg"),
        ({"instances": {"%lane": {"first": 1}}}, "iteration numbers"),
    ],
)
def test_errors(subject, data, cause):
    with pytest.raises(bounds.InputError) as raised:
        subject.valuation(data)
    assert cause in str(raised.value)


def test_scalars_and_dimensions():
    inputs = bounds.loads("func.func @f(%n: index, %t: tensor<?x4xf32>) {\n  return\n}")._session.subject.inputs
    assert from_witness(inputs, {"arg0": 7, "dim(%t,0)": 3}).cells == {"%n": [7], "dim(%t, 0)": [3]}
