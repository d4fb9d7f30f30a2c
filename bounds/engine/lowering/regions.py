"""Lowering of control flow, through the region-branch and loop-like interfaces alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.lowering.slicing import flatten
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import INF, Term
from bounds.ir import Block, Op, Region, Value
from bounds.model.context import Denotation, Int, Shaped, fitted, type_range
from bounds.model.control import Choice, ConditionalLoop, CountedLoop, LoopLike, Operand, RegionBranch, forwarded_by
from bounds.model.memory import Buffer, Pointer
from bounds.model.merging import alike, components, merge, reassemble
from bounds.model.program import Assign, Assume, Branch, Copy, Loop, Marker, Opaque, Signal, Statement, Wait


class LoopRecord(NamedTuple):
    """A loop of the source. Markers with it as subject stand at the start of its body and at its exit."""

    op: Op
    trips: Term  # at the exit marker
    control: LoopLike | None = None
    axis: int | None = None  # of the grid
    problem: str | None = None


class Induction(NamedTuple):
    """What a loop's counter stands for: the values of `range(lower, upper, step)`."""

    name: str  # as an iteration is shown
    lower: Term
    upper: Term
    step: Term = e.ONE
    in_grid: str | None = None  # what a user calls it, if the loop is the grid's or the cores'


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
            self._any_order(op, [block for region in op.regions for block in _dominators_first(region)])

    def region(self, region: Region) -> list[Denotation]:
        """Lower a region, and give the values that it ends with; none if it has several blocks."""
        if not region.blocks:
            return []
        first, *others = _dominators_first(region)
        self.block(first)
        if others:
            self._any_order(region.parent, others)
            return []
        return [self.lowering.denote(value) for value in forwarded_by(region)]

    def _any_order(self, op: Op, blocks: Sequence[Block]) -> None:
        """Blocks that may run any number of times, in any order, with any arguments."""
        if not blocks:
            return
        lowering = self.lowering
        counter, known = lowering.variable("turn", 0), len(self.loops)
        with lowering.nested(counter) as body:
            for at, block in enumerate(blocks):
                with lowering.nested() as statements:
                    self.block(block)
                body.append(Branch(e.truth(lowering.approximated(op, f"enters@{op.line}.{at}", 0, 1)), statements, []))
        if self.loops[known:] or any(isinstance(statement, Copy | Wait | Signal) for statement in flatten(body)):
            lowering.emit(Opaque(op, f"the control flow of {op.name} has no model"))
        lowering.emit(Loop(counter, lowering.approximated(op, f"turns@{op.line}", 0, INF), None, body, op.line))

    def _bind(self, values: Sequence[Value], denotations: Sequence[Denotation]) -> None:
        """Values that the op's rule has bound stay so. Those left over become arbitrary when they are needed."""
        for value, denotation in zip(values, denotations):
            if value not in self.lowering.values and denotation is not None:
                self.lowering.bind(value, denotation)

    def _choice(self, control: Choice) -> None:
        arms = []
        for condition, region in control.cases:
            with self.lowering.nested() as statements:
                arms.append((condition, statements, self.region(region)))
        rest: list[Statement] = []
        results: list[Denotation] | None = None
        for condition, statements, values in reversed(arms):
            rest = statements if condition is e.TRUE else [Branch(condition, statements, rest)]
            results = values if results is None else [merge(condition, a, b) for a, b in zip(values, results)]
        self.lowering.statements += rest
        self._bind(control.op.results, results or [])

    def _integer(self, operand: Operand, op: Op) -> Int:
        found = Int(operand, None) if isinstance(operand, Term) else self.lowering.denote(operand)
        if isinstance(found, Int):
            return found
        assert isinstance(operand, Value)
        if found is not None:
            raise op.error(f"{op.name} needs an integer, which {operand.name} is not")
        return Int(self.lowering.quantity(operand), None)

    def _carry(self, control: LoopLike) -> list[Denotation]:
        """Variables for the carried values, set to their initial values."""
        carried: list[Denotation] = []
        pairs: list[tuple[Term, Term]] = []
        for init, argument, yielded in zip(control.inits, control.carried, control.yielded):
            first = self.lowering.denote(init)
            if yielded is not argument and first is not None:
                least = 0 if isinstance(first, Shaped) else -INF  # a TPU slice may have a negative size, as a fault
                limits = type_range(first.bits) if isinstance(first, Int) else (least, INF)
                variables = [self.lowering.variable(argument.name, *limits) for _ in components(first)]
                pairs += zip(variables, components(first))
                is_address = isinstance(first, Pointer)
                first = Pointer(Buffer.unknown(), variables[0]) if is_address else reassemble([first], variables)
            carried.append(first)
        self.lowering.emit(Assign(tuple(pairs)))
        self._bind(control.carried, carried)
        return carried

    def _advance(self, control: LoopLike, carried: Sequence[Denotation], known: bool) -> list[tuple[Term, Term]]:
        pairs = []
        for state, argument, yielded in zip(carried, control.carried, control.yielded):
            if yielded is not argument:
                after = self.lowering.denote(yielded) if known else None
                if isinstance(state, Int) and isinstance(after, Int):
                    after = fitted(after.term, state.bits)
                for at, variable in enumerate(components(state)):
                    if alike([state, after]):
                        pairs.append((variable, components(after)[at]))
                    else:
                        name = f"{self.lowering.function.name_of(argument)}.{at}"
                        anything = self.lowering.approximated(control.op, name, variable.lo, variable.hi)
                        pairs.append((variable, anything))
        return pairs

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
                trips = e.ite(e.lt(lower, upper), lowering.approximated(op, f"trips@{op.line}", 1, INF), 0)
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
        carried, outer = self._carry(control), lowering.counters
        with lowering.nested() as body:
            lowering.counters = (*outer, *[level[1] for level in levels])
            body.append(Marker("body", record))
            if (valid := e.and_(*positive)) is not e.TRUE:
                body.append(Assume(valid, "a loop's step is positive", op.line))
            for variable, counter, _, lower, upper, step, bits in levels:
                value = lower + step * counter
                if not problem and step.op != "const":
                    body.append(Assume(e.lt(value, upper), "an induction variable is below its bound", op.line))
                if not problem and upper.hi != INF and value.hi >= upper.hi:
                    value = e.minimum(value, int(upper.hi) - 1)
                wraps = control.unsigned and lower.hi + upper.hi >= 1 << 63 and not bits
                self._bind([variable], [fitted(e.wrap(value, 64) if wraps else value, bits)])
            self.region(control.region)
            body.append(Assign(tuple(self._advance(control, carried, len(control.region.blocks) == 1))))
        for _, counter, trips, *_ in reversed(levels):
            self.parallel |= {counter} if control.parallel else set()
            body = [Loop(counter, trips, None, body, op.line)]
        lowering.statements += [*body, Marker("exit", record)]
        self._bind(op.results, carried)

    def _conditional(self, control: ConditionalLoop) -> None:
        """The first region is lowered once, and stands both before the loop and at the end of its body."""
        lowering, op = self.lowering, control.op
        counter = lowering.variable("trip", 0)
        record = LoopRecord(op, counter, control)
        self.loops.append(record)
        carried = self._carry(control)
        with lowering.nested(counter) as before:
            self.region(control.before)
            condition = e.truth(self._integer(control.condition, op).term)
            passed = [lowering.denote(value) for value in control.passed]
        with lowering.nested(counter) as body:
            body.append(Marker("body", record))
            self._bind(control.after.blocks[0].arguments, passed)
            self.region(control.after)
            known = len(control.after.blocks) == 1
            body.append(Assign((*self._advance(control, carried, known), (counter, counter + 1))))
        loop = Loop(counter, None, condition, [*body, *before], op.line)
        lowering.statements += [Assign(((counter, e.ZERO),)), *before, loop, Marker("exit", record)]
        self._bind(op.results, passed)


def _dominators_first(region: Region) -> list[Block]:
    """The blocks in reverse post-order, and then any that cannot be reached."""
    if len(region.blocks) < 2:
        return list(region.blocks)
    order: list[Block] = []
    seen, stack = {region.blocks[0]}, [region.blocks[0]]
    while stack:
        onward = next((block for op in stack[-1].ops[-1:] for block in op.successors if block not in seen), None)
        if onward is None:
            order.append(stack.pop())
        else:
            seen.add(onward)
            stack.append(onward)
    return [*reversed(order), *[block for block in region.blocks if block not in seen]]
