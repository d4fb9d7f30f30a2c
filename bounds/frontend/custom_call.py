"""Reads the kernel and its signature out of a StableHLO `tpu_custom_call`."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jax.extend.mlir import ir, passmanager

from bounds.errors import InputError
from bounds.frontend.extracted import Extracted
from bounds.frontend.jax_internals import parse
from bounds.model.sizes import EXPORTED, SIZE

DYNAMIC = -(2**63)
_VMEM = 1  # XLA's number for the space


class Signature(NamedTuple):
    """How the operands of a call map to the kernel function's arguments."""

    grid: tuple[int | None, ...]  # None for a dynamic axis
    dynamic_axes: tuple[int, ...]  # their bounds are the first operands
    argument_count: int
    in_smem: frozenset[str]  # inputs that the kernel sees in SMEM, whole or block by block
    in_hbm: frozenset[str]  # inputs that it leaves there, for its own DMAs
    has_two_cores: bool  # if the grid is a mesh
    symbolic_axes: tuple[int, ...]  # among the dynamic ones


def kernel_calls(root: Any) -> list[Any]:
    """The `tpu_custom_call` ops under `root`, in the order of the text."""
    calls = []

    def visit(op: Any) -> Any:
        if op.name == "stablehlo.custom_call" and op.attributes["call_target_name"].value == "tpu_custom_call":
            calls.append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit)
    return calls


def configuration(call: Any) -> Any:
    return json.loads(call.attributes["backend_config"].value)["custom_call_config"]


def first_diagnostic(error: Exception) -> str:
    diagnostics = getattr(error, "error_diagnostics", None)
    return str(diagnostics[0].message if diagnostics else error).strip().partition("\n")[0][:300]


def _embedded(call: Any, field: str) -> Any:
    """The module that a field of the call's configuration holds."""
    try:
        bytecode = base64.b64decode(configuration(call)[field], validate=True)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"the tpu_custom_call has no base64 `{field}` in its backend_config") from None
    try:
        return parse(bytecode)
    except (ir.MLIRError, ValueError) as error:
        cause = first_diagnostic(error)
        raise InputError(f"the {field} of the tpu_custom_call is damaged, or from a newer JAX: {cause}") from None


def _located(op: Any) -> Iterator[Any]:
    """Ops and block arguments, in the order in which `debug_locations` lists their places."""
    blocks = [block for region in op.regions for block in region.blocks]
    yield op
    for block in blocks:
        yield from block.arguments
    for block in blocks:
        for inner in block.operations:
            yield from _located(inner)


def _restore_locations(module: Any, table: Any) -> None:
    owners, text = list(_located(module.operation)), table.operation.get_asm(enable_debug_info=True)
    listed = re.search(r"tpu\.locs = \[(#loc\d*(?:, #loc\d*)*)\]", text)
    aliases = listed[1].split(", ") if listed else []
    if len(aliases) != len(owners):
        raise InputError("the debug_locations of the tpu_custom_call do not match its body")
    # MLIR's Python bindings cannot take a location out of an attribute, only from an op.
    carriers = "".join(f"\nmodule {{}} loc({alias})" for alias in aliases)
    located = ir.Module.parse(text + carriers, module.context)
    for owner, carrier in zip(owners, list(located.body.operations)[1:]):
        if isinstance(owner, ir.BlockArgument):
            owner.set_location(carrier.location)
        else:
            owner.operation.location = carrier.location


def _kernel_module(call: Any) -> Any:
    """The kernel's module in the `tpu` dialect, or as it is serialized if the installed JAX is too old for it."""
    module = _embedded(call, "body")
    if "debug_locations" in configuration(call):
        _restore_locations(module, _embedded(call, "debug_locations"))
    with module.context:
        copy = module.operation.clone(ip=False)  # a pass that fails leaves its input half converted
        try:
            passmanager.PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(copy.operation)
        except ir.MLIRError:
            return module
        return copy


def _aliased_positions(call: Any) -> list[tuple[int, int]]:
    """(operand, result) pairs."""
    pairs = []
    if "output_operand_aliases" in call.attributes:
        for alias in call.attributes["output_operand_aliases"]:
            found = re.search(r"output_tuple_indices = \[(\d*)\],\s*operand_index = (\d+)", str(alias))
            if found:
                pairs.append((int(found[2]), int(found[1] or 0)))
    return sorted(pairs)


def _is_parameter(value: Any) -> bool:
    """Whether a value is an argument of the whole program, perhaps in another shape."""
    while not isinstance(value.owner, ir.Block):
        if value.owner.name != "stablehlo.reshape":
            return False
        value = value.owner.operands[0]
    holder = value.owner.owner
    return "sym_name" in holder.attributes and holder.attributes["sym_name"].value == "main"


