"""What the public result classes have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import reduce
from typing import Any, Generic, TypeVar

from bounds.analysis.reasons import Advice, Reason
from bounds.api.session import Session
from bounds.report import wording
from bounds.report.lines import Line, render

Data = TypeVar("Data")
Names = Mapping[str, str]  # from our name of every argument and input to the user's


def field(path: str, doc: str | None = None, convert: Callable[[Any, Names], Any] | None = None) -> Any:
    """A read-only attribute of a result, which `path` finds in its data. None is never converted."""

    def read(result: Result[Any]) -> Any:
        value = reduce(
            lambda holder, name: None if holder is None else getattr(holder, name), path.split("."), result._data
        )
        return value if convert is None or value is None else convert(value, result._names)

    return property(read, doc=doc)


def copied(witness: Any, _: Names) -> Any:
    return deepcopy(witness)


def worded(reason: Reason, _: Names) -> str | None:
    return wording.reason(reason)


def advised(advice: Iterable[Advice], _: Names) -> tuple[str, ...]:
    return tuple(wording.advice(advice))


class Result(Generic[Data]):
    """A read-only view of an analysis's data. `str` gives what the command prints, and `repr` one line."""

    __slots__ = ("_data", "_names", "_session")

    def __init__(self, data: Data, names: Names | Session) -> None:
        """A result that tells what was assumed, or can ask more, is given its kernel's session."""
        self._data, self._names = data, names.names if isinstance(names, Session) else names
        if isinstance(names, Session):
            self._session = names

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
        from bounds.report.displays import of_result

        assumed = self._session.assumed if hasattr(self, "_session") else None
        return of_result(self._data, self._names, assumed, self._lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._json() == other._json()

    def __hash__(self) -> int:
        return hash(repr(self))
