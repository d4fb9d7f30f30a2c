"""The machine model in plain Python. It shares no code with `bounds`."""

import operator
from collections import Counter, defaultdict
from itertools import product
from math import prod

from soundness.generator import FAR_ROWS, NEAR_ROWS, SEMAPHORES, TABLES

MOST_TRIPS = 250  # in a run; past this it is taken as unfinished
HALF_ROW = 512  # bytes


class Unfinished(Exception):
    pass


def wrap(value, bits):
    return value if bits is None else (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_SIGNED = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "minsi": min, "maxsi": max,
    "andi": operator.and_, "ori": operator.or_, "xori": operator.xor, "shli": operator.lshift, "shrsi": operator.rshift,
    "divsi": _toward_zero, "remsi": lambda a, b: a - b * _toward_zero(a, b), "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b), "slt": operator.lt, "sle": operator.le, "sgt": operator.gt,
    "sge": operator.ge, "eq": operator.eq, "ne": operator.ne,
}  # fmt: skip
_UNSIGNED = {
    "divui": operator.floordiv, "remui": operator.mod, "minui": min, "maxui": max, "shrui": operator.rshift,
    "ult": operator.lt, "uge": operator.ge,
}  # fmt: skip


def steps_by_core(grid, bounds, parallel, cores):
    """Two cores halve the first even parallel axis; or else all of them, flattened, with point 0 as the filler."""
    points = list(product(*map(range, bounds)))
    shared = [axis for axis, n in enumerate(grid) if parallel[axis] and n and n > 1]
    if cores == 1 or not shared:
        return [points]
    for axis in shared:
        if grid[axis] % 2 == 0:
            return [[p for p in points if p[axis] // (grid[axis] // 2) == core] for core in (0, 1)]
    turns = list(product(*[range(grid[axis]) for axis in shared]))
    half = (prod(grid[axis] for axis in shared) + 1) // 2
    return [
        [p for turn in part for p in points if tuple(p[axis] for axis in shared) == turn]
        for part in (turns[:half], [*turns[half:], turns[0]])
    ]


class Run:
    """What one input does. `given` has the tables, the grid, and values that the program leaves open by SSA name."""

    def __init__(self, program, step, given):
        self.program, self.given = program, given
        self.sizes = defaultdict(list)  # of each copy, by line
        self.trips, self.runs, self.seen = defaultdict(list), Counter(), defaultdict(list)
        self.faults, self.writers, self.fuel = set(), {}, MOST_TRIPS
        self.far_cells = []  # of each core: those that it reads, and those that it writes
        self.finished, self.legal, self.divided_by_zero = True, True, False
        try:
            for points in steps_by_core(program.grid, given.get("grid", ()), program.parallel, program.cores):
                self._core(step, points)
        except Unfinished:
            self.finished = False

    def _core(self, step, points):
        self.tables = {name: list(self.given[name]) for name in TABLES}
        self.levels, self.flying, self.blocks, self.visited = Counter(), [], {}, set()
        self.far_cells.append((set(), set()))
        for point in points:
            self.point = tuple(at for at, parallel in zip(point, self.program.parallel) if parallel)
            step(self, *point)
        self.require(not any(self.levels.values()), "balanced")

    def require(self, condition, kind="in_bounds"):
        if not condition:
            self.faults.add(kind)

    def compute(self, op, a, b, bits, name):
        if b == 0 and ("div" in op or "rem" in op):
            self.require(False)
            self.divided_by_zero = True
            return self.given.get(name, 0)
        if op.startswith("sh") and not 0 <= b < bits:
            return self.given.get(name, 0)
        return wrap(_SIGNED[op](a, b) if op in _SIGNED else _UNSIGNED[op](a % (1 << bits), b % (1 << bits)), bits)

    def _exists(self, table, index):
        self.require(0 <= index < (128 if self.program.dialect == "llo" else TABLES[table]))  # LLO may touch padding
        return 0 <= index < TABLES[table]

    def load(self, table, index, name):
        return self.tables[table][index] if self._exists(table, index) else self.given.get(name, 0)

    def store(self, table, index, value):
        if self._exists(table, index):
            self.tables[table][index] = value

    def fetch(self, line, first):
        self.tables["s"][first:] = self.given["s_in"][first:]
        self.sizes[line].append(512 if self.program.dialect == "llo" else 4 * (TABLES["s"] - first))

    def trip(self, line):
        self.runs[line] += 1
        self.fuel -= 1
        if self.fuel < 0:
            raise Unfinished

    def _touch(self, cells, writes):
        if "race_free" not in self.faults:
            self.require(not any(cells & other and (writes or wrote) for other, wrote, _ in self.flying), "race_free")

    def _share(self, cells):
        self.require(all(self.writers.setdefault(cell, self.point) == self.point for cell in cells), "race_free")

    def _touch_far(self, cells, writes):
        """Nothing orders the two cores of these programs."""
        *others, own = self.far_cells
        own[writes].update(cells)
        self.require(not any(cells & (read | wrote if writes else wrote) for read, wrote in others), "race_free")

    def touch(self, writes, row):
        self.require(0 <= row < NEAR_ROWS)
        self._touch({("near", row, 0)}, writes)

    def start(self, line, outward, far, near, rows, half, semaphore):
        halves = (0, 1) if half is None else (half,)
        self.require(rows == 0 or (rows > 0 and 0 <= far <= FAR_ROWS - rows and 0 <= near <= NEAR_ROWS - rows))
        self.require(0 <= semaphore < SEMAPHORES)
        self.sizes[line].append(max(rows, 0) * len(halves) * HALF_ROW)
        self.levels[semaphore] += self.sizes[line][-1]
        far, near = (
            {(name, first + row, part) for row in range(min(rows, FAR_ROWS)) for part in halves}
            for name, first in (("far", far), ("near", near))
        )
        source, target = (near, far) if outward else (far, near)
        self._touch(source, False)
        self._touch(target, True)
        self._share(target if outward else ())
        self._touch_far(far, outward)
        self.flying += [(source, False, semaphore), (target, True, semaphore)]

    def wait(self, rows, half, semaphore):
        self.require(0 <= semaphore < SEMAPHORES)
        self.take(semaphore, max(rows, 0) * HALF_ROW * (2 if half is None else 1))

    def take(self, semaphore, amount):
        self.require(self.levels[semaphore] >= amount, "balanced")
        self.levels[semaphore] = max(self.levels[semaphore] - amount, 0)
        if not self.levels[semaphore]:
            self.flying = [entry for entry in self.flying if entry[2] != semaphore]

    def window(self, line, output, index, rows):
        """A block of 8 rows of 512 bytes moves whenever its index changes."""
        self.require(0 <= 8 * index < (rows or 1 << 32))
        if self.blocks.get(line) != index:
            clipped = rows is not None and index == rows // 8 and rows % 8 and self.program.dialect == "tpu"
            self.sizes[line].append(512 * (rows % 8 if clipped else 8))
            self.require(not output or (line, index) not in self.visited, "race_free")
            self.visited.add((line, index))
        self.blocks[line] = index
        self._share({("window", index)} if output else ())
