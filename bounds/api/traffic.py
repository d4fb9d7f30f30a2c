"""The bytes that a kernel moves."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

from bounds.analysis import results
from bounds.analysis.reasons import because
from bounds.api.bound import Bound
from bounds.api.result import Names, Result, field
from bounds.api.session import asked
from bounds.api.thresholds import byte_count, percentage
from bounds.api.verdicts import Verdict
from bounds.ir import Location
from bounds.report import change, json, phrases, traffic_text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line, render


class Site(Result[results.Site]):
    """A DMA start, or a BlockSpec window."""

    __slots__ = ()

    line: int = field("place.line")
    python: tuple[Location, ...] = field("place.python", "The Python call stack, innermost first.")
    kind: str = field("kind", "`explicit` or `pipeline`.")
    source: str = field("source")
    target: str = field("target")
    direction: str = field("direction")
    count: Bound = field("count", "How many copies it makes in all.", Bound)
    size: Bound = field("size", "The bytes of one copy.", Bound)
    bytes: Bound = field("bytes", "The bytes of all its copies.", Bound)
    refetched_by: tuple[str, ...] = field("refetched_by", "The loops on each of whose trips it fetches the same data.")
    distinct: Bound | None = field("reuse.distinct", "The different bytes that it touches in HBM, with `reuse`.", Bound)

    def _json(self) -> dict[str, Any]:
        return json.site(self._data, Formulas(self._names))

    def __repr__(self) -> str:
        return f"<Site line {self.line}, {self.source} -> {self.target}: {phrases.byte_span(self._data.bytes)}>"


def _bounds(found: dict[str, results.Bound], names: Names) -> dict[str, Bound]:
    return {name: Bound(bound, names) for name, bound in found.items()}


class Traffic(Result[results.Traffic]):
    """The bytes that one call of a kernel moves."""

    __slots__ = ()

    unit: str = field("unit", "`physical` bytes include tile padding, and `logical` ones do not.")
    explicit: Bound = field("explicit", "The DMAs that the kernel starts itself.", Bound)
    pipeline: Bound = field("pipeline", "The copies of BlockSpec windows.", Bound)
    total: Bound = field("total", convert=Bound)
    sites: tuple[Site, ...] = field(
        "sites", "In the order of the text.", lambda sites, names: tuple(Site(site, names) for site in sites)
    )
    by_direction: dict[str, Bound] = field("by_direction", convert=_bounds)
    by_buffer: dict[str, Bound] = field("by_buffer", "The bytes read from each buffer or written to it.", _bounds)
    sent: Bound | None = field("interconnect.sent", "By one chip to others. None for one chip alone.", Bound)
    received: Bound | None = field("interconnect.received", "By one chip from others.", Bound)
    local: Bound | None = field("interconnect.local", "The total of one chip, less what it sends.", Bound)
    notes: tuple[str, ...] = field("notes")
    gap: dict[str, Any] | None = field(
        "gap", "What would close most of the gap, if the total is not exact.", lambda found, _: json.gap(found)
    )

    @property
    def bytes_accessed(self) -> int:
        """The proved maximum of the total. Raises ValueError if there is none."""
        total = self.total
        if total.max is None:
            raise ValueError(f"the traffic has no upper bound: {total.reason}")
        return total.max

    def within(self, max_bytes: int | str) -> Verdict:
        """Whether no input moves more than this, such as 65536 or "1.5MiB"."""
        total, limit = self._data.total, byte_count(max_bytes, "within")
        return _gate(total.within(limit), traffic_text.limit(total, limit), self)

    def text(self, *, all: bool = False) -> str:
        """What `bounds dma` prints. `all` lists every site and buffer, not only the heaviest."""
        return render(traffic_text.traffic(self._data, self._names, all))

    def cost_estimate(self, *, flops: int | None = None, transcendentals: int = 0) -> Any:
        """A `pl.CostEstimate` of the most bytes and, unless given, the most matrix FLOPs. Needs the `jax` extra."""
        from bounds.frontend.installation import require_jax

        require_jax()
        from jax.experimental import pallas

        moved = self.bytes_accessed
        flops = self._most_flops() if flops is None else flops
        return pallas.CostEstimate(flops=flops, transcendentals=transcendentals, bytes_accessed=moved)

    def _most_flops(self) -> int:
        """An estimate is only a hint to the compiler, so one with bytes alone is better than an error."""
        from bounds.analysis.flops import flops

        found = Bound(asked(partial(flops, self._session.subject)), self._names)
        if found.max is None:
            warnings.warn(f"the cost estimate has 0 FLOPs unless you give flops=: {found.reason}", stacklevel=3)
        return found.max or 0

    def plot(self, against: str | None = None, *, over: Iterable[int] | None = None, ax: Any = None) -> Any:
        """Draws the bytes by site, or the total against an input with the worst case marked. Gives matplotlib axes."""
        from bounds.api import plots

        return plots.of_traffic(self._session, self._data, against, over, ax)

    def _json(self) -> dict[str, Any]:
        return json.traffic(self._data, self._names)

    def _lines(self) -> Iterable[Line]:
        return traffic_text.traffic(self._data, self._names)

    def __repr__(self) -> str:
        total, sites = self._data.total, phrases.plural(len(self._data.sites), "site")
        return f"<Traffic {phrases.byte_span(total)}, {self.unit}, {'exact' if total.exact else 'not exact'}, {sites}>"


def _gate(status: Any, line: Line, traffic: Traffic) -> Verdict:
    """The verdict on a limit, with the line that the command prints as its reason."""
    reason = None if status == "proved" else because("said", render([line]).partition(": ")[2])
    witness = traffic._data.total.witness if status == "refuted" else None
    return Verdict(results.Verdict(status, witness, reason), traffic._names)


class Change(Result[tuple[Traffic, Traffic]]):
    """What a change to a kernel did to its worst case."""

    __slots__ = ()

    @property
    def old(self) -> Traffic:
        return self._data[0]

    @property
    def new(self) -> Traffic:
        return self._data[1]

    @property
    def direction(self) -> str:
        """`more`, `less`, `same`, or `unknown` where the two brackets overlap."""
        return change.direction(self.old._data.total, self.new._data.total)

    @property
    def delta(self) -> int | None:
        """The new proved maximum less the old."""
        return change.delta(self.old._data.total, self.new._data.total)

    @property
    def growth(self) -> float | None:
        """`delta` in percent of the old maximum. It is that of the true worst case only if both are exact."""
        return change.growth(self.old._data.total, self.new._data.total)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(change.joint_notes(self.old._data, self.new._data))

    def within(self, max_growth: float | str) -> Verdict:
        """Whether the true worst case grows by at most this many percent. A witness is an input of the new kernel."""
        sides = self.old._data, self.new._data, percentage(max_growth, "within")
        return _gate(change.within(*sides), change.limit(*sides), self.new)

    def _json(self) -> dict[str, Any]:
        return change.as_json(self.old._data, self.old._names, self.new._data, self.new._names)

    def _lines(self) -> Iterable[Line]:
        return change.as_text(self.old._data, self.old._names, self.new._data, self.new._names)

    def __repr__(self) -> str:
        return f"<Change {self.direction}>"
