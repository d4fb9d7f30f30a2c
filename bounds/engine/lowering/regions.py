"""Lowering of control flow, through the region-branch and loop-like interfaces alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.engine.lowering.branches import Branches, can_structure
from bounds.engine.lowering.carrying import Carried, bind, first_of, passed
from bounds.engine.lowering.records import Induction, LoopRecord
from bounds.engine.lowering.slicing import flatten
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import INF, Term
from bounds.ir import Block, Op, Region, Value
from bounds.ir.flow import Cycle, Flow, flow_of
from bounds.model.context import Denotation, Int, fitted
from bounds.model.control import (
    BranchLoop,
    Choice,
    ConditionalLoop,
    CountedLoop,
    LoopLike,
    Operand,
    RegionBranch,
    forwarded_by,
)
from bounds.model.program import (
    BELOW_BOUND,
    Assign,
    Assume,
    Branch,
    Copy,
    Loop,
    Marker,
    Opaque,
    Signal,
    Statement,
    Wait,
)

__all__ = ["Induction", "LoopRecord", "Regions"]


class Regions:
    def __init__(self, lowering: ConstraintSet, block: Callable[[Block], None]) -> None:
        self.lowering, self.block = lowering, block
        self.loops: list[LoopRecord] = []
        self.inductions: dict[Term, Induction] = {}  # by counter
        self.parallel: set[Term] = set()  # counters of loops whose trips may run at the same time

    def lower(self, op: Op, control: RegionBranch | None) -> None:
        if control is not None:
            self.lowering.controls[op] = control
        if isinstance(control, Choice):
            self._choice(control)
        elif isinstance(control, CountedLoop):
            self._counted(control)
        elif isinstance(control, ConditionalLoop):
            self._conditional(control)
        else:
            self._any_order(op, [region for region in op.regions if region.blocks])

    def call(self, op: Op, body: Region) -> None:
        """`body` is this call's own copy of the callee's."""
        parameters = body.blocks[0].arguments
        bind(self.lowering, parameters, passed(self.lowering, op.operands, parameters))
        bind(self.lowering, op.results, self.region(body))

    def region(self, region: Region) -> list[Denotation]:
        """Lower a region, and give the values that it ends with; none if its branches are not followed."""
        if not region.blocks:
            return []
        if len(region.blocks) == 1 and not any(op.successors for op in region.blocks[0].ops[-1:]):
            self.block(region.blocks[0])
            return [self.lowering.denote(value) for value in forwarded_by(region)]
        flow, results = flow_of(region), list[Denotation]()
        if can_structure(flow, self.lowering):
            results = Branches(self.lowering, self.block, self.loops, flow).lower()
        else:
            self.block(region.blocks[0])
            self._any_order(region.parent, flow.order[1:])
            self._record_cycles(flow)
        self._unreachable([block for block in region.blocks if block not in flow.position])
        return results

    def _unreachable(self, blocks: Sequence[Block]) -> None:
        """They are lowered all the same, since a question may name their values."""
        done: set[Block] = set()
        with self.lowering.nested() as statements:
            for block in blocks:
                if block not in done:
                    flow = Flow(block)
                    fresh = [each for each in flow.order if each not in done and each in blocks]
                    done.update(fresh)
                    for each in fresh:
                        self.block(each)
                    self._record_cycles(flow, among=fresh)
        self.lowering.statements += [Branch(e.FALSE, statements, [])] if blocks else []

    def _record_cycles(self, flow: Flow, among: Sequence[Block] | None = None) -> None:
        """Loops that are not followed are loops all the same."""
        problem = "this loop is not followed: it has several ways in, or none, or a branch that has no model"
        for header in (block for block in among or flow.order if block in flow.latches):
            control = BranchLoop(Cycle(header, frozenset([header]), ()), followed=False)
            self.loops.append(LoopRecord(control.op, e.ZERO, control, problem=problem))

    def _any_order(self, op: Op, parts: Sequence[Block | Region]) -> None:
        """Blocks or regions that may run any number of times, in any order, with any arguments."""
        if not parts:
            return
        lowering = self.lowering
        counter, known = lowering.variable("turn", 0), len(self.loops)
        with lowering.nested(counter) as body:
            for at, part in enumerate(parts):
                with lowering.nested() as statements:
                    if isinstance(part, Block):
                        self.block(part)
                    else:
                        self.region(part)
                body.append(Branch(e.truth(lowering.approximated(op, f"enters@{op.site}.{at}", 0, 1)), statements, []))
        if self.loops[known:] or any(isinstance(statement, Copy | Wait | Signal) for statement in flatten(body)):
            lowering.emit(Opaque(op, f"the control flow of {op.name} has no model"))
        lowering.emit(Loop(counter, lowering.approximated(op, f"turns@{op.site}", 0, INF), None, body, op.line))

    def _choice(self, control: Choice) -> None:
        arms = []
        for condition, region in control.cases:
            with self.lowering.nested() as statements:
                arms.append((condition, statements, self.region(region)))
        rest: list[Statement] = []
        for condition, statements, _ in reversed(arms):
            rest = statements if condition is e.TRUE else [Branch(condition, statements, rest)]
        self.lowering.statements += rest
        bind(self.lowering, control.op.results, first_of([(condition, values) for condition, _, values in arms]))

    def _integer(self, operand: Operand, op: Op) -> Int:
        found = Int(operand, None) if isinstance(operand, Term) else self.lowering.denote(operand)
        if isinstance(found, Int):
            return found
        assert isinstance(operand, Value)
        if found is not None:
            raise op.error(f"{op.name} needs an integer, which {operand.name} is not")
        return Int(self.lowering.quantity(operand), None)

    def _carry(self, control: LoopLike) -> Carried:
        firsts = [self.lowering.denote(init) for init in control.inits]
        changing = [yielded is not argument for argument, yielded in zip(control.carried, control.yielded)]
        return Carried(self.lowering, control.op, control.carried, firsts, changing)

    def _advance(self, control: LoopLike, carried: Carried, known: bool) -> list[tuple[Term, Term]]:
        pairs = zip(control.yielded, carried.changing)
        return carried.advanced(
            [self.lowering.denote(value) if known and changes else None for value, changes in pairs]
        )

    def _counted(self, control: CountedLoop) -> None:
        lowering, op = self.lowering, control.op
        levels, problem, positive = [], None, []
        for variable, *operands in zip(
            control.induction_variables, control.lower_bounds, control.upper_bounds, control.steps
        ):
            integers = [self._integer(operand, op) for operand in operands]
            lower, upper, step = (x.unsigned if control.unsigned else x.signed for x in integers)
            if integers[2].term.hi <= 0 and not (control.unsigned and step.lo > 0 and integers[2].bits):
                problem = "the step is not positive, so the loop is undefined"
                lowering.note(op, problem)
                lowering.emit(Opaque(op, problem))
                trips = e.ite(e.lt(lower, upper), lowering.approximated(op, f"trips@{op.site}", 1, INF), 0)
            else:
                positive.append(e.ge(step, 1))
                step = e.maximum(step, 1)
                trips = e.maximum(e.cdiv(upper - lower, step), 0)
            counter = lowering.variable(variable.name, 0, trips.hi - 1)
            self.inductions[counter] = Induction(lowering.function.name_of(variable), lower, upper, step)
            levels.append((variable, counter, trips, lower, upper, step, integers[0].bits))
        record = LoopRecord(op, e.product(level[2] for level in levels), control, problem=problem)
        control.trips = int(record.trips.lo), None if record.trips.hi == INF else int(record.trips.hi)
        self.loops.append(record)
        if (valid := e.and_(*positive)) is not e.TRUE:
            lowering.emit(Assume(valid, "a loop's step is positive", op.line))
        carried, outer = self._carry(control), lowering.counters
        with lowering.nested() as body:
            lowering.counters = (*outer, *[level[1] for level in levels])
            body.append(Marker("body", record))
            for variable, counter, _, lower, upper, step, bits in levels:
                value = lower + step * counter
                if not problem and step.op != "const":
                    body.append(Assume(e.lt(value, upper), BELOW_BOUND, op.line))
                if not problem and upper.hi != INF and value.hi >= upper.hi:
                    value = e.minimum(value, int(upper.hi) - 1)
                wraps = control.unsigned and lower.hi + upper.hi >= 1 << 63 and not bits
                bind(lowering, [variable], [fitted(e.wrap(value, 64) if wraps else value, bits)])
            self.region(control.region)
            body.append(Assign(tuple(self._advance(control, carried, len(control.region.blocks) == 1))))
        for _, counter, trips, *_ in reversed(levels):
            self.parallel |= {counter} if control.parallel else set()
            body = [Loop(counter, trips, None, body, op.line)]
        lowering.statements += [*body, Marker("exit", record)]
        bind(lowering, op.results, carried.states)

    def _conditional(self, control: ConditionalLoop) -> None:
        """The first region is lowered once, and stands both before the loop and at the end of its body."""
        lowering, op = self.lowering, control.op
        counter = lowering.variable("trip", 0)
        record = LoopRecord(op, counter, control, earlier=counter)
        self.loops.append(record)
        carried = self._carry(control)
        with lowering.nested(counter) as before:
            self.region(control.before)
            condition = e.truth(self._integer(control.condition, op).term)
            onward = [lowering.denote(value) for value in control.passed]
        with lowering.nested(counter) as body:
            body.append(Marker("body", record))
            bind(lowering, control.after.blocks[0].arguments, onward)
            self.region(control.after)
            known = len(control.after.blocks) == 1
            body.append(Assign((*self._advance(control, carried, known), (counter, counter + 1))))
        loop = Loop(counter, None, condition, [*body, *before], op.line)
        lowering.statements += [Assign(((counter, e.ZERO),)), *before, loop, Marker("exit", record)]
        bind(lowering, op.results, onward)
