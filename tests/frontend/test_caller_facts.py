"""Assumptions drawn from the calling function, checked against JAX running that function."""

import os
import random

import pytest

import bounds
from bounds.frontend import extract_kernels

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
np = pytest.importorskip("numpy")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
jnp, lax = jax.numpy, jax.lax

PAIR = jax.ShapeDtypeStruct((2,), jnp.int32)
TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
EDGES = [-(2**31), -(2**31) + 1, -(2**30), -9, -8, -7, -1, 0, 1, 7, 8, 9, 300, 2**30, 2**31 - 8, 2**31 - 7, 2**31 - 1]


def launch(table, grid=(1,)):
    spec = pltpu.PrefetchScalarGridSpec(1, grid, [], pl.BlockSpec(memory_space=pl.ANY))
    return pl.pallas_call(lambda table, out: None, TILE, grid_spec=spec)(table)


def facts(fn, *args):
    (kernel,) = extract_kernels(fn, args, {})
    return kernel.assumptions


TABLE = np.array([[3, 1], [4, 1]], np.int32)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda n: jnp.zeros((2, 3), jnp.int32), ["arg1[i][j] == 0"]),
        (lambda n: jnp.zeros(100_000, jnp.int32) - 2, ["arg1[i] == -2"]),
        (lambda n: jnp.arange(9), ["arg1[i] == i"]),
        (lambda n: TABLE[0], ["arg1[0] == 3", "arg1[1] == 1"]),
        (lambda n: jnp.asarray(TABLE).T[:1] * 2, ["arg1[0][0] == 6", "arg1[0][1] == 8"]),
        (lambda n: jnp.cumsum(jnp.ones(2, jnp.int32)), ["arg1[0] == 1", "arg1[1] == 2"]),
        (lambda n: jnp.zeros(2, jnp.int32).at[1].set(5), ["arg1[0] == 0", "arg1[1] == 5"]),
        (lambda n: jnp.array([n[0], 4]), ["arg1[1] == 4"]),
        (lambda n: jnp.full(1, 2**31 - 1) + 1, ["arg1[0] == -2147483648"]),
        (lambda n: np.array([2**32 - 1], np.uint32), ["arg1[0] == 4294967295"]),
        (lambda n: jnp.ones(1, bool), ["arg1[0] == 1"]),
        (lambda n: np.arange(5000, dtype=np.int32) % 7, ["0 <= arg1[i] <= 6"]),
        (lambda n: jnp.ones(2), []),
        (lambda n: lax.div(jnp.ones(1, jnp.int32), 0), []),
        (lambda n: lax.empty((2,), jnp.int32), []),
        (lambda n: n, []),
    ],
)
def test_constants(make, expected):
    assert list(facts(lambda n: launch(make(n)), PAIR)) == expected


def test_example_arguments_stand_for_their_shapes():
    assert facts(launch, jnp.ones(2, jnp.int32)) == ()
    assert facts(launch, np.ones(2, np.int32)) == ()


def test_what_changes_between_calls_is_no_constant():
    zero = jnp.zeros(1, jnp.int32)

    def step(table, row=None):
        launch(table if row is None else row)
        return table + 1, None

    def mutated():
        ref = jax.new_ref(zero)
        ref[0] = 1
        launch(ref[...])

    assert facts(lambda: lax.scan(step, zero, length=2)) == ()
    first = bounds.from_jax(lambda: lax.scan(step, zero, TABLE))[0].value("arg1[0]")
    assert (first.min, first.max) == (1, 4)
    assert facts(lambda: lax.while_loop(lambda table: table[0] < 2, lambda table: step(table)[0], zero)) == ()
    assert facts(lambda n: launch(lax.cond(n[0] > 0, lambda: zero, lambda: zero + 1)), PAIR) == ("0 <= arg1[i] <= 1",)
    assert facts(mutated) == ()


