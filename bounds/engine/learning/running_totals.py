"""Terms that grow as a loop's state does. A count, or a semaphore's level, is as a rule a sum of a few of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.engine.learning.rows import ROW, first_row, of_any_row, offset
from bounds.engine.loops.summary import Item, LoopSummary, loops
from bounds.expr import Term

_MOST_AHEAD = 8  # trips between a start and its wait
_MOST_ROWS = 1 << 12


def _summands(loop: LoopSummary, variable: Term) -> dict[Term, int]:
    """What a trip adds to a variable, apart from what inner loops with state do."""
    changes = (e.parts(phi.next)[0] for phi in loop.scalars if phi.variable is variable)
    return {atom: n for atoms in changes for atom, n in atoms.items() if atom.op != "var"}


def laps(items: Sequence[Item], variable: Term) -> Iterator[Term]:
    """For a variable that changes when a count comes to a slot of a ring: how often the count has been there."""
    changes = (term for loop in loops(items) for it in loop.scalars if it.variable is variable for term in it[1:3])
    for test in (part for part in e.walk(changes) if part.op == "eq"):
        for atom, sign in e.parts(test.args[0])[0].items():
            if atom.op == "mod" and atom.args[1].op == "const" and abs(sign) == 1:
                (count, depth), slot = atom.args, atom - test.args[0] * sign
                if all(leaf.op != "var" for leaf in e.leaves(slot)):
                    yield from ((count - slot + depth - before) // depth for before in (1, 0))


def pending(loop: LoopSummary, variable: Term, now: Term) -> Iterator[Term]:
    """What each of the next trips takes from a variable, and what each of the last ones has added."""
    summands = _summands(loop, variable)
    yield from (atom for atom in summands if atom.op == "div")  # of an inner loop that was added up
    added = e.total(atom * n for atom, n in summands.items() if (n > 0) == (atom.hi > 0))
    taken = added - e.total(atom * n for atom, n in summands.items())
    for change, distances in ((taken, range(_MOST_AHEAD)), (added, range(-1, -1 - _MOST_AHEAD, -1))):
        is_stateless = not e.mentions(change, loop.own() - {loop.counter})
        for distance in (each for each in distances if each == 0 or (is_stateless and loop.counted)):
            trip = now + distance
            shifted = e.substitute(change, {loop.counter: trip})
            yield e.ite(e.between(0, trip, loop.trips - 1), shifted, 0) if loop.counted else shifted


def tallies(items: Sequence[Item]) -> Iterator[Term]:
    """For state that counts the rows of a table that pass a test: how many come before each row that a loop is at."""
    tests, rows = dict[Term, int](), dict[Term, None]()
    for loop in loops(items):
        for atom in (atom for phi in loop.scalars for atom in e.parts(phi.next - phi.head)[0] if atom.is_condition):
            reads = [part for part in e.walk([atom]) if part.op == "cell" and len(part.args) == 2]
            if reads and e.mentions(row := first_row(reads), [loop.counter]):
                rows |= dict.fromkeys([row, loop.counter])
                size = min(it.args[0].data.size - offset(it.args[1] - row) for it in reads)
                if (general := of_any_row(atom, reads)) is not None and size <= _MOST_ROWS:
                    tests[general] = size
    return (e.sum_over(ROW, e.clamp(row, 0, size), test) for test, size in tests.items() for row in rows)
