"""Reads outputs, full shapes and aliasing from the back end's text in a dump folder."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from bounds.errors import InputError
from bounds.frontend.extracted import BackendFacts

_PROGRAM_FILE = r"\d+-(.+)-\d+-original\.txt"
_OPERAND = (
    r"= inlined_call_operand[^\[\n]*\[shape: \w+\[([\d,]*)\], index: (\d+), kind: (input|output),"
    r" shape index: \{[\d,]*\}(?:, may-alias: \{([\d,]*)\})?"
)


def backend_facts(
    folder: str | os.PathLike[str], kernel_name: str, grid_rank: int, dynamic_axes: Collection[int] | int
) -> BackendFacts | None:
    """What the back-end text under `folder` says about a kernel; None if there is no such text.

    `dynamic_axes` are the grid's dynamic axes, or their number. If several programs may be this kernel and they
    disagree, there are no facts, and a note says why.
    """
    dynamic = dynamic_axes if isinstance(dynamic_axes, int) else len(dynamic_axes)
    paths = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    instructions = _instructions_of(kernel_name, [path for path in paths if path.endswith("-TLP-hlo.txt")])
    found: list[BackendFacts] = []
    for path in paths:
        program = re.fullmatch(_PROGRAM_FILE, os.path.basename(path))
        if program and (program[1] in instructions or re.sub(r"\.\d+$", "", program[1]) == kernel_name):
            text = _read(path)
            if "tag = 'internal scratch'" in text:  # XLA's own `gather` or `copy` has none
                found.append(_facts(text, path, grid_rank, dynamic))
    if any(facts != found[0] for facts in found):
        note = f"the back end compiled {kernel_name} in {len(found)} ways that differ, so its text is not used"
        return BackendFacts((), {}, (), None, (note,))
    return found[0] if found else None


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None


def _instructions_of(kernel_name: str, hlo_paths: list[str]) -> set[str]:
    """The HLO instructions whose kernel holds this name. Without `name=` they are called after the caller."""
    import binascii

    instructions = set()
    for path in hlo_paths:
        for instruction, body in re.findall(r'%([\w.-]+) = .*"tpu_custom_call".*"body": ?"([\w+/=]+)"', _read(path)):
            try:
                if b"\0%b\0" % kernel_name.encode() in binascii.a2b_base64(body):  # in the bytecode's string table
                    instructions.add(instruction)
            except ValueError:
                raise InputError(f"the body of %{instruction} is damaged", path) from None
    return instructions


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.split(",") if number)


def _facts(text: str, path: str, grid_rank: int, dynamic: int) -> BackendFacts:
    operands = re.findall(_OPERAND, text)
    numbered = [int(index) for _, index, _, _ in operands] == list(range(text.count("= inlined_call_operand")))
    if not numbered or "\n$region0" not in f"\n{text}" or "/* core id */" not in text:
        raise InputError("the list of operands is damaged or cut short", path)
    # Dynamic grid bounds come first, and are no arguments of the kernel.
    keys = {index: f"arg{grid_rank + index - dynamic}" for index in range(dynamic, len(operands))}
    outputs = [index for index in keys if operands[index][2] == "output"]
    return BackendFacts(
        outputs=tuple(keys[index] for index in outputs),
        shapes={key: _numbers(operands[index][0]) for index, key in keys.items()},
        aliases=tuple(
            (keys[other], keys[index])
            for index in outputs
            for other in _numbers(operands[index][3])
            if other in keys and other not in outputs
        ),
        cores=2 if _splits_grid(text) else 1,
        notes=(),
    )


def _splits_grid(text: str) -> bool:
    """Whether the core's id decides which grid points it takes. Every program computes that id."""
    if "(PrimaryCoreRegion)" in text:
        return False
    ids = re.findall(r"(%s\d+) = .*/\* megacore core id \*/", text)
    return any(len(re.findall(rf"{name}\b", text)) > 1 for name in ids)
