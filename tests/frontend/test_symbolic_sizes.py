"""Formulas in symbolic sizes, against the same kernels lowered with numbers."""

import pytest

import bounds

jax = pytest.importorskip("jax")
jnp, pl = jax.numpy, pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def matmul(m, n, k, bm, bn, bk):
    def body(a, b, out):
        out[...] += a[...] @ b[...]

    def multiply(a, b, bm, bn, bk):
        return pl.pallas_call(
            body,
            floats(m, n),
            grid=(pl.cdiv(m, bm), pl.cdiv(n, bn), pl.cdiv(k, bk)),
            in_specs=[pl.BlockSpec((bm, bk), lambda i, j, r: (i, r)), pl.BlockSpec((bk, bn), lambda i, j, r: (r, j))],
            out_specs=pl.BlockSpec((bm, bn), lambda i, j, r: (i, j)),
        )(a, b)

    return bounds.from_jax(multiply, floats(m, k), floats(k, n), bm, bn, bk)[0]


def causal_copies(length, block):
    def body(x, out, rows):
        pl.loop(0, pl.program_id(0) + 1)(lambda at: pltpu.sync_copy(x.at[pl.ds(at * block, block)], rows))

    def call(x, block):
        anywhere, scratch = pl.BlockSpec(memory_space=pl.ANY), [pltpu.VMEM((block, 128), jnp.float32)]
        options = {"in_specs": [anywhere], "out_specs": anywhere, "scratch_shapes": scratch}
        return pl.pallas_call(body, floats(8, 128), grid=(length // block,), **options)(x)

    return bounds.from_jax(call, floats(length, 128), block)[0]


NAMES = "m", "n", "k", "bm", "bn", "bk"


@pytest.fixture(scope="module")
def symbolic_matmul():
    return matmul(*jax.export.symbolic_shape(", ".join(NAMES)))


@pytest.mark.parametrize(
    "sizes", [(512, 384, 256, 128, 128, 128), (300, 700, 200, 64, 256, 128), (64, 128, 128, 8, 128, 128)], ids=str
)
def test_a_blocked_matmul_has_the_bytes_of_each_instance(symbolic_matmul, sizes):
    assert symbolic_matmul.formula()(**dict(zip(NAMES, sizes))) == matmul(*sizes).run({}).total_bytes


def test_its_formula_is_that_of_the_textbook(symbolic_matmul):
    formula = symbolic_matmul.assume("k > bk").formula()
    assert str(formula) == "4 * (k * n * cdiv(m, bm) + m * (n + k * cdiv(n, bn)))"
    assert str(formula.leading_term("m", "n", "k")) == "4*k*m*n*(bm + bn)/(bm*bn)"


def test_its_worst_case_over_ranges_of_sizes(symbolic_matmul):
    facts = "m <= 1024", "n <= 1024", "k <= 1024", "bm == 128", "bn == 256", "128 <= bk <= 512"
    total = symbolic_matmul.assume(*facts).dma().total
    assert (total.max, total.exact) == (4 * 1024 * 1024 * (8 + 1 + 4), True)


def test_explicit_copies_and_loops():
    kernel = causal_copies(*jax.export.symbolic_shape("length, block"))
    for length, block in ((64, 8), (100, 16), (8, 8)):
        assert kernel.formula()(length=length, block=block) == causal_copies(length, block).run({}).total_bytes


def test_safety_is_not_claimed(symbolic_matmul):
    assert symbolic_matmul.check(effort=0.1).in_bounds.unknown


def test_the_constraints_of_a_scope_are_assumed():
    kernel = causal_copies(*jax.export.symbolic_shape("length, block", constraints=["length <= 64", "block >= 8"]))
    assert kernel.loops[0].trips.max == 8
