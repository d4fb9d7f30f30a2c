"""The terms that a potential is a linear combination of. They are all taken from the program itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bounds import expr as e
from bounds.engine.loops.guesses import resets
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms, loops, places
from bounds.engine.loops.transitions import has_events, terms_ahead
from bounds.expr import Term

LEVELS = 4


def features(
    items: Sequence[Item], around: Sequence[LoopSummary], level: int, related: Sequence[Item], sums: Sequence[Term]
) -> dict[Term, int]:
    """Terms over what is known at the start of a trip of the last of `around`, each with a weight for how odd it is.

    - Level 0: counters and state, also split on whether the trip reaches an inner loop, or an event.
    - Level 1: cells, trip counts, and the parts of `sums` (those that the assumptions limit) before a cell.
    - Level 2: the minima, maxima and quotients in amounts, also those in `related`, a summary with more events;
      and cells, split on first trips.
    - Level 3: all these, split on the tests that guard events and on first trips.
    """
    loop = around[-1]
    own = terms_ahead(loop.body, [phi.next for phi in loop.scalars])
    controls = [term for outer in around for term in (outer.trips if outer.counted else outer.going, outer.guard)]
    twin = terms_ahead(next((other for other in loops(related) if other.counter is loop.counter), loop).body)
    unknown = {leaf for leaf in e.leaves(*own, *controls, *twin) if leaf.op == "var"} - known_at(items, around)

    def usable(terms: Iterable[Term], most: int) -> list[Term]:
        varying = (term for term in dict.fromkeys(terms) if term.lo < term.hi)
        fit = (term for term in varying if all(part.op != "wrap" for part in e.walk([term])))
        return sorted((term for term in fit if not e.mentions(term, unknown)), key=e.size)[:most]

    def pieces(terms: Iterable[Term], *ops: str) -> Iterator[Term]:
        return (part for part in e.walk(terms) if part.op in ops)

    def split(tests: Iterable[Term], factors: dict[Term, int]) -> dict[Term, int]:
        return {e.ite(test, factor, 0): 3 * weight for test in tests for factor, weight in factors.items()}

    state = [variable for outer in around for variable in (outer.counter, *[phi.head for phi in outer.scalars])]
    found = dict.fromkeys([e.ONE, *usable([*state, *resets(loop)], 16)], 1)
    inner = [item for item in loop.body if isinstance(item, LoopSummary) and has_events(item.body)]
    tests = usable([e.and_(item.guard, item.at_entry()(item.going)) for item in inner], 2)
    guards = [part for item in loop.body if has_events([item]) for part in e.conjuncts(item.guard)]
    tests += usable([guard for guard in guards if not e.mentions(guard, [loop.counter])], 1)
    extra = split(tests, found)
    reads = usable(pieces([*controls, *own], "cell"), 8)
    if level >= 1:
        counts = [atom for outer in around if outer.counted for atom in e.parts(outer.trips)[0]]
        found = dict.fromkeys([*usable(counts, 6), *reads, *_prefixes(reads, sums)], 2) | found
    if level >= 2:
        shaped = ("min", "max", "div", "mod")
        found = dict.fromkeys([*usable(pieces(own, *shaped), 6), *usable(pieces(twin, *shaped), 4)], 4) | found
        extra |= split(usable([e.le(loop.counter, 0)], 1), dict.fromkeys([e.ONE, *reads], 2))
    if level >= 3:
        outer_events = all_terms([item for outer in around[:-1] for item in outer.body if isinstance(item, Event)])
        extra |= split(usable([*guards, *pieces([*own, *outer_events], "eq")], 2), found)
        extra |= split(usable([e.le(loop.counter, 0)], 1), found)
    return {term: weight for term, weight in (extra | found).items() if term is not e.ZERO}


def known_at(items: Sequence[Item], around: Sequence[LoopSummary]) -> set[Term]:
    """The variables that have values at the start of a trip."""
    known = {variable for loop in around for variable in (loop.counter, *[phi.head for phi in loop.phis])}
    path = {loop.counter for loop in around}
    for item, _, outer in places(items):
        if item is around[-1]:
            break
        if isinstance(item, LoopSummary) and item.counter not in path and all(loop.counter in path for loop in outer):
            known.update(item.results())
    return known


def _prefixes(reads: Sequence[Term], sums: Sequence[Term]) -> Iterator[Term]:
    """For a sum that an assumption limits, how much of it lies before each cell that is read."""
    for limited in sums:
        body, index, count = limited.args
        for pattern in (part for part in e.walk([body]) if part.op == "cell" and index in part.args):
            for read in [read for read in reads if read.args[0] is pattern.args[0]][:2]:
                yield e.rebuild(limited, [body, index, e.minimum(read.args[pattern.args.index(index)], count)])
                yield limited
