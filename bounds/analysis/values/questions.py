"""Questions about values at a point of the program: their range, a condition on them, or the one integer they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.analysis.advice import advised
from bounds.analysis.answers import candidate, informative_limit, value_bound, why_open
from bounds.analysis.reasons import because
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.subject import Subject
from bounds.analysis.values import tidying
from bounds.engine.inputs.signature import block_of, dominates, last_defined
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import LoopSummary, all_terms, events, loops
from bounds.engine.lowering.regions import Induction
from bounds.engine.lowering.slicing import halting, sliced
from bounds.engine.methods import tightened
from bounds.engine.peak import Peak
from bounds.errors import InputError
from bounds.expr import INF, Term
from bounds.expr.printing import show
from bounds.ir import Block, Op, Value
from bounds.model.program import Branch, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share
from bounds.solve.presburger.parametric import parametric_bound
from bounds.solve.smt.prover import Prover


class Point:
    """Just after an op, or the start of a block. Questions are about all the executions that reach it.

    With `where`, only the visits at which that condition holds count.
    """

    def __init__(self, subject: Subject, place: Op | Block, where: Term = e.TRUE) -> None:
        self.subject, self.program, self.place, self.where = subject, subject.program(), place, where

    @cached_property
    def loops(self) -> tuple[list[str], list[Term]]:
        """The name and the value of each induction variable around the point. A while loop has its trip's number."""
        counters, known = self.program.counters(self.place), self.program.inductions
        found = [known.get(counter) or Induction("trip of a while loop", e.ZERO, counter) for counter in counters]
        return [each.name for each in found], [each.lower + each.step * at for each, at in zip(found, counters)]

    def observe(self, terms: Sequence[Term], budget: Budget) -> ProgramSlice:
        """The first term is the one observed. The others can be read from the summary's events."""

        def instrument(effect: Effect | Probe) -> list[Statement]:
            if effect is not marker:
                return halting(effect)
            probe = Probe(0, tuple(terms))
            return [probe if self.where is e.TRUE else Branch(self.where, [probe], [])]

        marker = self.program.lowering.point(self.place)
        return ProgramSlice(
            self.subject.legal, sliced(self.program.statements, instrument, until_last_probe=True), budget
        )

    def constant(self, term: Term, kind: str, budget: Budget) -> int | None:
        """The closed constant bound of kind LB, UB or EQ."""
        observed, label = self.observe([term], budget), f"the value on line {self.place.line}"
        high, low = Peak(observed, 1).bracket(label), Peak(observed, -1).bracket(label)
        if kind != "EQ":
            bracket = high if kind == "UB" else low
            return informative_limit(bracket if _is_literal(observed) else tightened(bracket, budget), budget)
        if not _is_literal(observed):  # neither end is sought further once two runs have given different values
            low.search.offer(low.search.start, budget)
            seen = low.reached
            tightened(high, budget, goal=INF if seen is None else 1 - seen)
            if abs(high.proved) == INF or (seen is not None and high.reached not in (None, -seen)):
                return None
            tightened(low, budget, enough=-high.proved, goal=1 - high.proved)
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
        for place, event in events(observed.summary):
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
        value = tidying.renamed(value, named, allowed)
        if allowed(value):
            return value
        ground = [fact for fact in self.subject.inputs.facts if fact.op != "all"]
        facts = [*ground, *facts, *[e.eq(symbol, meaning) for meaning, symbol in named.items()]]
        bound = parametric_bound(value, facts, kind, allowed, budget)
        if bound is not None and tidying.has_pieces(bound):
            bound = tidying.without_pieces(
                bound, Prover(self.subject.legal.theory, budget.share(limits.TIDYING), facts)
            )
        return bound if bound is None or not named else tidying.without_exact_divisions(bound, named)

    def decide(self, condition: Term, budget: Budget) -> bool | None:
        """True if the condition always holds, False if it never does, and otherwise None."""
        for answer, claim in ((True, condition), (False, e.not_(condition))):
            if self.verdict(claim, budget.part(1 / 2), shrink=False).status == "proved":
                return answer
        return None

    def verdict(self, condition: Term, budget: Budget, shrink: bool = True) -> Verdict:
        variables, positions = self.loops
        observed = self.observe([e.not_(condition), *positions], budget)
        peak, line = Peak(observed, 1), self.place.line
        failure = tightened(peak.bracket(f"failures on line {line}"), budget, enough=0, goal=1)
        if failure.proved <= 0:
            return Verdict("proved", reason=because("unreached") if failure.proved == -INF else None, line=line)
        if failure.reached == 1 and (values := failure.witness(budget, limits.SHRINKING if shrink else Share(0))):
            trip = peak.trip(values, budget.share(limits.REPLAY)) if shrink else ()
            return Verdict("refuted", self.subject.witness(values), line=line, iteration=tuple(zip(variables, trip)))
        advice = advised(self.subject, observed.statements, self.subject.depends_on(all_terms(observed.plain)), budget)
        lines = [item.source.line for item in observed.plain if isinstance(item, LoopSummary) and item.results()]
        cause = because("weak invariants", lines[0]) if lines else because("undecided")
        possible = candidate(self.subject, failure, budget) if failure.reached == 1 else None
        return Verdict("unknown", reason=why_open(failure, budget, cause), line=line, advice=advice, candidate=possible)


def _is_literal(observed: ProgramSlice) -> bool:
    return all(event.terms[0].op == "const" for _, event in events(observed.plain))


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
            table = subject.inputs.spellings.canonical(name.strip())
            is_table = table in subject.inputs.entry and subject.inputs.tables[table].shape
            self.written.append(resolve(table) if is_table else parse(name, resolve))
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
        self.point = Point(subject, place, e.and_(program.lowering.soundness(*values), *map(put, self.conditions)))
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
    bound = value_bound(subject, point.observe([term], budget), budget.part(0.7), text)
    if (in_terms_of is None and bound.formula is not None) or bound.unreached:
        return bound
    budget.supervisor.interim = bound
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
    seen = [event.terms[0] for _, event in events(observed.summary)]
    variables, inductions = {leaf for leaf in e.leaves(*seen) if leaf.op == "var"}, point.program.inductions
    counters = [loop.source.counter for loop in loops(observed.summary) if loop.counter in variables]
    names = [inductions[counter].name for counter in counters if counter in inductions]
    stateless = formula is not None or len(names) == len(variables)
    return (*map(str, subject.depends_on(seen if stateless else all_terms(observed.summary))), *names)
