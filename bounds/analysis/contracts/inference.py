"""The contract under which a kernel stays in bounds. Each failure that the solver finds is denied by a clause.

Nothing here is trusted: the verdicts come from `check`, under the contract as it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from bounds import expr as e
from bounds.analysis.contracts.arguments import on_arguments
from bounds.analysis.contracts.clauses import Clause, Condition, denying, for_all_cells, written
from bounds.analysis.contracts.failures import Failure, is_load, reads
from bounds.analysis.contracts.sums import Sums
from bounds.analysis.hazards import Hazards, Obligation
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.inputs.caller.facts import Derived, roots_of
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.naming import can_be_assumed
from bounds.engine.loops.first_trips import with_first_values
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.rolling import rolled_together
from bounds.engine.loops.summary import Event, Item, LoopSummary, loops, mapped, places, summarise
from bounds.engine.lowering.slicing import sliced
from bounds.errors import InputError
from bounds.expr import Table, Term
from bounds.expr.printing import printable
from bounds.model.program import Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory, Undecided

_MOST_CASES = 12  # of the failure of one requirement
_LARGEST_CLAUSE = 40  # nodes


def inferred(subject: Subject, budget: Budget) -> tuple[Condition, ...]:
    subject.validate(budget)
    budget, hazards = budget.share(limits.INFERENCE), Hazards(subject)
    first = _by_runs(hazards, _is_opaque, budget.part(1 / 2)) if subject.inputs.link else ()
    hazards = _under(first, hazards)
    second = preventing(hazards.subject, _summaries(hazards), budget, of_computed=not first)
    if not subject.inputs.arrays:
        return first + second
    # Cells that pass through a pipeline's slots leave no trace in a failure's terms.
    named = {cell.name for condition in (*first, *second) for cell in condition.about}

    def is_open(table: Table) -> bool:
        is_wide = table.name in subject.inputs.arrays and table.hi >= HUGE
        return is_wide and named.isdisjoint(subject.name(root.name) for root in roots_of([table]))

    return first + second + _by_runs(_under(second, hazards), is_open, budget)


def _is_opaque(table: Table) -> bool:
    return isinstance(table, Derived) and table.inlined is None


def _by_runs(hazards: Hazards, is_meant: Callable[[Table], bool], budget: Budget) -> tuple[Condition, ...]:
    return _if_possible(on_arguments(hazards.subject, _failures(hazards), is_meant, budget), hazards.subject, budget)


def _under(conditions: Sequence[Condition], hazards: Hazards) -> Hazards:
    return Hazards(hazards.subject.assuming(it.text for it in conditions)) if conditions else hazards


def preventing(
    subject: Subject, summaries: Iterable[Sequence[Item]], budget: Budget, of_computed: bool = True
) -> tuple[Condition, ...]:
    """Conditions under which the first term of no event is true, as far as they are found."""
    finder = _Finder(subject, budget, () if of_computed else subject.setup.computed)
    for items in summaries:
        finder.deny_failures(items)
        if budget.expired():
            break
    return _if_possible(finder.needed(), subject, budget)


def _if_possible(clauses: Sequence[Clause], subject: Subject, budget: Budget) -> tuple[Condition, ...]:
    found = tuple(written(clauses, subject))
    try:
        if found:
            (held := subject.assuming(it.text for it in found)).validate(budget)
            held.together.validate(budget)
    except InputError:  # no input is safe, as far as the clauses can tell
        return ()
    return found


def _failures(hazards: Hazards) -> list[Statement]:
    """With a probe for each requirement, whose terms say whether it fails and whether it applies."""

    def probes(effect: Effect | Probe) -> list[Statement]:
        each = hazards.requirements(effect)
        return [hazards.probe(Obligation(it.op, it.fault), e.not_(it.condition), it.applies) for it in each]

    return sliced(hazards.program.statements, probes)


def _summaries(hazards: Hazards) -> Iterator[list[Item]]:
    """What goes wrong on unbounded integers comes first, since that as a rule leaves nothing to wrap."""
    subject = hazards.subject

    def likeness(tag: int) -> object:
        return hazards.obligations[tag].op.name, hazards.obligations[tag].fault

    def in_range(term: Term, args: Sequence[Term]) -> Term:
        """A load out of range is a failure of its own, so what it would give does not matter."""
        return args[1] if is_load(term, subject.inputs.undefined) else e.rebuild(term, args)

    plain = rolled_together(solved(summarise(_failures(hazards))), likeness)
    items = with_first_values(solved(mapped(plain, e.Rewrite(in_range))))
    yield rolled_together(solved(mapped(items, e.Rewrite(e.unwrapped))), likeness)
    yield items
    if subject.function.physical:  # where a load from a table's padding is in range, and yet gives anything
        yield with_first_values(plain)


def _narrow(failure: Failure, prover: Prover, *given: Term) -> None:
    """Taking counters out may round, so the fault's limit is moved to where a failure really begins."""
    if failure.fault.op == "le":
        side = failure.in_place(failure.fault.args[0])
        most = prover.maximum(side, e.le(side, 0), *given, reached=failure.value(side), ceiling=0, work=limits.CHECK)
        failure.fault = e.le(failure.fault.args[0], int(most))


