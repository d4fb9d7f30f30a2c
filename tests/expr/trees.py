"""Random expression trees, with two readings: as terms, and as plain Python integers."""

import math
import operator

from bounds import expr
from bounds.expr import INF, Table, Valuation

RANGES = [(-INF, INF), (0, INF), (1, INF), (-INF, -1), (0, 1), (-1, 0), (0, 7), (-4, 4), (1, 5), (3, 3), (-9, -2)]
RANGES += [(-128, 127), (0, 255), (100, 300), (-(2**31), 2**31 - 1)]
CONSTANTS = [0, 0, 1, 1, -1, 2, 2, -2, 3, -3, 4, 4, 5, 6, 7, 8, -8, 12, 16, 127, 128, 256, -256, 2**31, 2**32 - 1]


def floordiv(a, b):
    return a // b if b else 0


def quot(a, b):
    return floordiv(abs(a), abs(b)) * (1 if (a < 0) == (b < 0) else -1)


def wrap(a, bits):
    return (a + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def floor_idiom(a, b):
    return expr.ite(expr.and_(expr.lt(a, 0), expr.ne(expr.rem(a, b), 0)), expr.quot(a, b) - 1, expr.quot(a, b))


def mod_idiom(a, b):
    return expr.ite(expr.lt(expr.rem(a, b), 0), expr.rem(a, b) + b, expr.rem(a, b))


# name: the number of operands, the constructor, and its meaning
OPERATIONS = {
    "add": (2, operator.add, operator.add),
    "sub": (2, operator.sub, operator.sub),
    "neg": (1, operator.neg, operator.neg),
    "mul": (2, operator.mul, operator.mul),
    "product": (3, lambda *xs: expr.product(xs), lambda *xs: math.prod(xs)),
    "total": (3, lambda *xs: expr.total(xs), lambda *xs: sum(xs)),
    "div": (2, operator.floordiv, floordiv),
    "mod": (2, operator.mod, lambda a, b: a - b * floordiv(a, b)),
    "cdiv": (2, expr.cdiv, lambda a, b: -floordiv(-a, b)),
    "quot": (2, expr.quot, quot),
    "rem": (2, expr.rem, lambda a, b: a - b * quot(a, b)),
    "floor idiom": (2, floor_idiom, lambda a, b: quot(a, b) - (a < 0 and a != b * quot(a, b))),
    "mod idiom": (2, mod_idiom, lambda a, b: (r := a - b * quot(a, b)) + b * (r < 0)),
    "rejoin": (2, lambda a, b: a // b * b + a % b, lambda a, b: a),
    "min": (2, expr.minimum, min),
    "max": (2, expr.maximum, max),
    "min3": (3, expr.minimum, min),
    "abs": (1, expr.absolute, abs),
    "clamp": (3, expr.clamp, lambda a, lo, hi: min(max(a, lo), hi)),
    "ite": (3, expr.ite, lambda p, a, b: a if p else b),
    "smaller": (2, lambda a, b: expr.ite(expr.lt(a, b), a, b), min),
    "le": (2, expr.le, operator.le),
    "lt": (2, expr.lt, operator.lt),
    "ge": (2, expr.ge, operator.ge),
    "gt": (2, expr.gt, operator.gt),
    "eq": (2, expr.eq, operator.eq),
    "ne": (2, expr.ne, operator.ne),
    "between": (3, expr.between, lambda lo, a, hi: lo <= a <= hi),
    "truth": (1, expr.truth, bool),
    "not": (1, expr.not_, operator.not_),
    "and": (2, expr.and_, lambda a, b: bool(a and b)),
    "or": (2, expr.or_, lambda a, b: bool(a or b)),
    "implies": (2, expr.implies, lambda a, b: bool(not a or b)),
    "bit_and": (2, expr.bit_and, operator.and_),
    "bit_or": (2, expr.bit_or, operator.or_),
    "bit_xor": (2, expr.bit_xor, operator.xor),
    "pow2": (1, lambda a: expr.pow2(expr.minimum(a, 40)), lambda a: 2 ** max(0, min(a, 40))),
    "bit_length": (1, expr.bit_length, lambda a: max(a, 0).bit_length()),
    "isqrt": (1, expr.isqrt, lambda a: math.isqrt(max(a, 0))),
    **{f"wrap{n}": (1, lambda a, n=n: expr.wrap(a, n), lambda a, n=n: wrap(a, n)) for n in (1, 3, 8, 32)},
}
AFFINE = ["add", "sub", "neg", "scale", "div by", "mod by", "min", "max", "ite", "le", "eq", "and", "or", "not"]
EVERYTHING = [*OPERATIONS, *AFFINE, *AFFINE[:6], "cell", "cell", "cell", "sum", "all"]


def sample(rng, lo, hi):
    near = rng.choice([0, 0, 0, lo, hi, rng.choice(CONSTANTS)])
    return int(max(lo, min(hi, (near if abs(near) < INF else 0) + rng.randint(-6, 6))))


class World:
    """Scalar inputs a, b and c, a table t with a range for each cell, and a table u with one range."""

    def __init__(self, rng, ranges=RANGES, operations=EVERYTHING):
        self.rng, self.operations, self.grown = rng, operations, []
        self.tables = {name: Table(name, (), *rng.choice(ranges)) for name in "abc"}
        self.tables["t"] = Table("t", (4,), cells=tuple(zip(*[rng.choice(ranges) for _ in range(4)])))
        self.tables["u"] = Table("u", (2, 3), *rng.choice(ranges))
        self.scalars = {name: expr.cell(self.tables[name].term) for name in "abc"}

    def resolve(self, name):
        from bounds.errors import InputError

        if name not in self.tables:
            raise InputError(f"unknown name {name}")
        return self.tables[name].term

    def point(self):
        tables = self.tables.items()
        return Valuation({n: [sample(self.rng, *t.cell_range(at)) for at in range(t.size)] for n, t in tables})

    def tree(self, depth, names="abc"):
        rng = self.rng
        if depth <= 0 or rng.random() < 0.1:
            return ("name", rng.choice(names)) if rng.random() < 0.7 else ("const", rng.choice(CONSTANTS))
        reusable = [tree for scope, tree in self.grown if names.startswith(scope)]
        if reusable and rng.random() < 0.2:  # most rewrites need a repeated operand
            return rng.choice(reusable)
        op = rng.choice(self.operations)
        if op in ("scale", "div by", "mod by"):
            tree = (
                op.split()[0].replace("scale", "mul"),
                self.tree(depth - 1, names),
                ("const", rng.choice(CONSTANTS)),
            )
        elif op in ("sum", "all"):
            count = ("min", self.tree(depth - 2, names), ("const", rng.randrange(5)))
            name = "ijklmnopq"[len(names) - 3]
            tree = (op, name, rng.choice([count, count[2]]), self.tree(depth - 1, names + name))
        elif op == "cell":
            name = rng.choice("tu")
            tree = (op, self.state(name, depth - 1, names), *self.index(name, depth - 1, names))
        else:
            tree = (op, *[self.tree(depth - 1, names) for _ in range(OPERATIONS[op][0])])
        self.grown.append((names, tree))
        return tree

    def index(self, name, depth, names):
        trees = [(self.tree(min(depth, 1), names), extent) for extent in self.tables[name].shape]
        return [("mod", tree, ("const", extent)) if self.rng.random() < 0.6 else tree for tree, extent in trees]

    def state(self, name, depth, names):
        kind = self.rng.choice(["table", "table", "write", "write", "either"]) if depth > 0 else "table"
        if kind == "table":
            return (kind, name)
        earlier, operand = self.state(name, depth - 1, names), self.tree(depth - 1, names)
        if kind == "write":
            return (kind, earlier, operand, *self.index(name, depth - 1, names))
        return (kind, operand, earlier, self.state(name, depth - 1, names))

    def term(self, tree, scope=None):
        scope = scope or self.scalars
        op, *args = tree
        if op in ("name", "const", "table"):
            return scope[args[0]] if op == "name" else expr.const(args[0]) if op == "const" else self.resolve(args[0])
        if op in ("sum", "all"):
            variable = expr.var(args[0], 0)
            body = self.term(args[2], {**scope, args[0]: variable})
            return (expr.sum_over if op == "sum" else expr.for_all)(variable, self.term(args[1], scope), body)
        terms = [self.term(arg, scope) for arg in args]
        if op == "cell":
            return expr.cell(terms[0], terms[1:])
        if op == "write":
            return expr.write(terms[0], terms[2:], terms[1])
        if op == "either":
            return expr.either(expr.truth(terms[0]), *terms[1:])
        return OPERATIONS[op][1](*terms)

    def value(self, tree, point, scope=None):
        """An integer, or for a state of a table a function from index to integer."""
        scope = scope or {name: point.cells[name][0] for name in "abc"}
        op, *args = tree
        if op in ("name", "const"):
            return scope[args[0]] if op == "name" else args[0]
        if op == "table":
            table = self.tables[args[0]]
            return lambda at: table.filler if table.position(at) is None else point.of(table)[table.position(at)]
        if op in ("sum", "all"):
            steps = range(self.value(args[1], point, scope))
            return int((sum if op == "sum" else all)(self.value(args[2], point, {**scope, args[0]: n}) for n in steps))
        values = [self.value(arg, point, scope) for arg in args]
        if op == "cell":
            return values[0](values[1:])
        if op == "write":
            return lambda at: values[1] if at == values[2:] else values[0](at)
        if op == "either":
            return values[1] if values[0] else values[2]
        return int(OPERATIONS[op][2](*values))
