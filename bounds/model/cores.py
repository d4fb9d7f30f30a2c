"""The cores that run a kernel together. Each has a number, so that a term can name it."""

from __future__ import annotations

from bounds.expr import Term

TENSOR_CORE, SCALAR_SUBCORE, VECTOR_SUBCORE = KINDS = ("tc", "sc_scalar_subcore", "sc_vector_subcore")
MOST_CORES, MOST_SUBCORES = 4, 16  # of one kind on a chip, and of one SparseCore
_ROOM = 64  # for each, in a number
PER_CHIP = len(KINDS) * _ROOM * _ROOM
MOST_CHIPS = 256


def number(kind: str, core: Term, subcore: Term, chip: Term | None = None) -> Term:
    """Where only one chip is followed, it has no number."""
    own = (core + KINDS.index(kind) * _ROOM) * _ROOM + subcore
    return own if chip is None else own + (chip + 1) * PER_CHIP


def core_in(core_number: Term) -> Term:
    return core_number // _ROOM % _ROOM


def chip_of(core_number: int) -> int | None:
    return core_number // PER_CHIP - 1 if core_number >= PER_CHIP else None


def parts(core_number: int) -> tuple[str, int, int]:
    kind, rest = divmod(core_number % PER_CHIP, _ROOM * _ROOM)
    return KINDS[kind], *divmod(rest, _ROOM)


def described(core_number: int) -> str:
    (kind, core, subcore), chip = parts(core_number), chip_of(core_number)
    if chip is not None and not core_number % PER_CHIP:
        return f"chip {chip}"
    within = {SCALAR_SUBCORE: "the scalar subcore of ", VECTOR_SUBCORE: f"subcore {subcore} of "}
    return f"{within.get(kind, '')}core {core}" + ("" if chip is None else f" of chip {chip}")
