"""A bound against a limit."""

from __future__ import annotations

from bounds.analysis.results import Bound


def within_limit(bound: Bound, limit: int) -> str:
    """The verdict on `q <= limit`. Only a witness refutes it."""
    if bound.max is not None and bound.max <= limit:
        return "proved"
    return "refuted" if bound.attained is not None and bound.attained > limit else "unknown"
