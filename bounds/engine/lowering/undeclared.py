"""The model is closed: what it does not declare makes unknown the answers that it could change, and no others."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from bounds.engine.inputs.signature import Function, keyword
from bounds.ir import Op, Type
from bounds.model.cores import KINDS
from bounds.model.memory import Buffer
from bounds.model.program import VERDICTS, Answer, Opaque
from bounds.model.sizes import LARGEST_SYMBOL

SPACES = (None, "any", "hbm", "host", "cmem", "vmem", "vmem_shared", "smem", "semaphore_mem")
_SEMAPHORES = re.compile(r"!(tpu|xir)\.(dma_)?semaphore")
_SEMANTICS = ("arbitrary", "parallel", "core_parallel", "subcore_parallel")
_OF_KERNELS = """
    arg_attrs dimension_semantics function_type iteration_bounds res_attrs scalar_prefetch scratch_operands sym_name
    sym_visibility tpu.core_type tpu.main window_params xir.core_type xir.main
"""
_OF_ARGUMENTS = ("llo.layout", "llo.passthrough_operand", "llo.type", "llo.unspecified_memory_space", "sc.persistent")
_OF_WINDOWS = {
    "transform_indices": ".*",
    "window_bounds": ".*",
    "window_kind": r"#\w+\.element_window<\s*\[[\d, ]*\]\s*,\s*\[[\d, ]*\]\s*>",
    "pipeline_mode": r"#\w+\.pipeline_mode<(synchronous|double_buffered)>",
    "revisit_mode": r"#\w+\.revisit_mode<(immediate|any)>",
}
EVERYTHING: tuple[Answer, ...] = ("explicit", "pipeline", *VERDICTS)
OF_WINDOWS: tuple[Answer, ...] = ("pipeline", "in_bounds", "race_free")


def of_op(op: Op, given: Sequence[Buffer], in_kernel: bool) -> Opaque:
    """A TPU kernel reaches memory only through references, and a DMA has two ends."""
    on_core = all(buffer.space in ("vmem", "smem") and not buffer.anywhere for buffer in given)
    if in_kernel and len(given) == 1 and on_core:
        return Opaque(op, f"{op.name} has no model, and may touch {given[0].space.upper()}", ("in_bounds", "race_free"))
    if in_kernel and not given and op.results:
        return Opaque(op, f"{op.name} has no model, and may synchronise", ("race_free", "balanced"))
    return Opaque(op, f"{op.name} has no model, and may move data")


def of_attributes(
    op: Op, names: Iterable[str], known: Collection[str], affects: tuple[Answer, ...] = ("explicit", *VERDICTS)
) -> list[Opaque]:
    return [Opaque(op, f"the attribute {n} of {op.name} has no model", affects) for n in names if n not in known]


def of_type(op: Op, type: Type, also: tuple[Answer, ...]) -> Iterator[Opaque]:
    """Who shares a space and how it is padded is not known, nor what a semaphore counts."""
    if type.space not in SPACES or type.core not in (None, *KINDS):
        written = ", ".join(filter(None, (type.space, type.core)))
        yield Opaque(op, f"the memory space or layout {written} has no model", ("in_bounds", "race_free", *also))
    if type.space == "semaphore_mem" and type.element and not _SEMAPHORES.fullmatch(type.element.text):
        yield Opaque(op, f"the semaphore type {type.element} has no model", ("race_free", "balanced"))


def of_kernel(function: Function) -> Iterator[Opaque]:
    op = function.op
    if function.placeholders and all(function.placeholders.values()):
        yield Opaque(op, "with symbolic sizes only traffic and trips have a model", VERDICTS)
        types = (type for each in function.walk() for type in each.types() if type.shape)
        for type in (*types, *[it.type for it in function.arguments if it.type and it.type.shape]):
            huge = [n for n in type.shape or () if n and n > LARGEST_SYMBOL // 8]
            if huge and (type.space == "semaphore_mem" or not set(huge) <= set(function.placeholders)):
                yield Opaque(op, f"a symbolic size in {type.text} has no model", EVERYTHING)
    elif function.placeholders:
        numbers = ", ".join(map(str, sorted(function.placeholders, reverse=True)[:3]))
        yield Opaque(op, f"symbolic sizes have no model, and JAX writes {numbers} in their place", EVERYTHING)
    yield from of_attributes(op, op.attributes, _OF_KERNELS.split(), EVERYTHING)
    if function.core_kind not in KINDS:
        yield Opaque(op, f"the core type {function.core_kind} has no model", EVERYTHING)
    for semantics in sorted(set(function.semantics) - set(_SEMANTICS)):
        yield Opaque(op, f"a grid axis that is {semantics} has no model", EVERYTHING)
    for argument, attributes in zip(function.arguments, function.argument_attributes):
        yield from of_attributes(op, attributes, _OF_ARGUMENTS, EVERYTHING)
        if argument.type is not None and argument.type.kind == "memref":
            yield from of_type(op, argument.type, ("pipeline",) if argument.role == "operand" else ())
    for window in op.attributes.get("window_params") or ():  # type: ignore[union-attr]  # `arguments` has checked it
        for name, value in window.items() if isinstance(window, dict) else ():
            if name not in _OF_WINDOWS or not re.fullmatch(_OF_WINDOWS[name], str(value), re.DOTALL):
                yield Opaque(op, f"a window with {name} = {keyword(value)} has no model", OF_WINDOWS)
