"""Attributes as plain Python values."""

from __future__ import annotations

from functools import lru_cache
from typing import TypeAlias

from bounds.errors import InputError
from bounds.ir.limits import MAX_ATTRIBUTE_DEPTH, MAX_DIGITS
from bounds.ir.text import STRING, groups, is_group, pattern, split_top_level, unquote
from bounds.ir.types import Type, functional_results, is_type, parse_type


class Symbol(str):
    """A reference to a symbol, without the `@`. Nested references are joined by `::`."""

    __slots__ = ()


class Raw(str):
    """An attribute that has no plain Python value, as written."""

    __slots__ = ()


Attribute: TypeAlias = "int | bool | float | str | Type | list[Attribute] | dict[str, Attribute]"

SYMBOL = rf"@({STRING}|[\w$.-]++)"
_NUMBER = (
    rf"(-?)\s*+(?:0x([0-9a-fA-F]{{1,{MAX_DIGITS}}})|([0-9]{{1,{MAX_DIGITS}}})|([0-9]++\.[0-9]*+(?:[eE][-+]?[0-9]++)?))"
    r"(?:\s*+:\s*+(\w++))?"
)
_ENTRY = rf"(?s)({STRING}|[\w$.-]++)\s*+(?:=(.+))?"
_BARE_NAME = r"(?<![^\s,])([A-Za-z_]\w*+)\s*+=\s*+$"
_INTEGERS = r"\[[-0-9,\s]*+\]"  # a list with values in it holds operands, and is no attribute
# A hex literal of a float type gives its bits: the struct format, and how far to shift them into it.
_FLOAT_BITS = {"f16": (">e", 0), "bf16": (">f", 16), "f32": (">f", 0), "f64": (">d", 0)}


def parse_attribute(text: str) -> Attribute:
    """The value of an attribute whose aliases are already expanded."""
    return _parse(text.strip(), 0)


def top_level_attributes(text: str) -> dict[str, Attribute]:
    """The merged properties, `<{a = 1}>`, `<a = 1>` or just `a = [1, 2]`, and `{...}` dictionaries in an op's text."""
    merged: dict[str, Attribute] = {}
    done = 0
    for start, end in groups(text):
        before, group, done = text[done:start], text[start:end], end
        if "=" in before and pattern(_INTEGERS).fullmatch(group) and (name := pattern(_BARE_NAME).search(before)):
            merged[name[1]] = _parse(group, 1)
        if group[0] == "<" and (start == 0 or text[start - 1] in " \t)]"):
            group = group[1:-1].strip()
            group = f"{{{group}}}" if pattern(r"\w++\s*+=").match(group) else group
        if group.startswith("{"):
            merged.update(_shared_dictionary(group))
    return merged


def symbol_name(text: str) -> str:
    """The name that follows an `@`, quoted or not."""
    return unquote(text) if text[0] == '"' else text


@lru_cache(maxsize=4096)
def _shared_dictionary(text: str) -> dict[str, Attribute]:
    return _dictionary(text, 0)


def _parse(text: str, depth: int) -> Attribute:
    if depth > MAX_ATTRIBUTE_DEPTH:
        raise InputError(f"attributes nest deeper than the limit of {MAX_ATTRIBUTE_DEPTH}")
    if text in ("true", "false", "unit"):
        return text != "false"
    if match := pattern(_NUMBER).fullmatch(text):
        number = _number(*match.groups())
        return Raw(text) if number is None else number
    if text.startswith('"') and pattern(STRING).fullmatch(text):
        return unquote(text)
    if is_group(text, "["):
        return [_parse(item, depth + 1) for item in split_top_level(text[1:-1])]
    if is_group(text, "{"):
        return _dictionary(text, depth)
    if text.startswith("array") and is_group(text, "<", len("array")):
        return [_parse(item, depth + 1) for item in split_top_level(text[:-1].partition(":")[2])]
    if text.startswith("@") and pattern(rf"{SYMBOL}(?:::{SYMBOL})*").fullmatch(text):
        return Symbol("::".join(map(symbol_name, pattern(SYMBOL).findall(text))))
    if text.startswith("(") and functional_results(text) is not None or not text.startswith("!") and is_type(text):
        return parse_type(text)
    return Raw(text)


def _dictionary(text: str, depth: int) -> dict[str, Attribute]:
    entries: dict[str, Attribute] = {}
    for entry in split_top_level(text[1:-1]):
        match = pattern(_ENTRY).fullmatch(entry)
        if match is None:
            raise InputError(f"expected `name = value` in an attribute dictionary, found `{entry[:60]}`")
        name = symbol_name(match[1])
        if name in entries:
            raise InputError(f"the attribute {name} is given twice")
        entries[name] = True if match[2] is None else _parse(match[2].strip(), depth + 1)
    return entries


def _number(
    minus: str, hexadecimal: str | None, decimal: str | None, real: str | None, type_: str | None
) -> float | None:
    sign = -1 if minus else 1
    is_float = type_ is not None and parse_type(type_).kind == "float"
    if hexadecimal is not None:
        return _float_from_bits(int(hexadecimal, 16), type_) if type_ and is_float else sign * int(hexadecimal, 16)
    if decimal is not None and not is_float:
        return sign * int(decimal)
    return sign * float(real or decimal or 0)


def _float_from_bits(bits: int, type_: str) -> float | None:
    import struct

    if type_ not in _FLOAT_BITS or bits >> (parse_type(type_).bits or 0):
        return None
    layout, shift = _FLOAT_BITS[type_]
    return float(struct.unpack(layout, (bits << shift).to_bytes(struct.calcsize(layout), "big"))[0])
