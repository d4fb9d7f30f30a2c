"""Refs have their author's names, slices have Python lines, and a run works out its grid."""

import functools
import inspect
import os
import types

import pytest

import bounds
from bounds.errors import InputError

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
jnp = jax.numpy
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

TILE, ROWS = jax.ShapeDtypeStruct((8, 128), jnp.float32), jax.ShapeDtypeStruct((32, 128), jnp.float32)
COUNT = jax.ShapeDtypeStruct((1,), jnp.int32)
ANY, SMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)
BUFFER, DMA = pltpu.VMEM((8, 128), jnp.float32), pltpu.SemaphoreType.DMA


def only(fn, *args):
    (kernel,) = bounds.from_jax(fn, *args)
    return kernel


def called(body, *args, **options):
    return only(pl.pallas_call(body, TILE, in_specs=[ANY] * len(args), out_specs=ANY, **options), *args)


def copies(kernel):
    return {(site.source, site.target) for site in kernel.dma().sites if site.source != site.target}


def one_core():
    make = getattr(pltpu, "TensorCoreMesh", None) or pltpu.create_tensorcore_mesh
    return make(axis_name="core", num_cores=1)


def test_scoped_scratch_has_its_parameter_or_keyword_and_repeats_are_numbered():
    def body(x, out):
        def stage(tile, done):
            pltpu.async_copy(tile, out, done).wait()

        pl.run_scoped(stage, BUFFER, DMA)
        pl.run_scoped(stage, done=DMA, tile=BUFFER)
        pl.run_scoped(lambda **refs: pltpu.sync_copy(refs["spare"], out), spare=BUFFER)
        pl.run_scoped(lambda pair: pltpu.sync_copy(pair["k"], out), {"k": BUFFER})
        pl.run_scoped(lambda x: pltpu.sync_copy(x, out), BUFFER)

    assert copies(called(body, TILE)) == {(name, "out") for name in ("tile", "tile_2", "spare", "pair_k", "x_2")}


def test_a_finding_names_scoped_scratch():
    def body(x, out):
        def racy(tile, done):
            copy = pltpu.async_copy(x, tile, done)
            pltpu.sync_copy(tile, out)
            copy.wait()

        pl.run_scoped(racy, BUFFER, DMA)

    report = str(called(body, TILE).check())
    assert "reads a part of tile that" in report and "ref_names.py" not in report


@pytest.mark.parametrize("name", ["count_in", "%alloca_in"])
def test_delivered_scratch_has_both_names_and_the_released_key(name, tmp_path):
    def body(n, x, out):
        def repeat(count):
            pltpu.sync_copy(n, count)
            pl.loop(0, count[0])(lambda _: pltpu.sync_copy(x, out))

        pl.run_scoped(repeat, pltpu.SMEM((1,), jnp.int32))

    called(body, COUNT, TILE).save(tmp_path / "kernel.json")
    kernel = bounds.load(tmp_path / "kernel.json").assume(f"0 <= {name}[0] <= 3")
    total = kernel.dma().total
    assert total.max == 4 + 3 * 4096 and total.witness["%alloca_in"] == [3]
    assert kernel.run({name: [2]}).explicit_bytes == 4 + 2 * 4096
    assert kernel.slice(name.removesuffix("_in")).buffer == "count"


def test_a_mesh_kernel_that_closes_over_a_ref():
    def program(x, y):
        table = jax.new_ref(y)

        def body(source, result, tile):
            pltpu.sync_copy(source, tile)
            pltpu.sync_copy(table, result)

        return pl.kernel(body, TILE, mesh=one_core(), scratch_types=[BUFFER])(x)

    for _ in range(2):  # the second trace comes from JAX's cache
        kernel = only(program := jax.jit(program), TILE, TILE)
        assert copies(kernel) == {("source", "tile"), ("table", "result")}
        assert [kernel.slice(f"args_{n}").buffer for n in range(4)] == ["source", "table", "result", "tile"]


def test_scratch_by_keyword_is_not_mixed_up():
    def body(x, out, second, first):
        pltpu.sync_copy(x, first)
        pltpu.sync_copy(second, out)

    kernel = only(
        lambda x: pl.kernel(body, TILE, mesh=one_core(), scratch_types={"second": BUFFER, "first": BUFFER})(x), TILE
    )
    assert copies(kernel) == {("x", "first"), ("second", "out")}


def test_core_map_has_the_names_that_it_closes_over():
    def program(x, y):
        source, target = jax.new_ref(x), jax.new_ref(y)

        @pl.core_map(one_core(), scratch_shapes=[BUFFER])
        def _(tile):
            pltpu.sync_copy(source, tile)
            pltpu.sync_copy(tile, target)

    assert copies(only(program, TILE, TILE)) == {("source", "tile"), ("tile", "target")}


def test_starred_parameters_take_the_callers_names():
    def body(*args):
        pltpu.sync_copy(args[1], args[3])
        pl.loop(0, args[0][0])(lambda _: pltpu.sync_copy(args[3], args[2]))

    def program(weights, steps):
        call = pl.pallas_call(body, TILE, in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=[BUFFER])
        return jax.jit(call)(steps, weights["w"].reshape(8, 128))

    kernel = only(program, {"w": jax.ShapeDtypeStruct((1024,), jnp.float32)}, COUNT)
    assert copies(kernel) == {("weights_w", "scratch"), ("scratch", "out")}
    for name in ("steps", "args_0", "arg0"):
        total = kernel.assume(f"0 <= {name}[0] <= 2").dma().total
        assert total.max == 4 + 3 * 4096 and total.witness["arg0"] == [2]
        assert kernel.run({name: [1]}).explicit_bytes == 2 * 4096


def double(block, doubled):
    doubled[...] = 2 * block[...]


