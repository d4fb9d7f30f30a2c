"""The answer of `covers`."""

from __future__ import annotations

from typing import NamedTuple

from bounds.analysis.results import Verdict


class Coverage(NamedTuple):
    output: str  # by the user's name
    verdict: Verdict
    element: tuple[int, ...] | None = None  # that the witness, or else the candidate, leaves unwritten
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return self.verdict.status
