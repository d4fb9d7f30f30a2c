"""Safe Pallas kernels with DMAs in flight across iterations. Each builder gives a kernel with its contract."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import bounds

ANY, SMEM = pl.BlockSpec(memory_space=pl.ANY), pl.BlockSpec(memory_space=pltpu.SMEM)
DMA = pltpu.SemaphoreType.DMA
TILE = (8, 128)


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def integers(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def built(kernel, table, x, out, scratch, facts, grid=()):
    spec = pltpu.PrefetchScalarGridSpec(1, grid, [ANY], ANY, scratch)
    return bounds.from_jax(pl.pallas_call(kernel, out, grid_spec=spec), table, x)[0].assume(*facts)


def ring(depth=3, blocks=4096):
    """Reads a run-time number of blocks, `depth - 1` ahead."""

    def kernel(n, x, out, buffers, total, semaphores):
        def fetch(block):
            return pltpu.make_async_copy(x.at[block], buffers.at[block % depth], semaphores.at[block % depth])

        for block in range(depth - 1):
            pl.when(block < n[0])(fetch(block).start)

        @pl.loop(0, n[0])
        def _(block):
            pl.when(block + depth - 1 < n[0])(lambda: fetch(block + depth - 1).start())
            fetch(block).wait()
            total[...] += buffers[block % depth]

    scratch = [pltpu.VMEM((depth, *TILE), jnp.float32), pltpu.VMEM(TILE, jnp.float32), DMA((depth,))]
    return built(kernel, integers(1), floats(blocks, *TILE), floats(*TILE), scratch, [f"0 <= n[0] <= {blocks}"])


def ring_of_ragged_rows(depth=3, steps=512):
    """The same over the grid, where each step has a size of its own."""

    def kernel(rows, x, out, buffers, total, semaphores):
        def fetch(step):
            part, slot = pl.ds(0, pl.multiple_of(8 * rows[step], 8)), step % depth
            return pltpu.make_async_copy(x.at[step, part], buffers.at[slot, part], semaphores.at[slot])

        step = pl.program_id(0)

        @pl.when(step == 0)
        def _():
            for early in range(depth - 1):
                fetch(early).start()

        pl.when(step + depth - 1 < steps)(lambda: fetch(step + depth - 1).start())
        fetch(step).wait()
        total[...] += buffers[step % depth, :8]

    scratch = [pltpu.VMEM((depth, 64, 128), jnp.float32), pltpu.VMEM(TILE, jnp.float32), DMA((depth,))]
    facts = ["0 <= rows[i] <= 8"]
    return built(kernel, integers(steps), floats(steps, 64, 128), floats(*TILE), scratch, facts, (steps,))


def write_back(depth=2, blocks=4096, is_awaited=lambda block: True):
    """Each block that goes out is awaited a lap later, and the last ones at the end."""

    def kernel(n, x, out, buffers, semaphores):
        def send(block):
            return pltpu.make_async_copy(buffers.at[block % depth], out.at[block], semaphores.at[block % depth])

        @pl.loop(0, n[0])
        def _(block):
            pl.when((block >= depth) & is_awaited(block))(lambda: send(block - depth).wait())
            buffers[block % depth] = jnp.zeros(TILE, jnp.float32)
            send(block).start()

        pl.loop(jnp.maximum(n[0] - depth, 0), n[0])(lambda block: send(block).wait())

    scratch = [pltpu.VMEM((depth, *TILE), jnp.float32), DMA((depth,))]
    return built(kernel, integers(1), floats(*TILE), floats(blocks, *TILE), scratch, [f"0 <= n[0] <= {blocks}"])


def write_back_of_some_steps(steps=256):
    """Steps with no rows send nothing. SMEM remembers the slot, and what each slot still owes."""

    def kernel(rows, x, out, buffers, state, semaphores):
        def send(step, slot, count):
            part = pl.ds(0, pl.multiple_of(8 * count, 8))
            return pltpu.make_async_copy(buffers.at[slot, part], out.at[step, part], semaphores.at[slot])

        def settle(slot):
            pl.when(state[slot] > 0)(lambda: send(0, slot, state[slot]).wait())

        step = pl.program_id(0)

        @pl.when(step == 0)
        def _():
            state[0] = state[1] = state[2] = 0

        @pl.when(rows[step] > 0)
        def _():
            settle(slot := state[2])
            buffers[slot] = jnp.zeros((64, 128), jnp.float32)
            send(step, slot, rows[step]).start()
            state[slot], state[2] = rows[step], 1 - slot

        @pl.when(step == steps - 1)
        def _():
            settle(0)
            settle(1)

    scratch = [pltpu.VMEM((2, 64, 128), jnp.float32), pltpu.SMEM((3,), jnp.int32), DMA((2,))]
    facts = ["0 <= rows[i] <= 8"]
    return built(kernel, integers(steps), floats(*TILE), floats(steps, 64, 128), scratch, facts, (steps,))


def prefetch_across_sequences(sequences=128, longest=64):
    """The last block of a sequence fetches the first of the next that is not empty."""

    def kernel(lengths, x, out, buffers, total, state, semaphores):
        def fetch(sequence, block, slot):
            return pltpu.make_async_copy(x.at[sequence, block], buffers.at[slot], semaphores.at[slot])

        def next_from(first):
            def is_empty(at):
                return (at < sequences) & (lengths[jnp.minimum(at, sequences - 1)] == 0)

            return jax.lax.while_loop(is_empty, lambda at: at + 1, first)

        sequence = pl.program_id(0)

        @pl.when(sequence == 0)
        def _():
            state[0], first = 0, next_from(0)
            pl.when(first < sequences)(lambda: fetch(first, 0, 0).start())

        @pl.loop(0, lengths[sequence])
        def _(block):
            slot, is_last = state[0], block + 1 == lengths[sequence]
            following = jax.lax.cond(is_last, lambda: next_from(sequence + 1), lambda: sequence)
            pl.when(following < sequences)(lambda: fetch(following, jnp.where(is_last, 0, block + 1), 1 - slot).start())
            fetch(sequence, block, slot).wait()
            total[...] += buffers[slot]
            state[0] = 1 - slot

    scratch = [pltpu.VMEM((2, *TILE), jnp.float32), pltpu.VMEM(TILE, jnp.float32), pltpu.SMEM((1,), jnp.int32)]
    x, facts = floats(sequences, longest, *TILE), [f"0 <= lengths[i] <= {longest}"]
    return built(kernel, integers(sequences), x, floats(*TILE), [*scratch, DMA((2,))], facts, (sequences,))


def batched_wait(steps=256, pages=16):
    """A block's pages are started one by one, a step early, and awaited together."""

    def kernel(counts, x, out, buffers, total, semaphores):
        def start(step):
            @pl.loop(0, counts[step])
            def _(page):
                pltpu.make_async_copy(x.at[step, page], buffers.at[step % 2, page], semaphores.at[step % 2]).start()

        step = pl.program_id(0)
        pl.when(step == 0)(lambda: start(0))
        pl.when(step + 1 < steps)(lambda: start(step + 1))
        whole = buffers.at[step % 2, pl.ds(0, counts[step])]
        pltpu.make_async_copy(whole, whole, semaphores.at[step % 2]).wait()
        total[...] += buffers[step % 2, 0]

    scratch = [pltpu.VMEM((2, pages, *TILE), jnp.float32), pltpu.VMEM(TILE, jnp.float32), DMA((2,))]
    facts = [f"0 <= counts[i] <= {pages}"]
    return built(kernel, integers(steps), floats(steps, pages, *TILE), floats(*TILE), scratch, facts, (steps,))