@pytest.mark.parametrize(
    ("step", "buffers"),
    [
        (double, ("block", "doubled")),
        (functools.partial(lambda _, a, b: double(a, b), 0), ("a", "b")),
        (lambda *refs: double(*refs), ("x_buffer", "out_buffer")),
    ],
)
def test_pipeline_buffers(step, buffers):
    def body(x, out):
        spec = pl.BlockSpec((8, 128), lambda i: (i, 0))
        pltpu.emit_pipeline(step, grid=(4,), in_specs=[spec], out_specs=[spec])(x, out)

    kernel = only(pl.pallas_call(body, ROWS, in_specs=[ANY], out_specs=ANY), ROWS)
    assert copies(kernel) == {("x", buffers[0]), (buffers[1], "out")}


def test_names_fall_back_if_jax_lacks_what_is_hooked(monkeypatch):
    from bounds.frontend import ref_names

    def body(*args):
        pl.run_scoped(lambda tile: pltpu.sync_copy(tile, args[1]), BUFFER)

    monkeypatch.setattr(ref_names, "sys", types.SimpleNamespace(modules={}))
    assert copies(called(body, TILE)) == {("%alloca", "args_1")}


def halves(x, out, rows):
    pltpu.sync_copy(x, rows.at[pl.ds(0, 8)])
    rows[8:16] = rows[0:8] + rows[16:24]
    pltpu.sync_copy(rows.at[pl.ds(8, 8)], out)


def place(offset):
    return f"rows@test_names.py:{inspect.getsourcelines(halves)[1] + offset}"


@pytest.fixture(scope="module")
def halved():
    return called(halves, TILE, scratch_shapes=[pltpu.VMEM((24, 128), jnp.float32)])


def test_slices_by_python_line(halved):
    firsts = {place(1): 0, place(2) + ":target": 8, place(2) + ":source#2": 16, place(2) + "#1": 0, place(3): 8}
    for name, first in firsts.items():
        assert {row for row, _ in halved.slice(name).elements()} == set(range(first, first + 8))
    assert halved.overlap(place(1), place(3)).never
    assert halved.overlap(place(2) + ":target", place(3)).status == "always"


@pytest.mark.parametrize("choice", ["", ":source", "#0", "#9"])
def test_the_error_lists_choices_that_work(halved, choice):
    with pytest.raises(InputError, match="write one of") as error:
        halved.slice(place(2) + choice)
    listed = [line.split()[0] for line in str(error.value).splitlines()[1:]]
    assert [halved.slice(name).elements()[0] for name in listed] == [(0, 0), (16, 0), (8, 0)]


def test_a_wrong_buffer_or_line(halved):
    with pytest.raises(InputError, match=f"it is on {place(1).removeprefix('rows@')}"):
        halved.slice(place(0))
    with pytest.raises(InputError, match="is not read or written on names.py"):
        halved.slice(place(1).replace("test_", ""))
    with pytest.raises(InputError, match=r"called rowz.*rows"):
        halved.slice(place(1).replace("rows", "rowz"))


def stepping(grid):
    def program(n, x):
        spec = pltpu.PrefetchScalarGridSpec(1, grid(n[0]), [ANY], ANY)
        return pl.pallas_call(lambda n, x, out: pltpu.sync_copy(x, out), TILE, grid_spec=spec)(n, x)

    return only(program, COUNT, TILE)


def test_a_run_works_out_the_callers_grid():
    kernel = stepping(lambda n: (2, tiles := pl.cdiv(n, 8), tiles + 1))
    for n, tiles in [(0, 0), (8, 1), (17, 3)]:
        assert kernel.run({"n": [n]}).explicit_bytes == 2 * tiles * (tiles + 1) * 4096
    with pytest.raises(InputError, match="breaks the assumption"):
        kernel.run({"n": [17], "grid": [2, 2, 3]})


@pytest.mark.parametrize(
    ("fact", "steps"),
    [("grid[0] == 3", 3), ("2 * grid[0] == n[0]", 3), ("n[0] == 1 or grid[0] == n[0] + 1", 7), ("grid[0] <= 9", 0)],
)
def test_a_run_works_out_an_assumed_grid(fact, steps):
    kernel = stepping(lambda n: (jnp.sin(n).astype(jnp.int32),))
    assert kernel.assume(fact).run({"n": [6]}).explicit_bytes == steps * 4096


def test_a_core_map_that_touches_no_ref():
    def program():
        pl.core_map(one_core())(lambda: None)
        pl.core_map(one_core(), scratch_shapes=[BUFFER, BUFFER])(lambda a, b: pltpu.sync_copy(a, b))

    assert [copies(kernel) for kernel in bounds.from_jax(program)] == [set(), {("a", "b")}]


def test_a_pinned_buffer():
    state = pytest.importorskip("jax._src.state.primitives")

    def program(x):
        pinned = state.pin(x)
        options = {"in_specs": [ANY], "out_specs": ANY, "scratch_shapes": [BUFFER], "input_output_aliases": {0: 0}}
        return state.unpin(pl.pallas_call(lambda x, _, tile: pltpu.sync_copy(x, tile), pinned, **options)(pinned))

    assert only(program, TILE).dma().total.max == 4096


def test_a_formula_is_still_called_by_the_name_that_an_argument_had():
    def body(*args):
        pl.loop(0, args[0][0])(lambda _: pltpu.sync_copy(args[1], args[2]))

    def function(steps, tile):
        return pl.pallas_call(body, TILE, in_specs=[SMEM, ANY], out_specs=ANY)(steps, tile)

    formula = only(function, COUNT, TILE).assume("0 <= steps[0] <= 9").formula("explicit")
    assert formula(steps=[3]) == formula(args_0=[3]) == 3 * 4096
