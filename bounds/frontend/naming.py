"""Chooses the names of a kernel's arguments and scratch, from what its author calls them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from bounds.engine.inputs.signature import entry_functions, functions_of
from bounds.engine.inputs.typed import DELIVERED
from bounds.expr.identifiers import identifiers, numbered_identifiers
from bounds.frontend.calls import Call
from bounds.frontend.extracted import Extracted
from bounds.frontend.parameters import Parameter
from bounds.frontend.ref_names import SCRATCH_MARK
from bounds.ir import Source, parse


def argument_names(keys: Sequence[str], outputs: Sequence[str], call: Call, symbols: Collection[str]) -> dict[str, str]:
    """From `argN` to JAX's name, and from that to a better one. A name that is replaced is still accepted."""
    recorded = identifiers(dict(zip(keys, call.parameters)), symbols) if len(keys) == len(call.parameters) else {}
    paths = _authors_paths(keys, outputs, call) if len(keys) == len(call.written) else {}
    plain = identifiers(paths, symbols)
    better = {key: path for key, path in paths.items() if plain.get(key) != recorded.get(key)}
    # JAX can mix up the parameters that a `pl.kernel` takes by keyword.
    own = {plain.get(key) for key, parameter in zip(keys, call.written) if parameter and not parameter.starred}
    recorded = {key: name for key, name in recorded.items() if key not in better or name not in own}
    chosen = numbered_identifiers(better, [*symbols, *_spellings(recorded.values())])
    return recorded | {recorded.get(key, key): name for key, name in chosen.items()}


def _authors_paths(keys: Sequence[str], outputs: Sequence[str], call: Call) -> dict[str, str]:
    """The kernel's own parameter, or else what the caller passes for it, or else its role."""
    has_own = {key for key, path in zip(keys, call.parameters) if path and "[" not in path}
    paths = {key: origin for key, origin in zip(keys, call.origins) if origin and key not in has_own}
    if all(parameter and parameter.starred for parameter in call.written):
        scratch = [key for key in keys[len(call.origins) :] if key not in outputs]
        paths |= _by_role("out", outputs) | _by_role("scratch", scratch)
    written: Mapping[str, Parameter] = {key: each for key, each in zip(keys, call.written) if each}
    return paths | {key: each.path for key, each in written.items() if not each.starred or key not in paths}


def _by_role(role: str, keys: Sequence[str]) -> dict[str, str]:
    return {key: f"{role}[{at}]" if keys[1:] else role for at, key in enumerate(keys)}


def _spellings(names: Iterable[str]) -> set[str]:
    return {each for name in names for each in (name, name + DELIVERED, name.removesuffix("_ref"))}


def with_scratch_names(kernel: Extracted) -> Extracted:
    """Names the allocations whose locations were marked while the kernel was lowered."""
    marks = dict(re.findall(rf'^(#loc\d*) = loc\("{SCRATCH_MARK}([^"\n]*)"', kernel.text, flags=re.MULTILINE))
    functions = entry_functions(functions_of(parse(Source(kernel.name, kernel.text)))) if marks else []
    if len(functions) != 1:
        return kernel
    (function,), paths = functions, {}
    for op in function.walk():
        alias = re.search(r"#loc\d*", op.location_text) if "alloc" in op.name and op.results else None
        if alias and alias[0] in marks:
            paths[function.name_of(op.results[0])] = marks[alias[0]]
    taken = [*function.symbols, *_spellings(kernel.names.values())]
    return kernel._replace(names=kernel.names | numbered_identifiers(paths, taken))
