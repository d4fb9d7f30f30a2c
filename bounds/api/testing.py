"""Assertions for a test suite."""

from __future__ import annotations

import json

from bounds.api.kernel import Kernel
from bounds.api.setups import integer
from bounds.api.traffic import Traffic
from bounds.report import traffic_text
from bounds.report.lines import render

_LONGEST_WITNESS = 4000  # characters


def assert_max_bytes(kernel: Kernel, limit: int, *, timeout: float | None = None, effort: float = 1) -> Traffic:
    """Raises AssertionError, with the worst input found, unless no input can move more than `limit` bytes."""
    __tracebackhide__ = True  # pytest then points at the caller
    limit = integer(limit, "the limit")
    traffic = kernel.dma(timeout=timeout, effort=effort)
    total = traffic._data.total
    if total.within(limit) != "proved":
        witness = json.dumps(total.witness)
        replay = f"\nwitness: {witness}" if total.witness is not None and len(witness) <= _LONGEST_WITNESS else ""
        raise AssertionError(f"@{kernel.func}: {render([traffic_text.limit(total, limit)])}{replay}\n\n{traffic}")
    return traffic
