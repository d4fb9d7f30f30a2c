"""The answer to one of MLIR's test ops."""

from __future__ import annotations

from typing import Any

from bounds.analysis import results
from bounds.api.formula import Formula, formula_of
from bounds.api.result import Result, field
from bounds.report import json
from bounds.report.formulas import Formulas


class Query(Result[results.Query]):
    """A `test.reify_bound` has `constant` and `formula`, and a `test.compare` has `answer`. None means unknown."""

    __slots__ = ()

    line: int = field("place.line")
    kind: str = field("kind", "`LB`, `UB`, `EQ` or `compare`.")
    constant: int | None = field("constant")
    formula: Formula | None = field("formula", convert=formula_of)
    answer: bool | None = field("answer")

    def _json(self) -> dict[str, Any]:
        return json.query(self._data, Formulas(self._names))

    def __repr__(self) -> str:
        known = [each for each in (self.answer, self.constant, self.formula) if each is not None]
        return f"<Query line {self.line}, {self.kind}: {known[0] if known else 'unknown'}>"
