"""From a path or a text to the functions in it, with what its surroundings say about each."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function, entry_functions, functions_of
from bounds.errors import InputError, suggestion
from bounds.ir import Source, dump_folder_kernels, parse, read_source
from bounds.model.cores import MOST_CHIPS
from bounds.model.program import Assumption

if TYPE_CHECKING:
    from bounds.frontend import Extracted

_PASS_BANNER = "// IR Dump "
_SAVED_MARK = r'"format"\s*:\s*"bounds kernel"'
_MOST_LISTED = 40
_NEWEST_DUMP, _NEWEST_LOWERED = 20, 23  # Mosaic versions that were tried: as libtpu dumps it, and as JAX lowers it


class Candidate(NamedTuple):
    """A function that the user may mean."""

    function: Function
    position: int  # among the functions of its text
    known: Setup  # what the front end found out
    is_entry: bool  # not an index map, nor an earlier copy
    given: Setup = Setup()  # what the user had stated of a saved kernel

    def noted(self, *notes: str) -> Candidate:
        return self._replace(known=self.known._replace(notes=(*self.known.notes, *notes)))


def read(path: str) -> list[Candidate]:
    """Every function of a file, of standard input, or of a dump folder's final files."""
    if path == "-" or not os.path.isdir(path):
        return in_source(read_source(path))
    found = [
        each._replace(known=each.known._replace(original=read_source(original)))
        if original and each.function.counts_granules
        else each
        for final, original in dump_folder_kernels(path)
        for each in in_source(read_source(final))
    ]
    return [_with_backend_facts(each, path) if each.function.is_kernel else each for each in found]


def in_source(source: Source, known: Setup | None = None) -> list[Candidate]:
    if known is None and _is_saved_kernel(source.text):
        from bounds.api.saved_kernel import session_in

        saved = session_in(source)
        return [Candidate(saved.function, saved.position, saved.known, True, saved.given)]
    if known is None and "tpu_custom_call" in source.text:
        from bounds.frontend import is_stablehlo, kernels_in_stablehlo

        if is_stablehlo(source.text):
            kernels = kernels_in_stablehlo(source.text, source.name)
            return [found for kernel in kernels for found in in_extracted(kernel, f"{source.name}[{kernel.name}]")]
    if "loc(callsite(" in source.text:
        from bounds.frontend.locations import without_stale_lines

        source = Source(source.name, without_stale_lines(source.text))
    functions = functions_of(parse(source))
    if not functions:
        raise InputError("found no function with a body in this text", source.name)
    entries = set(entry_functions(functions))
    found = [Candidate(each, at, known or Setup(), each in entries) for at, each in enumerate(functions)]
    found = [_with_version_note(each, lowered=known is not None) for each in found]
    return _latest_copies(found) if _PASS_BANNER in source.text else found


def _is_saved_kernel(text: str) -> bool:
    """Either mark will do, so that a damaged file is not searched for MLIR."""
    is_marked = '"bounds kernel"' in text and re.search(_SAVED_MARK, text)
    return bool(is_marked or (text[:100].lstrip().startswith("{") and '"lines": [' in text and '"known": {' in text))


def _with_version_note(candidate: Candidate, lowered: bool) -> Candidate:
    version = candidate.function.version
    if version <= (newest := _NEWEST_LOWERED if lowered and not candidate.function.physical else _NEWEST_DUMP):
        return candidate
    cause = f"this is from a newer compiler than bounds knows (Mosaic version {version}, not {newest})"
    return candidate.noted(f"{cause}; its ops are taken to mean what they did")


