"""Types: the builtin ones taken apart, any other kept as text."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from bounds.errors import InputError
from bounds.ir.limits import MAX_ATTRIBUTE_DEPTH
from bounds.ir.text import REGION_MARK, is_group, outline, pattern, split_top_level

_INTEGER = r"[su]?i([0-9]{1,4})"  # wider ones are left opaque, since their arithmetic would be slow
_FLOAT = r"(?:bf|tf|f)([0-9]{1,3})(?:E[0-9]M[0-9]\w*+)?"
_DIMENSION = r"\s*+(?:([0-9]{1,19})|\?|\[\s*+([0-9]{1,19})\s*+\])\s*+x"
_TILE = r"\((?:[1-9][0-9]{,18}(?:,[1-9][0-9]{,18})*+)?\)"
_TPU = r"#(?:tpu|xir)\."  # newer LLO has the same layouts and spaces under the second name
_TILED = rf"{_TPU}tiled<((?:{_TILE})*+),\[((?:(?:-?[0-9]{{1,19}}+|\?)(?:,|(?=\])))*+)\]>"
_MEMORY_SPACE = rf"{_TPU}memory_space<\s*+(\w++)\s*+(?:,\s*+(\w++)\s*+)?>"
# These two search outlines, where what is inside brackets is blanked.
_LIST_ITEM = rf"[{{{REGION_MARK}]|[!%#@^]?[\w$.]++(?:<_*+>)?"
_FUNCTIONAL = rf"\s*+\(_*+\)\s*+->\s*+(\(_*+\)|!?[\w$.]++(?:<_*+>)?)\s*+(?:$|[{{{REGION_MARK}]|attributes\b)"


class Type(NamedTuple):
    text: str
    kind: str  # int, index, float, memref, tensor, vector or other
    bits: int | None = None
    shape: tuple[int | None, ...] | None = None
    element: Type | None = None
    space: str | None = None
    tiles: tuple[tuple[int, ...], ...] | None = None
    tile_strides: tuple[int | None, ...] = ()
    scalable: tuple[int, ...] = ()  # positions in the shape
    core: str | None = None  # the kind of core that has the space, where the type names it

    def __str__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    """The type that `text` spells, with aliases already expanded. What is not understood has the kind `other`."""
    return _parse(text.strip(), 0)


def _parse(text: str, depth: int) -> Type:
    if depth > MAX_ATTRIBUTE_DEPTH:
        raise InputError(f"types nest deeper than the limit of {MAX_ATTRIBUTE_DEPTH}")
    if text == "index":
        return Type(text, "index")
    if match := pattern(_INTEGER).fullmatch(text):
        return Type(text, "int", int(match[1]))
    if match := pattern(_FLOAT).fullmatch(text):
        return Type(text, "float", int(match[1]))
    head = text.partition("<")[0]
    kind = head.rstrip()
    if kind in ("memref", "tensor", "vector") and is_group(text, "<", len(head)):
        parts = split_top_level(text[len(head) + 1 : -1])
        if parts:
            return _shaped(Type(text, kind), parts[0], parts[1:], depth)
    return Type(text, "other")


def _shaped(shaped: Type, body: str, extras: list[str], depth: int) -> Type:
    sizes: list[int | None] = []
    scalable = []
    position = 0
    while match := pattern(_DIMENSION).match(body, position):
        if match[2]:
            scalable.append(len(sizes))
        size = match[1] or match[2]
        sizes.append(int(size) if size else None)
        position = match.end()
    unranked = pattern(r"\*\s*+x").match(body)
    element = body[unranked.end() if unranked else position :].strip()
    if not pattern(r"[!a-wyz]").match(element):
        raise InputError(f"cannot read the shape of {shaped.text[:80]}")
    shaped = shaped._replace(
        shape=None if unranked else tuple(sizes), element=_parse(element, depth + 1), scalable=tuple(scalable)
    )
    for extra in extras if shaped.kind == "memref" else ():
        if pattern(f"{_TPU}tiled<").match(extra):
            shaped = _with_tiles(shaped, extra)
        elif space := pattern(_MEMORY_SPACE).fullmatch(extra):
            shaped = shaped._replace(space=space[1], core=space[2])
        elif not extra.startswith(("strided<", "affine_map<")):
            shaped = shaped._replace(space=extra)
    return shaped


def _with_tiles(memref: Type, layout: str) -> Type:
    match = pattern(_TILED).fullmatch("".join(layout.split()))
    if match is None:
        raise InputError(f"cannot read the tiled layout {layout[:80]}")
    tiles = tuple(tuple(map(int, tile.split(","))) for tile in pattern(r"[0-9,]+").findall(match[1]))
    strides = tuple(None if stride == "?" else int(stride) for stride in split_top_level(match[2]))
    return memref._replace(tiles=tiles, tile_strides=strides)


@lru_cache(maxsize=4096)
def listed_types(text: str) -> tuple[Type, ...]:
    """The types in `text` up to a region or dictionary, whatever separates them, with parentheses opened."""
    found: list[Type] = []
    # Opening a parenthesis is dropping it, so only the other brackets need matching.
    flat = text.replace("(", " ").replace(")", " ")
    for match in pattern(_LIST_ITEM).finditer(outline(flat)):
        word = text[match.start() : match.end()]
        if word in ("{", REGION_MARK):
            break
        if is_type(word):
            found.append(parse_type(word))
    return tuple(found)


@lru_cache(maxsize=4096)
def functional_results(text: str) -> tuple[Type, ...] | None:
    """The results of the type `(inputs) -> results` that `text` holds, up to a region or dictionary."""
    match = pattern(_FUNCTIONAL).match(outline(text))
    if match is None:
        return None
    results = text[match.start(1) : match.end(1)]
    return tuple(map(parse_type, split_top_level(results[1:-1] if results[0] == "(" else results)))


def is_type(text: str) -> bool:
    """Whether `text` is a type rather than a keyword."""
    if text.startswith(("!", "complex<", "tuple<")) or text == "none":
        return True
    return parse_type(text).kind != "other"
