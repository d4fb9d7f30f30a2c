"""Runs a command on each file, turns whatever goes wrong into a message, and prints."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bounds.cli import arguments, terminal
from bounds.cli.commands import COMMANDS
from bounds.cli.job import BAD_INPUT, OK, UNKNOWN, Job, Reply, worst
from bounds.cli.stopping import Clock
from bounds.errors import InputError
from bounds.report.lines import render
from bounds.solve.budget import Stopped

if TYPE_CHECKING:
    from argparse import Namespace

    from bounds.engine.inputs.setup import Setup

TRACEBACK = "BOUNDS_TRACEBACK"


def run(words: Sequence[str], started: float | None = None) -> int:
    """Runs a command line and gives its exit status. `--timeout` counts from `started`."""
    try:
        return _run(words, time.monotonic() if started is None else started)
    except Stopped:  # the alarm came just as the work ended
        _complain(Reply(UNKNOWN, problem="stopped before the answer was printed"))
        return UNKNOWN
    except Exception as error:
        reply = failure(error)
        _complain(reply)
        return reply.status


def _run(words: Sequence[str], started: float) -> int:
    try:
        options = arguments.parse(words)
    except arguments.Help as wanted:
        _print(f"{wanted}\n")
        return OK
    setup = arguments.setup_of(options)
    progress = terminal.Progress(started)
    clock = Clock(None if options.timeout is None else started + options.timeout, progress)
    paths = options.files if COMMANDS[options.command].files.endswith("...") else options.files[:1]
    replies: list[Reply] = []
    with clock.installed():
        for path, reply in zip(paths, _replies(options, setup, paths, clock)):
            progress.clear()
            if len(paths) > 1 and not options.json:
                heading = render([[(f"==> {path} <==", "bold")]], terminal.wants_colour(sys.stdout))
                _print(("\n" if replies else "") + heading + "\n")
            _complain(reply)
            _print(reply.text)
            replies.append(reply)
    if options.json:
        _print_json(paths, replies)
    return worst(reply.status for reply in replies)


def _replies(options: Namespace, setup: Setup, paths: list[str], clock: Clock) -> Iterator[Reply]:
    if options.jobs > 1 and len(paths) > 1:
        from bounds.cli.workers import in_parallel

        yield from in_parallel(lambda path: answer(options, setup, path, clock), options.jobs, paths, clock)
        return
    for at, path in enumerate(paths):
        if at:
            gc.collect()
        yield answer(options, setup, path, clock)


def answer(options: Namespace, setup: Setup, path: str, clock: Clock) -> Reply:
    job = None
    try:
        from bounds.cli import questions

        with clock.supervisor() as supervisor:
            job = Job(options, setup, path, supervisor)
            outcome = getattr(questions, options.command)(job)
        outcome.finish()
        if options.json:
            explained = [entry for each in job.explanations for entry in each.to_json()["explanation"]]
            return Reply(outcome.status, json=outcome.json() | ({"explanation": explained} if job.explanations else {}))
        lines = [*outcome.text(), *[line for each in job.explanations for line in ("", *each._lines())]]
        return Reply(outcome.status, text=render(lines, terminal.wants_colour(sys.stdout)) + "\n")
    except Stopped:
        from bounds.analysis.reasons import because
        from bounds.report import wording

        note = wording.stop("interrupt" if clock.interrupted else "timeout", with_answer=False)
        nothing = job.unanswered(because("said", note)) if options.json and job and job.unanswered else None
        return Reply(UNKNOWN, json=nothing and nothing | {"notes": [note]}, problem=f"{path}: {note}")
    except Exception as error:
        if isinstance(error, InputError) and error.line is not None:
            error.file = error.file or (job.lines_of if job else path)  # the engine knows lines, but no files
        return failure(error)


def failure(error: Exception) -> Reply:
    if os.environ.get(TRACEBACK):
        import traceback

        traceback.print_exception(error)
    error.__traceback__ = None  # frees what the failed work held
    if isinstance(error, InputError):
        return Reply(BAD_INPUT, problem=str(error))
    if isinstance(error, MemoryError):
        return Reply(UNKNOWN, problem="ran out of memory")
    if isinstance(error, RecursionError):
        return Reply(UNKNOWN, problem="the program or an expression is nested too deeply to analyse")
    cause = f"{type(error).__name__}: {error!s:.300}"
    return Reply(UNKNOWN, problem=f"internal error ({cause})\nThis is a fault in bounds. {TRACEBACK}=1 shows where.")


def _complain(reply: Reply) -> None:
    if reply.problem:
        terminal.complain("error" if reply.status == BAD_INPUT else "no answer", reply.problem)


def _print(text: str) -> None:
    try:
        terminal.write(sys.stdout, text)
    except OSError as error:
        raise InputError(f"cannot write the output: {error.strerror or error}") from None


def _print_json(paths: list[str], replies: list[Reply]) -> None:
    import json

    from bounds.report.json import document

    data = replies[0].json
    if len(paths) > 1:
        results = [
            {"file": path, "status": reply.status, "error": reply.problem or None, "result": reply.json}
            for path, reply in zip(paths, replies)
        ]
        data = document({"files": results}, ())
    if data is not None:
        _print(json.dumps(data) + "\n")
