"""The whole program of a function. For a kernel, the grid is a loop nest around the body, on one core or two."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.host import Lowering
from bounds.engine.lowering.regions import Induction, LoopRecord
from bounds.engine.lowering.slicing import flatten, instrumented, sliced
from bounds.engine.lowering.windows import Windows
from bounds.expr import Term
from bounds.ir import Block, Op
from bounds.ir.nodes import enclosing
from bounds.model.context import Int
from bounds.model.program import Branch, Effect, Loop, Marker, Opaque, Probe, Statement


class _Level(NamedTuple):
    counter: Term
    trips: Term
    axes: tuple[int, ...]


class Program:
    """A function's statements, with the lowering that knows each value's term."""

    def __init__(self, inputs: Inputs, granule: int | None = None, accesses: bool = False) -> None:
        self.inputs, self.function = inputs, inputs.function
        self.lowering = Lowering(inputs, granule, accesses)
        self.inductions, self.loops = self.lowering.regions.inductions, self.lowering.regions.loops
        self.indices: list[Term] = []  # the grid point
        self.core: Term | None = None  # the counter of the loop over cores
        self.windows = Windows(self.lowering)
        self.statements = self._build()

    @cached_property
    def effects(self) -> list[Effect]:
        """Those that can run."""
        live = flatten(instrumented(self.statements, lambda effect: [effect]))
        return [statement for statement in live if isinstance(statement, Effect)]

    @property
    def opaque(self) -> list[Opaque]:
        return [effect for effect in self.effects if isinstance(effect, Opaque)]

    def counters(self, place: Op | Block) -> tuple[Term, ...]:
        """Of the loops around a place, outermost first. An op outside the body, as in an index map, has the grid's."""
        known = self.lowering.counters_at
        return next(known[block] for block in (*enclosing(place), self.function.body.blocks[0]) if block in known)

    def at_loop(self, kind: str, record: LoopRecord, *terms: Term) -> list[Statement]:
        """The slice for a probe at a loop's `body` or `exit`."""

        def is_there(at: Effect | Probe) -> bool:
            return isinstance(at, Marker) and at.kind == kind and at.subject is record

        return sliced(self.statements, lambda at: [Probe(0, terms)] * is_there(at))

    def loop_name(self, counter: Term) -> str:
        """What a user calls a loop: its induction variable, `grid[0]`, or `while@12`."""
        if counter not in self.inductions:
            return "while@" + next((str(record.op.line) for record in self.loops if record.trips is counter), "")
        return self.inductions[counter].in_grid or self.inductions[counter].name

    def iteration(self, counters: Sequence[Term], trip: Sequence[int]) -> tuple[tuple[str, int], ...]:
        """Each loop's name with its induction variable's value, or the trip's number where its bounds vary."""
        named = []
        for counter, number in zip(counters, trip):
            name, lower, _, step, _ = self.inductions.get(counter) or Induction("a while loop", counter, counter)
            constant = lower.op == step.op == "const"
            named.append((name, lower.data + step.data * number) if constant else (f"trip of {name}", number))
        return tuple(named)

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
            body += [Marker("end")] if function.on_sparse_core else []  # and semaphores of its own
        for counter, trips, axes in reversed(levels):
            body = [*[Marker("body", records[axis]) for axis in axes], *body]
            body = body if counter is e.ZERO else [Loop(counter, trips, None, body, function.op.line)]
        runs = e.and_(*[e.ge(bound, 1) for bound in bounds])
        body = [start, before, *(body if runs is e.TRUE else [Branch(runs, body, [])]), Marker("end")]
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
        listed = ", ".join(map(str, axes))
        self.inductions[counter] = Induction(f"grid axis {listed}", e.ZERO, trips, in_grid=f"grid[{listed}]")
        return _Level(counter, trips, axes)

    def _levels(self, bounds: list[Term]) -> list[_Level]:
        """The loops, outermost first. This sets the grid indices, and the core if two share the work.

        Two cores halve the first parallel axis with an even static bound. If all are odd, they are flattened into one
        outermost loop, whose spare last turn on core 1 repeats point 0. A dynamic axis is never split.
        """
        function, lowering = self.function, self.lowering
        static = {axis: n for axis, n in enumerate(function.grid) if function.parallel[axis] and n and n > 1}
        setup = self.inputs.setup
        if static and not function.on_sparse_core and setup.cores is None and setup.tpu in (None, "v4"):
            note = "counted for one core; two (--cores 2) share the parallel axes, which can raise totals"
            lowering.notes[note] = None
        shared = {} if setup.core_count < 2 or function.on_sparse_core else static
        halved = next((axis for axis, n in shared.items() if n % 2 == 0), None)
        flattened = tuple(shared) if halved is None else ()
        if shared:
            self.core = lowering.core_number = lowering.variable("core", 0, 1)
            self.inductions[self.core] = Induction("core", e.ZERO, e.const(2), in_grid="core")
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
