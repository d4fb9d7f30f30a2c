"""Everything that a user says about a kernel, beside its text."""

from __future__ import annotations

from typing import NamedTuple

CORES = {"v4": 1, "v5e": 1, "v5p": 2, "v6e": 1, "tpu7x": 1}  # that share a grid by default


class Assumption(NamedTuple):
    text: str
    place: tuple[str, int] | None = None  # file and line


class Setup(NamedTuple):
    assumptions: tuple[Assumption, ...] = ()
    pins: tuple[tuple[str, int], ...] = ()
    default_sld_value: int | None = None
    names: tuple[tuple[str, str], ...] = ()  # argN or an SSA name, and the user's name for it
    tpu: str | None = None
    cores: int | None = None
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    outputs: tuple[str, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()  # an input, and the output that is the same array
    notes: tuple[str, ...] = ()

    @property
    def core_count(self) -> int:
        return self.cores or CORES.get(self.tpu or "", 1)
