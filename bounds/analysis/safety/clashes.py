"""Faults that two executions make together, each as a search for such a pair. Nothing that orders them is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.hazards import Hazards, Touch, touches
from bounds.analysis.reasons import Why
from bounds.analysis.slices.pairs import Relation
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Table, Term
from bounds.ir import Op
from bounds.model.memory import Buffer
from bounds.model.program import Branch, Effect, Probe, Statement, Visit


class Clash(NamedTuple):
    """The probes of the two executions are tagged 0 and 1, and have `depth` terms."""

    why: Why
    op: Op
    buffer: Buffer
    statements: list[Statement]
    depth: int
    relation: Relation


@cache
def _any(name: str) -> Term:
    return e.cell(Table(name).term)


def _on_one_element(
    hazards: Hazards, why: Why, counts: Callable[[Touch], bool], who: tuple[Term, ...]
) -> Iterator[Clash]:
    """A write and another touch, by executions that differ in `who`."""
    on_one_chip = e.eq(hazards.device, _any("chip")) if hazards.program.chips else e.TRUE

    def probes(memory: Buffer, effect: Effect | Probe) -> list[Statement]:
        return [
            Branch(
                e.and_(touch.happens, touch.footprint.points.may_hold(_any("element")), on_one_chip),
                [Probe(side, who) for side in range(not touch.writes, 2)],
                [],
            )
            for touch in touches(effect)
            if touch.memory is memory and counts(touch)
        ]

    for memory, op in {it.memory: it.op for it in reversed(hazards.touches) if it.writes and counts(it)}.items():
        statements = sliced(hazards.program.statements, partial(probes, memory))
        yield Clash(why, op, memory, statements, len(who), Relation((), tuple(range(len(who)))))


def parallel_writes(hazards: Hazards) -> Iterator[Clash]:
    return _on_one_element(hazards, "parallel writes", hazards.is_shared_write, hazards.point)


def between_cores(hazards: Hazards) -> Iterator[Clash]:
    return _on_one_element(
        hazards, "cores share", hazards.is_contested, () if hazards.party is None else (hazards.party,)
    )


def revisits(hazards: Hazards) -> Iterator[Clash]:
    """A step that leaves a block, and a later step of the same core on that block."""
    steps, cores = hazards.program.steps, tuple(hazards.program.parties)
    later = [_any(f"step {axis}") for axis in range(len(steps))]
    earlier = e.or_(*[e.and_(*map(e.eq, steps[:n], later), e.lt(steps[n], later[n])) for n in range(len(steps))])
    for visit in (effect for effect in hazards.effects if isinstance(effect, Visit)):
        here = e.and_(*[e.eq(at, _any(f"block {axis}")) for axis, at in enumerate(visit.block) if at.op != "const"])
        same = e.and_(*[e.eq(core, _any(f"core {at}")) for at, core in enumerate(cores)])
        conditions = e.and_(visit.leaves, earlier), e.and_(*map(e.eq, steps, later))
        sides = [Branch(e.and_(here, same, it), [Probe(side, ())], []) for side, it in enumerate(conditions)]
        statements = sliced(hazards.program.statements, partial(_at, visit, sides))
        yield Clash("revisits", visit.op, visit.buffer, statements, 0, Relation())


def _at(place: Effect, statements: list[Branch], effect: Effect | Probe) -> list[Branch]:
    return statements if effect is place else []


def parallel_trips(hazards: Hazards) -> Iterator[Clash]:
    """Two trips of one entry of a loop that is promised to have none that depend on each other."""
    program = hazards.program
    for counter in (each for each in program.inductions if each in program.lowering.regions.parallel):
        inside = [touch for touch in hazards.touches if counter in program.counters(touch.op)]
        own = {touch.memory for touch in inside if touch.by == "scope"}
        ops = {touch.op for touch in inside}
        for around in {program.counters(touch.op) for touch in inside[:1]}:
            who = around[: around.index(counter) + 1]
            counts = partial(_is_among, ops, own)
            for clash in _on_one_element(hazards, "parallel trips", counts, who):
                yield clash._replace(relation=Relation(tuple(range(len(who) - 1)), (len(who) - 1,)))


def _is_among(ops: set[Op], spared: set[Buffer], touch: Touch) -> bool:
    return touch.op in ops and touch.memory not in spared
