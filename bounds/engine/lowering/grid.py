"""The whole program of a function. For a kernel, the grid is a loop nest around the body, on one core or two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.fleet import CALL
from bounds.engine.inputs.signature import Function
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.host import Lowering
from bounds.engine.lowering.regions import Induction, LoopRecord
from bounds.engine.lowering.slicing import flatten, instrumented, sliced
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.undeclared import EVERYTHING, of_kernel
from bounds.engine.lowering.windows import Windows
from bounds.expr import INF, Term
from bounds.ir import Block, Op
from bounds.ir.nodes import enclosing
from bounds.model import cores
from bounds.model.context import Core, Int
from bounds.model.program import Answer, Assign, Branch, Effect, Loop, Marker, Opaque, Probe, Statement

CHIP = "chip"  # the name of the loop over the chips
_OWN_CORE = {"core_parallel": cores.MOST_CORES, "subcore_parallel": cores.MOST_SUBCORES}


class _Level(NamedTuple):
    counter: Term
    trips: Term
    axes: tuple[int, ...]


class _Plan(NamedTuple):
    """How one body's grid is gone through."""

    parties: list[_Level]  # a trip of these is one core's whole work
    steps: list[_Level]
    indices: list[Term]
    core: Core
    stands_in_for: Term | None = None  # the core whose step this one is, if it may repeat another's
    device: Term | None = None


