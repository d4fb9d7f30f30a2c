"""Everything that a user says about a kernel, beside its text."""

from __future__ import annotations

from typing import NamedTuple

from bounds.engine.inputs.caller.steps import Caller
from bounds.ir import Source
from bounds.model.chips import CHIPS, Chip
from bounds.model.program import Assumption


class Setup(NamedTuple):
    assumptions: tuple[Assumption, ...] = ()
    pins: tuple[tuple[str, int], ...] = ()
    default_sld_value: int | None = None
    names: tuple[tuple[str, str], ...] = ()  # argN or an SSA name, and the user's name for it
    tpu: str | None = None
    cores: int | None = None
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    outputs: tuple[str, ...] = ()
    outputs_known: bool = False  # also if there are none
    aliases: tuple[tuple[str, str], ...] = ()  # an input, and the output that is the same array
    notes: tuple[str, ...] = ()
    unsigned: tuple[str, ...] = ()  # arguments with unsigned elements, which Mosaic's types do not show
    computed: tuple[str, ...] = ()  # inputs that the caller computes, and so cannot choose freely
    given: tuple[str, ...] = ()  # values for which the input of a run has numbers
    sparse_core_tiles: bool | None = None  # whether a SparseCore kernel has its own tiles, or a TensorCore's
    original: Source | None = None  # for LLO from a dump folder, the same kernel in the `tpu` dialect
    vmem_limit: int | None = None  # the call's `vmem_limit_bytes`
    caller: Caller = Caller()  # how a JAX function computes the inputs from its own arguments
    devices: int | None = None  # how many chips run the kernel together
    per_device: tuple[str, ...] = ()  # arguments that may differ from chip to chip
    mesh: tuple[tuple[str, int], ...] = ()  # the axes of the `shard_map` around the call
    varying: tuple[tuple[str, tuple[str, ...]], ...] = ()  # arguments, and the axes along which they may differ
    single_call: bool = False  # no chip goes on to call the kernel again
    skips_barrier: bool = False  # the call's `skip_device_barrier`
    together: bool = False  # the program is that of all the chips, and not of any one of them

    @property
    def chip(self) -> Chip | None:
        return CHIPS.get(self.tpu or "")

    @property
    def core_count(self) -> int:
        return self.cores or (self.chip.cores if self.chip else 1)
