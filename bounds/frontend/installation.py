"""Checks that the optional packages are there, and fit."""

from __future__ import annotations

import os
import re
from importlib import metadata, util

from bounds.errors import InputError
from bounds.model.chips import CHIPS, Chip

OLDEST_JAX = (0, 10, 2)
TESTED_JAX = ("0.10.2", "0.11.2", "0.12.1", "0.12.2")
INSTALL_JAX = "pip install 'kernel-bounds[jax]'"


def jax_version() -> str:
    try:
        return metadata.version("jax")
    except metadata.PackageNotFoundError:
        raise InputError(f"reading JAX functions and StableHLO needs JAX: {INSTALL_JAX}") from None


def misfit(cause: str) -> InputError:
    return InputError(f"jax {jax_version()} does not fit: {cause}. bounds is tested with jax {', '.join(TESTED_JAX)}")


def require_jax(*, load: bool = True) -> None:
    """Raise unless a fitting JAX is installed. With `load`, also import the parts of it that are needed."""
    if tuple(map(int, re.findall(r"\d+", jax_version())[:3])) < OLDEST_JAX:
        raise misfit("it is too old")
    if not load:
        return
    was_set = "TPU_SKIP_MDS_QUERY" in os.environ
    os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")  # or libtpu asks a cloud metadata server
    try:
        from bounds.frontend import jax_internals
    except (ImportError, AttributeError, RuntimeError) as error:
        raise misfit(str(error)) from error
    if not was_set and jax_internals.machine_has_tpu():
        del os.environ["TPU_SKIP_MDS_QUERY"]  # the user's own program may need the server to find its chips


def has_libtpu() -> bool:
    return "TPU_LIBRARY_PATH" in os.environ or util.find_spec("libtpu") is not None


def require_libtpu(chip: Chip) -> None:
    if chip.topology is None:
        tried = ", ".join(name for name, each in CHIPS.items() if each.topology)
        raise InputError(f"llo=True compiles for {tried}, and not for {chip.name}; leave it out for logical bytes")
    if not has_libtpu():
        raise InputError("llo=True needs libtpu, though no TPU: pip install 'jax[tpu]'")
