"""The computation between a function's arguments and its kernel, checked against JAX running that function."""

import itertools
import os
import random

import pytest

import bounds
from bounds.engine.inputs.checking import FactCheck
from bounds.expr import Valuation

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
np = pytest.importorskip("numpy")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
jnp, lax = jax.numpy, jax.lax

FOUR = jax.ShapeDtypeStruct((4,), jnp.int32)
TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
IRREGULAR = np.array([pow(7, n, 41) for n in range(40)], np.int32)


def launch(table):
    spec = pltpu.PrefetchScalarGridSpec(1, (1,), [], pl.BlockSpec(memory_space=pl.ANY))
    return pl.pallas_call(lambda table, out: None, TILE, grid_spec=spec)(table)


def offsets(x):
    return jnp.concatenate([jnp.zeros(1, jnp.int32), jnp.cumsum(x)])


FOLLOWED = {
    "cumsum": offsets,
    "exclusive cumsum": lambda x: jnp.cumsum(x) - x,
    "reversed cumsum": lambda x: lax.cumsum(x, reverse=True),
    "cumsum of rows": lambda x: jnp.cumsum(x.reshape(2, 2), axis=0),
    "cumsum of blocks": lambda x: offsets(pl.cdiv(x, 2)),
    "cummax": lambda x: lax.cummax(x) - lax.cummin(x),
    "reductions": lambda x: jnp.stack([x.sum(), x.max(), x.min(), (x > 1).any(), (x > 1).all()]),
    "repeat": lambda x: jnp.repeat(jnp.arange(4), x, total_repeat_length=7),
    "repeat of values": lambda x: jnp.repeat(x, 2),
    "search left": lambda x: jnp.searchsorted(jnp.cumsum(abs(x)), jnp.arange(6)),
    "search right": lambda x: jnp.searchsorted(jnp.cumsum(abs(x)), jnp.arange(6) * 2, side="right"),
    "search in a constant": lambda x: jnp.searchsorted(jnp.array([0, 2, 2, 3]), x, method="compare_all"),
    "where": lambda x: jnp.where(x > jnp.arange(4), x // 3, -x % 3),
    "pad": lambda x: jnp.pad(x, (2, 1), constant_values=9),
    "pad inside": lambda x: lax.pad(x, x[0], [(-1, 2, 1)]),
    "pad with the edge": lambda x: jnp.pad(x, 2, mode="edge"),
    "roll": lambda x: jnp.roll(x, 1) - jnp.roll(x, x[0]),
    "difference": lambda x: jnp.diff(x, prepend=0),
    "gather": lambda x: x[x],
    "gather with a filler": lambda x: x.at[x].get(mode="fill", fill_value=-7),
    "gather of rows": lambda x: jnp.arange(6).reshape(3, 2)[x[:2]] + x[3],
    "gather along an axis": lambda x: jnp.take_along_axis(jnp.arange(6).reshape(2, 3), x.reshape(2, 2), 1, mode="clip"),
    "lookup": lambda x: jnp.asarray(IRREGULAR)[x * 7],
    "dynamic slice": lambda x: lax.dynamic_slice(offsets(x), (x[0],), (2,)),
    "dynamic update": lambda x: lax.dynamic_update_slice(jnp.arange(5), x[1:3], (x[0],)),
    "set": lambda x: x.at[2].set(8).at[x[0]].set(x[1]),
    "scatter add": lambda x: jnp.zeros(3, jnp.int32).at[x].add(x + 1),
    "scatter max": lambda x: jnp.ones(3, jnp.int32).at[x].max(x[::-1], mode="clip"),
    "scatter min of rows": lambda x: jnp.ones((3, 2), jnp.int32).at[x[:2]].min(x.reshape(2, 2)),
    "bincount": lambda x: jnp.bincount(x, length=3),
    "histogram": lambda x: jnp.histogram(x, bins=3, range=(0, 2))[0],
    "sort": lambda x: jnp.sort(x),
    "argsort": lambda x: jnp.argsort(x),
    "argsort of rows": lambda x: jnp.argsort(x.reshape(2, 2), axis=0, descending=True),
    "argmax": lambda x: jnp.stack([x.argmax(), x.argmin()]),
    "top": lambda x: jnp.concatenate(lax.top_k(x, 2)),
    "nonzero": lambda x: jnp.nonzero(x, size=3, fill_value=-1)[0],
    "bits": lambda x: (x << 1 ^ x >> 1 | 8) & ~x[0],
    "shifts": lambda x: lax.shift_right_logical(x, x + 28) + lax.shift_left(x, x[::-1]),
    "wrapping": lambda x: (x * 50).astype(jnp.int8) + jnp.cumsum(x * 2**30),
    "division": lambda x: lax.div(x, 2) + lax.rem(x, -3) + 9 // (x * x + 1) + x % x[0] + jnp.sign(x) ** 3,
    "tile": lambda x: jnp.tile(x[:2], 3) + jnp.concatenate(jnp.split(jnp.arange(6), 3)[::-1]),
    "transpose": lambda x: (x[:, None] * jnp.arange(3)).T,
    "cond": lambda x: lax.switch(x[0], [lambda: x, lambda: -x, lambda: x[::-1]]),
    "scan": lambda x: lax.scan(lambda total, each: (jnp.maximum(total + each, 0), total), 0, x)[1],
    "loop": lambda x: lax.fori_loop(0, 3, lambda at, t: t.at[at + 1].add(t[at]), x),
}


def kernel_of(compute, low, high):
    def function(x):
        return launch(compute(x).astype(jnp.int32).ravel())

    (kernel,) = bounds.from_jax(function, FOUR)
    return kernel.assume(f"{low} <= x[i] <= {high}")


def truths(compute, low, high):
    inputs = np.array(list(itertools.product(range(low, high + 1), repeat=4)), np.int32)
    return inputs.tolist(), np.asarray(jax.jit(lambda all: lax.map(compute, all))(inputs), int).reshape(len(inputs), -1)


def assert_follows(compute, low, high):
    """The table is JAX's on every input, no fact shuts a real table out, and each bound is true and attained."""
    kernel, (inputs, tables) = kernel_of(compute, low, high), truths(compute, low, high)
    legality = kernel._session.subject.legal.legality
    facts = [FactCheck(fact) for fact in legality.facts]
    for x, table in zip(inputs, tables.tolist()):
        values = Valuation({"grid": [1], "x": x, "arg1": table})
        assert legality.is_real(values) and all(holds(values) for holds in facts), (x, table)
    weights = [(1, -2, 3)[at % 3] for at in range(tables.shape[1])]
    bound = kernel.value(" + ".join(f"{weight} * table[{at}]" for at, weight in enumerate(weights)))
    values = (tables @ weights).tolist()
    assert bound.min <= min(values) and max(values) <= bound.max
    assert values[inputs.index(kernel.arguments(bound.witness)["x"])] == bound.attained
    return bound


@pytest.mark.parametrize("name", FOLLOWED)
def test_follows_exactly(name):
    bound = assert_follows(FOLLOWED[name], *random.Random(name).choice([(-2, 2), (0, 4), (-1, 3)]))
    assert bound.exact or name == "bits"  # the solver is told only some laws of `&`


@pytest.mark.parametrize("seed", range(8))
def test_chains(seed):
    choose = random.Random(seed)
    first, second = (FOLLOWED[choose.choice([name for name in FOLLOWED if name != "wrapping"])] for _ in range(2))
    assert_follows(lambda x: second(jnp.resize(first(x).astype(jnp.int32), 4)), *choose.choice([(-2, 2), (0, 4)]))


@pytest.mark.parametrize(
    ("compute", "open_on", "cause"),
    [
        (lambda x: jnp.searchsorted(x, jnp.arange(2)), [3, 0, 1, 2], "not sorted"),
        (lambda x: lax.div(x, x[::-1]), [0, 1, 1, 1], "divides by zero"),
        (lambda x: jnp.zeros(4, jnp.int32).at[x].set(jnp.arange(4)), [1, 1, 2, 3], "two values to one place"),
    ],
)
def test_what_xla_leaves_open_is_no_witness_and_no_proof(compute, open_on, cause):
    kernel = kernel_of(compute, 0, 3)
    with pytest.raises(bounds.InputError, match=cause):
        kernel.run({"x": open_on})
    found = np.asarray(compute(np.array(open_on, np.int32)))
    fixed = kernel.assume(*[f"x[{at}] == {value}" for at, value in enumerate(open_on)])
    assert fixed.prove(" and ".join(f"table[{at}] == {value}" for at, value in enumerate(found))).status == "unknown"


def test_floats_give_ranges_and_sums_but_no_witness():
    def route(scores):
        return launch(offsets(jnp.bincount(lax.top_k(scores, 2)[1].ravel(), length=4)))

    (kernel,) = bounds.from_jax(route, jax.ShapeDtypeStruct((16, 4), jnp.float32))
    assert kernel.prove("table[4] == 32 and table[1] <= table[2]").proved
    bound = kernel.value("table[1]")
    assert (bound.max, bound.witness) == (32, None) and "caller computes table" in bound.reason


def test_a_call_that_may_not_be_made_has_no_witness():
    def sometimes(x):
        return lax.cond(x[0] > 2, lambda: launch(-x), lambda: jnp.zeros(TILE.shape))

    (kernel,) = bounds.from_jax(sometimes, FOUR)
    bound = kernel.assume("0 <= x[i] <= 5").value("table[0]")
    assert (bound.max, bound.witness) == (0, None)


def test_empty_arrays_are_passed_over():
    assert_follows(lambda x: jnp.concatenate([x + 1, (x[:0, None] * x).sum(1), jnp.sort(x[:0]), x[x[:0]]]), 0, 1)


@pytest.mark.parametrize(
    ("dtype", "compute", "cell", "truth"),
    [
        ("uint64", lambda x: lax.dynamic_slice(jnp.arange(4), (x[0],), (1,)), 2**64 - 5, 3),
        ("uint64", lambda x: x.at[0].set(1).argmax(keepdims=True), 2**64 - 5, 1),
        ("int64", lambda x: jnp.searchsorted(x, x[:1], side="right"), 2**63 - 1, 4),
    ],
)
def test_the_largest_numbers_do_not_wrap_on_the_way(dtype, compute, cell, truth):
    with jax.enable_x64(True):
        assert compute(jnp.asarray(np.full(4, cell, dtype))).tolist() == [truth]
        (kernel,) = bounds.from_jax(lambda x: launch(compute(x).astype(jnp.int32)), jax.ShapeDtypeStruct((4,), dtype))
    bound = kernel.assume(f"x[i] == {cell}").value("table[0]")
    assert bound.min <= truth <= bound.max


def on_shards(x):
    mesh = jax.sharding.AbstractMesh((2,), ("chips",), (jax.sharding.AxisType.Auto,))
    split = jax.sharding.PartitionSpec("chips")
    return jax.shard_map(launch, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)(x.ravel())


@pytest.mark.parametrize(
    ("function", "shape"),
    [(lambda x: lax.map(launch, x), (2, 4)), (on_shards, (2, 4)), (lambda x: launch(x.T.ravel()), (2, 4100))],
)
def test_an_unknown_part_of_an_argument_is_free_only_while_the_argument_is(function, shape):
    (kernel,) = bounds.from_jax(function, jax.ShapeDtypeStruct(shape, jnp.int32))
    bound = kernel.assume("0 <= x[i][j] <= 3").value("table[0]")
    assert bound.max >= 3 and bound.attained in (None, 3)
    free = kernel.assume("0 <= table[i] <= 3")
    assert (bound := free.value("table[0]")).exact
    if function is on_shards:
        assert free.arguments(bound.witness)["x"] == [bound.witness["arg1"]] * 2
    else:
        with pytest.raises(bounds.InputError, match="no value of x is known"):
            free.arguments(bound.witness)


def test_a_slice_that_its_array_chooses_is_not_free():
    (kernel,) = bounds.from_jax(lambda x: launch(lax.dynamic_slice(x, (x[0],), (1,))), FOUR)
    bound = kernel.value("table[0]")
    x = jnp.array(kernel.arguments(bound.witness)["x"])
    assert lax.dynamic_slice(x, (x[0],), (1,)).item() == bound.attained


def test_no_witness_has_arguments_that_skip_the_call():
    def sometimes(x, n):
        return lax.cond(n[0] > 2, lambda: launch(x + 1), lambda: jnp.zeros(TILE.shape))

    kernel = bounds.from_jax(sometimes, FOUR, FOUR)[0].assume("0 <= x[i] <= 3")
    assert kernel.assume("n[0] == 0").value("table[0]").witness is None
    with pytest.raises(bounds.InputError, match="no value of n is known"):
        kernel.arguments(kernel.value("table[0]").witness)


def test_a_narrow_argument_keeps_its_sign():
    (kernel,) = bounds.from_jax(lambda x: launch((x < 0).astype(jnp.int32)), jax.ShapeDtypeStruct((4,), jnp.int8))
    assert kernel.assume("0 <= x[i] <= 200").value("x[0]").max == 127


def test_an_argument_without_a_letter_gets_a_name():
    (kernel,) = bounds.from_jax(lambda x, _: launch(x - _), FOUR, FOUR)
    assert kernel.assume("x[i] == 1", "argument_1[i] == 3").value("table[0]").attained == -2


def test_what_a_dma_brings_agrees_with_the_arguments():
    def body(table, source, out, tile):
        pltpu.sync_copy(source, tile)
        pl.when(tile[0] > table[0])(lambda: pltpu.sync_copy(source, tile))

    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    spec = pltpu.PrefetchScalarGridSpec(1, (1,), [anywhere], anywhere, [pltpu.SMEM((4,), jnp.int32)])
    call = pl.pallas_call(body, TILE, grid_spec=spec)
    (kernel,) = bounds.from_jax(lambda x: call(jnp.maximum(x, 0), x), FOUR)
    for each in (kernel, kernel.assume("0 <= x[i] <= 3")):
        assert each.dma().total.attained != 32
    (kernel,) = bounds.from_jax(lambda x, y: call(jnp.maximum(x, 0), y), FOUR, FOUR)
    assert kernel.assume("0 <= x[i] <= 3").dma().total.attained == 32
