"""Sums `count` blocks, fetching the next while it adds the current one. `racy` fetches into the wrong slot."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

ARGS = (
    jax.ShapeDtypeStruct((1,), jnp.int32),  # count
    jax.ShapeDtypeStruct((16, 8, 128), jnp.float32),  # blocks
)


def kernel(count, blocks, out, slots, semaphores, *, next_slot):
    def fetch(n, slot):
        return pltpu.make_async_copy(blocks.at[n], slots.at[slot], semaphores.at[n & 1])

    out[...] = jnp.zeros_like(out)

    @pl.when(count[0] > 0)
    def _():
        fetch(0, 0).start()

    @pl.loop(0, count[0])
    def _(n):
        slot = n & 1
        fetch(n, slot).wait()

        @pl.when(n + 1 < count[0])
        def _():
            fetch(n + 1, next_slot(slot)).start()

        out[...] += slots[slot]


def double_buffer(name, next_slot):
    return pl.pallas_call(
        functools.partial(kernel, next_slot=next_slot),
        out_shape=jax.ShapeDtypeStruct((8, 128), jnp.float32),
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec(memory_space=pl.ANY)],
        scratch_shapes=[pltpu.VMEM((2, 8, 128), jnp.float32), pltpu.SemaphoreType.DMA((2,))],
        name=name,
    )


racy = double_buffer("double_buffer_racy", next_slot=lambda slot: slot)  # the slot that is about to be read
fixed = double_buffer("double_buffer_fixed", next_slot=lambda slot: 1 - slot)
