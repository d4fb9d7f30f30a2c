"""Values that come from one of several places: a select, a branch or a loop."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.expr import TRUE, Term, ite
from bounds.model.context import Denotation, Int, Shaped
from bounds.model.memory import Buffer, Pointer, View


def components(denotation: Denotation) -> tuple[Term, ...]:
    """The terms that follow a value through control flow."""
    if isinstance(denotation, Int):
        return (denotation.term,)
    if isinstance(denotation, Pointer):
        return (denotation.offset,)
    return () if denotation is None else denotation.sizes


def reassemble(sources: Sequence[Denotation], terms: Sequence[Term]) -> Denotation:
    """A value like those of `sources`, with other components. A memref that may be several may be any."""
    first = sources[0]
    if any(isinstance(source, Pointer) for source in sources):
        buffers = {source.buffer if isinstance(source, Pointer) else None for source in sources}
        return (
            Pointer(first.buffer, terms[0])
            if isinstance(first, Pointer) and len(buffers) == 1
            else Pointer(Buffer.unknown())
        )
    if not alike(sources):
        return None
    if isinstance(first, View):
        return View.whole(Buffer.unknown(first.buffer.space, tuple(terms), first.bits))
    return Int(terms[0], first.bits) if isinstance(first, Int) else Shaped(tuple(terms))


def alike(sources: Sequence[Denotation]) -> bool:
    """Whether the values have components that correspond."""
    first = sources[0]
    return first is not None and all(
        type(source) is type(first) and len(components(source)) == len(components(first)) for source in sources
    )


def merge(condition: Term, then: Denotation, otherwise: Denotation) -> Denotation:
    if condition.op == "const" or then == otherwise:
        return then if condition is TRUE or then == otherwise else otherwise
    pairs = zip(components(then), components(otherwise))
    return reassemble([then, otherwise], [ite(condition, a, b) for a, b in pairs])
