"""The page `docs/ops.md`, written from the op table: `python -m bounds.report.op_reference > docs/ops.md`."""

from __future__ import annotations

import sys

import bounds.dialects  # (fills the op table)
from bounds.model.registry import Declaration, all_declarations

_INTRODUCTION = """\
# Ops

These ops have a model, in both their custom and their generic form. The ops that only compute on floats, vectors or
tensors are declared too, and give any value. Any other op
[makes some answers unknown](machine-model.md#the-model-is-closed).

- An `iN` result wraps. An `index` does not, and unsigned and bitwise ops read it as 64 bits.
- What MLIR leaves undefined is trusted not to happen, but [poison](machine-model.md#integers) may be discarded.
  An op that is undefined whenever it runs gets a note.
- Operands are listed in the order of the generic form. `?` marks one that is optional, `*` a list, and `~` a list
  of values and literals.

This page is generated: `python -m bounds.report.op_reference > docs/ops.md`.
"""


def _rows(declarations: list[Declaration]) -> list[str]:
    """Ops with the same operands and meaning share a row."""
    names: dict[tuple[str, str], list[str]] = {}
    for declaration in declarations:
        operands = " ".join(group.name + group.arity for group in declaration.layout.forms[-1].groups)
        names.setdefault((f"`{operands}`" if operands else "", declaration.meaning), []).append(f"`{declaration.name}`")
    return [
        "| " + " | ".join(cell.replace("|", r"\|") for cell in (", ".join(ops), *rest)) + " |"
        for rest, ops in names.items()
    ]


def op_reference() -> str:
    """The page, without any ops that a user has declared."""
    dialects: dict[str, list[Declaration]] = {}
    for declaration in all_declarations():
        if declaration.rule.__module__.startswith(f"{bounds.__name__}."):
            dialects.setdefault(declaration.name.partition(".")[0], []).append(declaration)
    sections = [
        "\n".join([f"## {name}", "", "| Op | Operands | Meaning |", "|---|---|---|", *_rows(declarations), ""])
        for name, declarations in dialects.items()
    ]
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    sys.stdout.write(op_reference())
