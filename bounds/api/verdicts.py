"""Verdicts, findings, and the results that are made of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

from bounds.analysis import results
from bounds.api.result import Result, advised, copied, field, worded
from bounds.ir import Location
from bounds.report import diagnostics, json, phrases, story_text, text, wording
from bounds.report.lines import Line


class Verdict(Result[results.Verdict]):
    """Proved, refuted or unknown. It has no truth value, since unknown must not pass for either."""

    __slots__ = ()

    status: str = field("status", "`proved`, `refuted` or `unknown`.")
    witness: dict[str, Any] | None = field("witness", "The input that refutes it.", copied)
    candidate: dict[str, Any] | None = field(
        "candidate", "An input that would refute it, if an approximated value can be as it says.", copied
    )
    iteration: tuple[tuple[str, int], ...] = field(
        "iteration", "Where the witness fails: the name and value of each enclosing loop, outermost first."
    )
    reason: str | None = field("reason", convert=worded)
    line: int | None = field("line")
    advice: tuple[str, ...] = field("advice", "Assumptions that may settle it.", advised)

    @property
    def proved(self) -> bool:
        return self.status == "proved"

    @property
    def refuted(self) -> bool:
        return self.status == "refuted"

    @property
    def unknown(self) -> bool:
        return self.status == "unknown"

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


class Story(Result[results.Story]):
    """How a race or a hang comes about. Its attributes are plain data, in the form that `--json` prints."""

    __slots__ = ()

    @property
    def events(self) -> tuple[dict[str, Any], ...]:
        """The starts, waits and accesses around the fault, in the order of the run."""
        return tuple(self._json()["events"])

    @property
    def shared(self) -> dict[str, Any] | None:
        """The elements that both parties of a race touch."""
        return self._key("shared")

    @property
    def missing_wait(self) -> dict[str, Any] | None:
        """The wait that would keep the parties of a race apart, if one can."""
        return self._key("missing_wait")

    @property
    def account(self) -> dict[str, Any] | None:
        """What went into and out of the semaphore of a wait that blocks, or of a start that is never awaited."""
        return self._key("account")

    @property
    def order(self) -> tuple[dict[str, Any], ...]:
        """For a fault between cores or chips, a schedule that leads to it: their starts, signals and waits in turn."""
        return tuple(self._json()["order"])

    def _key(self, name: str) -> dict[str, Any] | None:
        found: dict[str, Any] | None = self._json()[name]
        return found

    def _json(self) -> dict[str, Any]:
        return json.story(self._data)

    def _lines(self) -> Iterable[Line]:
        return story_text.lines(self._data)

    def __repr__(self) -> str:
        missing = self._data.missing_wait
        lacks = f", which lacks a {story_text.wait_for(missing)}" if missing else ""
        return f"<Story of {phrases.plural(len(self._data.events), 'event')}{lacks}>"


class Finding(Result[results.Finding]):
    """A fault that the interpreter has seen on `witness`."""

    __slots__ = ()

    kind: str = field("kind", "The verdict that it refutes: `in_bounds`, `race_free` or `balanced`.")
    line: int = field("place.line")
    python: tuple[Location, ...] = field("place.python", "The Python call stack, innermost first.")
    message: str = field("fault", convert=lambda fault, _: wording.fault(fault))
    witness: dict[str, Any] = field("witness", convert=copied)
    iteration: tuple[tuple[str, int], ...] = field("iteration")
    other_line: int | None = field("other.line", "The line of the other party in a race.")
    copies: tuple[int, ...] = field("copies", "The lines of further ops with the same cause, as after unrolling.")
    device: int | None = field("device", "The chip that runs the op, if the number of chips is known.")
    story: Story | None = field("story", "How a race or a hang comes about.", Story)

    @property
    def harmless(self) -> bool:
        """Whether it is shown to change no result."""
        return self._data.fault.harmless is not None

    def _json(self) -> dict[str, Any]:
        return json.finding(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.finding(self._data, self._names, self._session.assumed)

    def __repr__(self) -> str:
        python = phrases.python_line(self._data.place)
        return f"<Finding {self.kind}, line {self.line}{python and f' ({python})'}: {self.message}>"


class Safety(Result[results.Safety]):
    """The three verdicts of `check`. Like each of them, it has no truth value."""

    __slots__ = ()

    in_bounds: Verdict = field("in_bounds", convert=Verdict)
    race_free: Verdict = field("race_free", convert=Verdict)
    balanced: Verdict = field("balanced", convert=Verdict)
    notes: tuple[str, ...] = field("notes")

    @property
    def proved(self) -> bool:
        """Whether all three are proved."""
        return self.in_bounds.proved and self.race_free.proved and self.balanced.proved

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding(finding, self._session) for finding in self._data.findings)

    def __bool__(self) -> NoReturn:
        raise TypeError("a verdict has three values; test .proved or .findings")

    def _json(self) -> dict[str, Any]:
        return json.safety(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.safety(self._data, self._names, self._session.assumed)

    def __repr__(self) -> str:
        in_bounds, race_free, balanced = self.in_bounds.status, self.race_free.status, self.balanced.status
        return f"<Safety in_bounds {in_bounds}, race_free {race_free}, balanced {balanced}>"


class Run(Result[results.Run]):
    """What one input does. A count is None if an op without a model may move data."""

    __slots__ = ()

    unit: str = field("unit")
    explicit_bytes: int | None = field("explicit_bytes")
    pipeline_bytes: int | None = field("pipeline_bytes")
    checked: bool = field(
        "is_checked", "Whether all faults were looked for: not if loops are added up or chips are missing."
    )
    notes: tuple[str, ...] = field("notes")

    @property
    def devices(self) -> tuple[dict[str, int], ...]:
        """Where several chips were run: the explicit, pipeline, sent and received bytes of each."""
        return tuple(self._json()["devices"])

    @property
    def total_bytes(self) -> int | None:
        explicit, pipeline = self.explicit_bytes, self.pipeline_bytes
        return None if explicit is None or pipeline is None else explicit + pipeline

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding(finding, self._session) for finding in self._data.findings)

    def _json(self) -> dict[str, Any]:
        return json.run(self._data)

    def _lines(self) -> Iterable[Line]:
        return diagnostics.run(self._data, self._names)

    def __repr__(self) -> str:
        moved = "unknown bytes" if self.total_bytes is None else phrases.byte_text(self.total_bytes)
        return f"<Run {moved}, {phrases.plural(len(self._data.findings), 'finding')}>"
