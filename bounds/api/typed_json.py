"""Named tuples to JSON data and back, by their type annotations."""

from __future__ import annotations

import json
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from bounds.errors import InputError, suggestion
from bounds.ir import Source

_PLAIN = {str: "a string", int: "an integer", bool: "true or false"}
_fields = cache(get_type_hints)


def encoded(value: Any, kind: Any) -> Any:
    """A field at its default is left out, so a file stays the same when its type gains a field."""
    if value is None:
        return None
    kind = _without_none(kind)
    if kind in _PLAIN:
        return kind(value)
    if kind is Source:
        return {"name": value.name, "lines": value.text.split("\n")}
    if get_origin(kind) is tuple:
        return [encoded(*pair) for pair in zip(value, _item_kinds(kind, len(value)), strict=True)]
    defaults = kind._field_defaults
    stated = {name: it for name, it in value._asdict().items() if name not in defaults or it != defaults[name]}
    return {name: encoded(item, _fields(kind)[name]) for name, item in stated.items()}


def decoded(data: Any, kind: Any, where: str = "") -> Any:
    """`where` is the way to the data, for errors."""
    if data is None and NoneType in get_args(kind):
        return None
    kind = _without_none(kind)
    if kind in _PLAIN:
        _expect(type(data) is kind, _PLAIN[kind], data, where)
        return data
    if kind is Source:
        parts = _record(data, {"name": str, "lines": tuple[str, ...]}, {}, where)
        return Source(parts["name"], "\n".join(parts["lines"]))
    if get_origin(kind) is tuple:
        _expect(isinstance(data, list), "a list", data, where)
        kinds = _item_kinds(kind, len(data))
        _expect(len(data) == len(kinds), f"a list of {len(kinds)}", data, where)
        return tuple(decoded(item, kinds[at], f"{where}[{at}]") for at, item in enumerate(data))
    return kind(**_record(data, _fields(kind), kind._field_defaults, where))


def _record(data: Any, kinds: dict[str, Any], defaults: dict[str, Any], where: str) -> dict[str, Any]:
    _expect(isinstance(data, dict), "an object", data, where)
    prefix = where and f"{where}."
    for name in data:
        if name not in kinds:
            hint = suggestion(name, list(kinds)) or "; a newer release of bounds may have written it"
            raise InputError(f"the key {prefix + name!r:.60} is unknown{hint}")
    for name in kinds:
        if name not in data and name not in defaults:
            raise InputError(f"the key {prefix + name!r} is missing")
    return {name: decoded(item, kinds[name], prefix + name) for name, item in data.items()}


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    return kind


def _item_kinds(kind: Any, count: int) -> tuple[Any, ...]:
    kinds = get_args(kind)
    return kinds[:1] * count if kinds[-1] is ... else kinds


def _expect(holds: bool, wanted: str, data: Any, where: str) -> None:
    if not holds:
        raise InputError(f"{where} must be {wanted}, not {json.dumps(data):.40}")
