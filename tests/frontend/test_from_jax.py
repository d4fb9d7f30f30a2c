"""Kernels, and their signatures and source lines, from JAX functions."""

import functools
import linecache
import os
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import bounds
from bounds import ir
from bounds.api import loading
from bounds.errors import InputError
from bounds.frontend import extract_kernels, installation
from bounds.model.chips import CHIPS

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
jnp, lax, P = jax.numpy, jax.lax, jax.sharding.PartitionSpec
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
DUMPS = ["paged_copy.llo", "paged_copy.mosaic", "double_buffer_racy.mosaic", "double_buffer_fixed.mosaic"]
TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
V5E = jax.sharding.AbstractDevice("TPU v5 lite", 1, "tpu")
ANY, SMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)


def array(*shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def only(fn, *args, **options):
    (kernel,) = extract_kernels(fn, args, {}, **options)
    return kernel


def python_lines(kernel, op_name):
    """The Python source line of each op of this name."""
    ops = [op for op in ir.parse(ir.Source(kernel.name, kernel.text)).walk() if op.name == op_name]
    return [linecache.getline(op.location[0].file, op.location[0].line).strip() for op in ops]


def scale(factor, x, out):
    out[...] = x[...] * factor[0].astype(jnp.float32)


def scaled(x, factor, **options):
    return pl.pallas_call(scale, out_shape=TILE, in_specs=[SMEM, pl.BlockSpec()], **options)(factor, x)


def test_paged_attention():
    from jax.experimental.pallas.ops.tpu.paged_attention import paged_attention

    pages = array(2, 64, 16, 128)
    args = array(4, 16, 128), pages, pages, array(4, dtype=jnp.int32), array(4, 8, dtype=jnp.int32)
    (kernel,) = extract_kernels(paged_attention, args, {"pages_per_compute_block": 2})
    assert [kernel.names[f"arg{n}"] for n in (3, 5, 6)] == ["lengths_ref", "buffer_index_ref", "init_flag_ref"]
    assert kernel.assumptions == ("arg5[0] == 0", "arg6[0] == 1")
    assert [kernel.names[key] for key in kernel.outputs] == ["o_ref", "m_ref", "l_ref"]
    assert kernel.shapes["arg7"] == (4, 16, 128)
    assert pickle.loads(pickle.dumps(kernel)) == kernel


def test_the_worst_case_of_paged_attention():
    from jax.experimental.pallas.ops.tpu.paged_attention import paged_attention

    pages = array(2, 256, 16, 128, dtype=jnp.bfloat16)
    args = array(4, 16, 128, dtype=jnp.bfloat16), pages, pages, array(4, dtype=jnp.int32), array(4, 32, dtype=jnp.int32)
    (kernel,) = bounds.from_jax(paged_attention, *args, pages_per_compute_block=4)
    traffic = kernel.assume("0 <= lengths_ref[i] <= 512", "0 <= page_indices_ref[i] <= 255").dma()
    sequences, heads, keys_and_values, row = 4, 2, 2, 128 * 2
    assert traffic.explicit.max == traffic.explicit.attained == sequences * heads * keys_and_values * 512 * row
    places = [site.python[0] for site in traffic.sites if site.source in ("k_pages_hbm_ref", "v_pages_hbm_ref")]
    assert places and all(linecache.getline(at.file, at.line).strip().endswith(".start()") for at in places)


def test_gmm():
    from jax.experimental.pallas.ops.tpu.megablox import gmm

    (kernel,) = bounds.from_jax(gmm, array(256, 128), array(2, 128, 128), array(2, dtype=jnp.int32))
    assert kernel.inputs["group_offset"] == (1,)
    assert "tpu.matmul" in kernel.text


def test_ragged_paged_attention():
    from jax.experimental.pallas.ops.tpu.ragged_paged_attention import ragged_paged_attention

    tables = [array(*shape, dtype=jnp.int32) for shape in [(4,), (4, 16), (5,), (1,)]]
    args = array(64, 8, 128), array(64, 16, 4, 128), *tables
    (kernel,) = extract_kernels(ragged_paged_attention, args, {"num_kv_pages_per_block": 2, "num_queries_per_block": 8})
    assert (kernel.names["arg5"], kernel.assumptions) == ("seq_buf_idx_ref", ("arg5[i] == 0",))
    assert {line[-8:] for line in python_lines(kernel, "tpu.enqueue_dma")} == {".start()"}


def thrice(x, out, semaphore):
    copy = pltpu.make_async_copy(x, out, semaphore)
    copy.start()  # first
    copy.wait()
    copy.start()  # second
    copy.wait()
    pltpu.sync_copy(x, out)


copy_thrice = pl.pallas_call(
    thrice,
    out_shape=TILE,
    in_specs=[ANY],
    out_specs=ANY,
    scratch_shapes=[pltpu.SemaphoreType.DMA],
    input_output_aliases={0: 0},
)


def test_equal_ops_and_library_ops_get_their_own_lines():
    lines = python_lines(only(copy_thrice, TILE), "tpu.enqueue_dma")
    assert lines == ["copy.start()  # first", "copy.start()  # second", "pltpu.sync_copy(x, out)"]


def test_names_through_partial_varargs_and_pytrees():
    def kernel(unused, kv, *rest, flag):
        rest[1][...] = kv["k"][...]

    call = pl.pallas_call(functools.partial(kernel, 1, flag=True), out_shape=TILE, grid=(1,))
    names = only(call, {"k": TILE, "v": [TILE]}, TILE).names
    assert names == {"arg1": "kv_k", "arg2": "kv_v_0", "arg3": "rest_0", "arg4": "rest_1"}


def test_shapes_and_aliases_with_a_dynamic_grid_and_squeezed_blocks():
    def call(steps, table, x, y):
        window = pl.BlockSpec((None, 8, 128), lambda i, j, table: (i, j, 0))
        spec = pltpu.PrefetchScalarGridSpec(1, (3, steps), [window, window], [window, window])
        return pl.pallas_call(lambda *refs: None, [x, y], grid_spec=spec, input_output_aliases={2: 1})(table, x, y)

    kernel = only(call, array(dtype=jnp.int32), array(2, dtype=jnp.int32), array(3, 20, 128), array(3, 24, 128))
    small, large = (3, 20, 128), (3, 24, 128)
    assert kernel.shapes == {"arg2": (2,), "arg3": small, "arg4": large, "arg5": small, "arg6": large}
    assert (kernel.outputs, kernel.aliases) == (("arg5", "arg6"), (("arg4", "arg6"),))


def with_custom_vjp(f):
    wrapped = jax.custom_vjp(f)
    wrapped.defvjp(lambda *args: (f(*args), None), lambda _, g: (g, None))
    return wrapped


def sharded(f, size=4):
    mesh = jax.sharding.AbstractMesh((size,), ("d",))
    return jax.shard_map(f, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False)


OPTIONS = {"xla_tpu_scoped_vmem_limit_kib": 4096}
WRAPPERS = {
    "jit": jax.jit,
    "jit with options": lambda f: jax.jit(jax.jit(f, compiler_options=OPTIONS), compiler_options=OPTIONS),
    "remat": jax.checkpoint,
    "custom_vjp": with_custom_vjp,
    "shard_map": sharded,
    "cond": lambda f: lambda x, n: lax.cond(x[0, 0] > 0, f, lambda x, n: x, x, n),
    "scan": lambda f: lambda x, n: lax.scan(lambda x, _: (f(x, n), None), x, length=3)[0],
    "while": lambda f: lambda x, n: lax.while_loop(lambda x: x[0, 0] > 0, lambda x: f(x, n), x),
    "platform": lambda f: lambda x, n: lax.platform_dependent(x, n, cpu=lambda x, n: f(x, n + 1), tpu=f),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_sees_through(wrapper):
    kernel = only(lambda x: WRAPPERS[wrapper](scaled)(x, jnp.full(1, 7)), TILE)
    assert (kernel.name, kernel.names["arg0"], kernel.assumptions) == ("scale", "factor", ("arg0[0] == 7",))
    assert any("in a loop" in note for note in kernel.notes) == (wrapper in ("scan", "while"))


def pipelined(x, out):
    block = pl.BlockSpec((8, 128), lambda i: (i, 0))
    pltpu.emit_pipeline(lambda x, out: None, grid=(1,), in_specs=[block], out_specs=[block])(x, out)


@pytest.mark.filterwarnings("ignore:pltpu.emit_pipeline without")
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("out_shape", [TILE, []], ids=["unused result", "no result"])
def test_dead_calls_are_found(wrapper, out_shape):
    def drops(x, n):
        pl.pallas_call(lambda *refs: None, out_shape, name="idle")(x)
        pl.pallas_call(pipelined, TILE, in_specs=[ANY], out_specs=ANY)(x)
        return x

    kernels = extract_kernels(lambda x: WRAPPERS[wrapper](drops)(x, 1), [TILE], {})
    assert [kernel.name for kernel in kernels] == ["idle", "pipelined"]


def test_dead_calls_are_found_beside_a_primitive_that_jax_expands():
    def drops(x):
        copy_thrice(x)
        return x

    saved = jax.config.jax_custom_vjp3
    jax.config.update("jax_custom_vjp3", True)
    try:
        assert only(jax.jit(with_custom_vjp(drops)), TILE).name == "thrice"
    finally:
        jax.config.update("jax_custom_vjp3", saved)


def test_compiler_options_on_the_function_itself():
    assert only(jax.jit(copy_thrice, compiler_options=OPTIONS), TILE).name == "thrice"


def primitive_for(fn):
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    primitive = Primitive("homemade")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(fn, multiple_results=False))
    return primitive.bind


def test_a_hidden_kernel_is_refused():
    with pytest.raises(InputError, match="`homemade` hides a kernel"):
        extract_kernels(lambda x: primitive_for(copy_thrice)(copy_thrice(x)), [TILE], {})
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=V5E)):
        exported = jax.export.export(jax.jit(copy_thrice), platforms=["tpu"])(TILE)
    with pytest.raises(InputError, match="`call_exported` hides a kernel"):
        extract_kernels(exported.call, [TILE], {})


