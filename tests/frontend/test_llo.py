"""`llo=True`, with a stand-in for libtpu that writes recorded output."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import bounds
from bounds.frontend import installation

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

LLO = (Path(__file__).parent / "recorded" / "libtpu-0.0.53.3.llo.mlir").read_text()  # of `repeat`, for a v6e
TILE = jax.ShapeDtypeStruct((8, 128), "float32")
ARGS = jax.ShapeDtypeStruct((), "int32"), TILE


def copy(tile, out, done):
    pltpu.async_copy(tile, out, done).wait()


def repeat(steps, tile):
    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    specs = {"in_specs": [anywhere], "out_specs": anywhere, "scratch_shapes": [pltpu.SemaphoreType.DMA]}
    return pl.pallas_call(copy, TILE, grid=(jax.numpy.minimum(steps, 8),), name="dynamic_grid", **specs)(tile)


@pytest.fixture
def libtpu(monkeypatch):
    """Each compilation writes the next of `dumps`, a map from file name to text, and is listed in `compiled`."""
    from bounds.frontend import function, jobs

    stand_in = SimpleNamespace(dumps=[], compiled=[], folder=None)

    def run_here(job, *arguments, environment):
        stand_in.folder = Path(environment["LIBTPU_INIT_ARGS"].split()[0].removeprefix("--xla_mosaic_dump_to="))
        return getattr(jobs, job)(*arguments)

    def compile_(lowered):
        stand_in.compiled.append(lowered.as_text())
        for name, text in stand_in.dumps.pop(0).items():
            (stand_in.folder / name).write_text(text)

    devices = SimpleNamespace(devices=jax.devices("cpu"))
    monkeypatch.setattr(installation, "has_libtpu", lambda: True)
    monkeypatch.setattr(function, "run_child", run_here)
    monkeypatch.setattr(jobs.topologies, "get_topology_desc", lambda *_: devices)
    monkeypatch.setattr(jax.stages.Lowered, "compile", compile_)
    return stand_in


def dump_of(name):
    return {f"17-0001-mosaic-dump-{name}-original.txt": "", f"17-0018-mosaic-dump-{name}-post-finalize-llo.txt": LLO}


@pytest.mark.parametrize("name", ["anonymous", "dynamic_grid"])
def test_the_llo_keeps_the_facts_of_the_function(libtpu, name):
    libtpu.dumps = [dump_of(name)]
    (kernel,) = bounds.from_jax(repeat, *ARGS, tpu="v6e", llo=True)
    traffic = kernel.dma()
    assert "llo.enqueue_dma" in kernel.text
    assert (traffic.total.max, traffic.sites[0].source) == (8 * 4096, "tile")
    (program,) = libtpu.compiled
    assert program.count("@tpu_custom_call") == 1


def test_no_kernel_gets_the_llo_of_an_earlier_one(libtpu):
    def both(steps, tile):
        pl.pallas_call(lambda out: None, TILE, name="second")()
        return repeat(steps, tile)

    libtpu.dumps = [dump_of("second"), {}]
    with pytest.raises(bounds.InputError, match="kernel dynamic_grid: libtpu wrote no dump"):
        bounds.from_jax(both, *ARGS, tpu="v6e", llo=True)


def test_a_sparsecore_dump_has_no_llo(libtpu):
    libtpu.dumps = [{f"17-0001-mosaic-dump-k{part}-original.txt": "" for part in ("", "-mosaic-module")}]
    with pytest.raises(bounds.InputError, match="only TensorCore kernels have any"):
        bounds.from_jax(repeat, *ARGS, tpu="v6e", llo=True)
