"""Choosing the files to read in a folder that the TPU compiler dumped its passes to."""

from __future__ import annotations

import os
from typing import NamedTuple

from bounds.errors import InputError
from bounds.ir.text import pattern

_SPARSE = "-mosaic-module"
# The stamp is the time at which a kernel's compilation began; the pass number follows it.
_DUMP_NAME = (
    rf"(?P<stamp>\d++)-(?:\d++-)?mosaic-dump-(?P<kernel>.*?)(?P<sparse>{_SPARSE})?"
    r"-(?P<stage>post-finalize-llo|original)\.(?:txt|mlir)(?:\.gz)?"
)


class KernelFiles(NamedTuple):
    final: str  # its LLO, or failing that its original
    original: str | None


def dump_folder_kernels(path: str) -> list[KernelFiles]:
    """The files of each kernel, in compile order. Looks one level down too."""
    try:
        files = _entries(path)
        files += [file for folder in files if os.path.isdir(folder) for file in _entries(folder)]
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror or error}", error.filename or path) from None
    dumps = [(match, file) for file in files if (match := pattern(_DUMP_NAME).fullmatch(os.path.basename(file)))]
    sparse = tuple(match["kernel"] for match, _ in dumps if match["sparse"])
    stages: dict[tuple[int, str], dict[str, str]] = {}
    for match, file in dumps:
        stages.setdefault((int(match["stamp"]), match["kernel"] + (match["sparse"] or "")), {})[match["stage"]] = file
    if not stages:
        raise InputError(
            "this folder has no *-mosaic-dump-*-post-finalize-llo.txt or *-mosaic-dump-*-original.txt; "
            "name an MLIR file, or a folder written with LIBTPU_INIT_ARGS=--xla_mosaic_dump_to=FOLDER",
            path,
        )
    return [
        KernelFiles(found.get("post-finalize-llo") or found["original"], found.get("original"))
        for (_, kernel), found in sorted(stages.items())
        # A SparseCore kernel has a second original, which is the code around it.
        if "post-finalize-llo" in found or kernel.endswith(_SPARSE) or not kernel.startswith(sparse)
    ]


def dump_folder_files(path: str) -> list[str]:
    return [files.final for files in dump_folder_kernels(path)]


def _entries(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
