"""Affine maps and integer sets as trees over the positions of their operands."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from bounds.errors import InputError
from bounds.ir.limits import MAX_AFFINE_DEPTH, MAX_DIGITS
from bounds.ir.text import ANY_STRING, group_end, pattern

# An integer, ("operand", position) with dims before symbols, or (operator, left, right).
AffineExpr: TypeAlias = "int | tuple[str, int] | tuple[str, AffineExpr, AffineExpr]"

_TOKEN = r"[A-Za-z_][\w$.]*+|0x[0-9a-fA-F]++|[0-9]++|->|[<>=]=|\S"
_PRODUCTS = ("*", "floordiv", "ceildiv", "mod")


class AffineMap(NamedTuple):
    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]


class IntegerSet(NamedTuple):
    dims: int
    symbols: int
    constraints: tuple[tuple[AffineExpr, bool], ...]  # `== 0` if the flag is set, else `>= 0`


@lru_cache(maxsize=1024)
def parse_affine_map(text: str) -> AffineMap:
    """Reads `affine_map<(d0)[s0] -> (...)>`, or just the part in angle brackets."""
    reader = _Reader(text, "affine_map", "->")
    results: list[AffineExpr] = []
    while reader.has_item(")", first=not results):
        results.append(reader.expression())
    reader.expect("")
    return AffineMap(reader.dims, reader.symbols, tuple(results))


@lru_cache(maxsize=1024)
def parse_integer_set(text: str) -> IntegerSet:
    """Reads `affine_set<(d0)[s0] : (...)>`, or just the part in angle brackets."""
    reader = _Reader(text, "affine_set", ":")
    constraints: list[tuple[AffineExpr, bool]] = []
    while reader.has_item(")", first=not constraints):
        left, relation, right = reader.expression(), reader.expect(">=", "<=", "=="), reader.expression()
        if relation == "<=":
            left, right = right, left
        constraints.append((left if right == 0 else ("+", left, _negated(right)), relation == "=="))
    reader.expect("")
    return IntegerSet(reader.dims, reader.symbols, tuple(constraints))


def find_affine(text: str) -> list[str]:
    """The maps and sets in an op's text, in order. Expand its aliases first."""
    found = []
    position = 0
    while match := pattern(rf"{ANY_STRING}|\b(affine_(?:map|set))\s*+(?=<)").search(text, position):
        position = match.end()
        if match[1]:
            position = group_end(text, position) or len(text)
            found.append(text[match.start() : position])
    return found


def _negated(expression: AffineExpr) -> AffineExpr:
    return -expression if isinstance(expression, int) else ("*", expression, -1)


class _Reader:
    """Recursive descent. Each step also gives its tree's height, since whoever walks the tree will recurse on it."""

    def __init__(self, text: str, keyword: str, separator: str) -> None:
        self.text, self.keyword = text, keyword
        tokens = pattern(_TOKEN).findall(text)
        if tokens[:2] == [keyword, "<"] and tokens[-1] == ">":
            tokens = tokens[2:-1]
        self.unread: list[str] = ["", *reversed(tokens)]
        self.operands: dict[str, int] = {}
        self.expect("(")
        self.dims = self._declare(")")
        self.symbols = self._declare("]") if self._accept("[") else 0
        self.expect(separator)
        self.expect("(")

    def expect(self, *choices: str) -> str:
        token = self.unread[-1]
        if token not in choices:
            raise self._unexpected(" or ".join(f"`{choice}`" if choice else "the end" for choice in choices))
        return self.unread.pop()

    def has_item(self, closer: str, first: bool) -> bool:
        return not self._accept(closer) if first else self.expect(",", closer) == ","

    def expression(self) -> AffineExpr:
        return self._sum(0)[0]

    def _accept(self, token: str) -> bool:
        return self.unread[-1] == token and bool(self.unread.pop())

    def _unexpected(self, wanted: str) -> InputError:
        found = f"`{self.unread[-1][:40]}`" if self.unread[-1] else "the end"
        return InputError(f"cannot read `{self.text[:80]}` as an {self.keyword}: expected {wanted}, found {found}")

    def _declare(self, closer: str) -> int:
        before = len(self.operands)
        while self.has_item(closer, first=len(self.operands) == before):
            name = self.unread[-1]
            if not pattern(r"[A-Za-z_]").match(name) or name in self.operands or name in _PRODUCTS:
                raise self._unexpected("a new name")
            self.operands[self.unread.pop()] = len(self.operands)
        return len(self.operands) - before

    def _sum(self, depth: int) -> tuple[AffineExpr, int]:
        total, height = self._product(depth)
        while self.unread[-1] in ("+", "-"):
            subtracted = self.unread.pop() == "-"
            term, term_height = self._product(depth)
            total = ("+", total, _negated(term) if subtracted else term)
            height = _within_limit(max(height, term_height + subtracted) + 1)
        return total, height

    def _product(self, depth: int) -> tuple[AffineExpr, int]:
        product, height = self._factor(depth)
        while self.unread[-1] in _PRODUCTS:
            operator = self.unread.pop()
            factor, factor_height = self._factor(depth)
            product, height = (operator, product, factor), _within_limit(max(height, factor_height) + 1)
        return product, height

    def _factor(self, depth: int) -> tuple[AffineExpr, int]:
        _within_limit(depth)
        if self._accept("-"):
            operand, height = self._factor(depth + 1)
            return _negated(operand), _within_limit(height + 1)
        if self._accept("("):
            inner = self._sum(depth + 1)
            self.expect(")")
            return inner
        token = self.unread[-1]
        if token in self.operands:
            return ("operand", self.operands[self.unread.pop()]), 0
        if not "0" <= token[:1] <= "9" or len(token) > MAX_DIGITS:
            raise self._unexpected("a number, a dim or a symbol")
        return int(self.unread.pop(), 16 if token.startswith("0x") else 10), 0


def _within_limit(depth: int) -> int:
    if depth > MAX_AFFINE_DEPTH:
        raise InputError(f"an affine expression nests deeper than the limit of {MAX_AFFINE_DEPTH}")
    return depth
