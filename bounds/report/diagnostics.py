"""Findings as a compiler would print them."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.analysis.results import ChipBytes, Finding, Place, Run, Safety
from bounds.errors import with_caret
from bounds.report import phrases, story_text, wording
from bounds.report.lines import Line, Piece, table
from bounds.report.text import Names, advice, headed, labelled, notes, verdict_details

MOST_FINDINGS = 10
_MOST_FRAMES = 3
_MOST_ASSUMPTIONS = 8


def _at(place: Place, label: tuple[str, str], message: str) -> list[Line]:
    excerpt = with_caret(place.text, place.column).split("\n") if place.text.strip() else []
    frames = [f"{frame.file}:{frame.line}" for frame in place.python[:_MOST_FRAMES]]
    heading: Line = [(f"{place.file}:{place.line}:{place.column}: ", "bold"), label, message]
    return [heading, *excerpt, *labelled("python", frames)]


def finding(found: Finding, names: Names, assumed: Sequence[str] | None = None) -> list[Line]:
    """Without `assumed`, the input is one that the user gave, and is not repeated."""
    lines = _at(found.place, (f"{found.kind}: ", "bad"), wording.fault(found.fault))
    if found.other is not None:
        lines += _at(found.other, ("note: ", "open"), "the other party is here")
    if found.copies:
        lines += labelled(
            "likewise", [f"on {phrases.plural(len(found.copies), 'more line')}, from {found.copies[0]} on"]
        )
    lines += labelled("device", [None if found.device is None else str(found.device)])
    lines += labelled("iteration", [phrases.iteration(found.iteration)])
    if assumed is not None:
        more = len(assumed) - _MOST_ASSUMPTIONS
        shown = [text if len(text) < 200 else text[:200] + " ..." for text in assumed[:_MOST_ASSUMPTIONS]]
        lines += labelled("input", phrases.inputs(found.witness, names))
        lines += labelled("assumed", [*(shown or ["nothing"]), f"and {more} more" if more > 0 else ""])
    return lines + (story_text.lines(found.story) if found.story else [])


def _findings(findings: Sequence[Finding], names: Names, assumed: Sequence[str] | None) -> list[Line]:
    more = len(findings) - MOST_FINDINGS
    lines = [line for found in findings[:MOST_FINDINGS] for line in (*finding(found, names, assumed), "")]
    return [*lines, *([f"and {phrases.plural(more, 'more finding')} (see --json)", ""] if more > 0 else [])]


def safety(found: Safety, names: Names, assumed: Sequence[str]) -> list[Line]:
    lines = _findings(found.findings, names, assumed)
    for kind, verdict in (("in_bounds", found.in_bounds), ("race_free", found.race_free), ("balanced", found.balanced)):
        lines.append([f"{kind:11}", (verdict.status, phrases.STATUS_STYLES[verdict.status])])
        lines += verdict_details(verdict, names) if verdict.status == "unknown" else advice(verdict.advice)
    return [*lines, *notes(found.notes)]


def run(found: Run, names: Names) -> list[Line]:
    return [*_findings(found.findings, names, None), *run_summary(found)]


def run_summary(found: Run) -> list[Line]:
    explicit, pipeline = found.explicit_bytes, found.pipeline_bytes
    total = None if explicit is None or pipeline is None else explicit + pipeline
    texts = ["unknown" if count is None else phrases.byte_text(count) for count in (total, explicit, pipeline)]
    count: Piece = (str(len(found.findings)), "bad") if found.findings else ("none", "good")
    count = count if found.findings or found.is_checked else ("unknown", "open")
    cells: list[Piece] = [(texts[0], "bold"), *texts[1:], found.unit, count]
    rows = list(zip(("total", "explicit", "pipeline", "unit", "findings"), cells))
    chips: list[list[Piece]] = [[str(at), *(f"{n:,}" for n in each)] for at, each in enumerate(found.devices)]
    by_chip = ["", *headed(("device", *ChipBytes._fields), chips, right=range(5))] if chips else []
    return [*table(rows, indent=""), *by_chip, *notes(found.notes)]
