"""The implicit BlockSpec pipeline: a window is one more copy, made whenever its block index changes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from bounds import expr as e
from bounds.dialects.affine import evaluate
from bounds.engine.inputs.signature import Argument, functions_of, keyword
from bounds.engine.lowering.host import Lowering
from bounds.engine.lowering.pipeline import UNKNOWN_EXTENT, Pipeline, Window
from bounds.engine.lowering.undeclared import OF_WINDOWS
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Op, Raw, Symbol, parse_affine_map
from bounds.model.context import Int
from bounds.model.memory import Buffer, View
from bounds.model.program import Assign, Branch, Check, Copy, Opaque, Statement
from bounds.model.tiling import padded_bytes, static_shape, tile_shape


class Windows:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.function, self.inputs = lowering, lowering.function, lowering.inputs
        self.unshaped: dict[str, list[Term]] = {}  # the block index of each window whose array has no known shape
        self.each: list[Window] = []
        self._steps: Sequence[tuple[Term, Term]] = ()

    @cached_property
    def outputs(self) -> set[str]:
        """As the user says; else the trailing operands that the kernel may write, and always the last one."""
        if self.inputs.knows_outputs:
            return self.inputs.outputs
        found: set[str] = set()
        for argument in reversed([argument for argument in self.function.arguments if argument.role == "operand"]):
            if found and argument.value not in self.lowering.references.written:
                break
            found.add(argument.name)
        return found

    def lower(self, steps: Sequence[tuple[Term, Term]]) -> Assign:
        """Emit the copies of one step, and give the statement that must come before the first.

        `steps` has the counter and the trips of each loop of the grid.
        """
        lowering, self._steps = self.lowering, steps
        previous: list[tuple[Term, Term]] = []
        windowed = [argument for argument in self.function.arguments if argument.window is not None]
        if self.function.on_sparse_core:
            if windowed:
                self._unmodelled("the pipeline of a SparseCore kernel is not modelled")
            for buffer in (lowering.memory.buffers[argument.name] for argument in windowed):
                buffer.state = buffer.state if buffer in lowering.memory.changing else None
                lowering.clobber(self.function.op, buffer)
            return Assign(())
        first = e.and_(*[e.eq(counter, 0) for counter, _ in steps])
        for argument in windowed:
            index, place = self._block_index(argument)
            moves, moving = any(at.op != "const" for at in index), list[tuple[Term, Term]]()
            if (changed := self._enters_by_counters(index)) is None:
                moving = [(lowering.variable("block", at.lo, at.hi), at) for at in index if at.op != "const"]
                changed = e.or_(first, *[e.ne(last, at) for last, at in moving])
            window = self._window(argument, index, place)
            with lowering.nested() as statements:
                statements += self._copies(argument, window)
                if moves and window.buffer in lowering.memory.changing:
                    aliased = any(argument.name == source for source, _ in self.inputs.setup.aliases)
                    written_here = window.is_fetched and (window.is_output or aliased)
                    with lowering.nested() as refill:
                        lowering.memory.deliveries.refill(place, window.buffer, written_here)
                    statements.append(Branch(e.not_(first), refill, []))
            lowering.statements += [Branch(changed, statements, []), Assign(tuple(moving))]
            previous += [(last, e.const(int(max(last.lo, min(0, last.hi))))) for last, _ in moving]
            self.each.append(window)
        return Assign(tuple(previous))

    def _enters_by_counters(self, index: Sequence[Term]) -> Term | None:
        """Whether a step is on a new block, if the index tells each counter that it depends on. That needs no state.

        The block stays while other counters advance, unless one of its own starts over meanwhile.
        """
        counters, leaves = {counter for counter, _ in self._steps}, e.leaves(*index)
        told = {own[0] for at in index if len(own := [it for it in e.parts(at)[0] if e.mentions(it, counters)]) == 1}
        used = counters.intersection(leaves)
        if not used <= told or any(leaf not in self.lowering.counters for leaf in leaves):
            return None
        tests, starts_over = [], e.FALSE
        for counter, trips in reversed(self._steps):
            if counter in used:
                starts_over = e.or_(starts_over, e.gt(trips, 1))
            else:
                tests.append(e.or_(e.eq(counter, 0), starts_over))
        return e.and_(*tests)

    def around(self, body: list[Statement], start: list[Statement]) -> list[Statement]:
        """One step's body, with what the pipeline touches meanwhile. This adds to what comes before the first."""
        if not self.lowering.accesses or not self.each:
            return body
        pipeline = Pipeline(self.lowering, self.each, self._steps)
        body = pipeline.around(body)
        start.append(Assign(tuple((slot, e.ZERO) for slot in pipeline.slots)))
        return body

    def _unmodelled(self, reason: str) -> None:
        self.lowering.emit(Opaque(self.function.op, reason, OF_WINDOWS, only_adds=True))

    def _block_index(self, argument: Argument) -> tuple[list[Term], Op]:
        """The index map's results, and the op that stands for the window in reports."""
        lowering, name = self.lowering, (argument.window or {}).get("transform_indices")
        if name is None:
            return [], self.function.op
        if isinstance(name, Raw):
            affine = self.function.op.decode(parse_affine_map, name)
            if affine.dims + affine.symbols != len(self.function.grid):
                raise self.function.op.error(f"the index map of {argument.name} must take the grid's indices")
            point = [
                lowering.quantity(index.value) for index in self.function.arguments[: affine.dims + affine.symbols]
            ]
            return [evaluate(result, point) for result in affine.results], self.function.op
        module = self.function.op.parent
        siblings = (f for f in functions_of(self.function.module) if f.op.parent is module and f.name == name)
        transform = next(siblings, None) if isinstance(name, Symbol) else None
        if transform is None:
            raise self.function.op.error(f"the index map {name} of {argument.name} is not in the file")
        parameters = transform.body.blocks[0].arguments
        for parameter in [value for op in transform.op.walk() for value in op.results] + [
            value
            for op in transform.op.walk()
            for region in op.regions
            for block in region.blocks
            for value in block.arguments
        ]:
            lowering.values.pop(parameter, None)  # several windows may share one map
        for parameter, given in zip(parameters, self.function.arguments):
            lowering.bind(parameter, lowering.denote(given.value))
        reads = len(lowering.memory.read)
        results = lowering.regions.region(transform.body)
        for buffer in lowering.memory.read[reads:]:
            self._unmodelled(f"@{name} reads {buffer.name}, which the kernel writes; the pipeline runs ahead of it")
        if not all(isinstance(result, Int) for result in results):
            raise transform.op.error(f"the index map @{name} must return integers")
        return [result.term for result in results if isinstance(result, Int)], transform.op

    def _window(self, argument: Argument, index: list[Term], place: Op) -> Window:
        written, buffer = argument.window or {}, self.lowering.memory.buffers[argument.name]
        own = static_shape(argument.type) if argument.type else None
        block = written.get("window_bounds", None if own is None else list(own))
        if own is None or not isinstance(block, list) or not all(isinstance(side, int) and side > 0 for side in block):
            raise self.function.op.error(f"the window of {argument.name} needs a static shape")
        shape = self.inputs.shapes.get(argument.name)
        if shape is not None and len(shape) != len(block):
            raise InputError(f"the shape of {argument.name} needs {len(block)} dimensions, as its blocks have")
        if index and len(index) != len(block):
            raise place.error(f"the index map of {argument.name} must return {len(block)} values")
        if shape is None and index:
            self.unshaped[argument.name] = index
        padding = None
        if "element_window" in (kind := str(written.get("window_kind", ""))):
            sides = [[int(n[:18]) for n in re.findall(r"\d+", side)] for side in re.findall(r"\[[^\]]*\]", kind)]
            low, high = ([*side, *[0] * len(block)] for side in (*sides, [], [])[:2])
            padding = list(zip(low, high))[: len(block)]
        block = [self.inputs.extent(side) for side in block]
        extents = tuple(map(self.inputs.extent, shape or ())) or (UNKNOWN_EXTENT,) * len(block)
        array = Buffer(argument.name, "hbm", extents, buffer.bits)
        array.private = False
        buffers = 1 if keyword(written.get("pipeline_mode")) == "synchronous" else 2
        refetched, is_output = keyword(written.get("revisit_mode")) == "any", argument.name in self.outputs
        index = index or [e.ZERO] * len(block)
        window = Window(place, buffer, array, index, block, padding, buffers, is_output, refetched or not is_output)
        buffer.origin = tuple(window.starts(index))
        return window

    def _copies(self, argument: Argument, window: Window) -> list[Statement]:
        place, extents = window.op, window.array.shape
        fault = f"the block index of {self.inputs.names.get(argument.name, argument.name)} is out of range"
        statements: list[Statement] = []
        if window.padding is None:
            inside = [e.between(0, start, extent - 1) for start, extent in zip(window.starts(window.at), extents)]
            statements.append(Check(place, e.and_(*inside), fault))
        else:  # JAX's interpreter pads the array to whole windows
            ends = [low + extent + high for (low, high), extent in zip(window.padding, extents)]
            axes = list(zip(window.at, window.block, ends))
            meets = e.and_(*[e.between(1 - side, at, end - 1) for at, side, end in axes])
            fits = e.and_(*[e.between(0, at, e.cdiv(end, side) * side - side) for at, side, end in axes])
            statements += [Check(place, meets, fault), Check(place, e.implies(meets, fits), fault, certain=False)]
        far, near = window.far(window.at), View.whole(window.buffer).footprint()
        whole = window.padding is not None
        size = self._bytes(argument, window.block, window.block if whole else window.sizes(window.at))
        statements += [Copy(place, far, near, size, window=True)] * window.is_fetched
        return statements + [Copy(place, near, far, size, window=True)] * window.is_output

    def _bytes(self, argument: Argument, block: list[Term], sizes: list[Term]) -> Term:
        """An edge block is clipped to the array; in LLO, to whole tiles of it."""
        assert argument.type is not None
        bits = self.lowering.memory.buffers[argument.name].bits
        if not self.function.physical:
            return (e.product(sizes) * bits + 7) // 8
        if sizes == block:
            return e.const(padded_bytes(argument.type) or 0)
        tile = tile_shape(argument.type, len(block))
        return e.product(e.cdiv(size, side) * side for size, side in zip(sizes, tile)) * bits // 8
