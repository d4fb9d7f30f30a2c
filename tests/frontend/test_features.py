"""Features of Pallas that JAX's interpreter cannot check. Each truth follows from JAX's docs, as the case says."""

import pytest

import bounds

jax = pytest.importorskip("jax")
jnp = pytest.importorskip("jax.numpy")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
plsc = pytest.importorskip("jax.experimental.pallas.tpu_sc")

ANY, SMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
TILE = pltpu.VMEM((8, 128), jnp.float32)
SUBCORES = 16


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def integers(*shape, dtype=jnp.int32):
    return jax.ShapeDtypeStruct(shape, dtype)


def only(function, *arguments, tpu="v6e"):
    (kernel,) = bounds.from_jax(function, *arguments, tpu=tpu)
    return kernel


def rows(index, buffers=2):
    return pl.BlockSpec((8, 128), lambda step: (index(step), 0), pipeline_mode=pl.Buffered(buffers))


@pytest.mark.parametrize(("buffers", "verdict"), [(2, "refuted"), (1, "proved")])
def test_only_a_second_buffer_lets_the_next_block_be_in_flight(buffers, verdict):
    def kernel(x, out):
        ahead = pl.program_id(0) + 1
        pl.when(ahead < 6)(lambda: pltpu.sync_copy(x, out.at[pl.ds(8 * ahead, 8)]))

    inputs = [rows(lambda step: step, buffers)]
    call = pl.pallas_call(
        kernel, floats(48, 128), grid=(6,), in_specs=inputs, out_specs=ANY, input_output_aliases={0: 0}
    )
    assert only(call, floats(48, 128)).check().race_free.status == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(0, "proved"), (1, "refuted"), (3, "proved"), (-1, "proved")])
def test_aliased_windows_race_where_a_fetch_meets_a_write_back(shift, verdict):
    def kernel(x, out):
        out[...] = x[...]

    specs = {"in_specs": [rows(lambda step: step + 1)], "out_specs": rows(lambda step: step + 1 + shift)}
    call = pl.pallas_call(kernel, floats(80, 128), grid=(5,), input_output_aliases={0: 0}, **specs)
    assert only(call, floats(80, 128)).check().race_free.status == verdict


@pytest.mark.parametrize(("steps", "verdict"), [(2, "unknown"), (3, "refuted")])
def test_a_dma_out_of_a_window_that_is_awaited_a_step_late(steps, verdict):
    """The third block is fetched into the first one's buffer, before the second step."""

    def kernel(x, out, semaphore):
        copy = pltpu.make_async_copy(x, out, semaphore)
        pl.when(pl.program_id(0) == 0)(copy.start)
        pl.when(pl.program_id(0) == 1)(copy.wait)

    inputs = [rows(lambda step: step)]
    call = pl.pallas_call(kernel, floats(8, 128), grid=(steps,), in_specs=inputs, out_specs=ANY, scratch_shapes=[DMA])
    assert only(call, floats(24, 128)).check().race_free.status == verdict


@pytest.mark.parametrize(("order", "verdict"), [(["t[i] <= t[i + 1]"], "proved"), ([], "refuted")])
def test_a_table_that_never_falls_revisits_no_output(order, verdict):
    def kernel(t, out):
        out[...] = jnp.zeros_like(out)

    output = pl.BlockSpec((8, 128), lambda step, t: (t[step], 0))
    spec = pltpu.PrefetchScalarGridSpec(num_scalar_prefetch=1, grid=(500,), out_specs=output)
    found = only(pl.pallas_call(kernel, floats(800, 128), grid_spec=spec), integers(500))
    assert found.assume("0 <= t[i] < 100", *order).check().race_free.status == verdict


