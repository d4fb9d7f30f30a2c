"""`--jobs`: one process for each file, a few at a time."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from bounds.cli.job import UNKNOWN, Reply
from bounds.cli.stopping import Clock

_RELAYED_INTERRUPT = signal.SIGUSR1  # a terminal sends Ctrl-C to every process, and a second one would end a worker


def in_parallel(answer: Callable[[str], Reply], jobs: int, paths: list[str], clock: Clock) -> Iterator[Reply]:
    """The replies in the order of `paths`. A worker that dies loses its own file and no other."""
    context = multiprocessing.get_context("fork")
    running: dict[Connection, tuple[int, BaseProcess]] = {}
    waiting, done = list(enumerate(paths))[::-1], {}

    def relay(again: bool) -> None:
        for _, process in running.values():
            with contextlib.suppress(ProcessLookupError):
                assert process.pid is not None  # it has been started
                os.kill(process.pid, signal.SIGKILL if again else _RELAYED_INTERRUPT)

    clock.on_interrupt = relay
    try:
        for turn in range(len(paths)):
            while turn not in done:
                while waiting and len(running) < jobs:
                    at, path = waiting.pop()
                    if path == "-":  # a worker has no standard input
                        done[at] = answer(path)
                        continue
                    ours, theirs = context.Pipe(duplex=False)
                    process = context.Process(target=_work, args=(answer, path, clock, theirs))
                    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, _RELAYED_INTERRUPT])
                    process.start()
                    running[ours] = at, process
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                    theirs.close()
                ready = wait(list(running)) if running else []
                for connection in [each for each in running if each in ready]:
                    at, worker = running.pop(connection)
                    done[at] = _received(connection, worker, paths[at])
            yield done.pop(turn)
    finally:
        relay(again=True)


def _received(connection: Connection, worker: BaseProcess, path: str) -> Reply:
    with connection:
        try:
            reply: Reply | None = connection.recv()
        except (EOFError, OSError):
            reply = None
    worker.join()
    return reply or Reply(UNKNOWN, problem=f"{path}: its process ended early, with status {worker.exitcode}")


def _work(answer: Callable[[str], Reply], path: str, clock: Clock, connection: Connection) -> None:
    clock.progress = clock.on_interrupt = None
    for number in (signal.SIGINT, _RELAYED_INTERRUPT):
        signal.signal(number, signal.SIG_IGN)
    with clock.installed(_RELAYED_INTERRUPT):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [_RELAYED_INTERRUPT])
        connection.send(answer(path))