def in_extracted(kernel: Extracted, name: str) -> list[Candidate]:
    chips = prod(size for _, size in kernel.mesh)
    too_many = (
        f"a mesh of {chips} chips is not followed, as the limit is {MOST_CHIPS}; lower the kernel for a smaller one"
    )
    known = Setup(
        assumptions=tuple(Assumption(text, derived=True) for text in kernel.assumptions),
        names=tuple(kernel.names.items()),
        shapes=tuple(kernel.shapes.items()),
        outputs=kernel.outputs,
        outputs_known=True,
        aliases=kernel.aliases,
        notes=(*kernel.notes, *[too_many] * (chips > MOST_CHIPS)),
        cores=kernel.cores,
        unsigned=kernel.unsigned,
        computed=kernel.computed,
        sparse_core_tiles=kernel.sparse_core_tiles,
        vmem_limit=kernel.vmem_limit,
        caller=kernel.caller,
        devices=chips if kernel.mesh and chips <= MOST_CHIPS else None,
        mesh=kernel.mesh,
        varying=kernel.varying,
        skips_barrier=kernel.skips_barrier,
    )
    return in_source(Source(name, kernel.text), known)


def _latest_copies(candidates: list[Candidate]) -> list[Candidate]:
    """A log of compiler passes prints each function many times. The last copy is the result."""
    copies: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        copies.setdefault(candidate.function.name, []).append(candidate)
    found = []
    for candidate in candidates:
        name, line = candidate.function.name, candidate.function.op.line
        if candidate is not copies[name][-1]:
            candidate = candidate._replace(is_entry=False)
        elif len(copies[name]) > 1:
            note = f"@{name} is printed {len(copies[name])} times; this is the last, on line {line}"
            note += f" (--func '{name}#1' is the first)"
            candidate = candidate.noted(note)
        found.append(candidate)
    return found


def _with_backend_facts(candidate: Candidate, folder: str) -> Candidate:
    from bounds.frontend import backend_facts

    function = candidate.function
    try:
        facts = backend_facts(folder, function.name, len(function.grid), function.grid.count(None))
    except InputError as error:
        if function.version <= _NEWEST_DUMP and {"tpu.main", "xir.main"}.isdisjoint(function.op.attributes):
            raise
        # No text of a newer back end has been seen, so it is more likely changed than damaged.
        note = f"the back end's text is not used: {error}"
        return candidate.noted(note)
    if facts is None:
        return candidate
    known = candidate.known._replace(
        outputs=facts.outputs, shapes=tuple(facts.shapes.items()), aliases=facts.aliases, cores=facts.cores
    )
    return candidate._replace(known=known).noted(*facts.notes)


def select(candidates: Sequence[Candidate], func: str | None, path: str) -> list[Candidate]:
    """The functions that `func` names, as NAME or as NAME#2 for the second of that name; by default the entries."""
    if func is None:
        return [each for each in candidates if each.is_entry]
    wanted = func.removeprefix("@")
    named = [each for each in candidates if each.function.name == wanted]
    found = [each for each in named if each.is_entry] or named
    found = found or [each for label, each in _labels(candidates, numbered=True) if label == wanted]
    if not found:
        near = suggestion(wanted, [label for label, _ in _labels(candidates)])
        listed = _listing(candidates, select(candidates, None, path))
        raise InputError(f"there is no function @{wanted}{near or '.'} The choices are:{listed}", path)
    return found


def select_one(candidates: Sequence[Candidate], func: str | None, path: str) -> Candidate:
    found = select(candidates, func, path)
    if len(found) > 1:
        what = "kernels" if found[0].function.is_kernel else "functions"
        raise InputError(f"there are {len(found)} {what}; choose one with --func:{_listing(candidates, found)}", path)
    return found[0]


def _labels(candidates: Sequence[Candidate], numbered: bool = False) -> list[tuple[str, Candidate]]:
    counts: dict[str, int] = {}
    numbers = []
    for each in candidates:
        counts[each.function.name] = counts.get(each.function.name, 0) + 1
        numbers.append(counts[each.function.name])
    return [
        (each.function.name + (f"#{number}" if numbered or counts[each.function.name] > 1 else ""), each)
        for number, each in zip(numbers, candidates)
    ]


def _listing(candidates: Sequence[Candidate], shown: Sequence[Candidate]) -> str:
    first = {each.function for each in shown[:_MOST_LISTED]}
    lines = [
        f"\n  {label}  ({os.path.basename(each.function.module.source.name)}:{each.function.op.line})"
        for label, each in _labels(candidates)
        if each.function in first
    ]
    return "".join(lines) + (f"\n  and {len(shown) - len(first)} more" if len(shown) > len(first) else "")
