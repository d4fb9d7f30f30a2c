"""How the answer of `memory` looks in a notebook."""

from __future__ import annotations

from bounds.analysis.memory.results import Memory, Space
from bounds.report import memory_text, wording
from bounds.report.fragments import Fragments, badge, headline, more, notes
from bounds.report.markup import Content, Number, code, facts, table, tag


def of_memory(found: Memory, view: Fragments) -> list[Content]:
    return [*[part for space in found.spaces.values() for part in of_space(space, view)], notes(found.notes)]


def of_space(space: Space, view: Fragments) -> list[Content]:
    verdict, style = memory_text.verdict(space)
    rows = [
        [Number(cell, None) if at in memory_text.NUMBERS else cell for at, cell in enumerate(memory_text.row(buffer))]
        for buffer in memory_text.largest_first(space)[: memory_text.MOST_ROWS]
    ]
    return [
        headline(tag("b", space.name), memory_text.size(space), verdict and badge(verdict, style)),
        facts(
            ("bytes", view.formulas(space.bytes)),
            ("why", [wording.reason(space.bytes.reason)] * (space.bytes.max is None)),
            ("try assuming", map(code, wording.advice(space.bytes.advice))),
        ),
        table(memory_text.TITLES, rows) if rows else None,
        more(len(space.buffers) - len(rows), "buffer"),
    ]
