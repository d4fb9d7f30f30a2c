"""How much work a question may do, and what else can end it.

Work is counted, not timed, so the same question gets the same answer on any machine. The clock and Ctrl-C are
backstops: they end the search, and what is proved by then stands.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from math import inf
from typing import Any, Literal

from bounds.expr.term import effort as term_effort
from bounds.solve import limits
from bounds.solve.limits import SECOND, Share

Stop = Literal["timeout", "interrupt", "processor", "effort", "solver clock"]
_WORK_PER_TERM_EFFORT = 3


class Stopped(BaseException):
    """Work went on well past its stop. Not an `Exception`, so that no analysis catches it."""


class Supervisor:
    """What the budgets of a question share. `stops` lists the limits that have cut some work short."""

    def __init__(self, timeout: float | None = None, progress: Callable[[str], None] | None = None) -> None:
        self.deadline = inf if timeout is None else time.monotonic() + timeout
        self.progress = progress
        self.interrupted = False
        self.on_interrupt: Callable[[], None] | None = None  # stops the solver call that is running
        self.overdue = self.unwound = False  # whether `Stopped` has been raised, and caught
        self.all_stops: dict[Stop, None] = {}  # of every question so far
        self.brackets: list[Any] | None = None  # kept when an explanation is wanted
        self._begin(1, 1)

    def _begin(self, scale: int, effort: float) -> None:
        self.scale, self.stops = scale, dict[Stop, None]()
        self.allowance = limits.QUESTION * SECOND * effort if effort < scale else inf
        self.interim: Any = None  # the answer to give if `Stopped` is raised
        self.starved = False  # whether more work might give a better answer
        self.processor_limit = time.thread_time() + limits.PROCESSOR * scale
        self.terms_paid = term_effort[0]

    def rounds(self, effort: float) -> Iterator[Budget]:
        """Budgets of 1, 2, 4... times the table's, of which `effort` cuts the last off.

        A higher effort thus repeats all that a lower one does before it does more, and cannot find less.
        """
        scale = 1
        while scale == 1 or (scale < 2 * effort and self.starved and self.stop() in (None, "processor")):
            self._begin(scale, effort)
            yield Budget(limits.QUESTION * SECOND * scale, self)
            scale *= 2

    def stop(self) -> Literal["timeout", "interrupt", "processor"] | None:
        if self.interrupted or time.monotonic() >= self.deadline:
            return "interrupt" if self.interrupted else "timeout"
        return "processor" if time.thread_time() > self.processor_limit else None

    def interrupt(self) -> None:
        """End the question. A signal handler runs only between solver calls; another thread can stop one at once."""
        self.interrupted = True
        if (stop := self.on_interrupt) is not None:
            stop()

    def report(self, activity: str) -> None:
        if self.progress is not None:
            self.progress(activity)


class Budget:
    def __init__(self, work: float = limits.QUESTION * SECOND, supervisor: Supervisor | None = None) -> None:
        self.work = self.granted = int(work)
        self.supervisor = supervisor or Supervisor()
        self._payer: Budget | None = None
        self._is_root, self._needed = True, False

    def allows(self, share: Share) -> int:
        """The work that a share of this budget comes to."""
        left = self.work * share.of_left if share.kind == "own" or share.of_left < 1 else inf
        whole = self.granted * share.of_all if share.of_all < 1 else inf
        return int(min(share.seconds * SECOND * self.supervisor.scale, left, whole))

    def share(self, share: Share) -> Budget:
        self._settle()
        part = Budget(self.allows(share), self.supervisor)
        part._payer = self if share.kind == "own" else None
        part._is_root, part._needed = False, self._needed or share.kind == "needed"
        return part

    def part(self, fraction: float) -> Budget:
        """A share of what is left."""
        return self.share(Share(of_left=fraction))

    def size(self, limit: int) -> int:
        """One of the table's limits on a size, at this effort."""
        return limit * self.supervisor.scale

    def spend(self, work: int) -> None:
        self.supervisor.allowance -= work
        budget: Budget | None = self
        while budget is not None:
            budget.work -= work
            budget = budget._payer

    def _settle(self) -> None:
        """Pay for the terms built since the last look. The root does not: reading the program is not a choice."""
        owed, self.supervisor.terms_paid = term_effort[0] - self.supervisor.terms_paid, term_effort[0]
        if not self._is_root:
            self.spend(_WORK_PER_TERM_EFFORT * owed)

    @property
    def allowance(self) -> float:
        """The work until the effort cuts this budget off. No plan may depend on it, or efforts would part ways."""
        return inf if self._needed else self.supervisor.allowance

    def stopped(self) -> bool:
        """Whether a clock or the user has ended the question."""
        if (stop := self.supervisor.stop()) is not None:
            self.supervisor.stops[stop] = None
        return stop is not None

    def expired(self) -> bool:
        self._settle()
        if self.allowance <= 0:
            self.supervisor.stops["effort"] = None
        ended = self.stopped() or self.work <= 0 or self.allowance <= 0
        self.supervisor.starved |= ended
        return ended
