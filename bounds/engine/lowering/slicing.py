"""The part of a program that a query depends on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.model.program import Assign, Assume, Branch, Check, Effect, Loop, Probe, Statement

Instrument = Callable[[Effect | Probe], Sequence[Statement]]


def flatten(statements: Sequence[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, Branch):
            yield from flatten(statement.then)
            yield from flatten(statement.otherwise)
        elif isinstance(statement, Loop):
            yield from flatten(statement.body)


def assigned(statements: Sequence[Statement]) -> list[Term]:
    changes = (statement for statement in flatten(statements) if isinstance(statement, Assign))
    return list(dict.fromkeys(variable for change in changes for variable, _ in change.pairs))


def terms_of(statement: Statement) -> Sequence[Term]:
    """The terms that a statement itself reads, without those of the statements inside it."""
    if isinstance(statement, Assign):
        return [value for _, value in statement.pairs]
    if isinstance(statement, Probe):
        return statement.terms
    if isinstance(statement, Loop):
        return [term for term in (statement.trips, statement.condition) if term is not None]
    return [statement.condition] if isinstance(statement, Branch | Assume) else []


def tables_of(statements: Sequence[Statement]) -> list[e.Table]:
    """The input tables that the statements read."""
    own = set(assigned(statements))
    found = e.leaves(*[term for statement in flatten(statements) for term in terms_of(statement)])
    return [leaf.data for leaf in found if leaf.op == "table" and leaf not in own]


def instrumented(statements: Sequence[Statement], instrument: Instrument) -> list[Statement]:
    """The program with each effect or probe replaced by what `instrument` gives for it, and without dead code."""
    result: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Branch):
            condition = statement.condition
            then = [] if condition is e.FALSE else instrumented(statement.then, instrument)
            otherwise = [] if condition is e.TRUE else instrumented(statement.otherwise, instrument)
            result += [*then, *otherwise] if condition.op == "const" else [Branch(condition, then, otherwise)]
        elif isinstance(statement, Loop):
            if statement.trips is not e.ZERO:
                result.append(statement._replace(body=instrumented(statement.body, instrument)))
        else:
            result += [statement] if isinstance(statement, Assign | Assume) else instrument(statement)
    return result


def halting(effect: Effect | Probe) -> list[Statement]:
    """An assertion holds for what comes after it. Other effects give nothing."""
    if isinstance(effect, Check) and effect.halts:
        return [Assume(effect.condition, effect.fault, effect.op.line, halts=True)]
    return []


def sliced(
    statements: Sequence[Statement],
    instrument: Instrument,
    until_last_probe: bool = False,
    change: Callable[[Term], Term] | None = None,
) -> list[Statement]:
    """The probes that `instrument` makes, every assumption, and what they depend on, found by a worklist.

    With `until_last_probe`, assumptions are left out if no probe can follow them. `change` rewrites each term.
    """
    statements = instrumented(statements, instrument)
    if until_last_probe:
        statements = _until_last_probe(statements)
    definitions: dict[Term, list[tuple[Term, tuple[Statement, ...]]]] = {}
    worklist: list[tuple[Sequence[Term], tuple[Statement, ...]]] = []

    def index(block: Sequence[Statement], around: tuple[Statement, ...]) -> None:
        for statement in block:
            if isinstance(statement, Branch):
                index([*statement.then, *statement.otherwise], (*around, statement))
            elif isinstance(statement, Loop):
                index(statement.body, (*around, statement))
            elif isinstance(statement, Assign):
                for variable, value in statement.pairs:
                    definitions.setdefault(variable, []).append((value, around))
            else:
                worklist.append((terms_of(statement), around))

    index(statements, ())
    needed: set[Term] = set()
    kept: set[int] = set()
    while worklist:
        terms, around = worklist.pop()
        for control in around:
            if id(control) not in kept:
                kept.add(id(control))
                own = [control.counter] if isinstance(control, Loop) else []
                worklist.append(([*terms_of(control), *own], ()))
        for term in e.walk(terms, needed):
            needed.add(term)
            worklist += [([value], place) for value, place in definitions.get(term, ())]
    settle = change or e.Substitution({})

    def keep(block: Sequence[Statement]) -> Iterator[Statement]:
        for statement in block:
            if isinstance(statement, Branch) and id(statement) in kept:
                yield Branch(settle(statement.condition), [*keep(statement.then)], [*keep(statement.otherwise)])
            elif isinstance(statement, Loop) and id(statement) in kept:
                trips, condition = (
                    None if term is None else settle(term) for term in (statement.trips, statement.condition)
                )
                yield Loop(statement.counter, trips, condition, [*keep(statement.body)], statement.line)
            elif isinstance(statement, Assign):
                if pairs := tuple(
                    (variable, settle(value)) for variable, value in statement.pairs if variable in needed
                ):
                    yield Assign(pairs)
            elif isinstance(statement, Probe):
                yield Probe(statement.tag, tuple(map(settle, statement.terms)))
            elif isinstance(statement, Assume):
                yield statement._replace(condition=settle(statement.condition))

    return list(keep(statements))


def influences(statements: Sequence[Statement], sources: Collection[e.Table]) -> dict[int, e.Table]:
    """By tag, one of the sources that decides whether a probe is reached or what it sees, if any does."""
    cause = {source.term: source for source in sources}  # for variables too, as they are found
    found: dict[int, e.Table] = {}
    memo: dict[Term, e.Table | None] = {}
    halts: list[e.Table] = []

    def of(terms: Sequence[Term]) -> e.Table | None:
        for term in e.walk(terms, memo):
            memo[term] = cause.get(term) or next(filter(None, map(memo.get, term.args)), None)
        return next(filter(None, map(memo.get, terms)), None)

    def visit(block: Sequence[Statement], control: e.Table | None) -> None:
        for statement in block:
            if isinstance(statement, Assign):
                cause.update((name, it) for name, value in statement.pairs if (it := control or of([value])))
            elif isinstance(statement, Branch):
                visit([*statement.then, *statement.otherwise], control or of(terms_of(statement)))
            elif isinstance(statement, Loop):
                visit(statement.body, control or of(terms_of(statement)))
            elif isinstance(statement, Assume) and statement.halts:
                halts.extend(filter(None, [of(terms_of(statement))]))
            elif isinstance(statement, Probe) and (it := control or of(statement.terms) or next(iter(halts), None)):
                found.setdefault(statement.tag, it)

    known = None
    while sources and known != (known := (len(cause), bool(halts))):
        memo.clear()
        visit(statements, None)
    return found


def _until_last_probe(statements: Sequence[Statement]) -> list[Statement]:
    kept = list(statements)
    while kept and not any(isinstance(statement, Probe) for statement in flatten(kept[-1:])):
        kept.pop()
    if kept and isinstance(last := kept[-1], Branch):
        kept[-1] = Branch(last.condition, _until_last_probe(last.then), _until_last_probe(last.otherwise))
    return kept
