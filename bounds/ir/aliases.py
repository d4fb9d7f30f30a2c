"""`#name` and `!name` aliases, and the source locations that are mostly written through them."""

from __future__ import annotations

import re
from typing import NamedTuple

from bounds.errors import InputError
from bounds.ir.limits import MAX_ALIAS_EXPANSION, MAX_ATTRIBUTE_DEPTH, MAX_LOCATION_STEPS
from bounds.ir.text import STRING, pattern, unquote

# A name with a dot, or with `<` after it, belongs to a dialect; one after a value's name is a result number.
_USE = rf"{STRING}|(?<![\w$.-])([#!][A-Za-z_][\w$-]*+)(?![.<])"
_LOCATION_PIECE = rf"({STRING})(?:\s*+:\s*+([0-9]{{1,18}})(?:\s*+:\s*+([0-9]{{1,18}}))?)?|(#[\w$.-]++)"


class Location(NamedTuple):
    file: str
    line: int
    column: int


class Aliases:
    """The aliases of one chunk of a file."""

    __slots__ = ("_expanded", "definitions", "earlier", "only_locations")

    def __init__(self, earlier: Aliases | None = None) -> None:
        self.definitions: dict[str, str] = {}
        self.earlier = earlier  # in concatenated dumps, the aliases of the dump before
        self.only_locations: bool = earlier is None or earlier.only_locations
        self._expanded: dict[str, str] = {}

    def define(self, name: str, text: str) -> None:
        self.definitions[name] = text
        self.only_locations = self.only_locations and text.startswith("loc(")

    def find(self, name: str) -> str | None:
        aliases: Aliases | None = self
        while aliases is not None and name not in aliases.definitions:
            aliases = aliases.earlier
        return None if aliases is None else aliases.definitions[name]

    def expand(self, text: str, depth: int = 0) -> str:
        """`text` with each alias replaced by its definition. Aliases of locations stay."""
        if self.only_locations:
            return text
        if depth > MAX_ATTRIBUTE_DEPTH:
            raise InputError(f"aliases are circular, or nest deeper than the limit of {MAX_ATTRIBUTE_DEPTH}")
        added = 0

        def replace(match: re.Match[str]) -> str:
            nonlocal added
            name = match[1]
            definition = name and self.find(name)
            if not definition or definition.startswith("loc("):
                return match[0]
            if name not in self._expanded:
                self._expanded[name] = self.expand(definition, depth + 1)
            added += len(self._expanded[name])
            if added > MAX_ALIAS_EXPANSION:
                raise InputError(f"aliases expand to more than the limit of {MAX_ALIAS_EXPANSION} characters")
            return self._expanded[name]

        return pattern(_USE).sub(replace, text)

    def call_stack(self, location: str) -> list[Location]:
        """The file positions in a `loc(...)`. MLIR writes callees first, so textual order is innermost first."""
        frames = []
        unfinished = [pattern(_LOCATION_PIECE).finditer(location)]
        for _ in range(MAX_LOCATION_STEPS):
            if not unfinished:
                break
            piece = next(unfinished[-1], None)
            if piece is None:
                unfinished.pop()
            elif piece[2]:
                frames.append(Location(unquote(piece[1]), int(piece[2]), int(piece[3] or 0)))
            elif piece[4] and (definition := self.find(piece[4])) and definition.startswith("loc("):
                unfinished.append(pattern(_LOCATION_PIECE).finditer(definition))
        return frames
