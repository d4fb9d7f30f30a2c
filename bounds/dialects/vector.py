"""The `vector` dialect, as far as it touches memory or gives scalars."""

from __future__ import annotations

from bounds.dialects.accesses import access_vector
from bounds.model.context import Context, Outcome
from bounds.model.registry import declare


@declare("vector.load", "memref indices*", "reads a block of elements", kind="access")
def _load(op: Context) -> None:
    access_vector(op, writes=False)


@declare("vector.store", "value memref indices*", "writes a block of elements", kind="access")
def _store(op: Context) -> None:
    access_vector(op, writes=True)


@declare("vector.extract", "source position*", "any value: lanes are not followed", types="first", kind="effect")
def _extract(op: Context) -> Outcome:
    return None