def wait_split_by_size(steps=256, bits=4):
    """One copy of a run-time size is awaited in pieces whose sizes are powers of two."""

    def kernel(counts, x, out, buffers, total, semaphores):
        def fetch(step, count):
            part = pl.ds(0, count)
            return pltpu.make_async_copy(x.at[step, part], buffers.at[step % 2, part], semaphores.at[step % 2])

        step = pl.program_id(0)
        pl.when(step == 0)(lambda: fetch(0, counts[0]).start())
        pl.when(step + 1 < steps)(lambda: fetch(step + 1, counts[step + 1]).start())
        for bit in range(bits):
            pl.when(counts[step] & (1 << bit) != 0)(fetch(step, 1 << bit).wait)
        total[...] += buffers[step % 2, 0]

    scratch = [pltpu.VMEM((2, 1 << bits, *TILE), jnp.float32), pltpu.VMEM(TILE, jnp.float32), DMA((2,))]
    facts = [f"0 <= counts[i] < {1 << bits}"]
    return built(kernel, integers(steps), floats(steps, 1 << bits, *TILE), floats(*TILE), scratch, facts, (steps,))


def double(x, out):
    out[...] = 2 * x[...]


def emitted(buffers=3, lookahead=False, blocks=1024):
    """`emit_pipeline` over a run-time number of blocks."""

    def kernel(n, x, out):
        source = pl.BlockSpec(TILE, lambda i: (i, 0), pipeline_mode=pl.Buffered(buffers, use_lookahead=lookahead))
        target = pl.BlockSpec(TILE, lambda i: (i, 0))
        pltpu.emit_pipeline(double, grid=(n[0],), in_specs=[source], out_specs=target)(x, out)

    x = floats(8 * blocks, 128)
    return built(kernel, integers(1), x, x, [], [f"1 <= n[0] <= {blocks}"])


