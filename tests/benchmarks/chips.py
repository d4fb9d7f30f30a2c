"""The CPU time of `from_jax` and of `check` on ring collectives, as the number of chips grows.

    python tests/benchmarks/chips.py

Each case has a new process, and imports are not counted. It exits 1 if a case is not proved or misses its target.
"""

import math
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from frontend import collectives

CASES = [("all-gather", chips) for chips in (8, 16, 64, 256)] + [("all-reduce", chips) for chips in (8, 64)]
TARGETS = {("all-gather", 8): 10, ("all-gather", 64): 60}  # seconds


def cpu_seconds():
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def measured(name, chips):
    started = cpu_seconds()
    kernel = collectives.kernel(name, chips)
    lowered = cpu_seconds()
    is_proved = kernel.check().proved
    return lowered - started, cpu_seconds() - lowered, is_proved


def main():
    missed = False
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, chips in CASES:
            lowering, checking, is_proved = pool.submit(measured, name, chips).result()
            missed |= not is_proved or lowering + checking >= TARGETS.get((name, chips), math.inf)
            outcome = "proved" if is_proved else "NOT PROVED"
            print(f"{name} {chips:3} chips: from_jax {lowering:5.2f} s, check {checking:6.2f} s, {outcome}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
