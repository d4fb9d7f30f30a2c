"""Checks that the optional packages are there, and fit."""

from __future__ import annotations

import os
from importlib import metadata, util

from bounds.errors import InputError

OLDEST_JAX = (0, 10, 2)
TOO_NEW_JAX = (0, 11)
INSTALL_JAX = "pip install 'kernel-bounds[jax]'"


def misfit(detail: str) -> InputError:
    oldest, too_new = (".".join(map(str, version)) for version in (OLDEST_JAX, TOO_NEW_JAX))
    return InputError(f"this JAX does not fit ({detail}); bounds needs jax >= {oldest}, < {too_new}: {INSTALL_JAX}")


def check_jax_version(version: str) -> None:
    numbers = tuple(int(part) for part in version.split(".")[:3] if part.isdecimal())
    if not OLDEST_JAX <= numbers < TOO_NEW_JAX:
        raise misfit(f"version {version}")


def require_jax(*, load: bool = True) -> None:
    """Raise unless a fitting JAX is installed. With `load`, also import the parts of it that are needed."""
    try:
        check_jax_version(metadata.version("jax"))
    except metadata.PackageNotFoundError:
        raise InputError(f"reading JAX functions and StableHLO needs JAX: {INSTALL_JAX}") from None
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


def require_libtpu() -> None:
    if not has_libtpu():
        raise InputError("llo=True needs libtpu, though no TPU: pip install 'jax[tpu]'")
