"""Damaged text must be read or refused with InputError, and no op may get lost."""

import contextlib
import random
from pathlib import Path

import pytest

from bounds.errors import InputError
from bounds.ir import Source, find_affine, parse, parse_affine_map, parse_integer_set

SAMPLES = [path.read_text() for path in sorted(Path(__file__).parent.glob("*.mlir"))]
PIECES = [
    *'(){}[]<>"\\%^#!@:,=?*-\n x0§é²\0',
    "->",
    "//",
    "loc(",
    "{-#",
    "#-}",
    "\n// -----\n",
    "%0",
    "^bb0",
    "9" * 5000,
]
STRAY_LINES = [
    "...",
    "(",
    ")",
    "{",
    "}",
    "[",
    "<",
    '"',
    "loc(",
    "{-#",
    "```",
    "to",
    "x = {",
    "// -----",
    "a, b",
    "#a = (",
]


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        insertion = rng.choice(["", rng.choice(PIECES), text[other : other + rng.randint(1, 60)]])
        text = text[:start] + insertion + text[start + rng.choice([0, 0, 1, 1, 5, 80]) :]
    return text


def decode_all(op):
    arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
    yield lambda: (op.location, op.attributes, op.symbol)
    yield lambda: (op.types(), op.result_types())
    yield lambda: [(value.type, value.attributes) for value in arguments]
    yield lambda: [
        (parse_affine_map if "_map" in t else parse_integer_set)(t) for t in find_affine(op.resolve(op.text))
    ]


@pytest.mark.parametrize("seed", range(4))
def test_only_input_errors_escape(seed):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(100):
        try:
            module = parse(Source("fuzz", mutated(rng.choice(SAMPLES), rng)))
        except InputError as error:
            assert str(error).startswith("fuzz:")
            continue
        accepted += 1
        for op in module.walk():
            for value in op.operands:
                defined = value.owner.results if hasattr(value.owner, "results") else value.owner.arguments
                assert defined[value.index] is value
            for decode in decode_all(op):
                with contextlib.suppress(InputError):
                    decode()
    assert 0 < accepted < 100


@pytest.mark.parametrize("seed", range(2))
def test_stray_lines_never_hide_ops(seed):
    def op_names(text):
        return [op.name for op in parse(Source("fuzz", text)).walk()]

    rng = random.Random(seed)
    expected = {sample: op_names(sample) for sample in SAMPLES}
    for _ in range(150):
        sample = rng.choice(SAMPLES)
        lines = sample.split("\n")
        for _ in range(rng.randint(1, 2)):
            lines.insert(rng.randrange(len(lines)), rng.choice(STRAY_LINES))
        with contextlib.suppress(InputError):
            assert op_names("\n".join(lines)) == expected[sample]
