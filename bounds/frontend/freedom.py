"""Which of a kernel's operands the arguments of the calling function can make anything that their type allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Parameters = frozenset[object]


class Freedom(NamedTuple):
    depends: Parameters = frozenset()  # the function's arguments that can change the array
    sources: Parameters | None = None  # those that hold its cells, if each is a constant or another cell of theirs
    has_constants: bool = False
    axes: frozenset[str] = frozenset()  # of the mesh, along which it may differ between chips


CONSTANT = Freedom(sources=frozenset(), has_constants=True)


def of_parameter() -> Freedom:
    own = frozenset([object()])
    return Freedom(own, own)


def computed_from(operands: Iterable[Freedom]) -> Freedom:
    given = list(operands)
    depends = frozenset().union(*[each.depends for each in given])
    return Freedom(depends, axes=frozenset().union(*[each.axes for each in given]))


def moved_from(operands: Sequence[Freedom]) -> Freedom:
    """Each cell of the result is another cell of the operands."""
    sources = [each.sources for each in operands if each.sources is not None]
    joined = frozenset().union(*sources)
    if len(sources) < len(operands) or sum(map(len, sources)) > len(joined):
        return computed_from(operands)
    return computed_from(operands)._replace(sources=joined, has_constants=any(it.has_constants for it in operands))


def part_of(whole: Freedom, *choosers: Freedom) -> Freedom:
    """Some cells, and which is not known; so neither are the constants among them."""
    return computed_from([whole, *choosers])._replace(sources=None if whole.has_constants else whole.sources)


def are_free(operands: Sequence[Freedom], guard: Parameters) -> list[bool]:
    """`guard` decides whether the kernel is called at all."""
    uses = Counter(source for each in operands for source in each.sources or ())
    return [
        each.sources is not None and all(uses[it] == 1 and it not in guard for it in each.sources) for each in operands
    ]
