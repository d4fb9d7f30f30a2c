"""Writes a file whole, or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from bounds.errors import InputError


def check_destination(path: str, inputs: Iterable[str]) -> None:
    """Raises now what would otherwise come after a long analysis."""
    target = os.path.realpath(path)
    if path in ("", "-") or path.endswith(os.sep) or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError(f"-o takes the name of an ordinary file, not {path!r}")
    if not os.path.isdir(os.path.dirname(target)):
        raise InputError("cannot write it: its folder does not exist", path)
    if os.path.exists(target):
        if any(os.path.exists(each) and os.path.samefile(each, target) for each in inputs):
            raise InputError("this is an input, and the report would replace it", path)
        if not os.access(target, os.W_OK):
            raise InputError("cannot write it: it is read-only", path)


def save(path: str, text: str) -> None:
    """Through a link to the file behind it, whose permissions stay."""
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
