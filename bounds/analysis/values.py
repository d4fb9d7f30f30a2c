"""Questions about values at a point of the program: their range, a condition on them, or the one integer they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.analysis.bounding import UNREACHED, believed, shrunk_witness, value_bound
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.subject import Subject
from bounds.engine.extremes import Extreme, Observed
from bounds.engine.function import block_of
from bounds.engine.grid import Program
from bounds.engine.lowering import dominates, last_defined
from bounds.engine.slicing import sliced
from bounds.engine.summary import Cycle, all_terms
from bounds.errors import InputError
from bounds.expr import INF, Term
from bounds.ir import Block, Op, Value
from bounds.model.program import Assume, Check, Effect, Marker, Probe, Statement
from bounds.solve.budget import Budget


class Point:
    """Just after an op, or the start of a block. Questions are about all the executions that reach it.

    `extra` are further facts, each with the place from which it holds; `program` must watch all these places.
    """

    def __init__(
        self, subject: Subject, program: Program, place: Op | Block, extra: Sequence[tuple[Op | Block, Term]] = ()
    ) -> None:
        self.subject, self.program, self.place, self.extra = subject, program, place, extra
        self.real = not program.lowering.regions.guessed  # whether a run of the model is a run of the program

    @cached_property
    def counters(self) -> tuple[Term, ...]:
        block = self.place if isinstance(self.place, Block) else self.place.parent
        assert block is not None
        return self.program.lowering.counters_at.get(block, ())

    def observe(self, terms: Sequence[Term], budget: Budget) -> Observed:
        """The first term is the one observed. The others can be read from the summary's events."""

        def instrument(effect: Effect | Probe) -> list[Statement]:
            if isinstance(effect, Check) and effect.halts:
                return [Assume(effect.condition, effect.fault, effect.op.line)]
            if not isinstance(effect, Marker) or effect.kind != "at":
                return []
            facts: list[Statement] = [
                Assume(fact, "an added bound") for place, fact in self.extra if place is effect.subject
            ]
            return [*facts, Probe(None, tuple(terms))] if effect.subject is self.place else facts

        return Observed(self.subject.world, sliced(self.program.statements, instrument, until_last_probe=True), budget)

    def constant(self, term: Term, kind: str, budget: Budget) -> int | None:
        """The closed constant bound of kind LB, UB or EQ."""
        observed, limits = self.observe([term], budget), []
        for sign in {"LB": (-1,), "UB": (1,), "EQ": (1, -1)}[kind]:
            extreme = Extreme(observed, sign)
            if not all(event.terms[0].op == "const" for _, event in observed.sightings(observed.plain)):
                extreme.tighten(budget)
            limits.append(believed(extreme.proved * sign, all_terms(observed.plain)))
        return limits[0] if limits[0] == limits[-1] else None

    def parametric(
        self,
        term: Term,
        kind: str,
        budget: Budget,
        given: Sequence[tuple[Term, Term]] | None = None,
        keep: Callable[[Term], bool] | None = None,
    ) -> Term | None:
        """A closed bound over the inputs for which `keep` is true, or else over the symbols of `given`.

        `given` pairs each symbol with the term that it stands for. With neither, every input may appear.
        """
        observed = self.observe([term, *[meaning for _, meaning in given or ()]], budget)
        symbols = {symbol for symbol, _ in given or ()}
        entry = self.subject.inputs.entry

        def allowed(unknown: Term) -> bool:
            if unknown in symbols or (given is not None and keep is None):
                return unknown in symbols
            inputs = all(leaf.op == "table" and leaf.data.name in entry for leaf in e.leaves(unknown))
            return inputs and (keep is None or keep(unknown))

        found = []
        for place, event in observed.sightings():
            value, *meanings = event.terms
            named = {meaning: symbol for (symbol, _), meaning in zip(given or (), meanings) if meaning.op != "const"}
            renamed = e.substitute(value, named)
            if all(
                allowed(part)
                for part in e.walk([renamed], children=lambda t: () if t.op == "cell" else t.args)
                if part.op in ("var", "cell")
            ):
                found.append(renamed)
                continue
            from bounds.solve.parametric import parametric_bound

            ground = [fact for fact in self.subject.inputs.facts if fact.op != "all"]
            facts = [
                *ground,
                *place.context,
                event.guard,
                *[e.eq(symbol, meaning) for meaning, symbol in named.items()],
            ]
            bound = parametric_bound(value, facts, kind, allowed, budget)
            if bound is None:
                return None
            found.append(bound)
        if not found or (kind == "EQ" and len(set(found)) > 1):
            return None
        return e.minimum(*found) if kind == "LB" else e.maximum(*found)

    def verdict(self, condition: Term, budget: Budget, witness: bool = True) -> Verdict:
        observed = self.observe([e.not_(condition), *self.counters], budget)
        failure = Extreme(observed, 1)
        failure.tighten(budget, enough=0, goal=1)
        if failure.proved <= 0:
            return Verdict("proved", reason=UNREACHED if failure.proved == -INF else None, line=self.place.line)
        if self.real and failure.search.value == 1:
            if not witness:
                return Verdict("refuted")
            found = shrunk_witness(self.subject, failure.search, budget)
            _, trip = observed.peak(failure.search.best, 1, budget) or (1, ())
            return Verdict(
                "refuted", found, line=self.place.line, iteration=iteration(self.program, self.counters, trip)
            )
        advice = self.subject.advice(observed.statements, self.subject.depends_on(all_terms(observed.plain)))
        loops = [str(item.source.line) for item in observed.plain if isinstance(item, Cycle) and item.results()]
        cause = (
            f"the invariants found for the loop on line {loops[0]} do not imply it"
            if loops
            else "the solver could not decide it"
        )
        reason = "the time ran out" if budget.stopped() else f"{cause}, and no input that breaks it was found"
        return Verdict(
            "unknown", reason=reason if self.real else self.subject.unfollowed, line=self.place.line, advice=advice
        )


