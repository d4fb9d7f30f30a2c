"""Standard output and standard error."""

from __future__ import annotations

import os
import sys
import time
from typing import TextIO

from bounds.report.lines import Line, printable, render

QUIET_SECONDS = 0.5  # progress is for long work
REDRAW_SECONDS = 0.05


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO | None) -> bool:
    return _is_terminal(stream) and not os.environ.get("NO_COLOR")


def write(stream: TextIO | None, text: str) -> None:
    """Raises OSError if the text is lost. A reader that has left, such as `head`, wanted no more of it."""
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()
    except BrokenPipeError:
        return


def complain(label: str, message: str) -> None:
    first, *rest = message.split("\n")
    lines: list[Line] = [["bounds: ", (f"{label}: ", "bad" if label == "error" else "open"), first], *rest]
    try:
        write(sys.stderr, render(lines, wants_colour(sys.stderr)) + "\n")
    except OSError:
        return  # there is nowhere left to say so


class Progress:
    """One line on standard error that says what is going on, if a person is looking."""

    def __init__(self, started: float) -> None:
        self.started = self.shown_at = started
        self.enabled = _is_terminal(sys.stderr)
        self.visible = False

    def __call__(self, activity: str) -> None:
        now = time.monotonic()
        if self.enabled and now - self.started > QUIET_SECONDS and now - self.shown_at > REDRAW_SECONDS:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            write(sys.stderr, "\r\x1b[K" + printable(f"{now - self.started:.0f} s  {activity}")[: width - 1])
            self.shown_at, self.visible = now, True

    def clear(self) -> None:
        if self.visible:
            write(sys.stderr, "\r\x1b[K")
            self.visible = False
