"""One column of numbers as a sum of small multiples of others."""

from __future__ import annotations

from collections.abc import Sequence

_PRIME = (1 << 61) - 1  # modulo which the elimination needs no fractions
_LARGEST_FACTOR, _MOST_TERMS = 1 << 40, 10
Row = Sequence[int]


def factors(rows: Sequence[Row]) -> dict[int, int] | None:
    """By column, so that each row's last number is the sum. Where several sums fit, early columns are preferred."""
    reduced: dict[int, list[int]] = {}  # by pivot; a row is taken in only if the sum so far fails on it
    found: dict[int, int] = {}
    while row := next((it for it in rows if (sum(it[at] * n for at, n in found.items()) - it[-1]) % _PRIME), None):
        for pivot, other in reduced.items():
            row = _without(row, other, pivot)
        if (first := next((at for at, n in enumerate(row[:-1]) if n % _PRIME), None)) is None:
            return None
        inverse = pow(row[first], -1, _PRIME)
        unit = [n * inverse % _PRIME for n in row]
        reduced = {pivot: _without(other, unit, first) for pivot, other in reduced.items()} | {first: unit}
        found = {at: (it[-1] + _PRIME // 2) % _PRIME - _PRIME // 2 for at, it in reduced.items() if it[-1]}
    return found if len(found) <= _MOST_TERMS and all(abs(n) <= _LARGEST_FACTOR for n in found.values()) else None


def _without(row: Row, unit: Row, pivot: int) -> list[int]:
    return [(mine - row[pivot] * other) % _PRIME for mine, other in zip(row, unit)]
