"""Compiled Pallas kernels with reference answers, and a builder of smaller ones.

Each folder has a kernel's dumps and `answers.json`. The answers are model-labelled: they were derived from the Python
source and confirmed by replaying the dumps. Nothing ran on a TPU.
"""

import json
from functools import cache
from pathlib import Path

import bounds

FOLDER = Path(__file__).parent
ANSWERS = {path.parent.name: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/answers.json"))}
DUMPS = [(path.parent.name, path.stem) for path in sorted(FOLDER.glob("*/*.mlir"))]
KINDS = ("in_bounds", "race_free", "balanced")
PARTS = ("explicit", "pipeline")
TILE = 8 * 128 * 4  # bytes
ROW = 128 * 4
QUICK = 1 << 26  # bytes; a run that moves more takes seconds


def text(name, dump="llo"):
    return (FOLDER / name / f"{dump}.mlir").read_text()


def bare(name, dump="llo"):
    """The kernel with nothing stated about it."""
    return bounds.loads(text(name, dump))


def load(name, dump="llo"):
    """The kernel under the conditions that its answers are for."""
    answers = ANSWERS[name]
    kernel = bare(name, dump).on(answers["tpu"], answers.get("cores", 1)).assume(*answers["assume"])
    return kernel.shape(answers.get("full_shapes", {})).output(*answers.get("outputs", []))


@cache
def traffic(name, dump):
    return load(name, dump).dma()


def quick_points(name):
    """The reference inputs, each with the bytes that it moves."""
    return [point for point in ANSWERS[name]["points"] if point["explicit_bytes"] <= QUICK]


def faults(name):
    return [kind for kind in KINDS if ANSWERS[name][kind] is False]


def lines_with(kernel, word):
    return [number for number, line in enumerate(kernel.text.splitlines(), 1) if word in line]


TABLE = "memref<4xi32, #tpu.memory_space<smem>>"
HBM = "memref<64x128xf32, #tpu.memory_space<hbm>>"
VMEM = "memref<64x128xf32, #tpu.memory_space<vmem>>"
SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
WHOLE = 64 * ROW
START = f"tpu.enqueue_dma source(%x : {HBM}) target(%buffer : {VMEM}) target_semaphore(%sem : {SEMAPHORE})\n"
WAIT = f"tpu.wait_dma2 semaphore(%sem : {SEMAPHORE}) src(%x : {HBM}) dst(%buffer : {VMEM})\n"
COPY = START + WAIT  # moves WHOLE bytes


def built(body, grid=(1,), parallel=()):
    """A kernel around `body`, which sees the grid indices %g0, %g1, ... and %n, the first cell of the table `t`."""
    indices = "".join(f"%g{axis}: i32, " for axis in range(len(grid)))
    kinds = ["parallel" if axis in parallel else "arbitrary" for axis in range(len(grid))]
    semantics = ", ".join(f"#tpu.dimension_semantics<{kind}>" for kind in kinds)
    return bounds.loads(f"""
        func.func @built({indices}%table: {TABLE}, %x: {HBM}, %buffer: {VMEM}, %sem: {SEMAPHORE}) attributes {{
            dimension_semantics = [{semantics}], iteration_bounds = array<i64: {", ".join(map(str, grid))}>,
            scalar_prefetch = 1 : i64, scratch_operands = 2 : i64, window_params = [{{}}]}} {{
          %first = arith.constant 0 : index
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %n = memref.load %table[%first] : {TABLE}
          {body}
          return
        }}""").name({f"arg{len(grid)}": "t"})


def repeated(count, body=COPY):
    return f"scf.for %trip = %zero to {count} step %one : i32 {{\n{body}}}\n"
