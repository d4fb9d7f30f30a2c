"""`covers` on Pallas kernels, against JAX's interpreter with outputs that start as NaN, and against NumPy."""

import random
from itertools import product

import pytest

import bounds
from bounds.analysis.coverage import covers

jax = pytest.importorskip("jax")
np, jnp, pl = pytest.importorskip("numpy"), jax.numpy, pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

ANY = pl.BlockSpec(memory_space=pl.ANY)


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def kernel_of(body, shape, *inputs, **options):
    (kernel,) = bounds.from_jax(pl.pallas_call(body, out_shape=floats(*shape), **options), *inputs)
    return kernel


@pytest.fixture(params=["runs", "proofs"])
def method(request, monkeypatch):
    """Each must be right by itself, so for proofs no run may settle the question first."""
    if request.param == "proofs":
        monkeypatch.setattr(covers, "every_input", lambda *_: None)
        monkeypatch.setattr(covers._Question, "_shows", lambda *_: 0)
        monkeypatch.setattr(covers._Question, "_defeats", lambda *_: 0)
    return request.param


def storing(rows=slice(None), at=None):
    def body(out):
        @pl.when(True if at is None else pl.program_id(1) == at)
        def _():
            out[rows] = jnp.ones_like(out[rows])

    return body


def accumulating(first):
    def body(out):
        @pl.when(pl.program_id(1) == first)
        def _():
            out[...] = jnp.zeros(out.shape)

        out[...] += 1

    return body


def halves(second):
    def body(out):
        out[pl.ds(0, 4, 2), :] = jnp.ones((4, 128))
        out[pl.ds(second, 4, 2), :] = jnp.ones((4, 128))

    return body


def by_rows(i, k):
    return i, 0


WINDOWS = {
    "whole": (storing(), 32, (4, 2), by_rows, "proved"),
    "floored grid": (storing(), 33, (4, 2), by_rows, "refuted"),
    "edge block": (storing(), 33, (5, 2), by_rows, "proved"),
    "padding is no element": (storing(slice(0, 5)), 5, (1, 2), by_rows, "proved"),
    "one row short": (storing(slice(0, 5)), 6, (1, 2), by_rows, "refuted"),
    "on the last step": (storing(at=2), 32, (4, 3), by_rows, "proved"),
    "past the last step": (storing(at=3), 32, (4, 3), by_rows, "refuted"),
    "accumulator": (accumulating(0), 32, (4, 3), by_rows, "proved"),
    "accumulator never set": (accumulating(3), 32, (4, 3), by_rows, "unknown"),
    "odd and even rows": (halves(1), 16, (2, 1), by_rows, "proved"),
    "even rows twice": (halves(0), 16, (2, 1), by_rows, "refuted"),
    "every other block": (storing(), 32, (2, 1), lambda i, k: (2 * i, 0), "refuted"),
}


@pytest.mark.parametrize("case", WINDOWS)
def test_windows_against_the_interpreter(case, method):
    body, rows, grid, index_map, expected = WINDOWS[case]
    options = {"grid": grid, "out_specs": pl.BlockSpec((8, 128), index_map)}
    found = kernel_of(body, (rows, 128), **options).covers("out")
    assert found.status == ("unknown" if (method, expected) == ("proofs", "refuted") else expected)
    if method == "runs":
        interpret = pltpu.InterpretParams(uninitialized_memory="nan")
        left = np.isnan(pl.pallas_call(body, out_shape=floats(rows, 128), interpret=interpret, **options)())
        assert left.any() != found.proved
        assert not found.refuted or left[found.element]


def tiles(grid, place, size):
    def body(out, buffer, semaphore):
        row, column = place(pl.program_id(0), pl.program_id(1))
        copy = pltpu.make_async_copy(buffer, out.at[pl.ds(row, size[0]), pl.ds(column, size[1])], semaphore)
        copy.start()
        copy.wait()

    scratch = [pltpu.VMEM(size, jnp.float32), pltpu.SemaphoreType.DMA]
    return body, {"grid": grid, "out_specs": ANY, "scratch_shapes": scratch}


