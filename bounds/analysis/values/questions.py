"""Questions about values at a point of the program: their range, a condition on them, or the one integer they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.analysis.explaining import UNREACHED, informative_limit, shrunk_witness, value_bound
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.subject import Subject
from bounds.engine.extremes import Extreme, Observed
from bounds.engine.inputs.signature import block_of, dominates, last_defined
from bounds.engine.loops.summary import LoopSummary, all_terms, loops
from bounds.engine.lowering.regions import Induction
from bounds.engine.lowering.slicing import halting, sliced
from bounds.errors import InputError
from bounds.expr import INF, Term
from bounds.ir import Block, Op, Value
from bounds.model.program import Branch, Effect, Probe, Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Prover


class Point:
    """Just after an op, or the start of a block. Questions are about all the executions that reach it.

    With `where`, only the visits at which that condition holds count.
    """

    def __init__(self, subject: Subject, place: Op | Block, where: Term = e.TRUE) -> None:
        self.subject, self.program, self.place, self.where = subject, subject.program(), place, where
        self.real = not subject.unfollowed

    @cached_property
    def loops(self) -> tuple[list[str], list[Term]]:
        """The name and the value of each induction variable around the point. A while loop has its trip's number."""
        counters, known = self.program.counters(self.place), self.program.inductions
        found = [known.get(counter) or Induction("trip of a while loop", e.ZERO, counter) for counter in counters]
        return [each.name for each in found], [each.lower + each.step * at for each, at in zip(found, counters)]

    def observe(self, terms: Sequence[Term], budget: Budget) -> Observed:
        """The first term is the one observed. The others can be read from the summary's events."""

        def instrument(effect: Effect | Probe) -> list[Statement]:
            if effect is not marker:
                return halting(effect)
            probe = Probe(None, tuple(terms))
            return [probe if self.where is e.TRUE else Branch(self.where, [probe], [])]

        marker = self.program.lowering.point(self.place)
        return Observed(self.subject.legal, sliced(self.program.statements, instrument, until_last_probe=True), budget)

    def constant(self, term: Term, kind: str, budget: Budget) -> int | None:
        """The closed constant bound of kind LB, UB or EQ."""
        observed = self.observe([term], budget)
        if kind == "EQ":
            return self._only_value(observed, budget)
        sign = 1 if kind == "UB" else -1
        extreme = Extreme(observed, sign)
        if not _is_literal(observed):
            extreme.tighten(budget)
        return informative_limit(extreme, budget)

    def _only_value(self, observed: Observed, budget: Budget) -> int | None:
        """Neither end is sought further once two runs have given different values."""
        high, low = Extreme(observed, 1), Extreme(observed, -1)
        if not _is_literal(observed):
            seen = low.search.value
            high.tighten(budget, goal=INF if seen is None else 1 - seen)
            if abs(high.proved) == INF or (seen is not None and high.search.value not in (None, -seen)):
                return None
            low.tighten(budget, enough=-high.proved, goal=1 - high.proved)
        return int(high.proved) if high.proved == -low.proved else None

    def parametric(
        self,
        term: Term,
        kind: str,
        budget: Budget,
        given: Sequence[tuple[Term, Term]] | None = None,
        keep: Callable[[Term], bool] | None = None,
    ) -> Term | None:
        """A closed bound over the symbols of `given`, and the cells of the input tables that `keep` accepts.

        `given` pairs each symbol with the term that it stands for. With neither, every input may appear.
        """
        observed = self.observe([term, *[meaning for _, meaning in given or ()]], budget)
        symbols = {symbol for symbol, _ in given or ()}
        entry = self.subject.inputs.entry

        def allowed(unknown: Term) -> bool:
            if unknown in symbols or (given is not None and keep is None) or unknown.op != "cell":
                return unknown in symbols
            table = unknown.args[0]
            return table.data.name in entry and (keep is None or keep(table)) and all(map(in_terms, unknown.args[1:]))

        known: dict[Term, bool] = {}

        def in_terms(term: Term) -> bool:
            for part in e.walk([term], known, lambda part: () if part.op == "cell" else part.args):
                known[part] = allowed(part) if part.op in ("var", "cell") else all(known[arg] for arg in part.args)
            return known[term]

        found = []
        for place, event in observed.events_with_contexts():
            value, *meanings = event.terms
            named = {meaning: symbol for (symbol, _), meaning in zip(given or (), meanings) if meaning.op != "const"}
            bound = self._bound_at(value, named, [*place.context, event.guard], kind, in_terms, budget)
            if bound is None:
                return None
            found.append(bound)
        if not found or (kind == "EQ" and len(set(found)) > 1):
            return None
        return e.minimum(*found) if kind == "LB" else e.maximum(*found)

    def _bound_at(
        self,
        value: Term,
        named: dict[Term, Term],
        facts: Sequence[Term],
        kind: str,
        allowed: Callable[[Term], bool],
        budget: Budget,
    ) -> Term | None:
        from bounds.analysis.values import tidying

        value = tidying.renamed(value, named, allowed)
        if allowed(value):
            return value
        from bounds.solve.presburger.parametric import parametric_bound

        ground = [fact for fact in self.subject.inputs.facts if fact.op != "all"]
        facts = [*ground, *facts, *[e.eq(symbol, meaning) for meaning, symbol in named.items()]]
        bound = parametric_bound(value, facts, kind, allowed, budget)
        if bound is not None and tidying.has_pieces(bound):
            bound = tidying.without_pieces(bound, Prover(self.subject.legal.theory, budget.share(SECOND), facts))
        return bound if bound is None or not named else tidying.without_exact_divisions(bound, named)

    def decide(self, condition: Term, budget: Budget) -> bool | None:
        """True if the condition always holds, False if it never does, and otherwise None."""
        for answer, claim in ((True, condition), (False, e.not_(condition))):
            if self.verdict(claim, budget.share(budget.work / 2), witness=False).status == "proved":
                return answer
        return None

    def verdict(self, condition: Term, budget: Budget, witness: bool = True) -> Verdict:
        variables, positions = self.loops
        observed = self.observe([e.not_(condition), *positions], budget)
        failure = Extreme(observed, 1)
        failure.tighten(budget, enough=0, goal=1)
        if failure.proved <= 0:
            return Verdict("proved", reason=UNREACHED if failure.proved == -INF else None, line=self.place.line)
        if self.real and failure.search.value == 1:
            if not witness:
                return Verdict("refuted")
            found = shrunk_witness(self.subject, failure.search, budget)
            _, trip = observed.peak(failure.search.best, 1, budget) or (1, ())
            return Verdict("refuted", found, line=self.place.line, iteration=tuple(zip(variables, trip)))
        advice = self.subject.advice(observed.statements, self.subject.depends_on(all_terms(observed.plain)))
        names = [str(item.source.line) for item in observed.plain if isinstance(item, LoopSummary) and item.results()]
        cause = (
            f"the invariants found for the loop on line {names[0]} do not imply it"
            if names
            else "the solver could not decide it"
        )
        reason = "the time ran out" if budget.stopped() else f"{cause}, and no input that breaks it was found"
        return Verdict(
            "unknown", reason=reason if self.real else self.subject.unfollowed, line=self.place.line, advice=advice
        )


