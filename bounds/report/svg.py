"""The report's plots. They are drawn here so that it needs no extra, can link from them, and never varies."""

from __future__ import annotations

from bounds.analysis.results import Traffic
from bounds.report import charts
from bounds.report.curves import Curve
from bounds.report.markup import Content, Html, joined, tag

_WIDTH, _HEIGHT = 520, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 500, 28, 206
_ROW = 40
_FEW_POINTS = 40


def _figure(caption: str, height: int, *shapes: Content) -> Html:
    drawing = tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", aria_label=caption)
    return tag("figure", tag("figcaption", caption), drawing)


def _text(x: float, y: float, *text: Content, anchor: str | None = None, style: str | None = None) -> Html:
    return tag("text", *text, x=x, y=y, text_anchor=anchor, class_=style)


def by_site(found: Traffic) -> Html:
    bars, left_out = charts.bars(found)
    longest, shapes = max([1, *(bar.bytes or 0 for bar in bars)]), []
    for at, bar in enumerate(bars):
        y = at * _ROW
        width = 430 if bar.bytes is None else round(430 * bar.bytes / longest, 1)
        colour = charts.ORANGE if bar.bytes is None else charts.SITE_COLOURS[bar.site.kind]
        row = joined(
            [
                _text(0, y + 16, bar.label, tag("tspan", bar.place, dx=8, class_="dim")),
                tag("rect", x=0, y=y + 22, width=max(width, 1), height=13, rx=2, fill=colour),
                _text(round(width + 7, 1), y + 33, bar.amount),
            ]
        )
        shapes.append(tag("a", row, href=f"#L{bar.site.place.line}"))
    if left_out:
        shapes.append(_text(0, len(bars) * _ROW + 18, f"and {left_out:,} more in the table", style="dim"))
    return _figure("Most bytes by site", len(bars) * _ROW + (26 if left_out else 4), *shapes) if bars else Html()


def against(curve: Curve) -> Html:
    low, high, top = curve.points[0][0], curve.points[-1][0], charts.top(curve)

    def across(x: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (x - low) / max(1, high - low), 1)

    def up(y: int) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * y / top, 1)

    shapes = []
    for y in charts.ticks(0, top, binary=curve.quantity == "bytes"):
        shapes.append(tag("path", d=f"M{_LEFT} {up(y)}H{_RIGHT}", class_="rule"))
        shapes.append(
            _text(_LEFT - 8, round(up(y) + 4, 1), charts.amount(y, curve.quantity), anchor="end", style="dim")
        )
    for x in charts.x_ticks(curve):
        shapes.append(tag("path", d=f"M{across(x)} {_BOTTOM}v5", class_="rule"))
        shapes.append(_text(across(x), _BOTTOM + 19, f"{x:,}", anchor="middle", style="dim"))
    shapes.append(_text((_LEFT + _RIGHT) // 2, _HEIGHT - 6, charts.shortened(curve.input), anchor="middle"))
    if curve.ceiling is not None:
        shapes.append(
            tag("path", d=f"M{_LEFT} {up(curve.ceiling)}H{_RIGHT}", stroke=charts.RED, stroke_dasharray="5 4")
        )
    shapes.append(_text(_LEFT, _TOP - 9, charts.ceiling_label(curve), style="bad"))
    points = " ".join(dict.fromkeys(f"{across(x)},{up(y)}" for x, y in curve.points))
    shapes.append(tag("polyline", points=points, fill="none", stroke=charts.BLUE, stroke_width=2))
    if len(curve.points) <= _FEW_POINTS:
        shapes += [tag("circle", cx=across(x), cy=up(y), r=3, fill=charts.BLUE) for x, y in curve.points]
    if curve.worst is not None:
        x, y = curve.worst
        shapes.append(tag("circle", cx=across(x), cy=up(y), r=5, fill=charts.RED, class_="worst"))
        shapes.append(_text(_RIGHT, _TOP - 9, f"● {charts.worst_label(curve)} at {x:,}", anchor="end", style="bad"))
    return _figure(f"Total bytes against {charts.shortened(curve.input)}", _HEIGHT, *shapes)
