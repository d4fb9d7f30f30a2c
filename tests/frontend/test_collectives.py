"""Ring collectives and their mutants on several chips, against a search of all schedules."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from frontend.schedules import BARRIER, Access, Copy, Signal, Wait, violated

collectives = pytest.importorskip("frontend.collectives")

VERDICTS = ("in_bounds", "race_free", "balanced")
BARRIER_MUTANTS = [
    "barrier",  # the default one takes its place
    "second barrier",
    "barrier left",
    "barrier right",
    "first barrier wait",
    "first barrier left signal",
    "second barrier wait",
    "second barrier right signal",
]


def combined(*choices):
    return [" ".join(words) for words in itertools.product(*choices)]


DMA_WAITS = ["departure wait", "arrival wait"]
MUTANTS = {
    "permute": DMA_WAITS,
    "all-gather": ["own wait", *combined(["relay"], DMA_WAITS)],
    "all-reduce": [
        *BARRIER_MUTANTS,
        *["capacity", "capacity signal", "capacity wait", "fetch wait"],
        *combined(["opening", "relay"], DMA_WAITS),
    ],
    "reduce-scatter": [
        *BARRIER_MUTANTS,
        *["capacity", "fetch wait", "put wait"],
        *combined(["left", "right"], ["capacity signal", "relay capacity wait", "spare wait"]),
        *combined(["left", "right"], ["opening", "relay"], DMA_WAITS),
    ],
}
# Only a search that finds no race has to visit every state, which takes seconds here. So fewer mutants are tried.
FEWER = {
    ("reduce-scatter", 3): [
        *[None, "barrier left", "barrier right", "first barrier wait", "fetch wait", "put wait"],
        *combined(["left", "right"], ["opening", "relay"], ["arrival wait"]),
    ],
    ("all-reduce", 4): [None, "barrier left", "barrier right", "capacity", "relay departure wait"],
    ("reduce-scatter", 4): ["barrier left", "barrier right", "first barrier wait", "right relay arrival wait"],
}
SEARCHED = [
    (name, chips, without)
    for name, mutants in MUTANTS.items()
    for chips in (2, 3, 4)
    for without in FEWER.get((name, chips), [None, *mutants])
]


def statuses(safety):
    return {verdict: getattr(safety, verdict).status for verdict in VERDICTS}


def statuses_if(broken):
    return {verdict: "refuted" if verdict in broken else "proved" for verdict in VERDICTS}


def assert_replayed(kernel, safety):
    for verdict in VERDICTS:
        if getattr(safety, verdict).refuted:
            assert verdict in {finding.kind for finding in kernel.run(getattr(safety, verdict).witness).findings}
    for finding in safety.findings:
        replayed = kernel.run(finding.witness).findings
        assert (finding.line, finding.message) in {(again.line, again.message) for again in replayed}


@pytest.mark.parametrize("chips", [2, 4, 8])
@pytest.mark.parametrize("name", MUTANTS)
def test_a_collective_is_proved(name, chips):
    assert statuses(collectives.kernel(name, chips).check()) == dict.fromkeys(VERDICTS, "proved")


@pytest.mark.parametrize(("name", "chips", "without"), SEARCHED)
def test_a_verdict_is_refuted_exactly_if_a_schedule_breaks_it(name, chips, without):
    traces = collectives.traces(name, chips, without)
    assert without is None or traces != collectives.traces(name, chips)
    broken = violated(traces)
    kernel = collectives.kernel(name, chips, without)
    safety = kernel.check()
    assert safety.proved == (not broken)
    assert_replayed(kernel, safety)
    assert statuses(safety) == statuses_if(broken)


@pytest.mark.parametrize(
    ("name", "without"),
    [
        ("all-gather", "relay arrival wait"),
        ("all-reduce", "capacity"),
        ("all-reduce", "barrier left"),
        ("reduce-scatter", "barrier right"),
    ],
)
def test_a_race_on_eight_chips_is_refuted(name, without):
    assert "race_free" in violated(collectives.traces(name, 8, without))
    kernel = collectives.kernel(name, 8, without)
    safety = kernel.check()
    assert safety.race_free.refuted
    assert_replayed(kernel, safety)


@pytest.mark.parametrize(("chips", "without"), [(4, "second barrier"), (5, "second barrier"), (5, None)])
def test_one_barrier_is_too_few_once_a_neighbour_can_call_again(chips, without):
    """A reduction ends only after all chips have passed the barrier, so it takes a permute to show this."""
    is_lapped = chips == 5 and without is not None
    broken = violated(collectives.traces("permute after barrier", chips, without))
    assert broken == ({"race_free"} if is_lapped else set())
    kernel = collectives.kernel("permute after barrier", chips, without)
    safety = kernel.check()
    assert statuses(safety) == statuses_if(broken)
    assert_replayed(kernel, safety)
    assert kernel.across(single_call=True).check().proved


@pytest.mark.parametrize("name", ["permute", "all-gather", "all-reduce"])
def test_the_search_loses_no_fault_by_its_reduction(name):
    for without in [None, *MUTANTS[name]]:
        traces = collectives.traces(name, 2, without)
        assert violated(traces) == violated(traces, reduced=False), without


def send(slot, semaphore):
    return Copy(("x",), ("departed",), 1, ("slots", slot), ("arrived", semaphore))


def receive(slot, semaphore):
    return [Wait(("arrived", semaphore), 1), Access(reads=(("slots", slot),), writes=())]


SENT = Wait(("departed",), 1)
# Chip 2 never waits for chip 1, so in its next call it can pay chip 0's barrier in the place of chip 1.
LAPPED_BARRIER = [
    [Wait(BARRIER, 2), send(0, 0), SENT],
    [Signal(0, BARRIER), *receive(0, 0)],
    [Signal(0, BARRIER)],
]


@pytest.mark.parametrize("reduced", [True, False])
@pytest.mark.parametrize(
    ("traces", "broken"),
    [
        ([[send(0, 0), SENT, send(1, 1), SENT], [*receive(0, 0), *receive(1, 1)]], set()),
        ([[send(0, 0), SENT, send(1, 0), SENT], [*receive(0, 0), *receive(1, 0)]], {"race_free"}),
        ([[send(0, 0), SENT], [Access(reads=(), writes=(("slots",),)), *receive(0, 0)]], {"race_free"}),
        ([[send(0, 0), Access(reads=(), writes=(("x",),)), SENT], receive(0, 0)], {"race_free"}),
        ([[send(0, 0)], receive(0, 0)], {"balanced"}),
        ([[], receive(0, 0)], {"balanced"}),
        ([[Wait(BARRIER, 1), send(0, 0), SENT], [Signal(0, BARRIER), *receive(0, 0)]], set()),
        (LAPPED_BARRIER, {"race_free"}),
    ],
    ids=["safe", "overtaken", "early", "source reused", "left over", "hang", "barrier", "lapped barrier"],
)
def test_the_search_follows_the_model(traces, broken, reduced):
    assert violated(traces, reduced) == broken


INTERPRETED = """
import jax, numpy as np
from jax.experimental.pallas import tpu as pltpu
from frontend.collectives import sharded

mesh = jax.make_mesh((3,), ("ring",), (jax.sharding.AxisType.Auto,))
for name, expected in {
    "permute": lambda x: np.roll(x, 1, axis=0),
    "all-gather": lambda x: np.stack([x] * 3),
    "all-reduce": lambda x: np.stack([x.sum(axis=0)] * 3),
    "reduce-scatter": lambda x: x.sum(axis=0),
}.items():
    function, argument = sharded(name, mesh, interpret=pltpu.InterpretParams())
    x = np.random.default_rng(0).integers(100, size=argument.shape).astype(argument.dtype)
    np.testing.assert_array_equal(jax.jit(function)(x), expected(x), err_msg=name)
"""


def test_the_kernels_compute_their_collectives():
    """In a process of its own, since the number of CPU devices is fixed when JAX starts."""
    tests = Path(__file__).parents[1]
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_force_host_platform_device_count=3",
        "PYTHONPATH": os.pathsep.join(map(str, [tests, tests.parent])),
    }
    done = subprocess.run([sys.executable, "-c", INTERPRETED], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
