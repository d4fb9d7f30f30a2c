"""Traffic, loops, memory and safety together, as one page."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from bounds.analysis import flops, results
from bounds.analysis.hazards import KINDS
from bounds.analysis.memory.usage import memory
from bounds.analysis.reasons import because
from bounds.analysis.safety.check import check
from bounds.analysis.subject import Subject
from bounds.analysis.traffic.traffic import traffic
from bounds.analysis.trips import trips
from bounds.api import saving
from bounds.api.bound import Bound
from bounds.api.control import Trips
from bounds.api.intensity import Intensity
from bounds.api.memory import Memory
from bounds.api.result import Result
from bounds.api.session import ENGINE, Answer, Session, asked
from bounds.api.traffic import Traffic
from bounds.api.verdicts import Safety
from bounds.errors import InputError
from bounds.report import phrases, text, traffic_text, wording
from bounds.report.curves import Curve, Sweep
from bounds.report.lines import Line
from bounds.report.page import Contents, page
from bounds.solve import limits
from bounds.solve.budget import Budget, Stopped, Supervisor

_MOST_CURVES = 3
_MOST_SITES_CHECKED = 500  # at the default effort; with more, safety takes several times as long as all the rest


class Report(Result[Contents]):
    """What `bounds report` writes, and the answers in it."""

    __slots__ = ()

    @property
    def traffic(self) -> Traffic:
        return Traffic(self._data.traffic, self._session)

    @property
    def safety(self) -> Safety:
        return Safety(self._data.safety, self._session)

    @property
    def trips(self) -> Trips | None:
        """None if the time ran out first."""
        return None if self._data.trips is None else Trips(self._data.trips, self._session)

    @property
    def memory(self) -> Memory | None:
        """None if the time ran out first, or if the function is no TPU kernel."""
        return None if self._data.memory is None else Memory(self._data.memory, self._names)

    @property
    def flops(self) -> Bound:
        return Bound(self._data.intensity.flops, self._names)

    @property
    def intensity(self) -> Intensity:
        return Intensity(self._data.intensity, self._names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page, whole or not at all."""
        saving.save(path, self.html(), self._session.protected_files)

    def html(self) -> str:
        """One page, which loads nothing else."""
        with ENGINE:
            return page(self._session.subject, self._data)

    def _json(self) -> dict[str, Any]:
        answers = {name: getattr(self, name) for name in ("traffic", "safety", "flops", "intensity", "memory")}
        return {name: None if answer is None else answer._json() for name, answer in answers.items()}

    def _lines(self) -> Iterable[Line]:
        total, verdicts = self._data.traffic.total, self._data.safety[:3]
        why = verdicts[0].reason
        lines: list[Line] = [
            [f"{kind:11}", (it.status, phrases.STATUS_STYLES[it.status])] for kind, it in zip(KINDS, verdicts)
        ]
        skipped = [f"safety is {wording.reason(why)}"] if why and why.kind == "skipped" else []
        return [traffic_text.heading(total), *lines, *text.notes(skipped)]

    def __repr__(self) -> str:
        return f"<Report of {self.traffic!r} and {self.safety!r}>"


def report(session: Session, supervisor: Supervisor, effort: float) -> Report:
    def within(part: float, question: Callable[[Subject, Budget], Answer], effort: float = effort) -> Answer:
        """With a whole budget of work, but only a part of the time that is left, so that later questions get some."""
        deadline, now = supervisor.deadline, time.monotonic()
        supervisor.deadline = min(deadline, now + part * (deadline - now))
        try:
            return asked(partial(question, session.subject), effort=effort)
        finally:
            supervisor.deadline = deadline

    def curves(subject: Subject, budget: Budget) -> list[Curve]:
        try:
            return Sweep(subject, moved.total, budget.share(limits.CURVES)).telling(_MOST_CURVES)
        except InputError:  # what cannot be run has no curve, and the notes say why
            return []

    def flops_of_worst(subject: Subject, budget: Budget) -> int | None:
        return flops.flops_on(subject, moved.total.witness, budget)

    moved = within(0.5, traffic)
    needed = len(moved.sites) // _MOST_SITES_CHECKED + 1
    checked = needed <= max(effort, 1)
    unknown = results.Verdict(
        "unknown", reason=because("timeout") if checked else because("skipped", len(moved.sites), needed)
    )
    intensity = flops.Intensity(results.Bound(0, None, reason=because("timeout")), moved.total, None)
    found = Contents(moved, None, results.Safety(unknown, unknown, unknown, (), ()), [], intensity)
    with suppress(Stopped):  # what is proved by now still makes a page
        found = found._replace(trips=within(0.25, trips))
        found = found._replace(memory=within(0.2, memory) if session.function.is_kernel else None)
        found = found._replace(intensity=intensity._replace(flops=within(0.2, flops.flops)))
        found = found._replace(intensity=found.intensity._replace(flops_on_witness=within(0.1, flops_of_worst)))
        found = found._replace(curves=within(0.2, curves, min(effort, 1)) if moved.total.depends_on else [])
        found = found._replace(safety=within(1, check)) if checked else found
    return Report(found, session)
