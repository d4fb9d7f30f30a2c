"""Repairs the source locations that Pallas writes."""

from __future__ import annotations

import re

from bounds.frontend.extracted import Extracted


def with_checked_lines(kernel: Extracted) -> Extracted:
    """The kernel without stale Python lines, and with a note if it has none at all."""
    notes = () if re.search(r'"[^"\n]*":\d+:\d+', kernel.text) else ("JAX recorded no Python lines for this kernel",)
    return kernel._replace(text=without_stale_lines(kernel.text), notes=(*kernel.notes, *notes))


def without_stale_lines(text: str) -> str:
    """Replace `callsite(A at B)` by B wherever it comes from inlining, and not from a call stack.

    Pallas lowers equal ops once and inlines the result, so A is the place of the first such op. Inlining wraps the
    callsite in a name that joins those of both sides, such as "get/get", or in an empty one.
    """
    callers = dict(re.findall(r"^(#loc\d*) = loc\(callsite\(#loc\d* at (#loc\d*)\)\)$", text, flags=re.MULTILINE))

    def repair(alias: re.Match[str]) -> str:
        start, name, inner = alias.groups()
        *scopes, primitive = name.split("/")
        inlined = inner in callers and (not name or primitive in scopes)
        return f'{start}"{name}"({callers[inner]}))' if inlined else alias[0]

    return re.sub(r'^(#loc\d* = loc\()"([^"\n]*)"\((#loc\d*)\)\)$', repair, text, flags=re.MULTILINE)