def test_no_kernels_is_an_answer_only_if_nothing_can_hide_one():
    broken = primitive_for(lambda x: 1 // 0)
    with pytest.raises(InputError, match="`homemade` may hide one.*ZeroDivisionError"):
        extract_kernels(broken, [TILE], {})
    assert only(lambda x: copy_thrice(broken(x)), TILE).name == "thrice"
    assert extract_kernels(primitive_for(jnp.sin), [TILE], {}) == []
    assert extract_kernels(lambda x: jax.debug.print("{}", jnp.linalg.svd(x)), [TILE], {}) == []


def test_each_call_has_its_own_facts():
    layer = jax.jit(scaled)
    kernels = extract_kernels(lambda x: layer(layer(x, jnp.full(1, 2)), jnp.full(1, 3)), [TILE], {})
    assert [kernel.assumptions for kernel in kernels] == [("arg0[0] == 2",), ("arg0[0] == 3",)]
    assert extract_kernels(jnp.sin, [TILE], {}) == []


def test_interpret_and_debug_are_ignored(capsys):
    kernel = only(functools.partial(scaled, interpret=True, debug=True), TILE, array(1, dtype=jnp.int32))
    assert "arith.mulf" in kernel.text
    assert "Mosaic module" not in capsys.readouterr().out


def test_the_chip_is_known_inside_shard_map_and_no_trace_is_reused():
    @jax.jit
    def call(x):
        info = pltpu.get_tpu_info()
        return scaled(x, jnp.full(1, 10 * info.generation + info.num_cores))

    for tpu, cores, code in [("v5e", None, 51), ("v6e", None, 61), ("v5p", None, 52), ("v4", 2, 42), ("v4", None, 41)]:
        assert only(sharded(call), TILE, tpu=tpu, cores=cores).assumptions == (f"arg0[0] == {code}",)


@pytest.mark.parametrize("chip", CHIPS)
def test_every_chip_that_jax_knows(chip):
    mesh = jax.sharding.AbstractMesh(
        (), (), abstract_device=jax.sharding.AbstractDevice(CHIPS[chip].device_kind, 1, "tpu")
    )
    with jax.sharding.use_abstract_mesh(mesh):
        known = pltpu.is_tpu_device()
    if known:
        assert only(sharded(scaled), TILE, array(1, dtype=jnp.int32), tpu=chip).name == "scale"
    else:
        with pytest.raises(InputError, match=f"does not know the {chip}"):
            only(copy_thrice, TILE, tpu=chip)


def test_remote_dma():
    def kernel(x, out, sent, received):
        pltpu.async_remote_copy(x, out, sent, received, ((lax.axis_index("d") + 1) % 4,)).wait()

    call = pl.pallas_call(kernel, TILE, in_specs=[ANY], out_specs=ANY, scratch_shapes=[pltpu.SemaphoreType.DMA] * 2)
    assert "device_id(" in only(sharded(call), TILE).text


def one_core():
    make = getattr(pltpu, "TensorCoreMesh", None) or pltpu.create_tensorcore_mesh
    return make(axis_name="core", num_cores=1)


@pytest.mark.filterwarnings("ignore:.*core_map is deprecated")
def test_core_map():
    def call(x):
        ref = jax.new_ref(x)
        pl.core_map(one_core())(lambda: pltpu.sync_copy(ref.at[0], ref.at[1]))

    if not hasattr(pl, "core_map"):
        pytest.skip("this JAX has no core_map")
    assert only(call, array(4, 8, 128)).aliases == (("arg1", "arg2"),)


def test_kernels_on_refs():
    def call(x):
        mesh, ref, row = one_core(), jax.new_ref(x), jnp.int32(1) + 1

        @pl.kernel(out_type=TILE, mesh=mesh, scratch_types=[pltpu.SemaphoreType.DMA])
        def take(source, target, done):
            pltpu.async_copy(source.at[0], target, done).wait()

        @pl.kernel(out_type=TILE, mesh=mesh)
        def take_row(target):
            pltpu.sync_copy(ref.at[row], target)

        return take(ref), take_row()

    take, take_row = extract_kernels(call, [array(4, 8, 128)], {})
    assert take.names == {"arg1": "source", "arg2": "target", f"arg{2 + len(take.outputs)}": "done"}
    assert [re.sub(r"\d", "N", fact, count=1) for fact in take_row.assumptions] == ["argN[0] == 2"]


def test_a_function_for_each_kind_of_core_is_one_kernel():
    from jax.experimental.pallas import tpu_sc

    def on_vectors(out):
        pass

    def call():
        scalar = tpu_sc.ScalarSubcoreMesh(axis_name="core", num_cores=2)
        vector = tpu_sc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore", num_cores=2)
        return pl.kernel([on_vectors, lambda out: None], mesh=[vector, scalar], out_type=TILE)()

    (kernel,) = bounds.from_jax(call, tpu="v6e")
    assert [loop.trips.max for loop in kernel.loops][::2] == [2, 2]  # the cores of each mesh


@pytest.fixture
def untested_jax(monkeypatch):
    monkeypatch.setattr(installation, "TESTED_JAX", ("0.0.1",))
    loading._fault_on_known_kernel.cache_clear()
    yield
    loading._fault_on_known_kernel.cache_clear()


@pytest.mark.parametrize("sizes", [(), (2, 2)], ids=["no mesh", "the caller's mesh"])
def test_an_untested_jax_that_gives_the_known_answer_is_tried_once(untested_jax, sizes):
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh(sizes, ("x", "y")[: len(sizes)])):
        for _ in range(2):
            assert bounds.from_jax(copy_thrice, TILE)[0].dma().total.max == 3 * 4096
    assert loading._fault_on_known_kernel.cache_info()[:2] == (1, 1)


