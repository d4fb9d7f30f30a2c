"""Arithmetic intensity in words. Each figure says which inputs it is for."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

from bounds.analysis.flops import Intensity


def _rounded(ratio: float, rounding: str = ROUND_HALF_EVEN) -> str:
    return f"{Context(prec=3, rounding=rounding).create_decimal(repr(ratio)).normalize():,f}"


def sentences(found: Intensity) -> list[str]:
    low, high, seen = found.min, found.max, found.on_witness
    if low is not None and low == high:
        return [f"{_rounded(low)} FLOPs per byte on every input"]
    lines = []
    if seen is not None:
        which = "the input that moves the most bytes" if found.bytes.exact else "the heaviest input found"
        counts = f"{found.flops_on_witness:,} FLOPs, {found.bytes.attained:,} bytes"
        lines.append(f"{_rounded(seen)} FLOPs per byte on {which} ({counts})")
    sides = ("at least", low, ROUND_FLOOR), ("at most", high, ROUND_CEILING)  # outwards, so that they stay true
    limits = [f"{words} {_rounded(limit, rounding)}" for words, limit, rounding in sides if limit]
    if limits:
        lines.append(f"{' and '.join(limits)} FLOPs per byte on every input")
    return lines
