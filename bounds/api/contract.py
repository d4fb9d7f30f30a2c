"""What a caller must guarantee."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from bounds.analysis import results
from bounds.api import saving
from bounds.api.session import ENGINE, Session
from bounds.api.verdicts import Safety
from bounds.report.lines import Line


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
        from bounds.analysis.contracts.breaches import broken

        with ENGINE:
            return broken(self._before.subject, self._assume, arrays)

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
