"""The plots of results that know their kernel, and can run it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.analysis.results import Bound, LoopTrips, Traffic
from bounds.api.session import Session, asked
from bounds.api.setups import integer
from bounds.errors import InputError
from bounds.report import plots
from bounds.report.curves import Sweep

_EFFORT = 0.4  # half of it is for the first curve


def of_traffic(session: Session, found: Traffic, name: str | None, over: Iterable[int] | None, ax: Any) -> Any:
    if name is not None:
        return _against(session, found.total, None, name, over, f"total {found.unit} bytes", ax)
    if over is not None:
        raise InputError("over gives the values of an input, so name that input too")
    return plots.by_site(found, ax)


def of_loop(session: Session, found: LoopTrips, position: int, name: str, over: Iterable[int] | None, ax: Any) -> Any:
    if found.problem:
        raise InputError(f"there are no trips to plot: {found.problem}")
    loop = f"the loop of line {found.place.line}" if found.axis is None else f"grid[{found.axis}]"
    return _against(session, found.trips, position, name, over, f"trips of {loop}", ax)


def _against(
    session: Session, bound: Bound, loop: int | None, name: str, over: Iterable[int] | None, quantity: str, ax: Any
) -> Any:
    plots.require_matplotlib()
    if not isinstance(name, str):
        raise InputError(f"an input is named by a string, not {name!r:.40}")
    if not isinstance(over, Iterable | None):
        raise InputError(f"over takes integers, such as range(0, 513), not {over!r:.40}")
    points = over if isinstance(over, range | None) else sorted({integer(x, "a value to plot at") for x in over})
    curve = asked(lambda budget: Sweep(session.subject, bound, budget, loop).against(name, points), effort=_EFFORT)
    return plots.against(curve, quantity, ax)
