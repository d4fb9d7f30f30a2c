"""The implicit BlockSpec pipeline: a window is one more copy, made whenever its block index changes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from bounds import expr as e
from bounds.dialects.affine import evaluate
from bounds.engine.inputs.signature import Argument, functions_of
from bounds.engine.lowering.host import Lowering
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Op, Raw, Symbol, parse_affine_map
from bounds.model.context import Int
from bounds.model.memory import Buffer, Range, View
from bounds.model.program import Access, Assign, Branch, Check, Copy, Statement
from bounds.model.tiling import padded_bytes, static_shape, tile_shape

_UNKNOWN_EXTENT = 1 << 32


class Windows:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.function, self.inputs = lowering, lowering.function, lowering.inputs
        self.shapes = {self.inputs.required_argument(name).name: shape for name, shape in self.inputs.setup.shapes}
        self.unmodelled: str | None = None  # why the pipeline's traffic is not known
        self.written: list[Access] = []  # an output block is written by every step, not only when it moves
        self.unshaped: dict[str, list[Term]] = {}  # the block index of each window whose array has no known shape

    @cached_property
    def outputs(self) -> set[str]:
        """As the user says; else the trailing operands that the kernel may write, and always the last one."""
        if self.inputs.setup.outputs:
            return {self.inputs.required_argument(name).name for name in self.inputs.setup.outputs}
        found: set[str] = set()
        for argument in reversed([argument for argument in self.function.arguments if argument.role == "operand"]):
            if found and argument.value not in self.lowering.references.written:
                break
            found.add(argument.name)
        return found

    def lower(self, indices: Sequence[Term], first: Term) -> Assign:
        """Emit the copies of one step, and give the statement that must come before the first."""
        previous: list[tuple[Term, Term]] = []
        windowed = [argument for argument in self.function.arguments if argument.window is not None]
        _ = self.outputs  # a misspelt name is an error even where there is no window
        if self.function.on_sparse_core:
            self.unmodelled = "the pipeline of a SparseCore kernel is not modelled" if windowed else None
            return Assign(())
        for argument in windowed:
            index, place = self._block_index(argument)
            moving = [(self.lowering.variable("block", at.lo, at.hi), at) for at in index if at.op != "const"]
            changed = e.or_(first, *[e.ne(last, at) for last, at in moving])
            with self.lowering.nested() as statements:
                statements += self._copies(argument, index, place)
                buffer = self.lowering.memory.buffers[argument.name]
                if moving:
                    with self.lowering.nested() as refill:
                        self.lowering.clobber(place, buffer)
                    statements.append(Branch(e.not_(first), refill, []))
            self.lowering.statements += [Branch(changed, statements, []), Assign(tuple(moving))]
            while self.written:
                self.lowering.emit(self.written.pop())
            previous += [(last, e.const(int(max(last.lo, min(0, last.hi))))) for last, _ in moving]
        return Assign(tuple(previous))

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
            self.unmodelled = f"@{name} reads {buffer.name}, which the kernel writes; the pipeline runs ahead of it"
        if not all(isinstance(result, Int) for result in results):
            raise transform.op.error(f"the index map @{name} must return integers")
        return [result.term for result in results if isinstance(result, Int)], transform.op

    def _copies(self, argument: Argument, index: list[Term], place: Op) -> list[Statement]:
        window, buffer = argument.window or {}, self.lowering.memory.buffers[argument.name]
        own = static_shape(argument.type) if argument.type else None
        block = window.get("window_bounds", None if own is None else list(own))
        if own is None or not isinstance(block, list) or not all(isinstance(side, int) and side > 0 for side in block):
            raise self.function.op.error(f"the window of {argument.name} needs a static shape")
        shape = self.shapes.get(argument.name)
        if shape is not None and len(shape) != len(block):
            raise InputError(f"the shape of {argument.name} needs {len(block)} dimensions, as its blocks have")
        if index and len(index) != len(block):
            raise place.error(f"the index map of {argument.name} must return {len(block)} values")
        by_element = "element_window" in str(window.get("window_kind", ""))
        starts = [at if by_element else at * side for at, side in zip(index or [e.ZERO] * len(block), block)]
        if shape is None and index:
            self.unshaped[argument.name] = index
        extents = shape or (_UNKNOWN_EXTENT,) * len(block)
        sizes = [
            e.const(side)
            if shape is None or by_element or extent % side == 0
            else e.ite(e.eq(start, extent - extent % side), extent % side, side)
            for start, side, extent in zip(starts, block, extents)
        ]
        array = Buffer(argument.name, "hbm", tuple(map(e.const, extents)), buffer.bits)
        array.private = False
        far = View.whole(array).slice([Range(start, size, e.ONE) for start, size in zip(starts, sizes)]).footprint()
        far, near = far._replace(inside=e.TRUE), View.whole(buffer).footprint()
        size = self._bytes(argument, block, sizes)
        inside = e.contains(extents, starts) if not by_element else e.and_(*map(e.lt, starts, extents))
        fault = f"the block index of {self.inputs.names.get(argument.name, argument.name)} is out of range"
        statements: list[Statement] = [Check(place, inside, fault)]
        if argument.name not in self.outputs or "any" in str(window.get("revisit_mode", "")):
            statements.append(Copy(place, far, near, size, window=True))
        if argument.name in self.outputs:
            self.written.append(Access(place, far, writes=True))
            statements.append(Copy(place, near, far, size, window=True))
        return statements

    def _bytes(self, argument: Argument, block: list[int], sizes: list[Term]) -> Term:
        """An edge block is clipped to the array; in LLO, to whole tiles of it."""
        assert argument.type is not None
        bits = self.lowering.memory.buffers[argument.name].bits
        if not self.function.physical:
            return (e.product(sizes) * bits + 7) // 8
        if all(size.constant == side for size, side in zip(sizes, block)):
            return e.const(padded_bytes(argument.type) or 0)
        tile = tile_shape(argument.type, len(block))
        return e.product(e.cdiv(size, side) * side for size, side in zip(sizes, tile)) * bits // 8