@pytest.mark.parametrize("seed", range(25))
def test_tiles_against_numpy(seed, method):
    choose = random.Random(seed)
    grid, size = (choose.randint(1, 4), choose.randint(1, 3)), (choose.randint(2, 9), choose.choice((64, 128)))
    steps = [side + choose.choice((0, 0, 0, -1, 1)) for side in size]
    shape = [(n - 1) * step + side + (choose.random() < 0.15) for n, step, side in zip(grid, steps, size)]
    written = np.zeros(shape, bool)
    for i, j in product(*map(range, grid)):
        written[i * steps[0] :, j * steps[1] :][: size[0], : size[1]] = True
    body, options = tiles(grid, lambda i, j: (i * steps[0], j * steps[1]), size)
    found = kernel_of(body, shape, **options).covers("out")
    assert found.proved == written.all()
    if method == "runs" and not found.proved:
        assert (found.status, found.element) == ("refuted", tuple(np.argwhere(~written)[0]))


def test_invariants_prove_grids_too_long_to_run(method):
    body, options = tiles((4096, 4096), lambda i, j: (i * 8, j * 128), (8, 128))
    assert kernel_of(body, (4096 * 8, 4096 * 128), **options).covers("out").proved
    window = pl.BlockSpec((8, 128), by_rows)
    assert kernel_of(accumulating(0), (4096 * 8, 128), grid=(4096, 4096), out_specs=window).covers("out").proved


@pytest.mark.parametrize(("steps", "rows"), [(1, 512), (0, 512), (1, 513)])
def test_a_dynamic_grid_must_have_steps(steps, rows):
    def call(count):
        window = pl.BlockSpec((8, 128), by_rows)
        return pl.pallas_call(accumulating(0), out_shape=floats(rows, 128), grid=(64, count), out_specs=window)()

    (kernel,) = bounds.from_jax(call, jax.ShapeDtypeStruct((), jnp.int32))
    found = kernel.assume(f"{steps} <= grid[1] <= 1000").covers("out")
    assert found.status == ("proved" if (steps, rows) == (1, 512) else "refuted")


def test_a_later_visit_that_writes_nothing_proves_nothing(method):
    window = pl.BlockSpec((8, 128), lambda i, k: (k % 2, 0))

    def body(out):
        @pl.when(pl.program_id(1) < 2)
        def _():
            out[...] = jnp.ones(out.shape)

    assert kernel_of(body, (16, 128), grid=(1, 2), out_specs=window).covers("out").proved
    assert kernel_of(body, (16, 128), grid=(1, 3), out_specs=window).covers("out").unknown


def test_a_masked_store_proves_nothing(method):
    def body(x, out):
        pltpu.store(out, x[...], mask=x[...] > 0)

    assert kernel_of(body, (8, 128), floats(8, 128)).covers("out").unknown


def test_padding_is_not_the_next_row(method):
    def body(out):
        out[0] = jnp.ones((2, 128))
        for row in (2, 3):  # in the padding of the first plane, and by flat position the second one
            out.at[0, row + pl.program_id(0)][...] = jnp.ones(128)

    assert not kernel_of(body, (2, 2, 128), grid=(1,)).covers("out").proved


def test_what_a_float_decides_refutes_nothing():
    def body(x, out):
        @pl.when(x[...].sum() > 0)
        def _():
            out[...] = x[...]

    found = kernel_of(body, (8, 128), floats(8, 128)).covers("out")
    assert (found.status, found.witness, found.element) == ("unknown", None, (0, 0))


def test_an_alias_is_noted():
    def body(x, out):
        pass

    options = {"in_specs": [ANY], "out_specs": ANY, "input_output_aliases": {0: 0}}
    found = kernel_of(body, (8, 128), floats(8, 128), **options).covers("out")
    assert found.refuted
    assert any("out is aliased to x" in note for note in found.notes)


def test_two_cores_share_the_blocks(method):
    parallel = pltpu.CompilerParams(dimension_semantics=("parallel", "arbitrary"))
    for rows in (40, 41):
        options = {"grid": (5, 2), "out_specs": pl.BlockSpec((8, 128), by_rows), "compiler_params": parallel}
        assert kernel_of(storing(), (rows, 128), **options).on(cores=2).covers("out").proved == (rows == 40)
