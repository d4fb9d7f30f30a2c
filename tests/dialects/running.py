"""Runs a function through the op tables, and reports what its `test.some_use` and `return` ops are given."""

import shutil
import subprocess
from pathlib import Path

import pytest

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import functions_of
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import sliced
from bounds.ir import Source, parse
from bounds.model.context import Int
from bounds.model.program import Assume, Check, Probe
from bounds.solve.budget import Budget

UNDEFINED = "undefined"  # the outcome of a run that breaks what the model trusts, or observes poison
LOWERING = [
    "-convert-math-to-funcs",
    "-convert-linalg-to-loops",
    "-expand-strided-metadata",
    "-lower-affine",
    "-arith-expand",
    "-convert-scf-to-cf",
    "-convert-vector-to-llvm",
    "-convert-to-llvm",
    "-reconcile-unrealized-casts",
]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def mlir_opt(text, *options):
    done = subprocess.run([tool("mlir-opt-22"), *options], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled_output(text):
    """The integers that `@main` prints, once MLIR has lowered it to machine code."""
    runner = Path(tool("mlir-runner-22")).resolve()
    library = next(iter(sorted((runner.parents[1] / "lib").glob("libmlir_c_runner_utils.*"))), None)
    if library is None:
        pytest.skip("MLIR's runner library is not installed")
    command = [runner, "-O0", "-entry-point-result=void", f"-shared-libs={library}"]
    done = subprocess.run(command, input=mlir_opt(text, *LOWERING), capture_output=True, text=True, check=True)
    return [int(word) for word in done.stdout.split()]


def functions(text):
    return functions_of(parse(Source("test.mlir", text)))


class Runner:
    """Call it with one entry for each argument: an integer, the cells of a memref, or the dynamic sizes as a tuple."""

    def __init__(self, function):
        self.function = function
        self.program = Program(Inputs(function, Setup()))
        self.lowering = self.program.lowering
        self.checks, self.observers = [None], {}
        for op in function.op.walk():
            if op.name.endswith(("some_use", "return")) and op.operands and op.name != "scf.reduce.return":
                self.observers.setdefault(id(self.lowering.point(op)), []).append(op)
        self.interpreter = Interpreter(sliced(self.program.statements, self._instrument), "call")
        self.faults = []

    def _instrument(self, effect):
        if isinstance(effect, Check):
            self.checks.append(effect)
            return [Probe(len(self.checks) - 1, (effect.condition,))]
        observers = self.observers.get(id(effect), ())
        found = [self.lowering.denote(value) for op in observers for value in op.operands]
        terms = [term for each in found for term in ([each.term] if isinstance(each, Int) else each.sizes)]
        sound = self.lowering.soundness(*[value for op in observers for value in op.operands])
        return [Assume(sound, "no poison"), Probe(0, tuple(terms))] if observers else []

    def operands(self):
        """What the last op of the function is given."""
        return [self.lowering.denote(value) for value in self.function.body.blocks[-1].ops[-1].operands]

    def __call__(self, *arguments, **others):
        """The integers observed, in order. A shaped value counts as its sizes."""
        cells = {name: [value] for name, value in others.items()}
        for argument, given in zip(self.function.arguments, arguments):
            if isinstance(given, tuple):
                axes = [axis for axis, extent in enumerate(argument.type.shape) if extent is None]
                cells |= {f"dim({argument.value.name}, {axis})": [size] for axis, size in zip(axes, given, strict=True)}
            elif isinstance(given, list):
                cells[argument.name] = given
            else:
                cells[argument.value.name] = [given]
        seen = []

        def record(tag, values):
            seen.append((self.checks[tag], values))

        if self.interpreter.run(e.Valuation(cells), Budget(), state=record).ending != "finished":
            return UNDEFINED
        self.faults = [check.fault for check, (holds, *_) in (row for row in seen if row[0]) if not holds]
        return [int(value) for check, values in seen if check is None for value in values]


def load(text):
    return Runner(functions(text)[0])


def signed(value, bits):
    """How a value of a type is reported: signed, except that an `i1` is 0 or 1."""
    return value % 2 if bits == 1 else (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
