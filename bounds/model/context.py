"""What an op's rule sees: its operands as terms, and the means to state facts and effects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from bounds.expr import (
    FALSE,
    INF,
    ONE,
    TRUE,
    ZERO,
    Limit,
    Term,
    and_,
    const,
    ite,
    lt,
    maximum,
    minimum,
    signed_range,
    truth,
    wrap,
)
from bounds.ir import Op, Type, Value, parse_type, split_top_level
from bounds.model.chips import Chip
from bounds.model.control import RegionBranch
from bounds.model.layout import Groups
from bounds.model.memory import Buffer, Footprint, Pointer, View
from bounds.model.program import Assume, Check, Peer, Statement
from bounds.model.registry import Declaration

INDEX_BITS = 64
T = TypeVar("T")
Provenance = Literal["input", "undefined", "approximated"]
"""Of a value from outside the program. A witness may choose the first two kinds; a run on the last is not real."""


class Int(NamedTuple):
    """An integer, read as signed, except that an `i1` is 0 or 1. `bits` is None for `index`, which does not wrap."""

    term: Term
    bits: int | None

    @property
    def signed(self) -> Term:
        return -self.term if self.bits == 1 else self.term

    @property
    def unsigned(self) -> Term:
        term, (lo, hi) = self.term, signed_range(self.bits or INDEX_BITS)
        if self.bits == 1 or term.lo >= 0:
            return term
        if self.bits is None:  # an index is known to fit
            return ite(lt(term, 0), maximum(term, lo) + (1 << INDEX_BITS), minimum(term, hi))
        return term % (1 << self.bits)


class Shaped(NamedTuple):
    """A tensor or a vector. Its elements are not followed."""

    sizes: tuple[Term, ...]
    view: View | None = None  # its place in the tensor that it was cut from; set once a slice is taken
    inserted: View | None = None  # the slice that the op which made it has replaced


Denotation = Int | Shaped | View | Pointer | None  # None: a value of which nothing is followed, such as a float
Result = Term | Denotation
Outcome = Result | list[Result] | RegionBranch
"""What a rule returns. A term is wrapped to the result's type; None stands for any value of that type."""


def type_range(bits: int | None) -> tuple[Limit, Limit]:
    return (-INF, INF) if bits is None else (0, 1) if bits == 1 else signed_range(bits)


def fitted(term: Term, bits: int | None) -> Int:
    """The integer that a mathematical result becomes in a type."""
    if bits == 1:
        return Int(term if term.is_condition else truth(term % 2), 1)
    return Int(term if bits is None else wrap(term, bits), bits)


class Core(NamedTuple):
    """The one that runs the op."""

    kind: str
    number: Term = ZERO
    subcore: Term = ZERO
    subcores: int = 1  # that run the kernel on its SparseCore


class Host(Protocol):
    """The engine's side of a rule."""

    chip: Chip | None
    granule: int | None  # bytes in the unit of LLO's HBM addresses, if that is known
    counts_granules: bool  # whether it is the unit of DMA sizes too

    def denote(self, value: Value) -> Denotation: ...
    def bind(self, value: Value, denotation: Denotation) -> None: ...
    def emit(self, statement: Statement) -> None: ...
    def arbitrary(self, value: Value, type: Type | None, provenance: Provenance = ...) -> Denotation: ...
    def outside(self, value: Value, lo: Limit, hi: Limit, *, provenance: Provenance = ...) -> Term: ...
    def approximated(self, op: Op, name: str, lo: Limit, hi: Limit) -> Term: ...
    def computed(self, value: Value, type: Type | None) -> Denotation: ...
    def soundness(self, *values: Value) -> Term: ...
    def rely_on(self, value: Value, op: Op) -> None: ...
    def lane(self, value: Value) -> Term | None: ...
    def extent(self, number: int) -> Term:
        """What a size in a type is. The number may stand for a symbolic one."""

    def environment(self, name: str, lo: Limit, hi: Limit) -> Term: ...
    def grid_bound(self, op: Op, axis: int) -> Term: ...
    def own_core(self) -> Core: ...
    def peer(self, op: Op, kind: str | None, device: Term | None, core: Term | None, subcore: Term | None) -> Peer: ...
    def allocate(self, op: Op, buffer: Buffer, shared: bool) -> Buffer: ...
    def load(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, bits: int | None) -> Term: ...
    def store(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, value: Term | None) -> None: ...
    def load_float(self, op: Op, buffer: Buffer, index: Sequence[Term]) -> None: ...
    def load_lanes(self, op: Op, part: Footprint) -> None: ...
    def lane_in(self, op: Op, part: Footprint) -> Term | None: ...
    def lane_at(self, result: Value, vector: Value, position: int) -> Term | None: ...
    def store_lanes(self, op: Op, part: Footprint, value: Value | None) -> None: ...
    def level(self, op: Op, semaphore: Footprint) -> Term | None: ...
    def expose(self, buffer: Buffer) -> None: ...
    def clobber(self, op: Op, buffer: Buffer) -> None: ...
    def clobber_escaped(self, op: Op) -> None: ...
    def note(self, op: Op, text: str) -> None: ...
    def misfit(self, op: Op, text: str) -> None: ...


Environment = Callable[[str, Limit, Limit], Term]


def vscale(environment: Environment) -> Term:
    return environment("vscale", 1, INF)


def scaled(environment: Environment, type: Type, sizes: Sequence[Term]) -> tuple[Term, ...]:
    """The sizes of a type at run time, when its scalable dimensions are multiples of those written."""
    return tuple(size * vscale(environment) if axis in type.scalable else size for axis, size in enumerate(sizes))