@pytest.mark.parametrize(
    ("part", "broken", "cause"),
    [
        (
            "jax_internals._user_line",
            lambda *_: jax.interpreters.mlir.ir.Location.unknown(),
            r"Python lines are set\(\)",
        ),
        ("caller_facts.CallerCode._state_constants", lambda *_: False, "assumptions are"),
        ("caller_facts._equalities", lambda *_: [], "assumptions are .*most bytes are"),
        ("calls._kernel", lambda *_: None, "it finds 0 kernels"),
        ("jax_internals.targeting", None, "it fails with TypeError"),
    ],
)
def test_an_untested_jax_that_gives_another_answer_is_refused(untested_jax, monkeypatch, part, broken, cause):
    monkeypatch.setattr(f"bounds.frontend.{part}", broken)
    with pytest.raises(InputError, match=rf"jax {jax.__version__} does not fit: on a built-in kernel.*{cause}"):
        bounds.from_jax(copy_thrice, TILE)


def test_failures_are_input_errors():
    with pytest.raises(InputError, match="tracing the function failed: TypeError"):
        extract_kernels(scaled, [TILE], {})
    with pytest.raises(InputError, match="expected a JAX function, not a str"):
        extract_kernels("scaled", [TILE], {})
    crooked = pl.pallas_call(lambda out: None, TILE, grid=(1,), out_specs=pl.BlockSpec((3, 5), lambda i: (0, 0)))
    with pytest.raises(InputError, match="does not lower for v5e"):
        extract_kernels(crooked, [], {})


