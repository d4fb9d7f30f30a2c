"""Tables that DMAs bring from arrays in HBM, shards and mutable arrays, in terms of the function's arguments."""

import math
import random

import pytest

import bounds

jax = pytest.importorskip("jax", reason="needs the jax extra")
np = pytest.importorskip("numpy")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
plsc = pytest.importorskip("jax.experimental.pallas.tpu_sc")
jnp, Shape = jax.numpy, jax.ShapeDtypeStruct

TILE, TILES = 4096, 16
ANY, SMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)
ROWS, BUFFER = Shape((TILES, 8, 128), "float32"), pltpu.VMEM((8, 128), jnp.float32)


def copy_tiles(x, buffer, count):
    pl.loop(0, count)(lambda at: pltpu.sync_copy(x.at[at], buffer))


def counting(table, steps, cells, source, target, read):
    """Each step brings a part of the table into `cells`, and copies as many tiles as some of those say."""

    def kernel(array, x, out, counts, buffer):
        step = pl.program_id(0)
        pltpu.sync_copy(array.at[source(step, pl.ds)], counts.at[target(step, pl.ds)])
        for at in read(step):
            copy_tiles(x, buffer, counts[at].astype(jnp.int32))

    scratch = [pltpu.SMEM(cells, table.dtype), BUFFER]
    call = pl.pallas_call(kernel, ROWS, grid=(steps,), in_specs=[ANY, ANY], out_specs=ANY, scratch_shapes=scratch)
    return call(table, jnp.zeros(ROWS.shape))


def counted(table, steps, cells, source, target, read):
    """The same in NumPy: the bytes, and whether a copy leaves `x`."""
    counts, moved, most = np.zeros(cells, int), 0, 0
    for step in range(steps):
        part = table[source(step, lambda start, size: slice(start, start + size))]
        counts[target(step, lambda start, size: slice(start, start + size))] = part
        moved += part.size * 4 + sum(TILE * max(counts[at], 0) for at in read(step))
        most = max(most, *[counts[at] for at in read(step)])
    return moved, most > TILES


