"""Region behaviour. The rule of an op with regions returns one of these, and the engine sees nothing else of it.

A choice and the two loops have the region-branch interface, where `None` stands for the op itself, as source or
successor. Loops also have the loop-like interface. The rule of a branch between blocks returns a `Jump`.
"""

from __future__ import annotations

from collections.abc import Sequence

from bounds.expr import FALSE, TRUE, Term
from bounds.ir import Block, Op, Region, Value, enclosing, ops_around
from bounds.ir.flow import Cycle
from bounds.model.registry import lookup

Operand = Value | Term


def forwarded_by(region: Region) -> list[Value]:
    """The operands of the terminator of a region's last block."""
    return forwarded_from(region.blocks[-1]) if region.blocks else []


def forwarded_from(block: Block) -> list[Value]:
    ops = block.ops
    declaration = lookup(ops[-1].name) if ops else None
    return list(ops[-1].operands) if declaration is not None and declaration.kind == "terminator" else []


def entry_block(op: Op, region: int = 0) -> Block:
    if region >= len(op.regions) or not op.regions[region].blocks:
        raise op.error(f"{op.name} needs a body")
    return op.regions[region].blocks[0]


class RegionBranch:
    op: Op
    repeats = False

    def successors(self, source: Region | None) -> list[Region | None]:
        """Where control can go next, given the operands that are constant."""
        raise NotImplementedError

    def forwarded(self, source: Region | None, target: Region | None) -> list[tuple[Value, Value]]:
        """The values passed along an edge, each with the argument or result that takes it."""
        raise NotImplementedError

    def invocations(self, region: Region) -> tuple[int, int | None]:
        """The least and the most times that a region runs for one run of the op; None for no limit."""
        raise NotImplementedError


class Choice(RegionBranch):
    """Runs the first region whose condition holds, if any, and takes its results from it."""

    def __init__(self, op: Op, cases: Sequence[tuple[Term, Region]]) -> None:
        self.op, self.cases = op, list(cases)

    def successors(self, source: Region | None) -> list[Region | None]:
        found: list[Region | None] = []
        for condition, region in self.cases if source is None else ():
            found += [] if condition is FALSE else [region]
            if condition is TRUE:
                return found
        return [*found, None]

    def forwarded(self, source: Region | None, target: Region | None) -> list[tuple[Value, Value]]:
        return [] if source is None else list(zip(forwarded_by(source), self.op.results))

    def invocations(self, region: Region) -> tuple[int, int | None]:
        entered = self.successors(None)
        return int(entered == [region]), int(region in entered)


class LoopLike(RegionBranch):
    repeats = True
    induction_variables: Sequence[Value] = ()
    lower_bounds: Sequence[Operand] = ()
    upper_bounds: Sequence[Operand] = ()
    steps: Sequence[Operand] = ()
    inits: Sequence[Value]
    carried: Sequence[Value]
    yielded: Sequence[Value]

    @property
    def results(self) -> list[Value]:
        return self.op.results

    def is_defined_outside(self, value: Value) -> bool:
        return not self.holds(value.owner)

    def holds(self, place: Op | Block) -> bool:
        return self.op in ops_around(place)


class CountedLoop(LoopLike):
    """A nest with one level for each induction variable.

    `carried` defaults to the body's arguments after those, and `yielded` to what its terminator forwards.
    """

    def __init__(
        self,
        op: Op,
        lower_bounds: Sequence[Operand],
        upper_bounds: Sequence[Operand],
        steps: Sequence[Operand],
        inits: Sequence[Value] = (),
        *,
        carried: Sequence[Value] | None = None,
        yielded: Sequence[Value] | None = None,
        unsigned: bool = False,
        parallel: bool = False,
    ) -> None:
        arguments, rank = entry_block(op).arguments, len(steps)
        self.op, self.region = op, op.regions[0]
        self.lower_bounds, self.upper_bounds, self.steps, self.inits = lower_bounds, upper_bounds, steps, inits
        self.induction_variables = arguments[:rank]
        self.carried = arguments[rank : rank + len(inits)] if carried is None else carried
        self.yielded = forwarded_by(self.region)[: len(inits)] if yielded is None else yielded
        self.unsigned, self.parallel = unsigned, parallel
        self.trips: tuple[int, int | None] = (0, None)  # narrowed when the loop is lowered
        if not len(lower_bounds) == len(upper_bounds) == len(self.induction_variables) == rank:
            raise op.error(f"the bounds, steps and induction variables of {op.name} differ in number")
        if not len(self.carried) == len(self.yielded) == len(inits):
            raise op.error(f"{op.name} starts with {len(inits)} values, but its body does not take and yield as many")

    def successors(self, source: Region | None) -> list[Region | None]:
        fewest, most = self.trips
        again = most is None or most > (source is not None)
        return [*([self.region] if again else []), *([None] if source is not None or not fewest else [])]

    def forwarded(self, source: Region | None, target: Region | None) -> list[tuple[Value, Value]]:
        return list(
            zip(self.inits if source is None else self.yielded, self.results if target is None else self.carried)
        )

    def invocations(self, region: Region) -> tuple[int, int | None]:
        return self.trips


