"""Arithmetic intensity in words. Each figure says which inputs it is for."""

from __future__ import annotations

from bounds.analysis.flops import Intensity


def _rounded(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"


def sentences(found: Intensity) -> list[str]:
    low, high, seen = found.min, found.max, found.on_witness
    if low is not None and low == high:
        return [f"{_rounded(low)} FLOPs per byte on every input"]
    lines = []
    if seen is not None:
        which = "the input that moves the most bytes" if found.bytes.exact else "the heaviest input found"
        counts = f"{found.flops_on_witness:,} FLOPs, {found.bytes.attained:,} bytes"
        lines.append(f"{_rounded(seen)} FLOPs per byte on {which} ({counts})")
    limits = [f"{words} {_rounded(limit)}" for words, limit in (("at least", low), ("at most", high)) if limit]
    if limits:
        lines.append(f"{' and '.join(limits)} FLOPs per byte on every input")
    return lines
