"""Writes a file whole, or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from bounds.errors import InputError

_DUMPED = ".txt", ".txt.gz", ".mlir", ".mlir.gz"


def check_destination(path: str, inputs: Iterable[str]) -> None:
    """Raises now what would otherwise come after a long analysis."""
    if (
        path in ("", "-")
        or path.endswith(os.sep)
        or "\0" in path
        or (os.path.exists(path) and not os.path.isfile(path))
    ):
        raise InputError(f"the file to write must be an ordinary file, not {path!r}")
    target = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(target)):
        raise InputError("cannot write it: its folder does not exist", path)
    if os.path.exists(target):
        if any(_holds(each, target) for each in inputs):
            raise InputError("this is an input, and writing would replace it", path)
        if not os.access(target, os.W_OK):
            raise InputError("cannot write it: it is read-only", path)


def _holds(input: str, target: str) -> bool:
    if os.path.isdir(input):  # the compiler's files in a dump folder, but not a page that was written there
        return target.startswith(os.path.realpath(input) + os.sep) and target.endswith(_DUMPED)
    return os.path.exists(input) and os.path.samefile(input, target)


def save(destination: str | os.PathLike[str], text: str, inputs: Iterable[str]) -> None:
    """Through a link to the file behind it, whose permissions stay."""
    if not isinstance(destination, str | os.PathLike):
        raise InputError(f"the file to write is named by a path, not by {destination!r:.40}")
    check_destination(path := os.fspath(destination), inputs)
    target = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), f".bounds-{os.urandom(8).hex()}.tmp")
    try:
        with open(partial, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", path) from None
    finally:
        with suppress(OSError):
            os.unlink(partial)
