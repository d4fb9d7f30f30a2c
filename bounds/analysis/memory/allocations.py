"""A kernel's on-chip buffers: its arguments, and what its scopes allocate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.liveness import used_values
from bounds.analysis.memory.results import Doubt, Kind
from bounds.analysis.subject import Subject
from bounds.engine.inputs.calls import CALLS
from bounds.engine.inputs.signature import Argument, Function, keyword
from bounds.engine.lowering.pipeline import UNKNOWN_EXTENT, Window
from bounds.engine.lowering.undeclared import EVERYTHING, OF_WINDOWS, of_kernel, of_type
from bounds.expr import Term
from bounds.ir import Op, Region, Type, Value
from bounds.model import padding
from bounds.model.cores import SCALAR_SUBCORE, TENSOR_CORE, VECTOR_SUBCORE
from bounds.model.padding import Span
from bounds.model.registry import lookup
from bounds.model.tiling import element_bits, padded_bytes

_OFF_CHIP = ("any", "hbm", "host")
_TILED = ("vmem", "vmem_shared", "smem", "cmem")
_SCOPED = ("memref.alloca", "tpu.sem_alloc", "llo.alloca_vmem", "llo.alloca_smem", "llo.alloca_sflag")
_STORES = ("memref.store", "tpu.store", "tpu.vector_store", "vector.store")
_LOADS = ("memref.load", "tpu.load", "tpu.strided_load", "tpu.vector_load", "vector.load")
_ALSO_ALLOCATING = ("memref.alloc", "memref.realloc", "bufferization.clone")
_COMPILERS_OWN = ("tpu.internal_scratch", "tpu.sem_barrier")
_SCALARS = ("int", "index", "float")
_KINDS: dict[str, Kind] = {"prefetch": "prefetch", "scratch": "scratch"}


class Home(NamedTuple):
    core: str  # its kind, or "" if that is not known
    space: str


class Allocation(NamedTuple):
    name: str
    kind: Kind
    op: Op
    home: Home
    shape: str
    each: Span | None  # the bytes of one copy, if they are known
    unpadded: Term | None
    copies: tuple[int, int] = (1, 1)
    doubts: tuple[Doubt, ...] = ()
    scopes: tuple[Region, ...] = ()  # around it, outermost first

    @property
    def bytes(self) -> Span:
        """0 if they are not known; there is then a `Gap`."""
        least, most = self.each or (e.ZERO, e.ZERO)
        return Span(least * self.copies[0], most * self.copies[1])


class Gap(NamedTuple):
    """Something without a model that may take memory."""

    op: Op
    reason: str
    space: str | None = None  # None for any
    spoils_least: bool = False


class Allocations:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.function, self.program = subject, subject.function, subject.program()
        self.gaps = [
            Gap(each.op, each.reason, spoils_least=True)
            for body in self.function.bodies
            for each in of_kernel(body)
            if each.affects in (EVERYTHING, OF_WINDOWS)
        ]
        self._used, self._users = used_values(self.program.lowering), dict[Value, list[Op]]()
        for op in self.function.calls.walk():
            for operand in op.operands:
                self._users.setdefault(operand, []).append(op)
        self.each = [*self._arguments()]
        for body in self.function.bodies:
            self.each += self._scoped(body, (body.body,), True)

    def _arguments(self) -> Iterator[Allocation]:
        function = self.function
        windows = {window.buffer: window for window in self.program.windows.each}
        for at, (argument, attributes) in enumerate(zip(function.arguments, function.argument_attributes)):
            type = argument.type
            if argument.role != "index" and (type is None or type.kind not in ("memref", *_SCALARS)):
                self.gaps.append(Gap(function.op, f"the type of {self.subject.name(argument.name)} has no model"))
            if type is None or type.kind != "memref" or type.space in _OFF_CHIP:
                continue
            kind = "window" if argument.window is not None else _KINDS.get(argument.role, "resident")
            core = self._owner(at - len(function.arguments), type)
            found = self._typed(self.subject.name(argument.name), kind, function.op, core, type)
            if kind == "window":
                window = windows.get(self.program.lowering.memory.buffers[argument.name])
                copies = self._copies(argument, window)
                doubts: tuple[Doubt, ...] = ("copies",) if copies[0] < copies[1] else ()
                yield found._replace(copies=copies, doubts=found.doubts + doubts)
            elif kind != "resident":
                yield found
            elif "llo.unspecified_memory_space" not in attributes:  # XLA moves such an array in only if there is room
                yield _perhaps(found, "resident")

    def _owner(self, from_end: int, type: Type) -> str:
        """The kind of core that has an argument, which all the bodies of a kernel share."""
        bodies = [body for body in self.function.bodies if len(body.arguments) >= -from_end]
        named = (seen.core for body in bodies if (seen := body.arguments[from_end].type) and seen.core)
        if core := next(named, None):
            return core
        kinds = {_reaching(body, type.space) for body in bodies}
        return kinds.pop() if len(kinds) == 1 else ""

    def _copies(self, argument: Argument, window: Window | None) -> tuple[int, int]:
        """The compiler may do without the second buffer of a window that never moves."""
        if keyword((argument.window or {}).get("pipeline_mode")) == "synchronous" or not self.function.grid:
            return 1, 1
        if window is None or self.function.placeholders:  # for some sizes, one block is the whole array
            return 1, 2
        stated = "pipeline_mode" in (argument.window or {})
        is_whole, stays = list(window.array.shape) == window.block, all(at.op == "const" for at in window.at)
        if is_whole and stays and not stated and window.padding is None:
            return 1, 1
        if is_whole or stays or not self.program.steps:
            return 1, 2
        by_counters = all(leaf in self.program.steps or leaf in self.program.parties for leaf in e.leaves(*window.at))
        return (2, 2) if stated or by_counters or UNKNOWN_EXTENT not in window.array.shape else (1, 2)

    def _scoped(self, body: Function, scopes: tuple[Region, ...], is_entered: bool) -> Iterator[Allocation]:
        controls, callees = self.program.lowering.controls, self.function.calls.bodies
        for at, block in enumerate(scopes[-1].blocks):
            runs = is_entered and at == 0
            for op in block.ops:
                for found in self._allocated_by(op, body):
                    yield (found if runs else _perhaps(found, "conditional"))._replace(scopes=scopes)
                for region in [callees[op]] if op in callees else op.regions:
                    enters = op in callees or (op in controls and controls[op].invocations(region)[0] > 0)
                    yield from self._scoped(body, (*scopes, region), runs and enters)

    def _allocated_by(self, op: Op, body: Function) -> Iterator[Allocation]:
        if op.name in _SCOPED and op.results:
            yield from self._alloca(op, body)
        elif op.name == "tpu.alloca_union":
            for result, type in zip(op.results, op.result_types() or op.types()):
                core = type.core or _reaching(body, type.space)
                yield _perhaps(self._typed(self.function.name_of(result), "scoped", op, core, type), "shared")
        elif op.name in CALLS:
            if op not in self.function.calls.bodies:
                self.gaps.append(Gap(op, "this call is not followed, and may allocate"))
        elif self._may_allocate(op):
            self.gaps.append(Gap(op, f"the memory that {op.name} takes has no model"))

    def _may_allocate(self, op: Op) -> bool:
        """A declared op that is given memory, or has regions, only passes memory on."""
        if lookup(op.name) is None:  # its regions may also run at the same time, or keep what they allocate
            holds_scopes = any(inner.name in _SCOPED for inner in op.walk())
            return holds_scopes or (bool(op.results) and "alloc" in op.name) or _gives_on_chip_memory(op)
        if op.name in _ALSO_ALLOCATING:
            return True
        passes_on = op.regions or any(it in self.program.lowering.references.origins for it in op.operands)
        return not passes_on and op.name not in _COMPILERS_OWN and _gives_on_chip_memory(op)

    def _alloca(self, op: Op, body: Function) -> Iterator[Allocation]:
        name = self.function.name_of(op.results[0])
        buffer = self.program.lowering.memory.buffers.get(name)
        if buffer is None or buffer.type is None:
            self.gaps.append(Gap(op, f"the size of {name} is not known"))
            return
        core, name = buffer.type.core or _reaching(body, buffer.space), self.subject.name(name)
        if op.name.startswith("llo."):
            size = e.const(buffer.bytes or 0)
            yield Allocation(name, "scoped", op, Home(core, buffer.space), "", Span(size, size), None)
        elif buffer.type.space not in _OFF_CHIP:
            found = self._typed(name, "scoped", op, core, buffer.type)
            yield found if self._is_read(op.results[0]) else _perhaps(found, "unused")

    def _is_read(self, reference: Value) -> bool:
        views, seen = [reference], {reference}
        while views:
            for user in self._users.get(views.pop(), ()):
                if user.name.startswith("tpu.memref_"):
                    views += [view for view in user.results if view not in seen]
                    seen.update(user.results)
                elif user.name not in _STORES and not (user.name in _LOADS and self._used.isdisjoint(user.results)):
                    return True
        return False

    def _typed(self, name: str, kind: Kind, op: Op, core: str, type: Type) -> Allocation:
        home = Home(core, "semaphore" if type.space == "semaphore_mem" else type.space or "unspecified")
        sides = [None if side is None else self.subject.inputs.extent(side) for side in type.shape or ()]
        shape, bits = [side for side in sides if side is not None], element_bits(type)
        written = [self.function.placeholders.get(side or 0) or side for side in type.shape or ()]
        element = str(type.element).rpartition(".")[2]
        text = "x".join([*[f"({n})" if isinstance(n, str) else "?" if n is None else str(n) for n in written], element])
        if home.space not in (*_TILED, "semaphore"):  # the compiler may put it in any of them
            self.gaps.append(Gap(op, f"the memory space of {name} has no model"))
        elif type.shape is None or len(shape) < len(sides) or not bits:
            self.gaps.append(Gap(op, f"the size of {name} is not known", home.space))
        elif (undeclared := next(of_type(op, type, ()), None)) is not None:
            self.gaps.append(Gap(op, undeclared.reason, home.space))
        elif "strided<" in type.text or "affine_map<" in type.text:  # it may leave gaps between the elements
            self.gaps.append(Gap(op, f"the layout of {name} has no model", home.space))
        elif home.space != "semaphore" and (type.element is None or type.element.bits is None):
            self.gaps.append(Gap(op, f"the size of an element of {name} is not known", home.space))
        else:
            size = self._size(type, shape, bits, home)
            doubts: tuple[Doubt, ...] = () if size.least is size.most else ("tiles",)
            return Allocation(name, kind, op, home, text, size, padding.unpadded(shape, bits), doubts=doubts)
        return Allocation(name, kind, op, home, text, None, None)

    def _size(self, type: Type, shape: Sequence[Term], bits: int, home: Home) -> Span:
        setup = self.subject.setup
        if home.space == "semaphore":
            return Span(*[padding.unpadded(shape, bits)] * 2)
        if type.tiles is not None and all(side.op == "const" for side in shape):
            return Span(*[e.const(padded_bytes(type) or 0)] * 2)
        if home.core == TENSOR_CORE:
            return padding.on_tensor_core(shape, bits, setup.chip)
        return padding.on_sparse_core(shape, bits, setup.chip, setup.sparse_core_tiles if home.core else None)


def _perhaps(found: Allocation, why: Doubt) -> Allocation:
    return found._replace(copies=(0, found.copies[1]), doubts=(*found.doubts, why))


def _reaching(body: Function, space: str | None) -> str:
    """Whose memory a body means by a space. A scalar subcore has no VMEM."""
    is_vector_memory = space in ("vmem", "vmem_shared")
    return VECTOR_SUBCORE if is_vector_memory and body.core_kind == SCALAR_SUBCORE else body.core_kind


def _gives_on_chip_memory(op: Op) -> bool:
    may_be_named = "memref<" in op.text or "!" in op.text  # a type alias hides the word
    types = (op.result_types() or op.types()[-1:]) if op.results and may_be_named else []
    return any(type.kind == "memref" and type.space not in _OFF_CHIP for type in types)
