"""From a JAX function, StableHLO or the back end's text to a kernel's text and facts. JAX is imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bounds.frontend.backend import backend_facts
from bounds.frontend.extracted import BackendFacts, Extracted
from bounds.frontend.stablehlo import is_stablehlo, kernels_in_stablehlo
from bounds.model.chips import choose_chip

__all__ = ["BackendFacts", "Extracted", "backend_facts", "extract_kernels", "is_stablehlo", "kernels_in_stablehlo"]


def extract_kernels(
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    tpu: str = "v5e",
    cores: int | None = None,
    llo: bool = False,
) -> list[Extracted]:
    """The Pallas kernels of `fn(*args, **kwargs)`, one for each call, in program order.

    An argument with a shape and a dtype stands for any such array. All others are passed as they are.
    """
    from bounds.frontend.installation import require_jax, require_libtpu

    chip = choose_chip(tpu, cores)
    require_jax()
    if llo:
        require_libtpu(chip)
    from bounds.frontend.function import kernels_of_function

    return kernels_of_function(fn, args, kwargs, chip, llo)