def copies_by(count, *scratch, shape=(4,), spec=SMEM, grid=(), dtype=jnp.int32, caller=lambda t: t):
    def kernel(t, x, out, buffer, *rest):
        pl.loop(0, count(t, *rest))(lambda i: pltpu.sync_copy(x.at[i], buffer))

    call = pl.pallas_call(
        kernel, floats(8, 128), grid=grid, in_specs=[spec, ANY], out_specs=ANY, scratch_shapes=[TILE, *scratch]
    )
    return only(lambda t, x: call(caller(t), x), integers(*shape, dtype=dtype), floats(8, 8, 128))


def test_a_table_that_the_caller_computes_is_no_free_input():
    kernel = copies_by(lambda t: t[0], caller=lambda t: jnp.cumsum(jnp.clip(t, 0, 2)))
    assert kernel.check().in_bounds.proved
    by_floats = copies_by(lambda t: t[0], caller=lambda t: (t * 0.5).astype(jnp.int32))
    assert "the caller computes t" in by_floats.check(effort=0.2).in_bounds.reason
    assert by_floats.assume("0 <= t[i] <= 9").check().in_bounds.refuted
    assert copies_by(lambda t: t[0, 0], caller=lambda t: t.reshape(2, 2)).check().in_bounds.refuted


def test_a_table_of_booleans_holds_0_or_1():
    assert copies_by(lambda t: t[0].astype(jnp.int32), dtype=jnp.bool_).dma().explicit.max == 4096


def test_an_unsigned_table_reads_a_stored_witness_with_signed_cells():
    kernel = copies_by(lambda t: t[0].astype(jnp.int32), dtype=jnp.uint8)
    assert kernel.dma().explicit.max == 255 * 4096
    assert {kernel.run({"t": [cell, 0, 0, 0]}).explicit_bytes for cell in (200, -56)} == {200 * 4096}


def test_a_table_behind_a_window_is_its_whole_array():
    window = pl.BlockSpec((1, 1, 2), lambda step: (step, 0, 0), memory_space=pltpu.SMEM)
    kernel = copies_by(lambda t: t[0, 0, 1], shape=(3, 1, 2), spec=window, grid=(3,))
    assert kernel.run({"t": [[[9, 1]], [[9, 2]], [[9, 4]]]}).explicit_bytes == 7 * 4096
    assert kernel.run({"t": [[[9, 2]]]}).explicit_bytes == 6 * 4096
    limited = kernel.assume("0 <= t[i][j][k] <= 8", "t[0][0][1] <= 1")
    assert limited.dma().explicit.attained == limited.dma().explicit.max == 17 * 4096


def test_one_part_of_an_array_in_hbm_always_brings_the_same():
    def difference(t, first):
        pltpu.sync_copy(t, first)
        before = first[0]
        pltpu.sync_copy(t, first)
        return first[0] - before

    cells = pltpu.SMEM((4,), jnp.int32)
    assert copies_by(difference, cells, spec=ANY, grid=(3,)).dma().explicit.max == 3 * 2 * 16


def test_a_run_takes_an_array_in_hbm_row_by_row():
    def count(t, cells):
        pltpu.sync_copy(t.at[pl.program_id(0)], cells)
        return cells[1]

    kernel = copies_by(count, pltpu.SMEM((2,), jnp.int32), shape=(3, 2), spec=ANY, grid=(3,))
    run = kernel.run({"t": [[0, 1], [0, 9], [0, 3]]})
    assert (run.explicit_bytes, [finding.kind for finding in run.findings]) == (3 * 8 + 13 * 4096, ["in_bounds"])


@pytest.mark.parametrize(("cell", "verdict"), [(lambda step: step, "proved"), (lambda step: 0, "unknown")])
def test_a_float_test_is_the_same_only_on_the_same_cell(cell, verdict):
    def kernel(levels, x, out, semaphore):
        copy, step = pltpu.make_async_copy(x, out, semaphore), pl.program_id(0)
        pl.when(2 * levels[step] > 1)(copy.start)
        pl.when(2 * levels[cell(step)] > 1)(copy.wait)

    call = pl.pallas_call(kernel, floats(8, 128), grid=(3,), in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=[DMA])
    assert only(call, floats(3), floats(8, 128)).check().balanced.status == verdict


