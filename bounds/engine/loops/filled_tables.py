"""Tables that one loop fills and later ones follow, as a grouped matmul does with its schedule.

The program is cut after the filling loop. What follows is bounded with those tables as inputs, under facts such as
"every cell below the cursor is less than the next". Those are read off real runs, and proved for one arbitrary place.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, permutations, product
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.loops.invariants import Guesses, with_invariants
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, events, loops
from bounds.engine.loops.transitions import first_trips
from bounds.engine.lowering.slicing import assigned, flatten, instrumented, sliced, terms_of
from bounds.expr import Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.model.program import Assign, Branch, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_MOST_CELLS, _MOST_MODULI, _PLAUSIBLE = 4096, 2, 1 << 24
_END = 0  # the tag of the probe after the loop; that of a write is its table's position, plus 1
Run = dict[Term, list[int]]  # what the loop leaves in each variable and table


class Cut(NamedTuple):
    before: list[Statement]
    filling: Loop
    after: list[Statement]
    tables: list[Term]
    scalars: list[Term]  # the variables that the loop hands on


def cut_of(statements: Sequence[Statement]) -> Cut | None:
    for at, loop in enumerate(statements):
        if isinstance(loop, Loop) and any(it.op == "table" for it in assigned([loop])):
            read = set(e.leaves(*[term for it in flatten(statements[at + 1 :]) for term in terms_of(it)]))
            handed = [variable for variable in assigned([loop]) if variable in read]
            tables, scalars = ([it for it in handed if it.op == op] for op in ("table", "var"))
            writes = [
                it for each in flatten([loop]) if isinstance(each, Assign) for it in each.pairs if it[0] in tables
            ]
            is_plain = all(len(it.data.shape) == 1 and it.data.size <= _MOST_CELLS for it in tables)
            if tables and scalars and is_plain and all(value.op == "write" for _, value in writes):
                return Cut([*statements[:at]], loop, [*statements[at + 1 :]], tables, scalars)
    return None


def _silent(cut: Cut, last: Probe) -> list[Statement]:
    return sliced([*cut.before, cut.filling, last], lambda probe: [probe] if probe is last else [])


def to_scalar(cut: Cut, scalar: Term) -> list[Statement]:
    return _silent(cut, Probe(0, (scalar,)))


def runs(cut: Cut, inputs: Sequence[Valuation], budget: Budget) -> list[tuple[Valuation, Run]]:
    cells = {it: [e.cell(it, [e.const(at)]) for at in range(it.data.size)] for it in cut.tables}
    cells |= {scalar: [scalar] for scalar in cut.scalars}
    interpreter = Interpreter(_silent(cut, Probe(0, tuple(cell for row in cells.values() for cell in row))), "call")
    found: list[tuple[Valuation, Run]] = []

    def record(values: Valuation, tag: int, seen: tuple[int, ...]) -> None:
        rest = iter(seen)
        found.append((values, {name: [next(rest) for _ in row] for name, row in cells.items()}))

    for values in inputs:
        interpreter.run(values, budget, limits.SAMPLE_STEPS, partial(record, values))
    return found


class Claim(NamedTuple):
    """Of the cells at each place below the cursor, less `short`, and the cells after them."""

    condition: Term  # over `Filled.place` and `Filled.pairs`
    short: int


class Filled:
    def __init__(self, cut: Cut, seen: Sequence[Run]) -> None:
        self.cut, self.seen, self.cursor = cut, seen, _cursor(cut)
        self.place = e.cell(Table("a place", (), 0, max(it.data.size for it in cut.tables) - 1).term)
        self.pairs = {
            table: (
                e.var(f"{table.data.name} here", table.lo, table.hi),
                e.var(f"{table.data.name} next", table.lo, table.hi),
            )
            for table in cut.tables
        }

    def _rows(self, claim_of: Term, short: int) -> Iterator[int]:
        """A term's values on the runs."""
        ghosts = [(table, n, ghost) for table, pair in self.pairs.items() for n, ghost in enumerate(pair)]
        value = evaluator([claim_of], [ghost for _, _, ghost in ghosts])
        for run in self.seen:
            for at in range(self._count(claim_of, run[self.cursor][0] - short).data):
                cells = [(*run[table], 0, 0)[min(at + n, table.data.size)] for table, n, _ in ghosts]
                yield value(Valuation({"a place": [at]}), *cells)[0]

    def _count(self, condition: Term, below: Term | int) -> Term:
        """Of the places at which the cells that a claim speaks of exist."""
        ends = [it.data.size - n for it, pair in self.pairs.items() for n in (0, 1) if e.mentions(condition, [pair[n]])]
        return e.minimum(below, *ends)

    def _guesses(self) -> Iterator[Claim]:
        for a, b in self.pairs.values():
            for term in (a, b - a, *[b - a // n * n for n in self._moduli]):
                for short, lo, hi in islice(self._ranges(term), 1):
                    yield from (Claim(e.ge(term, lo), short), Claim(e.le(term, hi), short))
            for short, _, _ in islice(self._ranges(a), 1):
                yield Claim(e.implies(e.le(self.place, 0), e.eq(a, next(self._rows(a, short)))), short)
        yield from self._alignments

    @cached_property
    def _moduli(self) -> list[int]:
        later = [term for statement in flatten(self.cut.after) for term in terms_of(statement)]
        divisors = (part.args[1].constant for part in e.walk(later) if part.op in ("div", "mod"))
        return sorted({n for n in divisors if n and 1 < n < _MOST_CELLS})[:_MOST_MODULI]

    @cached_property
    def _alignments(self) -> dict[Claim, Claim]:
        """A tile is full unless it is its owner's last. That is easy to prove, and has a consequence that adds up."""
        found = {}
        for ((owner, next_owner), (a, b)), n in product(permutations(self.pairs.values(), 2), self._moduli):
            for _, _, full in islice(self._ranges(span := b - a // n * n), 1):
                consequence = e.le(e.cdiv(b, n) - b // n, next_owner - owner)
                found[Claim(e.implies(e.eq(owner, next_owner), e.eq(span, full)), 1)] = Claim(consequence, 1)
        return found

    def _ranges(self, term: Term) -> Iterator[tuple[int, int, int]]:
        """For each `short` at which the runs show no cell that was never written: the least and the most."""
        for short in (-1, 0, 1):
            if (values := [*self._rows(term, short)]) and max(map(abs, values)) < _PLAUSIBLE:
                yield short, min(values), max(values)

    def proved(self, legal: LegalInputs, budget: Budget) -> list[Claim]:
        claims = [it for it in dict.fromkeys(self._guesses()) if it.condition.op != "const" and all(self._rows(*it))]
        ghosts = [ghost for pair in self.pairs.values() for ghost in pair]
        start = Assign(
            tuple((pair[n], e.cell(it, [self.place + n])) for it, pair in self.pairs.items() for n in (0, 1))
        )
        statements = [
            *instrumented(self.cut.before, lambda probe: []),
            start,
            *self._with_ghosts(instrumented([self.cut.filling], lambda probe: [])),
            Probe(_END, (self.cursor, *ghosts)),
        ]
        statements = sliced(statements, lambda probe: [probe])
        summary = ProgramSlice(legal, statements, budget).summary
        summary = with_invariants(summary, legal.theory.coarse, budget.part(0.9), [partial(self._invariants, claims)])
        found: list[Claim] = []
        for place, end in (it for it in events(summary) if it[1].tag == _END):
            prover, put = Prover(legal.theory, budget, place.context), e.Substitution(dict(zip(ghosts, end.terms[1:])))
            for condition, short in claims:
                below = e.lt(self.place, self._count(condition, end.terms[0] - short))
                if all(condition is not it.condition for it in found) and prover.proves(put(condition), below):
                    found.append(Claim(condition, short))
        return self._essential(found, Prover(legal.theory.like(()), budget))

    def _essential(self, claims: list[Claim], prover: Prover) -> list[Claim]:
        """With each alignment's consequence in its place, and without those that others imply, here or one place on."""
        onward = e.Substitution({self.place: self.place + 1, **dict(self.pairs.values())})
        later = {b for _, b in self.pairs.values()}

        def stated(claim: Claim) -> Term:
            return e.implies(e.lt(self.place, self._count(claim.condition, self.cursor - claim.short)), claim.condition)

        given, claims = [*map(stated, claims)], [self._alignments.get(it, it) for it in claims]
        claims = [it for it in claims if prover.proves(stated(it), *given, work=limits.TINY_CHECK)]
        for claim in sorted(claims, key=lambda claim: -e.size(claim.condition)):
            others = [it for it in claims if it is not claim]
            known = [it.condition for it in others if it.short <= claim.short]
            known += [
                onward(it.condition) for it in others if it.short < claim.short and not e.mentions(it.condition, later)
            ]
            claims = others if prover.proves(claim.condition, *known, work=limits.TINY_CHECK) else claims
        return claims

    def _with_ghosts(self, statements: Sequence[Statement]) -> Iterator[Statement]:
        for each in statements:
            if isinstance(each, Loop):
                each = each._replace(body=[*self._with_ghosts(each.body)])
            elif isinstance(each, Branch):
                each = Branch(each.condition, [*self._with_ghosts(each.then)], [*self._with_ghosts(each.otherwise)])
            for table, write in each.pairs if isinstance(each, Assign) else ():
                if table in self.pairs:
                    (_, value, at), pair = write.args, self.pairs[table]
                    yield Probe(self.cut.tables.index(table) + 1, (at, value))
                    yield Assign(tuple((it, e.ite(e.eq(at, self.place + n), value, it)) for n, it in enumerate(pair)))
            if isinstance(each, Assign):
                each = Assign(tuple(pair for pair in each.pairs if pair[0] not in self._only_written))
            yield each

    @cached_property
    def _only_written(self) -> set[Term]:
        terms = (term for statement in flatten([self.cut.filling]) for term in terms_of(statement))
        return set(self.pairs) - {part.args[0] for part in e.walk(terms) if part.op == "cell"}

    def _invariants(self, claims: Sequence[Claim], items: Sequence[Item]) -> Guesses:
        """Each claim below the cursor so far; and at it, with what the next trip is going to write there."""
        found: Guesses = {}
        for loop in loops(items):
            writes = [event for event in first_trips(loop.body)[0] if event.tag > _END]
            heads = {phi.variable: phi.head for phi in loop.scalars}
            if not writes:
                continue
            cursor = min((event.terms[0] for event in writes), key=lambda at: e.parts(at)[1])
            coming = {self.cut.tables[it.tag - 1]: it.terms[1] for it in writes if it.terms[0] is cursor}
            ghosts = [(table, self.place + n, it) for table, pair in self.pairs.items() for n, it in enumerate(pair)]
            soon = {it: e.ite(e.eq(at, cursor), coming[table], it) for table, at, it in ghosts if table in coming}
            there = [
                (e.and_(e.eq(at, cursor), e.lt(at, table.data.size)), it) for table, at, it in ghosts if it in soon
            ]
            guesses = [e.implies(test, e.eq(it, soon[it])) for test, it in there]
            for condition, short in claims:
                below = [e.lt(self.place, self._count(condition, cursor - short + n)) for n in (0, 1)]
                early = e.implies(below[1], e.substitute(condition, soon))
                guesses += [e.implies(below[0], condition), e.implies(loop.at_head()(loop.going), early), early]
            put, hidden = (
                e.Substitution({loop.counter: loop.turn} | {it: heads[it] for _, _, it in ghosts if it in heads}),
                loop.own() - {*heads.values(), loop.turn},
            )
            free = {it for _, _, it in ghosts} | hidden
            found[loop.counter] = [guess for guess in map(put, guesses) if not e.mentions(guess, free)]
        return found

    def as_inputs(self, claims: Sequence[Claim], inputs: dict[Term, Table]) -> list[Term]:
        """The claims as facts about the tables that stand for what the loop hands on."""
        at = e.var("place", 0, self.place.hi)
        cells = {pair[n]: e.cell(inputs[it].term, [at + n]) for it, pair in self.pairs.items() for n in (0, 1)}
        put, cursor = e.Substitution({self.place: at, **cells}), e.cell(inputs[self.cursor].term)
        return [e.for_all(at, self._count(condition, cursor - short), put(condition)) for condition, short in claims]


def _cursor(cut: Cut) -> Term:
    """The scalar that the places of the writes depend on, or else the first."""
    pairs = [pair for each in flatten([cut.filling]) if isinstance(each, Assign) for pair in each.pairs]
    places = e.leaves(*[value.args[2] for table, value in pairs if table in cut.tables])
    return next((scalar for scalar in cut.scalars if scalar in places), cut.scalars[0])