def emitted_by_table(buffers=3, lookahead=False, steps=128):
    """A block that the table names twice in a row is fetched once."""

    def kernel(pages, x, out):
        mode = pl.Buffered(buffers, use_lookahead=lookahead)
        source = pl.BlockSpec(TILE, lambda i: (pages[i], 0), pipeline_mode=mode)
        target = pl.BlockSpec(TILE, lambda i: (i, 0))
        pltpu.emit_pipeline(double, grid=(steps,), in_specs=[source], out_specs=target)(x, out)

    x = floats(8 * steps, 128)
    return built(kernel, integers(steps), x, x, [], [f"0 <= pages[i] < {steps}"])


def emitted_in_slices(buffers=3, lookahead=False, steps=128):
    """Slices of run-time sizes, between the offsets of a table."""

    def kernel(offsets, x, out):
        def rows(i):
            return pl.ds(pl.multiple_of(8 * offsets[i], 8), 8 * (offsets[i + 1] - offsets[i])), 0

        mode = pl.Buffered(buffers, use_lookahead=lookahead)
        source = pl.BlockSpec((pl.BoundedSlice(64), 128), rows, pipeline_mode=mode)
        target = pl.BlockSpec((pl.BoundedSlice(64), 128), rows)
        pltpu.emit_pipeline(double, grid=(steps,), in_specs=[source], out_specs=target)(x, out)

    x, facts = floats(64 * steps, 128), ["offsets[0] == 0", "0 < offsets[i + 1] - offsets[i] <= 8"]
    return built(kernel, integers(steps + 1), x, x, [], facts)


KERNELS = {
    "ring of 2": partial(ring, 2),
    "ring of 8": partial(ring, 8),
    "ring of ragged rows": partial(ring_of_ragged_rows, 4),
    "write-back": partial(write_back, 4),
    "write-back of some steps": write_back_of_some_steps,
    "prefetch across sequences": prefetch_across_sequences,
    "batched wait": batched_wait,
    "wait split by size": wait_split_by_size,
    "emit_pipeline": partial(emitted, 2),
    "emit_pipeline with lookahead": partial(emitted, 3, True),
    "emit_pipeline by a table": partial(emitted_by_table, 3),
    "emit_pipeline by a table, with lookahead": partial(emitted_by_table, 3, True),
    "emit_pipeline in slices, with lookahead": partial(emitted_in_slices, 3, True),
}
