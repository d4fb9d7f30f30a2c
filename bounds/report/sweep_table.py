"""The rows of a sweep, for a terminal and for a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from bounds.report import lines, markup, phrases, text
from bounds.report.fragments import KINDS, notes
from bounds.report.lines import Line, Piece
from bounds.report.markup import Content

_AMOUNTS = {"bytes": "most bytes", "flops": "most FLOPs", "vmem": "most VMEM"}
_VERDICTS = ("fits", *KINDS)
_LONGEST_ERROR = 160


class Row(NamedTuple):
    """Plain data, so that it is cheap to send back from a worker. None is for what has no answer."""

    sizes: dict[str, Any]
    bytes: int | None = None
    bytes_exact: bool | None = None
    flops: int | None = None
    flops_exact: bool | None = None
    vmem: int | None = None
    fits: str | None = None
    in_bounds: str | None = None
    race_free: str | None = None
    balanced: str | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()


class Table(NamedTuple):
    names: tuple[str, ...]
    rows: tuple[Row, ...]


def _amount(row: Row, column: str) -> Piece:
    most = getattr(row, column)
    if most is None:
        return "" if row.error else ("unknown", "open")
    return f"{'<= ' * (getattr(row, f'{column}_exact', True) is False)}{most:,}"


def _cells(found: Table) -> tuple[list[str], list[list[Piece]]]:
    """Columns that are empty in every row have no title, and so vanish."""
    rows: list[list[Piece]] = []
    for row in found.rows:
        statuses = [getattr(row, column) for column in _VERDICTS]
        error = (row.error or "").partition("\n")[0]
        rows.append(
            [
                *(str(row.sizes[name]) for name in found.names),
                *(_amount(row, column) for column in _AMOUNTS),
                *((status, phrases.STATUS_STYLES[status]) if status else "" for status in statuses),
                error and (error[:_LONGEST_ERROR] + " ..." * (len(error) > _LONGEST_ERROR), "bad"),
            ]
        )
    titles = [*found.names, *_AMOUNTS.values(), *_VERDICTS, "error"]
    return [title * any(column) for title, column in zip(titles, zip(*rows))], rows


def _notes(found: Table) -> list[str]:
    """Each once, with the configurations that it is for unless those are all that were built."""
    rows_of: dict[str, list[Row]] = {}
    for row in found.rows:
        for note in row.notes:
            rows_of.setdefault(note, []).append(row)
    built = sum(row.error is None or bool(row.notes) for row in found.rows)

    def where(rows: Sequence[Row]) -> str:
        first = ", ".join(f"{name}={size}" for name, size in rows[0].sizes.items())
        return f" (for {first}{f' and {len(rows) - 1} more' * (len(rows) > 1)})"

    return [note + where(rows) * (len(rows) < built) for note, rows in rows_of.items()]


def as_text(found: Table) -> list[Line]:
    titles, rows = _cells(found)
    heading: list[Piece] = [(title, "dim") for title in titles]
    numbers = range(len(found.names) + len(_AMOUNTS))
    return [*lines.table([heading, *rows], numbers, indent=""), *text.notes(_notes(found))]


def as_html(found: Table) -> list[Content]:
    titles, rows = _cells(found)
    numbers = len(found.names) + len(_AMOUNTS)
    cells: list[list[str | markup.Number]] = [
        [markup.Number(cell, None) if at < numbers else cell for at, cell in enumerate(map(markup.styled, row))]
        for row in rows
    ]
    return [markup.table(titles, cells), notes(_notes(found))]