class ConditionalLoop(LoopLike):
    """Two regions: `before` ends with a condition and the values for `after` or the results; `after` goes back."""

    def __init__(self, op: Op, inits: Sequence[Value]) -> None:
        if len(op.regions) != 2 or not forwarded_by(op.regions[0]):
            raise op.error(f"{op.name} needs two regions, the first ending in a condition")
        self.op, self.inits = op, inits
        self.before, self.after = op.regions
        self.carried, self.yielded = self.before.blocks[0].arguments, forwarded_by(self.after)
        self.condition, *self.passed = forwarded_by(self.before)
        if not len(inits) == len(self.carried) == len(self.yielded) or not (
            len(self.passed) == len(entry_block(op, 1).arguments) == len(op.results)
        ):
            raise op.error(f"the regions of {op.name} do not pass each other as many values as they take")

    def successors(self, source: Region | None) -> list[Region | None]:
        return [self.after, None] if source is self.before else [self.before]

    def forwarded(self, source: Region | None, target: Region | None) -> list[tuple[Value, Value]]:
        if source is self.before:
            return list(zip(self.passed, self.results if target is None else self.after.blocks[0].arguments))
        return list(zip(self.inits if source is None else self.yielded, self.carried))

    def invocations(self, region: Region) -> tuple[int, int | None]:
        return int(region is self.before), None


class Jump(RegionBranch):
    """Goes to the first of the op's successors whose condition holds, with the operands for that block's arguments."""

    def __init__(self, op: Op, conditions: Sequence[Term], order: Sequence[int] = ()) -> None:
        """`order` lists the successors in the order of the conditions, if that is not their own."""
        if len(conditions) != len(op.successors):
            raise op.error(f"{op.name} needs {len(conditions)} blocks to go to, not {len(op.successors)}")
        edges = branch_operands(op)
        edges = [edges[at] for at in order] or edges
        self.op, self.cases = op, [(condition, *edge) for condition, edge in zip(conditions, edges)]


def branch_operands(op: Op) -> list[tuple[Block, list[Value]]]:
    """Each successor with its operands. They follow the one that chooses, if there is one."""
    start = len(op.operands) - sum(len(block.arguments) for block in op.successors)
    if start not in (0, 1) or (len(op.successors) > 1 and not start):
        raise op.error(f"the operands of {op.name} do not fit the arguments of the blocks that it goes to")
    edges = []
    for block in op.successors:
        edges.append((block, op.operands[start : start + len(block.arguments)]))
        start += len(block.arguments)
    return edges


class BranchLoop(LoopLike):
    """A cycle of blocks. It goes by the op that ends its header, and has no results of its own."""

    def __init__(self, cycle: Cycle, followed: bool = True) -> None:
        header = cycle.header
        self.op, self.blocks, self.carried = header.ops[-1], cycle.blocks, header.arguments
        ends = [block.ops[-1] for block in header.parent.blocks if block.ops and header in block.ops[-1].successors]
        edges = [(op, edge) for op in ends if followed for target, edge in branch_operands(op) if target is header]
        entering = [edge for op, edge in edges if not self.holds(op)]
        back = [edge for op, edge in edges if self.holds(op)]
        self.inits, self.yielded = (each[0] if len(each) == 1 else () for each in (entering, back))
        self.changing = [any(edge[at] is not argument for edge in back) for at, argument in enumerate(self.carried)]

    @property
    def results(self) -> list[Value]:
        return []

    def holds(self, place: Op | Block) -> bool:
        return not self.blocks.isdisjoint(enclosing(place))