def test_an_installed_libtpu_is_never_loaded(tmp_path):
    (tmp_path / "libtpu.py").write_text("def get_library_path(): return '/nonexistent/libtpu.so'\n")
    program = """
import os, jax
from jax._src import xla_bridge
from bounds.frontend import extract_kernels
xla_bridge.register_backend_factory("tpu", lambda: os._exit(7), priority=300)
seen = []
extract_kernels(lambda: seen.extend([jax.devices()[0].platform, os.environ["TPU_SKIP_MDS_QUERY"]]), (), {})
assert seen == ["cpu", "1"] and not jax.config.jax_platforms
print("traced", flush=True)
jax.devices()  # the user's own program still gets its TPU
"""
    environment = {key: value for key, value in os.environ.items() if key != "JAX_PLATFORMS"}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), str(EXAMPLES.parents[1])])
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("traced\n", 7), done.stderr


@pytest.mark.parametrize("dump", DUMPS)
def test_the_example_dumps_are_current(monkeypatch, dump):
    if dump.endswith("llo") and not installation.has_libtpu():
        pytest.skip("needs libtpu")
    monkeypatch.syspath_prepend(EXAMPLES)
    made = runpy.run_path(str(EXAMPLES / "regenerate.py"))["dump"](f"{dump}.mlir")
    stored = (EXAMPLES / f"{dump}.mlir").read_text()
    if len(set(re.findall(r"stable_mosaic\.version = \d+", made + stored))) > 1:
        pytest.skip("another generation of JAX wrote the example")
    assert made == stored
