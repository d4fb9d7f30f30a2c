"""The bytes that a kernel moves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bounds.analysis import results
from bounds.api.bound import Bound
from bounds.api.result import Names, Result
from bounds.ir import Location
from bounds.report import json, phrases, traffic_text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line

if TYPE_CHECKING:
    from bounds.api.kernel import Kernel


class Site(Result[results.Site]):
    """A DMA start, or a BlockSpec window."""

    __slots__ = ()

    @property
    def line(self) -> int:
        return self._data.place.line

    @property
    def python(self) -> tuple[Location, ...]:
        """The Python call stack, innermost first, each with `file`, `line` and `column`."""
        return self._data.place.python

    @property
    def kind(self) -> str:
        """`explicit` or `pipeline`."""
        return self._data.kind

    @property
    def source(self) -> str:
        return self._data.source

    @property
    def target(self) -> str:
        return self._data.target

    @property
    def direction(self) -> str:
        return self._data.direction

    @property
    def count(self) -> Bound:
        """How many copies it makes in all."""
        return Bound(self._data.count, self._names)

    @property
    def size(self) -> Bound:
        """The bytes of one copy."""
        return Bound(self._data.size, self._names)

    @property
    def bytes(self) -> Bound:
        """The bytes of all its copies."""
        return Bound(self._data.bytes, self._names)

    @property
    def refetched_by(self) -> tuple[str, ...]:
        """The loops on each of whose trips it fetches the same data."""
        return self._data.refetched_by

    @property
    def distinct(self) -> Bound | None:
        """The different bytes that all its copies touch, at the end in HBM; only from `dma(reuse=True)`."""
        return self._data.reuse and Bound(self._data.reuse.distinct, self._names)

    def _json(self) -> dict[str, Any]:
        return json.site(self._data, Formulas(self._names))

    def __repr__(self) -> str:
        return f"<Site line {self.line}, {self.source} -> {self.target}: {phrases.byte_span(self._data.bytes)}>"


class Traffic(Result[results.Traffic]):
    """The bytes that one call of a kernel moves."""

    __slots__ = ("_kernel",)

    def __init__(self, data: results.Traffic, names: Names, kernel: Kernel) -> None:
        super().__init__(data, names)
        self._kernel = kernel

    @property
    def unit(self) -> str:
        """`physical` bytes include tile padding, and `logical` ones do not."""
        return self._data.unit

    @property
    def explicit(self) -> Bound:
        """The DMAs that the kernel starts itself."""
        return Bound(self._data.explicit, self._names)

    @property
    def pipeline(self) -> Bound:
        """The copies of BlockSpec windows."""
        return Bound(self._data.pipeline, self._names)

    @property
    def total(self) -> Bound:
        return Bound(self._data.total, self._names)

    @property
    def sites(self) -> tuple[Site, ...]:
        """In the order of the text."""
        return tuple(Site(site, self._names) for site in self._data.sites)

    @property
    def by_direction(self) -> dict[str, Bound]:
        return {name: Bound(bound, self._names) for name, bound in self._data.by_direction.items()}

    @property
    def by_buffer(self) -> dict[str, Bound]:
        """The bytes read from each buffer or written to it."""
        return {name: Bound(bound, self._names) for name, bound in self._data.by_buffer.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    @property
    def bytes_accessed(self) -> int:
        """The proved maximum of the total. Raises ValueError if there is none."""
        total = self._data.total
        if total.max is None:
            raise ValueError(f"the traffic has no upper bound: {total.reason}")
        return total.max

    def cost_estimate(self, *, flops: int = 0, transcendentals: int = 0) -> Any:
        """A `pl.CostEstimate` whose `bytes_accessed` is the worst case. Needs the `jax` extra."""
        from bounds.frontend.installation import require_jax

        require_jax()
        from jax.experimental import pallas

        return pallas.CostEstimate(flops=flops, transcendentals=transcendentals, bytes_accessed=self.bytes_accessed)

    def plot(self, against: str | None = None, *, over: Iterable[int] | None = None, ax: Any = None) -> Any:
        """Draws the bytes by site, or the total against an input with the worst case marked. Gives matplotlib axes."""
        from bounds.api import plots

        return plots.of_traffic(self._kernel, self._data, against, over, ax)

    def _json(self) -> dict[str, Any]:
        return json.traffic(self._data, self._names)

    def _lines(self) -> Iterable[Line]:
        return traffic_text.traffic(self._data, self._names)

    def __repr__(self) -> str:
        total, sites = self._data.total, phrases.plural(len(self._data.sites), "site")
        return f"<Traffic {phrases.byte_span(total)}, {self.unit}, {'exact' if total.exact else 'not exact'}, {sites}>"
