"""What is evident of the lanes of integer vectors, and of the vector memory that they pass through."""

from __future__ import annotations

from typing import NamedTuple

from bounds import expr as e
from bounds.dialects.lanes import lane_of, lane_type
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Limit, Term
from bounds.ir import Block, Op, Value, enclosing
from bounds.model.context import Int, fitted, type_range
from bounds.model.memory import Buffer, Footprint

Interval = tuple[Limit, Limit]
_DEEPEST = 40  # ops


class _Contents(NamedTuple):
    """Every element of a buffer is a lane of one of `values`, in `block` and until a further loop is entered."""

    values: tuple[Value, ...]
    block: Block | None
    counters: tuple[Term, ...]


class Lanes:
    def __init__(self, lowering: ConstraintSet) -> None:
        self.lowering = lowering
        self._terms: dict[Value, Term | None] = {}
        self._contents: dict[Buffer, _Contents] = {}
        self._loaded: dict[Value, tuple[Value, ...]] = {}
        self._depth = 0

    def lane(self, value: Value) -> Term | None:
        """One arbitrary lane, at the same position in all vectors of one shape. None unless it holds integers."""
        if value not in self._terms:
            self._depth += 1
            self._terms[value] = self._computed(value)
            self._depth -= 1
        return self._terms[value]

    def _computed(self, value: Value) -> Term | None:
        op, lowering = value.owner, self.lowering
        type = lane_type(value)
        if type is None:
            found = None if isinstance(op, Op) and "vector<" in op.text.rpartition(" ")[2] else lowering.denote(value)
            return found.term if isinstance(found, Int) else None
        lo, hi = type_range(type.bits)
        known: Term | Interval | None = None
        if self._depth < _DEEPEST and isinstance(op, Op):
            known = self._hull(self._loaded[value]) if value in self._loaded else lane_of(op, type, self.lane)
        if isinstance(known, Term):
            return fitted(known, type.bits).term
        lo, hi = known if known is not None and lo <= known[0] <= known[1] <= hi else (lo, hi)
        source = op if isinstance(op, Op) else op.parent.parent
        return lowering.approximated(source, f"a lane of {lowering.function.name_of(value)}", lo, hi)

    def _hull(self, values: tuple[Value, ...]) -> Interval | None:
        lanes = [lane for value in values if (lane := self.lane(value)) is not None]
        whole = lanes and len(lanes) == len(values)
        return (min(lane.lo for lane in lanes), max(lane.hi for lane in lanes)) if whole else None

    def _held(self, op: Op, buffer: Buffer) -> tuple[Value, ...]:
        values, block, counters = self._contents.get(buffer) or _Contents((), None, ())
        return values if block in [*enclosing(op)] and counters == self.lowering.counters else ()

    def range_in(self, op: Op, buffer: Buffer) -> Interval | None:
        return self._hull(self._held(op, buffer))

    def load(self, op: Op, buffer: Buffer, valid: Term) -> Interval | None:
        """With results, the op is a load that gives lanes of the buffer; else the range is wanted at once."""
        if valid is not e.TRUE:
            return None
        self._loaded.update(dict.fromkeys(op.results, self._held(op, buffer)))
        return None if op.results else self.range_in(op, buffer)

    def store(self, op: Op, part: Footprint, value: Value | None) -> None:
        self._write(op, part, () if value is None else (value,))

    def copy(self, op: Op, source: Footprint, target: Footprint) -> None:
        alike = source.inside is e.TRUE and source.buffer.bits == target.buffer.bits
        self._write(op, target, self._held(op, source.buffer) if alike else ())

    def _write(self, op: Op, part: Footprint, values: tuple[Value, ...]) -> None:
        buffer, before = part.buffer, self._contents.get(part.buffer)
        if values and buffer.private and not buffer.anywhere and part.is_whole:
            self._contents[buffer] = _Contents(values, op.parent, self.lowering.counters)
        elif values and before is not None:
            self._contents[buffer] = before._replace(values=(*before.values, *values))
        else:
            self.forget(buffer)

    def forget(self, buffer: Buffer) -> None:
        for each in list(self._contents) if buffer.anywhere else [buffer]:
            self._contents.pop(each, None)
