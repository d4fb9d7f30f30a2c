"""Verdicts, findings, and the results that are made of them."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NoReturn

from bounds.analysis import results
from bounds.api.result import Data, Names, Result
from bounds.ir import Location
from bounds.report import diagnostics, json, phrases, text
from bounds.report.lines import Line


class Verdict(Result[results.Verdict]):
    """Proved, refuted or unknown. It has no truth value, since unknown must not pass for either."""

    __slots__ = ()

    @property
    def status(self) -> str:
        """`proved`, `refuted` or `unknown`."""
        return self._data.status

    @property
    def proved(self) -> bool:
        return self.status == "proved"

    @property
    def refuted(self) -> bool:
        return self.status == "refuted"

    @property
    def unknown(self) -> bool:
        return self.status == "unknown"

    @property
    def witness(self) -> dict[str, Any] | None:
        """The input that refutes it."""
        return deepcopy(self._data.witness)

    @property
    def iteration(self) -> tuple[tuple[str, int], ...]:
        """Where the witness fails: the name and value of each enclosing loop, outermost first."""
        return self._data.iteration

    @property
    def reason(self) -> str | None:
        return self._data.reason

    @property
    def line(self) -> int | None:
        return self._data.line

    @property
    def advice(self) -> tuple[str, ...]:
        """Assumptions that may settle it."""
        return self._data.advice

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a verdict has three values, and this one is {self.status}; test .proved or .refuted")

    def _json(self) -> dict[str, Any]:
        return json.verdict(self._data)

    def _lines(self) -> Iterable[Line]:
        return [self.status, *text.verdict_details(self._data, self._names)]

    def __repr__(self) -> str:
        witness = self._data.witness
        by = "" if witness is None else " by " + "; ".join(phrases.inputs(witness, self._names))
        return f"<Verdict {self.status}{by}{f': {self.reason}' if self.unknown else ''}>"


class _Assuming(Result[Data]):
    """A result that tells what was assumed."""

    __slots__ = ("_assumed",)

    def __init__(self, data: Data, names: Names, assumed: tuple[str, ...]) -> None:
        super().__init__(data, names)
        self._assumed = assumed


class Finding(_Assuming[results.Finding]):
    """A fault that the interpreter has seen on `witness`."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        """The verdict that it refutes: `in_bounds`, `race_free` or `balanced`."""
        return self._data.kind

    @property
    def line(self) -> int:
        return self._data.place.line

    @property
    def python(self) -> tuple[Location, ...]:
        """The Python call stack, innermost first, each with `file`, `line` and `column`."""
        return self._data.place.python

    @property
    def message(self) -> str:
        return self._data.message

    @property
    def witness(self) -> dict[str, Any]:
        return deepcopy(self._data.witness)

    @property
    def iteration(self) -> tuple[tuple[str, int], ...]:
        return self._data.iteration

    @property
    def other_line(self) -> int | None:
        """The line of the other party in a race."""
        return None if self._data.other is None else self._data.other.line

    def _json(self) -> dict[str, Any]:
        return json.finding(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.finding(self._data, self._names, self._assumed)

    def __repr__(self) -> str:
        python = phrases.python_line(self._data.place)
        return f"<Finding {self.kind}, line {self.line}{python and f' ({python})'}: {self.message}>"


class Safety(_Assuming[results.Safety]):
    """The three verdicts of `check`. Like each of them, it has no truth value."""

    __slots__ = ()

    @property
    def in_bounds(self) -> Verdict:
        return Verdict(self._data.in_bounds, self._names)

    @property
    def race_free(self) -> Verdict:
        return Verdict(self._data.race_free, self._names)

    @property
    def balanced(self) -> Verdict:
        return Verdict(self._data.balanced, self._names)

    @property
    def proved(self) -> bool:
        """Whether all three are proved."""
        return self.in_bounds.proved and self.race_free.proved and self.balanced.proved

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding(finding, self._names, self._assumed) for finding in self._data.findings)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    def __bool__(self) -> NoReturn:
        raise TypeError("a verdict has three values; test .proved or .findings")

    def _json(self) -> dict[str, Any]:
        return json.safety(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.safety(self._data, self._names, self._assumed)

    def __repr__(self) -> str:
        in_bounds, race_free, balanced = self.in_bounds.status, self.race_free.status, self.balanced.status
        return f"<Safety in_bounds {in_bounds}, race_free {race_free}, balanced {balanced}>"


class Run(_Assuming[results.Run]):
    """What one input does. A count is None if an op without a model may move data."""

    __slots__ = ()

    @property
    def unit(self) -> str:
        return self._data.unit

    @property
    def explicit_bytes(self) -> int | None:
        return self._data.explicit_bytes

    @property
    def pipeline_bytes(self) -> int | None:
        return self._data.pipeline_bytes

    @property
    def total_bytes(self) -> int | None:
        explicit, pipeline = self.explicit_bytes, self.pipeline_bytes
        return None if explicit is None or pipeline is None else explicit + pipeline

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding(finding, self._names, self._assumed) for finding in self._data.findings)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    def _json(self) -> dict[str, Any]:
        return json.run(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.run(self._data, self._names)

    def __repr__(self) -> str:
        moved = "unknown bytes" if self.total_bytes is None else phrases.byte_text(self.total_bytes)
        return f"<Run {moved}, {phrases.plural(len(self._data.findings), 'finding')}>"
