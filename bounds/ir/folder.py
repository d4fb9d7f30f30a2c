"""Choosing the files to read in a folder that the TPU compiler dumped its passes to."""

from __future__ import annotations

import os

from bounds.errors import InputError
from bounds.ir.text import pattern

# The stamp is the time at which a kernel's compilation began; the pass number follows it.
_DUMP_NAME = (
    r"(?P<stamp>\d++)-(?:\d++-)?mosaic-dump-(?P<kernel>.*)-(?P<stage>post-finalize-llo|original)\.(?:txt|mlir)(?:\.gz)?"
)


def dump_folder_files(path: str) -> list[str]:
    """For each kernel, in compile order, its final LLO or failing that its original. Looks one level down too."""
    try:
        files = _entries(path)
        files += [file for folder in files if os.path.isdir(folder) for file in _entries(folder)]
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror or error}", error.filename or path) from None
    best: dict[tuple[int, str], str] = {}
    for file in files:
        if match := pattern(_DUMP_NAME).fullmatch(os.path.basename(file)):
            kernel = int(match["stamp"]), match["kernel"]
            if kernel not in best or match["stage"] != "original":
                best[kernel] = file
    if not best:
        raise InputError(
            "this folder has no *-mosaic-dump-*-post-finalize-llo.txt or *-mosaic-dump-*-original.txt; "
            "name an MLIR file, or a folder written with LIBTPU_INIT_ARGS=--xla_mosaic_dump_to=FOLDER",
            path,
        )
    return [best[kernel] for kernel in sorted(best)]


def _entries(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
