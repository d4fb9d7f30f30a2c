"""A function's signature, its grid and windows if it is a kernel, and its values by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from bounds.engine.inputs.calls import Calls
from bounds.errors import InputError, suggestion
from bounds.ir import Block, Module, Op, Raw, Type, Value, enclosing, flow, parse_affine_map
from bounds.model import sizes
from bounds.model.cores import TENSOR_CORE
from bounds.model.layout import DYNAMIC

_CORE_TYPES = ("tpu.core_type", "xir.core_type")
_KERNEL_ATTRIBUTES = ("dimension_semantics", "iteration_bounds", "scalar_prefetch", "scratch_operands")


def keyword(attribute: object) -> str:
    """The word in an attribute such as `#tpu.core_type<tc>`."""
    found = re.fullmatch(r"#[\w.]+<\s*(\w+)\s*>", str(attribute))
    return found[1] if found else str(attribute)


class Argument(NamedTuple):
    name: str  # argN, by position
    value: Value
    type: Type | None
    role: str  # index (of the grid), prefetch, operand (an input or output), scratch, or plain outside kernels
    window: dict[str, Any] | None  # its `window_params`, if the pipeline moves it


class Function:
    def __init__(self, op: Op, module: Module) -> None:
        self.op, self.module = op, module
        self.name = op.symbol or "anonymous"
        self.body = op.regions[0]
        self.core_type = "".join(keyword(op.attributes.get(name, "")) for name in _CORE_TYPES)
        self.is_kernel = any(name in op.attributes for name in _KERNEL_ATTRIBUTES) or (
            bool(self.core_type) and not self._is_index_map()
        )

    def stays(self, argument: Argument) -> bool:
        """Whether the index map of its window is a function that reads none of its arguments."""
        name = (argument.window or {}).get("transform_indices")
        found = (it for it in functions_of(self.module) if it.op.parent is self.op.parent and it.name == name)
        if (transform := next(found, None)) is None or self.on_sparse_core:
            return False
        given = set(transform.body.blocks[0].arguments)
        return all(given.isdisjoint(op.operands) for op in transform.op.walk())

    def _is_index_map(self) -> bool:
        siblings = self.op.parent.ops if self.op.parent else []
        listed = (op.attributes.get("window_params") for op in siblings)
        windows = (window for each in listed if isinstance(each, list) for window in each if isinstance(window, dict))
        return any(window.get("transform_indices") == self.name for window in windows)

    def _attribute(self, name: str, kind: type, default: Any) -> Any:
        found = self.op.attributes.get(name, default)
        if not isinstance(found, kind):
            raise self.op.error(f"the kernel's `{name}` is malformed")
        return found

    @cached_property
    def grid(self) -> list[int | None]:
        """The bound of each axis; None where it is a run-time value."""
        bounds = self.written_grid
        if not all(isinstance(bound, int) for bound in bounds) or len(bounds) > len(self.body.blocks[0].arguments):
            raise self.op.error("the kernel's `iteration_bounds` is malformed")
        return [None if bound == DYNAMIC or bound in self.placeholders else bound for bound in bounds]

    @cached_property
    def semantics(self) -> list[str]:
        """Of each axis of the grid."""
        written = [keyword(entry) for entry in self._attribute("dimension_semantics", list, [])]
        return [*written, *["arbitrary"] * len(self.grid)][: len(self.grid)]

    @property
    def core_kind(self) -> str:
        return self.core_type or TENSOR_CORE

    @property
    def on_sparse_core(self) -> bool:
        return self.core_type.startswith("sc_")

    @cached_property
    def bodies(self) -> list[Function]:
        """This function, and those that other kinds of core run in the same call."""
        siblings = [op for op in (self.op.parent.ops if self.op.parent and self.is_kernel else ()) if op is not self.op]
        typed = [Function(op, self.module) for op in siblings if op.regions and "core_type" in op.text]
        bodies = [self, *[each for each in typed if each.is_kernel and each.body.blocks]]
        return bodies if len({each.core_kind for each in bodies}) == len(bodies) else [self]

    def walk(self) -> Iterator[Op]:
        return (op for each in self.bodies for op in each.op.walk())

    @property
    def module_attributes(self) -> dict[str, Any]:
        return self.op.parent.parent.parent.attributes if self.op.parent else {}

    @cached_property
    def placeholders(self) -> dict[int, str | None]:
        """The numbers that stand for symbolic sizes, each with its expression if the module has that."""
        found: dict[int, str | None] = {}
        for name, value in self.module_attributes.items():
            for prefix in (prefix for prefix in (sizes.EXPORTED, sizes.SIZE) if name.startswith(prefix)):
                if (number := name.removeprefix(prefix)[:18]).isdecimal():
                    found[int(number)] = value if prefix == sizes.SIZE and isinstance(value, str) else None
        return found

    @property
    def symbols(self) -> list[str]:
        return str(self.module_attributes.get(sizes.SYMBOLS, "")).split()

    @property
    def written_grid(self) -> list[int]:
        return list(self._attribute("iteration_bounds", list, []))

    @property
    def version(self) -> int:
        """Of Mosaic, as the module states it; else 0."""
        version = self.module_attributes.get("stable_mosaic.version")
        return version if isinstance(version, int) else 0

    @cached_property
    def argument_attributes(self) -> list[dict[str, Any]]:
        listed = self._attribute("arg_attrs", list, [])
        values = self.body.blocks[0].arguments
        return [
            listed[at] if at < len(listed) and isinstance(listed[at], dict) else v.attributes
            for at, v in enumerate(values)
        ]

    @cached_property
    def physical(self) -> bool:
        """Whether this is LLO, with addresses and padded sizes."""
        typed = any("llo.type" in attributes for attributes in self.argument_attributes)
        return typed or any(op.name.startswith("llo.") for op in self.op.walk())

    @cached_property
    def counts_granules(self) -> bool:
        """Whether this is LLO with DMA sizes in the chip's own unit. Without a DMA, its spelling tells."""
        if not self.physical:
            return False
        from bounds.dialects.llo_memory import has_granule_form

        dma = next((op for op in self.op.walk() if op.name == "llo.enqueue_dma"), None)
        if dma is not None:
            return has_granule_form(dma)
        return "xir.core_type" in self.op.attributes and any(op.name == "llo.dma_done" for op in self.op.walk())

    @cached_property
    def arguments(self) -> list[Argument]:
        values = self.body.blocks[0].arguments
        first = len(self.grid) + self._attribute("scalar_prefetch", int, 0)
        end = len(values) - self._attribute("scratch_operands", int, 0)
        windows = self.op.attributes.get("window_params")
        if windows is not None and (not isinstance(windows, list) or len(windows) != end - first):
            raise self.op.error(f"`window_params` needs one entry for each of the {end - first} inputs and outputs")
        found = []
        for at, (value, attributes) in enumerate(zip(values, self.argument_attributes)):
            declared = attributes.get("llo.type")
            type = declared if isinstance(declared, Type) else value.type
            role = (
                "index" if at < len(self.grid) else "prefetch" if at < first else "operand" if at < end else "scratch"
            )
            window: dict[str, Any] | None = None
            if self.is_kernel and role == "operand" and type is not None and type.space in ("vmem", "smem"):
                if windows is None:
                    window = None if "llo.passthrough_operand" in attributes else {}
                elif isinstance(entry := windows[at - first], dict) and entry and not self._is_resident(entry):
                    window = entry
            found.append(Argument(f"arg{at}", value, type, role if self.is_kernel else "plain", window))
        return found

    def _is_resident(self, window: dict[str, Any]) -> bool:
        """`pl.kernel` has no pipeline. It gives an operand that is already on the chip a map to the origin."""
        index_map = window.get("transform_indices")
        if list(window) != ["transform_indices"] or not isinstance(index_map, Raw):
            return False
        return not any(self.op.decode(parse_affine_map, index_map).results)

    @cached_property
    def calls(self) -> Calls:
        return Calls([each.op for each in self.bodies], self.module)

    @cached_property
    def _values(self) -> dict[str, list[Value]]:
        by_name: dict[str, list[Value]] = {}
        for op in self.calls.walk():
            for value in op.results:
                by_name.setdefault(value.name, []).append(value)
            for region in [self.calls.bodies[op]] if op in self.calls.bodies else op.regions:
                for value in (value for block in region.blocks for value in block.arguments):
                    by_name.setdefault(value.name, []).append(value)
        return by_name

    def name_of(self, value: Value, axis: int | None = None) -> str:
        """A name that means this value alone, or one dimension of it."""
        if axis is not None:
            return f"dim({self.name_of(value)}, {axis})"
        namesakes = self._values.get(value.name, [])
        if namesakes == [value]:
            return value.name
        rivals = [other for other in namesakes if other.line == value.line]
        return f"{value.name}@{value.line}" + (f".{rivals.index(value)}" if rivals[1:] and value in rivals[1:] else "")

    def has_value(self, name: str) -> bool:
        return name.partition("@")[0] in self._values

    def value(self, name: str, line: int | None = None) -> Value:
        """The value called `name`, or `name@line`. `line` settles a name that recurs."""
        bare, _, written = name.partition("@")
        found = self._values.get(bare) or self._values.get(bare + "#0") or self._values.get(bare.removesuffix("#0"))
        if not found:
            raise InputError(f"there is no value {bare} in @{self.name}{suggestion(bare, list(self._values)[:5000])}")
        if written.isdecimal() or (line is not None and len(found) > 1):
            at = int(written[:12]) if written.isdecimal() else line or 0
            visible = [value for value in found if value.line <= at <= block_of(value).parent.parent.end_line]
            if not visible:
                raise InputError(f"no {bare} is in scope on line {at}; there is {self._choices(found)}")
            return max(visible, key=lambda value: value.line)
        if len(found) > 1 or written:
            raise InputError(f"{name} is ambiguous; write one of {self._choices(found)}")
        return found[0]

    def _choices(self, values: list[Value]) -> str:
        return ", ".join(f"{value.name}@{value.line}" for value in values[:12]) + (", ..." if values[12:] else "")

    def op_at(self, line: int) -> Op:
        """The op that starts on a line, or else the innermost one that spans it."""
        spanning = [op for op in self.walk() if op.line <= line <= op.end_line]
        if not spanning:
            raise self.module.source.error(f"line {line} is not inside @{self.name}", self.op.line)
        return next((op for op in spanning if op.line == line), spanning[-1])


