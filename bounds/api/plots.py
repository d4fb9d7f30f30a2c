"""The plots of results that know their kernel, and can run it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bounds.analysis.results import Bound, LoopTrips, Traffic
from bounds.api.setups import integer
from bounds.errors import InputError
from bounds.report import plots
from bounds.report.curves import Sweep

if TYPE_CHECKING:
    from bounds.api.kernel import Kernel

_EFFORT = 0.2


def of_traffic(kernel: Kernel, found: Traffic, name: str | None, over: Iterable[int] | None, ax: Any) -> Any:
    if name is not None:
        return _against(kernel, found.total, None, name, over, f"total {found.unit} bytes", ax)
    if over is not None:
        raise InputError("over gives the values of an input, so name that input too")
    return plots.by_site(found, ax)


def of_loop(kernel: Kernel, found: LoopTrips, position: int, name: str, over: Iterable[int] | None, ax: Any) -> Any:
    if found.problem:
        raise InputError(f"there are no trips to plot: {found.problem}")
    loop = f"the loop of line {found.place.line}" if found.axis is None else f"grid[{found.axis}]"
    return _against(kernel, found.trips, position, name, over, f"trips of {loop}", ax)


def _against(
    kernel: Kernel, bound: Bound, loop: int | None, name: str, over: Iterable[int] | None, quantity: str, ax: Any
) -> Any:
    plots.require_matplotlib()
    if not isinstance(name, str):
        raise InputError(f"an input is named by a string, not {name!r:.40}")
    if not isinstance(over, Iterable | None):
        raise InputError(f"over takes integers, such as range(0, 513), not {over!r:.40}")
    if over is not None and not isinstance(over, range):
        over = sorted({integer(x, "a value to plot at") for x in over})
    with kernel._budget(None, _EFFORT) as budget:
        curve = Sweep(kernel._subject, bound, budget, loop).against(name, over)
    return plots.against(curve, quantity, ax)
