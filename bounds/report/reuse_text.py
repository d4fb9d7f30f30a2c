"""Bytes that are moved more than once, for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.analysis.results import Site
from bounds.report import phrases, wording
from bounds.report.lines import Line, Piece
from bounds.report.text import headed


def refetches(sites: Sequence[Site]) -> list[str]:
    groups: dict[tuple[str, tuple[str, ...]], list[int]] = {}
    for site in sites:
        if site.refetched_by:
            groups.setdefault((site.source, site.refetched_by), []).append(site.place.line)
    return [
        f"{'lines' if lines[1:] else 'line'} {phrases.line_list(lines)}: "
        f"the same data of {source} is fetched on every trip of {' and '.join(loops)}"
        for (source, loops), lines in groups.items()
    ]


def reuse(sites: Sequence[Site], most: int | None) -> list[Line]:
    """The sites that repeat the most bytes come first."""
    weighed: list[tuple[int, list[Piece]]] = []
    for site in sites:
        if site.reuse is None:
            continue
        (end, moved, bound), distinct = site.reuse, site.reuse.distinct.attained
        row: list[Piece] = [
            "window" if site.kind == "pipeline" else str(site.place.line),
            f"reads {site.source}" if end == "source" else f"writes {site.target}",
            *[("unknown", "open") if count is None else f"{count:,}" for count in (moved, distinct)],
            f"{moved / distinct:,.1f}" if moved and distinct else "",
            ("unknown", "open") if bound.max is None else f"{bound.max:,}",
            ("" if distinct is not None else wording.reason(bound.reason) or "", "dim"),
        ]
        weighed.append((0 if moved is None or distinct is None else distinct - moved, row))
    rows = [row for _, row in sorted(weighed, key=lambda pair: pair[0])[:most]]
    titles = "line", "buffer", "moved", "distinct", "times", "most distinct", ""
    more = [f"  and {phrases.plural(len(weighed) - len(rows), 'more site')} (see --all)"] * (len(weighed) > len(rows))
    return ["", *headed(titles, rows, right=(2, 3, 4, 5)), *more] if rows else []
