"""Whatever is wrong with an op, the outcome is an `InputError` at a line, or an answer."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from dialects.running import functions, mlir_opt

from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.grid import Program
from bounds.errors import InputError

TOKEN = r"%\w+ = |%\w+(?:, )?|(?:tensor|memref|vector)<[^<>]*>|\w+ = [^,}]*|\[[^\[\]]*\]|\([^()]*\)|-?\d+|\w+"


def lower(text):
    for function in functions(text):
        lowering = Program(Inputs(function, Setup()), accesses=True).lowering
        for value in (value for op in function.op.walk() for value in op.results):
            lowering.denote(value)


def damaged(text, generator):
    """The text with one token removed, doubled, or replaced by another that starts alike."""
    tokens = list(re.finditer(TOKEN, text))
    token = generator.choice(tokens)
    alike = [other[0] for other in tokens if other[0][0] == token[0][0] or other[0][-1] == token[0][-1]]
    return (
        text[: token.start()]
        + generator.choice(["", token[0] * 2, *generator.choices(alike, k=3)])
        + text[token.end() :]
    )


@pytest.mark.parametrize("name", ["every_op.mlir", "lowered_ops.mlir"])
@pytest.mark.parametrize("generic", [False, True])
def test_damage_gives_no_traceback(generic, name):
    text = Path(__file__).with_name(name).read_text()
    text = mlir_opt(text, "-allow-unregistered-dialect", "-mlir-print-op-generic") if generic else text
    lower(text)
    generator = random.Random(1)
    for _ in range(150):
        with suppress(InputError):
            lower(damaged(text, generator))


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("%r = affine.apply affine_map<(d0, d1) -> (d0)>(%a)", "needs 2 operands"),
        ("%r = affine.apply affine_map<(d0) -> (d0, d0)>(%a)", "one result"),
        ("%r = affine.min affine_map<(d0) -> ()>(%a)", "at least one result"),
        ('%r = "affine.max"(%a) : (index) -> index', "attribute `map`"),
        ("%r:4 = affine.delinearize_index %a into (2, 3) : index", "basis element"),
        ("affine.for %i = 0 to 4", "not defined"),
        ('"scf.for"(%a, %a, %a) : (index, index, index) -> ()', "needs a body"),
        ("scf.forall (%i, %j) in (%a) { }", "does not take"),
        ("scf.index_switch %a case 1 { scf.yield }", "a default"),
        ("%r = index.cmp less(%a, %a)", "predicate"),
        ("%r = tensor.empty(%a, %a) : tensor<?xf32>", "gives 2 sizes"),
        ("%r = tensor.extract_slice %t[0] [1] [1] : tensor<?x4xf32> to tensor<1xf32>", "2 offsets"),
        ("%r = tensor.extract_slice %t[0, 0] [2, 2] [1, 1] : tensor<?x4xf32> to tensor<2xf32>", "2 dimensions"),
        ("%r = tensor.collapse_shape %t [[1, 0]] : tensor<?x4xf32> into tensor<?xf32>", "in order"),
        ("%r = tensor.concat dim(2) %t : (tensor<?x4xf32>) -> tensor<?x4xf32>", "a dimension below"),
        ("%r = tensor.dim %a, %a : tensor<?xf32>", "a tensor or a memref"),
        ("%r = linalg.index 0 : index", "inside a linalg op"),
        ("%r = gpu.thread_id w", "x, y or z"),
        ("%r = hal.interface.workgroup.id[3] : index", "0, 1 or 2"),
        ("%r = util.assume.int %a : index", "needs assumptions"),
        ("memref.dma_wait %t[%a], %a : tensor<?x4xf32>", "ranked memrefs"),
        ("cf.br ^next(%a, %a : index, index)\n^next:", "do not fit"),
        ("cf.cond_br %a, ^next\n^next:", "needs 2 blocks"),
    ],
)
def test_the_error_names_the_line_and_the_cause(op, cause):
    with pytest.raises(InputError, match=cause) as caught:
        lower(f"func.func @f(%a: index, %t: tensor<?x4xf32>) {{\n{op}\nreturn\n}}")
    assert caught.value.line == 2
