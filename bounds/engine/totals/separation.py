"""A total as a sum over the rows of some tables, such as the sequences of a batch.

Each trip of one loop reads its own row, through a few unknowns: a cell, or for a table of offsets the gap to the next.
What a trip starts for the next row, as a prefetch does, is split off by cases and left for that row to pay.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, all_terms, edited, known_after, loops, mapped
from bounds.engine.loops.transitions import has_events
from bounds.expr import Term
from bounds.solve import limits
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.summation import join_tiles

_MOST_SPLITS = 4  # of one item
_PERIODS = (2, 4, 8, 16, 32, 64, 128)


class Inseparable(Exception):
    pass


class Unknown(NamedTuple):
    """Of a row. It stands for `meaning`, which is over the loop's counter."""

    own: Term
    next: Term
    meaning: Term


class Rows(NamedTuple):
    """`own` and `asks` are over the unknowns, the loop's counter and scalar inputs."""

    loop: LoopSummary
    position: Term  # of a trip's row
    unknowns: list[Unknown]
    facts: Term  # over the unknowns
    own: list[Item]
    asks: list[Item]  # an event with the tag n leaves `ahead[n]` to the next row, and has the values of its parameters
    ahead: list[tuple[list[Item], list[Term]]]  # over the unknowns and those parameters
    link: tuple[int, Term] | None = None  # an unknown, such as an offset, and its value in the next row


def abstracted(items: Sequence[Item], inner: Sequence[Term]) -> tuple[list[Item], dict[Term, Term]]:
    """With a parameter for each largest term that is free of these variables and of the items' own."""
    own = {variable for loop in loops(items) for variable in (*loop.own(), *loop.results())}
    varying, parameters = e.dependents(all_terms(items), {*inner, *own}), dict[Term, Term]()

    def parameter(term: Term) -> Term:
        if not e.leaves(term):
            return term
        if e.is_state(term) or any(part.op == "index" for part in e.walk([term])):
            raise Inseparable
        made = e.var(f"parameter {len(parameters)}", term.lo, term.hi)
        return e.truth(parameters.setdefault(term, made)) if term.is_condition else parameters.setdefault(term, made)

    def step(term: Term, args: Sequence[Term]) -> Term:
        if term not in varying:
            return term
        fixed = [arg not in varying for arg in term.args]
        if term.op == "add":
            pairs = list(zip(args, term.data[0]))
            outer = e.combine(pair for pair, is_fixed in zip(pairs, fixed) if is_fixed)
            return e.combine((pair for pair, is_fixed in zip(pairs, fixed) if not is_fixed), term.data[1]) + parameter(
                outer
            )
        return e.rebuild(term, [parameter(arg) if is_fixed else arg for arg, is_fixed in zip(args, fixed)])

    rewrite = e.Rewrite(step)
    bare = edited(items, lambda it: it._replace(invariants=()) if isinstance(it, LoopSummary) else it)
    return mapped(bare, lambda term: rewrite(term) if term in varying or term in own else parameter(term)), parameters


