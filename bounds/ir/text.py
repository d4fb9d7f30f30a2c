"""Splitting pieces of MLIR text at the top level, that is, outside brackets and strings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from bounds.ir.limits import MAX_BRACKET_DEPTH

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# For searching: failing at an unclosed quote and trying again at each escaped one would take quadratic time.
ANY_STRING = STRING + "?"
NAME = r"[A-Za-z0-9_$.-]++"  # what may follow % or ^
DYNAMIC_SIZES = (
    rf"\{{\s*+%{NAME}(?:#[0-9]++)?(?:\s*+,\s*+%{NAME}(?:#[0-9]++)?)*+\s*+\}}"  # as in IREE's `tensor<?xf32>{%n}`
)
REGION_MARK = "§"
CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}

_BRACKETS = rf"{ANY_STRING}|//[^\n]*+|->|<=|[(\[{{<)\]}}>]"
_ESCAPES = {b"n": b"\n", b"t": b"\t"}


@cache
def pattern(regex: str) -> re.Pattern[str]:
    """Compiles on first use, which keeps importing quick."""
    return re.compile(regex)


def groups(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """The spans of the outermost bracketed groups and strings. They end at one that is unclosed or too deep."""
    expected: list[str] = []
    opened = start
    for match in pattern(_BRACKETS).finditer(text, start):
        token = match[0]
        if token in CLOSER:
            if not expected:
                opened = match.start()
            elif len(expected) >= MAX_BRACKET_DEPTH:
                return
            expected.append(CLOSER[token])
        elif not expected:
            if token[0] == '"' and len(token) > 1:
                yield match.span()
        elif token == expected[-1]:  # so the `>` of a comparison closes nothing
            expected.pop()
            if not expected:
                yield opened, match.end()


def group_end(text: str, start: int) -> int | None:
    """Where the group that opens at `start` ends."""
    return next((end for _, end in groups(text, start)), None)


def outline(text: str) -> str:
    """`text` with the inside of every group and string blanked, so that a plain search sees only the top level."""
    pieces = []
    done = 0
    for start, end in groups(text):
        pieces += [text[done : start + 1], "_" * (end - start - 2)]
        done = end - 1
    return "".join(pieces) + text[done:]


def split_top_level(text: str, separator: str = ",") -> list[str]:
    """The stripped pieces between top-level separators. Blank text has none, and a trailing separator adds none."""
    pieces = []
    start = 0
    for blanked in outline(text).split(separator):
        pieces.append(text[start : start + len(blanked)].strip())
        start += len(blanked) + len(separator)
    return pieces if pieces[-1] else pieces[:-1]


def is_group(text: str, opener: str, start: int = 0) -> bool:
    """Whether `text[start:]` is exactly one group."""
    return text.startswith(opener, start) and group_end(text, start) == len(text)


def unquote(literal: str) -> str:
    """The value of a string literal, where a backslash and two hex digits stand for a byte."""
    if "\\" not in literal:
        return literal[1:-1]

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 16)]) if match[1] else _ESCAPES.get(match[2], match[2])

    encoded = literal[1:-1].encode(errors="replace")
    return re.sub(rb"\\(?:([0-9a-fA-F]{2})|(.))", unescape, encoded).decode(errors="replace")


def one_line(text: str) -> str:
    """`text` without comments and line breaks."""
    if "\n" not in text and "//" not in text:
        return text
    without_comments = pattern(rf"({ANY_STRING})|//[^\n]*+").sub(r"\1", text)
    return " ".join(filter(None, (line.strip() for line in without_comments.split("\n"))))
