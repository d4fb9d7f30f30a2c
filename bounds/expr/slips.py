"""Expressions that can be read, but that almost surely do not say what was meant.

Each has a spelling that is accepted, for whoever does mean it. Printed formulas never have these forms.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

_WORDS = {ast.BitAnd: ("&", "and"), ast.BitOr: ("|", "or")}
_LARGEST_SHOWN = 64  # exponent for which the power is written out


class Slip(NamedTuple):
    cause: str
    offset: int


def slips(tree: ast.expr, text: str) -> Iterator[Slip]:
    """`text` is the line at whose offsets `tree` is, with its names as they were written."""
    masks: set[ast.AST] = set()
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=ast.BitAnd()):
                masks |= {node.left, node.right}
            case ast.BinOp(op=ast.BitXor()):
                yield from _power(node, text)
            case ast.BinOp(op=ast.LShift(), right=ast.BinOp(op=ast.Add() | ast.Sub()) as amount):
                if _is_number(node) and not _is_bracketed(amount, text):
                    cause = "`+` and `-` bind more tightly than `<<`; write `(1 << a) - b`, or `1 << (a - b)`"
                    yield Slip(cause, amount.col_offset)
            case ast.UnaryOp(op=ast.Invert(), operand=ast.Compare() | ast.BoolOp()) if node not in masks:
                yield Slip("`~` flips bits, so it makes every condition true; write `not`", node.col_offset)
            case ast.BoolOp(op=ast.Or(), values=[ast.Compare(ops=[ast.Eq() | ast.NotEq()]), *others]):
                for other in others:
                    if isinstance(other, ast.Constant) and type(other.value) is int:
                        yield Slip("this number is compared with nothing; write `a in (1, 2)`", other.col_offset)
            case ast.Compare():
                yield from _joined_comparisons(node, text)


def _is_number(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _is_bracketed(node: ast.expr, text: str) -> bool:
    return text[: node.col_offset].rstrip().endswith("(") and text[node.end_col_offset :].lstrip().startswith(")")


def _power(node: ast.BinOp, text: str) -> Iterator[Slip]:
    """Between two decimal numbers, `^` is meant as a power. So it is in `n * 2^10`, which reads as `(n * 2) ^ 10`."""
    at = text.index("^", node.left.end_col_offset)
    base, exponent = (
        re.search(r"(?<![\w.%#@$])(\d{1,9}) *$", text[max(at - 40, 0) : at]),
        re.match(r"\^ *(\d+)\b", text[at:]),
    )
    if base and exponent and not _is_number(node):
        meant = base[0] in ("2", "10") and exponent[0] == f"^{exponent[1]}"
    else:
        written = text[node.col_offset : node.end_col_offset]
        meant = _is_number(node) and not re.search(r"0[xXbBoO]", written)
    if meant:
        a, b = (base[1], exponent[1][:9]) if base and exponent else ("2", "9")
        value = f" or `{int(a) ** int(b)}`" if int(b) <= _LARGEST_SHOWN else ""
        cause = f"`^` is exclusive or, not a power; write `{a}**{b}`{value}"
        yield Slip(f"{cause} (for exclusive or, write the numbers in hexadecimal)", at)


def _joined_comparisons(node: ast.Compare, text: str) -> Iterator[Slip]:
    """`a < 5 & b < 3` reads as the chain `a < (5 & b) < 3`. A range on some bits, `0 <= a & 7 <= 3`, is no slip."""
    operands = [node.left, *node.comparators]
    kinds = {type(op) for op in node.ops}
    is_range = len(node.ops) == 2 and (kinds <= {ast.Lt, ast.LtE} or kinds <= {ast.Gt, ast.GtE})
    for before, middle in zip(operands, operands[1:-1]):
        if isinstance(middle, ast.BinOp) and type(middle.op) in _WORDS and not _is_bracketed(middle, text):
            left, right = (text[side.col_offset : side.end_col_offset] for side in (middle.left, middle.right))
            if not is_range or left == right or (_is_number(middle.left) and not _is_number(before)):
                mark, word = _WORDS[type(middle.op)]
                cause = f"`{mark}` works on bits, and binds more tightly than a comparison; write `{word}`"
                yield Slip(
                    f"{cause}, or put brackets around its operands", text.index(mark, middle.left.end_col_offset)
                )