def two_cores():
    return (getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh)(axis_name="core", num_cores=2)


@pytest.mark.parametrize(("early", "verdict"), [(False, "proved"), (True, "refuted")])
def test_a_signal_orders_only_what_has_ended_before_it(early, verdict):
    def kernel(x, out, buffer, done, turn):
        write = pltpu.make_async_copy(buffer, out, done)

        @pl.when(jax.lax.axis_index("core") == 0)
        def _():
            write.start()
            steps = [write.wait, lambda: pl.semaphore_signal(turn, 1, device_id={"core": 1})]
            for step in steps[:: -1 if early else 1]:
                step()

        @pl.when(jax.lax.axis_index("core") == 1)
        def _():
            pl.semaphore_wait(turn, 1)
            pltpu.sync_copy(out, buffer)

    def function(x):
        return pl.kernel(kernel, out_type=floats(8, 128), mesh=two_cores(), scratch_types=[TILE, DMA, REGULAR])(x)

    safety = only(function, floats(8, 128), tpu="v5p").check()
    assert (safety.race_free.status, safety.balanced.status) == (verdict, "proved")


def subcore():
    return jax.lax.axis_index("subcore")


def on_subcores(kernel, *scratch, cores=1, **options):
    def function(x):
        names = {"core_axis_name": "core", "subcore_axis_name": "subcore"}
        mesh = plsc.VectorSubcoreMesh(**names, num_cores=cores, num_subcores=SUBCORES)
        params = pltpu.CompilerParams(needs_layout_passes=False, **options)
        return pl.kernel(kernel, out_type=x, mesh=mesh, scratch_types=scratch, compiler_params=params)(x)

    return only(function, integers(SUBCORES, 128))


@pytest.mark.parametrize(("barrier", "verdict"), [(True, "proved"), (False, "refuted")])
def test_subcores_pass_rows_through_the_shared_memory_of_their_own_core(barrier, verdict):
    def kernel(x, out, shared, row):
        pltpu.sync_copy(row, shared.at[subcore()])
        if barrier:
            plsc.subcore_barrier()
        pltpu.sync_copy(shared.at[(subcore() + 1) % SUBCORES], row)

    scratch = pltpu.VMEM_SHARED((SUBCORES, 128), jnp.int32), pltpu.VMEM((128,), jnp.int32)
    safety = on_subcores(kernel, *scratch, cores=2).check()
    assert (safety.race_free.status, safety.balanced.status) == (verdict, "proved")


@pytest.mark.parametrize(("barrier", "verdict"), [(True, "proved"), (False, "refuted")])
def test_a_counter_must_be_cleared_before_others_add_to_it(barrier, verdict):
    def kernel(x, out, counter):
        counter[0] = 0
        if barrier:
            plsc.subcore_barrier()
        plsc.fetch_and_add(counter.at[0], 1, subcore_id=0)

    assert on_subcores(kernel, pltpu.SMEM((1,), jnp.int32)).check().race_free.status == verdict


@pytest.mark.parametrize(("top", "verdict"), [(SUBCORES - 1, "proved"), (SUBCORES, "unknown")])
def test_a_gather_stays_inside_if_its_offsets_do(top, verdict):
    def kernel(x, out, offsets, found):
        offsets[...] = jnp.clip(offsets[...], 0, top)
        pltpu.sync_copy(x.at[offsets], found)

    scratch = pltpu.VMEM((8,), jnp.int32), pltpu.VMEM((8, 128), jnp.int32)
    assert on_subcores(kernel, *scratch).check().in_bounds.status == verdict


@pytest.mark.parametrize(("tensor_core_tiles", "verdict"), [(True, "proved"), (False, "refuted")])
def test_the_padding_of_a_subcore_depends_on_its_tiles(tensor_core_tiles, verdict):
    def kernel(x, out, words):
        pl.loop(0, 4)(lambda i: words.__setitem__(pl.ds(8 * i, 8), jnp.zeros(8, jnp.int32)))

    found = on_subcores(kernel, pltpu.VMEM((24,), jnp.int32), use_tc_tiling_on_sc=tensor_core_tiles)
    assert found.check().in_bounds.status == verdict
    assert bounds.loads(found.text).check().in_bounds.unknown  # the text does not say which tiles


