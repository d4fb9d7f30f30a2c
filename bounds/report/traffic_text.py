"""Traffic for a terminal: the totals, what gives them, and then the heaviest sites."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf

from bounds.analysis.results import Bound, Site, Slack, Traffic
from bounds.report import phrases, reuse_text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line, Piece, table
from bounds.report.text import Names, brief_formula, explanation, formula_lines, headed, labelled, notes

MOST_ROWS = 10
_LONGEST_FOR_A_SITE = 300
UNITS = {"physical": "physical bytes, with tile padding", "logical": "logical bytes, without tile padding"}


def traffic(found: Traffic, names: Names, everything: bool = False) -> list[Line]:
    total, most = found.total, None if everything else MOST_ROWS
    parts = {"explicit": found.explicit, "pipeline": found.pipeline}
    formula = formula_lines(total, names) or [
        line for name, part in parts.items() for line in formula_lines(part, names, name)
    ]
    split = all(part.max != 0 for part in parts.values())
    return [
        heading(total),
        *labelled("unit", [UNITS.get(found.unit, found.unit)]),
        *(line for name, part in parts.items() if split for line in labelled(name, [phrases.byte_span(part)])),
        *(line for name, part in between_chips(found).items() for line in labelled(name, [part])),
        *formula,
        *explanation(total, names, "worst input" if total.exact else "best found"),
        *labelled("slack", [*map(_slack, found.slack[:most]), _more(len(found.slack), most, "place")]),
        *labelled("to close", [phrases.to_close(found.gap)]),
        *_sites(found, most),
        *_site_formulas(found, names, most),
        *_breakdown("direction", found.by_direction, None),
        *_breakdown("buffer", found.by_buffer, most),
        *reuse_text.reuse(found.sites, most),
        *notes([*reuse_text.refetches(found.sites), *found.notes]),
    ]


def between_chips(found: Traffic) -> dict[str, str]:
    parts = found.interconnect._asdict() if found.interconnect else {}
    return {name: f"{phrases.byte_span(part)}, on each chip" for name, part in parts.items()}


def heading(total: Bound) -> Line:
    return [("total: ", "bold"), (phrases.byte_span(total), "bold"), "  ", phrases.tightness(total)]


def limit(total: Bound, most: int) -> Line:
    verdict = total.within(most)
    claim = {
        "proved": "no input moves more than",
        "refuted": f"an input moves {total.attained or 0:,} bytes, over the limit of",
        "unknown": "neither a proof nor an input settles the limit of",
    }[verdict]
    return [(verdict, phrases.STATUS_STYLES[verdict]), f": {claim} {phrases.byte_text(most)}"]


def _more(count: int, most: int | None, noun: str) -> str:
    return "" if most is None or count <= most else f"and {phrases.plural(count - most, 'more ' + noun)} (see --all)"


def _slack(gap: Slack) -> str:
    where = f"{'lines' if gap.lines[1:] else 'line'} {phrases.line_list(gap.lines)}"
    if gap.loops:
        where += f" (in the {'loops of lines' if gap.loops[1:] else 'loop of line'} {phrases.line_list(gap.loops)})"
    return f"{where}: {phrases.gap(gap)}"


def _weight(most: int | None) -> float:
    return inf if most is None else most


def _size_cells(most: int | None) -> list[Piece]:
    return [("unknown", "open"), ""] if most is None else [f"{most:,}", (phrases.binary_size(most), "dim")]


def folded(sites: Sequence[Site]) -> list[list[Site]]:
    """Sites that differ only in place and number of copies, as those of an unrolled loop do."""
    groups: dict[tuple[object, ...], list[Site]] = {}
    for site in sites:
        likeness = site.kind, site.source, site.target, site.direction, site.size[:2], site.place.python[:1]
        groups.setdefault(likeness, []).append(site)
    return [part for group in groups.values() for part in ([group] if len(group) > 3 else [[site] for site in group])]


def _summed(limits: Sequence[int | None]) -> int | None:
    return None if None in limits else sum(limit or 0 for limit in limits)


def most_moved(group: Sequence[Site], found: Traffic) -> int | None:
    """Sites may not all reach their maxima at once, and then their buffers' bounds are lower than the sum."""
    buffers = [found.by_buffer[name].max for name in (group[0].source, group[0].target) if name in found.by_buffer]
    return min([_summed([site.bytes.max for site in group]), *buffers], key=_weight)


def _sites(found: Traffic, most: int | None) -> list[Line]:
    groups = [[site] for site in found.sites] if most is None else folded(found.sites)
    weighed = [(most_moved(group, found), group) for group in groups]
    rows: list[list[Piece]] = []
    for moved, group in sorted(weighed, key=lambda pair: -_weight(pair[0]))[:most]:
        site, lines = group[0], phrases.line_list([site.place.line for site in group])
        copies = phrases.span(_summed([each.count.min for each in group]), _summed([each.count.max for each in group]))
        rows.append(
            [
                "window" if site.kind == "pipeline" else lines + (f" ({len(group)} sites)" if group[1:] else ""),
                *_size_cells(moved),
                copies,
                phrases.span(site.size.min, site.size.max),
                site.source if site.source == site.target else f"{site.source} -> {site.target}",
                (site.direction, "dim"),
                phrases.python_line(site.place),
            ]
        )
    titles = "line", "most bytes", "", "copies", "bytes each", "buffers", "", "source"
    more = _more(len(groups), most, "row")
    return ["", *headed(titles, rows, right=(1, 2, 3, 4)), *([f"  {more}"] if more else [])] if rows else []


def _site_formulas(found: Traffic, names: Names, most: int | None) -> list[Line]:
    """Sites with one formula share a line. That of a kernel's only site has been given."""
    formulas, alike = Formulas(names, _LONGEST_FOR_A_SITE), dict[str, list[Site]]()
    for site in sorted(found.sites if found.sites[1:] else (), key=lambda site: -_weight(site.bytes.max)):
        if text := brief_formula(site.bytes, formulas):
            alike.setdefault(text, []).append(site)

    def label(sites: list[Site]) -> str:
        windows = dict.fromkeys(site.source for site in sites if site.kind == "pipeline")
        lines = [site.place.line for site in sites if site.kind == "explicit"]
        return ", ".join([*windows, *[f"line{'s' * bool(lines[1:])} {phrases.line_list(lines)}"] * bool(lines)])

    texts = [f"{label(sites)}{' each' * bool(sites[1:])}: {text}" for text, sites in list(alike.items())[:most]]
    return ["", *labelled("by site", [*texts, _more(len(alike), most, "formula")])] if texts else []


def _breakdown(title: str, bounds: Mapping[str, Bound], most: int | None) -> list[Line]:
    ordered = sorted(bounds.items(), key=lambda pair: -_weight(pair[1].max))
    rows = [[name, *_size_cells(bound.max)] for name, bound in ordered[:most]]
    more = _more(len(ordered), most, title)
    heading: list[Piece] = [(title, "dim"), ("most bytes", "dim"), ""]
    return ["", *table([heading, *rows], right=(1, 2)), *([f"  {more}"] if more else [])] if rows else []
