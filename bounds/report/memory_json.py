"""The answer of `memory` as JSON data. Every key here is kept for ever; docs/memory.md lists them."""

from __future__ import annotations

from bounds.analysis.memory.results import Buffer, Memory, Space
from bounds.report import json
from bounds.report.formulas import Formulas


def buffer(found: Buffer) -> json.Json:
    return {
        "name": found.name,
        "kind": found.kind,
        **json.place(found.place),
        "shape": found.shape or None,
        "copies": {"min": found.copies[0], "max": found.copies[1]},
        "bytes": {"min": found.min_bytes, "max": found.max_bytes},
        "padding": found.padding,
        "at_peak": found.at_peak,
        "doubts": list(found.doubts),
    }


def space(found: Space, names: json.Names) -> json.Json:
    return {
        "core": found.core or None,
        "bytes": json.bound(found.bytes, Formulas(names)),
        "capacity": found.capacity,
        "limit": found.limit,
        "fits": found.fits,
        "buffers": list(map(buffer, found.buffers)),
    }


def memory(found: Memory, names: json.Names) -> json.Json:
    spaces = {name: space(each, names) for name, each in found.spaces.items()}
    return json.document({"spaces": spaces, "fits": found.fits}, found.notes)
