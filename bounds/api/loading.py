"""The ways to get a `Kernel`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from bounds.api import reading
from bounds.api.kernel import Kernel
from bounds.engine.setup import Setup
from bounds.errors import InputError
from bounds.ir import Source


def _kernel(candidate: reading.Candidate) -> Kernel:
    return Kernel(candidate.function, candidate.position, candidate.known, Setup())


def load(path: str | os.PathLike[str], func: str | None = None) -> Kernel:
    """The kernel in a file of MLIR text, or in a compiler's dump folder. `func` chooses if there are several."""
    name = os.fspath(path)
    if "\n" in name:
        raise InputError("this is a text, not a path; use bounds.loads")
    return _kernel(reading.select_one(reading.read(name), func, name))


def load_all(path: str | os.PathLike[str]) -> list[Kernel]:
    """Every kernel in a file or a dump folder; every function, if there is no kernel."""
    name = os.fspath(path)
    return [_kernel(candidate) for candidate in reading.select(reading.read(name), None, name)]


def loads(text: str, func: str | None = None) -> Kernel:
    """The kernel in MLIR text. `func` chooses if there are several."""
    if not isinstance(text, str):
        raise InputError(f"bounds.loads takes a string, not {type(text).__name__}")
    source = Source("<string>", text)
    return _kernel(reading.select_one(reading.in_source(source), func, source.name))


def from_jax(
    fn: Callable[..., Any], /, *args: Any, tpu: str = "v5e", cores: int | None = None, llo: bool = False, **kwargs: Any
) -> list[Kernel]:
    """The Pallas kernels of `fn(*args, **kwargs)`, one for each call, with their names, shapes and Python lines.

    Nothing runs, and no TPU is needed. `llo` compiles on to physical bytes, which needs libtpu.
    """
    from bounds.frontend import extract_kernels
    from bounds.model.chips import choose_chip

    chip = choose_chip(tpu, cores)
    kernels = []
    for extracted in extract_kernels(fn, args, kwargs, tpu=tpu, cores=cores, llo=llo):
        name = f"<{extracted.name}>"
        found = reading.select_one(reading.in_extracted(extracted, name), None, name)
        kernels.append(_kernel(found).on(chip.name, chip.cores))
    return kernels
