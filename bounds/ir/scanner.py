"""Scans one op of any shape, a stretch at a time: up to each of its regions, and then up to its end."""

from __future__ import annotations

from typing import NamedTuple

from bounds.errors import InputError
from bounds.ir import syntax
from bounds.ir.limits import MAX_BRACKET_DEPTH, MAX_OP_TOKENS
from bounds.ir.source import Source
from bounds.ir.text import CLOSER, REGION_MARK, group_end, one_line, pattern
from bounds.ir.types import is_type

_GENERIC_FORM = r"\(\[?<?\(?\{?:\(->[(a]<?"  # over the top-level tokens, with `a` for a name
_NEXT_REGION = r"(?:else|do|default|case\s++-?[0-9]++)\s*+\{"
_AFTER_REGION = rf"{_NEXT_REGION}|\{{(?!-#)|:|->|,\s*+\{{"


class Token(NamedTuple):
    kind: str  # a group name of syntax.TOKEN
    text: str
    start: int


class OpScanner:
    """Starts after an op's name. `position` is always the end of what belongs to the op so far."""

    def __init__(self, source: Source, position: int, generic: bool, has_results: bool, top_level: bool) -> None:
        self.source = source
        self.position = position
        self.generic = generic
        self.has_results = has_results
        self.top_level = top_level
        self.location = ""
        self.at_region = False
        self._pieces: list[str] = []
        self._brackets: list[Token] = []
        self._opaque = 0  # how many of the open brackets are `<` or `{`
        self._previous = ""
        self._typed = False  # whether the colon before the types has been passed
        self._form = ""  # the start of a generic op's top-level tokens
        self._results_end = 0  # the end of the last list of values that was found not to be an op's results

    def text(self) -> str:
        return "".join(self._pieces)

    def skip_region(self, end: int) -> None:
        self._pieces.append(REGION_MARK)
        self._previous = REGION_MARK
        self.position = end

    def stretch(self) -> list[Token]:
        """Moves to the next region's brace, setting `at_region`, or to the op's end.

        Gives the tokens passed. Of those inside angle brackets and dictionaries it gives only the values.
        """
        text, brackets = self.source.text, self._brackets
        outer, inner = pattern(syntax.TOKEN).match, pattern(syntax.INNER_TOKEN).match
        tokens: list[Token] = []
        self.at_region = False
        for _ in range(MAX_OP_TOKENS):
            match = (inner if self._opaque else outer)(text, self.position)
            assert match is not None and match.lastgroup is not None  # the patterns take any character
            kind, gap = match.lastgroup, match[1]
            token = Token(kind, match[kind], match.end(1))
            first_on_line = "\n" in gap
            if not brackets and self._ends_op(token, first_on_line):
                self._check_form()
                return tokens
            if brackets and first_on_line and syntax.looks_like_op(text, token.start):
                raise self._unclosed(f"before the op on line {self.source.line_at(token.start)}")
            self._pieces.append(" " if first_on_line else gap)
            if token.text == "{" and self._opens_region(token.start):
                self.position, self.at_region = token.start, True
                return tokens
            if kind == "value" or not self._opaque:
                tokens.append(token)
            self._take(token)
        raise self.source.error_at(f"the op is longer than the limit of {MAX_OP_TOKENS} tokens", self.position)

    def _take(self, token: Token) -> None:
        kind, word, start = token
        brackets = self._brackets
        if self.generic and not brackets and len(self._form) < len(_GENERIC_FORM):
            self._form += word if kind in ("open", "mark") else "a"
        if kind == "open":
            brackets.append(token)
            self._opaque += word in "<{"
            if len(brackets) > MAX_BRACKET_DEPTH:
                raise self.source.error_at(f"brackets nest deeper than the limit of {MAX_BRACKET_DEPTH}", start)
        elif kind == "close":
            if brackets and CLOSER[brackets[-1].text] == word:
                self._opaque -= brackets.pop().text in "<{"
            elif not self.source.text.startswith(">=", start):
                if not brackets:
                    raise self.source.error_at(f"this `{word}` closes nothing", start)
                raise self._unclosed(f"before the `{word}` on line {self.source.line_at(start)}")
        elif word == ":" and not brackets:
            self._typed = True
        elif kind == "end":
            raise self._unclosed("before the end of the file; is it truncated?")
        elif kind == "stray":
            raise self.source.error_at("this string is not closed" if word == '"' else f"unexpected {word!r}", start)
        self._pieces.append(word)
        self._previous = word
        self.position = start + len(word)

    def _unclosed(self, when: str) -> InputError:
        bracket = self._brackets[-1]
        return self.source.error_at(f"this `{bracket.text}` is not closed {when}", bracket.start)

    def _check_form(self) -> None:
        if self.generic and not pattern(_GENERIC_FORM).fullmatch(self._form):
            cause = "an op in generic form must end in its type, `: (operands) -> results`"
            raise self.source.error_at(cause, self.position - 1)

    def _opens_region(self, brace: int) -> bool:
        if self._brackets:
            if len(self._brackets) > 1 or self._opaque or self._previous not in ("(", ","):
                return False
            return self.generic or pattern(rf"\{{{syntax.GAP}[%^]").match(self.source.text, brace) is not None
        if self.generic or self._previous in ("attributes", "="):
            return False
        return syntax.opens_region(self.source.text, brace, self._previous == REGION_MARK)

    def _ends_op(self, token: Token, first_on_line: bool) -> bool:
        """Whether a token outside all brackets is past the op. A location is taken here, being the last part."""
        kind, word, start = token
        text = self.source.text
        if kind == "end" or word == "}":
            return True
        if word == "loc" and text.startswith("(", start + 3):
            self._take_location(start)
            return True
        if kind == "label":
            return syntax.starts_label(text, start + len(word), first_on_line)
        if kind in ("value", "word", "string") and self._starts_op(token, first_on_line):
            return True
        if self.top_level and self._previous == REGION_MARK:  # any text at all may follow a module
            return not pattern(_NEXT_REGION if first_on_line else _AFTER_REGION).match(text, start)
        return first_on_line and not self._continues(token)

    def _take_location(self, start: int) -> None:
        text = self.source.text
        end = group_end(text, start + len("loc"))
        self.location = one_line(text[start:end])
        if end is None or not syntax.is_location(self.location):
            raise self.source.error_at("this location is malformed or truncated", start)
        self.position = end

    def _starts_op(self, token: Token, first_on_line: bool) -> bool:
        text = self.source.text
        if token.start < self._results_end:
            return False
        head = pattern(syntax.OP_HEAD).match(text, token.start)
        if head is None:
            if values := pattern(syntax.RESULT_LIST).match(text, token.start):
                self._results_end = values.end()  # trying again at each of them would take quadratic time
            return False
        if first_on_line:
            return True
        # Within a line, a dotted keyword or the `%i = bound` of a loop can look like an op.
        if head["results"]:
            return "." in head["name"] or self._previous != ""
        if token.kind == "string":
            return "." in token.text
        if syntax.is_terminator(token.text):
            return True
        incomplete = self._previous in (":", "=", "->") or (self._previous == "," and not self._typed)
        return not incomplete and not (self._previous == "" and self.has_results)

    def _continues(self, token: Token) -> bool:
        """Whether a line that starts no op goes on with this one. If not, it is stray text."""
        kind, word, start = token
        text, previous = self.source.text, self._previous
        if self.generic:
            return not pattern(_GENERIC_FORM).fullmatch(self._form)
        if self.top_level and (text.startswith("{-#", start) or pattern(syntax.ALIAS_HEAD).match(text, start)):
            return False
        if kind == "word":
            if word in syntax.JOINING_WORDS or is_type(word) or pattern(r"\s*+[(\[<{=]").match(text, start + len(word)):
                return True
            if previous == "" and self.has_results:
                return True
            if previous in ("", ","):  # a keyword, such as a predicate, must lead on to more
                return pattern(r",|\s++[%:@]").match(text, start + len(word)) is not None
            return previous in syntax.JOINING_WORDS or previous in syntax.JOINING_MARKS
        return kind != "stray" and (kind != "mark" or word in syntax.JOINING_MARKS)