def test_a_sharded_constant_has_the_range_of_all_its_shards():
    mesh = jax.sharding.AbstractMesh((2,), ("d",), (jax.sharding.AxisType.Auto,))
    split = jax.sharding.PartitionSpec("d")
    call = jax.shard_map(launch, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    assert facts(lambda: call(jnp.arange(2))) == ("0 <= arg1[i] <= 1",)
    assert facts(lambda: call(jnp.full(2, 3))) == ("arg1[0] == 3",)


def test_a_moving_window_has_the_constants_of_its_whole_array():
    def call(rows):
        window = pl.BlockSpec((rows, 128), lambda i: (i if rows == 8 else 0, 0), memory_space=pltpu.SMEM)
        return pl.pallas_call(lambda t, out: None, TILE, grid=(2,), in_specs=[window])(jnp.ones((16, 128), jnp.int32))

    assert facts(call, 8) == facts(call, 16) == ("arg1[i][j] == 1",)


def grid_facts(bound):
    return facts(lambda n: launch(n, (bound(n),)), PAIR)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        (lambda n: n[1], "grid[0] == arg1[1]"),
        (lambda n: n[0] // 8, "grid[0] == arg1[0] // 8"),
        (lambda n: pl.cdiv(n[0], 8), "not (-7 <= arg1[0] <= 2147483640) or grid[0] == cdiv(arg1[0], 8)"),
        (lambda n: (n[0] + 7) // 8, "not (arg1[0] <= 2147483640) or grid[0] == cdiv(arg1[0], 8)"),
        (lambda n: pl.cdiv(jnp.clip(n[0], 0, 99), 8), "grid[0] == cdiv(min(max(arg1[0], 0), 99), 8)"),
        (lambda n: n.max(), "grid[0] == max(arg1[0], arg1[1])"),
        (lambda n: jnp.int32(3) + 1, "grid[0] == 4"),
    ],
)
def test_links_read_as_written(bound, expected):
    assert grid_facts(bound)[0] == expected


def test_link_to_a_value_that_the_caller_packs():
    def call(n):
        count = jnp.sum(n > 0.5)
        return launch(jnp.array([0, count]), (count + 1,))

    assert facts(call, jax.ShapeDtypeStruct((3,), jnp.float32)) == (
        "arg1[0] == 0",
        "0 <= arg1[i] <= 3",
        "grid[0] == arg1[1] + 1",
    )


def test_without_a_link_the_range_remains():
    (kernel,) = extract_kernels(lambda n, m: launch(n, (jnp.minimum(m[0], 8),)), [PAIR, PAIR], {})
    assert kernel.assumptions == ("grid[0] <= 8",)
    assert kernel.computed == ("grid",)


STEPS = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: a + c,
    lambda a, b, c: a - c,
    lambda a, b, c: c - a,
    lambda a, b, c: a * -c,
    lambda a, b, c: -a,
    lambda a, b, c: abs(a),
    lambda a, b, c: a // c,
    lambda a, b, c: a % c,
    lambda a, b, c: lax.div(a, c),
    lambda a, b, c: lax.rem(a, c),
    lambda a, b, c: pl.cdiv(a, c),
    lambda a, b, c: jnp.minimum(a, b),
    lambda a, b, c: jnp.maximum(a, c),
    lambda a, b, c: jnp.where((a > c) | ~(b <= a), a, b),
    lambda a, b, c: a + (b != 0),
    lambda a, b, c: (a.astype(jnp.int8) + 100).astype(jnp.int32) + c,
    lambda a, b, c: (a.astype(jnp.uint32) - 3).astype(jnp.int32),
]


@pytest.mark.parametrize("seed", range(40))
def test_links_hold_and_fix_the_grid_on_every_input(seed):
    choose = random.Random(seed)
    program = [(choose.choice(STEPS), choose.choice([1, 3, 8, 2**30])) for _ in range(choose.randint(0, 2))]
    program.insert(choose.randint(0, len(program)), (STEPS[seed % len(STEPS)], 8))

    def bound(n):
        previous, value = n[1], n[0]
        for step, number in program:
            previous, value = value, step(value, previous, number)
        return value

    # Python is the independent reading of the language here; the text is our own.
    conditions = [compile(fact, "fact", "eval") for fact in grid_facts(bound)]
    functions = {"cdiv": lambda a, b: -(-a // b), "mod": lambda a, b: a % b}
    inputs = [(a, b) for a in EDGES for b in EDGES]
    for pair, true in zip(inputs, jax.jit(jax.vmap(bound))(np.array(inputs, np.int32)).tolist()):
        for grid in (true - 1, true, true + 1):
            allowed = all(eval(condition, {**functions, "arg1": pair, "grid": [grid]}) for condition in conditions)
            assert allowed == (grid == true), (pair, grid, grid_facts(bound))
