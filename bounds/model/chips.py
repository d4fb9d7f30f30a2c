"""The TPU generations that JAX's `tpu_info` knows, and what the model needs of each."""

from __future__ import annotations

from typing import NamedTuple

from bounds.errors import InputError, suggestion
from bounds.model.cores import TENSOR_CORE, VECTOR_SUBCORE

KIB, MIB = 1 << 10, 1 << 20


class Chip(NamedTuple):
    name: str
    device_kind: str  # what Pallas asks for while it traces
    topology: str | None = None  # the smallest one that libtpu describes, where it has been tried
    granule: int | None = None  # bytes in LLO's unit of DMA sizes and HBM addresses, where a dump has shown it
    cores: int = 1  # TensorCores that share a grid
    other_mode: str | None = None  # libtpu's name for the mode with the other core count, if the chip has one
    sublanes: int = 8
    least_tile_rows: int = 1  # of 32-bit elements
    vmem: int | None = None  # bytes, for each TensorCore
    smem: int | None = None
    subcore_vmem: int | None = None  # for each vector subcore of a SparseCore

    def capacity(self, core_kind: str, space: str) -> int | None:
        """The bytes that one core has, where `tpu_info` gives them."""
        if core_kind == TENSOR_CORE:
            return {"vmem": self.vmem, "smem": self.smem}.get(space)
        return self.subcore_vmem if (core_kind, space) == (VECTOR_SUBCORE, "vmem") else None


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("v2", "TPU v2", least_tile_rows=2, vmem=16 * MIB, smem=16 * KIB),
        Chip("v3", "TPU v3", least_tile_rows=2, vmem=16 * MIB, smem=16 * KIB),
        Chip("v4i", "TPU v4 lite", vmem=16 * MIB, smem=MIB),
        Chip("v4", "TPU v4", "v4:2x2x1", 512, other_mode="megacore", vmem=16 * MIB, smem=MIB),
        Chip("v5e", "TPU v5 lite", "v5e:2x2", 512, vmem=128 * MIB, smem=MIB),
        Chip(
            "v5p",
            "TPU v5",
            "v5p:2x2x1",
            32,
            cores=2,
            other_mode="legacy",
            vmem=64 * MIB,
            smem=MIB,
            subcore_vmem=512 * KIB,
        ),
        Chip("v6e", "TPU v6 lite", "v6e:2x2", 32, vmem=128 * MIB, smem=MIB, subcore_vmem=256 * KIB),
        Chip("tpu7", "TPU7", vmem=64 * MIB, smem=MIB, subcore_vmem=512 * KIB),
        Chip("tpu7x", "TPU7x", "tpu7x:2x2x1", 32, vmem=64 * MIB, smem=MIB, subcore_vmem=512 * KIB),
        Chip("tpu8i", "TPU8i", vmem=192 * MIB, smem=MIB, subcore_vmem=512 * KIB),
        Chip("tpu8t", "TPU8t", sublanes=16),
    )
}
GRANULES = sorted({chip.granule for chip in CHIPS.values() if chip.granule})


def _plain(spelling: str) -> str:
    return spelling.lower().removeprefix("tpu").strip(" _-").removeprefix("v")


_SPELLINGS = {_plain(spelling): chip for chip in CHIPS.values() for spelling in (chip.name, chip.device_kind)}


def chip_named(spelling: str) -> Chip:
    """The chip with that name here, in `tpu_info`, or as a JAX device's `device_kind`."""
    chip = _SPELLINGS.get(_plain(str(spelling)))
    if chip is None or str(spelling).lower() in ("v5", "5"):  # JAX says "TPU v5" for a v5p, but a user may mean a v5e
        near = suggestion(str(spelling), list(CHIPS)) or "."
        raise InputError(f"unknown TPU {spelling!r}{near} Known: {', '.join(CHIPS)}")
    return chip


def choose_chip(tpu: str, cores: int | None) -> Chip:
    """The chip in the mode that has `cores` cores, or in its usual mode."""
    chip = chip_named(tpu)
    allowed = (1, 2) if chip.other_mode else (chip.cores,)
    if cores is not None and cores not in allowed:
        raise InputError(f"a {chip.name} kernel runs on {' or '.join(map(str, allowed))} core(s), not {cores!r}")
    return chip if cores is None else chip._replace(cores=cores)
