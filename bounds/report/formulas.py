"""Formulas as they are shown."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from bounds.expr.identifiers import DumpName

if TYPE_CHECKING:
    from bounds.expr import Term


class Formulas:
    """Prints terms with the user's names, each term once. One that is too long, or not over the inputs, has no text."""

    def __init__(self, names: Mapping[str, str], limit: int = 2000) -> None:
        self.names, self.limit = names, limit
        self._texts: dict[Term, str | None] = {}

    @cached_property
    def for_json(self) -> Formulas:
        return Formulas({old: new for old, new in self.names.items() if not isinstance(new, DumpName)}, self.limit)

    def text(self, term: Term | None) -> str | None:
        if term is None:
            return None
        if term.op == "const" and abs(term.data) < 2**64:  # spares most queries the printer's import
            return str(term.data)
        if term not in self._texts:
            from bounds.expr.printing import printable, show

            self._texts[term] = show(term, self.names) if printable(term, self.limit) else None
        return self._texts[term]
