"""The cores of one chip that run a kernel together. Each has a number, so that a term can name it."""

from __future__ import annotations

from bounds.expr import Term

TENSOR_CORE, SCALAR_SUBCORE, VECTOR_SUBCORE = KINDS = ("tc", "sc_scalar_subcore", "sc_vector_subcore")
MOST_CORES, MOST_SUBCORES = 4, 16  # of one kind on a chip, and of one SparseCore
_ROOM = 64  # for each, in a number
HIGHEST = len(KINDS) * _ROOM * _ROOM - 1


def number(kind: str, core: Term, subcore: Term) -> Term:
    return (core + KINDS.index(kind) * _ROOM) * _ROOM + subcore


def parts(core_number: int) -> tuple[str, int, int]:
    kind, rest = divmod(core_number, _ROOM * _ROOM)
    return KINDS[kind], *divmod(rest, _ROOM)


def described(core_number: int) -> str:
    kind, core, subcore = parts(core_number)
    within = {SCALAR_SUBCORE: "the scalar subcore of ", VECTOR_SUBCORE: f"subcore {subcore} of "}
    return f"{within.get(kind, '')}core {core}"
