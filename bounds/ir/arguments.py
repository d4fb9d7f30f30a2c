"""Tells the region arguments that a custom form declares from the operands that it uses."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from bounds.ir.scanner import Token
from bounds.ir.text import one_line

# A value or a parenthesised list after one of these is a use, so a misspelt bound is an error and not an argument.
_BEFORE_USE = frozenset({"=", "to", "step", "in", "init", "ins", "outs", "+", "-", "*", ")", "<"})
_AFTER_DECLARATION = frozenset({"in", "from", ":"})


class Argument(NamedTuple):
    token: Token
    declaration: str  # what follows its colon


def split_head(tokens: list[Token], text: str, visible: Container[str]) -> tuple[list[Token], list[Argument]]:
    """The uses and the declarations among the tokens before a region."""
    words = [token.text for token in tokens] + ["", ""]
    closing = _closing_positions(words)
    uses, arguments = [], []
    opened: list[int] = []
    for position, token in enumerate(tokens):
        if position in closing:
            opened.append(position)
        elif opened and closing[opened[-1]] == position:
            opened.pop()
        elif token.kind == "value":
            group = opened[-1] if opened else None
            if "#" in token.text or not _declares(words, position, group, closing, token.text in visible):
                uses.append(token)
            elif group is not None and words[position + 1] == ":":
                arguments.append(Argument(token, _declaration(tokens, position + 1, closing[group], closing, text)))
            else:
                arguments.append(Argument(token, ""))
    return uses, arguments


def _declares(words: list[str], position: int, group: int | None, closing: dict[int, int], visible: bool) -> bool:
    before, after = words[position - 1], words[position + 1]
    if after == "=":
        return True
    if before in _BEFORE_USE:
        return False
    if group is None:
        return not visible and after in _AFTER_DECLARATION
    introducer = words[group - 1]
    if introducer == ")" and words[group] == "(" and after == ":" and not words[closing[group] + 1]:
        return not visible  # a typed list of its own just before the region, as in `outs(...) (%x: f32) {`
    if words[group] != "(" or introducer in _BEFORE_USE or introducer.startswith("#"):
        return False
    return not visible or words[closing[group] + 1] == "=" or (introducer.startswith("@") and after == ":")


def _closing_positions(words: list[str]) -> dict[int, int]:
    closing = {}
    opened = []
    for position, word in enumerate(words):
        if word in ("(", "["):
            opened.append(position)
        elif word in (")", "]") and opened:
            closing[opened.pop()] = position
    return closing


def _declaration(tokens: list[Token], colon: int, group_end: int, closing: dict[int, int], text: str) -> str:
    end = colon + 1
    while end < group_end and tokens[end].text != "," and tokens[end].kind != "value":
        end = closing.get(end, end) + 1
    return one_line(text[tokens[colon].start + 1 : tokens[end].start]).strip()
