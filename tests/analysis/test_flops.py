"""Matrix FLOPs, against counts by hand and XLA's cost analysis."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

import bounds

BLOCKSPEC = Path(__file__).parents[1] / "kernels" / "blockspec_matmul"
NUMBERS = "{dimension_numbers = #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>}"
TYPES = "vector<2x3xf32>, vector<3x5xf32>, vector<2x5xf32>"
DOT = f"tpu.matmul %a, %b, %c {NUMBERS} : {TYPES} -> vector<2x5xf32>"
EACH = 2 * 2 * 3 * 5


def function(body, others=""):
    return bounds.loads(
        f"""func.func @f(%n: index, %x: f32, %a: vector<2x3xf32>, %b: vector<3x5xf32>, %c: vector<2x5xf32>) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %false = arith.constant false
          {body}
          return
        }}
        {others}""",
        "f",
    ).assume("0 <= %n <= 9")


@pytest.mark.parametrize(
    "op",
    [
        DOT,
        DOT.replace("{", "<").replace("}", ">").replace("#tpu.dot_dimension_numbers", ""),
        f'"tpu.matmul"(%a, %b, %c) <{NUMBERS}> : ({TYPES}) -> vector<2x5xf32>',
        DOT.replace(NUMBERS, ""),
        DOT.replace(NUMBERS, "{transpose_lhs = false, transpose_rhs = true}").replace("3x5", "5x3"),
        DOT.replace(NUMBERS, "{transpose_lhs = true}").replace("2x3", "3x2"),
    ],
)
def test_each_spelling(op):
    found = function(f"%r = {op}").flops()
    assert (found.min, found.max, found.exact) == (EACH, EACH, True)


def test_a_triangle_of_products():
    found = function(f"""scf.for %i = %c0 to %n step %c1 {{
      %r = {DOT}
      %s = {DOT}
      scf.for %j = %c0 to %i step %c1 {{
        %t = {DOT}
      }}
    }}""").flops()
    counts = [sum(2 + i for i in range(n)) * EACH for n in range(10)]
    assert (found.min, found.max, found.exact) == (0, counts[9], True)
    assert [found.formula(n=n) for n in range(10)] == counts


def test_the_test_of_a_while_loop_runs_once_more_than_its_body():
    found = function(f"""%last = scf.while (%i = %c0) : (index) -> index {{
      %r = {DOT}
      %go = arith.cmpi slt, %i, %n : index
      scf.condition(%go) %i : index
    }} do {{
    ^bb0(%j: index):
      %next = arith.addi %j, %c1 : index
      scf.yield %next : index
    }}""").flops()
    assert (found.min, found.max) == (EACH, 10 * EACH)


def test_each_call_counts():
    callee = f"func.func @g(%a: vector<2x3xf32>, %b: vector<3x5xf32>, %c: vector<2x5xf32>) {{\n%r = {DOT}\nreturn\n}}"
    assert function(f"func.call @g(%a, %b, %c) : ({TYPES}) -> ()\n" * 3, callee).flops().max == 3 * EACH


def test_a_test_of_floats_gives_a_limit_but_no_intensity_for_an_input():
    report = function(f"%p = arith.cmpf olt, %x, %x : f32\nscf.if %p {{\n%r = {DOT}\n}}").report()
    assert (report.flops.min, report.flops.max, report.flops.exact) == (0, EACH, False)
    assert report.intensity.on_witness is None


@pytest.mark.parametrize(
    ("op", "why"),
    [
        (DOT.replace("3x5", "4x5"), "do not fit"),
        (DOT.replace("<[1]", "<[7]"), "do not fit"),
        (DOT.replace("[], []>", "[]>"), "form of the dimension numbers"),
        (DOT.replace("}", ", sparsity = 2}"), "attribute sparsity"),
        (DOT.replace("2x3", "[2]x3"), "fixed shapes"),
        *[
            (f'"{name}"(%a, %b, %c) : ({TYPES}) -> vector<2x5xf32>', name)
            for name in ("tpu.conv", "tpu.matmul_acc_lhs", "tpu.new_product", "vector.contract", "nvgpu.mma.sync")
        ],
        ("func.call @elsewhere() : () -> f32", "not followed"),
    ],
)
def test_what_has_no_model_is_unknown_unless_it_never_runs(op, why):
    found = function(f"%r = {op}").flops()
    assert found.max is None and why in found.reason and "line 5" in found.reason
    assert function(f"scf.if %false {{\n%r = {op}\n}}").flops().max == 0


@pytest.mark.parametrize(("file", "status"), [("mosaic.mlir", 0), ("llo.mlir", 3)])
def test_the_command(file, status):
    command = [sys.executable, "-m", "bounds", "flops", str(BLOCKSPEC / file), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    found = json.loads(done.stdout)["flops"]
    assert done.returncode == status
    assert found["max"] is None and "tpu dialect" in found["reason"] if status else found["exact"]


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.mark.parametrize(
    ("left", "right", "numbers"),
    [
        ((16, 256), (256, 128), (((1,), (0,)), ((), ()))),
        ((16, 256), (384, 256), (((1,), (1,)), ((), ()))),
        ((256, 128), (256, 384), (((0,), (0,)), ((), ()))),
        ((3, 16, 256), (3, 256, 128), (((2,), (1,)), ((0,), (0,)))),
        ((16, 3, 256), (3, 128, 256), (((2,), (2,)), ((1,), (0,)))),
    ],
)
def test_against_xla(jax, left, right, numbers):
    from jax.experimental import pallas as pl

    def dot(a, b):
        return jax.lax.dot_general(a, b, numbers)

    def body(a, b, out):
        out[...] = dot(a[...], b[...])

    arrays = [jax.ShapeDtypeStruct(shape, "float32") for shape in (left, right)]
    (kernel,) = bounds.from_jax(pl.pallas_call(body, jax.eval_shape(dot, *arrays)), *arrays)
    expected = jax.jit(dot).lower(*arrays).cost_analysis()["flops"]
    assert kernel.flops().max == kernel.dma().cost_estimate().flops == expected
    assert kernel.dma().cost_estimate(flops=0).flops == 0


def test_intensity_is_for_one_input_where_bytes_and_flops_peak_apart(jax):
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import tpu as pltpu

    def body(n, x, out, tile):
        jax.lax.fori_loop(0, n[0], lambda i, _: pltpu.sync_copy(x, tile), None)

        @pl.loop(0, 5 - n[0])
        def _(i):
            out[...] = tile[...] @ tile[...]

    square = jax.ShapeDtypeStruct((128, 128), "float32")
    specs = [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pl.ANY)]
    call = pl.pallas_call(body, square, in_specs=specs, scratch_shapes=[pltpu.VMEM(square.shape, "float32")])
    (kernel,) = bounds.from_jax(call, jax.ShapeDtypeStruct((1,), "int32"), square)
    kernel = kernel.assume("0 <= n[0] <= 4")
    report = kernel.report()
    ratios = [(5 - n) * 2 * 128**3 / kernel.run({"n": [n]}).total_bytes for n in range(5)]
    assert report.flops.max == 5 * 2 * 128**3
    assert (report.intensity.min, report.intensity.max) == (min(ratios), max(ratios))
    assert report.intensity.on_witness == ratios[4]
    assert f"{ratios[4]:.3g} FLOPs per byte on the input that moves the most bytes" in report.html()


def test_a_causal_grid_on_one_core_and_two(jax):
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import tpu as pltpu

    def body(x, out):
        @pl.when(pl.program_id(1) <= pl.program_id(0))
        def _():
            out[...] = x[...] @ x[...]

    array, spec = jax.ShapeDtypeStruct((512, 512), "float32"), pl.BlockSpec((128, 128), lambda i, j: (i, j))
    semantics = pltpu.CompilerParams(dimension_semantics=("parallel", "arbitrary"))
    call = pl.pallas_call(body, array, grid=(4, 4), in_specs=[spec], out_specs=spec, compiler_params=semantics)
    expected = sum(2 * 128**3 for i, j in product(range(4), repeat=2) if j <= i)
    for chip in ("v5e", "v5p"):
        found = bounds.from_jax(call, array, tpu=chip)[0].flops()
        assert (found.min, found.max) == (expected, expected)


def test_an_estimate_without_flops_warns(jax):
    traffic = bounds.load(BLOCKSPEC / "llo.mlir").on("v5e").dma()
    with pytest.warns(UserWarning, match="tpu dialect"):
        assert traffic.cost_estimate().flops == 0


def test_symbolic_sizes(jax):
    from jax.experimental import pallas as pl

    def body(x, y, out):
        out[...] = x[...] @ y[...]

    def matmul(x, y, bm):
        (m, k), n = x.shape, y.shape[1]
        specs = [pl.BlockSpec((bm, k), lambda i: (i, 0)), pl.BlockSpec((k, n), lambda i: (0, 0))]
        out, tile = jax.ShapeDtypeStruct((m, n), "float32"), pl.BlockSpec((bm, n), lambda i: (i, 0))
        return pl.pallas_call(body, out, grid=(pl.cdiv(m, bm),), in_specs=specs, out_specs=tile)(x, y)

    m, k, n, bm = jax.export.symbolic_shape("m, k, n, bm")
    (kernel,) = bounds.from_jax(matmul, *[jax.ShapeDtypeStruct(it, "float32") for it in ((m, k), (k, n))], bm)
    assert kernel.flops().formula(m=20, k=7, n=11, bm=8) == 3 * 2 * 8 * 7 * 11
