"""Makes `--timeout` and Ctrl-C hold, also in work that never looks at its budget, such as reading a huge file."""

from __future__ import annotations

import _thread
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bounds.cli.job import UNKNOWN
from bounds.solve.budget import Stopped, Supervisor

GRACE = 1.0  # seconds that an analysis has, once it is told to stop, to hand over what it has proved
INTERRUPTED = 130
_UNWINDING = 0.5  # seconds more, for `Stopped` to pass up the stack on a busy machine


class Clock:
    """One for each process. It hands out supervisors, and ends the work under them at the deadline or on Ctrl-C."""

    def __init__(self, deadline: float | None, progress: Callable[[str], None] | None) -> None:
        self.deadline, self.progress = deadline, progress
        self.interrupted = False
        self.on_interrupt: Callable[[bool], None] | None = None  # told whether this is the second one
        self._supervisor: Supervisor | None = None
        self._interrupt_signal = signal.SIGINT

    @contextmanager
    def installed(self, interrupt: signal.Signals = signal.SIGINT) -> Iterator[None]:
        self._interrupt_signal = interrupt
        before: dict[int, Any] = {
            interrupt: signal.signal(interrupt, self._interrupt),
            signal.SIGALRM: signal.signal(signal.SIGALRM, self._alarm),
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def supervisor(self) -> Iterator[Supervisor]:
        """For the questions on one file. `Stopped` is raised in the block if it outlasts a stop by the grace."""
        from bounds.api.session import supervised

        left = None if self.deadline is None else self.deadline - time.monotonic()
        with (
            supervised(given=Supervisor(left, self.progress)) as supervisor,
            _listening(self._interrupt_signal, supervisor),
        ):
            try:
                self._supervisor = supervisor
                if self.interrupted or (left is not None and left + GRACE <= 0):  # an earlier file took all the time
                    raise Stopped
                if left is not None:
                    self._arm(left + GRACE)
                yield supervisor
            except Exception:
                if supervisor.overdue:  # ctypes turns whatever is raised inside a call into an error of its own
                    raise Stopped from None
                raise
            finally:
                self._supervisor = None
                signal.setitimer(signal.ITIMER_REAL, 0)

    def _arm(self, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.1), 0.1)  # it repeats: finalisers swallow exceptions

    def _alarm(self, number: int, frame: object) -> None:
        if self._supervisor is not None and not self._supervisor.unwound:
            self._supervisor.overdue = True
            raise Stopped

    def _interrupt(self, number: int, frame: object) -> None:
        again, self.interrupted = self.interrupted, True
        if self.on_interrupt is not None:
            self.on_interrupt(again)
        if again:
            os._exit(INTERRUPTED)
        if self._supervisor is not None:
            self._supervisor.interrupt()
            self._arm(GRACE)


def _next_signals(pipe: int, last_moment: float | None) -> bytes:
    """Nothing once the work has ended. If it has not by the last moment, it is stuck in a solver: the process ends."""
    if last_moment is not None:
        import select

        if not select.select([pipe], [], [], max(0, last_moment - time.monotonic()))[0]:
            os.write(2, b"bounds: no answer: a solver did not stop when it was told to\n")
            os._exit(UNKNOWN)
    return os.read(pipe, 64)


@contextmanager
def _listening(interrupt: int, supervisor: Supervisor) -> Iterator[None]:
    """Python runs no signal handler while a solver works, so a thread hears the signal and stops the solver."""
    reading, writing = os.pipe()

    def listen() -> None:
        last_moment = None
        while heard := _next_signals(reading, last_moment):
            if interrupt in heard:
                supervisor.interrupt()
            if last_moment is None and (interrupt in heard or signal.SIGALRM in heard):
                last_moment = time.monotonic() + GRACE * (2 if interrupt in heard else 1) + _UNWINDING
        os.close(reading)

    os.set_blocking(writing, False)
    before = signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    try:
        _thread.start_new_thread(listen, ())
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.close(writing)