def _has_own_tiles(call: Any) -> bool | None:
    configured = json.loads(call.attributes["backend_config"].value).get("sparse_core_config") or {}
    return {"TILING_SPARSE_CORE": True, "TILING_COMPACT": False}.get(configured.get("tiling", ""))


def _skips_barrier(call: Any) -> bool:
    configured = json.loads(call.attributes["backend_config"].value).get("custom_call_config") or {}
    return configured.get("skip_device_barrier") is True


def _vmem_limit(call: Any) -> int | None:
    scoped = json.loads(call.attributes["backend_config"].value).get("scoped_memory_configs") or []
    try:
        # XLA writes its 64-bit integers as strings.
        return next((int(each["size"]) for each in scoped if int(each["memory_space"]) == _VMEM), None)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InputError("the scoped_memory_configs of the tpu_custom_call are damaged") from None


def read_call(
    call: Any, stated: Mapping[str, str] | None = None, whole: Sequence[tuple[int, ...]] = ()
) -> tuple[Extracted, Signature]:
    """With symbolic sizes, `stated` has attributes for the module, and `whole` the shapes of inputs and results."""
    module = _kernel_module(call)
    for name, text in (stated or {}).items():
        module.operation.attributes[name] = ir.StringAttr.get(text, module.context)
    functions = [op for op in module.body.operations if op.operation.name.endswith("func.func")]
    if not functions:
        raise InputError("the body of the tpu_custom_call holds no function")
    attributes = functions[0].attributes
    types = list(attributes["function_type"].value.inputs)
    grid = list(attributes["iteration_bounds"]) if "iteration_bounds" in attributes else []
    listed = module.operation.attributes
    symbolic = tuple(axis for axis, n in enumerate(grid) if f"{SIZE}{n}" in listed or f"{EXPORTED}{n}" in listed)
    dynamic_axes = tuple(axis for axis, bound in enumerate(grid) if bound == DYNAMIC or axis in symbolic)
    scratch = attributes["scratch_operands"].value if "scratch_operands" in attributes else 0

    result_shapes = len(call.results) * ("indices_of_shape_operands" in call.attributes)
    inputs = list(call.operands)[len(dynamic_axes) : len(call.operands) - result_shapes]
    arrays = [*inputs, *call.results]
    keys = [f"arg{len(grid) + position}" for position in range(len(arrays))]
    if len(grid) + len(arrays) + scratch != len(types):
        raise InputError("the operands and results of the tpu_custom_call do not match its kernel's arguments")
    shapes, spaces = {}, {}
    for position, (key, array, block) in enumerate(zip(keys, arrays, types[len(grid) :])):
        if not isinstance(array.type, ir.RankedTensorType) or not isinstance(block, ir.MemRefType):
            continue
        if (array.type.has_static_shape or whole) and array.type.rank == block.rank:
            shapes[key] = whole[position - len(arrays)] if whole else tuple(array.type.shape)
        if position < len(inputs) and key in shapes:
            spaces[key] = str(block.memory_space)
    in_smem, in_hbm = (
        frozenset(key for key in spaces if re.search(it, spaces[key])) for it in ("smem", "hbm|any|host")
    )
    operands = zip(["grid"] * len(dynamic_axes) + keys, call.operands)
    outputs = tuple(keys[len(inputs) :])
    kernel = Extracted(
        name=attributes["sym_name"].value,
        text=module.operation.get_asm(enable_debug_info=True),
        names={},
        outputs=outputs,
        shapes=shapes,
        aliases=tuple((keys[i - len(dynamic_axes)], outputs[o]) for i, o in _aliased_positions(call)),
        assumptions=(),
        notes=(),
        unsigned=tuple(key for key, array in zip(keys, arrays) if re.search(r"[<x]ui\d+>", str(array.type))),
        computed=tuple(dict.fromkeys(name for name, value in operands if not _is_parameter(value))),
        sparse_core_tiles=_has_own_tiles(call),
        vmem_limit=_vmem_limit(call),
        skips_barrier=_skips_barrier(call),
    )
    described = (
        (str(each.attributes["tpu.core_type"]), each)
        for each in functions
        if "iteration_bounds" in each.attributes and "tpu.core_type" in each.attributes
    )
    two_cores = any("<tc>" in kind and list(each.attributes["iteration_bounds"]) == [2] for kind, each in described)
    static = tuple(None if axis in dynamic_axes else bound for axis, bound in enumerate(grid))
    return kernel, Signature(static, dynamic_axes, len(types), in_smem, in_hbm, two_cores, symbolic)
