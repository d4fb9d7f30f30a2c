"""The answer of `memory` as text."""

from __future__ import annotations

from collections.abc import Mapping

from bounds.analysis.memory.results import Buffer, Doubt, Memory, Space
from bounds.report import phrases, text, wording
from bounds.report.lines import Line, Piece, table

MOST_ROWS = 10
TITLES = "buffer", "kind", "shape", "copies", "bytes", "padding", "source", ""
NUMBERS = 3, 4, 5  # columns
_DOUBTS: dict[Doubt, str] = {
    "tiles": "the compiler chooses its tiles",
    "copies": "it may never move, and then needs one copy",
    "conditional": "its scope may not be entered",
    "unused": "never read, so it may be removed",
    "resident": "the caller allocates it",
    "shared": "it may share its memory",
}


def size(found: Space) -> str:
    least = found.bytes.min
    if found.bytes.max is None and least:
        return f"at least {phrases.byte_text(least)}"
    return "unknown" if found.bytes.max is None else phrases.byte_span(found.bytes)


def verdict(found: Space) -> tuple[str, str]:
    """With its style."""
    room, least, most = found.room, found.bytes.min or 0, found.bytes.max or 0
    if room is None or found.fits is None:
        return "", "dim"
    whose = "the capacity" if room == found.capacity else "the kernel's limit"
    against = f"{whose} of {phrases.binary_size(room) or phrases.plural(room, 'byte')}"
    said = {
        "proved": f"fits: {-(-100 * most // max(room, 1))}% of {against}",
        "refuted": f"exceeds {against} by {'at least ' * (least != found.bytes.max)}{phrases.byte_text(least - room)}",
        "unknown": f"may exceed {against}",
    }
    return said[found.fits], phrases.STATUS_STYLES[found.fits]


def largest_first(found: Space) -> list[Buffer]:
    return sorted(found.buffers, key=lambda it: (not it.at_peak, it.max_bytes is not None, -(it.max_bytes or 0)))


def row(found: Buffer) -> list[str]:
    remarks = [*["not at the peak"] * (not found.at_peak), *[_DOUBTS[doubt] for doubt in found.doubts]]
    share = 100 * found.padding // found.max_bytes if found.padding and found.max_bytes else 0
    source = phrases.python_line(found.place) or f"line {found.place.line}"
    return [
        found.name,
        found.kind,
        found.shape,
        phrases.span(*found.copies),
        "unknown" if found.max_bytes is None else phrases.span(found.min_bytes, found.max_bytes),
        f"{share}%" * bool(share),
        source * (found.kind == "scoped"),
        "; ".join(remarks),
    ]


def space(found: Space, names: Mapping[str, str], every: bool = False) -> list[Line]:
    lines: list[Line] = [[(f"{found.name}: ", "bold"), size(found), "  ", verdict(found)]]
    lines += text.formula_lines(found.bytes, names)
    if found.bytes.max is None:
        lines.append(f"  why: {wording.reason(found.bytes.reason)}")
    lines += [f"  try {phrases.assume_flag(each)}" for each in wording.advice(found.bytes.advice)]
    rows = [row(each) for each in largest_first(found)[: None if every else MOST_ROWS]]
    if rows:
        titles: list[Piece] = [(title * any(cells), "dim") for title, *cells in zip(TITLES, *rows)]
        lines += table([titles, *rows], NUMBERS)
    if left_out := len(found.buffers) - len(rows):
        lines.append([(f"  and {phrases.plural(left_out, 'more buffer')} (see --all)", "dim")])
    return lines


def memory(found: Memory, names: Mapping[str, str], every: bool = False) -> list[Line]:
    lines = [line for each in found.spaces.values() for line in ("", *space(each, names, every))]
    return [*lines[1:], *text.notes(found.notes)]