class Separator:
    """`prover` knows what holds before the loop."""

    def __init__(self, loop: LoopSummary, prover: Prover) -> None:
        self.loop, self.outside, self.inside = loop, prover, prover.fork(*loop.inside())
        places = [at for read in _reads(all_terms(loop.body)) for at in read.args[1:] if self._is_row(at)]
        if not loop.counted or not places:
            raise Inseparable
        self.position = min(places, key=lambda at: e.parts(at)[1])
        self._tables = {it.args[0] for it in _reads(all_terms(loop.body)) if self._offset(it, self.position)}
        self._unknowns: dict[Term, Unknown] = {}
        self._ahead: list[tuple[list[Item], list[Term]]] = []

    def _is_row(self, at: Term) -> bool:
        start = at - self.loop.counter
        return not e.mentions(start, self.loop.own()) and all(leaf.op == "table" for leaf in e.leaves(start))

    def _offset(self, read: Term, position: Term) -> tuple[int, int] | None:
        """The axis by which a read goes through the rows, and how far on it is."""
        for axis in range(1, len(read.args)):
            others = [at for other, at in enumerate(read.args) if other not in (0, axis)]
            if (offset := (read.args[axis] - position).constant) is not None and not e.leaves(*others):
                return axis, offset
        return None

    def _rises(self, read: Term) -> bool:
        return read.args[0] in self.inside.theory.matcher.rises

    def _looks_ahead(self, *terms: Term) -> bool:
        def is_own(read: Term) -> bool:
            found = self._offset(read, self.position)
            return found is not None and found[1] <= self._rises(read)

        moving = e.dependents(terms, [self.loop.counter])
        return any(read in moving and not is_own(read) for read in _reads(terms))

    def first_trip(self, event: Event) -> Event | None:
        """An event outside the loop as one of its first trip, if it happens only when there is one."""
        enters = e.and_(self.loop.guard, e.ge(self.loop.trips, 1))
        has_state = any(leaf.op == "var" for leaf in e.leaves(event.guard, event.terms[0]))
        if has_state or not self.outside.proves(enters, event.guard):
            return None
        return event._replace(guard=e.and_(event.guard, e.le(self.loop.counter, 0)))

    def rows(self, before: Sequence[Event]) -> Rows:
        cases = self._by_cases([*before, *self.loop.body], self.inside.fork())
        own = edited(cases, lambda item: None if isinstance(item, Event) and item.tag else item)
        asks = edited(cases, lambda item: None if isinstance(item, Event) and not item.tag else item)
        everything = [*own, *asks, *[item for items, _ in self._ahead for item in items]]
        used = set(e.leaves(*all_terms(everything)))
        unknowns = [it for it in self._unknowns.values() if it.own in used or it.next in used]
        now = e.Substitution({it.next: it.own for it in unknowns})
        ahead = [(mapped(items, now), parameters) for items, parameters in self._ahead]
        rows = Rows(self.loop, self.position, unknowns, self._facts(unknowns), own, asks, ahead)
        for phi in (phi for phi in self.loop.scalars if phi.head in used):  # such as a running offset
            step = self._over_unknowns(e.TRUE)(phi.next - phi.head)
            added = [it for it in self._unknowns.values() if it not in unknowns and e.mentions(step, [it.own])]
            carried = self._unknown(phi.head)
            if not {it.own for it in self._unknowns.values()}.issuperset(e.leaves(step)):
                raise Inseparable
            rows = _moved(rows, phi.head, carried.own)._replace(unknowns=[*unknowns, *added, carried])
            return self._linked(rows, len(rows.unknowns) - 1, step)
        for at, (_, _, meaning) in enumerate(unknowns):
            if meaning.op == "cell" and self._rises(meaning):
                gap = self._unknown(e.substitute(meaning, {self.loop.counter: self.loop.counter + 1}) - meaning)
                return self._linked(rows._replace(unknowns=[*unknowns, *[gap] * (gap not in unknowns)]), at, gap.own)
        return rows

    def _linked(self, rows: Rows, at: int, gap: Term) -> Rows:
        """Where an offset itself matters, and not only its gaps. Often its residue alone does, as for an alignment."""
        offset, _, meaning = rows.unknowns[at]

        def terms(each: Rows) -> list[Term]:
            return all_terms([*each.own, *each.asks, *[item for items, _ in each.ahead for item in items]])

        def repeats(period: int) -> bool:
            later = e.Substitution({anywhere: anywhere + period})
            same = e.and_(
                *[e.eq(term, later(term)) for term in terms(_moved(rows, offset, anywhere)) if not e.is_state(term)]
            )
            return Prover(self.inside.theory.like(()), self.inside.budget).proves(same, work=limits.SMALL_CHECK)

        anywhere = e.var("any offset")
        period = next((n for n in _PERIODS if n <= offset.hi - offset.lo and repeats(n)), None)
        if period is None:
            return rows._replace(link=(at, offset + gap))
        residue = e.var("residue", 0, period - 1)
        unknowns = [
            Unknown(residue, residue, meaning % period) if n == at else it for n, it in enumerate(rows.unknowns)
        ]
        facts = e.and_(*[fact for fact in e.conjuncts(rows.facts) if not e.mentions(fact, [offset])])
        return _moved(rows, offset, residue)._replace(
            unknowns=unknowns, facts=facts, link=(at, (residue + gap) % period)
        )

    def _by_cases(self, items: Sequence[Item], prover: Prover, splits: int = 0) -> list[Item]:
        result: list[Item] = []
        for item in _merged(items):
            if isinstance(item, Assumed):
                pass
            elif not self._looks_ahead(*all_terms([item])):
                result += mapped([item], self._over_unknowns(item.guard))
            elif isinstance(item, LoopSummary) and not self._looks_ahead(*all_terms([item._replace(body=[])])):
                (bare,) = mapped([item._replace(body=[])], self._over_unknowns(e.TRUE))
                assert isinstance(bare, LoopSummary)
                result.append(bare._replace(body=self._by_cases(item.body, prover.fork(*item.inside()))))
            elif splits < _MOST_SPLITS and (test := self._test(item)) is not None:
                sides = [it for side in (test, e.not_(test)) for it in _under(item, side, prover)]
                result += self._by_cases(sides, prover.fork(), splits + 1)
            else:
                result += self._left_for_next(item)
            prover.add(known_after(item))
        return result

    def _test(self, item: Item) -> Term | None:
        """One on this row alone, which decides whether the next is read."""
        terms, hidden = all_terms([item]), {it for loop in loops([item]) for it in (*loop.own(), *loop.results())}
        places = [at for read in _reads(terms) for at in read.args[1:]]
        tests = [part for at in places for part in e.parts(at)[0] if part.is_condition]
        choices = (
            part for part in reversed([*e.walk(terms)]) if part.op == "ite" and self._looks_ahead(*part.args[1:])
        )
        tests += [choice.args[0] for choice in choices]
        return next((test for test in tests if not self._looks_ahead(test) and not e.mentions(test, hidden)), None)

    def _left_for_next(self, item: Item) -> Iterator[Event]:
        for each in mapped([item], self._over_unknowns(item.guard, row=1)):
            later = [it.next for it in self._unknowns.values()]
            known = [test for test in e.conjuncts(each.guard) if not e.mentions(test, later)]
            rest = each._replace(guard=e.and_(*[test for test in e.conjuncts(each.guard) if test not in known]))
            items, parameters = abstracted([rest], later)
            self._ahead.append((items, list(parameters.values())))
            yield Event(len(self._ahead), e.and_(*known), tuple(parameters))

    def _over_unknowns(self, guard: Term, row: int = 0) -> e.Rewrite:
        """Offsets count from that of this row, or of the next."""
        counter = self.loop.counter
        is_first = e.le(counter, 0) in e.conjuncts(guard)
        start = e.substitute(self.position, {counter: e.ZERO})

        def step(term: Term, args: Sequence[Term]) -> Term:
            for position in (self.position, *[start] * is_first) if term.op == "cell" else ():
                found = self._offset(term, position)
                if found is not None and 0 <= found[1] <= 1 + self._rises(term) and term.args[0] in self._tables:
                    return self._value(term, *found, position, row)
            return e.rebuild(term, args)

        return e.Rewrite(step)

    def _value(self, read: Term, axis: int, offset: int, position: Term, row: int) -> Term:
        def at(place: Term) -> Term:
            return e.rebuild(read, [*read.args[:axis], place, *read.args[axis + 1 :]])

        cell = at(self.position)
        if not self._rises(read):
            return self._unknown(cell)[offset]
        gaps = self._unknown(at(self.position + 1) - cell)[:2]
        base = at(position) if at(position).op == "const" else self._unknown(cell)[row] - e.total(gaps[:row])
        return base + e.total(gaps[:offset])

    def _unknown(self, meaning: Term) -> Unknown:
        if meaning not in self._unknowns:
            hi, lo = (self.inside.maximum(meaning * sign, work=limits.QUICK_CHECK) * sign for sign in (1, -1))
            if lo > hi:  # no trip runs
                raise Inseparable
            own, next_ = (e.var(f"{which} row {len(self._unknowns)}", lo, hi) for which in ("this", "next"))
            self._unknowns[meaning] = Unknown(own, next_, meaning)
        return self._unknowns[meaning]

    def _facts(self, unknowns: Sequence[Unknown]) -> Term:
        matcher, own, put = self.inside.theory.matcher, {it.own for it in unknowns}, self._over_unknowns(e.TRUE)
        instances = (it for read in _reads([it.meaning for it in unknowns]) for it in matcher.instances(read, {}))
        claims = [e.not_(part) for it in instances for part in e.conjuncts(e.not_(it))]
        claims = [it for it in dict.fromkeys(claims) if e.leaves(put(it)) and own.issuperset(e.leaves(put(it)))]
        return e.and_(*[put(claim) for claim in claims if self.inside.proves(claim, work=limits.QUICK_CHECK)])


