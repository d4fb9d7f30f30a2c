"""The whole program of a function. For a kernel, the grid is a loop nest around the body, on one core or two."""

from __future__ import annotations

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.regions import LoopRecord
from bounds.engine.lowering.windows import Windows
from bounds.engine.lowering.worklist import Lowering
from bounds.expr import Term
from bounds.ir import Block, Op
from bounds.model.context import Int
from bounds.model.program import Branch, Loop, Marker, Statement


class _Level(NamedTuple):
    counter: Term
    trips: Term
    axes: tuple[int, ...]


class Program:
    """A function's statements, with the lowering that knows each value's term."""

    def __init__(
        self, inputs: Inputs, granule: int | None = None, watched: Collection[Op | Block] = (), accesses: bool = False
    ) -> None:
        self.inputs, self.function = inputs, inputs.function
        self.lowering = Lowering(inputs, granule, watched, accesses)
        self.indices: list[Term] = []  # the grid point
        self.core: Term | None = None  # the counter of the loop over cores
        self.windows = Windows(self.lowering)
        self.statements = self._build()

    def _build(self) -> list[Statement]:
        lowering, function = self.lowering, self.function
        bounds = [lowering.grid_bound(function.op, axis) for axis in range(len(function.grid))]
        records = [LoopRecord(function.op, e.maximum(bound, 0), axis=axis) for axis, bound in enumerate(bounds)]
        lowering.regions.loops += records
        levels = self._levels([e.maximum(bound, 1) for bound in bounds])
        for argument in function.arguments:
            at_index = argument.role == "index"
            lowering.bind(
                argument.value,
                Int(self.indices[argument.value.index], 32) if at_index else lowering.memory.argument(argument),
            )
        start = lowering.memory.reset()
        counters = [level.counter for level in levels if level.counter is not e.ZERO]
        lowering.counters = (*([] if self.core is None else [self.core]), *counters)
        with lowering.nested() as body:
            before = self.windows.lower(self.indices, first=e.and_(*[e.eq(counter, 0) for counter in counters]))
            if function.on_sparse_core:
                for buffer in list(lowering.memory.changing):
                    lowering.clobber(function.op, buffer)  # each step is another subcore, with memory of its own
            lowering.regions.region(function.body)
            body += [Marker("end", None)] if function.on_sparse_core else []  # and semaphores of its own
        for counter, trips, axes in reversed(levels):
            body = [*[Marker("body", records[axis]) for axis in axes], *body]
            body = body if counter is e.ZERO else [Loop(counter, trips, None, body, function.op.line)]
        runs = e.and_(*[e.ge(bound, 1) for bound in bounds])
        body = [start, before, *(body if runs is e.TRUE else [Branch(runs, body, [])]), Marker("end", None)]
        if self.core is not None:
            body = [Loop(self.core, e.const(2), None, body, function.op.line)]
        if sum(bound.lo < 0 for bound in bounds) > 1:
            lowering.note(
                function.op, "a grid with a negative bound is taken to have no steps; two such bounds may run"
            )
        return [*body, *[Marker("exit", record) for record in records]]

    def _level(self, trips: Term, axes: tuple[int, ...]) -> _Level:
        if trips is e.ONE:
            return _Level(e.ZERO, trips, axes)
        counter = self.lowering.variable(f"step{axes[0]}", 0, trips.hi - 1)
        self.lowering.regions.domains[counter] = (f"grid axis {', '.join(map(str, axes))}", e.ZERO, trips, e.ONE)
        return _Level(counter, trips, axes)

    def _levels(self, bounds: list[Term]) -> list[_Level]:
        """The loops, outermost first. This sets the grid indices, and the core if two share the work.

        Two cores halve the first parallel axis with an even static bound. If all are odd, they are flattened into one
        outermost loop, whose spare last turn on core 1 repeats point 0. A dynamic axis is never split.
        """
        function, lowering = self.function, self.lowering
        static = {axis: n for axis, n in enumerate(function.grid) if function.parallel[axis] and n and n > 1}
        if (
            static
            and not function.on_sparse_core
            and self.inputs.setup.cores is None
            and self.inputs.setup.tpu in (None, "v4")
        ):
            lowering.notes["counted for one core; two (--cores 2) share the parallel axes, which can raise totals"] = (
                None
            )
        shared = {} if self.inputs.setup.core_count < 2 or function.on_sparse_core else static
        halved = next((axis for axis, n in shared.items() if n % 2 == 0), None)
        flattened = tuple(shared) if halved is None else ()
        if shared:
            self.core = lowering.core_number = lowering.variable("core", 0, 1)
            lowering.regions.domains[self.core] = ("core", e.ZERO, e.const(2), e.ONE)
        levels, self.indices = [], [e.ZERO] * len(bounds)
        if flattened:
            points = prod(shared.values())
            levels.append(self._level(e.const((points + 1) // 2), flattened))
            point = (lowering.core_number * levels[0].trips + levels[0].counter) % points
            for axis in reversed(flattened):
                self.indices[axis], point = point % shared[axis], point // shared[axis]
        for axis, bound in enumerate(bounds):
            if axis not in flattened:
                levels.append(self._level(bound // 2 if axis == halved else bound, (axis,)))
                self.indices[axis] = levels[-1].counter + (
                    lowering.core_number * levels[-1].trips if axis == halved else 0
                )
        return levels
