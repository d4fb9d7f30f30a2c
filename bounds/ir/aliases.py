"""`#name` and `!name` aliases, and the source locations that are mostly written through them."""

from __future__ import annotations

import re
from typing import NamedTuple

from bounds.errors import InputError, suggestion
from bounds.ir.limits import MAX_ALIAS_EXPANSION, MAX_ATTRIBUTE_DEPTH, MAX_LOCATION_STEPS
from bounds.ir.text import ANY_STRING, pattern, unquote

# A name with a dot, or with `<` after it, belongs to a dialect.
_USE = r"([#!][A-Za-z_][\w$-]*+)(?![.<])"
_LOCATION_PIECE = rf"({ANY_STRING})(?:\s*+:\s*+([0-9]{{1,18}})(?:\s*+:\s*+([0-9]{{1,18}}))?)?|(#[\w$.-]++)"


class Location(NamedTuple):
    file: str
    line: int
    column: int


class Aliases:
    """The aliases of one chunk of a file."""

    __slots__ = ("_expanded", "definitions")

    def __init__(self, definitions: dict[str, str]) -> None:
        self.definitions = definitions
        self._expanded: dict[str, str] = {}

    def expand(self, text: str, depth: int = 0) -> str:
        """`text` with each alias replaced by its definition. Aliases of locations stay, and may be undefined."""
        if not pattern(_USE).search(text):
            return text
        if depth > MAX_ATTRIBUTE_DEPTH:
            raise InputError(f"aliases are circular, or nest deeper than the limit of {MAX_ATTRIBUTE_DEPTH}")
        added = 0

        def replace(match: re.Match[str]) -> str:
            nonlocal added
            name = match[1]
            definition = self.definitions.get(name, "")
            if not name or definition.startswith("loc(") or (not definition and name.startswith("#loc")):
                return match[0]
            if not definition:
                raise InputError(f"the alias {name} is not defined{suggestion(name, list(self.definitions))}")
            if name not in self._expanded:
                self._expanded[name] = self.expand(definition, depth + 1)
            added += len(self._expanded[name])
            if added > MAX_ALIAS_EXPANSION:
                raise InputError(f"aliases expand to more than the limit of {MAX_ALIAS_EXPANSION} characters")
            return self._expanded[name]

        return pattern(f"{ANY_STRING}|{_USE}").sub(replace, text)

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
            elif (definition := self.definitions.get(piece[4], "")).startswith("loc("):
                unfinished.append(pattern(_LOCATION_PIECE).finditer(definition))
        return frames
