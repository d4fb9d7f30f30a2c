"""What a caller must guarantee."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

from bounds.analysis import results
from bounds.analysis.reasons import Advice, assumptions
from bounds.api import saving
from bounds.api.session import ENGINE, Session, asked
from bounds.api.verdicts import Safety
from bounds.report.lines import Line
from bounds.solve import limits
from bounds.solve.budget import Stopped


class Contract(Safety):
    """The conditions under which a kernel stays in bounds, with the three verdicts under them."""

    __slots__ = ("_assume", "_before")

    def __init__(self, assume: tuple[str, ...], safety: results.Safety, held: Session, before: Session) -> None:
        super().__init__(safety, held)
        self._assume, self._before = assume, before

    @property
    def assume(self) -> tuple[str, ...]:
        """In the language of assumptions, beyond those that the kernel had."""
        return self._assume

    def broken_by(self, arrays: Mapping[str, Any]) -> tuple[str, ...]:
        """The conditions that these arrays break. They are given as for `run`, and each that is named is needed."""
        from bounds.analysis.arguments import over_arguments
        from bounds.analysis.contracts.breaches import broken

        with ENGINE:
            return broken(over_arguments(self._before.subject).given(arrays), self._assume, arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an assumption file, whole or not at all."""
        status = f"# Under these conditions in_bounds is {self.in_bounds.status}."
        saving.save(path, "".join(f"{line}\n" for line in (status, *self._assume)), self._session.protected_files)

    def _json(self) -> dict[str, Any]:
        return super()._json() | {"assume": list(self._assume)}

    def _lines(self) -> Iterable[Line]:
        nothing = "The caller need guarantee nothing more." if self.in_bounds.proved else "No condition was found."
        yield "The caller must guarantee:" if self._assume else nothing
        yield from (f"  {condition}" for condition in self._assume)
        yield ""
        yield from super()._lines()

    def __repr__(self) -> str:
        return f"<Contract {'; '.join(self._assume) or 'of no conditions'}: in_bounds {self.in_bounds.status}>"


def with_remedies(held: Session, safety: results.Safety, effort: float) -> results.Safety:
    """A race or a hang gets, as its advice, the first of some conditions under which `check` proves it gone."""
    from bounds.analysis.contracts.remedies import remedies
    from bounds.analysis.safety.check import check

    @cache
    def checked(advice: tuple[Advice, ...]) -> results.Safety:
        subject = held.subject.assuming(assumptions(advice))
        return asked(partial(check, subject), effort=effort * limits.REMEDY_EFFORT)

    with suppress(Stopped):
        for kind in ("race_free", "balanced"):
            if (verdict := getattr(safety, kind)).witness is not None and safety.in_bounds.status == "proved":
                guesses = asked(partial(remedies, held.subject, verdict.witness), effort=min(effort, 1))
                advice = next((it for it in guesses if getattr(checked(it), kind).status == "proved"), ())
                safety = safety._replace(**{kind: verdict._replace(advice=advice)})
    return safety
