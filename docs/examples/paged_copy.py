"""Copies the pages of four sequences out of a paged cache, and sums them: the memory side of paged attention."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

SEQUENCES = 4
PAGES_PER_SEQUENCE = 8
PAGE_ROWS = 64

ARGS = (
    jax.ShapeDtypeStruct((SEQUENCES,), jnp.int32),  # lengths, in rows
    jax.ShapeDtypeStruct((SEQUENCES, PAGES_PER_SEQUENCE), jnp.int32),  # page table
    jax.ShapeDtypeStruct((256, PAGE_ROWS, 128), jnp.float32),  # cache
)


def kernel(lengths, page_table, cache, out, page, semaphore):
    sequence = pl.program_id(0)
    out[...] = jnp.zeros_like(out)

    @pl.loop(0, pl.cdiv(lengths[sequence], PAGE_ROWS))
    def _(n):
        copy = pltpu.make_async_copy(cache.at[page_table[sequence, n]], page, semaphore)
        copy.start()
        copy.wait()
        out[...] += page[...].reshape(-1, 8, 128).sum(axis=0)


paged_copy = pl.pallas_call(
    kernel,
    out_shape=jax.ShapeDtypeStruct((SEQUENCES, 8, 128), jnp.float32),
    grid_spec=pltpu.PrefetchScalarGridSpec(
        num_scalar_prefetch=2,
        grid=(SEQUENCES,),
        in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
        out_specs=pl.BlockSpec((None, 8, 128), lambda sequence, *_: (sequence, 0, 0)),
        scratch_shapes=[pltpu.VMEM((PAGE_ROWS, 128), jnp.float32), pltpu.SemaphoreType.DMA],
    ),
    name="paged_copy",
)
