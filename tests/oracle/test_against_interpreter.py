"""A short seeded campaign, and proof that the interpreter, as it is driven here, sees each kind of fault."""

import pytest

pytest.importorskip("jax")

from types import SimpleNamespace

import numpy as np
from oracle.comparison import Comparison
from oracle.draft import Draft
from oracle.generator import generate
from oracle.interpreter import EAGER, NEWEST_FIRST, OLDEST_FIRST, Interpreter


@pytest.mark.parametrize("seed", range(30))
def test_bounds_agrees_with_the_interpreter(seed):
    program = generate(seed)
    assert Comparison(program).disagreements == {}, str(program)


def program_of(*lines, cores=1):
    """`pl.kernel` with two copies that share a semaphore, from the blocks `core + offset` and 0 of four."""
    draft = Draft(chance=None)
    draft.mesh, draft.cores, draft.tpu = True, cores, "v5p" if cores == 2 else "v5e"
    draft.argument("x", (4, 8, 128))
    draft.inputs["x"], draft.outputs["out"] = "ANY", ("floats(4, 8, 128)", "ANY")
    draft.scratch.update(buffers="pltpu.VMEM((2, 8, 128), jnp.float32)", done="DMA", flag="REGULAR")
    draft.emit(
        'core = lax.axis_index("core")',
        "first = lambda offset=0: copy(x.at[core + offset], buffers.at[0], done)",
        "second = lambda: copy(x.at[0], buffers.at[1], done)",
        *lines,
    )
    return draft.program(seed=0)


def run(program, schedule=EAGER, **options):
    interpreter = Interpreter(program.function(for_interpreter=True), program.shapes, program.cores, **options)
    return interpreter.run(program.sample(np.random.default_rng(0)), schedule)


@pytest.mark.parametrize(
    ("body", "faults"),
    [
        ("first(4).start(); first().wait()", {"in_bounds": "out of bounds"}),
        ("first(-1).start(); first().wait()", {"in_bounds": "out of bounds"}),
        ("first().start(); buffers[0] += 1.0; first().wait()", {"race_free": "race"}),
        ("first().wait(); first().start()", {"balanced": "deadlock"}),
        ("first().start()", {"balanced": "left-over semaphore"}),
        ("pl.semaphore_signal(flag, 2); pl.semaphore_wait(flag, pl.semaphore_read(flag))", {}),
    ],
)
def test_the_interpreter_sees_a_fault_and_recovers(body, faults):
    assert run(program_of(body)).faults == faults
    clean = run(program_of("first(3).start(); first().wait(); buffers[0] += 1.0"))
    assert (clean.faults, clean.bytes, clean.finished) == ({}, 4096, True)


@pytest.mark.parametrize(("slot", "schedule"), [(0, NEWEST_FIRST), (1, OLDEST_FIRST)])
def test_either_copy_on_a_semaphore_may_be_the_late_one(slot, schedule):
    program = program_of(f"first().start(); second().start(); first().wait(); buffers[{slot}] += 1.0; first().wait()")
    assert (run(program).faults, run(program, schedule).faults) == ({}, {"race_free": "race"})


@pytest.mark.parametrize(("target", "faults"), [(0, {}), (1, {"balanced": "deadlock"})])
def test_a_core_waits_for_the_other(target, faults):
    wait = "pl.when(core == 0)(lambda: pl.semaphore_wait(flag, 1))"
    signal = f"pl.when(core == 1)(lambda: pl.semaphore_signal(flag, 1, core_index={target}))"
    assert run(program_of(wait, signal, cores=2)).faults == faults


def test_cores_that_write_one_block_race():
    assert run(program_of("pltpu.sync_copy(x.at[core], out.at[0])", cores=2)).faults == {"race_free": "race"}


@pytest.mark.parametrize("seed", [0, 5])
def test_numpy_evaluates_as_jax_does(seed):
    quick, slow = run(generate(seed)), run(generate(seed), shortcuts={})
    assert (quick.faults, quick.bytes) == (slow.faults, slow.bytes)


@pytest.mark.parametrize(
    ("body", "claim", "kind"),
    [("first().start()", "proved", "false proof of balanced"), ("pass", "refuted", "false refutation of balanced")],
)
def test_a_wrong_verdict_is_a_disagreement(monkeypatch, body, claim, kind):
    verdict = SimpleNamespace(proved=claim == "proved", refuted=claim == "refuted", witness={})
    unknown = SimpleNamespace(proved=False, refuted=False)
    safety = SimpleNamespace(in_bounds=unknown, race_free=unknown, balanced=verdict, findings=())
    monkeypatch.setattr("bounds.Kernel.check", lambda *_, **__: safety)
    assert list(Comparison(program_of(body)).disagreements) == [kind]


def test_a_core_that_runs_ahead_does_not_hide_its_race():
    write = "(pltpu.sync_copy(buffers.at[0], out.at[0]), pl.semaphore_signal(flag, 1, core_index=1)) and None"
    read = "(pl.semaphore_wait(flag, 1), pltpu.sync_copy(out.at[0], buffers.at[0])) and None"
    program = program_of(*[f"pl.when(core == 0)(lambda: {write}); pl.when(core == 1)(lambda: {read})"] * 2, cores=2)
    assert run(program, OLDEST_FIRST).faults == {"race_free": "race"}
