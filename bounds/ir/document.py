"""Finds the ops and aliases in a file, among whatever else was printed around them."""

from __future__ import annotations

import gc

from bounds.errors import InputError
from bounds.ir import syntax
from bounds.ir.aliases import Aliases
from bounds.ir.limits import MAX_LINES
from bounds.ir.nodes import Chunk, Module, Op
from bounds.ir.parser import OpParser
from bounds.ir.source import USE_INSTEAD, Source
from bounds.ir.text import STRING, group_end, one_line, pattern

# Prose and Python have dotted words too, so at the top level a custom form must go on as only MLIR does.
_AFTER_TOP_LEVEL_NAME = r'\s*+(?:(?:"?[a-z_]++"?\s++){,3}@|[{%]|attributes\b)'
# A logger or a print statement may have put something before the first line.
_AFTER_PREFIX = r'(?<![\w.])(?:module (?:[{@]|attributes \{)|[a-z]++\.func (?:[a-z]++ )?@)|"builtin\.module"\('
_ALIAS_RUN = rf"(?:[^\n\"/(\[{{<]++|{STRING}|/(?!/))*+"


def parse(source: Source) -> Module:
    """Reads every op in the source. Raises InputError if it is malformed or holds none."""
    if source.text.count("\n") > MAX_LINES:
        raise InputError(f"the file has more lines than the limit of {MAX_LINES}", source.name)
    collecting = gc.isenabled()
    gc.disable()  # nothing built here is garbage, and looking for it would double the time
    try:
        ops = _Document(source).read()
    finally:
        if collecting:
            gc.enable()
    if not ops:
        raise InputError(f"found no MLIR module or function in this text; {USE_INSTEAD}", source.name)
    return Module(source, ops)


class _Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.parser = OpParser(source, Chunk(source, Aliases({})))
        self.ops: list[Op] = []
        self.fresh_aliases: dict[str, str] = {}  # defined since the last op, and not locations
        self.aliases_in_use = False
        self.open_braces = 0  # in the text that was skipped

    def read(self) -> list[Op]:
        position = 0
        while start := pattern(r"\S").search(self.text, position):
            position = self._item(start.start())
        return self.ops

    def _item(self, start: int) -> int:
        """Takes the op, alias or line of other text at `start`, and gives its end."""
        text = self.text
        if alias := pattern(syntax.ALIAS_HEAD).match(text, start) if text[start] in "#!" else None:
            end = self._alias_end(alias.end())
            self._define(alias[1], one_line(text[alias.end() : end]).strip(), start)
            return end
        if text.startswith("{-#", start):
            end = text.find("#-}", start)
            if end < 0:
                raise self.source.error_at("this `{-#` is not closed; is the file truncated?", start)
            return end + len("#-}")
        head = pattern(syntax.OP_HEAD).match(text, start)
        if head and self._is_op(head["name"], head.end(), bool(head["results"])):
            self.ops.append(self.parser.top_level_op(head))
            self.fresh_aliases, self.aliases_in_use = {}, True
            return self.parser.position
        values = pattern(syntax.RESULT_LIST).match(text, start) if text[start] == "%" else None
        end = text.find("\n", values.end() if values else start)
        end = len(text) if end < 0 else end
        line = text[start:end].rstrip()
        if line.endswith("{") and not line.startswith("//") and (op := pattern(_AFTER_PREFIX).search(line, 1)):
            return start + op.start()
        self._skip(line, start)
        return end

    def _is_op(self, name: str, end: int, has_results: bool) -> bool:
        if "." not in name:
            return name == "module"
        return has_results or name[0] == '"' or pattern(_AFTER_TOP_LEVEL_NAME).match(self.text, end) is not None

    def _skip(self, line: str, start: int) -> None:
        if line.startswith("// -----"):
            self.fresh_aliases = {}
            self._new_aliases()
            self.parser.scope.clear()
        elif not line.startswith("//"):
            if line[0] == "}" and not self.open_braces:
                # A brace too many above has ended a function early, or the start of the text is missing.
                raise self.source.error_at("this `}` closes nothing", start)
            self.open_braces = max(0, self.open_braces + line.count("{") - line.count("}"))

    def _alias_end(self, start: int) -> int:
        """The end of the line, or of a later one if brackets are open."""
        position = start
        while True:
            run = pattern(_ALIAS_RUN).match(self.text, position)
            assert run is not None  # it may be empty
            position = run.end()
            if self.text[position : position + 1] in ("", "\n", "/"):
                return position
            end = None if self.text[position] == '"' else group_end(self.text, position)
            if end is None:
                raise self.source.error_at(
                    f"this `{self.text[position]}` is not closed; is the file truncated?", position
                )
            position = end

    def _define(self, name: str, definition: str, start: int) -> None:
        if name in self.fresh_aliases:
            raise self.source.error_at(f"{name} is already defined", start)
        if self.aliases_in_use and name in self.parser.chunk.aliases.definitions:
            self._new_aliases()  # dumps printed one after another reuse names; the ops so far keep the old meaning
        self.parser.chunk.aliases.definitions[name] = definition
        if not definition.startswith("loc("):
            self.fresh_aliases[name] = definition

    def _new_aliases(self) -> None:
        self.parser.chunk = Chunk(self.source, Aliases(dict(self.fresh_aliases)))
        self.aliases_in_use = False
