"""StableHLO text that holds kernels as `tpu_custom_call` bodies."""

from __future__ import annotations

import re

from bounds.errors import InputError
from bounds.frontend.extracted import Extracted

_CALL = r'stablehlo\.custom_call(?: +@tpu_custom_call\b|"[^\n]*call_target_name = "tpu_custom_call")'


def is_stablehlo(text: str) -> bool:
    """Whether `text` is StableHLO that calls a TPU kernel."""
    return "tpu_custom_call" in text and bool(_call_lines(text))


def _call_lines(text: str) -> list[int]:
    return [
        number
        for number, line in enumerate(text.split("\n"), 1)
        if "tpu_custom_call" in line and not line.lstrip().startswith("//") and re.search(_CALL, line)
    ]


def kernels_in_stablehlo(text: str, source_name: str) -> list[Extracted]:
    """One kernel for each `tpu_custom_call`. A child process reads them: damaged bytecode can crash MLIR."""
    from bounds.frontend.child import run_child
    from bounds.frontend.installation import require_jax

    require_jax(load=False)
    kernels: list[Extracted] = []
    parsed = False
    try:
        for result in run_child("read_stablehlo", text):
            if parsed:
                kernels.append(result)
            parsed = True
    except InputError as error:
        lines = _call_lines(text)
        line = lines[len(kernels)] if parsed and len(kernels) < len(lines) else error.line
        raise InputError(error.cause, source_name, line, error.column) from None
    if not kernels:
        raise InputError("this StableHLO holds no tpu_custom_call; lower the function for a TPU", source_name)
    return kernels
