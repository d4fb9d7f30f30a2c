"""A proved range, with an input that reaches as high as any that was found."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from bounds.analysis import results
from bounds.api.formula import Formula, formula_of
from bounds.api.result import Result
from bounds.report import json, phrases, text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line


class Bound(Result[results.Bound]):
    """`min <= q <= max` for every input that meets the assumptions. None means that nothing is proved."""

    __slots__ = ()

    @property
    def min(self) -> int | None:
        return self._data.min

    @property
    def max(self) -> int | None:
        return self._data.max

    @property
    def attained(self) -> int | None:
        """The value that the interpreter got on `witness`."""
        return self._data.attained

    @property
    def exact(self) -> bool:
        """Whether `witness` attains `max`."""
        return self._data.exact

    @property
    def witness(self) -> dict[str, Any] | None:
        return deepcopy(self._data.witness)

    @property
    def min_attained(self) -> int | None:
        """The value that the interpreter got on `min_witness`."""
        return self._data.min_attained

    @property
    def min_witness(self) -> dict[str, Any] | None:
        return deepcopy(self._data.min_witness)

    @property
    def formula(self) -> Formula | None:
        """The exact value in terms of the inputs."""
        return formula_of(self._data.formula, self._names)

    @property
    def lower_formula(self) -> Formula | None:
        return formula_of(self._data.lower_formula, self._names)

    @property
    def upper_formula(self) -> Formula | None:
        return formula_of(self._data.upper_formula, self._names)

    @property
    def depends_on(self) -> tuple[str, ...]:
        return self._data.depends_on

    @property
    def reason(self) -> str | None:
        """Why there is no bound, or why it is not exact."""
        return self._data.reason

    @property
    def advice(self) -> tuple[str, ...]:
        """Assumptions to adapt and add, on the inputs whose whole range makes the bound huge."""
        return self._data.advice

    def _json(self) -> dict[str, Any]:
        return json.bound(self._data, Formulas(self._names))

    def _lines(self) -> Iterable[Line]:
        return text.value("range", self._data, self._names)

    def __repr__(self) -> str:
        reached = "exact" if self.exact else "no witness" if self.attained is None else f"attained {self.attained:,}"
        return f"<Bound {phrases.span(self.min, self.max)}, {reached}>"
