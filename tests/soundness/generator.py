"""Seeded random programs, as trees of lists. `translation` turns one into MLIR and into plain Python.

Expressions:  a number, a variable's name, [op, a, b], ["load", table, index], ["select", test, a, b],
              ["narrow", op, bits, signed, a, b]
Statements:   ["set", name, value], ["store", table, index, value], ["watch", value], ["if", test, then, otherwise],
              ["for", name, lower, upper, step, body], ["while", before, test, body], ["fetch", first cell],
              ["start", outward, far row, near row, rows, half, semaphore], ["wait", rows, half, semaphore],
              ["touch", writes, row], ["signal", amount], ["await", amount], ["assume", value, most]
"""

import random
from typing import NamedTuple

TABLES = {"t": 3, "u": 2, "s": 2}  # t is only read, u may be written, and s is scratch, which DMAs can fill
VARIABLES = ("x", "y", "z")
FAR_ROWS, NEAR_ROWS, SEMAPHORES = 32, 8, 2
SIGNED_TESTS = ("slt", "sle", "sgt", "sge", "eq", "ne")
TESTS = (*SIGNED_TESTS, "ult", "uge")
_BITWISE = ("andi", "ori", "xori", "minui", "maxui")
_RELATIONS = (
    "t[i] <= t[i+1]", "t[i] < t[i+1]", "t[i] >= t[i+1]", "t[i+1] - t[i] <= 1", "t[i] + 1 >= t[i+1]", "t[0] == u[0]",
    "sum(t[i] for i in range(3)) <= 4", "sum(t[i] for i in range(3)) == 3", "t[0] + t[1] == t[2]", "distinct(t)",
    "sum(t[i] for i in range(min(u[0], 3))) <= 2", "all(t[i] >= 1 for i in range(min(u[0], 3)))", "t[i] <= u[0] + i",
    "any(t[i] == 0 for i in range(3))", "mod(t[i], 2) == 0", "t[0] != 1", "u[0] <= u[1]", "t[i] + t[j] <= 5",
    "sum(cdiv(t[i], 2) for i in range(3)) <= 2", "t[1] > 0 or t[2] > 1", "all(t[i] <= t[i+1] for i in range(1))",
)  # fmt: skip


class Program(NamedTuple):
    dialect: str  # tpu, llo or func
    type: str  # of every integer
    body: list
    ranges: dict  # by table: what is assumed of its cells, or None for nothing
    relations: tuple = ()
    grid: tuple = ()  # None is a dynamic bound
    parallel: tuple = ()
    cores: int = 1
    windows: tuple = ()  # each is: whether it is an output, its block index, and its array's rows or None


def generate(seed, dialects=("tpu", "tpu", "llo", "func"), careful=False):
    """A `careful` program is built from patterns that are safe but for a slip here and there."""
    if dialects == ("tables",):  # only the inputs and the assumptions are wanted
        return generate(seed, ("func",))._replace(type="i32", body=[["watch", ["load", name, 0]] for name in "tu"])
    return _Generator(random.Random(seed), dialects, careful).program()


