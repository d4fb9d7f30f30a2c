"""Modules, ops, regions, blocks and values. An op keeps its text, and decodes a part of it when asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

from bounds.errors import InputError
from bounds.ir.aliases import Aliases, Location
from bounds.ir.attributes import SYMBOL, Attribute, symbol_name, top_level_attributes
from bounds.ir.limits import MAX_LINES
from bounds.ir.source import Source
from bounds.ir.text import DYNAMIC_SIZES, outline, pattern
from bounds.ir.types import Type, functional_results, listed_types, parse_type

Decoded = TypeVar("Decoded")

# Shared by the many ops that have none, which saves a fifth of the memory. The parser replaces them, never appends.
_NO_REGIONS: list[Region] = []
_NO_SUCCESSORS: list[Block] = []
_SITES_OF_A_COPY: int = 10 ** len(str(MAX_LINES))


class Value:
    """An op's result or a block's argument."""

    __slots__ = ("_declaration", "index", "name", "owner")

    def __init__(self, name: str, owner: Op | Block, index: int, declaration: str = "") -> None:
        self.name = name
        self.owner = owner
        self.index = index
        self._declaration = declaration  # of an argument: `type {attributes} loc(...)`

    def __repr__(self) -> str:
        return f"<Value {self.name} of line {self.line}>"

    @property
    def line(self) -> int:
        return self.owner.line

    @property
    def type(self) -> Type | None:
        """The type written beside a block argument. A result's type depends on the op's syntax."""
        if not self._declaration or isinstance(self.owner, Op):
            return None
        return self.owner.parent.parent.decode(_declared_type, self._declaration)

    @property
    def attributes(self) -> dict[str, Attribute]:
        """A function argument's attributes: beside it in custom form, in `arg_attrs` in generic form."""
        if not self._declaration or isinstance(self.owner, Op):
            return {}
        region = self.owner.parent
        listed = region.parent.attributes.get("arg_attrs")
        if self.owner is region.blocks[0] and isinstance(listed, list) and self.index < len(listed):
            attributes = listed[self.index]
            return attributes if isinstance(attributes, dict) else {}
        return region.parent.decode(top_level_attributes, self._declaration)


class Block:
    __slots__ = ("arguments", "label", "line", "ops", "parent")

    def __init__(self, label: str | None, parent: Region, line: int) -> None:
        self.label = label  # with its `^`; an entry block may have none
        self.parent = parent
        self.line = line
        self.arguments: list[Value] = []
        self.ops: list[Op] = []

    def __repr__(self) -> str:
        return f"<Block {self.label or 'entry'} of line {self.line}>"


class Region:
    __slots__ = ("blocks", "parent")

    def __init__(self, parent: Op) -> None:
        self.parent = parent
        self.blocks: list[Block] = []

    def walk(self) -> Iterator[Op]:
        return _walk([op for block in self.blocks for op in block.ops])


class Chunk:
    """What the ops between two `// -----` lines share."""

    __slots__ = ("aliases", "copy", "source")

    def __init__(self, source: Source, aliases: Aliases, copy: int = 0) -> None:
        self.copy = copy  # which copy of the text's ops they are; 0 for the originals
        self.source = source
        self.aliases = aliases


