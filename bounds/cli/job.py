"""What a command is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from argparse import Namespace

    from bounds.analysis.reasons import Reason
    from bounds.api.explanation import Explanation
    from bounds.api.kernel import Kernel
    from bounds.engine.inputs.setup import Setup
    from bounds.report.lines import Line
    from bounds.solve.budget import Supervisor


OK, FAULT, BAD_INPUT, UNKNOWN = 0, 1, 2, 3
VERDICT_STATUS = {"proved": OK, "refuted": FAULT, "unknown": UNKNOWN}


def worst(statuses: Iterable[int]) -> int:
    return max(statuses, key=(OK, UNKNOWN, FAULT, BAD_INPUT).index, default=OK)


class Outcome(NamedTuple):
    """An exit status, and the answer in both forms, of which only one is made."""

    status: int
    json: Callable[[], dict[str, Any]]
    text: Callable[[], Iterable[Line]]
    finish: Callable[[], None] = lambda: None  # runs first, when the clock can no longer stop it: it writes a file


class Job:
    """One command on one file.

    If time runs out before there is an answer, `unanswered` gives the JSON of one that claims nothing, from the reason.
    """

    def __init__(self, options: Namespace, setup: Setup, path: str, supervisor: Supervisor) -> None:
        self.options, self.setup, self.path, self.supervisor = options, setup, path, supervisor
        self.unanswered: Callable[[Reason], dict[str, Any]] | None = None
        self.explanations: list[Explanation] = []
        self.lines_of = path  # the file that line numbers refer to, which for a saved kernel is its original

    def kernel(self, path: str | None = None) -> Kernel:
        """The one function that the file and `--func` name."""
        return self.kernels(path, several=False)[0]

    def kernels(self, path: str | None = None, several: bool = True) -> list[Kernel]:
        from bounds.api.loading import load_with

        self.supervisor.report(f"reading {path or self.path}")
        found = load_with(path or self.path, self.options.func, self.setup, several)
        if len(found) == 1 and path in (None, self.path):
            self.lines_of = found[0]._function.module.source.name
        return found

    def ask(self, kernel: Kernel, question: str, *arguments: Any, **options: Any) -> Any:
        """The answer of the kernel's method of that name."""
        if not getattr(self.options, "explain", False):
            return getattr(kernel, question)(*arguments, **options, effort=self.options.effort)
        self.explanations.append(kernel.explain(question, *arguments, **options, effort=self.options.effort))
        return self.explanations[-1].answer

    def notes(self, *kernels: Kernel) -> list[str]:
        """For answers that have none of their own."""
        from bounds.report import wording

        return [*[note for kernel in kernels for note in kernel.notes], *map(wording.stop, self.supervisor.all_stops)]


class Reply:
    """What is printed for one file. It can cross between processes."""

    def __init__(self, status: int, json: dict[str, Any] | None = None, text: str = "", problem: str = "") -> None:
        self.status, self.json, self.text, self.problem = status, json, text, problem
