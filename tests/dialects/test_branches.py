"""Control flow made of branches, against compiled code and against the structured loops that it was lowered from."""

import os
from functools import cache

import pytest
from dialects.graphs import HELPER, INPUTS, caller, driver, is_reducible, random_function
from dialects.running import Runner, compiled_output, functions, mlir_opt

import bounds

SEEDS = range(int(os.environ.get("BRANCH_SEEDS", 120)))


@cache
def samples():
    """Each random function's text and edges, with what it returns once compiled."""
    made = [random_function(f"f{seed}", seed) for seed in SEEDS]
    printed = iter(compiled_output(HELPER + "".join(text for text, _ in made) + driver([f"f{n}" for n in SEEDS])))
    return [(text, edges, [next(printed) for _ in INPUTS]) for text, edges in made]


@pytest.mark.parametrize("options", [None, ["-mlir-print-op-generic"]])
def test_a_reducible_function_runs_as_compiled_code_does(options):
    reducible = [sample for sample in samples() if is_reducible(sample[1])]
    text = "".join(text for text, _, _ in reducible) + HELPER
    assert len(reducible) > len(SEEDS) // 2
    for function, (written, _, results) in zip(functions(mlir_opt(text, *options) if options else text), reducible):
        run = Runner(function)
        assert [run(a) for a in INPUTS] == [[result] for result in results], written


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_a_bound_holds_what_compiled_code_returns(seed):
    text, _, results = samples()[seed]
    kernel = bounds.loads(text + HELPER + caller(f"f{seed}"), func=f"of_f{seed}").assume(f"0 <= %a <= {INPUTS[-1]}")
    bound = kernel.value("%r", effort=0.1)
    assert bound.min <= min(results) and max(results) <= bound.max
    assert bound.attained is None or bound.attained in results


NEST = """
    func.func @f(%n: index, %from: memref<8xf32>, %to: memref<8xf32, 1>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      scf.for %i = %c0 to %n step %c1 {
        scf.for %j = %i to %n step %c3 {
          memref.copy %from, %to : memref<8xf32> to memref<8xf32, 1>
        }
      }
      return
    }"""


def test_lowered_loops_keep_their_trips_and_traffic():
    kernel = bounds.loads(mlir_opt(NEST, "-convert-scf-to-cf")).assume("0 <= %arg0 <= 100")
    outer, inner = kernel.loops
    runs = sum(len(range(i, 100, 3)) for i in range(100))
    assert (outer.parent, outer.trips.max, inner.parent, inner.trips.max, inner.runs.max) == (None, 100, 0, 34, runs)
    assert outer.trips.exact and inner.runs.exact
    assert kernel.dma().explicit.max == 32 * runs
    assert inner.is_defined_outside(outer.carried[0]) and not outer.is_defined_outside(inner.carried[0])


def test_loops_lowered_to_llvm_keep_their_trips():
    text = mlir_opt(NEST.replace("memref.copy", "//"), "-convert-scf-to-cf", "-convert-to-llvm")
    assert [loop.trips.max for loop in bounds.loads(text).assume("0 <= %arg0 <= 100").loops] == [100, 34]


def with_blocks(blocks):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 8))
    text = f"func.func @f(%n: index, %p: i1, %t: memref<8xindex>) {{\n{constants}{blocks}\n}}"
    mlir_opt(text)
    return bounds.loads(text).assume("0 <= %n <= 50")


def test_a_loop_that_tests_last_runs_at_least_once():
    (loop,) = with_blocks("""
          cf.br ^body(%c0 : index)
        ^body(%i: index):
          %next = arith.addi %i, %c1 : index
          %more = arith.cmpi slt, %next, %n : index
          cf.cond_br %more, ^body(%next : index), ^end
        ^end:
          return""").loops
    assert (loop.trips.min, loop.trips.max, loop.runs.max, loop.trips.exact) == (1, 50, 50, True)


def test_a_search_that_returns_early():
    kernel = with_blocks("""
          cf.br ^head(%c0 : index)
        ^head(%i: index):
          %more = arith.cmpi slt, %i, %c8 : index
          cf.cond_br %more, ^body, ^missing
        ^body:
          %cell = memref.load %t[%i] : memref<8xindex>
          %found = arith.cmpi eq, %cell, %n : index
          %next = arith.addi %i, %c1 : index
          cf.cond_br %found, ^found(%i : index), ^head(%next : index)
        ^found(%at: index):
          return
        ^missing:
          return""")
    (loop,) = kernel.loops
    assert (loop.trips.min, loop.trips.max, loop.runs.max) == (1, 8, 8)
    assert (kernel.value("%at").min, kernel.value("%at").max) == (0, 7)
    assert kernel.prove("%at < %c8").status == kernel.check().in_bounds.status == "proved"
    assert kernel.prove("%at < 7").status == "refuted"


@pytest.mark.parametrize(
    "blocks",
    [
        "cf.cond_br %p, ^a, ^b\n^a:\ncf.br ^b\n^b:\ncf.cond_br %p, ^a, ^end\n^end:\nreturn",
        "cf.br ^spin\n^spin:\ncf.br ^spin",
        "return\n^dead:\ncf.br ^dead",
    ],
    ids=["two ways in", "no way out", "no way in"],
)
def test_a_cycle_is_always_listed(blocks):
    (loop,) = with_blocks(blocks).trips(effort=0.1)
    assert loop.trips.max is None and loop.trips.reason


def test_values_of_two_arms_are_not_in_scope_together():
    kernel = with_blocks(
        "cf.cond_br %p, ^a(%n : index), ^b(%n : index)\n^a(%x: index):\nreturn\n^b(%y: index):\nreturn"
    )
    with pytest.raises(bounds.InputError, match="never in scope together"):
        kernel.prove("%x == %y")
