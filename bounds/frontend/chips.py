"""TPU generations, as JAX and libtpu name them."""

from __future__ import annotations

from typing import NamedTuple

from bounds.errors import InputError


class Chip(NamedTuple):
    name: str
    device_kind: str  # what Pallas asks for while it traces
    topology: str  # the smallest one that libtpu describes
    cores: int  # TensorCores that share a grid
    other_mode: str | None = None  # libtpu's name for the mode with the other core count, if the chip has one


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("v4", "TPU v4", "v4:2x2x1", 1, "megacore"),
        Chip("v5e", "TPU v5 lite", "v5e:2x2", 1),
        Chip("v5p", "TPU v5", "v5p:2x2x1", 2, "legacy"),
        Chip("v6e", "TPU v6 lite", "v6e:2x2", 1),
        Chip("tpu7x", "TPU7x", "tpu7x:2x2x1", 1),
    )
}


def choose_chip(tpu: str, cores: int | None) -> Chip:
    """The chip in the mode that has `cores` cores, or in its usual mode."""
    if tpu not in CHIPS:
        raise InputError(f"unknown TPU {tpu!r}; choose from {', '.join(CHIPS)}")
    chip = CHIPS[tpu]
    allowed = (1, 2) if chip.other_mode else (chip.cores,)
    if cores is not None and cores not in allowed:
        raise InputError(f"a {tpu} kernel runs on {' or '.join(map(str, allowed))} core(s), not {cores!r}")
    return chip if cores is None else chip._replace(cores=cores)
