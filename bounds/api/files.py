"""The small files beside a dump: assumptions and inputs."""

from __future__ import annotations

from typing import Any

from bounds.errors import InputError
from bounds.ir import Source, read_source


def _read(path: str) -> Source:
    """Read as a dump is, so compressed and re-encoded files work too. An empty file is fine here."""
    try:
        return read_source(path)
    except InputError as error:
        if error.cause == "the file is empty":
            return Source(error.file or path, "")
        if error.cause.startswith("this is "):  # the advice that follows is about dumps
            raise InputError(error.cause.partition(",")[0] + ", not a text file of this kind", error.file) from None
        raise


def read_text(path: str) -> str:
    return _read(path).text


def read_json(path: str) -> Any:
    import json

    source = _read(path)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise InputError(f"{key} is given twice, with different values", source.name)
        return found

    if not source.text:
        raise InputError("the file is empty; the input in which everything is zero is {}", source.name)
    try:
        return json.loads(source.text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise source.error(f"this is not JSON: {error.msg}", error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is nested too deeply, or holds a number that is too long", source.name) from None
