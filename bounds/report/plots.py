"""Plots with matplotlib. Each function draws on the axes that it is given, or on new ones, and returns them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bounds.analysis.reasons import Cell
from bounds.errors import InputError
from bounds.report import charts, phrases, wording
from bounds.report.charts import BLUE, GREY, ORANGE, RED
from bounds.report.lines import printable

if TYPE_CHECKING:
    from bounds.analysis.results import Traffic
    from bounds.analysis.slices.concrete import Interval
    from bounds.analysis.slices.overlap import Overlap
    from bounds.report.curves import Curve

_FEW_POINTS = 40


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'kernel-bounds[notebook]'") from None


def _axes(ax: Any, height: float) -> Any:
    require_matplotlib()
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def _literal(text: str) -> str:
    """matplotlib reads what is between dollars as TeX."""
    return printable(text).replace("$", r"\$")


def _ticks(axis: Any, places: Iterable[int], labels: Iterable[str]) -> None:
    axis.set_ticks([*map(float, places)], [*map(_literal, labels)])


def _title(ax: Any, text: str) -> None:
    ax.set_title(_literal(text), loc="left", fontsize="medium")


def against(curve: Curve, quantity: str, ax: Any) -> Any:
    ax, top = _axes(ax, 3.2), charts.top(curve)
    xs, ys = ([*map(float, column)] for column in zip(*curve.points))
    ax.plot(xs, ys, color=BLUE, marker="o" if len(xs) <= _FEW_POINTS else None, markersize=4, clip_on=False)
    if curve.ceiling is None:
        ax.plot([], [], " ", label=charts.ceiling_label(curve))
    else:
        ax.axhline(float(curve.ceiling), color=RED, linestyle="--", linewidth=1, label=charts.ceiling_label(curve))
    if curve.worst is not None:
        ax.plot(*map(float, curve.worst), "o", color=RED, label=f"{charts.worst_label(curve)} at {curve.worst[0]:,}")
    across, up = charts.x_ticks(curve), charts.ticks(0, top, binary=curve.quantity == "bytes")
    _ticks(ax.xaxis, across, (f"{x:,}" for x in across))
    _ticks(ax.yaxis, up, (charts.amount(y, curve.quantity) for y in up))
    label = f"{curve.input}, with {curve.others}" if curve.others else curve.input
    ax.set(xlabel=_literal(label), ylabel=_literal(quantity), ylim=(0, top * 1.06))
    ax.grid(axis="y", alpha=0.3)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def by_site(found: Traffic, ax: Any) -> Any:
    bars, left_out = charts.bars(found)
    if not bars:
        raise InputError("there is no DMA site to plot")
    ax, longest = _axes(ax, 0.9 + 0.48 * len(bars)), max([1, *(bar.bytes or 0 for bar in bars)])
    widths = [float(longest if bar.bytes is None else bar.bytes) for bar in bars]
    colours = [ORANGE if bar.bytes is None else charts.SITE_COLOURS[bar.site.kind] for bar in bars]
    ax.bar_label(ax.barh(range(len(bars)), widths, 0.6, color=colours), [bar.amount for bar in bars], padding=4)
    ax.set_yticks(range(len(bars)), [f"{_literal(bar.label)}\n{_literal(bar.place)}" for bar in bars], fontsize="small")
    across = charts.ticks(0, longest, binary=True)
    _ticks(ax.xaxis, across, (charts.amount(x, "bytes") for x in across))
    ax.set(xlim=(0, longest * 1.2), ylim=(len(bars) - 0.5, -0.5))
    _title(ax, f"Most {found.unit} bytes by site" + (f" ({left_out:,} lighter ones not shown)" if left_out else ""))
    return ax


def slices(found: Overlap, names: Mapping[str, str], ax: Any) -> Any:
    from bounds.report.footprints import footprints

    example = found.meeting or found.apart
    if example is None or not example.sets:
        raise InputError(
            f"there is no pair of slices in one buffer to draw: {wording.reason(found.reason) or 'no input was found'}"
        )
    picture = footprints(example)
    lanes = len(picture.ranges) == 1
    ax = _axes(ax, 2.1 if lanes else 3.8)
    from matplotlib.collections import PolyCollection

    iterations = [phrases.iteration(each) for each in example.iterations]
    labels = [f"{label} at {at}" if at and found.across else label for label, at in zip(found.labels, iterations)]
    labels.append(f"shared: {phrases.plural(example.shared, found.unit.removesuffix('s'))}")
    matters = found.shared.depends_on or [Cell(names.get(key, key)) for key in example.input if key != "grid"]
    given = phrases.inputs(example.input, names, matters) if matters else []
    title, handles = "; ".join(filter(None, [*given[:3], "" if found.across else iterations[0]])), []
    for lane, (layer, colour) in enumerate(zip(picture.layers, (BLUE, ORANGE, RED))):
        corners = []
        for rows, columns in layer:  # an element is a square about its index
            top, bottom = (lane - 0.35, lane + 0.35) if lanes else (rows[0] - 0.5, rows[1] - 0.5)
            left, right = columns[0] - 0.5, columns[1] - 0.5
            corners.append([(left, top), (right, top), (right, bottom), (left, bottom)])
        style = {"facecolor": (colour, 1 if lane == 2 else 0.55), "edgecolor": colour, "linewidth": 0.8}
        handles.append(ax.add_collection(PolyCollection(corners, **style)))
    rectangles = [*picture.layers[0], *picture.layers[1]]
    low, high = _view([columns for _, columns in rectangles], picture.ranges[-1])
    across = charts.ticks(low, high - 1, binary=True, most=8 if high < 10_000 else 5)
    _ticks(ax.xaxis, across, (f"{x:,}" for x in across))
    buffer, rank = found.buffers[0], len(picture.ranges)
    ax.set_xlim(low - 0.5, high - 0.5)
    if lanes:
        ax.set(yticks=[], ylim=(2.6, -0.6), xlabel=_literal(f"{found.unit.removesuffix('s')} of {buffer}"))
        ax.spines["left"].set_visible(False)
    else:
        low, high = _view([rows for rows, _ in rectangles], picture.rows)
        down = charts.ticks(low, high - 1, binary=True, most=8)
        _ticks(ax.yaxis, down, (", ".join(map(str, picture.subscripts(row))) for row in down))
        leading = "dimension 0" if rank == 2 else f"dimensions 0 to {rank - 2}"
        ax.set(ylim=(high - 0.5, low - 0.5), xlabel=_literal(f"dimension {rank - 1} of {buffer}"), ylabel=leading)
        ax.set_facecolor((GREY, 0.12))
    ax.legend(
        handles,
        [*map(_literal, labels)],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3 if sum(map(len, labels)) < 70 else 1,
        frameon=False,
        borderaxespad=0,
        fontsize="small",
        alignment="left",
        title=_literal(title),
    )
    return ax


def _view(used: Sequence[Interval], whole: Interval) -> Interval:
    """The whole buffer, or just the part about the slices if they would be lost in it."""
    low, high = min([start for start, _ in used], default=whole[0]), max([end for _, end in used], default=whole[1])
    start, end = min(low, whole[0]), max(high, whole[1])
    margin = (high - low + 1) // 2
    return (start, end) if end - start <= 8 * (high - low) else (max(start, low - margin), min(end, high + margin))
