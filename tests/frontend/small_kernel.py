"""The kernel behind recorded/. Run as a script, this records what the installed JAX makes of it."""

import contextlib
import re
from pathlib import Path

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

ARGS = jax.ShapeDtypeStruct((1,), "int32"), jax.ShapeDtypeStruct((4, 8, 128), "float32")


def gather(count, tiles, out, done):
    @pl.loop(0, count[0])
    def _(n):
        @pl.when(n > 0)
        def _():
            pltpu.async_copy(tiles.at[n], out.at[n], done).wait()  # later tiles

    pltpu.async_copy(tiles.at[0], out.at[0], done).wait()  # first tile


def lowered(debug=False):
    anywhere, scalars = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)
    call = pl.pallas_call(
        gather,
        ARGS[1],
        in_specs=[scalars, anywhere],
        out_specs=anywhere,
        scratch_shapes=[pltpu.SemaphoreType.DMA],
        input_output_aliases={1: 0},
        debug=debug,
    )
    device = jax.sharding.AbstractDevice("TPU v5 lite", 1, "tpu")
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
        twice = jax.jit(lambda count, tiles: call(count, tiles) if debug else call(count, call(count, tiles)))
        return twice.trace(*ARGS).lower(lowering_platforms=("tpu",)).as_text()


if __name__ == "__main__":
    from jax._src import tpu_custom_call

    tpu_custom_call._FWD_COMPAT_VERSION = None  # the newest serialization, which a machine with a TPU would write
    here = Path(__file__).absolute().parent
    jax.config.update("jax_hlo_source_file_canonicalization_regex", re.escape(f"{here}/"))
    (here / f"recorded/jax-{jax.__version__}.stablehlo.mlir").write_text(lowered())
    output = here / f"recorded/jax-{jax.__version__}.debug.txt"
    with output.open("w") as file, contextlib.redirect_stdout(file):
        lowered(debug=True)
    output.write_text(output.read_text().replace(f"{here}/", ""))
