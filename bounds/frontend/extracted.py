"""What a front end hands on: a kernel's text, and the facts that the text lacks."""

from __future__ import annotations

from typing import NamedTuple

from bounds.engine.inputs.caller.steps import Caller


class Extracted(NamedTuple):
    """One kernel call. `argN` is the N-th argument of the kernel function, grid indices first."""

    name: str
    text: str  # the `tpu` dialect or LLO, with Python source locations
    names: dict[str, str]  # argN -> the kernel's own parameter name
    outputs: tuple[str, ...]
    shapes: dict[str, tuple[int, ...]]  # argN -> the whole array, of which the argument may be one block
    aliases: tuple[tuple[str, str], ...]  # (input, output)
    assumptions: tuple[str, ...]  # true of every call
    notes: tuple[str, ...]
    unsigned: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()  # inputs, or "grid", that the caller does not choose freely
    cores: int | None = None  # TensorCores, if a mesh says how many
    sparse_core_tiles: bool | None = None
    vmem_limit: int | None = None  # the call's `vmem_limit_bytes`
    caller: Caller = Caller()
    mesh: tuple[tuple[str, int], ...] = ()  # of the `shard_map` around the call
    varying: tuple[tuple[str, tuple[str, ...]], ...] = ()  # inputs, and the axes along which they may differ
    skips_barrier: bool = False


class BackendFacts(NamedTuple):
    """What the back end's text says about a kernel, keyed like `Extracted`."""

    outputs: tuple[str, ...]
    shapes: dict[str, tuple[int, ...]]
    aliases: tuple[tuple[str, str], ...]
    cores: int | None  # how many cores share the grid
    notes: tuple[str, ...]
