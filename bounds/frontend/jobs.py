"""The work that is done in a child process."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import topologies
from jax.extend.mlir import ir

from bounds.errors import InputError
from bounds.frontend.custom_call import configuration, first_diagnostic, kernel_calls, read_call
from bounds.frontend.extracted import Extracted
from bounds.frontend.jax_internals import as_function, parse
from bounds.frontend.locations import with_checked_lines
from bounds.ir import dump_folder_files, read_source
from bounds.model.chips import CHIPS, Chip


def read_stablehlo(text: str) -> Iterator[Extracted | None]:
    """None once the text is parsed, then each kernel."""
    try:
        module = parse(text)
    except ir.MLIRError as error:
        place = re.search(r'"-":(\d+):(\d+)', str(error))
        line, column = (int(place[1]), int(place[2])) if place else (None, None)
        raise InputError(f"not valid StableHLO: {first_diagnostic(error)}", None, line, column) from None
    yield None
    for call in kernel_calls(module):
        yield with_checked_lines(read_call(call)[0])


def compile_to_llo(modules: list[str], chip: Chip, dumps: str) -> Iterator[str]:
    """The LLO of the one kernel in each StableHLO module. libtpu has been told to write to `dumps`."""
    mode = {} if chip.cores == CHIPS[chip.name].cores else {"chip_config_name": chip.other_mode}
    try:
        devices = topologies.get_topology_desc(chip.topology, "tpu", **mode).devices
    except RuntimeError as error:
        raise InputError(f"libtpu did not start (it allows one process at a time): {first_diagnostic(error)}") from None
    whole = jax.sharding.PartitionSpec()
    for text in modules:
        module = parse(text)
        call = kernel_calls(module)[0]
        function, avals = as_function(call)
        communicates = configuration(call).get("has_communication")
        mesh = jax.sharding.Mesh(np.array(devices if communicates else devices[:1]), ("device",))
        sharding = jax.sharding.NamedSharding(mesh, whole)
        arguments = [jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=sharding) for aval in avals]
        if communicates:
            function = jax.shard_map(function, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
        try:
            jax.jit(function, out_shardings=sharding, keep_unused=True).lower(*arguments).compile()
        except RuntimeError as error:
            raise InputError(f"libtpu did not compile it for {chip.name}: {first_diagnostic(error)}") from None
        yield take_llo(dumps)


def take_llo(dumps: str) -> str:
    """The final LLO of the kernel that was compiled last. Empties the folder for the next."""
    try:
        final = dump_folder_files(dumps)[-1]
    except InputError:
        raise InputError("libtpu wrote no dump of it under a name that bounds knows") from None
    if "-post-finalize-llo." not in os.path.basename(final):
        raise InputError("libtpu wrote no LLO for it; only TensorCore kernels have any")
    text = read_source(final).text
    for name in os.listdir(dumps):
        os.remove(os.path.join(dumps, name))
    return text