def test_a_body_for_each_kind_of_core_is_one_kernel():
    def on_vectors(x, out, ready):
        pl.semaphore_wait(ready, 1)
        pl.when(subcore() > 0)(lambda: pltpu.sync_copy(out.at[0], out.at[subcore()]))

    def on_scalars(x, out, ready):
        pltpu.sync_copy(x.at[0], out.at[0])
        pl.loop(0, SUBCORES)(lambda target: pl.semaphore_signal(ready, 1, device_id={"subcore": target}))

    def function(x):
        vectors = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore", num_cores=1)
        meshes = [vectors, plsc.ScalarSubcoreMesh(axis_name="core", num_cores=1)]
        return pl.kernel([on_vectors, on_scalars], out_type=x, mesh=meshes, scratch_types=[REGULAR(()) @ vectors])(x)

    kernel = only(function, integers(SUBCORES, 128))
    assert kernel.check().proved
    assert kernel.dma().explicit.max == SUBCORES * 512
    assert [loop.trips.max for loop in kernel.loops if loop.kind != "grid"] == [SUBCORES]


@pytest.mark.parametrize(("source", "harmless"), [(lambda: 0, True), (subcore, False)])
def test_subcores_that_cannot_tell_themselves_apart_write_the_same(source, harmless):
    def kernel(x, out, row):
        pltpu.sync_copy(x.at[source()], row)
        pltpu.sync_copy(row, out.at[0])

    findings = on_subcores(kernel, pltpu.VMEM((128,), jnp.int32)).check().findings
    assert [(finding.kind, finding.harmless) for finding in findings] == [("race_free", harmless)]


def test_what_arrives_in_scoped_smem_can_be_assumed_as_the_advice_says():
    def count(t):
        def first(cells):
            pltpu.sync_copy(t, cells)
            return cells[0]

        return sum(pl.run_scoped(first, pltpu.SMEM((4,), jnp.int32)) for _ in range(2))

    kernel = copies_by(count, spec=ANY)
    advice = kernel.dma(effort=0.1).explicit.advice
    assert len(advice) == 1 and advice[0].endswith("t[0] <= 4")
    for stated in (advice, ["0 <= cells_2_in[0] + cells_in[0] <= 8"]):
        assert kernel.assume(*stated).dma().explicit.max == 2 * 16 + 8 * 4096


TWO = pytest.importorskip("numpy").array([2, 2], "int32")


@pytest.mark.parametrize(
    ("caller", "verdict"),
    [
        (lambda t, call: call(t), "refuted"),
        (lambda t, call: jax.lax.map(call, t.reshape(2, 2)), "refuted"),
        (lambda t, call: call(jnp.clip(t, 0, 8)), "proved"),
        (lambda t, call: jax.lax.cond(t[0] <= 8, call, lambda t: jnp.zeros((8, 128)), t), "unknown"),
        (lambda t, call: jax.lax.switch(1, [call, lambda t: jnp.zeros((8, 128))], t), "unknown"),
        (lambda t, call: call(jax.lax.dynamic_slice(TWO, t[:1].astype(jnp.uint32), (1,))), "proved"),
        (lambda t, call: call(jnp.concatenate([jnp.concatenate([TWO, t]), jnp.arange(5000)])), "proved"),
    ],
)
def test_only_what_the_caller_can_pass_refutes(caller, verdict):
    def kernel(t, x, out, buffer):
        pl.loop(0, t[0])(lambda i: pltpu.sync_copy(x.at[i], buffer))

    call = pl.pallas_call(kernel, floats(8, 128), in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=[TILE])
    found = only(lambda t, x: caller(t, lambda table: call(table, x)), integers(4), floats(8, 8, 128))
    assert found.check(effort=0.1).in_bounds.status == verdict


