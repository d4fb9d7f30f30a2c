"""Finds the access that a buffer and a Python line name, as in `pages@kernel.py:42`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from bounds.analysis.subject import Subject
from bounds.engine.lowering.slicing import flatten
from bounds.errors import InputError, suggestion
from bounds.ir import Op, Value
from bounds.model.program import Access, Copy

_FORM = (
    r"(?P<buffer>%[^@]+@\d+|[^@]+)@(?P<file>.+):(?P<line>[0-9]{1,12})(:(?P<role>source|target))?(#(?P<nth>[0-9]{1,9}))?"
)
_MOST_LISTED = 12


class _Use(NamedTuple):
    op: Op
    role: str
    buffer: str


def access_on_line(subject: Subject, name: str) -> tuple[Op, str] | None:
    """The op, and whether its source or its target is meant. None if the name has another form."""
    written = re.fullmatch(_FORM, name)
    if written is None:
        return None
    uses = _uses_of(subject, written["buffer"])
    found = [use for use in uses if _is_on(use.op, written["file"], int(written["line"]))]
    if not found:
        places = [f"{PurePath(at.file).name}:{at.line}" for use in uses for at in use.op.location[:1]]
        known = f"it is on {_listed(places, ', ')}" if places else "this kernel has no Python lines for it"
        raise InputError(f"{written['buffer']} is not read or written on {written['file']}:{written['line']}; {known}")
    meant = [use for use in found if written["role"] in (None, use.role)]
    if written["nth"] is not None:
        meant = [use for nth, use in enumerate(meant, 1) if nth == int(written["nth"])]
    if len(meant) == 1:
        return meant[0].op, meant[0].role
    place = name[: written.end("line")]
    choices = [f"{place}{_choice(use, found)}  ({use.op.name} on line {use.op.line} of the MLIR)" for use in found]
    problem = f"matches {len(meant)} accesses" if meant else "matches no access"
    raise InputError(f"{name} {problem}; write one of\n  " + _listed(choices, "\n  "))


def _used_values(subject: Subject) -> set[Value]:
    """Arithmetic or a cast whose own result is unused is no use."""
    used: set[Value] = set()
    for op in reversed(list(subject.function.walk())):
        if not (op.name.startswith(("arith.", "vector.")) and op.results and used.isdisjoint(op.results)):
            used.update(op.operands)
    return used


def _uses(subject: Subject) -> Iterator[_Use]:
    used = _used_values(subject)
    for effect in flatten(subject.program(accesses=True).statements):
        if isinstance(effect, Copy) and not effect.window:
            yield _Use(effect.op, "source", effect.source.buffer.name)
            yield _Use(effect.op, "target", effect.target.buffer.name)
        elif isinstance(effect, Access) and effect.by == "core":
            if not effect.writes and effect.op.results and used.isdisjoint(effect.op.results):
                continue  # Pallas puts such a load before each store
            yield _Use(effect.op, "target" if effect.writes else "source", effect.footprint.buffer.name)


def _uses_of(subject: Subject, written: str) -> list[_Use]:
    """In the order of the text."""
    uses = sorted(dict.fromkeys(_uses(subject)), key=lambda use: (use.op.line, use.op.column))
    argument = subject.inputs.spellings.argument(written)
    buffer = subject.inputs.spellings.canonical(written) if argument is None else argument.name
    if buffer.startswith("%"):
        buffer = subject.function.name_of(subject.function.value(buffer))
    if found := [use for use in uses if use.buffer == buffer]:
        return found
    known = list(dict.fromkeys(subject.name(use.buffer) for use in uses))
    hint = suggestion(written, known) or (f"; the buffers are {_listed(known, ', ')}" if known else "")
    raise InputError(f"no DMA, load or store has a buffer called {written}{hint}")


def _is_on(op: Op, file: str, line: int) -> bool:
    """The file may be given by the end of its path."""
    return any(at.line == line and f"/{at.file}".endswith(f"/{file}") for at in op.location)


def _choice(use: _Use, found: list[_Use]) -> str:
    alike = [other for other in found if other.role == use.role]
    return f":{use.role}" + (f"#{alike.index(use) + 1}" if alike[1:] else "")


def _listed(items: Iterable[str], separator: str) -> str:
    distinct = list(dict.fromkeys(items))
    more = len(distinct) - _MOST_LISTED
    return separator.join(distinct[:_MOST_LISTED] + [f"and {more} more"] * (more > 0))
