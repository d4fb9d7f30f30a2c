"""The cores of one chip that run a kernel together. Each has a number, so that a term can name it."""

from __future__ import annotations

from bounds.expr import Term

TENSOR_CORE, SCALAR_SUBCORE, VECTOR_SUBCORE = KINDS = ("tc", "sc_scalar_subcore", "sc_vector_subcore")
MOST_CORES, MOST_SUBCORES = 4, 16  # of one kind on a chip, and of one SparseCore
_ROOM = 64  # for each, in a number
HIGHEST = len(KINDS) * _ROOM * _ROOM - 1


def number(kind: str, core: Term, subcore: Term) -> Term:
    return (core + KINDS.index(kind) * _ROOM) * _ROOM + subcore


def described(core_number: int) -> str:
    kind, rest = divmod(core_number, _ROOM * _ROOM)
    core, subcore = divmod(rest, _ROOM)
    return ("", "the scalar subcore of ", f"subcore {subcore} of ")[kind] + f"core {core}"
