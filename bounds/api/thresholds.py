"""The limits of a gate, as people write them: sizes and percentages."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from bounds.errors import InputError

if TYPE_CHECKING:
    from fractions import Fraction

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def byte_count(size: int | str, taker: str) -> int:
    """A number of bytes such as 4096, 4,096 or 1.5MiB, rounded down."""
    found = re.fullmatch(
        r"([0-9]{1,40}|[0-9]{1,3}(?:[,_][0-9]{3}){1,12})(?:\.([0-9]{1,20}))? *([A-Za-z]*)", str(size).strip()
    )
    if not found or found[3].lower() not in _UNITS:
        raise InputError(f"{taker} takes a size such as 65536, 64KiB or 1.5MiB, not {size!r:.60}")
    decimals = found[2] or ""
    return int(re.sub("[,_]", "", found[1]) + decimals) * _UNITS[found[3].lower()] // int(10 ** len(decimals))


def percentage(percent: float | str, taker: str) -> Fraction:
    """Exactly the decimal that was written, so that a growth of just 0.1% meets a limit of 0.1."""
    from fractions import Fraction

    found = re.fullmatch(r"([-+]?[0-9]{0,20}\.?[0-9]{1,20}(?:e[-+]?[0-9]{1,2})?) *%?", str(percent).strip())
    if not found or Fraction(found[1]) < -100:
        raise InputError(f"{taker} takes a percentage from -100 up, such as 5 or 2.5%, not {percent!r:.60}")
    return Fraction(found[1])
