"""What JAX's TPU interpreter sees when it runs a Pallas call."""

import random

from oracle import jax_hooks
from oracle.evaluation import SHORTCUTS, Deadlock, Evaluator

# The interpreter's two DMA modes. In `on_wait` it takes the newest DMA of a semaphore first; any order is legal.
EAGER, NEWEST_FIRST, OLDEST_FIRST = "eager", "newest first", "oldest first"


class Run:
    """One input under one schedule. Any other schedule than those named is the seed of a random one."""

    def __init__(self, schedule, evaluator):
        self.schedule, self.evaluator, self._chance = schedule, evaluator, random.Random(schedule)
        self.dma_execution_mode = "eager" if schedule == EAGER else "on_wait"
        self.faults = {}  # the verdict that it breaks -> what happened
        self.bytes, self.finished, self.split_a_dma = 0, False, False

    def next_dma(self, pending):
        return {NEWEST_FIRST: -1, OLDEST_FIRST: 0}.get(self.schedule, self._chance.randrange(pending))

    def race(self):
        self.faults["race_free"] = "race"

    def moved(self, size):
        self.bytes += size

    def bytes_left_by_wait(self):
        self.split_a_dma = self.schedule != EAGER


class Interpreter:
    def __init__(self, function, arguments, cores=1, shortcuts=SHORTCUTS):
        self.kernel, self.caller = jax_hooks.interpreter_jaxpr(function, arguments, cores)
        self.shortcuts = shortcuts

    def run(self, arguments, schedule=EAGER):
        """The run goes on past races, and stops at an access out of bounds or a deadlock."""
        run = Run(schedule, Evaluator(self.shortcuts, in_step=schedule == OLDEST_FIRST))
        try:
            with jax_hooks.watched(run):
                run.evaluator.run(self.caller, arguments, self.kernel)
        except jax_hooks.Finished as finished:
            run.finished = True
            if finished.args[0]:
                run.faults["balanced"] = "left-over semaphore"
        except Deadlock:
            run.faults["balanced"] = "deadlock"
        except (IndexError, ValueError) as error:
            if not str(error).startswith("Out-of-bounds"):
                raise
            run.faults["in_bounds"] = "out of bounds"
        return run
