"""Rewrites the dumps in this folder from the kernels beside them. Needs libtpu for the LLO, but no TPU."""

import os
from pathlib import Path

import double_buffer
import paged_copy

from bounds.frontend import extract_kernels

HERE = Path(__file__).absolute().parent
DUMPS = {
    "paged_copy.mosaic.mlir": (paged_copy.paged_copy, paged_copy.ARGS),
    "paged_copy.llo.mlir": (paged_copy.paged_copy, paged_copy.ARGS),
    "double_buffer_racy.mosaic.mlir": (double_buffer.racy, double_buffer.ARGS),
    "double_buffer_fixed.mosaic.mlir": (double_buffer.fixed, double_buffer.ARGS),
}


def dump(name):
    (kernel,) = extract_kernels(*DUMPS[name], {}, llo=".llo." in name)
    return kernel.text.replace(f"{HERE}{os.sep}", "").rstrip() + "\n"


if __name__ == "__main__":
    for name in DUMPS:
        (HERE / name).write_text(dump(name))
