"""Why an answer is what it is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.api.result import Result
from bounds.report import explanation
from bounds.report.lines import Line


class Explanation(Result[list[dict[str, Any]]]):
    """For each bracket behind an answer: its slice, loop summaries, invariants and potentials, and the methods run."""

    __slots__ = ("answer",)

    def __init__(self, data: list[dict[str, Any]], answer: Any) -> None:
        super().__init__(data, {})
        self.answer = answer

    def _json(self) -> dict[str, Any]:
        return {"explanation": self._data}

    def _lines(self) -> Iterable[Line]:
        return explanation.as_text(self._data)

    def __repr__(self) -> str:
        return f"<Explanation of {self.answer!r}>"
