"""From a function's ops to its scalar program. Ops with effects, facts or regions are lowered in order."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import bounds.dialects  # noqa: F401  (fills the op table)
from bounds import expr as e
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.signature import last_defined
from bounds.engine.inputs.stated import Fact
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.aliases import References
from bounds.engine.lowering.lanes import Lanes
from bounds.engine.lowering.memory import MemoryState
from bounds.engine.lowering.regions import Regions
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.undeclared import of_attributes, of_op, of_type
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Term
from bounds.ir import Block, Op, Value
from bounds.ir.nodes import enclosing
from bounds.model import cores
from bounds.model.context import Context, Core, Outcome, Result, fitted
from bounds.model.control import CountedLoop, RegionBranch
from bounds.model.memory import Buffer, Footprint, Pointer, View
from bounds.model.program import Access, Assume, Check, Copy, Marker, Peer, Release, Signal, Statement, Wait
from bounds.model.registry import Declaration, is_effect_free


class Lowering(ConstraintSet):
    """The host of every op rule. `accesses` adds the core's loads and stores, which most questions can do without."""

    def __init__(self, inputs: Inputs, granule: int | None, accesses: bool, survey: Survey) -> None:
        super().__init__(inputs)
        self.granule, self.counts_granules, self.accesses = granule, self.function.counts_granules, accesses
        self.misfits: list[str] = []  # what speaks against the granule
        self.grid: Sequence[Term] = ()  # the bounds of the body that is being lowered
        self.references = References(self.function)
        self.lanes = Lanes(self, survey)
        self.memory = MemoryState(self, self.references, self.lanes, survey)
        self.regions = Regions(self, self.block)
        self.load, self.store, self.clobber = self.memory.load, self.memory.store, self.memory.clobber
        self.load_float, self.level, self.expose = self.memory.load_float, self.memory.level, self.memory.expose
        self.lane, self.load_lanes, self.lane_in = self.lanes.lane, self.lanes.load, self.lanes.lane_in
        self.lane_at = self.lanes.lane_at
        self._scoped: list[tuple[Op, Buffer]] = []  # what the open blocks have allocated
        self._points: dict[Block, list[tuple[tuple[int, int], Marker]]] = {}  # each after the op at that position
        self._facts_after: dict[Op | Block, list[Fact]] = {}
        for fact in inputs.local_facts:
            values = [inputs.stand_ins[leaf][0] for leaf in e.leaves(fact.condition) if leaf in inputs.stand_ins]
            if values:
                self._facts_after.setdefault(last_defined(values, self.function), []).append(fact)

    def emit(self, statement: Statement) -> None:
        if self.accesses or not isinstance(statement, Access) or statement.adds is not None:
            self.statements.append(statement)
        if isinstance(statement, Copy) and not statement.window:
            self.memory.copy(statement)
        elif isinstance(statement, Signal | Wait):
            self.memory.count(statement)

    def misfit(self, op: Op, text: str) -> None:
        self.misfits.append(f"line {op.line}: {text}")

    def own_core(self) -> Core:
        return self.core

    def peer(self, op: Op, kind: str | None, device: Term | None, core: Term | None, subcore: Term | None) -> Peer:
        """What is not given is as for this core."""
        own, kind = self.core, kind or self.core.kind
        here = self.environment(DEVICE, 0, e.signed_range(32)[1])
        if device is not None and (count := self.inputs.setup.devices) is not None:
            self.emit(Check(op, e.between(0, device, count - 1), f"the device id is not that of one of {count} chips"))
        is_alone = self.party is None and self.inputs.setup.devices is not None  # only among chips has it a number
        device = None if device is here and not is_alone else device
        if (device is not None and self.device is None) or kind not in cores.KINDS or self.party is None:
            return Peer(None, device)
        if subcore is None:
            subcore = own.subcore if kind == own.kind else e.ZERO
        chip = self.device if device is None else device
        return Peer(cores.number(kind, own.number if core is None else core, subcore, chip), device)

    def grid_bound(self, op: Op, axis: int) -> Term:
        if not 0 <= axis < len(self.grid):
            raise op.error(f"the grid has no axis {axis}")
        return self.grid[axis]

    def allocate(self, op: Op, buffer: Buffer, shared: bool) -> Buffer:
        if self.function.is_kernel and buffer.type is not None:
            self.statements += of_type(op, buffer.type, ())
        if self.function.is_kernel and not shared:
            self._scoped.append((op, buffer))
        return self.memory.allocate(op, buffer, shared)

    def store_lanes(self, op: Op, part: Footprint, value: Value | None) -> None:
        self.memory.survey.stored.add(part.buffer.name)
        if part.buffer.state is None and not part.buffer.anywhere:
            self.lanes.store(op, part, value)
        else:
            self.clobber(op, part.buffer)

    def apply(self, op: Op, declaration: Declaration) -> RegionBranch | None:
        context = Context(self, op, declaration)
        outcome: Outcome = declaration.rule(context)
        if isinstance(outcome, RegionBranch):
            return outcome
        results: Sequence[Result] = outcome if isinstance(outcome, list) else [outcome]
        sound = self.soundness(*op.operands) if context.sound is None else context.sound
        if sound is not e.TRUE and (declaration.kind == "pure" or context.sound is not None):
            self.sound |= dict.fromkeys(op.results, sound)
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
        allocated = len(self._scoped)
        for op in block.ops:
            declaration = self.declaration(op.name)
            if declaration is not None and declaration.attributes is not None and ("{" in op.text or "=" in op.text):
                self.statements += of_attributes(op, op.attributes, declaration.attributes)
            if op in self.function.calls.bodies:
                self.regions.call(op, self.function.calls.bodies[op])
            elif declaration is None:
                if op in self.references.users or not is_effect_free(op):
                    self._undeclared(op)
            elif self._runs_in_place(op, declaration):
                control = self.apply(op, declaration)
                if isinstance(control, CountedLoop):
                    for limit in (*control.lower_bounds, *control.upper_bounds, *control.steps):
                        if isinstance(limit, Value) and self.denote(limit) is not None:
                            self.rely_on(limit, op)
                if op.regions:
                    self.regions.lower(op, control)
            if op in self._facts_after:
                self._state_facts(op)
            if self.statements[-1] is not points[-1][1]:
                points.append(((op.line, op.column), Marker("point")))
                self.emit(points[-1][1])
        while len(self._scoped) > allocated:
            self._release(*self._scoped.pop())

    def _release(self, op: Op, buffer: Buffer) -> None:
        """What comes next may use the memory."""
        if buffer.space == "semaphore":
            self.emit(Release(op, buffer))
        elif buffer.private and (buffer.bytes or not self.function.physical):
            whole = Pointer(buffer).footprint((e.const(buffer.bytes), e.ONE)) if buffer.bytes else None
            self.emit(Access(op, whole or View.whole(buffer).footprint(), True, "scope"))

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
            self.emit(
                Assume(
                    e.substitute(self.on_this_chip(condition), terms),
                    source,
                    place.line if source.place is None else None,
                )
            )

    def _undeclared(self, op: Op) -> None:
        given = [self.denote(value) for value in op.operands if value in self.references.origins]
        buffers = [each.buffer if isinstance(each, View | Pointer) else Buffer.unknown() for each in given]
        self.emit(of_op(op, buffers, self.function.is_kernel))
        for buffer in buffers:
            self.clobber(op, buffer)
        self.clobber_escaped(op)
        if op.regions:
            self.regions.lower(op, None)

    def clobber_escaped(self, op: Op) -> None:
        for reference in map(self.values.get, self.references.escaped_by(op)):
            if isinstance(reference, View | Pointer):
                self.clobber(op, reference.buffer)
