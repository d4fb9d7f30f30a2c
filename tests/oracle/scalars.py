"""Random scalar expressions, as source text with a range that holds their value."""

from itertools import product
from typing import NamedTuple


class Scalar(NamedTuple):
    text: str
    low: int
    high: int

    def __str__(self):
        return self.text


def _corners(text, function, *operands):
    values = [function(*corner) for corner in product(*((each.low, each.high) for each in operands))]
    return Scalar(text, min(values), max(values))


class Scalars:
    """Builds on `atoms`, each of which gives a traced int32. So no result is a constant that tracing would check."""

    def __init__(self, chance, features, atoms=()):
        self.chance, self.features, self.atoms = chance, features, list(atoms)

    def add(self, text, low, high):
        self.atoms.append(lambda _: Scalar(text, low, high))

    def atom(self):
        """The newest atoms are the likeliest, so that what a statement has just set up is used."""
        at = self.chance.choices(range(len(self.atoms)), range(2, len(self.atoms) + 2))[0]
        return self.atoms[at](Scalars(self.chance, self.features, self.atoms[:at]))

    def any(self, depth=1):
        if depth == 0 or self.chance.random() < 0.5:
            return self.atom()
        a, n = self.any(depth - 1), self.chance.randint(1, 3)
        op = self.chance.choice(["add", "sub", "mul", "offset", "abs", "div", "floordiv", "bits", "shift", "where"])
        self.features.add(f"scalar {op}")
        if op in ("add", "sub", "mul", "where"):
            b = self.atom()
            if op == "where":
                return Scalar(f"jnp.where({self.test(0)}, {a}, {b})", min(a.low, b.low), max(a.high, b.high))
            sign, function = {"add": ("+", int.__add__), "sub": ("-", int.__sub__), "mul": ("*", int.__mul__)}[op]
            return _corners(f"({a} {sign} {b})", function, a, b)
        if op == "offset":
            return _corners(f"({n} - {a})", lambda value: n - value, a)
        if op == "abs":
            return Scalar(f"jnp.abs({a} - {n})", max(0, a.low - n, n - a.high), max(n - a.low, a.high - n))
        if op == "div":
            return _corners(f"lax.div({a}, {n + 1})", lambda value: int(value / (n + 1)), a)
        if op == "floordiv":
            return _corners(f"({a} // {n + 1})", lambda value: value // (n + 1), a)
        if op == "shift":
            return _corners(f"({a} >> {n})", lambda value: value >> n, a)
        return Scalar(f"({a} & {n})", 0, n)

    def within(self, low, high, depth=1):
        """A value that is certain to lie in this range."""
        if not self.atoms:
            value = self.chance.randint(low, high)
            return Scalar(str(value), value, value)
        a = self.any(depth)
        if low <= a.low and a.high <= high:
            return a
        if a.low >= 0 and low <= 0 and a.high >= 128 > high > 0:  # tells a large byte from a negative one
            return Scalar(f"lax.div({a}, {a.high // (high + 1) + 1})", 0, high)
        if low == 0 and self.chance.random() < 0.3:
            self.features.add("scalar mod")
            return Scalar(f"lax.rem({a}, {high + 1})" if a.low >= 0 else f"({a} % {high + 1})", 0, high)
        self.features.add("scalar clip")
        text = f"jnp.minimum({a}, {high})" if a.low >= low else f"jnp.clip({a}, {low}, {high})"
        return _corners(text, lambda value: min(max(value, low), high), a)

    def overstepping(self, size):
        """An index that may well miss 0 to `size - 1`, by one."""
        a, below = self.within(0, size), self.chance.random() < 0.25
        shift = -1 - a.low if below else size - a.high
        return _corners(f"({a} + {shift})", lambda value: value + shift, a) if shift else a

    def test(self, depth=1):
        a = self.any(depth)
        return f"({a} {self.chance.choice(['<', '<=', '>', '>=', '==', '!='])} {self.chance.randint(a.low, a.high)})"