class Op:
    """`text` is all of the op after its name, on one line, without its location and with `§` for each region."""

    __slots__ = (
        "_attributes",
        "chunk",
        "column",
        "end_line",
        "generic",
        "line",
        "location_text",
        "name",
        "operands",
        "parent",
        "regions",
        "results",
        "successors",
        "text",
    )

    def __init__(
        self, name: str, generic: bool, text: str, parent: Block | None, chunk: Chunk, line: int, column: int
    ) -> None:
        self.name = name
        self.generic = generic
        self.text = text
        self.parent = parent
        self.line = self.end_line = line
        self.column = column
        self.location_text = ""
        self.results: list[Value] = []
        self.operands: list[Value] = []
        self.regions = _NO_REGIONS
        self.successors = _NO_SUCCESSORS
        self.chunk = chunk
        self._attributes: dict[str, Attribute] | None = None

    def __repr__(self) -> str:
        return f"<Op {self.name} of line {self.line}>"

    @property
    def source(self) -> Source:
        return self.chunk.source

    @property
    def site(self) -> int:
        """The line, but with other leading digits in each copy of the op. It names what differs between the copies."""
        return self.line + self.chunk.copy * _SITES_OF_A_COPY

    @property
    def attributes(self) -> dict[str, Attribute]:
        """Properties and attributes together. Ops with equal text share the values: do not change them."""
        if self._attributes is None:
            written = "{" in self.text or "=" in self.text
            self._attributes = self.decode(top_level_attributes, self.text) if written else {}
        return self._attributes

    @property
    def location(self) -> list[Location]:
        """The call stack in the program that the op came from, innermost first."""
        return self.chunk.aliases.call_stack(self.location_text)

    @property
    def symbol(self) -> str | None:
        name = self.attributes.get("sym_name") if "sym_name" in self.text else None
        if isinstance(name, str):
            return name
        start = outline(self.text).find("@") if "@" in self.text else -1
        match = pattern(SYMBOL).match(self.text, start) if start >= 0 else None
        return symbol_name(match[1]) if match else None

    def types(self) -> list[Type]:
        """Every type after the first top-level colon, up to a region or dictionary."""
        return list(self.decode(listed_types, _after_colon(self.text)))

    def mentioned_types(self) -> list[Type]:
        """Every shaped type in the text, also those that a custom form writes beside its operands."""
        return [type for type in self.decode(listed_types, self.text.replace("<{", "<")) if type.shape is not None]

    def result_types(self) -> list[Type] | None:
        """One type for each result if the op has a functional type, as every op in generic form does."""
        types = self.decode(functional_results, _after_colon(self.text))
        if types is not None and len(types) == len(self.results):
            return list(types)
        if types is not None and self.generic and self.results:
            raise self.error(f"{self.name} has {len(self.results)} results, but its type lists {len(types)}")
        return None

    def resolve(self, text: str) -> str:
        """`text` with the attribute and type aliases expanded."""
        return self.decode(str, text)

    def decode(self, decoder: Callable[[str], Decoded], text: str) -> Decoded:
        """Applies `decoder` to `text` with its aliases expanded. An error is placed at this op."""
        try:
            return decoder(self.chunk.aliases.expand(text))
        except InputError as error:
            raise self.error(error.cause) from None

    def error(self, cause: str) -> InputError:
        return self.source.error(cause, self.line, self.column)

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in textual order."""
        return _walk([self])


class Module:
    """The top-level ops of a file."""

    __slots__ = ("ops", "source")

    def __init__(self, source: Source, ops: list[Op]) -> None:
        self.source = source
        self.ops = ops

    def walk(self) -> Iterator[Op]:
        return _walk(self.ops)


def _walk(ops: list[Op]) -> Iterator[Op]:
    unfinished = [iter(ops)]
    while unfinished:
        for op in unfinished[-1]:
            yield op
            if op.regions:
                unfinished += [iter(block.ops) for region in op.regions[::-1] for block in region.blocks[::-1]]
                break
        else:
            unfinished.pop()


def _after_colon(text: str) -> str:
    colon = pattern(r"(?<!:):(?!:)").search(outline(text))
    types = text[colon.end() :] if colon else ""
    return pattern(DYNAMIC_SIZES).sub("", types) if "%" in types else types


def _declared_type(declaration: str) -> Type:
    end = pattern(r"\{|\bloc\s*+\(").search(outline(declaration))
    return parse_type(declaration[: end.start()] if end else declaration)


def enclosing(place: Op | Block) -> Iterator[Block]:
    """The blocks around a place, innermost first."""
    block = place if isinstance(place, Block) else place.parent
    while block is not None:
        yield block
        block = block.parent.parent.parent


def ops_around(place: Op | Block) -> list[Op]:
    return [block.parent.parent for block in enclosing(place)]
