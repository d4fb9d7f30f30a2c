"""Mutants of kernels over batches, bounded by one method at a time, against the runs of all their inputs.

python tests/soundness/batch_mutants.py FIRST_SEED COUNT
"""

import random
import re
import sys
from itertools import accumulate, product
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from analysis.batches import grouped_tiles, windowed_attention  # noqa: E402

import bounds  # noqa: E402
from bounds.engine import methods  # noqa: E402
from bounds.engine.execution.interpreter import Interpreter  # noqa: E402
from bounds.engine.lowering.slicing import sliced  # noqa: E402
from bounds.model.program import Copy, Probe  # noqa: E402
from bounds.solve.budget import Budget  # noqa: E402

SWAPS = {"addi": "subi", "subi": "addi", "minsi": "maxsi", "maxsi": "minsi", "slt": "sle", "sgt": "sge", "eq": "sge"}
PROOFS = "tabulating rows", "unrolling for each count", "looking for a potential", "charging each trip its most"


def batches(rng):
    facts = (
        "0 <= n[0] <= 3",
        "cu[0] == 0",
        "cu[n[0]] <= 6",
        "all(0 < cu[s + 1] - cu[s] <= kv[s] <= 5 for s in range(n[0]))",
    )
    inputs = []
    for n in range(4):
        for queries, keys in product(product(range(1, 6), repeat=n), repeat=2):
            if sum(queries) <= 6 and all(map(int.__le__, queries, keys)):
                dead = [rng.choice((0, 7, -3, 40)) for _ in range(3 - n)]
                inputs.append({"n": [n], "cu": [0, *accumulate(queries), *dead], "kv": [*keys, *dead]})
    return windowed_attention(3, 2, rng.choice((2, 3)), rng.choice((1, 2)))[0], facts, 0, inputs


def groups(rng):
    inputs = [{"sizes": sizes} for sizes in product(range(11), repeat=3) if sum(sizes) <= 10]
    return (
        grouped_tiles(3, 4, 2, rng.choice((5, 6)), rng.choice((1, 2)))[0],
        ("sizes[i] >= 0", "sum(sizes) <= 10"),
        2,
        inputs,
    )


def mutated(line, rng):
    if found := re.search(r"constant (\d+)", line):
        return line.replace(found[0], f"constant {max(int(found[1]) + rng.choice((-1, 1, 1)), 0)}")
    return re.sub(rf"\b({'|'.join(SWAPS)})\b", lambda found: SWAPS[found[0]], line)


def totals(subject, inputs):
    """By stepping through the program, which rests on no summary. `run` would also look for faults, which is slow."""
    probes = sliced(subject.program().statements, lambda it: [Probe(0, (it.size,))] if isinstance(it, Copy) else [])
    interpreter = Interpreter(probes, "sum")
    return [interpreter.run(subject.legal_input(values), Budget()).state[0] for values in inputs]


def check(seed):
    """Whether the bound was the true maximum. Raises AssertionError on a wrong answer."""
    rng = random.Random(seed)
    writer, facts, scratch, inputs = rng.choice((batches, groups))(rng)
    for at in rng.sample(range(len(writer.lines)), rng.choice((1, 2, 4))):
        writer.lines[at] = mutated(writer.lines[at], rng)
    kernel, proof = writer.kernel(*facts, scratch=scratch), PROOFS[seed % len(PROOFS)]
    kept = [
        it
        for it in methods.METHODS
        if it.name in ("running the plainest input", "summing loops", "bounding sums", proof)
    ]
    try:
        with mock.patch.object(methods, "METHODS", kept):
            moved = kernel.dma(effort=0.5).explicit
        seen = totals(kernel._session.subject, inputs)
    except bounds.InputError:  # such as a step of zero
        return False
    for values, total in zip(inputs, seen):
        assert moved.min <= total and (moved.max is None or total <= moved.max), (seed, values)
        for formula, holds in (
            (moved.formula, int.__eq__),
            (moved.upper_formula, int.__ge__),
            (moved.lower_formula, int.__le__),
        ):
            if formula is not None and set(formula.inputs) <= set(values):
                assert holds(formula({name: values[name] for name in formula.inputs}), total), (
                    seed,
                    values,
                    str(formula),
                )
    return moved.max == max(seen)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    print(f"No wrong answer; {sum(map(check, range(first, first + count)))} of {count} bounds are the maximum")
