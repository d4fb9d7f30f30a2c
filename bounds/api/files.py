"""The small files beside a dump: assumptions and inputs. They are read as a dump is, in any encoding."""

from __future__ import annotations

import os
from typing import Any

from bounds.errors import InputError
from bounds.ir import Source, read_source
from bounds.model.program import Assumption


def real_path(path: str) -> str:
    """Names the file that was read, whatever the working folder is later."""
    return os.path.realpath("/dev/stdin" if path == "-" else path)


def assumptions_in_file(path: str) -> tuple[Assumption, ...]:
    from bounds.expr.source import assumption_lines

    lines = assumption_lines(read_source(path, is_dump=False).text)
    return tuple(Assumption(text, (path, line)) for line, text in lines)


def read_json(path: str) -> Any:
    source = read_source(path, is_dump=False)
    if not source.text.strip():
        raise InputError("the file is empty; the input in which everything is zero is {}", source.name)
    return json_in(source)


def json_in(source: Source) -> Any:
    import json

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) != value:
                raise InputError(f"{key} is given twice, with different values", source.name)
        return found

    try:
        return json.loads(source.text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise source.error(f"this is not JSON: {error.msg}", error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is nested too deeply, or holds a number that is too long", source.name) from None
