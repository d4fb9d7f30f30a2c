"""From a function's ops to its scalar program. Ops with effects, facts or regions are lowered in order."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import bounds.dialects  # noqa: F401  (fills the op table)
from bounds import expr as e
from bounds.engine.inputs.signature import last_defined
from bounds.engine.inputs.tables import Fact, Inputs
from bounds.engine.lowering.aliases import References
from bounds.engine.lowering.memory import MemoryState
from bounds.engine.lowering.regions import Regions
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Term
from bounds.ir import Block, Op
from bounds.ir.nodes import enclosing
from bounds.model.context import Context, Outcome, Result, fitted
from bounds.model.control import RegionBranch
from bounds.model.memory import Buffer, Pointer, View
from bounds.model.program import Access, Assume, Copy, Marker, Opaque, Statement
from bounds.model.registry import Declaration, may_move_data


class Lowering(ConstraintSet):
    """The host of every op rule. `accesses` adds the core's loads and stores, which most questions can do without."""

    def __init__(self, inputs: Inputs, granule: int | None, accesses: bool) -> None:
        super().__init__(inputs)
        self.granule, self.counts_granules, self.accesses = granule, self.function.counts_granules, accesses
        self.misfits: list[str] = []  # what speaks against the granule
        self.core_number = e.ZERO
        self.references = References(self.function)
        self.memory = MemoryState(self, self.references)
        self.regions = Regions(self, self.block)
        self.load, self.store, self.clobber = self.memory.load, self.memory.store, self.memory.clobber
        self.allocate = self.memory.allocate
        self._points: dict[Block, list[tuple[tuple[int, int], Marker]]] = {}  # each after the op at that position
        self._facts_after: dict[Op | Block, list[Fact]] = {}
        for fact in inputs.local_facts:
            values = [inputs.stand_ins[leaf][0] for leaf in e.leaves(fact.condition) if leaf in inputs.stand_ins]
            if values:
                self._facts_after.setdefault(last_defined(values, self.function), []).append(fact)

    def emit(self, statement: Statement) -> None:
        if self.accesses or not isinstance(statement, Access):
            self.statements.append(statement)
        if isinstance(statement, Copy) and not statement.window:
            self.clobber(statement.op, statement.target.buffer, statement.target)

    def misfit(self, op: Op, text: str) -> None:
        self.misfits.append(f"line {op.line}: {text}")

    def core(self) -> Term:
        return self.core_number

    def grid_bound(self, op: Op, axis: int) -> Term:
        if not 0 <= axis < len(self.function.grid):
            raise op.error(f"the grid has no axis {axis}")
        return e.cell(self.inputs.tables["grid"].term, [e.const(axis)])

    def apply(self, op: Op, declaration: Declaration) -> RegionBranch | None:
        context = Context(self, op, declaration)
        outcome: Outcome = declaration.rule(context)
        if isinstance(outcome, RegionBranch):
            return outcome
        results: Sequence[Result] = outcome if isinstance(outcome, list) else [outcome]
        for at, value in enumerate(op.results):
            result = results[at] if at < len(results) else None
            if isinstance(result, Term):
                type = context.result_types[at]
                if type is None or type.kind not in ("int", "index"):
                    raise op.error(f"{op.name} needs an integer type for {value.name}")
                result = fitted(result, type.bits if type.kind == "int" else None)
            self.bind(value, context.any_value(at) if result is None else result)
        return None

    def block(self, block: Block) -> None:
        self.counters_at[block] = self.counters
        self._state_facts(block)
        points = self._points[block] = [((0, 0), Marker("point"))]
        self.emit(points[0][1])
        for op in block.ops:
            declaration = self.declaration(op.name)
            if op in self.function.calls.bodies:
                self.regions.call(op, self.function.calls.bodies[op])
            elif declaration is None:
                if op.regions or op in self.references.users or may_move_data(op.name):
                    self._unknown(op)
            elif self._runs_in_place(op, declaration):
                control = self.apply(op, declaration)
                if op.regions:
                    self.regions.lower(op, control)
            if op in self._facts_after:
                self._state_facts(op)
            if self.statements[-1] is not points[-1][1]:
                points.append(((op.line, op.column), Marker("point")))
                self.emit(points[-1][1])

    def point(self, place: Op | Block) -> Marker:
        """The marker that control passes just after an op, or at the start of a block. Pure ops share one."""
        if isinstance(place, Block):
            return self._points[place][0][1]
        points = self._points[next(enclosing(place))]
        return points[bisect_right(points, (place.line, place.column), key=lambda point: point[0]) - 1][1]

    def _runs_in_place(self, op: Op, declaration: Declaration) -> bool:
        if declaration.effect_if is not None and declaration.effect_if(op):
            return True
        if declaration.kind == "pure":
            return bool(op.regions)
        return self.accesses if declaration.kind == "access" else declaration.kind != "terminator"

    def _state_facts(self, place: Op | Block) -> None:
        stand_ins = self.inputs.stand_ins
        for condition, source in self._facts_after.get(place, ()):
            terms = {e.cell(leaf): self.quantity(*stand_ins[leaf]) for leaf in e.leaves(condition) if leaf in stand_ins}
            self.emit(Assume(e.substitute(condition, terms), source, place.line if source.place is None else None))

    def _unknown(self, op: Op) -> None:
        given = [self.denote(value) for value in op.operands if value in self.references.origins]
        if given or may_move_data(op.name):
            self.emit(Opaque(op, f"{op.name} has no model, and may move data"))
        for reference in given:
            self.clobber(op, reference.buffer if isinstance(reference, View | Pointer) else Buffer.unknown())
        self.clobber_escaped(op)
        if op.regions:
            self.regions.lower(op, None)

    def clobber_escaped(self, op: Op) -> None:
        for reference in map(self.values.get, self.references.escaped_by(op)):
            if isinstance(reference, View | Pointer):
                self.clobber(op, reference.buffer, assumed=False)
