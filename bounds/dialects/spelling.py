"""The parts of an op's custom form that a layout cannot describe."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bounds.ir import Op, Value, split_top_level
from bounds.ir.text import outline
from bounds.model.context import Context

USE = r"%[\w$.-]+(?:#\d+)?"


def bracketed(op: Op, word: str = "", opener: str = "(") -> str | None:
    """What is inside the first top-level bracket that follows `word`."""
    before = rf"(?<![%\w$.]){word}\s*" if word.isalpha() else rf"{word}\s*"
    found = re.search(rf"{before}\{opener}(_*)", outline(op.text))
    return None if found is None else op.text[found.start(1) : found.end(1)]


def take(op: Context, operands: Iterator[Value], count: int) -> list[Value]:
    taken = [value for _, value in zip(range(count), operands)]
    if len(taken) < count:
        raise op.node.error(f"{op.node.name} has too few operands")
    return taken


def mixed_list(op: Context, text: str, operands: Iterator[Value]) -> list[Value | int]:
    """A list of integer literals and values, which takes its values from `operands`."""
    return [take(op, operands, 1)[0] if item.startswith("%") else literal(op, item) for item in split_top_level(text)]


def literal(op: Context, text: str) -> int:
    if not re.fullmatch(r"\s*-?(?:0x[0-9a-fA-F]{1,40}|[0-9]{1,40})\s*", text):
        raise op.node.error(f"{op.node.name} needs an integer, not `{text.strip()[:40]}`")
    return int(text, 16 if "x" in text else 10)


def number(op: Context, attribute: str, prefix: str = "^") -> int:
    """An integer that the generic form has as an attribute, and the custom form writes after the pattern `prefix`."""
    written = None if op.node.generic else re.search(rf"{prefix}\s*(-?\w+)", op.node.text)
    return literal(op, written[1]) if written else op.attribute(attribute, int)


def has_flag(op: Op, keyword: str, attribute: str) -> bool:
    return op.attributes.get(attribute) is True or (
        not op.generic and keyword in re.split(r"[\s(\[:]+", outline(op.text))
    )
