"""What the plots show, apart from how they are drawn: in SVG for the report, or with matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from bounds.analysis.results import Site, Traffic
from bounds.report import phrases, traffic_text
from bounds.report.fragments import buffers

if TYPE_CHECKING:
    from bounds.report.curves import Curve

BLUE, ORANGE, RED, GREY = "#2f6fb7", "#e39b2d", "#c8372d", "#8a94a0"  # apart in lightness too, for the colour-blind
SITE_COLOURS = {"explicit": BLUE, "pipeline": GREY}
_MOST_BARS = 10
_LONGEST_LABEL = 36


class Bar(NamedTuple):
    label: str
    place: str
    bytes: int | None
    site: Site  # the first of those that it stands for

    @property
    def amount(self) -> str:
        return "no bound" if self.bytes is None else amount(self.bytes, "bytes")


def amount(count: int, quantity: str) -> str:
    return (phrases.binary_size(count) or f"{count:,} B") if quantity == "bytes" else f"{count:,}"


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def bars(found: Traffic) -> tuple[list[Bar], int]:
    """The heaviest sites, grouped as in the terminal, and how many sites are left out."""
    groups = [(traffic_text.most_moved(group, found), group) for group in traffic_text.folded(found.sites)]
    groups.sort(key=lambda pair: (pair[0] is not None, -(pair[0] or 0)))
    shown = []
    for most, group in groups[:_MOST_BARS]:
        site = group[0]
        where = "window" if site.kind == "pipeline" else f"line {site.place.line}"
        place = [f"{len(group):,} sites from {where}" if group[1:] else where, phrases.python_line(site.place)]
        shown.append(Bar(shortened(buffers(site)), shortened(", ".join(filter(None, place))), most, site))
    return shown, sum(len(group) for _, group in groups[_MOST_BARS:])


def ticks(low: int, high: int, binary: bool, most: int = 6) -> range:
    """Round integers from `low` to `high`: multiples of a power of two, or of 1, 2 or 5 times a power of ten."""
    base, factors = (2, (1,)) if binary else (10, (1, 2, 5))
    scale = 1
    while not (steps := [scale * k for k in factors if (high - low) // (scale * k) < most]):
        scale *= base
    return range(-(-low // steps[0]) * steps[0], high + 1, steps[0])


def x_ticks(curve: Curve) -> range:
    low, high = curve.points[0][0], curve.points[-1][0]
    return ticks(low, high, binary=high >= 16 and high % 16 == 0 and high % 10 != 0)


def top(curve: Curve) -> int:
    return max(1, curve.ceiling or 0, *(y for _, y in curve.points))


def worst_label(curve: Curve) -> str:
    return "worst case" if curve.worst and curve.worst[1] == curve.bound.max else "worst found"


def ceiling_label(curve: Curve) -> str:
    most = curve.bound.max
    if most is None:
        return "no maximum is proved"
    return f"proved maximum: {amount(most, curve.quantity)}" + " (off the scale)" * (curve.ceiling is None)
