"""The one exception that bad input raises."""

from __future__ import annotations


class InputError(Exception):
    """A file, an assumption or an option is wrong. The text gives the place and the cause."""

    def __init__(
        self,
        cause: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        excerpt: str | None = None,
    ) -> None:
        super().__init__(cause, file, line, column, excerpt)
        self.cause, self.file, self.line, self.column, self.excerpt = cause, file, line, column, excerpt

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        place = f"line {place}" if self.file is None and self.line is not None else place
        heading = f"{place}: {self.cause}" if place else self.cause
        return heading if self.excerpt is None else f"{heading}\n{with_caret(self.excerpt, self.column or 1)}"


def with_caret(line: str, column: int, width: int = 110) -> str:
    """The part of `line` around a 1-based column, and under it a caret."""
    indent = len(line) - len(line.lstrip())
    start = min(column - 1, max(indent, column - 1 - width // 2))
    shown = "".join(char if char.isprintable() else " " for char in line[start : start + width])
    more = " ..." if len(line) > start + width else ""
    return f"  {shown.rstrip()}{more}\n  {' ' * (column - 1 - start)}^"


def suggestion(name: str, known: list[str]) -> str:
    """A "did you mean" tail for a message, or nothing."""
    import difflib

    near = difflib.get_close_matches(name, known, n=1)
    return f"; did you mean {near[0]}?" if near else ""
