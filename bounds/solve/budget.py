"""How much work a query may do.

Work is counted, not timed, so the same query gives the same answer on any machine; a core does about `SECOND` units a
second. The clock and Ctrl-C are backstops: they end the search, and what is proved by then stands.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from bounds.expr.term import effort

_WORK_PER_EFFORT = 3
SECOND = 2_000_000
DEFAULT_WORK = 30 * SECOND
_CPU_PER_WORK, _LEAST_CPU = 1.6, 45  # seconds; a last resort for solver time that its own count misses


class Budget:
    def __init__(
        self,
        work: int = DEFAULT_WORK,
        timeout: float | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.work = work
        self.deadline = None if timeout is None else time.monotonic() + timeout
        self.progress = progress
        self.interrupted = False
        self.on_interrupt: Callable[[], None] | None = None  # stops the solver call that is running
        self.parent: Budget | None = None
        self.root = self
        self._cpu_limit = time.thread_time() + max(_LEAST_CPU, _CPU_PER_WORK * work / SECOND)
        self._effort = effort[0]

    def share(self, work: float) -> Budget:
        """At most `work` of this budget, for one method. What it spends is spent here too."""
        self._settle()
        part = Budget(min(int(work), self.work))
        part.parent, part.root = self, self.root
        return part

    def reserve(self, work: float) -> Budget:
        """Work for a step that every answer needs, even when the rest is spent. Only the clock stops it."""
        self._settle()
        part = Budget(int(work))
        part.root = self.root
        return part

    def spend(self, work: int) -> None:
        budget: Budget | None = self
        while budget is not None:
            budget.work -= work
            budget = budget.parent

    def _settle(self) -> None:
        """Pay for the terms built since the last look. The root does not: reading the program is not a choice."""
        owed, self.root._effort = effort[0] - self.root._effort, effort[0]
        if self is not self.root:
            self.spend(_WORK_PER_EFFORT * owed)

    def seconds_left(self) -> float | None:
        return None if self.root.deadline is None else self.root.deadline - time.monotonic()

    def stopped(self) -> bool:
        """Whether the clock or the user has ended the query."""
        left = self.seconds_left()
        late = left is not None and left <= 0
        return self.root.interrupted or late or time.thread_time() > self.root._cpu_limit

    def expired(self) -> bool:
        self._settle()
        return self.work <= 0 or self.stopped()

    def interrupt(self) -> None:
        """End the query. A signal handler runs only between solver calls; another thread can stop one at once."""
        self.root.interrupted = True
        if (stop := self.root.on_interrupt) is not None:
            stop()

    def report(self, activity: str) -> None:
        if self.root.progress is not None:
            self.root.progress(activity)