# The table's shape, and the other arguments of `counting`.
LAYOUTS = {
    "whole": ((4,), 1, (4,), lambda s, ds: ..., lambda s, ds: ..., lambda s: [0, 3]),
    "rows": ((3, 4), 3, (4,), lambda s, ds: 2 - s, lambda s, ds: ..., lambda s: [1, s]),
    "chunks": ((12,), 3, (4,), lambda s, ds: ds(4 * s, 4), lambda s, ds: ..., lambda s: [2]),
    "overlapping": ((6,), 3, (4,), lambda s, ds: ds(s, 4), lambda s, ds: ..., lambda s: [0, 2]),
    "into slots": ((3, 2), 3, (2, 2), lambda s, ds: s, lambda s, ds: s % 2, lambda s: [(s % 2, 1), (0, 0)]),
    "shifted": ((8,), 2, (6,), lambda s, ds: ds(3 * s + 1, 3), lambda s, ds: ds(2, 3), lambda s: [2, 4]),
    "columns": ((2, 6), 2, (2, 3), lambda s, ds: (..., ds(3 * s, 3)), lambda s, ds: ..., lambda s: [(1, 0), (0, 2)]),
    "planes": ((2, 3, 2), 3, (2, 2), lambda s, ds: (ds(0, 2), s), lambda s, ds: ..., lambda s: [(1, 0), (0, 1)]),
}
WRAPPERS = {
    "as it is": lambda t, shape: t.reshape(shape),
    "reversed": lambda t, shape: t[::-1].reshape(shape),
    "blocks": lambda t, shape: ((t + 1) // 2).reshape(shape),
    "running": lambda t, shape: (jnp.cumsum(t) // 4).reshape(shape),
    "clipped": lambda t, shape: jnp.clip(t, 1, TILES).reshape(shape),
    "constant": lambda t, shape: (jnp.arange(t.size) * 5 % 7).reshape(shape),
}


def compare_with_numpy(layout, wrapper, seed):
    chance, (shape, *layout), wrapper = random.Random(seed), LAYOUTS[layout], WRAPPERS[wrapper]
    size = math.prod(shape)
    (kernel,) = bounds.from_jax(lambda t: counting(wrapper(t, shape), *layout), Shape((size,), "int32"))

    def truth(t):
        return counted(np.asarray(wrapper(jnp.array(t), shape)), *layout)

    if (witness := kernel.check().in_bounds.witness) is not None:
        assert truth(kernel.arguments(witness)["t"])[1]
    highs = [chance.choice([3, 9, 9, 40]) if chance.random() < 0.3 else 2 + at % 5 for at in range(size)]
    kernel = kernel.assume(*[f"-1 <= t[{at}] <= {high}" for at, high in enumerate(highs)])
    bound, verdict = kernel.dma().explicit, kernel.check().in_bounds
    for t in (highs, *[[chance.randint(-1, high) for high in highs] for _ in range(3)]):
        run = kernel.run({"t": t})
        assert (run.explicit_bytes, bool(run.findings)) == truth(t)
        assert bound.min <= run.explicit_bytes <= bound.max
    assert verdict.status == ("refuted" if truth(highs)[1] else "proved")  # each wrapper is monotone
    assert not verdict.refuted or truth(kernel.arguments(verdict.witness)["t"])[1]
    assert bound.attained == truth(kernel.arguments(bound.witness)["t"])[0]
    assert bound.exact and bound.max == truth(highs)[0]


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_what_a_dma_brings_is_the_arguments_cells(seed, layout):
    for wrapper in random.Random(seed).sample(sorted(WRAPPERS), 2):
        compare_with_numpy(layout, wrapper, seed)


def whole(table):
    return counting(table, *LAYOUTS["whole"][1:])


def table(*shape, dtype="int32"):
    return Shape(shape, dtype)


def only(function, *arguments, **options):
    (kernel,) = bounds.from_jax(function, *arguments, **options)
    return kernel


def test_a_contract_is_on_the_array_and_checks_the_argument():
    contract = only(lambda lengths: whole(lengths), table(4)).contract()
    assert contract.assume == ("array[0] <= 16", "array[3] <= 16") and contract.in_bounds.proved
    assert contract.broken_by({"lengths": [16, 99, 0, 17]}) == ("array[3] <= 16",)


def test_an_assumption_on_what_arrives_makes_it_an_input():
    kernel = only(lambda t: whole(t * 2), table(4))
    bound = kernel.assume("0 <= counts_in[i] <= 3").dma().explicit
    assert bound.exact and bound.max == 16 + 6 * TILE
    assert kernel.run({"counts_in": [1, 0, 0, 0]}).explicit_bytes == 16 + TILE
    both = kernel.assume("0 <= t[i] <= 9", "counts_in[i] <= 3").dma().explicit
    assert both.attained == 16 + 4 * TILE <= both.max


def test_a_run_says_when_it_does_not_use_what_arrives():
    run = only(lambda t: whole(t), table(4)).assume("t[i] <= 3").run({"t": [1] * 4, "counts_in": [2] * 4})
    assert run.explicit_bytes == 16 + 2 * TILE and any("counts_in follows from" in note for note in run.notes)


@pytest.mark.parametrize(
    ("shape", "source"),
    [((4,), lambda s, ds: ds(1024 * s, 4)), ((4,), lambda s, ds: ds(4 * s, 4)), ((3, 4), lambda s, ds: s + 2)],
)
def test_what_lies_beyond_the_array_or_in_its_padding_is_anything(shape, source):
    layout = 2, (4,), source, lambda s, ds: ..., lambda s: [0]
    kernel = only(lambda t: counting(t, *layout), table(*shape)).assume("min(t) == 1", "max(t) == 1")
    assert kernel.check().in_bounds.refuted and kernel.dma().explicit.max > 1 << 30


def test_what_arrives_is_no_input_once_the_array_is_one():
    assert only(lambda t: whole(t), table(4)).assume("0 <= t[i] <= 9").prove("counts_in[0] <= 9").unknown


def test_no_arguments_are_given_for_data_that_is_not_known_to_follow_from_them():
    kernel = only(lambda t: whole(t * 2), table(4)).assume("0 <= counts_in[i] <= 17")
    with pytest.raises(bounds.InputError, match="gives counts_in itself"):
        kernel.arguments(kernel.check().in_bounds.witness)


def test_parts_that_overlap_still_give_a_witness():
    shape, *layout = LAYOUTS["overlapping"]
    kernel = only(lambda t: counting(t, *layout), table(*shape))
    assert counted(np.array(kernel.arguments(kernel.check().in_bounds.witness)["t"]), *layout)[1]
    both = kernel.run({"array": [1] * 6, "counts_in": [2] * 4})
    assert both.explicit_bytes == counted(np.ones(6, int), *layout)[0]


def test_unsigned_cells_keep_their_bits():
    kernel = only(lambda t: whole(t), table(4, dtype="uint32"))
    assert kernel.run({"t": [2**32 - 1, 0, 0, 2]}).explicit_bytes == 16 + 2 * TILE
    assert kernel.assume("t[i] >= 2147483648").dma().explicit.max == 16


def test_an_array_that_the_kernel_writes_is_not_its_argument():
    def kernel(array, x, same, counts, buffer):
        counts[0] = 9
        pltpu.sync_copy(counts, same)
        pltpu.sync_copy(array, counts)
        copy_tiles(x, buffer, counts[0])

    options = {"in_specs": [ANY, ANY], "out_specs": ANY, "input_output_aliases": {0: 0}}
    call = pl.pallas_call(kernel, table(1), scratch_shapes=[pltpu.SMEM((1,), jnp.int32), BUFFER], **options)
    assert only(lambda t, x: call(t, x), table(1), ROWS).assume("t[0] == 1").dma().explicit.max >= 9 * TILE


def on_a_core(array, x):
    def body(counts, buffer):
        pltpu.sync_copy(array, counts)
        copy_tiles(x, buffer, counts[0])

    mesh = (getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh)(axis_name="core", num_cores=1)
    pl.kernel(body, (), mesh=mesh, scratch_types=[pltpu.SMEM((1,), jnp.int32), BUFFER])()


def _stored(ref):
    ref[0] = 9


@pytest.mark.parametrize(
    ("before", "most"),
    [
        (lambda ref: None, 2),
        (lambda ref: jax.jit(lambda it: it[0])(ref), 2),
        (_stored, 2**31 - 1),
        (jax.jit(_stored), 2**31 - 1),
        (lambda ref: jax.lax.cond(ref[0] > 1, lambda: _stored(ref), lambda: None), 2**31 - 1),
        (lambda ref: jax.lax.fori_loop(0, 2, lambda *_: _stored(ref), None), 2**31 - 1),
    ],
)
def test_a_mutable_array_holds_the_argument_until_it_may_be_written(before, most):
    def function(t, x):
        before(array := jax.new_ref(t))
        on_a_core(array, jax.new_ref(x))

    assert only(function, table(1), ROWS).assume("0 <= t[0] <= 2").dma().explicit.max == 4 + most * TILE


def gather(x, indices):
    mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore")

    def body(rows, picks, out, own, buffer):
        mine = pl.ds((jax.lax.axis_index("core") * 16 + jax.lax.axis_index("subcore")) * 8, 8)
        pltpu.sync_copy(picks.at[mine], own)
        pltpu.sync_copy(rows.at[own], buffer)
        pltpu.sync_copy(buffer, out.at[mine])

    scratch = [pltpu.VMEM((8,), jnp.int32), BUFFER]
    return pl.kernel(body, Shape((512, 128), "float32"), mesh=mesh, scratch_types=scratch)(x, indices)


def test_the_indices_of_a_gather():
    rows = Shape((100, 128), "float32")
    kernel = only(gather, rows, table(512), tpu="v5p")
    assert kernel.contract().assume == ("0 <= picks[i] <= 99",)
    assert kernel.assume("0 <= indices[i] < 100").check().proved
    witness = (wide := kernel.assume("0 <= indices[i] <= 100")).check().in_bounds.witness
    assert max(wide.arguments(witness)["indices"]) == 100
    best = only(
        lambda x, scores: gather(x, jax.lax.top_k(scores, 8)[1].ravel()), rows, Shape((64, 100), "float32"), tpu="v5p"
    )
    assert best.check().proved


def test_a_contract_on_indices_that_pass_through_a_pipeline():
    def function(x, indices):
        def body(rows, picks, out):
            windows = [pl.BlockSpec((1, 128), lambda i: (0, i))], [pl.BlockSpec((128, 128), lambda i: (i, 0))]
            fetch = lambda own, block: pltpu.sync_copy(rows.at[own.at[0]], block)  # noqa: E731
            pltpu.emit_pipeline(fetch, grid=(4,), in_specs=windows[0], out_specs=windows[1])(picks, out)

        mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore", num_cores=1, num_subcores=1)
        return pl.kernel(body, Shape((512, 128), "float32"), mesh=mesh)(x, indices.reshape(1, -1))

    contract = only(function, Shape((100, 128), "float32"), table(512), tpu="v5p").contract()
    assert contract.assume == ("0 <= indices[i] <= 99",) and contract.in_bounds.proved


def prefetching(counts):
    def kernel(own, x, out, buffer):
        copy_tiles(x, buffer, own[(0,) * (len(counts.shape) - 1) + (1,)])

    call = pl.pallas_call(kernel, ROWS, in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=[BUFFER])
    return call(counts, jnp.zeros(ROWS.shape))


def sharded(function, spec, **axes):
    mesh = jax.sharding.AbstractMesh(tuple(axes.values()), tuple(axes), (jax.sharding.AxisType.Auto,) * len(axes))
    return lambda t: jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=jax.P(), check_vma=False)(t)


@pytest.mark.parametrize(
    ("spec", "first"),  # of each chip's shard, on a mesh of 2 by 3 in row-major order
    [
        (jax.P("a"), lambda a, b: (3 * a, 0)),
        (jax.P("b", "a"), lambda a, b: (2 * b, 6 * a)),
        (jax.P(None, ("a", "b")), lambda a, b: (0, 2 * (3 * a + b))),
        (jax.P(("b", "a")), lambda a, b: (2 * b + a, 0)),
    ],
)
def test_a_shard_is_the_chips_part_of_the_argument(spec, first):
    kernel = only(sharded(prefetching, spec, a=2, b=3), table(6, 12)).assume("0 <= t[i][j] <= 12 * i + j")
    for chip in range(6):
        row, column = first(*divmod(chip, 3))
        bound = kernel.assume(f"device_id == {chip}").dma().explicit
        assert bound.exact and bound.max == (12 * row + column + 1) * TILE
        assert kernel.arguments(bound.witness)["t"][row][column + 1] * TILE == bound.max


@pytest.mark.parametrize("function", [prefetching, lambda t: prefetching(jnp.cumsum(t)), whole])
def test_a_contract_on_shards_holds_for_every_chip(function):
    contract = only(sharded(lambda t: function(t + 1), jax.P("x"), x=2), table(8)).contract()
    assert contract.in_bounds.proved and "device_id" not in " ".join(contract.assume)
    assert contract.broken_by({"t": [0] * 4 + [50] * 4}) and not contract.broken_by({"t": [1] * 8})


def _without_names(array):
    def kernel(*refs):
        source, x, _, counts, buffer = refs
        pltpu.sync_copy(source, counts)
        copy_tiles(x, buffer, counts[0].astype(jnp.int32))

    mesh = (getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh)(axis_name="core", num_cores=1)
    scratch = [pltpu.SMEM(array.shape, array.dtype), BUFFER]
    return pl.kernel(kernel, ROWS, mesh=mesh, scratch_types=scratch)(array, jnp.zeros(ROWS.shape))


def _after_a_store(t):
    _stored(ref := jax.new_ref(t))
    return _without_names(ref)


@pytest.mark.parametrize(
    ("function", "stated", "real"),
    [
        (_after_a_store, "0 <= t[i] <= 2", 9),
        (sharded(_without_names, jax.P("x"), x=2), "0 <= t[i] <= i", 4),
        (lambda t: _without_names(t.astype("uint8")), "t[i] <= 3", 255),
    ],
)
def test_an_operand_with_other_cells_does_not_take_the_arguments_name(function, stated, real):
    assert only(function, table(8)).assume(stated).dma().explicit.max >= real * TILE


def test_an_operands_name_is_never_that_of_another_argument():
    kernel = only(lambda t, t_operand: _without_names(t.reshape(4)), table(2, 2), table(4))
    assert kernel.assume("0 <= t_operand[i] <= 2").check().in_bounds.refuted


def test_each_row_of_a_scan_has_the_range_of_the_argument():
    kernel = only(lambda t: jax.lax.map(whole, t), table(3, 4))
    assert kernel.assume("0 <= t[i][j] <= 14 + i").check().in_bounds.proved
    assert kernel.assume("0 <= t[i][j] <= 15 + i").check().in_bounds.unknown


@pytest.mark.parametrize(
    ("space", "stated", "balanced"),
    [
        (SMEM, "t[i] == 1", "proved"),
        (SMEM, "t[i] == (i == 2)", "refuted"),
        (ANY, "t[i] == 1", "proved"),
        (ANY, "t[i] == (i == 2)", "refuted"),
    ],
)
def test_chips_meet_by_their_own_shards(space, stated, balanced):
    def kernel(array, out, count, semaphore):
        if space is ANY:
            pltpu.sync_copy(array, count)
        own = count[0] if space is ANY else array[0]
        pl.semaphore_signal(semaphore, own, device_id={"x": (jax.lax.axis_index("x") + 1) % 4})
        pl.semaphore_wait(semaphore, own)

    scratch = [pltpu.SMEM((1,), jnp.int32), pltpu.SemaphoreType.REGULAR]
    call = pl.pallas_call(kernel, ROWS, in_specs=[space], out_specs=ANY, scratch_shapes=scratch)
    assert only(sharded(call, jax.P("x"), x=4), table(4)).assume(stated).check().balanced.status == balanced


@pytest.mark.parametrize("spec", [jax.P("a"), jax.P("b"), jax.P(("b", "a"))])
def test_each_chip_computes_its_own_table(spec):
    """A chip hangs unless its left neighbour's shard has the same sum as its own."""

    def kernel(sums, x, out, semaphore, buffer):
        right = {"b": (jax.lax.axis_index("b") + 1) % 2}
        pl.semaphore_signal(semaphore, sums[sums.shape[0] - 1], device_id=right)
        pl.semaphore_wait(semaphore, sums[sums.shape[0] - 1])
        copy_tiles(x, buffer, sums[1])

    scratch = [pltpu.SemaphoreType.REGULAR, BUFFER]
    call = pl.pallas_call(kernel, ROWS, in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=scratch)
    function = sharded(lambda t: call(jnp.cumsum(t), jnp.zeros(ROWS.shape)), spec, a=2, b=2)
    kernel = only(function, table(8)).assume("0 <= t[i] <= 3")
    starts = {jax.P("a"): [0, 0, 4, 4], jax.P("b"): [0, 4, 0, 4], jax.P(("b", "a")): [0, 4, 2, 6]}[spec]

    def hangs(t):
        sums = [sum(t[start : start + 8 // len({*starts})]) for start in starts]
        return sums[0] != sums[1] or sums[2] != sums[3]

    verdict = kernel.check().balanced
    assert verdict.refuted == (spec != jax.P("a")) and (not verdict.refuted or hangs(verdict.witness["t"]))
    for t in ([1, 2, 3, 0, 0, 3, 2, 1], [1, 2, 0, 0, 3, 0, 0, 0], [1, 2, 3, 1, 0, 0, 2, 2]):
        run = kernel.run({"t": t})
        assert bool(run.findings) == hangs(t)
        assert hangs(t) or [chip["explicit_bytes"] for chip in run.devices] == [
            sum(t[at : at + 2]) * TILE for at in starts
        ]
    worst = kernel.assume("t[i] == 3").dma().explicit
    assert kernel.run(worst.witness).explicit_bytes == worst.attained == 6 * TILE


def ring(counts, **options):
    """Each of two chips copies `own[1]` tiles, signals the other `own[0]` times, and waits for as many."""

    def kernel(own, x, out, semaphore, buffer):
        copy_tiles(x, buffer, own[1])
        pl.semaphore_signal(semaphore, own[0], device_id={"x": 1 - jax.lax.axis_index("x")})
        pl.semaphore_wait(semaphore, own[0])

    scratch = [pltpu.SemaphoreType.REGULAR, BUFFER]
    call = pl.pallas_call(kernel, ROWS, in_specs=[SMEM, ANY], out_specs=ANY, scratch_shapes=scratch, **options)
    return call(counts, jnp.zeros(ROWS.shape))


def test_a_whole_table_stays_through_the_steps_of_each_chip():
    kernel = only(sharded(lambda t: ring(t, grid=(2,)), jax.P("x"), x=2), table(4))
    run = kernel.run({"t": [1, 3, 1, 5]})
    assert [chip["explicit_bytes"] for chip in run.devices] == [6 * TILE, 10 * TILE] and not run.findings


def test_the_shards_of_a_witness_go_back_into_the_argument():
    kernel = only(sharded(ring, jax.P("x"), x=2), table(4)).assume("0 <= own[i] <= 3")
    t = kernel.arguments(kernel.check().balanced.witness)["t"]
    assert t[0] != t[2]
    assert kernel.arguments({"own": [[1, 2], [3, 0]]}) == {"t": [1, 2, 3, 0]}


def test_a_contract_on_a_shard_checks_the_whole_argument():
    contract = only(sharded(ring, jax.P("x"), x=2), table(4)).contract()
    assert contract.broken_by({"t": [1, 1, 1, 17]}) == contract.assume == ("own[1] <= 16",)
    assert contract.broken_by({"t": [1, 16, 17, 16]}) == ()


def test_one_chips_witness_meets_the_assumptions_on_the_others():
    def function(t):  # chip 1 has own[0] == t[0] + 2
        return ring(jnp.cumsum(t) * jnp.array([1, 5]) + jnp.array([2, 0]) * jax.lax.axis_index("x"))

    kernel = only(sharded(function, jax.P(), x=2), table(2)).assume("0 <= t[0] <= 1", "t[1] == 0", "own[0] <= 2")
    assert kernel.dma().explicit.attained == 0


def test_no_condition_is_given_that_some_chip_cannot_meet():
    function = sharded(lambda t: ring(jnp.cumsum(t + 8 * jax.lax.axis_index("x"))), jax.P(), x=2)
    contract = only(function, table(2)).assume("0 <= t[i] <= 1", "t[0] == 1").contract()
    assert contract.assume == () and contract.in_bounds.refuted


def test_a_saved_kernel_keeps_its_arrays(tmp_path):
    kernel = only(sharded(lambda t: whole(t + 1), jax.P("x"), x=2), table(8)).assume("0 <= t[i] <= i")
    kernel.save(path := tmp_path / "kernel.json")
    assert bounds.load(path).dma().explicit.max == kernel.dma().explicit.attained == 16 + (5 + 8) * TILE
