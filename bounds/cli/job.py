"""What a command is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import Namespace

    from bounds.analysis.subject import Subject
    from bounds.engine.inputs.setup import Setup
    from bounds.report.lines import Line
    from bounds.solve.budget import Budget

OK, FAULT, BAD_INPUT, UNKNOWN = 0, 1, 2, 3
VERDICT_STATUS = {"proved": OK, "refuted": FAULT, "unknown": UNKNOWN}


def worst(statuses: Iterable[int]) -> int:
    return max(statuses, key=(OK, UNKNOWN, FAULT, BAD_INPUT).index, default=OK)


class Outcome:
    """An exit status, and the answer in both forms, of which only one is made.

    `finish` runs first, when the clock can no longer stop it: it is for writing a file.
    """

    def __init__(
        self,
        status: int,
        json: Callable[[], dict[str, Any]],
        text: Callable[[], Iterable[Line]],
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        self.status, self.json, self.text, self.finish = status, json, text, finish


class Job:
    """One command on one file.

    If time runs out before there is an answer, `unanswered` gives the JSON of one that claims nothing, from the reason.
    """

    def __init__(self, options: Namespace, setup: Setup, path: str, budget: Budget) -> None:
        self.options, self.setup, self.path, self.budget = options, setup, path, budget
        self.unanswered: Callable[[str], dict[str, Any]] | None = None
        self._work = budget.work

    def subject(self, path: str | None = None) -> Subject:
        """The one function that the file and `--func` name."""
        (found,) = self._subjects(path or self.path, several=False)
        return found

    def subjects(self) -> list[Subject]:
        """Every function of the file, each with the options whose names it has."""
        return self._subjects(self.path, several=True)

    def _subjects(self, path: str, several: bool) -> list[Subject]:
        from bounds.analysis.subject import Subject
        from bounds.api import reading
        from bounds.api.setups import distributed, merged

        self.budget.report(f"reading {path}")
        candidates, func = reading.read(path), self.options.func
        found = reading.select(candidates, func, path) if several else [reading.select_one(candidates, func, path)]
        setups = distributed(self.setup, [(each.function, each.known) for each in found])
        return [Subject(each.function, merged(each.known, setup)) for each, setup in zip(found, setups)]

    def fresh_budget(self) -> Budget:
        """The whole work budget once more, so that an answer does not depend on what else is in the file."""
        return self.budget.reserve(self._work)


class Reply:
    """What is printed for one file. It can cross between processes."""

    def __init__(self, status: int, json: dict[str, Any] | None = None, text: str = "", problem: str = "") -> None:
        self.status, self.json, self.text, self.problem = status, json, text, problem
