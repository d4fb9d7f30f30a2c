"""Blocks that branch to each other, as the branches and loops of the scalar program.

With each loop taken as one node, the blocks have no cycle. They are lowered once each, in order, under the condition
that control comes to them. A loop's own blocks are such a graph again, whose edges out leave it or go to its header.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.lowering.carrying import Carried, bind, first_of, passed
from bounds.engine.lowering.records import LoopRecord
from bounds.engine.lowering.slicing import flatten
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Term
from bounds.ir import Block
from bounds.ir.flow import Cycle, Flow, successors
from bounds.model.context import Denotation
from bounds.model.control import BranchLoop, Jump, forwarded_from
from bounds.model.program import Assign, Branch, Loop, Marker, Statement

_DEEPEST_LOOPS = 16
_MOST_LOOPS_IN_A_TEST = 4  # a test stands twice in the program, so nesting them doubles its size each time


class _Path(NamedTuple):
    """The conditions under which control comes to a place, from the start of the region or of a loop's trip.

    `share` is of a flow that each branch splits evenly. Where it is as large as at a dominator, all paths have met.
    """

    conditions: tuple[Term, ...] = ()
    share: Fraction = Fraction(1)

    def holds(self, start: int = 0) -> Term:
        return e.and_(*self.conditions[start:])


class _Edge(NamedTuple):
    target: Block
    path: _Path
    values: list[Denotation]


def can_structure(flow: Flow, lowering: ConstraintSet) -> bool:
    """Whether every branch has a model, and every cycle is a loop with one way in."""
    ends = [block.ops[-1] for block in flow.order if successors(block)]
    declarations = [lowering.declaration(op.name) for op in ends]
    if not flow.reducible or not all(each and each.kind == "terminator" for each in declarations):
        return False
    cycles = [flow.cycle(header) for header in flow.latches]
    return all(sum(inner.header in outer.blocks for outer in cycles) <= _DEEPEST_LOOPS for inner in cycles)


class Branches:
    def __init__(
        self, lowering: ConstraintSet, block: Callable[[Block], None], loops: list[LoopRecord], flow: Flow
    ) -> None:
        self.lowering, self.block, self.loops, self.flow = lowering, block, loops, flow
        self.cycles = {header: flow.cycle(header) for header in flow.order if header in flow.latches}
        self.paths: dict[Block, _Path] = {}  # within the innermost loop that has been entered
        self.returns: list[tuple[Term, list[Denotation]]] = []

    def lower(self) -> list[Denotation]:
        """Gives the values that the region ends with."""
        entry = self.flow.order[0]
        if entry in self.cycles:
            raise self.cycles[entry].latches[0].ops[-1].error("a branch cannot go to the first block of a region")
        self._walk(self._nodes(self.flow.order, None), [_Edge(entry, _Path(), [])], None)
        return first_of(self.returns)

    def _nodes(self, blocks: Sequence[Block], cycle: Cycle | None) -> list[Block]:
        """Without the blocks of inner loops, but for the headers of the outermost ones."""
        nodes: list[Block] = []
        hidden: set[Block] = set()
        for block in blocks:
            if block not in hidden:
                nodes.append(block)
                if block in self.cycles and self.cycles[block] is not cycle:
                    hidden |= self.cycles[block].blocks
        return nodes

    def _walk(self, nodes: Sequence[Block], edges: list[_Edge], cycle: Cycle | None) -> list[_Edge]:
        """Lower the nodes that `edges` lead into, and give the edges that lead on."""
        lowering = self.lowering
        for node in nodes:
            arriving, edges = [it for it in edges if it.target is node], [it for it in edges if it.target is not node]
            path, values = self._joined(node, arriving)
            with lowering.nested() as statements:
                if node in self.cycles and self.cycles[node] is not cycle:
                    ways = self._loop(self.cycles[node], values)
                    self.paths |= dict.fromkeys(self.cycles[node].blocks, path)
                else:
                    self.paths[node] = path
                    ways = self._block(node, values, path)
            lowering.statements += _guarded(path.holds(), statements)
            for condition, target, given in ways:
                edges.append(_Edge(target, _Path((*path.conditions, condition), path.share / len(ways)), given))
        return edges

    def _joined(self, node: Block, arriving: Sequence[_Edge]) -> tuple[_Path, list[Denotation]]:
        if len(arriving) == 1:
            return arriving[0].path, arriving[0].values
        common = self.paths[self.flow.dominator[node]]
        ways = [(edge.path.holds(len(common.conditions)), edge.values) for edge in arriving]
        share = sum((edge.path.share for edge in arriving), Fraction(0))
        some = () if share == common.share else (e.or_(*[condition for condition, _ in ways]),)
        return _Path((*common.conditions, *some), share), first_of(ways)

    def _block(self, block: Block, values: list[Denotation], path: _Path) -> list[tuple[Term, Block, list[Denotation]]]:
        lowering = self.lowering
        bind(lowering, block.arguments, values)
        self.block(block)
        if not successors(block):
            if returned := forwarded_from(block):
                self.returns.append((path.holds(), [lowering.denote(value) for value in returned]))
            return []
        op = block.ops[-1]
        declaration = lowering.declaration(op.name)
        jump = declaration and lowering.apply(op, declaration)
        if not isinstance(jump, Jump):
            raise op.error(f"{op.name} cannot go to another block")
        ways, none_yet = [], e.TRUE
        for condition, target, operands in jump.cases:
            ways.append((e.and_(none_yet, condition), target, passed(lowering, operands, target.arguments)))
            none_yet = e.and_(none_yet, e.not_(condition))
        return ways

    def _test_length(self, cycle: Cycle, nodes: Sequence[Block]) -> int:
        """How many of a loop's nodes come up to the first way out that every trip passes; 0 if there is none."""
        inner = 0
        for length, node in enumerate(nodes, 1):
            if length > 1 and node in self.cycles:
                inner += sum(header in self.cycles[node].blocks for header in self.cycles)
            elif not cycle.blocks.issuperset(successors(node)) and all(
                self.flow.dominates(node, latch) for latch in cycle.latches
            ):
                return length if inner <= _MOST_LOOPS_IN_A_TEST else 0
        return 0

    def _loop(self, cycle: Cycle, firsts: list[Denotation]) -> list[tuple[Term, Block, list[Denotation]]]:
        """As a while loop: the test stands before it, and again after the rest of the body. Gives the ways out."""
        lowering, header, control = self.lowering, cycle.header, BranchLoop(cycle)
        nodes = self._nodes([block for block in self.flow.order if block in cycle.blocks], cycle)
        length = self._test_length(cycle, nodes)
        tests_last = length == len(nodes)  # then the test is the whole of a trip
        counter = lowering.variable("trip", 0)
        record = LoopRecord(control.op, counter + int(tests_last), control, earlier=counter)
        self.loops.append(record)
        carried = Carried(lowering, control.op, header.arguments, firsts, control.changing)
        with lowering.nested(counter) as test:
            test += [Marker("body", record)] if tests_last else []
            edges = self._walk(nodes[:length], [_Edge(header, _Path(), carried.states)], cycle)
        exits = [edge for edge in edges if edge.target not in cycle.blocks]
        edges = [edge for edge in edges if edge.target in cycle.blocks]
        stays = e.or_(*[edge.path.holds() for edge in edges])
        if length:  # the body runs only where the test is passed, so its paths start afresh
            start = len(self.paths[nodes[length - 1]].conditions)
            self.paths[nodes[length - 1]] = _Path()
            ways = [edge.path.conditions[start:] if edges[1:] else () for edge in edges]
            edges = [edge._replace(path=_Path(way, Fraction(1, len(edges)))) for edge, way in zip(edges, ways)]
        with lowering.nested(counter) as body:
            body += [] if tests_last else [Marker("body", record)]
            edges = self._walk(nodes[length:], edges, cycle)
            afters = first_of([(edge.path.holds(), edge.values) for edge in edges if edge.target is header])
            advance = [*carried.advanced(afters), (counter, counter + 1)]
        breaks = [edge for edge in edges if edge.target is not header]
        start_pairs, left, restore = [(counter, e.ZERO)], e.ZERO, []
        if breaks:
            # A trip that breaks out advances like any other, which keeps closed forms, and that is undone afterwards.
            left = lowering.variable("break", 0, len(breaks))
            kept = [(lowering.variable("last", each.lo, each.hi), each) for each in carried.variables]
            taken = e.ZERO
            for number, edge in enumerate(breaks, 1):
                taken = e.ite(edge.path.holds(), number, taken)
            start_pairs += [(left, e.ZERO), *kept, *_outliving(body)]
            advance += [(left, taken), *kept]
            restore = [*[(variable, last) for last, variable in kept], (counter, e.maximum(counter - 1, 0))]
        unbroken = e.eq(left, 0)
        body += [Assign(tuple(advance)), *_guarded(unbroken, test)]
        loop = Loop(counter, None, e.and_(unbroken, stays), body, control.op.line)
        lowering.statements += [Assign(tuple(start_pairs)), *test, loop, Marker("exit", record)]
        lowering.statements += _guarded(e.not_(unbroken), [Assign(tuple(restore))]) if breaks else []
        conditions = [e.and_(unbroken, edge.path.holds() if exits[1:] else e.TRUE) for edge in exits]
        conditions += [e.eq(left, number) for number in range(1, len(breaks) + 1)]
        if len(conditions) == 1:
            conditions = [e.TRUE]
        return [(condition, edge.target, edge.values) for condition, edge in zip(conditions, [*exits, *breaks])]


def _outliving(body: Sequence[Statement]) -> list[tuple[Term, Term]]:
    """What a trip sets may be read after it breaks out. A loop carries only what has a value when it starts."""
    changes = (pair for statement in flatten(body) if isinstance(statement, Assign) for pair in statement.pairs)
    fresh = dict.fromkeys(variable for variable, value in changes if variable.op == "var" or value.op == "instance")
    return [(each, e.const(int(max(each.lo, min(0, each.hi)))) if each.op == "var" else each) for each in fresh]


def _guarded(condition: Term, statements: list[Statement]) -> list[Statement]:
    return statements if condition is e.TRUE else [Branch(condition, statements, [])]
