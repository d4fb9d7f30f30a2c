"""Makes `--timeout` and Ctrl-C hold, also in work that never looks at its budget, such as reading a huge file."""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` builds enums, which takes a millisecond
import os
import time
from collections.abc import Callable

from bounds.solve.budget import DEFAULT_WORK, Budget

GRACE = 1.0  # seconds that an analysis has, once it is told to stop, to hand over what it has proved
INTERRUPTED = 130


class Stopped(BaseException):
    """The grace has run out. Not an `Exception`, so that no analysis catches it."""


class Clock:
    """One for each process. It hands out budgets, and ends the work on them at the deadline or on Ctrl-C."""

    def __init__(self, deadline: float | None, effort: float, progress: Callable[[str], None] | None) -> None:
        self.deadline, self.effort, self.progress = deadline, effort, progress
        self.interrupted = False
        self.on_interrupt: Callable[[bool], None] | None = None  # told whether this is the second one
        self._budget: Budget | None = None
        self._handlers: dict[int, object] = {}

    def install(self, interrupt: int = signal.SIGINT) -> None:
        for number, handler in ((interrupt, self._interrupt), (signal.SIGALRM, self._alarm)):
            self._handlers[number] = signal.signal(number, handler)

    def uninstall(self) -> None:
        self.finish()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def start(self) -> Budget:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        self._budget = budget = Budget(int(DEFAULT_WORK * self.effort), left, self.progress)
        if self.interrupted or (left is not None and left + GRACE <= 0):
            raise Stopped
        if left is not None:
            self._arm(left + GRACE)
        return budget

    def finish(self) -> None:
        self._budget = None
        signal.setitimer(signal.ITIMER_REAL, 0)

    @property
    def reason(self) -> str:
        return "interrupted" if self.interrupted else "the time allowed by --timeout ran out"

    def _arm(self, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds, 0.1)  # again and again, since a finaliser swallows exceptions

    def _alarm(self, number: int, frame: object) -> None:
        if self._budget is not None:
            raise Stopped

    def _interrupt(self, number: int, frame: object) -> None:
        again, self.interrupted = self.interrupted, True
        if self.on_interrupt is not None:
            self.on_interrupt(again)
        if again:
            os._exit(INTERRUPTED)
        if self._budget is not None:
            self._budget.interrupt()
            self._arm(GRACE)
