"""`memory` on JAX functions, and its table of capacities against JAX's own."""

from pathlib import Path

import pytest

import bounds
from bounds.model.chips import CHIPS

jax = pytest.importorskip("jax")
jnp, pl = jax.numpy, pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

BLOCK = 128 * 256 * 4


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def copy(x, out):
    out[...] = x[...]


def blocked(rows=512, block=128, limit=None, **window):
    def call(x, block):
        spec = pl.BlockSpec((block, 256), lambda i: (i, 0), **window)
        options = {
            "in_specs": [spec],
            "out_specs": spec,
            "compiler_params": pltpu.CompilerParams(vmem_limit_bytes=limit),
        }
        return pl.pallas_call(copy, floats(rows, 256), grid=(rows // block,), **options)(x)

    return bounds.from_jax(call, floats(rows, 256), block, tpu="v6e")[0]


def span(kernel):
    found = kernel.memory().spaces["vmem"].bytes
    return found.min, found.max


@pytest.mark.parametrize("chip", CHIPS.values(), ids=list(CHIPS))
def test_capacities_are_those_of_jax(chip):
    version = next((each for each in pltpu.ChipVersion if each.value == chip.name.removeprefix("tpu")), None)
    if version is None or chip.vmem is None:
        pytest.skip("one of the two does not know this chip's memory")
    info = pltpu.get_tpu_info_for_chip(version, 1)
    assert (chip.vmem, chip.smem) == (info.vmem_capacity_bytes, info.smem_capacity_bytes)
    assert chip.subcore_vmem == (info.sparse_core and info.sparse_core.vmem_capacity_bytes)


def test_windows_count_their_pipeline_buffers():
    assert span(blocked()) == (4 * BLOCK, 4 * BLOCK)
    assert span(blocked(pipeline_mode=pl.Buffered(1))) == (2 * BLOCK, 2 * BLOCK)
    (whole,) = bounds.from_jax(pl.pallas_call(copy, floats(128, 256)), floats(128, 256))
    assert span(whole) == (2 * BLOCK, 2 * BLOCK)


def test_a_window_that_never_moves_may_need_no_second_buffer():
    first, each = pl.BlockSpec((128, 256), lambda i: (0, 0)), pl.BlockSpec((128, 256), lambda i: (i, 0))
    call = pl.pallas_call(copy, floats(512, 256), grid=(4,), in_specs=[first], out_specs=each)
    assert span(bounds.from_jax(call, floats(512, 256))[0]) == (3 * BLOCK, 4 * BLOCK)
    assert span(blocked(rows=128)) == (2 * BLOCK, 2 * BLOCK)


def test_a_sparse_core_has_its_own_capacity():
    sparse = pytest.importorskip("jax.experimental.pallas.tpu_sc")

    def call(x):
        mesh = sparse.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore")

        def body(x, out):
            pl.run_scoped(lambda rows: pltpu.sync_copy(x, rows), pltpu.VMEM(x.shape, x.dtype))

        return pl.kernel(body, floats(8), mesh=mesh)(x)

    verdicts = [bounds.from_jax(call, floats(1 << 17), tpu=tpu)[0].memory().fits for tpu in ("v5p", "v6e")]
    assert verdicts == ["proved", "refuted"]


@pytest.mark.parametrize(("limit", "fits"), [(4 * BLOCK, "proved"), (4 * BLOCK - 1, "refuted")])
def test_the_kernels_own_limit(limit, fits):
    found = blocked(limit=limit).memory()
    assert (found.spaces["vmem"].limit, found.spaces["vmem"].capacity, found.fits) == (limit, 128 << 20, fits)


def test_emit_pipeline_counts_its_buffers_once_for_pipelines_in_turn():
    def body(x, out):
        fetched = pl.BlockSpec((128, 256), lambda i: (i, 0), pipeline_mode=pl.Buffered(3))
        written = pl.BlockSpec((128, 256), lambda i: (i, 0))
        for _ in range(2):
            pltpu.emit_pipeline(copy, grid=(4,), in_specs=[fetched], out_specs=[written])(x, out)

    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    call = pl.pallas_call(body, floats(512, 256), in_specs=[anywhere], out_specs=anywhere)
    assert span(bounds.from_jax(call, floats(512, 256), tpu="v6e")[0]) == (5 * BLOCK, 5 * BLOCK)


def test_symbolic_sizes_hold_each_instance():
    found = blocked(*jax.export.symbolic_shape("rows, block")).assume("8 <= block <= 128").memory().spaces["vmem"].bytes
    assert (found.min, found.max) == (2 * 8 * 256 * 4, 4 * BLOCK)
    for block in (8, 64, 128):
        assert found.upper_formula(block=block) == span(blocked(block=block))[1]


def test_the_limit_in_stablehlo():
    recorded = (Path(__file__).parent / "recorded" / "jax-0.10.2.stablehlo.mlir").read_text()

    def with_size(size):
        config = f'{{"scoped_memory_configs": [{{"memory_space": "1", "size": {size}}}], "custom_call_config"'
        return bounds.loads(
            recorded.replace(r"{\22custom_call_config\22", config.replace('"', r"\22")), func="gather#1"
        )

    assert with_size('"4096"').memory().spaces["vmem"].limit == 4096
    with pytest.raises(bounds.InputError, match="scoped_memory_configs"):
        with_size("[]")
