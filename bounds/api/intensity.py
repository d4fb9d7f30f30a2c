"""Matrix FLOPs for each byte that a kernel moves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.analysis import flops as analysis
from bounds.api.result import Result, copied, field
from bounds.report.intensity import sentences
from bounds.report.lines import Line


class Intensity(Result[analysis.Intensity]):
    """A range for every input, which need not be tight, and the value on one input. None is for unknown."""

    __slots__ = ()

    min: float | None = field("min", "The least FLOPs over the most bytes.")
    max: float | None = field("max", "The most FLOPs over the least bytes.")
    on_witness: float | None = field("on_witness", "The FLOPs of `witness` over its bytes.")
    witness: dict[str, Any] | None = field("bytes.witness", "The input found to move the most bytes.", copied)

    def _json(self) -> dict[str, Any]:
        return {"min": self.min, "max": self.max, "on_witness": self.on_witness, "witness": self.witness}

    def _lines(self) -> Iterable[Line]:
        return sentences(self._data) or ["unknown"]

    def __repr__(self) -> str:
        return f"<Intensity {'; '.join(sentences(self._data)) or 'unknown'}>"
