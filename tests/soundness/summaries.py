"""Runs a summary on one input, and checks each claim in it on the way: ranges, invariants and trip counts."""

import operator
from math import prod

from soundness.oracle import wrap

from bounds.engine.loops.summary import Assumed, LoopSummary


def _quotient(a, b):
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_MEANINGS = {
    "box": lambda a: a, "mul": lambda *factors: prod(factors), "div": lambda a, b: b and a // b,
    "mod": lambda a, b: a % b if b else a, "quot": _quotient, "rem": lambda a, b: a - b * _quotient(a, b),
    "min": min, "max": max, "le": lambda a: a <= 0, "eq": lambda a: a == 0, "not": operator.not_,
    "pow2": lambda a: 1 << a, "bitand": operator.and_,
}  # fmt: skip


class Scope:
    """The values of terms. That of a table's state is a function of the subscripts."""

    def __init__(self, valuation, known):
        self.valuation, self.known, self.done = valuation, known, {}

    def within(self, more):
        return Scope(self.valuation, self.known | more)

    def __call__(self, term):
        if term not in self.done:
            value = self.done[term] = self.known[term] if term in self.known else self._value(term)
            assert callable(value) or term.lo <= value <= term.hi, (
                f"range: {term} is {value}, not in {term.lo}..{term.hi}"
            )
        return self.done[term]

    def _value(self, term):
        op, args = term.op, term.args
        assert op not in ("var", "index"), f"unbound: {term}"
        if op == "const":
            return term.data
        if op == "add":
            return sum(k * self(arg) for arg, k in zip(args, term.data[0])) + term.data[1]
        if op in ("ite", "either"):
            return self(args[1] if self(args[0]) else args[2])
        if op == "and":
            return all(map(self, args))
        if op in ("sum", "all"):
            return (sum if op == "sum" else all)(self.within({args[1]: at})(args[0]) for at in range(self(args[2])))
        if op == "table":
            return lambda *index: self._cell(term.data, index[len(index) - len(term.data.shape) :])
        first, *rest = map(self, args)
        if op == "write":
            return lambda *index: rest[0] if list(index) == rest[1:] else first(*index)
        if op == "overlay":
            return lambda at: rest[0](at) if rest[1] <= at < rest[2] else first(at)
        if op in ("cell", "instance"):
            return first(*rest) if op == "cell" else first
        return wrap(first, term.data) if op == "wrap" else _MEANINGS[op](first, *rest)

    def _cell(self, table, index):
        position = table.position(index)
        return table.filler if position is None else self.valuation.of(table)[position]


class Excluded(Exception):
    """The run breaks an assumption."""


def events(items, scope):
    """The tag and values of each event in a run."""
    for item in items:
        if isinstance(item, Assumed):
            if not scope(item.condition):
                raise Excluded
        elif isinstance(item, LoopSummary):
            yield from _loop(item, scope)
        elif scope(item.guard):
            yield item.tag, [scope(term) for term in item.terms]


def _loop(loop, scope):
    if not scope(loop.guard):  # its results may then be anything in their ranges
        scope.known |= {v: int(max(v.lo, min(7, v.hi))) if v.op == "var" else _least(v) for v in loop.results()}
        return
    state = [scope(phi.entry) for phi in loop.phis]
    for turn in range(2000):
        trip = scope.within({loop.turn: turn, loop.counter: turn} | {s.head: v for s, v in zip(loop.phis, state)})
        for fact in loop.invariants:
            assert trip(fact), f"invariant: {fact} fails at turn {turn}"
        if not trip(loop.going):
            break
        yield from events(loop.body, trip)
        state = [trip(phi.next) for phi in loop.phis]
    assert not loop.counted or scope(loop.trips) == turn, f"trips: {loop.trips} is not {turn}"
    scope.known |= dict(zip(loop.results(), [*state, turn]))


def _least(table):
    return lambda *index: table.lo
