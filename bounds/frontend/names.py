"""Turns JAX's paths to kernel arguments, such as `refs[0]['k']`, into names for the assumption language."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping

_RESERVED = ("grid", "dim", "mod", "cdiv", "min", "max", "abs", "sum", "all", "any", "range", "distinct", "i", "j", "k")


def identifiers(paths: Mapping[str, str]) -> dict[str, str]:
    """A distinct identifier for each path that has a letter in it. A name that is taken gets a trailing `_`."""
    wanted = {key: re.sub(r"\W+", "_", path, flags=re.ASCII) for key, path in paths.items()}
    wanted = {key: name if name == paths[key] else name.strip("_") for key, name in wanted.items()}
    names: dict[str, str] = {}
    for key in sorted(wanted, key=lambda key: wanted[key] != paths[key]):  # plain parameters choose first
        name = wanted[key]
        if not re.match(r"_*[A-Za-z]", name):
            continue
        while name in names.values() or name in _RESERVED or keyword.iskeyword(name) or re.fullmatch(r"arg\d+", name):
            name += "_"
        names[key] = name
    return {key: names[key] for key in paths if key in names}
