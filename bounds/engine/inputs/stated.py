"""Assumptions as facts, and the errors that name them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.ranges import Contradiction, narrowed
from bounds.errors import InputError
from bounds.expr import Term
from bounds.model.program import Assumption


class Fact(NamedTuple):
    condition: Term
    source: Assumption


def names_in(*conditions: Term) -> set[str]:
    return {leaf.data.name for leaf in e.leaves(*conditions)}


def describe(source: Assumption) -> str:
    return source.text if source.place is None else f"{source.place[0]}:{source.place[1]}: {source.text}"


def listed(facts: Iterable[Fact]) -> str:
    return "".join(f"\n  {describe(fact.source)}" for fact in facts)


def propagates(facts: Sequence[Fact]) -> bool:
    try:
        narrowed([fact.condition for fact in facts])
    except Contradiction:
        return False
    return True


def contradiction(facts: Sequence[Fact], satisfiable: Callable[[Sequence[Fact]], bool]) -> InputError:
    """An error that names a subset of the assumptions, each of which is needed for the clash."""
    needed = list(facts)
    for fact in facts:
        rest = [other for other in needed if other is not fact]
        if rest and not satisfiable(rest):
            needed = rest
    heading = (
        "these assumptions contradict each other" if needed[1:] else "no input of this kernel meets the assumption"
    )
    return InputError(f"{heading}:{listed(needed)}")