def iteration(program: Program, counters: Sequence[Term], trip: Sequence[int]) -> tuple[tuple[str, int], ...]:
    """Each loop's name with its induction variable's value, or the trip's number where the bounds are not constant."""
    named = []
    for counter, number in zip(counters, trip):
        name, lower, _, step = program.lowering.regions.domains.get(counter, ("", counter, counter, counter))
        if lower.op == step.op == "const":
            named.append((name, lower.data + step.data * number))
        else:
            named.append((f"trip of {name or 'a while loop'}", number))
    return tuple(named)


class _Question:
    """Expressions in the user's language, and the point that they are asked at."""

    def __init__(self, subject: Subject, texts: Sequence[str], at: int | None) -> None:
        from bounds.expr.parsing import parse

        function, named = subject.function, dict[Term, tuple[Value, int | None]]()

        def stand_in(value: Value, axis: int | None) -> Term:
            symbol = e.var(function.name_of(value) if axis is None else f"dim({function.name_of(value)}, {axis})")
            named[symbol] = value, axis
            return symbol

        resolve = subject.inputs.resolver(subject.inputs.tables, stand_in, at)
        self.written = [parse(text, resolve) for text in texts]
        values = [value for value, _ in named.values()]
        place = last_defined(values, function) if values else function.body.blocks[0]
        if at is not None:
            place = _place_at(function.op_at(at), values, at)
            for value in (value for value in values if not dominates(value, place)):
                raise InputError(f"{function.name_of(value)} is not defined on line {at}")
        self.point = Point(subject, subject.program([place]), place)
        put = e.Substitution({symbol: self.point.program.lowering.quantity(*what) for symbol, what in named.items()})
        self.terms = list(map(put, self.written))


def _place_at(op: Op, values: Sequence[Value], line: int) -> Op | Block:
    """After the op on a line; but inside it where the line opens a region, unless the op's results are asked about."""
    blocks = [block for region in op.regions for block in region.blocks if block.line <= line]
    if not op.regions or any(value.owner is op for value in values) or (line == op.end_line != op.line):
        return op
    inner = [block_of(value) for value in values if block_of(value).parent.parent is op]
    return inner[0] if inner else (blocks or op.regions[0].blocks or [op])[-1]


def value(
    subject: Subject, text: str, budget: Budget, at: int | None = None, in_terms_of: Sequence[str] | None = None
) -> Bound:
    question = _Question(subject, [text, *(in_terms_of or ())], at)
    subject.validate(budget)
    point, term = question.point, question.terms[0]
    bound = value_bound(subject, point.observe([term], budget), budget.share(budget.work * 0.7), point.real)
    if (in_terms_of is None and bound.formula is not None) or bound.reason == UNREACHED:
        return bound
    given, keep = None, None
    if in_terms_of is not None:
        tables = [written for written in question.written[1:] if written.op == "table"]
        given = [
            (_symbol(written), meaning)
            for written, meaning in zip(question.written[1:], question.terms[1:])
            if written.op != "table"
        ]
        keep = (lambda unknown: all(leaf in tables for leaf in e.leaves(unknown))) if tables else None
    exact = point.parametric(term, "EQ", budget, given, keep)
    lower, upper = (
        None if exact is not None else point.parametric(term, kind, budget, given, keep) for kind in ("LB", "UB")
    )
    return bound._replace(formula=exact, lower_formula=lower, upper_formula=upper)


def _symbol(written: Term) -> Term:
    """What stands for a chosen name in a formula: an input as it is, and any other value as a new one."""
    return e.cell(e.Table(written.data).term) if written.op == "var" else written


def prove(subject: Subject, text: str, budget: Budget, at: int | None = None) -> Verdict:
    question = _Question(subject, [text], at)
    subject.validate(budget)
    return question.point.verdict(question.terms[0], budget)


def resolve(subject: Subject, name: str, budget: Budget, at: int | None = None) -> int | tuple[str, ...]:
    """The integer that a value always is, or else the inputs and loops that it still depends on."""
    question = _Question(subject, [name], at)
    subject.validate(budget)
    point, term = question.point, question.terms[0]
    found = point.constant(term, "EQ", budget)
    if found is not None:
        return found
    observed = point.observe([term], budget)
    formula = observed.formula()
    seen = [event.terms[0] for _, event in observed.sightings()]
    trips = [leaf.data.rpartition("/")[0] for leaf in e.leaves(*seen) if leaf.op == "var"]
    loops = [name for counter, (name, *_) in point.program.lowering.regions.domains.items() if counter.data in trips]
    stateless = formula is not None or len(loops) == len(trips)
    return (*subject.depends_on(seen if stateless else all_terms(observed.summary)), *loops)
