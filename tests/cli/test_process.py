"""What only a real process shows: signals, pipes, terminals, imports and hash seeds."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from bounds.api import reading

LLO = "docs/examples/paged_copy.llo.mlir"
LENGTHS = "--assume", "0 <= arg1[i] <= 512"

ENDLESS_READING = """
import sys, bounds.api.reading
def read(path):
    print("started", file=sys.stderr, flush=True)
    while True:
        pass
bounds.api.reading.read = read
"""
# An analysis that has its bracket, and goes on trying until it is told to stop.
ENDLESS_SEARCH = """
import sys, bounds.analysis.traffic.traffic as module
from bounds.solve.budget import Budget
whole = module.traffic
def traffic(subject, budget, **options):
    found = whole(subject, Budget(), **options)
    print("started", file=sys.stderr, flush=True)
    while not budget.stopped():
        {wait}
    return found
module.traffic = traffic
"""


def searching(wait="pass"):
    return ENDLESS_SEARCH.format(wait=wait)


def test_standard_input(spawn):
    process = spawn("dma", "-", *LENGTHS, "--json", stdin=subprocess.PIPE)
    assert json.loads(process.communicate(Path(LLO).read_text())[0])["total"]["max"] == 1_064_960


@pytest.mark.parametrize(
    "words",
    [("dma", LLO, *LENGTHS), ("check", "docs/examples/double_buffer_racy.mosaic.mlir"), ("trips", LLO, *LENGTHS)],
    ids=lambda words: words[0],
)
def test_the_same_bytes_under_any_hash_seed(spawn, words):
    first, second = (spawn(*words, "--json", env={"PYTHONHASHSEED": seed}).communicate() for seed in "12")
    assert first == second and json.loads(first[0])["schema"] == 1


def test_a_plain_query_imports_nothing_slow(spawn, write):
    text = """func.func @f(%n: index) {
      %0 = affine.min affine_map<(d0) -> (d0, 4)>(%n)
      %1 = "test.reify_bound"(%0) {type = "UB", constant} : (index) -> index
      return
    }"""
    prelude = (
        "import os, sys; before = set(sys.modules); leave = os._exit\n"
        "os._exit = lambda status: (print(*set(sys.modules) - before, file=sys.stderr, flush=True), leave(status))"
    )
    out, modules = spawn("queries", write("q.mlir", text), "--json", prelude=prelude).communicate()
    assert json.loads(out)["queries"][0]["constant"] == 4 and "bounds.ir" in modules.split()
    assert not {"z3", "islpy", "sympy", "jax", "dataclasses", "pathlib", "inspect", "shutil"} & set(modules.split())


def test_a_timeout_ends_work_that_ignores_the_budget(spawn):
    process = spawn("dma", LLO, "--timeout", 1, "--json", prelude=ENDLESS_READING)
    out, err = process.communicate()
    assert process.returncode == 3 and "--timeout ran out" in err
    assert json.loads(out)["total"]["max"] is None


def test_ctrl_c_ends_work_that_ignores_the_budget(spawn):
    process = spawn("dma", LLO, prelude=ENDLESS_READING)
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, out) == (3, "") and "Ctrl-C" in err and "Traceback" not in err


# Like a solver, this blocks in C, where no Python signal handler runs, until the budget's hook is called.
IN_A_SOLVER = (
    "import ctypes; c = ctypes.CDLL(None); lock = ctypes.create_string_buffer(128); c.pthread_mutex_init(lock, None); "
    "c.pthread_mutex_lock(lock); budget.supervisor.on_interrupt = lambda: c.pthread_mutex_unlock(lock); "
    "budget.stopped() or c.pthread_mutex_lock(lock)"
)


@pytest.mark.parametrize("wait", ["pass", IN_A_SOLVER], ids=["python", "solver"])
def test_ctrl_c_prints_the_bracket_so_far(spawn, wait):
    process = spawn("dma", LLO, *LENGTHS, prelude=searching(wait))
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0].startswith("total: 16,384 to 1,064,960") and process.returncode == 0


def test_an_answer_that_was_cut_short_says_so(spawn):
    process = spawn("dma", LLO, *LENGTHS, "--json", prelude=searching())
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["notes"][-1] == "Ctrl-C came; this is what was proved by then"


def test_a_solver_that_cannot_be_stopped_ends_the_process(spawn):
    deaf = IN_A_SOLVER.replace("lambda: c.pthread_mutex_unlock(lock)", "None").replace("budget.stopped() or ", "")
    process = spawn("dma", LLO, *LENGTHS, prelude=searching(f"print(file=sys.stderr, flush=True); {deaf}"))
    process.stderr.readline(), process.stderr.readline()
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (3, "") and "did not stop" in err


def test_ctrl_c_reaches_every_worker(spawn):
    process = spawn("dma", LLO, LLO, LLO, *LENGTHS, "--jobs", 2, "--json", prelude=searching())
    process.stderr.readline(), process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert [each["status"] for each in json.loads(process.communicate()[0])["files"]] == [0, 0, 3]


def test_a_worker_that_dies_loses_only_its_file(spawn):
    prelude = (
        "import os, bounds.api.reading as r; read = r.read; r.read = lambda p: os._exit(9) if p == 'x' else read(p)"
    )
    process = spawn("dma", "x", LLO, *LENGTHS, "--jobs", 2, "--json", prelude=prelude)
    assert [each["status"] for each in json.loads(process.communicate()[0])["files"]] == [3, 0]


def test_a_reader_that_leaves_does_not_change_the_status(spawn):
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    process = spawn("dma", LLO, *LENGTHS, "--max-bytes", 1, stdout=writing_end)
    os.close(writing_end)
    assert (process.communicate()[1], process.returncode) == ("", 1)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_lost_output_is_an_error(spawn):
    with open("/dev/full", "w") as full:
        process = spawn("dma", LLO, *LENGTHS, stdout=full)
    assert "cannot write the output" in process.communicate()[1] and process.returncode == 2


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal(spawn, no_colour):
    ours, theirs = pty.openpty()
    spawn("run", LLO, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_colour}).communicate()
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"16,384 bytes" in shown and (b"\x1b[" in shown) == (not no_colour)


def test_progress_shows_on_a_terminal_and_is_cleared(spawn):
    ours, theirs = pty.openpty()
    prelude = "import bounds.cli.terminal as t; t.QUIET_SECONDS = t.REDRAW_SECONDS = -1"
    spawn("run", LLO, stderr=theirs, prelude=prelude, env={"TERM": "xterm"}).communicate()
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"reading docs/" in shown and shown.endswith(b"\r\x1b[K")
    assert spawn("run", LLO, prelude=prelude).communicate()[1] == ""


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError, "out of memory"), (RecursionError, "too deeply"), (KeyError, "internal error (KeyError")],
)
def test_a_crash_is_a_message_and_neither_pass_nor_finding(cli, monkeypatch, error, message):
    def read(path):
        raise error

    monkeypatch.setattr(reading, "read", read)
    done = cli("dma", LLO)
    assert (done.status, done.out) == (3, "") and message in done.err and "Traceback" not in done.err
    monkeypatch.setenv("BOUNDS_TRACEBACK", "1")
    assert "Traceback" in cli("dma", LLO).err
