"""Every use of the private parts of JAX's TPU interpreter: getting its jaxpr, and watching it run."""

import itertools
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
from jax._src.pallas import primitives
from jax._src.pallas.mosaic.interpret import interpret_pallas_call as interpreter
from jax._src.pallas.mosaic.interpret import race_detection_state, shared_memory, utils
from jax._src.state import discharge
from jax.experimental.pallas import tpu as pltpu
from oracle.evaluation import Blocked, host_call, on_each_core

_watch = None  # of the run in progress


class Finished(BaseException):
    """Carries a result out past the interpreter's own handlers."""


@contextmanager
def _replaced(*replacements):
    with ExitStack() as stack:
        for owner, name, value in replacements:
            stack.enter_context(mock.patch.object(owner, name, value, create=owner is race_detection_state))
        yield


def _stage_call(callback, shapes, *arguments, ordered=False):
    """Stands in for `io_callback`."""
    leaves, tree = jax.tree.flatten(arguments)
    traced = [at for at, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)]
    template = [None if at in traced else np.asarray(leaf) for at, leaf in enumerate(leaves)]
    several = isinstance(shapes, tuple)

    def function(*values):
        filled = template.copy()
        for at, value in zip(traced, values):
            filled[at] = value
        returned = callback(*tree.unflatten(filled))
        return returned if several else [returned]

    avals = tuple(jax.core.ShapedArray(each.shape, each.dtype) for each in (shapes if several else [shapes]))
    results = host_call.bind(*(leaves[at] for at in traced), function=function, results=avals)
    return results if several else results[0]


def _stage_cores(body, cores, token, **_):
    """Stands in for `thread_map`."""
    closed = jax.make_jaxpr(lambda core: body(core, np.int32(0)))(np.int32(0))
    on_each_core.bind(*closed.consts, body=closed, cores=cores)
    return token


def _stage_semaphore_read(*flat, args_tree):
    def read(number):
        return interpreter._get_shared_memory().sem[int(number)].read(_watch.evaluator.core)

    number = discharge.transform_array(*args_tree.unflatten(flat))
    return _stage_call(read, jax.ShapeDtypeStruct((), np.int32), number)


def _note_revisit(token, *arguments, check=interpreter._check_for_revisiting.__wrapped__):
    try:
        check(token, *arguments)
    except RuntimeError as error:
        if not str(error).startswith("Revisited"):
            raise
        _watch.race()
    return token


def interpreter_jaxpr(function, arguments, cores):
    """The interpreter's jaxpr for the one kernel of `function`, and the jaxpr of `function`."""

    def capture(*operands, real=interpreter.interpret_pallas_call, **params):
        avals = [jax.ShapeDtypeStruct(operand.shape, operand.dtype) for operand in operands]
        raise Finished(jax.make_jaxpr(lambda *operands: real(*operands, **params))(*avals))

    go_on = {"on_race": "warn"} if hasattr(pltpu.InterpretParams, "on_race") else {}
    params = pltpu.InterpretParams(detect_races=True, vector_clock_size=256, num_cores_or_threads=cores, **go_on)
    with (
        pltpu.force_tpu_interpret_mode(params),
        mock.patch.dict(interpreter._interpret_impls, {primitives.semaphore_read_p: _stage_semaphore_read}),
        _replaced(
            (interpreter, "interpret_pallas_call", capture),
            (interpreter, "callback", SimpleNamespace(io_callback=_stage_call)),
            (interpreter, "thread_map", _stage_cores),
            (interpreter, "_check_for_revisiting", _note_revisit),
            (interpreter, "_get_randomized_grid_coordinates", lambda grid, *_: [np.zeros(0)] * len(grid)),
        ),
    ):
        traced = jax.jit(function).trace(*arguments)
        try:
            traced.lower()
        except Finished as finished:
            return finished.args[0], traced.lojax.jaxpr
    raise AssertionError("the interpreter was not called")


@contextmanager
def watched(watch):
    """Reports one run of such a jaxpr to `watch`, and ends it with `Finished` when every core is done."""
    global _watch
    memory, semaphores = shared_memory.SharedMemory, shared_memory.Semaphore
    barriers, dma_numbers = itertools.count(), itertools.count()

    def barrier(self, device, real=memory.update_clocks_for_device_barrier):
        if next(barriers) == 0:
            self.dma_execution_mode = watch.dma_execution_mode
            return real(self, device)
        for semaphore in self.sem.values():  # a DMA that nothing waits for still happens
            for task in itertools.chain(*semaphore.tasks):
                task()
        raise Finished(bool(self.get_sempahores_with_nonzero_count(0)))

    def wait(self, value, core, *, real=semaphores.wait, **options):
        tasks = self.tasks[core]
        while self.read(core) < value and tasks:
            tasks.pop(watch.next_dma(len(tasks)))()
        if self.read(core) < value:
            raise Blocked
        if value:  # the real one fails on a semaphore that was never signalled
            real(self, value, core, **options)
        if options.get("has_tasks") and self.read(core):
            watch.bytes_left_by_wait()

    def write(self, real=interpreter.DMA.execute_write):
        size = 0 if self.data is None else self.data_size
        real(self)
        watch.moved(size)

    def to_range(transforms, real=utils.to_range):
        found = real(transforms)
        if any(getattr(each, "start", each) < 0 for each in found):  # NumPy would count from the end
            raise IndexError(f"Out-of-bounds index {found}")
        return found

    def stop_detecting(_message):  # one race is enough, and their messages are slow
        interpreter._get_shared_memory().detect_races = False

    def own_clock(self):  # random ones collide, which hides races
        return self.num_cores + next(dma_numbers) % (self.vector_clock_size - self.num_cores)

    _watch = watch
    try:
        with _replaced(
            (memory, "update_clocks_for_device_barrier", barrier),
            (memory, "get_random_virtual_device_id", own_clock),
            (semaphores, "wait", wait),
            (interpreter.DMA, "execute_write", write),
            (utils, "to_range", to_range),
            (race_detection_state, "print", stop_detecting),
            *((race_detection_state, name, SimpleNamespace(warning=stop_detecting)) for name in ("logger", "logging")),
            (race_detection_state, "source_info_util", SimpleNamespace(summarize=lambda _: "")),
        ):
            yield
    finally:
        if interpreter.races and interpreter.races.races_found:
            watch.race()
        pltpu.reset_tpu_interpret_mode_state()
