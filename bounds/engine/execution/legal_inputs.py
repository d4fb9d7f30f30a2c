"""The legal inputs of one function, as the solver and the interpreter each need them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from bounds import expr as e
from bounds.engine.execution.search import Score, Search, patterns
from bounds.engine.execution.shrinking import shrunk
from bounds.engine.inputs.ranges import Contradiction, narrowed
from bounds.engine.inputs.repair import Legality, clamped
from bounds.engine.inputs.tables import Fact, Inputs, contradiction
from bounds.engine.lowering.slicing import flatten, tables_of, terms_of
from bounds.engine.stated import Stated
from bounds.expr import INF, Limit, Term, Valuation
from bounds.model.program import Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided

_MOST_HINTS = 6
_HINTING = ("le", "eq", "min", "max", "div", "mod")


def _some_input(legality: Legality, budget: Budget) -> Valuation | None:
    """A legal input, or None if there is none. Raises `Undecided`."""
    plain = legality.plainest()
    found = plain if legality.holds(plain) else legality.repaired(plain)
    tables = legality.linked(leaf.data for leaf in e.leaves(*legality.facts))
    for choice in zip(*[patterns(table, [1, 2]) for table in tables if table.size > 1]):
        if found is None:
            cells = {t.name: clamped(t, c) for t, c in zip([table for table in tables if table.size > 1], choice)}
            found = legality.repaired(Valuation({**plain.cells, **cells}))
    ground = [fact for fact in legality.facts if fact.op != "all"]
    return found or legality.solution(ground, plain, budget)


class LegalInputs:
    def __init__(self, inputs: Inputs, program: Callable[[], Sequence[Statement]]) -> None:
        self.inputs, self._program = inputs, program
        self.legality = Legality(inputs.tables, inputs.facts)
        self.theory = Theory(inputs.facts)
        self.none_known = False  # no legal input is known, though the assumptions were not shown to clash
        self._base: Valuation | None = None

    @cached_property
    def wide_theory(self) -> Theory:
        """For unrolled programs, which read many cells at constant places."""
        return Theory(self.inputs.facts, widest=4096)

    @cached_property
    def _stated(self) -> Stated | None:
        return Stated(self._program()) if self.inputs.local_facts else None

    def validate(self, budget: Budget) -> None:
        if self._base is not None or self.none_known:
            return
        budget = budget.reserve(8 * SECOND)
        try:
            self._base = _some_input(self.legality, budget)
        except Undecided:
            self.none_known = True
            return
        if self._base is None:
            stated = [fact for fact in self.inputs.stated if self.inputs.is_entry_fact(fact.condition)]
            raise contradiction(stated, lambda facts: self._satisfiable(facts, budget.reserve(2 * SECOND)))

    def _satisfiable(self, facts: Sequence[Fact], budget: Budget) -> bool:
        try:
            tables, conditions = narrowed([fact.condition for fact in facts])
            return _some_input(Legality({**self.inputs.declared, **tables}, conditions), budget) is not None
        except (Contradiction, Undecided) as error:
            return isinstance(error, Undecided)

    def start(self) -> Valuation:
        """The plainest legal input known. Lowering may have added tables since it was found."""
        return Valuation({**self.legality.plainest().cells, **(self._base.cells if self._base else {})})

    def search(self, statements: Sequence[Statement], score: Score, budget: Budget) -> Search:
        """A search over the tables that the statements read, which tries the program's own constants too."""
        later = None if self._stated is None or self._stated.are_all_in(statements) else self._stated
        statements = statements if later is None else [*statements, *later.statements]
        terms = [term for statement in flatten(statements) for term in terms_of(statement)]
        compared = (
            arg for part in e.walk(terms) if part.op in _HINTING for arg in part.args[part.op in ("div", "mod") :]
        )
        hints = sorted({n for arg in compared if 1 < (n := abs(e.parts(arg)[1])) < 1 << 24}, reverse=True)[:_MOST_HINTS]
        start = self.start()

        def legal(values: Valuation, spent: Budget) -> int | None:
            if (self.none_known and not self.legality.holds(values)) or (later and not later.hold(values, spent)):
                return None
            return score(values, spent)

        return Search(self.legality, tables_of(statements), legal, start, hints, budget)

    def tightened(self, search: Search, ceiling: Limit, term: Term, prover: Prover, work: float = 2 * SECOND) -> Limit:
        """A proved maximum for a term. The solver's best input is offered to the search, which replays it."""

        def offer(model: Model) -> None:
            with suppress(Undecided):
                value = model(term)
                values = self.legality.completed(model, search.start)
                search.offer(values, prover.budget)
                if values is None:
                    search.lead = [*prover.conditions, e.ge(term, value)]

        ceiling = min(ceiling, term.hi)
        if search.value is not None and search.value >= ceiling:
            return ceiling
        return min(ceiling, prover.maximum(term, reached=search.value, ceiling=ceiling, found=offer, work=work))

    def follow_lead(self, search: Search, budget: Budget) -> None:
        """A model meets only some instances of the assumptions. Look for a legal input that does as well."""
        lead, search.lead = search.lead, None
        with suppress(Undecided):
            search.offer(None if lead is None else self.legality.solution(lead, search.start, budget), budget)

    def shrunk(self, values: Valuation, keeps: Callable[[Valuation], bool], budget: Budget) -> Valuation:
        return shrunk(values, self.start(), self.legality, keeps, budget)


def finite(limit: Limit) -> int | None:
    return None if limit in (INF, -INF) else int(limit)
