"""What the public result classes have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Generic, TypeVar

from bounds.report.lines import Line, render

Data = TypeVar("Data")
Names = Mapping[str, str]  # from our name of every argument and input to the user's


class Result(Generic[Data]):
    """A read-only view of an analysis's data. `str` gives what the command prints, and `repr` one line."""

    __slots__ = ("_data", "_names")

    def __init__(self, data: Data, names: Names) -> None:
        self._data, self._names = data, names

    def _json(self) -> dict[str, Any]:
        raise NotImplementedError

    def _lines(self) -> Iterable[Line]:
        return [repr(self)]

    def to_json(self) -> dict[str, Any]:
        """The data that `--json` prints for this result."""
        return deepcopy(self._json())

    def __str__(self) -> str:
        return render(self._lines())

    def _repr_html_(self) -> str:
        from bounds.api.displays import of_result

        return of_result(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._json() == other._json()

    def __hash__(self) -> int:
        return hash(repr(self))