class _NewCursor(Exception):
    pass


class _Finder:
    def __init__(self, subject: Subject, budget: Budget, unnamed: Collection[str]) -> None:
        self.subject, self.budget, self._unnamed = subject, budget, unnamed
        self.clauses: list[Clause] = []
        self._sums = Sums()
        self._plain = Prover(subject.legal.theory.like([]), budget)
        self._theory = self._knowing([])

    def _knowing(self, clauses: Sequence[Clause]) -> Theory:
        return self.subject.legal.theory.like([*self.subject.inputs.facts, *[it.fact for it in clauses]])

    def deny_failures(self, items: Sequence[Item]) -> None:
        """It starts again whenever a failure turns on a cursor of which nothing was yet known."""
        while True:
            with suppress(_NewCursor):
                return self._deny_each(self._sums.stated(items))

    def _deny_each(self, items: Sequence[Item]) -> None:
        seen, prover = set[Term](), None
        for item, context, around in places(items):
            if isinstance(item, Event) and (bad := e.and_(item.guard, item.terms[0])) not in seen:
                seen.add(bad)
                if prover is None or prover.conditions != [it for it in context if it is not e.TRUE]:
                    prover = Prover(self._theory, self.budget, context)
                with suppress(Undecided):
                    prover = self._deny(item, prover, around, items)

    def _deny(self, event: Event, prover: Prover, around: Sequence[LoopSummary], items: Sequence[Item]) -> Prover:
        """Gives a prover that knows the new clauses."""
        context = [event.guard, event.terms[1], *[it for loop in around for it in loop.inside()]]
        context += [it for it in prover.conditions if it in self._sums.facts]
        fault, handled = event.terms[0], list[Term]()
        for _ in range(_MOST_CASES):
            if (model := prover.find(fault, event.guard, *handled, work=limits.CHECK)) is None:
                break
            every = loops(items)
            order = [it for loop in every for it in (loop.counter, *[phi.head for phi in loop.phis], *loop.results())]
            failure = Failure(model, fault, context, self.subject.inputs.undefined)
            handled.append(e.not_(failure.fault))
            if (stuck := failure.freed(order)) is None:
                _narrow(failure, prover, fault, event.guard, e.not_(handled[-1]))
                clause = denying(failure, (), self._plain)
            elif self._sums.follow(stuck, items):
                raise _NewCursor
            else:
                clause = self._at_entry(e.not_(handled[-1]), [fault, *context], stuck, every, prover)
            if clause is not None and clause not in self.clauses and self._can_be_stated(clause):
                self.clauses.append(clause)
                self._theory = self._knowing(self.clauses)
                prover = Prover(self._theory, self.budget, prover.conditions)
        return prover

    def _at_entry(
        self, fault: Term, context: Sequence[Term], stuck: Term, every: Sequence[LoopSummary], prover: Prover
    ) -> Clause | None:
        """For a fault of state that nothing bounds: the same on the first trip, where that state is an input."""
        terms = [fault, *context]
        for loop in reversed(every):
            if e.mentions(terms[0], loop.results()):
                terms = list(map(e.Substitution(loop.skipped()), terms))
            if e.mentions(terms[0], [phi.head for phi in loop.phis]):
                terms = list(map(loop.at_entry(), terms))
        if (model := Prover(prover.theory, self.budget).find(*terms, work=limits.CHECK)) is None:
            return None
        failure = Failure(model, terms[0], terms[1:], self.subject.inputs.undefined)
        state = reads(*[phi.entry for loop in every for phi in loop.scalars if phi.variable.op == "table"])
        return denying(failure, state, self._plain) if failure.freed([it.counter for it in every]) is None else None

    def _can_be_stated(self, clause: Clause) -> bool:
        inputs, cells = self.subject.inputs, [it for it in e.walk([clause.term]) if it.op == "cell"]
        tables = [cell.args[0].data for cell in cells if cell.args[0].op == "table"]
        hidden = {
            *inputs.undefined,
            *self._unnamed,
            *[it.name for it in self.subject.function.arguments if it.role == "scratch"],
        }
        is_named = all(it.name not in hidden and can_be_assumed(inputs, it) for it in tables)
        shuts_out_chips = inputs.setup.devices is not None and {it.name for it in tables} == {DEVICE}
        is_short = e.size(clause.term) <= _LARGEST_CLAUSE
        return bool(reads(clause.term)) and is_named and not shuts_out_chips and is_short and printable(clause.fact)

    def needed(self) -> list[Clause]:
        """Without those that the others imply, of which the longest go first."""
        kept = for_all_cells(self.clauses)
        for clause in sorted(kept, key=lambda it: -e.size(it.term)):
            others = [it for it in kept if it is not clause]
            if Prover(self._knowing(others), self.budget.share(limits.THINNING)).proves(clause.term):
                kept = others
        return sorted(for_all_cells(kept), key=lambda it: [str(cell.args[0].data) for cell in reads(it.holds)])
