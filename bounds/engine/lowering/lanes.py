"""What is evident of the lanes of integer vectors, and of the vector memory that they pass through."""

from __future__ import annotations

from typing import NamedTuple

from bounds import expr as e
from bounds.dialects.lanes import any_position, at_position, lane_of, lane_type, source_position
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Limit, Term
from bounds.ir import Block, Op, Value, enclosing
from bounds.model.context import Int, fitted, type_range
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Assign

Interval = tuple[Limit, Limit]
_DEEPEST = 40  # ops


class _Contents(NamedTuple):
    """Every element of a buffer is a lane of one of `values`, in `block` and until a further loop is entered."""

    values: tuple[Value, ...]
    block: Block | None
    counters: tuple[Term, ...]


class Lanes:
    def __init__(self, lowering: ConstraintSet, survey: Survey) -> None:
        self.lowering, self.survey = lowering, survey
        self._sources: dict[Value, Buffer] = {}  # of loads, where nothing is known of its contents
        self._blurred: set[Term] = set()  # the lanes that do not tell one position from another
        self._terms: dict[Value, Term | None] = {}
        self._contents: dict[Buffer, _Contents] = {}
        self._loaded: dict[Value, tuple[Value, ...]] = {}
        self._depth = 0

    def lane(self, value: Value) -> Term | None:
        """One arbitrary lane, at the same position in all vectors of one size. None unless it holds integers."""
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
        if value in self._sources:
            self.survey.indexing.add(self._sources[value].name)
        if self._depth < _DEEPEST and isinstance(op, Op):
            known = self._hull(self._loaded[value]) if value in self._loaded else lane_of(op, type, self.lane)
            known = self._moved(op, known)
        if isinstance(known, Term):
            return fitted(known, type.bits).term
        lo, hi = known if known is not None and lo <= known[0] <= known[1] <= hi else (lo, hi)
        source = op if isinstance(op, Op) else op.parent.parent
        return self._any(source, f"a lane of {lowering.function.name_of(value)}", lo, hi)

    def _any(self, op: Op, name: str, lo: Limit, hi: Limit) -> Term:
        self._blurred.add(found := self.lowering.approximated(op, name, lo, hi))
        return found

    def _moved(self, op: Op, otherwise: Term | Interval | None) -> Term | Interval | None:
        found = None if (position := source_position(op)) is None else self._at(op.operands[0], position)
        return otherwise if found is None else found

    def _at(self, vector: Value, position: Term) -> Term | None:
        lane = self.lane(vector)
        return None if lane is None or e.mentions(lane, self._blurred) else at_position(lane, position)

    def lane_at(self, result: Value, vector: Value, position: int) -> Term | None:
        return None if self.lowering.inputs.is_chosen(result) else self._at(vector, e.const(position))

    def _hull(self, values: tuple[Value, ...]) -> Interval | None:
        lanes = [lane for value in values if (lane := self.lane(value)) is not None]
        whole = lanes and len(lanes) == len(values)
        return (min(lane.lo for lane in lanes), max(lane.hi for lane in lanes)) if whole else None

    def _held(self, op: Op, buffer: Buffer) -> tuple[Value, ...]:
        values, block, counters = self._contents.get(buffer) or _Contents((), None, ())
        return values if block in [*enclosing(op)] and counters == self.lowering.counters else ()

    def range_in(self, op: Op, part: Footprint) -> Interval | None:
        return self._hull(self._held(op, part.buffer)) if part.inside is e.TRUE else None

    def _is_plain(self, part: Footprint) -> bool:
        """Whether it is one run of a core's own 32-bit elements, which a table could hold."""
        (count, stride), *others = part.points.steps
        is_run = part.exact and not others and stride is e.ONE and count.op == "const"
        return is_run and part.buffer.bits == 32 and part.buffer.private and part.buffer.name not in self.survey.exposed

    def _cells(self, op: Op, part: Footprint) -> Term | None:
        """A lane of what is loaded from a buffer that has a table."""
        self.survey.relied_on.add(("exposed", part.buffer.name))
        if (state := part.buffer.state) is None or part.buffer.space != "vmem" or not self._is_plain(part):
            return None
        table, place = state.data, part.points.base + any_position(part.points.steps[0][0].data)
        copy = e.Table(self.lowering.variable(table.name).data, table.shape, table.lo, table.hi).term
        self.lowering.emit(Assign(((copy, state),)))  # a lane may be used after the buffer has changed
        found = e.cell(copy, e.digits(place, table.shape))
        if part.inside is e.TRUE:
            return found
        return e.ite(part.inside, found, self._any(op, f"beside {copy.data.name}", table.lo, table.hi))

    def lane_in(self, op: Op, part: Footprint) -> Term | None:
        """One arbitrary element of what an op reads."""
        if (limits := self.range_in(op, part)) is not None:
            return self.lowering.approximated(op, f"offset@{op.site}", *limits)
        self.survey.indexing |= {part.buffer.name} if self._is_plain(part) else set()
        return self._cells(op, part)

    def load(self, op: Op, part: Footprint) -> None:
        for value in op.results:
            if part.inside is e.TRUE and (held := self._held(op, part.buffer)):
                self._loaded[value] = held
            elif (cells := self._cells(op, part)) is not None:
                self._terms[value] = cells
            elif self._is_plain(part):
                self._sources[value] = part.buffer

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
