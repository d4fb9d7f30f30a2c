"""A proved range, with an input that reaches as high as any that was found."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.analysis import results
from bounds.api.formula import Formula, formula_of
from bounds.api.result import Result, advised, copied, field, worded
from bounds.report import json, phrases, text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line


class Bound(Result[results.Bound]):
    """`min <= q <= max` for every input that meets the assumptions. None means that nothing is proved."""

    __slots__ = ()

    min: int | None = field("min")
    max: int | None = field("max")
    attained: int | None = field("attained", "The value that the interpreter got on `witness`.")
    exact: bool = field("exact", "Whether `witness` attains `max`.")
    witness: dict[str, Any] | None = field("witness", convert=copied)
    min_attained: int | None = field("min_attained", "The value that the interpreter got on `min_witness`.")
    min_witness: dict[str, Any] | None = field("min_witness", convert=copied)
    candidate: dict[str, Any] | None = field(
        "candidate", "In place of a witness, an input whose run rests on an approximated value.", copied
    )
    formula: Formula | None = field("formula", "The exact value in terms of the inputs.", formula_of)
    lower_formula: Formula | None = field("lower_formula", convert=formula_of)
    upper_formula: Formula | None = field("upper_formula", convert=formula_of)
    plain_formula: Formula | None = field(
        "plain_formula", "Where wrap-around spoils `formula`, the plain one. It holds within `plain_when`.", formula_of
    )
    plain_when: tuple[str, ...] = field("plain_when", convert=advised)
    depends_on: tuple[str, ...] = field("depends_on", convert=lambda cells, _: tuple(map(str, cells)))
    reason: str | None = field("reason", "Why there is no bound, or why it is not exact.", worded)
    advice: tuple[str, ...] = field(
        "advice", "Assumptions to add, on the inputs whose whole range makes the bound huge.", advised
    )

    def _json(self) -> dict[str, Any]:
        return json.bound(self._data, Formulas(self._names))

    def _lines(self) -> Iterable[Line]:
        return text.value("range", self._data, self._names)

    def __repr__(self) -> str:
        reached = "exact" if self.exact else "no witness" if self.attained is None else f"attained {self.attained:,}"
        return f"<Bound {phrases.span(self.min, self.max)}, {reached}>"