def _moved(rows: Rows, variable: Term, value: Term) -> Rows:
    put = e.Substitution({variable: value})
    ahead = [(mapped(items, put), parameters) for items, parameters in rows.ahead]
    return rows._replace(own=mapped(rows.own, put), asks=mapped(rows.asks, put), ahead=ahead)


def _reads(terms: Sequence[Term]) -> list[Term]:
    return [part for part in e.walk(terms) if part.op == "cell"]


def _merged(items: Sequence[Item]) -> list[Item]:
    """Events under one guard become one, at the end of their scope."""
    amounts: dict[Term, list[Term]] = {}
    for event in (item for item in items if isinstance(item, Event)):
        amounts.setdefault(event.guard, []).append(event.terms[0])
    merged = [Event(0, guard, (join_tiles(e.total(terms)),)) for guard, terms in amounts.items()]
    return [*[item for item in items if not isinstance(item, Event)], *merged]


def _under(item: Item, test: Term, prover: Prover) -> list[Item]:
    put = e.Substitution({test: e.TRUE, e.not_(test): e.FALSE})
    guard = e.and_(test, Simplifier(prover, test)(put(item.guard)))
    if prover.proves(e.not_(guard), work=limits.QUICK_CHECK):
        return []
    simplify = Simplifier(prover, guard)
    change = put if isinstance(item, LoopSummary) else lambda term: simplify(put(term))
    return [it._replace(guard=guard) for it in mapped([item._replace(guard=e.TRUE)], change)]


def row_loops(items: Sequence[Item]) -> list[LoopSummary]:
    return [item for item in items if isinstance(item, LoopSummary) and has_events(item.body)]
