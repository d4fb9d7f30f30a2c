"""The `bounds` command."""

from __future__ import annotations

import gc
import os
import sys
import time


def main() -> None:
    """Runs the command in `sys.argv`, and ends the process."""
    gc.disable()  # terms and ops live to the end, and looking for garbage among them only costs time
    started = time.monotonic() - time.process_time()
    try:
        from bounds.cli.driver import run

        status = run(sys.argv[1:], started)
    except KeyboardInterrupt:
        status = 130
    os._exit(status)  # all output is flushed, and freeing a large kernel object by object takes seconds
