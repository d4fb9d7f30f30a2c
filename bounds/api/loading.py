"""The ways to get a `Kernel`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from bounds.api import reading, setups
from bounds.api.files import real_path
from bounds.api.kernel import Kernel
from bounds.engine.inputs.setup import Setup
from bounds.errors import InputError
from bounds.ir import Source
from bounds.model.chips import choose_chip


def _kernel(candidate: reading.Candidate) -> Kernel:
    return Kernel(candidate.function, candidate.position, candidate.known, candidate.given)


def load_with(path: str, func: str | None, given: Setup, several: bool) -> list[Kernel]:
    """One kernel or `several`, each with the part of what is given whose names it has."""
    candidates = reading.read(path)
    found = reading.select(candidates, func, path) if several else [reading.select_one(candidates, func, path)]
    parts = setups.distributed(given, [(each.function, each.known) for each in found])
    files = (real_path(path),)
    return [
        Kernel(each.function, each.position, each.known, setups.extended(each.given, part), files)
        for each, part in zip(found, parts)
    ]


def load(path: str | os.PathLike[str], func: str | None = None) -> Kernel:
    """The kernel in a file of MLIR text, a saved kernel or a compiler's dump folder. `func` chooses among several."""
    name = os.fspath(path)
    if "\n" in name:
        raise InputError("this is a text, not a path; use bounds.loads")
    return load_with(name, func, Setup(), several=False)[0]


def load_all(path: str | os.PathLike[str]) -> list[Kernel]:
    """Every kernel in a file or a dump folder; every function, if there is no kernel."""
    return load_with(os.fspath(path), None, Setup(), several=True)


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
    from bounds.frontend.installation import TESTED_JAX, jax_version, misfit, require_jax

    require_jax()
    if jax_version() not in TESTED_JAX and (fault := _fault_on_known_kernel()):
        raise misfit(f"on a built-in kernel whose answer is known, {fault}")
    return _traced(fn, args, kwargs, tpu, cores, llo)


def _traced(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], tpu: str, cores: int | None, llo: bool
) -> list[Kernel]:
    from bounds.frontend import extract_kernels

    chip = choose_chip(tpu, cores)
    kernels = []
    for extracted in extract_kernels(fn, args, kwargs, tpu=tpu, cores=cores, llo=llo):
        name = f"<{extracted.name}>"
        found, *others = reading.select(reading.in_extracted(extracted, name), None, name)
        if others:
            raise InputError("this call has two functions for one kind of core, which has no model", name)
        kernels.append(_kernel(found).on(chip.name, extracted.cores or chip.cores))
    return kernels


@functools.cache
def _fault_on_known_kernel() -> str:
    """How the installed JAX's answer differs from the known one; empty if it does not."""
    try:
        from bounds.frontend.known_answer import ANSWER, ARGUMENTS, LIMIT, program

        kernels = _traced(program, ARGUMENTS, {}, "v5e", None, False)
        if len(kernels) != 1:
            return f"it finds {len(kernels)} kernels, not 1"
        traffic = kernels[0].assume(LIMIT).dma()
    except Exception as error:  # an unknown JAX may fail in any way
        return f"it fails with {type(error).__name__}: {error}"
    found = {
        "assumptions": kernels[0].assumptions,
        "DMA sources": {site.source for site in traffic.sites},
        "Python lines": {(place.file, place.line) for site in traffic.sites for place in site.python[:1]},
        "most bytes": traffic.total.max,
    }
    return "; ".join(f"the {key} are {found[key]}, not {ANSWER[key]}" for key in ANSWER if found[key] != ANSWER[key])
