"""The domain of an op, the mapping of an access, and the elements of a slice on one input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from bounds import expr as e
from bounds.analysis.answers import approximated
from bounds.analysis.reasons import Reason, because
from bounds.analysis.slices import concrete
from bounds.analysis.slices.domains import MOST_POINTS, Coordinates, Dimension, Lister, Nest
from bounds.analysis.slices.mappings import Map
from bounds.analysis.slices.naming import NamedSlice, placed, probed
from bounds.analysis.slices.strided import reshaped
from bounds.analysis.slices.symbols import Symbols
from bounds.analysis.subject import Subject
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import events
from bounds.engine.lowering.grid import Program
from bounds.errors import InputError
from bounds.expr import Term
from bounds.model.memory import Buffer
from bounds.model.program import Probe, Statement
from bounds.model.strided import Axis
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier

_MOST_TRIPS = 1 << 62  # stands for the bound of a loop whose trips are not known


def domain_of(subject: Subject, line: int, budget: Budget) -> Nest:
    op = subject.function.op_at(line)
    place = op.regions[0].blocks[0] if op is subject.function.op else op
    program = subject.program()
    end = placed(program, NamedSlice(f"line {line}", Buffer.unknown(), Axis(e.ZERO, ()), ()), place)
    return located(subject, program, end, [], budget)[0]


def located(
    subject: Subject, program: Program, end: NamedSlice, terms: Sequence[Term], budget: Budget
) -> tuple[Nest, list[Term], Reason | None]:
    """The domain of a slice; some terms there, over its dimensions; and why those are not known, if so."""
    subject.validate(budget)
    domains = program.inductions
    ranges = [limit for c in end.counters for limit in (domains[c][1:4] if c in domains else (e.ZERO, e.ZERO, e.ONE))]
    probe = Probe(0, (*ranges, *terms))
    statements = probed(program, lambda at: [probe] * (at is end.anchor))
    seen = events(ProgramSlice(subject.legal, statements, budget).summary)
    if not seen:
        return Nest(Symbols(kernel=subject), (), e.FALSE), [e.ZERO] * len(terms), None
    if seen[1:] or len(seen[0][0].around) != len(end.counters):
        raise InputError(f"{end.label} is in the test of a while loop, which has no domain of ranges")
    ((place, event),), dimensions = seen, list[Dimension]()
    prover = Prover(subject.legal.theory, budget.share(limits.DOMAIN))
    counters: dict[Term, tuple[Term, Term]] = {}  # each is a distance from the lower bound, divided by a step
    tests, doubts = list[Term](), [approximated(subject.legal.approximated(statements))]

    def known(term: Term) -> bool:
        tables = subject.inputs.tables
        return all(x in counters or (x.op == "table" and tables.get(x.data.name) is x.data) for x in e.leaves(term))

    def named(term: Term) -> Term:
        return _with_variables(Simplifier(prover)(term), counters)

    def test(guard: Term) -> None:
        tests.extend(named(part) for part in e.conjuncts(guard) if known(part))
        doubts.extend(because("guard on state") for part in e.conjuncts(guard) if not known(part))
        prover.add(*filter(known, e.conjuncts(guard)))

    for at, loop in enumerate(place.around):
        test(loop.guard)
        if loop.counter.op == "const":
            test(loop.at_head()(loop.going))
            continue
        lower, upper, step = event.terms[3 * at : 3 * at + 3]
        if end.counters[at] not in domains or not all(map(known, (lower, upper, step))):
            lower, upper, step = e.ZERO, loop.trips, e.ONE
        if not known(upper):
            upper = e.const(int(min(loop.counter.hi + 1, _MOST_TRIPS)))
            doubts.append(because("trips on state", loop.source.line))
        dimension = Dimension(e.var(program.loop_name(end.counters[at])), *map(named, (lower, upper, step)))
        dimensions.append(dimension)
        counters[loop.counter] = dimension.variable - dimension.lower, dimension.step
        prover.add(*filter(known, loop.inside()))
    test(event.guard)
    tested = {fact for loop in place.around for fact in loop.inside()}
    given = e.and_(*[_with_variables(fact, counters) for fact in place.context if fact not in tested and known(fact)])
    nest = Nest(Symbols(kernel=subject), tuple(dimensions), e.and_(*tests), given, next(filter(None, doubts), None))
    prover.add(*place.context, event.guard)
    found = [Simplifier(prover)(term) for term in event.terms[len(ranges) :]]
    unknown = None if all(map(known, found)) else because("slice on state", end.label)
    return nest, [_with_variables(term, counters) for term in found], unknown


def _with_variables(root: Term, counters: dict[Term, tuple[Term, Term]]) -> Term:
    """Induction variables for trip counters. A counter times its step is a distance, and needs no division."""
    done = {counter: distance // step for counter, (distance, step) in counters.items()}
    done |= {counter * step: distance for counter, (distance, step) in counters.items() if step.op != "const"}

    def step(term: Term, args: Sequence[Term]) -> Term:
        if term.op != "add":
            return e.rebuild(term, args)
        summands = []
        for atom, new, factor in zip(term.args, args, term.data[0]):
            distance, stride = counters.get(atom, (atom, e.ZERO))
            whole = stride.constant and factor % stride.data == 0
            summands.append((distance, factor // stride.data) if whole else (new, factor))
        return e.combine(summands, term.data[1])

    return e.Rewrite(step, done)(root)


def axes_of(
    subject: Subject, program: Program, end: NamedSlice, budget: Budget
) -> tuple[Nest, tuple[Axis, ...], Reason | None]:
    nest, terms, unknown = located(subject, program, end, [term for axis in end.axes for term in axis.terms], budget)
    return nest, reshaped(end.axes, terms), unknown


def access_of(nest: Nest, axes: Sequence[Axis], end: NamedSlice, unknown: Reason | None) -> Map:
    """From a point of the domain, and then a position in the slice, to an element."""
    dimensions, results, picks = list(nest.dimensions), list[Term](), dict[Term, Term]()
    for axis in axes:
        value = axis.base
        for count, stride in (step for step in axis.steps if step[0] is not e.ONE):
            variable = e.var(f"e{len(picks)}")
            pick = e.var(f"pick {len(picks)}", 0, max(count.hi - 1, 1))  # its range lets divisions cancel
            picks[pick], value = variable, value + pick * stride
            dimensions.append(Dimension(variable, e.ZERO, count, e.ONE))
        results.append(value)
    extents = end.extents
    if end.box is None:
        for extent in reversed(extents[1:]):
            results[:1] = results[0] // extent, results[0] % extent
    if end.buffer.anywhere or not end.exact:
        unknown = because("superset", end.label)
    if unknown is not None and any(not _is_closed(d.upper, nest) for d in dimensions[len(nest.dimensions) :]):
        dimensions = [d._replace(upper=e.const(int(min(d.upper.hi, _MOST_TRIPS)))) for d in dimensions]
        nest = nest._replace(doubt=unknown)
    known_shape = extents and all(_is_closed(extent, Nest(nest.symbols, ())) for extent in extents)
    shape = tuple(Dimension(e.var(f"d{at}"), e.ZERO, extent, e.ONE) for at, extent in enumerate(extents))
    domain = nest._replace(dimensions=tuple(dimensions), doubt=nest.doubt or (None if end.exact else unknown))
    target = Nest(nest.symbols, shape) if known_shape else None
    return Map(domain.checked(), tuple(map(e.Substitution(picks), results)), target, unknown)


def _is_closed(term: Term, nest: Nest) -> bool:
    tables = nest.symbols.subject.inputs.tables
    return all(x in nest.variables or (x.op == "table" and x.data.name in tables) for x in e.leaves(term))


def executions(
    subject: Subject, program: Program | None, end: NamedSlice, data: Any, budget: Budget
) -> Iterator[tuple[tuple[tuple[str, int], ...], list[Coordinates]]]:
    """The iteration and the elements, each time that the run of an input names a slice."""
    if end.buffer.anywhere or not end.exact:
        raise InputError(f"the elements of {end.label} are not known, only a set that holds them")
    probe = Probe(0, (*end.counters, *[term for axis in end.axes for term in axis.terms]))
    statements: list[Statement] = (
        [probe] if program is None else probed(program, lambda at: [probe] * (at is end.anchor))
    )
    room, depth = MOST_POINTS, len(end.counters)
    for row in Lister(statements).for_user(subject.legal_input(data), budget):
        sets = concrete.grouped([len(axis.terms) for axis in end.axes], row[depth:])
        count = prod(n for axis in sets for n, _ in axis.steps)
        if (room := room - count) < 0 or (count and any(axis.pieces > concrete.MOST_RUNS for axis in sets)):
            raise InputError(f"{end.label} has too many {end.unit} to list; the limit is {MOST_POINTS:,}")
        points = product(*[[at for run in axis.runs() for at in range(*run)] if count else [] for axis in sets])
        trip = () if program is None else program.iteration(end.counters, row[:depth])
        yield trip, list(points) if end.box is not None else [end.element(at) for (at,) in points]
