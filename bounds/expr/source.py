"""The text of assumptions before it is parsed: files of them, SSA names, and the places of errors."""

from __future__ import annotations

import re
from collections.abc import Callable

from bounds.errors import InputError
from bounds.expr.term import Term

LONGEST_TEXT = 50_000
_MOST_HYPHENS = 8
_SSA_NAME = r"%[A-Za-z0-9_$.][A-Za-z0-9_$.-]*(?:#[0-9]+)?(?:@[0-9]+(?:_in\b)?)?"
_ADVICE = {
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    "=<": "write `<=`",
    "=>": "write `>=`, or `not a or b` for an implication",
    "=": "write `==` to compare",
    "/": "write `//` to round down, or `cdiv(a, b)` to round up",
    "≤": "write `<=`",
    "≥": "write `>=`",
    "≠": "write `!=`",
    "−": "write `-`",
    "?": "write `a if p else b`",
    ";": "join conditions with `and`",
    ":": "for part of a table, write `t[i] for i in range(a, b)` inside `sum`, `all` or `any`",
}
_TOKEN = rf"{_SSA_NAME}|//|[=!<>]=|&&|\|\||=<|=>|[^A-Za-z0-9_ \t\r\n()\[\],.+*%<>&|^~-]"
_KEYWORDS = frozenset({"and", "or", "not", "if", "else", "in", "for", "is"})


class AmbiguousNameError(InputError):
    """What a resolver raises for a name with several meanings, so that `%a-1` is not then read as `%a - 1`."""


class Source:
    """One expression. In `masked` it is a line of Python with the same offsets, and SSA names are underscores."""

    def __init__(self, text: str, resolve: Callable[[str], Term], place: tuple[str, int] | None) -> None:
        self.text, self.resolve, self.place = text, resolve, place
        self.ssa_names: dict[int, str] = {}
        if len(text) > LONGEST_TEXT:
            raise self.error(f"the expression is longer than {LONGEST_TEXT} characters; split it into several", 0)
        if not text.strip():
            raise self.error("the expression is empty; write one such as `0 <= arg0[i] <= 512`", 0)
        masked = list(re.sub(r"[\t\r\n]", " ", text))
        tokens, at = re.compile(_TOKEN), 0
        while found := tokens.search(text, at):
            token, start = found[0], found.start()
            if token[0] == "%":
                token = self.ssa_names[start] = self._ssa_name(
                    token, start, "".join(masked[max(start - 40, 0) : start])
                )
                masked[start : start + len(token)] = "_" * len(token)
            elif token not in ("//", "==", "!=", "<=", ">="):
                shown = f"`{token}`" if token.isprintable() else f"the character {token!a}"
                raise self.error(f"{shown} is not in the language; {_ADVICE.get(token, 'remove it')}", start)
            at = start + len(token)
        self.masked = "".join(masked)

    def _ssa_name(self, token: str, start: int, before: str) -> str:
        """Hyphens may be part of a name, so take the longest one that exists."""
        last = re.search(r"(\w+|[)\]])( *)$", before)
        if last and (last[1] not in _KEYWORDS or not last[2]):
            cause = f"`{token}` reads as an SSA name, and no operator is before it"
            raise self.error(f"{cause}; for a remainder write `mod(a, b)`, or `a % b` with spaces", start)
        if "-" not in token or re.search(r"\bdim *\( *$", before):
            return token
        cuts = [at for at, char in enumerate(token) if char == "-"][:_MOST_HYPHENS]
        for end in [len(token), *cuts[:0:-1]]:
            if self.knows(token[:end], start):
                return token[:end]
        return token[: cuts[0]]

    def knows(self, name: str, offset: int) -> bool:
        try:
            self.resolve(name)
        except AmbiguousNameError as error:
            raise self.error(error.cause, offset) from None
        except InputError:
            return False
        return True

    def lookup(self, name: str, offset: int) -> Term:
        try:
            return self.resolve(name)
        except InputError as error:
            raise self.error(error.cause, offset) from None

    def error(self, cause: str, offset: int) -> InputError:
        offset = max(0, min(offset, len(self.text.rstrip())))
        start = self.text.rfind("\n", 0, offset) + 1
        excerpt = self.text[start:].partition("\n")[0]
        file, line = self.place or ("<expression>", 1)
        return InputError(cause, file, line + self.text.count("\n", 0, start), offset - start + 1, excerpt)


def assumption_lines(text: str) -> list[tuple[int, str]]:
    """The expressions of an assumption file, each with the line that it starts on. An open bracket continues one."""
    found: list[tuple[int, list[str]]] = []
    depth = 0
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        comment = next((match for match in re.finditer(f"{_SSA_NAME}|#", line) if match[0] == "#"), None)
        line = line[: comment.start() if comment else None].rstrip()
        if depth > 0:
            found[-1][1].append(line)
        elif line:
            found.append((number, [line]))
        depth = max(0, depth + sum(map(line.count, "([")) - sum(map(line.count, ")]")))
    return [(number, "\n".join(lines).rstrip()) for number, lines in found]
