"""Operand layouts: which of an op's operands belong to which named group.

A layout lists the groups in the order of the generic form, such as `base offsets*@[ sizes*@<`:

- `name` takes one operand, `name?` at most one, and `name*` any number;
- `name~` takes a list of values and integer literals, which the generic form splits over `static_name` and operands;
- `@token` says that, in the custom form, the group starts after that word or punctuation mark. Groups with the same
  token take its occurrences in turn. Groups without one take the leading operands.

Where compilers differ, `|` separates the forms, oldest first. The first that fits is taken, and the groups that only
other forms have are empty.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from bounds.errors import InputError
from bounds.ir import Op, Value

DYNAMIC = -(1 << 63)  # how MLIR marks a size that an operand gives
Groups = dict[str, Sequence[Value | int]]
_TOKEN = r'%[\w$.-]+(?:#\d+)?|"(?:[^"\\]|\\.)*"|affine_(?:map|set)<|-?\d+\b|[A-Za-z_][\w.]*|->|[^\s,]'


class Group(NamedTuple):
    name: str
    arity: str  # "", "?", "*" or "~"
    anchor: str


class Layout:
    def __init__(self, text: str) -> None:
        self.text = text
        self.forms = [_Form(form) for form in text.split("|")]
        self._absent: Groups = {group.name: () for form in self.forms for group in form.groups}

    def decode(self, op: Op) -> Groups:
        *older, newest = self.forms
        for form in older:
            with suppress(InputError):
                if not isinstance(sizes := _segment_sizes(op), list) or len(sizes) <= len(form.groups):
                    return self._absent | form.decode(op)
        return self._absent | newest.decode(op) if older else newest.decode(op)


def _segment_sizes(op: Op) -> Any:
    return op.attributes.get("operandSegmentSizes") if "operandSegmentSizes" in op.text else None


class _Form:
    def __init__(self, text: str) -> None:
        self.groups = []
        for word in text.split():
            head, _, anchor = word.partition("@")
            name = head.rstrip("?*~")
            self.groups.append(Group(name, head[len(name) :], anchor))
        self.anchored = any(group.anchor for group in self.groups)
        self.fixed = None if self.anchored or any(g.arity for g in self.groups) else [g.name for g in self.groups]

    def decode(self, op: Op) -> Groups:
        if self.fixed is not None and len(self.fixed) == len(op.operands):
            return {name: (value,) for name, value in zip(self.fixed, op.operands)}
        found = self._by_anchors(op) if self.anchored and not op.generic else self._by_position(op)
        for name, arity, _ in self.groups:
            given = len(found.setdefault(name, ()))
            if (arity == "" and given != 1) or (arity == "?" and given > 1):
                raise op.error(f"{op.name} needs one defined value as its `{name}`, not {given}")
        return found

    def _by_position(self, op: Op) -> Groups:
        sizes = _segment_sizes(op)
        if sizes is None:
            found = _deal(self.groups, op.operands, op)
        elif (
            not isinstance(sizes, list)
            or not all(isinstance(size, int) and size >= 0 for size in sizes)
            or sum(sizes) != len(op.operands)
            or any(sizes[len(self.groups) :])
        ):
            raise op.error(f"operandSegmentSizes does not fit the {len(op.operands)} operands of {op.name}")
        else:
            found, start = {}, 0
            for group, size in zip(self.groups, sizes):
                found[group.name], start = op.operands[start : start + size], start + size
        for name, arity, _ in self.groups:
            if arity == "~":
                found[name] = _with_static(op, name, list(found.get(name, ())))
        return found

    def _by_anchors(self, op: Op) -> Groups:
        waiting = [group for group in self.groups if group.anchor]
        leading: list[Value | int] = []
        found: Groups = {}
        current, literals = leading, False
        operands, taken, braces = op.operands, 0, 0
        for token in re.findall(_TOKEN, op.text):
            if token[0] == "%":
                if taken < len(operands) and operands[taken].name in (token, token + "#0"):
                    current.append(operands[taken])
                    taken += 1
            elif token in "{}" or braces:
                braces += (token == "{") - (token == "}")
            elif literals and token.lstrip("-").isdecimal():
                if len(token) > 40:
                    raise op.error(f"a size or an offset of {op.name} has over 40 digits")
                current.append(int(token))
            elif (group := next((group for group in waiting if group.anchor == token), None)) is not None:
                waiting.remove(group)
                current = found[group.name] = []
                literals = group.arity == "~"
            elif token in ("]", ")", ":"):
                literals = False
        if taken < len(operands):
            raise op.error(f"cannot tell what {operands[taken].name} is to {op.name}")
        return {**_deal([group for group in self.groups if not group.anchor], leading, op), **found}


def _deal(groups: Sequence[Group], operands: Sequence[Value | int], op: Op) -> Groups:
    """Share operands out in order; the first group that can take the spare ones does."""
    spare = len(operands) - sum(group.arity == "" for group in groups)
    found: Groups = {}
    start = 0
    for name, arity, _ in groups:
        size = 1 if arity == "" else max(0, min(1, spare) if arity == "?" else spare)
        spare -= size if arity else 0
        found[name], start = operands[start : start + size], start + size
    if start < len(operands):
        raise op.error(f"{op.name} takes fewer operands than the {len(op.operands)} that it is given")
    return found


def _with_static(op: Op, name: str, dynamic: list[Value | int]) -> list[Value | int]:
    static: Any = op.attributes.get(f"static_{name}", op.attributes.get(f"static{name[0].upper()}{name[1:]}"))
    if static is None:
        return dynamic
    if (
        not isinstance(static, list)
        or not all(isinstance(n, int) for n in static)
        or static.count(DYNAMIC) != len(dynamic)
    ):
        raise op.error(f"the static {name} of {op.name} do not fit its operands")
    return [dynamic.pop(0) if entry == DYNAMIC else entry for entry in static]
