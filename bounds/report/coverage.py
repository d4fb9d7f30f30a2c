"""The answer of `covers`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Mapping

from bounds.analysis.coverage.results import Coverage
from bounds.report import json, text
from bounds.report.lines import Line


def claim(found: Coverage) -> str:
    return f"every element of {found.output} is written"


def lines(found: Coverage, names: Mapping[str, str]) -> list[Line]:
    return [*text.verdict(claim(found), found.verdict, names), *text.notes(found.notes)]


def as_json(found: Coverage) -> json.Json:
    element = None if found.element is None else list(found.element)
    return json.document({**json.verdict(found.verdict), "element": element}, found.notes)
