"""A kernel that uses what `from_jax` promises, to try on a JAX that has not been tested."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

TILE = jax.ShapeDtypeStruct((8, 128), jnp.float32)
ARGUMENTS = jax.ShapeDtypeStruct((1,), jnp.int32), jax.ShapeDtypeStruct((4, 8, 128), jnp.float32)
LIMIT = "0 <= arg1[0] <= 5"


def _copy_tiles(steps: Any, copies: Any, tiles: Any, out: Any, done: Any) -> None:
    def copy(n: Any) -> None:
        pltpu.async_copy(tiles.at[n], out, done).wait()

    pl.loop(0, copies[0])(copy)


def program(steps: Any, tiles: Any) -> None:
    """Calls the kernel inside a `shard_map`, a `scan` and a `custom_vjp`, and drops its result."""
    copies, anywhere = jnp.full(1, 3, jnp.int32), pl.BlockSpec(memory_space=pl.ANY)

    def call(steps: Any, copies: Any, tiles: Any) -> Any:
        spec = pltpu.PrefetchScalarGridSpec(2, (steps[0],), [anywhere], anywhere, [pltpu.SemaphoreType.DMA])
        return pl.pallas_call(_copy_tiles, TILE, grid_spec=spec)(steps, copies, tiles)

    mesh, whole = jax.sharding.get_abstract_mesh(), jax.sharding.PartitionSpec()
    if mesh.empty:  # or else the caller has set one, and no other is allowed
        mesh = jax.sharding.AbstractMesh((2,), ("chips",))
    sharded = jax.shard_map(call, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)

    def loop(steps: Any, copies: Any, tiles: Any) -> Any:
        jax.lax.scan(lambda *_: (None, sharded(steps, copies, tiles)), None, length=1)
        return tiles

    differentiable = jax.custom_vjp(loop)
    differentiable.defvjp(lambda *args: (loop(*args), None), lambda _, gradient: (None, None, gradient))
    differentiable(steps, copies, tiles)


# Under LIMIT, each of 5 grid steps copies 3 tiles.
ANSWER = {
    "assumptions": ("arg2[0] == 3", "grid[0] == arg1[0]"),
    "DMA sources": {"tiles"},
    "Python lines": {(__file__, _copy_tiles.__code__.co_firstlineno + 2)},
    "most bytes": 5 * 3 * 4096,
}
