"""The unit of sizes in LLO. It depends on the chip, which no dump names, and a guess would be wrong 16-fold."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function, entry_functions, functions_of
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import flatten
from bounds.errors import InputError
from bounds.ir import Source, Type, parse
from bounds.model.chips import CHIPS, GRANULES
from bounds.model.program import Wait
from bounds.model.tiling import element_bits

_LARGEST_TILE = (64, 128)  # elements
_LARGEST_FLAT_TILE = 8192


class Granule(NamedTuple):
    bytes: int | None
    note: str | None = None


def granule_of(function: Function, setup: Setup) -> Granule:
    """The chip's; else the one with which alone the dump, and its original if that is at hand, make sense."""
    if setup.chip is not None or not function.counts_granules:
        return Granule(setup.chip and setup.chip.granule)
    objections = {granule: _objection(function, granule, setup.original) for granule in GRANULES}
    fitting = [granule for granule, objection in objections.items() if objection is None]
    if len(fitting) != 1:
        return Granule(None)
    others = "; ".join(f"with {granule}, {objection}" for granule, objection in objections.items() if objection)
    return Granule(
        fitting[0], f"DMA sizes are read in units of {fitting[0]} bytes, as on {_chips(fitting[0])} ({others})"
    )


def missing_granule(function: Function, setup: Setup) -> InputError:
    units = " or ".join(f"{granule} bytes ({_chips(granule)})" for granule in GRANULES)
    remedy = f"that of {setup.tpu} is not known, so use the kernel's *-original.txt" if setup.tpu else "give --tpu"
    cause = f"this LLO counts DMA sizes in units of {units}, and does not show which; {remedy}"
    return InputError(cause, function.module.source.name, function.op.line)


def _chips(granule: int) -> str:
    return ", ".join(chip.name for chip in CHIPS.values() if chip.granule == granule)


def _objection(function: Function, granule: int, original: Source | None) -> str | None:
    program = Program(Inputs(function, Setup()), granule)
    if program.lowering.misfits or original is None:
        return next(iter(program.lowering.misfits), None)
    possible = _awaited_sizes(original)
    for wait in (statement for statement in flatten(program.statements) if isinstance(statement, Wait)):
        amount = wait.amount.constant
        if wait.op.name == "llo.dma_done" and amount and not any(lo <= amount <= hi for lo, hi in possible):
            return f"line {wait.op.line}: no wait in the kernel's original could be for {amount} bytes"
    return None


def _awaited_sizes(original: Source) -> set[tuple[int, float]]:
    """For each end of a wait in the `tpu` dialect, the fewest and the most bytes that it can take once it is tiled."""
    kernels = entry_functions(functions_of(parse(original)))
    waits = (op for kernel in kernels for op in kernel.op.walk() if op.name.startswith("tpu.wait_"))
    return {_size_range(type) for op in waits for type in op.mentioned_types() if type.space != "semaphore_mem"}


def _size_range(type: Type) -> tuple[int, float]:
    shape, bits = [extent or 1 for extent in type.shape or ()], element_bits(type)
    tile = (*[1] * len(shape), *(_LARGEST_TILE if shape[1:] else [_LARGEST_FLAT_TILE]))
    padded = prod(-(-extent // side) * side for extent, side in zip(shape[::-1] or [1], tile[::-1]))
    return prod(shape) * bits // 8, float("inf") if None in (type.shape or ()) else padded * bits // 8
