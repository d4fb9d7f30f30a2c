"""The legal inputs of one function, as the solver and the interpreter each need them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cached_property

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.execution.search import Score, Search, patterns
from bounds.engine.inputs.live_cells import LiveCells
from bounds.engine.inputs.ranges import Contradiction, narrowed
from bounds.engine.inputs.repair import Legality, clamped
from bounds.engine.inputs.spreading import on_other_chips
from bounds.engine.inputs.stated import Fact, contradiction
from bounds.engine.inputs.tables import Approximation, Inputs
from bounds.engine.lowering.slicing import flatten, halting, influences, sliced, tables_of, terms_of
from bounds.expr import INF, Limit, Table, Term, Valuation
from bounds.model.program import Assume, Assumption, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Theory, Undecided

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
        self.legality = Legality(inputs.tables, inputs.facts, inputs.link, inputs.implied, on_other_chips(inputs))
        self.none_known = False  # no legal input is known, though the assumptions were not shown to clash
        self._base: Valuation | None = None
        self._theories: dict[tuple[bool, bool], Theory] = {}

    @cached_property
    def live(self) -> LiveCells:
        return LiveCells(self.inputs.facts)

    @property
    def theory(self) -> Theory:
        return self.theory_for()

    def theory_for(self, pairwise: bool = False, unrolled: bool = False) -> Theory:
        """`pairwise` uses facts on two cells, such as `distinct`. An `unrolled` program reads many cells of a sum."""
        if (pairwise, unrolled) not in self._theories:
            self._theories[pairwise, unrolled] = self.live.theory.like(
                self.live.facts, pairwise, 4096 if unrolled else 64
            )
        return self._theories[pairwise, unrolled]

    def knowing(self, facts: Sequence[Term]) -> LegalInputs:
        """The same inputs, for proofs that also have facts about tables which stand for a part of the program."""
        wider = copy(self)
        wider.live, wider._theories = LiveCells([*self.inputs.facts, *facts]), {}
        return wider

    def resting_on(self, statements: Sequence[Statement], real: Collection[str] = ()) -> dict[int, Approximation]:
        """By tag, a value for whose sake what a probe sees may not occur. An input has given those that are `real`."""
        inputs, causes = self.inputs, dict[Table, Approximation]()
        for table in tables_of(statements) if inputs.approximated else ():
            tied = (
                self.legality.linked([table])
                if table.name == "grid"
                and not (table.name in {*real, *self.legality.derived} or inputs.is_assumed("grid"))
                else []
            )
            names = (it.name for it in (table, *tied) if it.name in inputs.approximated)
            if name := next((it for it in names if it not in real and not inputs.is_assumed(it)), None):
                causes[table] = Approximation(name, inputs.approximated[name], inputs.names.get(name, name))
        return {tag: causes[table] for tag, table in influences(statements, causes).items()}

    def in_arguments(self, formula: Term | None) -> Term | None:
        """Over the calling function's arguments in place of what it computes, where that is short."""
        return formula if formula is None or self.inputs.caller is None else self.inputs.caller.in_arguments(formula)

    def approximated(self, statements: Sequence[Statement]) -> list[Approximation]:
        """The values for whose sake a run of the statements may not be a run of the program."""
        return list(dict.fromkeys(self.resting_on(statements).values())) if self.inputs.approximated else []

    @cached_property
    def _assumed(self) -> tuple[list[Statement], Interpreter]:
        """The user's assumptions on values. A slice may stop at its last probe, but a witness must meet them all."""
        statements = sliced(self._program(), halting)
        return statements, Interpreter(statements, "sum")

    def _meets_assumed(self, values: Valuation, budget: Budget) -> bool:
        ending, _, broken = self._assumed[1].run(values, budget)
        return ending != "cut" and not (broken and isinstance(broken.origin, Assumption))  # a halt breaks none

    def validate(self, budget: Budget) -> None:
        if self._base is not None:
            return
        try:
            self._base, self.none_known = _some_input(self.legality, budget.share(limits.LEGAL_INPUT)), False
        except Undecided:
            self.none_known = True
            return
        if self._base is None:
            stated = self.inputs.at_entry
            raise contradiction(stated, lambda facts: self._satisfiable(facts, budget.share(limits.CONTRADICTION)))

    def _satisfiable(self, facts: Sequence[Fact], budget: Budget) -> bool:
        try:
            tables, conditions = narrowed([fact.condition for fact in facts])
            return _some_input(Legality({**self.inputs.declared, **tables}, conditions), budget) is not None
        except (Contradiction, Undecided) as error:
            return isinstance(error, Undecided)

    def start(self) -> Valuation:
        """The plainest legal input known. Lowering may have added tables since it was found."""
        return Valuation({**self.legality.plainest().cells, **(self._base.cells if self._base else {})})

    def search(self, statements: Sequence[Statement], score: Score) -> Search:
        """A search over the tables that the statements read, which tries the program's own constants too."""
        later = bool(self.inputs.local_facts) and _assumptions(statements) < _assumptions(self._assumed[0])
        statements = [*statements, *self._assumed[0]] if later else statements
        terms = [term for statement in flatten(statements) for term in terms_of(statement)]
        compared = (
            arg for part in e.walk(terms) if part.op in _HINTING for arg in part.args[part.op in ("div", "mod") :]
        )
        hints = sorted({n for arg in compared if 1 < (n := abs(e.parts(arg)[1])) < 1 << 24}, reverse=True)[:_MOST_HINTS]

        def legal(values: Valuation, spent: Budget) -> int | None:
            if not (self.legality.holds if self.none_known else self.legality.is_real)(values):
                return None
            return score(values, spent) if not later or self._meets_assumed(values, spent) else None

        return Search(self.legality, tables_of(statements), legal, self.start(), hints)


def _assumptions(statements: Sequence[Statement]) -> int:
    return sum(isinstance(each, Assume) and isinstance(each.origin, Assumption) for each in flatten(statements))


def finite(limit: Limit) -> int | None:
    return None if limit in (INF, -INF) else int(limit)