def test_a_grid_from_a_computed_table_is_no_free_input():
    def function(sizes, x):
        ends = jnp.cumsum(sizes)
        block = pl.BlockSpec((8, 128), lambda step, ends: (step, 0))
        spec = pltpu.PrefetchScalarGridSpec(num_scalar_prefetch=1, grid=(ends[3],), in_specs=[block], out_specs=block)
        return pl.pallas_call(lambda ends, x, out: None, x, grid_spec=spec)(ends, x)

    kernel = only(function, integers(4), floats(64, 128))
    assert kernel.assume("0 <= sizes[i] <= 2").check().in_bounds.proved
    assert kernel.assume("0 <= ends[i] <= 9").check().in_bounds.refuted


@pytest.mark.parametrize(("row", "exact"), [(lambda i, j: 2 * i + j, True), (lambda i, j: i + j, False)])
def test_rows_that_may_be_the_same_are_not_chosen_apart(row, exact):
    def count(t, cells):
        pltpu.sync_copy(t.at[row(pl.program_id(0), pl.program_id(1))], cells)
        return jnp.clip(cells[0], 0, 8)

    kernel = copies_by(count, pltpu.SMEM((2,), jnp.int32), shape=(4, 2), spec=ANY, grid=(2, 2))
    assert bounds.loads(kernel.text).dma().explicit.exact == exact
    bound = kernel.dma().explicit  # from JAX, such an array is followed as a whole
    t = kernel.arguments(bound.witness)["t"]
    assert bound.max == 4 * 8 + 4096 * sum(min(max(t[row(i, j)][0], 0), 8) for i in (0, 1) for j in (0, 1))


def test_an_array_that_a_window_writes_back_may_bring_something_new():
    def kernel(t, x, out, cells, buffer):
        out[...] = jnp.full((8, 128), 100)
        pl.when(pl.program_id(0) == 0)(lambda: cells.__setitem__((0, 0), 0))
        before = cells[0, 0]
        pltpu.sync_copy(t.at[:8], cells)
        pl.when(pl.program_id(0) > 0)(lambda: pltpu.sync_copy(x.at[cells[0, 0] - before], buffer))

    options = {"scratch_shapes": [pltpu.SMEM((8, 128), jnp.int32), TILE], "input_output_aliases": {0: 0}}
    output = rows(lambda step: step)
    call = pl.pallas_call(kernel, integers(32, 128), grid=(4,), in_specs=[ANY, ANY], out_specs=output, **options)
    assert not only(call, integers(32, 128), floats(8, 8, 128)).check(effort=0.1).in_bounds.proved


@pytest.mark.parametrize(("stride", "verdict"), [(8, "proved"), (0, "unknown")])
def test_the_trips_of_a_parallel_loop_must_keep_apart(stride, verdict):
    def kernel(x, out, words):
        @plsc.parallel_loop(0, 4)
        def _(i):
            words[pl.ds(stride * i, 8)] += 1

    assert on_subcores(kernel, pltpu.VMEM((32,), jnp.int32)).check().race_free.status == verdict


def test_a_shared_counter_is_at_most_what_all_subcores_add():
    def kernel(x, out, counter, row):
        counter[0] = 1
        plsc.subcore_barrier()

        @pl.when(subcore() % 4 == 0)
        def _():
            pl.loop(0, 3)(lambda _: (plsc.fetch_and_add(counter.at[0], 1, subcore_id=0), None)[1])

        plsc.subcore_barrier()
        pl.when(subcore() == 0)(lambda: pl.loop(0, counter[0])(lambda i: pltpu.sync_copy(x.at[i], row)))

    found = on_subcores(kernel, pltpu.SMEM((1,), jnp.int32), pltpu.VMEM((128,), jnp.int32))
    assert found.dma().explicit.max == (1 + 4 * 3) * 512
    assert found.check().proved
