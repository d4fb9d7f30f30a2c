"""The terms that invariants are made of: those that a failed proof tested, as each loop sees them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from bounds import expr as e
from bounds.engine.learning.states import States
from bounds.engine.loops.summary import LoopSummary
from bounds.expr import Term
from bounds.expr.term import BINDERS
from bounds.solve.smt.prover import Model

_MOST_REASONS = 4  # of a conjunction's failure
_MOST_PAIRED, _FEW_VALUES = 12, 4


def deciding(conditions: Sequence[Term], model: Model) -> list[Term]:
    """The comparisons that give some conditions their values in a model, with the choices in them made as it does."""
    found: dict[Term, None] = {}
    queue, seen = list(conditions), set(conditions)

    def holds(test: Term) -> bool:
        if test not in seen:
            seen.add(test)
            queue.append(test)
        return bool(model(test))

    def chosen(term: Term, is_deep: bool, done: dict[Term, Term]) -> Term:
        if term not in done:
            if term.op == "le" and (bit := _as_number(term)) is not None:
                done[term] = bit
            elif term.is_condition:
                done[term] = e.const(holds(term))
            elif term.op == "ite":
                done[term] = chosen(term.args[1 if holds(term.args[0]) else 2], is_deep, done)
            elif term.op in ("add", "box") or (is_deep and term.op not in BINDERS and not e.is_state(term)):
                done[term] = e.rebuild(term, [chosen(arg, is_deep, done) for arg in term.args])
            else:
                done[term] = term
        return done[term]

    shallow, deep = dict[Term, Term](), dict[Term, Term]()
    for condition in queue:
        if condition.op in ("le", "eq"):
            forms = chosen(condition.args[0], False, shallow), chosen(condition.args[0], True, deep)
            tests = (e.rebuild(condition, [form]) for form in forms)
            found |= dict.fromkeys(tests if model(condition) else map(e.not_, tests))
        elif condition.op in ("not", "and"):
            fails = condition.op == "and" and not model(condition)
            for part in [arg for arg in condition.args if not model(arg)][:_MOST_REASONS] if fails else condition.args:
                holds(part)
    return list(found)


def _as_number(test: Term) -> Term | None:
    """A test of a variable with two values, such as a slot. Its cases are alike, so a lemma should cover both."""
    (atom, sign), *others = e.parts(test.args[0])[0].items()
    if others or atom.hi - atom.lo != 1 or atom.op not in ("var", "mod"):
        return None
    return int(atom.hi) - atom if sign > 0 else atom - int(atom.lo)


def weaker(test: Term) -> list[Term]:
    if test.op == "le":
        return [e.ne(test.args[0], 1)]
    is_a_count = test.op == "eq" and test.args[0].hi - test.args[0].lo > 2 * _FEW_VALUES  # not the number of a slot
    return [e.le(test.args[0], 0), e.ge(test.args[0], 0)] if is_a_count else []


def of_control(loop: LoopSummary) -> list[Term]:
    return [e.le(loop.turn, 0), loop.going, *[it for it in e.walk([loop.going, loop.guard]) if it.op in ("le", "eq")]]


def of_counts(loop: LoopSummary, outer: Sequence[Term], focus: Sequence[Term], states: States) -> Iterator[Term]:
    """The values of state that has few, and the distances between counts that keep in step."""
    heads = [phi.head for phi in loop.scalars]
    yield from (e.eq(phi.head, value) for phi in loop.scalars for value in (0, phi.entry))
    candidates = [*heads[:_MOST_PAIRED], loop.turn, *outer[-_MOST_PAIRED:]]
    seen = {term: {*column} for term, column in zip(candidates, states.columns(candidates))}
    counts = [term for term, values in seen.items() if len(values) > _FEW_VALUES]
    yield from (e.eq(head, value) for head in heads for value in sorted(seen.get(head, ())) if head not in counts)
    gaps = [a - b for a, b in combinations(counts, 2) if a in heads]
    gaps += [phi.head - phi.entry - loop.turn for phi in loop.scalars if phi.head in counts and e.size(phi.entry) < 9]
    gaps = [gap for gap in gaps if set(e.leaves(gap)) <= {*states.variables} - {*focus}]
    for gap, column in zip(gaps, states.columns(gaps) if gaps else ()):
        values = sorted({*column})
        yield from (e.eq(gap, value) for value in values if len(values) <= _FEW_VALUES)
        yield from [e.ge(gap, values[0]), e.eq(gap, values[0])] * (abs(values[0]) <= _FEW_VALUES)
        yield from [e.le(gap, values[-1]), e.eq(gap, values[-1])] * (abs(values[-1]) <= _FEW_VALUES)


def projected(term: Term, known: set[Term], others: Sequence[LoopSummary]) -> list[Term]:
    """Over the `known` unknowns alone: other loops, the last first, are skipped, or on their first or last trip."""
    forms = [term]
    for loop in others:
        unknown = {leaf for leaf in e.leaves(*forms) if leaf not in known}
        if not unknown.isdisjoint(loop.results()):
            forms = list(map(e.Substitution(loop.skipped()), forms))
        if not unknown.isdisjoint([loop.counter, *[phi.head for phi in loop.phis]]):
            last = [e.substitute(forms[0], {loop.counter: loop.trips - 1})] if loop.counted and not loop.phis else []
            forms = list(dict.fromkeys([*map(loop.at_entry(), forms), *last]))
    return forms