class Context:
    """One op, as its rule sees it. Operands are asked for by the group names of the op's layout."""

    __slots__ = ("_types", "declaration", "groups", "host", "node", "sound")

    def __init__(self, host: Host, node: Op, declaration: Declaration) -> None:
        self.host, self.node, self.declaration = host, node, declaration
        self.groups: Groups = declaration.layout.decode(node)
        self._types: Sequence[Type | None] | None = None
        self.sound: Term | None = None  # that the results are not poison, if the operands alone do not tell

    def has(self, group: str) -> bool:
        return bool(self.groups[group])

    def values(self, group: str) -> list[Value]:
        return [entry for entry in self.groups[group] if isinstance(entry, Value)]

    def operand(self, group: str) -> Denotation:
        entry = self.groups[group][0]
        return self.host.denote(entry) if isinstance(entry, Value) else Int(const(entry), None)

    def integer_of(self, entry: Value | int) -> Int:
        if not isinstance(entry, Value):
            return Int(const(entry), None)
        found = self.host.denote(entry)
        if isinstance(found, Int):
            if self.declaration.kind != "pure" and not self.node.name.startswith(("arith.", "index.")):
                self.host.rely_on(entry, self.node)
            return found
        if isinstance(found, Pointer):  # an address is an i32 that the dump does not hold
            return Int(self.host.outside(entry, *signed_range(32)), 32)
        if found is None:
            return Int(self.host.outside(entry, -INF, INF), None)
        raise self.node.error(f"{self.node.name} needs an integer, which {entry.name} is not")

    def integer(self, group: str) -> Int:
        return self.integer_of(self.groups[group][0])

    def term(self, group: str) -> Term:
        return self.integer(group).term

    def terms(self, group: str) -> list[Term]:
        return [self.integer_of(entry).term for entry in self.groups[group]]

    def sizes(self, group: str) -> tuple[Term, ...] | None:
        """The shape of a tensor, vector or memref; None if its rank is unknown."""
        found = self.operand(group)
        return found.sizes if isinstance(found, Shaped | View) else None

    def view(self, group: str) -> View:
        found = self.operand(group)
        if not isinstance(found, View):
            raise self.node.error(f"{self.node.name} needs a ranked memref as its `{group}`")
        return found

    def pointer(self, group: str) -> Pointer:
        found = self.operand(group)
        return found if isinstance(found, Pointer) else Pointer(Buffer.unknown())

    def attribute(self, name: str, kind: type[T], default: T | None = None) -> T:
        found: Any = self.node.attributes.get(name, default)
        if not isinstance(found, kind):
            raise self.node.error(f"{self.node.name} needs the attribute `{name}`, as {kind.__name__}")
        return found

    def integers(self, name: str) -> list[int]:
        """An attribute that lists integers; empty if it is absent."""
        found = self.attribute(name, list, [])
        if not all(isinstance(entry, int) for entry in found):
            raise self.node.error(f"`{name}` of {self.node.name} must list integers")
        return found

    @property
    def result_types(self) -> Sequence[Type | None]:
        """None for a result that has its first operand's type, or whose type the text does not give."""
        if self._types is None:
            count = len(self.node.results)
            found = self._written_types(count)
            self._types = found if len(found) == count else [None] * count
        return self._types

    def _written_types(self, count: int) -> Sequence[Type | None]:
        node, rule = self.node, self.declaration.types
        if node.generic:
            return node.result_types() or ()
        if rule in ("first", "last"):
            return node.types()[:count] if rule == "first" else node.types()[-count:]
        if rule == "arrow":
            listed = split_top_level(split_top_level(node.text.partition("§")[0], ":")[0] + " ", "->")[-1].strip()
            return [
                parse_type(node.resolve(text))
                for text in split_top_level(listed[1:-1] if listed[:1] == "(" else listed)
            ]
        return () if rule == "operand" else [parse_type(rule)] * count

    @property
    def type(self) -> Type:
        """The type of the first result."""
        found = self.result_types[0] if self.node.results else None
        if found is None:
            raise self.node.error(f"{self.node.name} needs a result with a type")
        return found

    def any_value(self, result: int = 0, provenance: Provenance = "approximated") -> Denotation:
        """Any value of a result's type: a further input, named after the result."""
        return self.host.arbitrary(self.node.results[result], self.result_types[result], provenance)

    def any_integer(
        self, lo: Limit = -INF, hi: Limit = INF, result: int = 0, provenance: Provenance = "approximated"
    ) -> Term:
        if result >= len(self.node.results):
            raise self.node.error(f"{self.node.name} needs a result")
        return self.host.outside(self.node.results[result], lo, hi, provenance=provenance)

    def emit(self, statement: Statement) -> None:
        self.host.emit(statement)

    def assume(self, condition: Term, reason: str = "") -> None:
        """State what the op's definition guarantees. It holds from here on, wherever the op dominates.

        A guarantee that is plainly broken gets a note instead, since it would make everything after it true.
        """
        reason = reason or f"what {self.node.name} guarantees"
        if condition is FALSE:
            self.host.note(self.node, f"{self.node.name} is undefined whenever it runs, as it breaks this: {reason}")
        elif condition is not TRUE:
            self.emit(Assume(condition, reason, self.node.line))

    def poison_unless(self, condition: Term, flag: str) -> None:
        """Poison does no harm until control or memory depends on it. Until then it stands as some value."""
        if condition is FALSE:
            self.host.note(self.node, f"{self.node.name} gives poison whenever it runs, as it breaks {flag}")
        else:
            self.sound = and_(self.host.soundness(*self.node.operands) if self.sound is None else self.sound, condition)

    def require(self, condition: Term, fault: str, *, halts: bool = False) -> None:
        """State what must hold for the op to be safe; `fault` says what it means if it does not."""
        if condition is not ONE:
            self.emit(Check(self.node, condition, fault, halts))
