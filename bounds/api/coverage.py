"""The result of `Kernel.covers`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.analysis.coverage import results
from bounds.api.result import Names
from bounds.api.verdicts import Verdict
from bounds.report import coverage
from bounds.report.lines import Line


class Coverage(Verdict):
    """The verdict on whether every element of an output is written."""

    __slots__ = ("_coverage",)

    def __init__(self, found: results.Coverage, names: Names) -> None:
        super().__init__(found.verdict, names)
        self._coverage = found

    @property
    def element(self) -> tuple[int, ...] | None:
        """The logical index of an element that the witness, or else the candidate, leaves unwritten."""
        return self._coverage.element

    @property
    def notes(self) -> tuple[str, ...]:
        return self._coverage.notes

    def _json(self) -> dict[str, Any]:
        return coverage.as_json(self._coverage)

    def _lines(self) -> Iterable[Line]:
        return coverage.lines(self._coverage, self._names)

    def _repr_html_(self) -> str:
        from bounds.report.displays import of_result

        return of_result(self._coverage, self._names, None, self._lines)

    def __repr__(self) -> str:
        return f"<Coverage of {self._coverage.output} {self.status}{f': {self.reason}' if self.reason else ''}>"