class Program:
    """A function's statements, with the lowering that knows each value's term. Chips and cores run in turn."""

    def __init__(self, inputs: Inputs, granule: int | None = None, accesses: bool = False) -> None:
        self.inputs, self.function = inputs, inputs.function
        survey = Survey()
        while True:
            self.lowering = Lowering(inputs, granule, accesses, survey)
            self.inductions, self.loops = self.lowering.regions.inductions, self.lowering.regions.loops
            self.point: list[Term] = []  # the indices on the parallel axes, unless they only name the core
            self.steps: list[Term] = []  # the counters of the loops that one core's pipeline goes through
            self.core: Term | None = None  # the counter of the loop over two TensorCores
            self.parties: list[Term] = []  # the counters of all loops over cores
            self.chips: list[Term] = []  # those of them that go through the chips
            self._unshared: list[Opaque] = []
            self.windows = Windows(self.lowering)
            self.statements = self._build()
            if not survey.has_news(self.statements, self.parties):
                break

    @cached_property
    def effects(self) -> list[Effect]:
        """Those that can run."""
        live = flatten(instrumented(self.statements, lambda effect: [effect]))
        return [statement for statement in live if isinstance(statement, Effect)]

    @cached_property
    def opaque(self) -> list[Opaque]:
        return [effect for effect in self.effects if isinstance(effect, Opaque)]

    def hiding(self, answer: Answer, prevents: bool = False) -> Opaque | None:
        """Something without a model that could change the answer; with `prevents`, by preventing a fault."""
        return next((it for it in self.opaque if answer in it.affects and not (prevents and it.only_adds)), None)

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
        grids = [
            [
                lowering.extent(bound)
                if function.placeholders.get(bound)
                else e.cell(self.inputs.tables["grid"].term, [e.const(axis)])
                for axis, bound in enumerate(function.written_grid)
            ],
            *[[e.const(bound or 0) for bound in body.grid] for body in function.bodies[1:]],
        ]
        plans = [self._plan(body, [e.maximum(n, 1) for n in grid]) for body, grid in zip(function.bodies, grids)]
        plans = [self._on_each_chip(plan) for plan in plans]
        self.cores = {body: plan.core for body, plan in zip(function.bodies, plans)}
        self.parties = [level.counter for plan in plans for level in plan.parties if level.counter is not e.ZERO]
        if self.parties or plans[1:] or self.inputs.fleet:
            chips = self.inputs.fleet.count if self.inputs.fleet else 0
            lowering.party = lowering.variable("party", 0, (chips + 1) * cores.PER_CHIP - 1)
            lowering.memory.core_index = lowering.variable("its core", 0, cores.MOST_CORES - 1)
        statements: list[Statement] = [
            *(each for body in function.bodies if body.is_kernel for each in of_kernel(body)),
            *self._unshared,
            *self._uneven(),
        ]
        shared = [lowering.memory.argument(argument) for argument in function.arguments[len(function.grid) :]]
        for body, grid, plan in zip(function.bodies, grids, plans):
            if len(body.arguments) != len(grid) + len(shared) or (body is not function and None in body.grid):
                statements.append(Opaque(body.op, "bodies that differ in their operands have no model", EVERYTHING))
                continue
            for argument, denotation in zip(body.arguments, [*[Int(index, 32) for index in plan.indices], *shared]):
                lowering.bind(argument.value, denotation)
            statements += self._body(body, grid, plan)
        return statements

    def _body(self, function: Function, bounds: list[Term], plan: _Plan) -> list[Statement]:
        lowering = self.lowering
        records = [LoopRecord(function.op, e.maximum(bound, 0), axis=axis) for axis, bound in enumerate(bounds)]
        lowering.regions.loops += records
        parties, steps = ([level for level in levels if level.counter is not e.ZERO] for levels in plan[:2])
        lowering.core, lowering.grid, lowering.device = plan.core, bounds, plan.device
        lowering.counters = tuple(level.counter for level in (*parties, *steps))
        own = [] if lowering.party is None else [e.const(function.op.line), *[level.counter for level in parties]]
        start: list[Statement] = [lowering.memory.reset(own), *self._naming(plan.core, plan.core.number)]
        with lowering.nested() as body:
            body += [] if plan.stands_in_for is None else self._naming(plan.core, plan.stands_in_for)
            if function is self.function:
                self.steps = [level.counter for level in steps]
                start.append(self.windows.lower([(level.counter, level.trips) for level in steps]))
            with lowering.nested() as inner:
                lowering.regions.region(function.body)
            body += self.windows.around(inner, start) if function is self.function else inner

        def looped(statements: list[Statement], levels: list[_Level]) -> list[Statement]:
            for counter, trips, axes in reversed(levels):
                statements = [*[Marker("body", records[axis]) for axis in axes], *statements]
                if counter is not e.ZERO:
                    statements = [Loop(counter, trips, None, statements, function.op.line)]
            return statements

        runs = e.and_(*[e.ge(bound, 1) for bound in bounds])
        body = looped(body, plan.steps)
        end = [*([] if plan.stands_in_for is None else self._naming(plan.core, plan.core.number)), Marker("end")]
        body = looped([*start, *(body if runs is e.TRUE else [Branch(runs, body, [])]), *end], plan.parties)
        for axis, semantics in enumerate(function.semantics):
            if bounds[axis].hi > _OWN_CORE.get(
                semantics, 1 if function.on_sparse_core and semantics == "parallel" else INF
            ):
                body.append(
                    Opaque(function.op, f"how cores share grid axis {axis} has no model", ("race_free", "balanced"))
                )
        if sum(bound.lo < 0 for bound in bounds) > 1:
            lowering.note(
                function.op, "a grid with a negative bound is taken to have no steps; two such bounds may run"
            )
        return [*body, *[Marker("exit", record) for record in records]]

    def _naming(self, core: Core, index: Term) -> list[Statement]:
        party, core_index = self.lowering.party, self.lowering.memory.core_index
        if party is None or core_index is None:
            return []
        index, subcore = index % cores.MOST_CORES, core.subcore % cores.MOST_SUBCORES
        kind = core.kind if core.kind in cores.KINDS else cores.TENSOR_CORE
        return [Assign(((party, cores.number(kind, index, subcore, self.lowering.device)), (core_index, index)))]

    def _on_each_chip(self, plan: _Plan) -> _Plan:
        if self.inputs.fleet is None:
            return plan
        plan = plan._replace(stands_in_for=None)  # a spare turn signals and waits on its own core's semaphores
        if (count := self.inputs.fleet.count) == 1:
            return plan._replace(device=e.ZERO)
        chip = self.lowering.variable(CHIP, 0, count - 1)
        self.inductions[chip] = Induction(CHIP, e.ZERO, e.const(count), in_grid=CHIP)
        self.chips.append(chip)
        return plan._replace(parties=[_Level(chip, e.const(count), ()), *plan.parties], device=chip)

    def _uneven(self) -> Iterator[Opaque]:
        if self.inputs.varies(CALL):
            yield Opaque(self.function.op, "a call that only some of the chips may make has no model")
        if None in self.function.grid and self.inputs.varies("grid"):
            yield Opaque(self.function.op, "a grid that differs between chips has no model")

    def _level(self, trips: Term, axes: tuple[int, ...]) -> _Level:
        if trips is e.ONE:
            return _Level(e.ZERO, trips, axes)
        counter = self.lowering.variable(f"step{axes[0]}", 0, trips.hi - 1)
        listed = ", ".join(map(str, axes))
        self.inductions[counter] = Induction(f"grid axis {listed}", e.ZERO, trips, in_grid=f"grid[{listed}]")
        return _Level(counter, trips, axes)

    def _plan(self, function: Function, bounds: list[Term]) -> _Plan:
        if not function.on_sparse_core and _OWN_CORE.keys().isdisjoint(function.semantics):
            return self._shared_out(function, bounds)
        levels = [self._level(bound, (axis,)) for axis, bound in enumerate(bounds)]
        by_semantics = dict(zip(function.semantics, levels))
        core, subcore = (by_semantics.get(name, _Level(e.ZERO, e.ONE, ())) for name in _OWN_CORE)
        own = [
            semantics in _OWN_CORE or (function.on_sparse_core and semantics == "parallel")
            for semantics in function.semantics
        ]
        self.point += [level.counter for level, kind in zip(levels, function.semantics) if kind == "parallel"]
        return _Plan(
            [level for level, is_own in zip(levels, own) if is_own],
            [level for level, is_own in zip(levels, own) if not is_own],
            [level.counter for level in levels],
            Core(function.core_kind, core.counter, subcore.counter, int(min(subcore.trips.hi, cores.MOST_SUBCORES))),
        )

    def _shared_out(self, function: Function, bounds: list[Term]) -> _Plan:
        """Two TensorCores halve the first parallel axis with an even static bound.

        If all are odd, they are flattened into one outermost loop, whose spare last turn on core 1 repeats point 0. A
        dynamic axis is never split.
        """
        lowering, setup = self.lowering, self.inputs.setup
        parallel = [axis for axis, semantics in enumerate(function.semantics) if semantics == "parallel"]
        static = {axis: n for axis in parallel if (n := function.grid[axis]) and n > 1}
        if static and setup.cores is None and setup.tpu in (None, "v4"):
            note = "counted for one core; two (--cores 2) share the parallel axes, which can raise totals"
            lowering.notes[note] = None
        if setup.core_count > 1 and any(function.written_grid[axis] in function.placeholders for axis in parallel):
            self._unshared = [Opaque(function.op, "how two cores share a symbolic grid has no model", EVERYTHING)]
        shared = {} if setup.core_count < 2 else static
        halved = next((axis for axis, n in shared.items() if n % 2 == 0), None)
        flattened = tuple(shared) if halved is None else ()
        core, owner = e.ZERO, None
        if shared:
            core = self.core = lowering.variable("core", 0, 1)
            self.inductions[core] = Induction("core", e.ZERO, e.const(2), in_grid="core")
        levels, indices = [], [e.ZERO] * len(bounds)
        if flattened:
            points = prod(shared.values())
            levels.append(self._level(e.const((points + 1) // 2), flattened))
            turn = core * levels[0].trips + levels[0].counter
            point, owner = turn % points, e.ite(e.lt(turn, points), core, 0)
            for axis in reversed(flattened):
                indices[axis], point = point % shared[axis], point // shared[axis]
        for axis, bound in enumerate(bounds):
            if axis not in flattened:
                levels.append(self._level(bound // 2 if axis == halved else bound, (axis,)))
                indices[axis] = levels[-1].counter + (core * levels[-1].trips if axis == halved else 0)
        if indices and [indices[axis] for axis in parallel if indices[axis].op != "const"] != [core]:
            self.point += [indices[axis] for axis in parallel]
        return _Plan(
            [_Level(core, e.const(2), ())] * bool(shared), levels, indices, Core(function.core_kind, core), owner
        )
