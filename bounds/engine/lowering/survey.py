"""What is true of buffers anywhere in a program. An op may need to know it before its cause has been lowered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from bounds import expr as e
from bounds.expr import Limit, Term
from bounds.model.cores import MOST_SUBCORES
from bounds.model.program import Access, Branch, Loop, Statement

_FACTS = ("exposed", "atomic", "written", "counted", "stored", "indexing")


class Survey:
    """Buffers go by name. If a fact is found after it was looked for, the program is lowered again."""

    def __init__(self) -> None:
        self.exposed: set[str] = set()  # changed at times that this core does not decide
        self.atomic: set[str] = set()  # updated by other cores
        self.sent_to: set[str] = set()  # by remote DMAs
        self.written: set[str] = set()
        self.counted: set[str] = set()  # semaphores that are read
        self.stored: set[str] = set()  # by vector stores
        self.indexing: set[str] = set()  # in vector memory, with integers that address something
        self.relied_on: set[tuple[str, str]] = set()  # one of the above, and a name that was looked for in it
        self.added: dict[str, tuple[Limit, Limit]] = {}  # the least and the most that other cores can add to a cell
        self._known: set[tuple[str, str]] = set()

    def has_news(self, statements: Sequence[Statement], parties: Sequence[Term]) -> bool:
        """Call it after each lowering."""
        before, self._known = self._known, {(fact, name) for fact in _FACTS for name in getattr(self, fact)}
        if not (self._known - before).isdisjoint(self.relied_on):
            return True
        if self.added or not self.atomic:
            return False
        for access, guard, trips in _updates(statements, e.TRUE, ()):
            assert access.adds is not None
            own = [counter for counter, _ in trips if counter in parties and counter.hi < MOST_SUBCORES]
            cores = product(*[range(int(party.hi) + 1) for party in own])
            runs = sum(e.substitute(guard, dict(zip(own, map(e.const, at)))) is not e.FALSE for at in cores)
            times = runs and runs * prod(most for counter, most in trips if counter not in own)
            low, high = self.added.get(name := access.footprint.buffer.name, (0, 0))
            self.added[name] = (
                low + (access.adds.lo * times if times and access.adds.lo < 0 else 0),
                high + (access.adds.hi * times if times and access.adds.hi > 0 else 0),
            )
        return bool(self.added)


def _updates(
    statements: Sequence[Statement], guard: Term, trips: tuple[tuple[Term, Limit], ...]
) -> Iterator[tuple[Access, Term, tuple[tuple[Term, Limit], ...]]]:
    """Each atomic update, with its condition, and the counter and the most trips of each loop around it."""
    for statement in statements:
        if isinstance(statement, Branch):
            tests = [statement.condition, e.not_(statement.condition)]
            fixed = all(leaf.op == "table" or any(leaf is it for it, _ in trips) for leaf in e.leaves(tests[0]))
            for test, block in zip(tests, (statement.then, statement.otherwise)):
                yield from _updates(block, e.and_(guard, test) if fixed else guard, trips)
        elif isinstance(statement, Loop):
            most = e.INF if statement.trips is None else max(statement.trips.hi, 1)
            yield from _updates(statement.body, guard, (*trips, (statement.counter, most)))
        elif isinstance(statement, Access) and statement.adds is not None:
            yield statement, guard, trips
