"""The terms that a potential is a linear combination of. They are all taken from the program itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bounds import expr as e
from bounds.engine.candidates import lifted, scalars
from bounds.engine.folding import has_events
from bounds.engine.summary import Cycle, Event, Item, all_terms, cycles, places
from bounds.expr import Term

LEVELS = 3
_LARGEST = 1 << 30  # a term that can pass this is too wild to help
_MOST = {"plain": 14, "shaped": 10, "tests": 6}


def features(
    items: Sequence[Item], around: Sequence[Cycle], level: int, related: Sequence[Item], sums: Sequence[Term]
) -> list[tuple[Term, int]]:
    """Terms over what is known at the start of a trip of the last of `around`, each with a weight for how odd it is.

    Level 0 has counters, state, trip counts and cells. Level 1 adds the pieces of amounts, and a split on whether the
    trip reaches an inner cycle. Level 2 splits on first trips, last trips and guards too.
    `related` is a summary with the same cycles and further events, and `sums` are those that the assumptions limit.
    """
    cycle = around[-1]
    known = _known(items, around)
    own = lifted(cycle.body, [slot.next for slot in scalars(cycle)])
    controls = [term for outer in around for term in (outer.trips if outer.counted else outer.going, outer.guard)]
    outer_terms = [term for outer in around[:-1] for term in all_terms([i for i in outer.body if isinstance(i, Event)])]
    unknown = {leaf for leaf in e.leaves(*own, *controls, *outer_terms) if leaf.op == "var"} - known

    def usable(terms: Iterable[Term], most: int) -> list[Term]:
        fit = (term for term in dict.fromkeys(terms) if term.lo < term.hi and max(term.hi, -term.lo) < _LARGEST)
        return sorted((term for term in fit if not e.mentions(term, unknown)), key=e.size)[:most]

    def pieces(terms: Iterable[Term], ops: Sequence[str]) -> Iterator[Term]:
        return (part for part in e.walk(terms) if part.op in ops)

    counters = [outer.counter for outer in around]
    state = [slot.head for outer in around for slot in scalars(outer)]
    counts = [atom for outer in around if outer.counted for atom in e.parts(outer.trips)[0]]
    reads = usable(pieces([*own, *controls, *outer_terms], ["cell"]), _MOST["plain"])
    plain = [*usable([*counters, *state, *counts], 2 * _MOST["plain"]), *reads, *_prefixes(reads, sums)]
    found = dict.fromkeys([e.ONE, *plain], 1)
    if level > 0:
        twin = next((other for other in cycles(related) if other.counter is cycle.counter), cycle)
        events = lifted(twin.body)
        shaped = usable(pieces([*events, *own], ["min", "max", "div", "mod"]), _MOST["shaped"])
        inner = [i for i in cycle.body if isinstance(i, Cycle) and has_events(i.body)][:2]
        splits = usable([e.and_(i.guard, i.at_entry()(i.going)) for i in inner], 2)
        if level > 1:
            guards = [part for i in cycle.body if has_events([i]) for part in e.conjuncts(i.guard)]
            ends = [test for outer in around for test in (e.le(outer.counter, 0), e.ge(outer.counter + 1, outer.trips))]
            splits += usable(pieces(guards, ["le", "eq"]), 3) + usable(ends, _MOST["tests"])
        found |= {term: 2 for term in shaped if term not in found}
        factors = [e.ONE, *plain, *(shaped if level > 1 else ())]
        found |= {
            term: 4
            for test in splits
            for factor in factors
            if (term := e.ite(test, factor, 0)) not in found and term.op != "const"
        }
    return list(found.items())


def _known(items: Sequence[Item], around: Sequence[Cycle]) -> set[Term]:
    """The variables that have values at the start of a trip."""
    known = {variable for cycle in around for variable in (cycle.counter, *[slot.head for slot in cycle.slots])}
    for item, _, outer in places(items):
        if item is around[-1]:
            break
        if (
            isinstance(item, Cycle)
            and not any(item is cycle for cycle in around)
            and all(any(o is c for c in around) for o in outer)
        ):
            known.update(item.results())
    return known


def _prefixes(reads: Sequence[Term], sums: Sequence[Term]) -> Iterator[Term]:
    """For a sum that an assumption limits, how much of it lies before each cell that is read."""
    for limited in sums:
        body, index, count = limited.args
        found = 0
        for pattern in (part for part in e.walk([body]) if part.op == "cell" and index in part.args):
            for read in (read for read in reads if read.args[0] is pattern.args[0] and found < 2):
                found += 1
                yield e.rebuild(limited, [body, index, e.minimum(read.args[pattern.args.index(index)], count)])
        if found:
            yield limited
