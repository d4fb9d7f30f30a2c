"""Mutants of proved kernels: a wait is dropped, a slot swapped, or a prefetch shifted. No faulty one may be proved.

python tests/soundness/flight_mutants.py FIRST_SEED COUNT [DUMP_FOLDER ...]

The search for faults is switched off, and invariants are learned from clean runs alone, so only the proofs stand
between a faulty mutant and "proved". A folder is laid out as in tests/kernels.
"""

import json
import random
import re
import sys
from collections import Counter
from functools import cache, partial
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from soundness.batch_mutants import mutated  # noqa: E402

import bounds  # noqa: E402
from bounds.analysis.hazards import KINDS, Hazards  # noqa: E402
from bounds.analysis.safety import check  # noqa: E402
from bounds.analysis.safety.replay import Replayer  # noqa: E402
from bounds.engine.execution.examples import some_examples  # noqa: E402
from bounds.engine.inputs.signature import functions_of  # noqa: E402
from bounds.ir import Source, parse  # noqa: E402
from bounds.solve.budget import Budget  # noqa: E402

SLICE = re.compile(r"memref_slice (%\w+)\[(%\w+)")


def drop_a_wait(lines, rng):
    lines[rng.choice([at for at, line in enumerate(lines) if re.search(r"tpu\.wait_dma|llo\.dma_done", line)])] = ""


def swap_a_slot(lines, rng):
    """A slice takes the first subscript of an earlier one of the same buffer."""
    slices = [(at, *found.groups()) for at, line in enumerate(lines) if (found := SLICE.search(line))]
    pairs = [(at, own, it[2]) for at, base, own in slices for it in slices if it[0] < at and it[1] == base]
    for at, own, other in rng.sample(pairs, min(len(pairs), 1)):
        lines[at] = lines[at].replace(f"[{own}", f"[{other}", 1)


def shift_a_prefetch(lines, rng):
    """A small constant is off by one, or a sum or a comparison goes the other way."""
    at = rng.choice([at for at, it in enumerate(lines) if re.search(r"constant \d : i32|addi|cmpi", it)])
    lines[at] = mutated(lines[at], rng)


def from_folder(folder):
    answers = json.loads((folder / "answers.json").read_text())
    kernel = bounds.load(folder / "mosaic.mlir").on(answers["tpu"], answers.get("cores", 1))
    return kernel.assume(*answers["assume"]).output(*[name.lstrip("%") for name in answers.get("outputs", [])])


def with_text(kernel, text):
    session = kernel._session
    function = functions_of(parse(Source("mutant", text)))[session.position]
    return bounds.Kernel(function, session.position, session.known, session.given)


def outcome(kernel, mutate, seed, effort=0.3):
    """It is caught if a run shows a fault. Raises AssertionError if that verdict is proved."""
    lines = kernel.text.splitlines()
    mutate(lines, random.Random(seed))
    try:
        mutant = with_text(kernel, "\n".join(lines))
        subject = mutant._session.subject
        replayer = Replayer(Hazards(subject))
    except bounds.InputError:  # such as a value that is used outside its region
        return "invalid"
    inputs = some_examples(subject.legal, replayer.statements, Budget().part(1 / 30))
    runs = {values: replayer.faults(values, Budget(), 300_000) for values in inputs[:30]}
    faulty = {seen.verdict for found in runs.values() for seen in found or ()}
    if not faulty:
        return "clean"
    with (
        mock.patch.object(check._Checker, "_real", return_value=[]),
        mock.patch.object(check, "some_examples", return_value=[it for it, found in runs.items() if found == []]),
    ):
        safety = mutant.check(effort=effort)
    for kind in faulty & set(KINDS):
        assert not getattr(safety, kind).proved, (kind, mutate.__name__, seed)
    return "caught"


MUTATIONS = drop_a_wait, swap_a_slot, shift_a_prefetch

if __name__ == "__main__":
    from frontend.pipelined import KERNELS

    first, count = map(int, sys.argv[1:3])
    builders = [cache(it) for it in [partial(from_folder, Path(name)) for name in sys.argv[3:]] or KERNELS.values()]
    seeds = range(first, first + count)
    seen = Counter(outcome(random.Random(seed).choice(builders)(), MUTATIONS[seed % 3], seed, 1) for seed in seeds)
    print("No faulty mutant was proved:", dict(seen))
