"""Turns Python's paths to kernel arguments, such as `refs[0]['k']`, into names for the assumption language."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection, Mapping
from itertools import count

FREE_NAMES = ("i", "j", "k")  # each means "every index", unless an input has that name
_RESERVED = "grid device_id dim mod cdiv min max abs sum all any range distinct"


class LaterName(str):
    """A name that has replaced others, by which a formula can still be called."""

    former: tuple[str, ...] = ()


def replacing(former: str, name: str) -> LaterName:
    later = LaterName(name)
    later.former = (*getattr(former, "former", ()), former)
    return later


class DumpName(str):
    """A name that the dump prints. Formulas in JSON keep `argN` for it, so that they fit the keys of a witness."""

    __slots__ = ()


def is_name(text: str) -> bool:
    """Whether the language reads the text as a name."""
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def identifiers(paths: Mapping[str, str], taken: Collection[str] = ()) -> dict[str, str]:
    """A distinct identifier for each path that has a letter in it. A name that is taken gets a trailing `_`."""
    wanted = {key: re.sub(r"\W+", "_", path, flags=re.ASCII) for key, path in paths.items()}
    wanted = {key: name if name == paths[key] else name.strip("_") for key, name in wanted.items()}
    names, used = dict[str, str](), {*taken, *FREE_NAMES, *_RESERVED.split()}
    for key in sorted(wanted, key=lambda key: wanted[key] != paths[key]):  # plain parameters choose first
        name = wanted[key]
        if not re.match(r"_*[A-Za-z]", name):
            continue
        while name in used or keyword.iskeyword(name) or re.fullmatch(r"arg\d+(_in)?", name):
            name += "_"
        names[key] = name
        used.add(name)
    return {key: names[key] for key in paths if key in names}


def numbered_identifiers(paths: Mapping[str, str], taken: Collection[str]) -> dict[str, str]:
    """Like `identifiers`, for paths that often repeat: the second `buffer` is `buffer_2`."""
    wanted = {key: name for key, path in paths.items() for name in identifiers({key: path}).values()}
    names, used, spoken_for = dict[str, str](), set(taken), set(wanted.values())
    for key, name in wanted.items():
        numbered = (each for n in count(2) if (each := f"{name}_{n}") not in used and each not in spoken_for)
        names[key] = next(numbered) if name in used else name
        used.add(names[key])
    return names


def python_path(ssa_name: str) -> str:
    """The path behind a name, in which MLIR prints brackets and quotes as hex. Empty if MLIR made the name up."""
    if re.fullmatch(r"%(arg)?\d+(_\d+)?", ssa_name):
        return ""
    return re.sub(r"5B(?:27(.*?)27|(.*?))5D", lambda key: f"[{key[1] or key[2]}]", ssa_name[1:])


def split_dimension(name: str) -> tuple[str, int | None]:
    """`dim(%t, 0)` as the value's name and the axis. Any other name has no axis."""
    found = re.fullmatch(r"dim\(\s*(\S+?)\s*,\s*(\d{1,9})\s*\)", name.strip())
    return (found[1], int(found[2])) if found else (name.strip(), None)