class _Generator:
    def __init__(self, chance, dialects, careful):
        self.chance, self.pick = chance, chance.choice
        self.dialect = self.pick(dialects)
        self.kernel = self.dialect != "func"
        self.careful = careful and self.kernel
        self.type = "i32" if self.kernel else self.pick(["i32", "i8", "i8", "index"])
        self.variables = VARIABLES[: self.pick([1, 2, 2, 3])]
        self.tables = self.pick(["t", "t", "tu", "tu", "ts", "tus"])
        self.counters, self.names = [], 0
        self.roomy = not self.careful and self.often(0.15)  # loops and sums are too long to be written out

    def often(self, share):
        return self.chance.random() < share

    def program(self):
        grid = self.pick([(), (), (), (2,), (3,), (4,), (None,), (2, 2), (3, 2), (2, None), (3, 3)])
        grid = grid if self.kernel else ()
        parallel = tuple(self.often(0.3) for _ in grid)
        self.counters = [f"g{axis}" for axis in range(len(grid))]
        windows = [(out, self.block_index(), self.pick([None, 24, 20])) for out in (0, 1) if grid and self.often(0.25)]
        body = [["set", name, self.pick([0, 0, 1, self.load()])] for name in self.variables]
        body += self.block(0, self.pick([0, 1, 1]) if grid else self.pick([1, 2]))
        body += self.pattern(0) if self.careful else self.loop(len(grid) > 1) if self.often(0.85) else []
        body += [self.effect()] if self.often(0.5) and not self.careful else []
        ranges = {name: self.pick([(0, 3), (0, 3), (0, 2), (-1, 2), (1, 4), (-2, 1)]) for name in ("t", "s")}
        ranges |= {"u": self.pick([(0, 1), (0, 2), (2, 3)]), "s_in": (0, 2), "grid": self.pick([(-1, 2), (1, 3)])}
        ranges |= {"t": self.pick([(0, 12), (-3, 20)])} if self.roomy else {}
        if self.often(0.12) and self.type != "index":
            ranges[self.pick("tus")] = None
        relations = tuple(self.pick(_RELATIONS) for _ in range(self.pick([0, 0, 1, 1, 2])))
        cores = self.pick([1, 2]) if any(parallel) else 1
        return Program(self.dialect, self.type, body, ranges, relations, grid, parallel, cores, tuple(windows))

    def block_index(self):
        index = self.pick([*self.counters, ["addi", self.counters[0], self.counters[-1]]])
        looked_up = ["load", "t", ["minsi", index, 2]]
        return self.pick([index, 0, ["divsi", index, 2], looked_up, ["minsi", index, ["load", "t", 0]]])

    # Expressions

    def load(self):
        table = self.pick(self.tables)
        last = TABLES[table] - 1
        if self.often(0.55):
            return ["load", table, self.chance.randint(0, last)]
        index = self.pick(self.counters or self.variables) if self.often(0.7) else self.pick(self.variables)
        index = ["addi", index, 1] if self.often(0.15) else index
        return ["load", table, index if self.often(0.12) else self.clamp(index, 0, last)]

    def clamp(self, value, lo, hi):
        return ["minsi", ["maxsi", value, lo], hi]

    def leaf(self):
        kind = self.chance.random()
        if kind < 0.25 and self.counters:
            return self.pick(self.counters)
        return self.pick(self.variables) if kind < 0.55 else self.load() if kind < 0.85 else self.chance.randint(-1, 4)

    def value(self, depth=1):
        kind = self.chance.random()
        if depth < 0 or kind < 0.3:
            return self.leaf()
        a, b = self.value(depth - 1), self.pick([1, 2, 3]) if self.often(0.45) else self.value(depth - 2)
        if kind < 0.7:
            return [self.pick(["addi", "addi", "subi", "subi", "minsi", "maxsi", "muli"]), a, b]
        if kind < 0.8:
            signed = ["divsi", "remsi", "floordivsi", "ceildivsi"][: 3 if self.dialect == "llo" else 4]
            op = self.pick(signed if self.type == "index" or self.often(0.8) else ["divui", "remui"])
            return [op, a, b if self.often(0.2) else self.pick([2, 2, 3, 4, -2])]
        if kind < 0.87 or self.type == "index":
            return ["select", self.test(), a, b]
        if kind < 0.91:
            return [self.pick(_BITWISE), a, b]
        if kind < 0.94:
            return [self.pick(["shli", "shrsi", "shrui"]), a, b if self.often(0.3) else self.pick([1, 2])]
        if kind < 0.97 or self.dialect == "llo":
            top = 127 if self.type == "i8" else 2**31 - 1
            return [self.pick(["addi", "muli", "subi"]), a, self.pick([top, top - 1, -top - 1, top // 2 + 1])]
        return ["narrow", self.pick(["addi", "muli", "subi"]), self.pick([2, 3, 4]), self.often(0.5), a, b]

    def overflowing(self):
        """A value that wraps around for some small inputs, and not for others."""
        top = 127 if self.type == "i8" else 2**31 - 1
        return self.pick(
            [["addi", self.leaf(), top - 1], ["subi", 1 - top, self.leaf()], ["muli", self.leaf(), top // 2]]
        )

    def test(self):
        if self.often(0.06) and self.type != "index":
            return [self.pick(["slt", "sgt"]), self.overflowing(), 0]
        if self.often(0.12):
            return [self.pick(["and", "or"]), self.test(), self.test()]
        tests = SIGNED_TESTS if self.type == "index" or self.often(0.9) else TESTS
        return [self.pick(tests), self.value(0), self.chance.randint(0, 3) if self.often(0.6) else self.leaf()]

    def small(self, lo=-1, hi=4):
        """A value that is sure to be small, so that runs stay short."""
        kind, hi = self.chance.random(), hi * 4 if self.roomy and hi > 3 else hi
        if kind < 0.2:
            return self.chance.randint(max(lo, 1), hi)
        if kind > 0.94 and self.type != "index":
            return self.clamp(self.overflowing(), lo, hi)
        if kind < 0.35 and self.counters:
            return self.clamp(["addi", self.pick(self.counters), self.pick([0, 1])], lo, hi)
        return self.clamp(self.load() if kind < 0.7 else self.value(), lo, hi)

    # Statements

    def block(self, depth, count=None):
        count = self.pick([1, 2, 2, 3]) if count is None else count
        return [statement for _ in range(count) for statement in self.statement(depth)]

    def statement(self, depth):
        kind, name = self.chance.random(), self.pick(self.variables)
        if self.often(0.04):
            return [["assume", self.value(0), self.pick([1, 2, 3])]]
        if kind < 0.33:
            step = self.pick([1, 1, 2, self.leaf(), self.value(0)])
            change = [self.pick(["addi", "addi", "addi", "subi", "maxsi", "minsi"]), name, step]
            return [["set", name, self.pick([change, change, ["remsi", change, 3], ["subi", 1, name], self.value()])]]
        if kind < 0.45 and len(self.tables) > 1:
            table = self.pick(self.tables[1:])
            if table == "s" and self.kernel and self.often(0.3):
                return [["fetch", self.pick([0, 1])]]
            index = self.pick([0, 0, 1, self.small(0, 1), self.small(0, 1 if self.careful else 2)])
            return [["store", table, index, self.pick([["addi", ["load", table, index], self.leaf()], self.value()])]]
        if kind < 0.6 and depth < 3:
            return [
                [
                    "if",
                    self.test(),
                    self.block(depth + 1, self.pick([1, 2])),
                    self.block(depth + 1, self.pick([0, 0, 1])),
                ]
            ]
        if kind < 0.72 and depth < 2:
            return self.loop(depth)
        return self.pattern(depth + 1) if self.careful else [self.effect()]

    def counted(self, lower, upper, step, body):
        """`body` makes the statements from the counter's name."""
        self.names += 1
        self.counters.append(f"i{self.names}")
        statements = body(self.counters[-1])
        return ["for", self.counters.pop(), lower, upper, step, statements]

    def loop(self, depth):
        def body(_=None):
            statements = self.block(depth + 1, self.pick([1, 1, 2]))
            more = self.pattern(2) if self.careful else [self.effect()]
            at = self.chance.randint(0, len(statements))
            return statements[:at] + (more if self.often(0.7) else []) + statements[at:]

        if self.often(0.7):
            lower = self.pick([0, 0, 0, 1, self.small()])
            return [
                self.counted(lower, self.small(-1, self.pick([3, 6])), self.pick([1, 1, 1, 2, self.small(1, 3)]), body)
            ]
        self.names += 1
        name, start, limit = f"w{self.names}", self.small(), self.small(0, 6)
        step = self.pick([1, 1, 2, self.small(1, 3)])
        start, test, change = self.pick(
            [
                (start, [self.pick(["slt", "sle"]), name, limit], ["addi", name, step]),
                (start, ["and", ["slt", name, limit], self.test()], ["addi", name, step]),
                (limit, ["sgt", name, 0], ["subi", name, step]),
                (limit, ["sgt", name, 0], ["subi", name, ["minsi", name, step]]),
                (limit, ["sgt", name, 0], ["divsi", name, 2]),
                (limit, ["ne", name, 0], ["subi", name, 1]),
            ]
        )
        if self.often(0.04):  # it may never end
            test, change = self.pick([(self.test(), change), (["sgt", name, 0], ["remsi", ["muli", name, 2], 6])])
        self.counters.append(name)
        before = self.statement(3) if self.often(0.15) else []
        statements = [*body(), ["set", name, change]]
        self.counters.pop()
        return [["set", name, start], ["while", before, test, statements]]

    def effect(self):
        if not self.kernel or self.often(0.15):
            return ["watch", self.value(self.pick([-1, 0, 1]))]
        rows = self.pick([1, 2, self.small(), self.small(0, 3)])
        return ["start", self.often(0.3), self.leaf(), 0, rows, self.pick([None, None, 0, 1]), 0]

    # Patterns that are safe unless they slip

    def slip(self, value):
        if not self.often(0.04):
            return value
        return self.pick([["addi", value, 1], ["subi", value, 1], ["select", self.test(), value, 0], 0])

    def maybe(self, *statements):
        if not self.often(0.05):
            return list(statements)
        return self.pick([[], [["if", self.test(), list(statements), []]], [*statements, *statements]])

    def start(self, outward, far, near, rows, half, semaphore):
        return self.maybe(
            ["start", outward, self.slip(far), self.slip(near), self.slip(rows), half, self.slip(semaphore)]
        )

    def wait(self, rows, half, semaphore):
        return self.maybe(["wait", self.slip(rows), half, self.slip(semaphore)])

    def pattern(self, depth):
        patterns = [self.copy, self.copy, self.handshake, self.lookup]
        if depth < 2:
            patterns += [self.double_buffer, self.double_buffer, self.batch, self.batch, self.deferred, self.cursor]
        if not depth and self.counters == ["g0"]:
            patterns += [self.across_steps] * 2
        return self.pick(patterns)()

    def held(self, value):
        """A new variable with the value, which later statements do not change."""
        self.names += 1
        return f"n{self.names}", [["set", f"n{self.names}", value]]

    def copy(self):
        (rows, setting), half, semaphore = self.held(self.small(0, 3)), self.pick([None, 0, 1]), self.pick([0, 1])
        far = self.pick([self.small(0, 29), ["muli", self.pick(self.counters or [1]), self.pick([2, 3])]])
        start = self.start(self.often(0.5), far, self.pick([0, 5]), rows, half, semaphore)
        use = [["touch", self.often(0.5), self.pick([0, 2, 4, 7])]]
        wait = self.wait(rows, half, semaphore)
        return [*setting, *start, *(use + wait if self.often(0.2) else wait + use)]

    def lookup(self):
        return [["touch", False, self.pick([self.small(0, 7), self.leaf(), ["remsi", self.value(), 8]])]]

    def handshake(self):
        amount, setting = self.held(self.small(0, 3))
        takes = self.counted(0, self.slip(amount), 1, lambda _: self.maybe(["await", 1]))
        return [*setting, ["signal", self.slip(amount)], takes]

    def double_buffer(self):
        (count, setting), half = self.held(self.small(self.pick([0, 1]), 6)), self.pick([None, 0])

        def start(at):
            return self.start(False, at, ["muli", ["remsi", at, 2], 2], 2, half, ["remsi", at, 2])

        def body(i):
            ahead = ["if", ["slt", self.slip(["addi", i, 1]), count], start(["addi", i, 1]), []]
            use = ["touch", self.often(0.3), ["muli", ["remsi", self.slip(i), 2], 2]]
            return [ahead, *self.wait(2, half, ["remsi", i, 2]), use]

        return [*setting, ["if", ["sgt", self.slip(count), 0], start(0), []], self.counted(0, count, 1, body)]

    def batch(self):
        (count, setting), outward, half = self.held(self.small(0, 4)), self.often(0.5), self.pick([None, 1])
        far = self.pick([0, ["muli", self.pick(self.counters or [1]), 4]])
        starts = self.counted(0, count, 1, lambda i: self.start(outward, ["addi", far, i], i, 1, half, 0))
        waits = [self.counted(0, self.slip(count), 1, lambda _: self.wait(1, half, 0))]
        return [*setting, starts, *self.pick([waits, self.wait(count, half, 0)]), ["touch", True, self.pick([0, 3])]]

    def deferred(self):
        """A flag says whether a write-back is in flight."""
        flag, setting = self.held(0)

        def drain():
            return ["if", ["ne", flag, 0], [*self.wait(1, None, 1), *self.maybe(["set", flag, 0])], []]

        def body(i):
            again = [drain(), ["touch", True, 6], *self.start(True, i, 6, 1, None, 1), ["set", flag, 1]]
            return [["if", self.test(), again, []]]

        return [*setting, self.counted(0, self.small(0, 5), 1, body), *self.maybe(drain())]

    def cursor(self):
        (at, setting), (rows, _) = self.held(0), self.held(0)

        def body(i):
            size = ["minsi", self.clamp(["load", "t", i], 0, 4), self.slip(["subi", NEAR_ROWS, at])]
            start = self.start(False, at, at, rows, None, 0)
            return [["set", rows, size], *start, ["set", at, ["addi", at, self.slip(rows)]]]

        return [*setting, self.counted(0, 3, 1, body), *self.wait(at, None, 0)]

    def across_steps(self):
        """Each step waits for what the step before it started."""

        def start(at):
            return self.start(False, at, ["remsi", at, 2], 1, None, ["remsi", at, 2])

        ahead = ["if", ["slt", ["addi", "g0", 1], self.slip(["steps", 0])], start(["addi", "g0", 1]), []]
        slot = ["remsi", "g0", 2]
        return [["if", ["eq", "g0", 0], start(0), []], ahead, *self.wait(1, None, slot), ["touch", False, slot]]
