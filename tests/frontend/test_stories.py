"""Stories of Pallas kernels in which the pipeline or another core has a part."""

import pytest

import bounds

jax = pytest.importorskip("jax")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

TILE = jax.ShapeDtypeStruct((8, 128), "float32")
TILES = jax.ShapeDtypeStruct((48, 128), "float32")


def on_two_cores(first, second):
    """Each is given the output, a buffer and a semaphore, and a function that signals the other core."""

    def kernel(x, out, buffer, turn):
        for core, body in enumerate((first, second)):

            @pl.when(jax.lax.axis_index("core") == core)
            def _(core=core, body=body):
                body(out, buffer, turn, lambda: pl.semaphore_signal(turn, 1, device_id={"core": 1 - core}))

    def function(x):
        make = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh
        scratch = [pltpu.VMEM(TILE.shape, TILE.dtype), pltpu.SemaphoreType.REGULAR]
        return pl.kernel(kernel, out_type=TILE, mesh=make(axis_name="core", num_cores=2), scratch_types=scratch)(x)

    return only_story(function, TILE, tpu="v5p")


def only_story(function, *arguments, tpu="v5e"):
    (kernel,) = bounds.from_jax(function, *arguments, tpu=tpu)
    (finding,) = kernel.check().findings
    return finding.story


def course(story, *keys):
    return [tuple(event[key] for key in keys) for event in story.events]


def test_two_cores_that_wait_for_each_other():
    def wait_then_signal(out, buffer, turn, signal):
        pl.semaphore_wait(turn, 1)
        signal()

    story = on_two_cores(wait_then_signal, wait_then_signal)
    assert course(story, "core", "action", "role", "semaphore") == [
        ("core 0", "wait", "blocks", "turn on core 0"),
        ("core 1", "wait", "blocks", "turn on core 1"),
        ("core 1", "signal", "unreached", "turn on core 0"),
    ]
    assert [story.account[key] for key in ("holds", "needed", "paid_in")] == [0, 1, []]


def test_a_signal_that_the_other_core_never_takes():
    story = on_two_cores(lambda *given: [given[3](), given[3]()], lambda *given: pl.semaphore_wait(given[2], 1))
    assert course(story, "core", "action", "role")[:2] == [
        ("core 0", "signal", None),
        ("core 0", "signal", "unawaited"),
    ]
    assert (story.account["semaphore"], story.account["holds"]) == ("turn on core 1", 1)


def test_a_signal_that_comes_before_the_write():
    def write(out, buffer, turn, signal):
        signal()
        pltpu.sync_copy(buffer, out)

    def read(out, buffer, turn, signal):
        pl.semaphore_wait(turn, 1)
        pltpu.sync_copy(out, buffer)

    story = on_two_cores(write, read)
    assert course(story, "core", "action", "role") == [
        ("core 0", "signal", None),
        ("core 0", "start", "first"),
        ("core 1", "wait", None),
        ("core 1", "start", "second"),
    ]
    assert (story.shared["text"], story.missing_wait) == ("out[:, :]", None)


def test_a_dma_into_the_block_that_the_pipeline_fetches():
    def kernel(x, out):
        pl.when(pl.program_id(0) == 2)(lambda: pltpu.sync_copy(x, out.at[pl.ds(24, 8)]))

    specs = {
        "in_specs": [pl.BlockSpec((8, 128), lambda step: (step, 0))],
        "out_specs": pl.BlockSpec(memory_space=pl.ANY),
    }
    story = only_story(pl.pallas_call(kernel, TILES, grid=(6,), input_output_aliases={0: 0}, **specs), TILES)
    assert course(story, "by", "role")[-2:] == [("pipeline", "first"), ("DMA", "second")]
    assert (story.shared["ranges"], story.missing_wait) == ([[24, 32], [0, 128]], None)


def test_a_step_that_comes_back_to_a_block():
    def kernel(out):
        out[...] = jax.numpy.zeros_like(out)

    blocks = pl.BlockSpec((8, 128), lambda step: (step % 2, 0))
    story = only_story(pl.pallas_call(kernel, TILES, grid=(3,), out_specs=blocks))
    assert [(event["role"], event["part"]["ranges"][0]) for event in story.events] == [
        ("first", [0, 1]),
        (None, [1, 2]),
        ("second", [0, 1]),
    ]
