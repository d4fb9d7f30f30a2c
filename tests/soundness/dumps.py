"""Checks on compiled kernels: python tests/soundness/dumps.py FOLDER... --mutants 20

Each folder holds `mosaic.mlir`, `llo.mlir`, and in `answers.json` the chip and the assumptions.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import bounds
from bounds.analysis.hazards import KINDS
from bounds.analysis.safety import check as safety
from bounds.errors import InputError
from bounds.solve.budget import Budget
from bounds.solve.limits import SECOND

DUMPS = ("mosaic.mlir", "llo.mlir")
_SWAPS = [
    ("addi", "subi"), ("minsi", "maxsi"), ("slt", "sle"), ("sgt", "sge"), ("cmpi eq", "cmpi ne"),
    ("sadd.s32", "ssub.s32"), ("smin", "smax"), ("seq.s32", "sne.s32"),
]  # fmt: skip
_INTEGER = r"(?<=constant )-?\d+(?= : i32)|(?<=value = )-?\d+(?= : i32)"
_WAIT = r'(?m)^ *(tpu\.wait_dma2|"llo\.dma_done").*$'


def load(folder, text):
    facts = json.loads((folder / "answers.json").read_text())
    return bounds.loads(text).on(facts["tpu"]).assume(*facts["assume"])


def legal_inputs(kernel, count, seed):
    subject = kernel._session.subject
    subject.validate(Budget())
    search = subject.legal.search(safety._Checker(subject, Budget()).replayer.statements, lambda *_: 0)
    search.random.seed(seed)
    for table in [table for table in search.tables if table.name.startswith("%")]:  # these differ between dumps
        search.tables.remove(table)
    return [subject.witness(values) for values in search.variety(count, Budget())]


def _small(data):
    """Most of a table without assumptions is huge values, and all that they show is one fault."""
    return [_small(part) for part in data] if isinstance(data, list) else data % 41 - 4 if abs(data) > 1 << 20 else data


def runs(kernel, inputs):
    """What the kernel does on each input, or None where that is not legal or takes too long."""
    for given in inputs:
        try:
            yield kernel.run(given)
        except InputError:
            yield None


def compare_dumps(folder, count, seed=0):
    """Gives the bytes that the two dumps move on some inputs. They must find the same faults."""
    kernels = [load(folder, (folder / name).read_text()) for name in DUMPS]
    inputs = [
        {k: _small(v) for k, v in given.items() if k[0] != "%"} for given in legal_inputs(kernels[0], count, seed)
    ]
    pairs = []
    for given, logical, physical in zip(inputs, *[runs(kernel, inputs) for kernel in kernels]):
        assert (logical is None) == (physical is None), f"{folder.name}: only one dump takes {given}"
        if logical is not None:
            first, second = ({finding.kind for finding in run.findings} for run in (logical, physical))
            # An access can leave its array, and stay within the tile padding that only LLO shows.
            assert first == second or "in_bounds" in first, f"{folder.name}: {first} or {second} on {given}"
            pairs.append([(run.explicit_bytes, run.pipeline_bytes) for run in (logical, physical)])
    return pairs


def mutations(text):
    """Each is where to cut and what to put there: a constant off by one, another op, or no wait."""
    found = [(m.span(), str(int(m[0]) + change)) for m in re.finditer(_INTEGER, text) for change in (1, -1)]
    for old, new in (*_SWAPS, *[swap[::-1] for swap in _SWAPS]):
        found += [(m.span(), new) for m in re.finditer(rf"\b{re.escape(old)}\b", text)]
    return found + 4 * [(m.span(), "") for m in re.finditer(_WAIT, text)]


def check_mutant(folder, dump, seed, effort):
    """What became of one mutant. The prover sees no run, so a fault that is easy to find cannot cover for it."""
    text = (folder / dump).read_text()
    (start, end), new = random.Random(f"{folder.name} {dump} {seed}").choice(mutations(text))
    what = f"{folder.name}/{dump}:{text.count(chr(10), 0, start) + 1}: {text[start:end].strip()[:20]!r} to {new!r}"
    kernel = load(folder, text[:start] + new + text[end:])
    checker = safety._Checker(kernel._session.subject, Budget())
    checker.explore(Budget(SECOND // 20), KINDS)
    if not checker.faulty:
        return "no fault seen"
    with (
        mock.patch.object(safety._Checker, "replay", return_value=False),
        mock.patch.object(safety._Checker, "explore"),
    ):
        answer = kernel.check(effort=effort)
    for kind in checker.faulty:
        assert not getattr(answer, kind).proved, f"{what}: {kind} is proved, but a run shows the fault"
    return "faulty, and not proved"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--mutants", type=int, default=5, help="of each dump")
    parser.add_argument("--inputs", type=int, default=10)
    parser.add_argument("--effort", type=float, default=0.02)
    options, tally = parser.parse_args(), Counter()
    for folder in options.folders:
        try:
            pairs = compare_dumps(folder, options.inputs)
            tally["inputs"] += len(pairs)
            if unequal := [pair for pair in pairs if pair[0] != pair[1]]:
                print(f"{folder.name}: logical and physical bytes differ, as in {unequal[-1]}", flush=True)
            for dump, seed in ((dump, seed) for dump in DUMPS for seed in range(options.mutants)):
                tally[check_mutant(folder, dump, seed, options.effort)] += 1
        except AssertionError as error:
            tally["failures"] += 1
            print("FAILED", str(error)[:400], flush=True)
    print(dict(tally))
    return bool(tally["failures"])


if __name__ == "__main__":
    sys.exit(main())