def _is_literal(observed: Observed) -> bool:
    return all(event.terms[0].op == "const" for _, event in observed.events_with_contexts(observed.plain))


class Question:
    """Expressions in the user's language, and the point that they are asked at.

    `where` are conditions on the visits that count. `names` follow `texts`, and may also be whole tables.
    """

    def __init__(
        self,
        subject: Subject,
        texts: Sequence[str],
        at: int | None,
        where: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        from bounds.expr.parsing import parse

        function = subject.function
        self.named: dict[Term, tuple[Value, int | None]] = {}  # by stand-in; inputs need none

        def stand_in(value: Value, axis: int | None) -> Term:
            symbol = e.var(function.name_of(value, axis))
            self.named[symbol] = value, axis
            return symbol

        resolve = subject.inputs.resolver(subject.inputs.tables, stand_in, at)
        self.written = [parse(text, resolve) for text in texts]
        for name in names:
            table = subject.inputs.canonical(name.strip())
            self.written.append(
                resolve(table)
                if table in subject.inputs.entry and subject.inputs.tables[table].shape
                else parse(name, resolve)
            )
        self.conditions = [e.truth(parse(text, resolve)) for text in where]
        values = [value for value, _ in self.named.values()]
        if at is None:
            place = last_defined(values, function) if values else function.body.blocks[0]
        else:
            place = _place_at(function.op_at(at), values, at)
            for value in (value for value in values if not dominates(value, place)):
                raise InputError(f"{function.name_of(value)} is not defined on line {at}")
        program = subject.program()
        put = e.Substitution({symbol: program.lowering.quantity(*what) for symbol, what in self.named.items()})
        self.point = Point(subject, place, e.and_(*map(put, self.conditions)))
        self.terms = list(map(put, self.written))

    def chosen(self, start: int) -> tuple[list[tuple[Term, Term]], Callable[[Term], bool]]:
        """`given` and `keep` for a bound in terms of the names from `start` on, whatever their order."""
        given, tables = [], []
        for written, meaning in sorted(zip(self.written[start:], self.terms[start:]), key=lambda pair: pair[0].key):
            if written.op == "table":
                tables.append(written)
            elif written.op in ("var", "cell"):
                given.append((e.substitute(written, self._symbols), meaning))
            elif written.op != "const":  # as an input is, once the assumptions fix it
                from bounds.expr.printing import show

                raise InputError(
                    f"a bound is in terms of values, dimensions, cells or tables, which {show(written)} is not"
                )
        return given, tables.__contains__

    @cached_property
    def _symbols(self) -> dict[Term, Term]:
        return {stand_in: symbol_for(stand_in.data) for stand_in in self.named}


def symbol_for(name: str) -> Term:
    """What stands for a value in a formula, as if it were an input."""
    return e.cell(e.Table(name).term)


def _place_at(op: Op, values: Sequence[Value], line: int) -> Op | Block:
    """After the op on a line; but inside it where the line opens a region, unless the op's results are asked about."""
    blocks = [block for region in op.regions for block in region.blocks if block.line <= line]
    if not op.regions or any(value.owner is op for value in values) or (line == op.end_line != op.line):
        return op
    inner = [block_of(value) for value in values if block_of(value).parent.parent is op]
    return next(iter([*inner, *reversed(blocks or op.regions[0].blocks)]), op)


def value(
    subject: Subject, text: str, budget: Budget, at: int | None = None, in_terms_of: Sequence[str] | None = None
) -> Bound:
    question = Question(subject, [text], at, names=in_terms_of or ())
    subject.validate(budget)
    point, term = question.point, question.terms[0]
    bound = value_bound(subject, point.observe([term], budget), budget.share(budget.work * 0.7), point.real)
    if (in_terms_of is None and bound.formula is not None) or bound.reason == UNREACHED:
        return bound
    given, keep = (None, None) if in_terms_of is None else question.chosen(1)
    exact = point.parametric(term, "EQ", budget, given, keep)
    lower, upper = (
        None if exact is not None else point.parametric(term, kind, budget, given, keep) for kind in ("LB", "UB")
    )
    return bound._replace(formula=exact, lower_formula=lower, upper_formula=upper)


def prove(subject: Subject, text: str, budget: Budget, at: int | None = None) -> Verdict:
    question = Question(subject, [text], at)
    subject.validate(budget)
    return question.point.verdict(question.terms[0], budget)


def resolve(subject: Subject, name: str, budget: Budget, at: int | None = None) -> int | tuple[str, ...]:
    """The integer that a value always is, or else the inputs and loops that it still depends on."""
    question = Question(subject, [name], at)
    subject.validate(budget)
    point, term = question.point, question.terms[0]
    found = point.constant(term, "EQ", budget)
    if found is not None:
        return found
    observed = point.observe([term], budget)
    formula = observed.formula()
    seen = [event.terms[0] for _, event in observed.events_with_contexts()]
    variables, inductions = {leaf for leaf in e.leaves(*seen) if leaf.op == "var"}, point.program.inductions
    counters = [loop.source.counter for loop in loops(observed.summary) if loop.counter in variables]
    names = [inductions[counter].name for counter in counters if counter in inductions]
    stateless = formula is not None or len(names) == len(variables)
    return (*subject.depends_on(seen if stateless else all_terms(observed.summary)), *names)
