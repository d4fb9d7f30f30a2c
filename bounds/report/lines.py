"""Lines of styled text, and the one way in which they reach a terminal."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

_CODES = {"bold": "1", "dim": "2", "bad": "1;31", "good": "32", "open": "33"}

Piece = str | tuple[str, str]  # a text, or a text and its style
Line = Sequence[Piece] | str


def printable(text: str) -> str:
    """`text` with each control character, which a dump may hold and a terminal would obey, made harmless."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def render(lines: Iterable[Line], colour: bool = False) -> str:
    def piece(part: Piece) -> str:
        text, style = (part, "") if isinstance(part, str) else part
        return f"\x1b[{_CODES[style]}m{printable(text)}\x1b[0m" if colour and style and text else printable(text)

    return "\n".join("".join(map(piece, [line] if isinstance(line, str) else line)).rstrip() for line in lines)


def table(rows: Sequence[Sequence[Piece]], right: Collection[int] = (), indent: str = "  ") -> list[Line]:
    """Aligned columns. Those in `right` are flush right, and empty ones vanish."""
    sizes = [[len(cell if isinstance(cell, str) else cell[0]) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*sizes)]
    lines: list[Line] = []
    for row, row_sizes in zip(rows, sizes):
        line: list[Piece] = [indent]
        for at, (cell, size, width) in enumerate(zip(row, row_sizes, widths)):
            if width:
                padding = " " * (width - size)
                line += [padding, cell, "  "] if at in right else [cell, padding, "  "]
        lines.append(line)
    return lines