def block_of(value: Value) -> Block:
    block = value.owner.parent if isinstance(value.owner, Op) else value.owner
    assert block is not None
    return block


def functions_of(module: Module) -> list[Function]:
    """The functions that have a body, in the order of the text."""
    found, stack = [], list(reversed(module.ops))
    while stack:
        op = stack.pop()
        if op.name.endswith(".func") or op.name == "func":
            found += [Function(op, module)] if op.regions and op.regions[0].blocks else []
        else:
            stack += reversed([inner for region in op.regions for block in region.blocks for inner in block.ops])
    return found


def entry_functions(functions: list[Function]) -> list[Function]:
    """The kernels if there are any, since the other functions are then their index maps or further bodies."""
    kernels = [function for function in functions if function.is_kernel]
    return [each for each in kernels if all(other.op.line > each.op.line for other in each.bodies[1:])] or functions


def last_defined(values: Sequence[Value], function: Function) -> Op | Block:
    """The first place at which all the values are defined."""
    ranks = {value: [flow.rank(block) for block in enclosing(block_of(value))][::-1] for value in values}
    last = max(values, key=lambda value: (ranks[value], isinstance(value.owner, Op), value.line))
    for value in values:
        if not dominates(value, last.owner):
            first, second = function.name_of(value), function.name_of(last)
            raise InputError(f"{first} and {second} are never in scope together")
    return last.owner


def dominates(value: Value, place: Op | Block) -> bool:
    """Whether a value is defined just after an op, or at the start of a block."""
    home = block_of(value)
    block, last = (place.parent, place) if isinstance(place, Op) else (place, None)
    inside = False
    while block is not None and block.parent is not home.parent:
        last, inside = block.parent.parent, True
        block = last.parent
    if block is None or block is not home or not isinstance(value.owner, Op):
        return block is not None and flow.dominates(home, block)
    if last is None or last is value.owner:
        return last is not None and not inside
    return (value.owner.line, value.owner.column) < (last.line, last.column)
