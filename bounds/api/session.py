"""How every question is asked: one at a time, under one clock, in rounds of growing effort."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast

from bounds.analysis.rounds import better
from bounds.api import setups
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function, functions_of
from bounds.errors import InputError
from bounds.ir import Source, parse
from bounds.report import wording
from bounds.solve.budget import Budget, Stopped, Supervisor

if TYPE_CHECKING:
    from bounds.analysis.subject import Subject

Answer = TypeVar("Answer")
ENGINE = threading.RLock()  # terms and solvers are shared by the whole process, so threads take turns
_SUPERVISOR: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


@contextmanager
def supervised(timeout: float | None = None, given: Supervisor | None = None) -> Iterator[Supervisor]:
    """The questions in the block share a supervisor, which is that of any such block around it."""
    if not 0 <= (timeout or 0) < 1e8:
        raise InputError(f"a timeout is a number of seconds from 0 up, not {timeout}")
    with ENGINE:
        supervisor = _SUPERVISOR.get() or given or Supervisor(timeout)
        token = _SUPERVISOR.set(supervisor)
        try:
            yield supervisor
        finally:
            _SUPERVISOR.reset(token)


def asked(question: Callable[[Budget], Answer], timeout: float | None = None, effort: float = 1) -> Answer:
    """The best answer of all rounds. One that has notes is given a note for each limit that cut its work short."""
    if not 0 <= effort < 1e8:
        raise InputError(f"an effort is a number from 0 up, not {effort}")
    with supervised(timeout) as supervisor:
        if supervisor.overdue:
            raise Stopped
        best: Any = None
        try:
            for budget in supervisor.rounds(effort):
                best = better(best, question(budget))
        except (Stopped, Exception):  # ctypes turns whatever is raised inside a solver's call into an error of its own
            if not supervisor.overdue:
                raise
            supervisor.unwound, best = True, better(best, supervisor.interim)
            if best is None:
                raise Stopped from None
            supervisor.stops[supervisor.stop() or "timeout"] = None
        supervisor.all_stops |= supervisor.stops
        notes = [*getattr(best, "notes", ()), *map(wording.stop, supervisor.stops)]
        return cast(Answer, best._replace(notes=tuple(notes)) if hasattr(best, "notes") else best)


class Session:
    """A function with all that is stated of it, which a kernel shares with those of its results that can ask more."""

    def __init__(
        self, function: Function, position: int, known: Setup, given: Setup, files: tuple[str, ...] = ()
    ) -> None:
        self.function, self.position = function, position
        self.known, self.given = known, given  # by the front end, and by the user
        self.files = files  # the real paths that all this was read from
        self.setup = setups.merged(known, given)
        self._subject: Subject | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.function.module.source, self.position, self.known, self.given, self.files)

    @property
    def protected_files(self) -> list[str]:
        """What saving must not replace: the files that were read, and those that a saved kernel was made from."""
        sources = [source.name for source in (self.function.module.source, self.setup.original) if source]
        return [*self.files, *sources, *[each.place[0] for each in self.setup.assumptions if each.place]]

    @property
    def subject(self) -> Subject:
        from bounds.analysis.subject import Subject

        with ENGINE:
            self._subject = self._subject or Subject(self.function, self.setup)
            return self._subject

    @property
    def names(self) -> dict[str, str]:
        return self.subject.names

    @property
    def assumed(self) -> tuple[str, ...]:
        return tuple(fact.source.text for fact in self.subject.inputs.stated)


def _unpickled(source: Source, position: int, known: Setup, given: Setup, files: tuple[str, ...]) -> Session:
    return Session(functions_of(parse(source))[position], position, known, given, files)
