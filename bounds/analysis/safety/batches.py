"""Neighbouring events as one, so that a loop over pages that Python has unrolled costs no more than one copy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from bounds import expr as e
from bounds.engine.loops.chunks import taken
from bounds.engine.loops.rolling import rolled
from bounds.engine.loops.summary import Event, Item, LoopSummary, descendants, known_after
from bounds.expr import Term
from bounds.model.memory import Buffer
from bounds.model.strided import Axis
from bounds.solve import limits
from bounds.solve.smt.prover import Prover

_MOST_SPANS = 4  # of the loads or the stores in a row; more become one that holds them all


class Step(NamedTuple):
    """What an event is. A touch with `semaphores` goes on until one of those is empty."""

    kind: Literal["touch", "credit", "wait", "release", "end"]
    semaphores: Buffer | None
    memory: Buffer | None = None
    writes: bool = False


def footprint(event: Event) -> Axis:
    _, base, *steps = event.terms
    return Axis(base, tuple(zip(steps[::2], steps[1::2])))


def batched(items: Sequence[Item], steps: Mapping[int, Step]) -> list[Item]:
    """Every fault of the events is one of the batches. Only a wait makes the order of different buffers matter."""

    def phase(item: Item) -> object:
        kind = steps[item.tag].kind if isinstance(item, Event) and item.tag in steps else None
        return "issue" if kind in ("touch", "credit") else "wait" if kind == "wait" else id(item)

    result: list[Item] = []
    for kind, run in groupby(items, phase):
        if kind not in ("issue", "wait"):
            result += [it._replace(body=batched(it.body, steps)) if isinstance(it, LoopSummary) else it for it in run]
            continue
        by_buffer: dict[tuple[bool, Buffer | None], list[Event]] = {}
        for event in (item for item in run if isinstance(item, Event)):
            step = steps[event.tag]
            by_buffer.setdefault((step.kind == "touch", step.memory or step.semaphores), []).append(event)
        for (is_touch, _), events in by_buffer.items():
            result += _touches(events, steps) if is_touch else _amounts(events)
    return result


def with_whole_loops(items: Sequence[Item], steps: Mapping[int, Step], prover: Prover) -> list[Item]:
    """What a loop adds to one semaphore piece by piece, or takes from it, becomes one event after the loop."""
    result: list[Item] = []
    for item in items:
        result += _totalled(item, steps, prover) if isinstance(item, LoopSummary) else [item]
        prover.add(known_after(item))
    return result


def _totalled(loop: LoopSummary, steps: Mapping[int, Step], prover: Prover) -> list[Item]:
    body = with_whole_loops(loop.body, steps, prover.fork(*loop.inside()))
    kinds = {steps[item.tag].kind for item in descendants(body) if isinstance(item, Event)}
    may_move = loop.counted and (kinds <= {"touch", "credit"} or kinds == {"wait"})
    kept, after, own = list[Item](), list[Item](), loop.own()
    for item in body:
        total = None
        if may_move and isinstance(item, Event) and steps[item.tag].kind != "touch":
            place, piece = item.terms
            is_fixed = own.isdisjoint(e.leaves(item.guard, place)) and own & {*e.leaves(piece)} <= {loop.counter}
            if is_fixed and (piece.lo >= 0 or prover.proves(e.ge(piece, 0), *loop.inside(), work=limits.SMALL_CHECK)):
                total = _total(piece, loop, prover)
                guard = e.and_(loop.guard, item.guard)
                after += [] if total is None else [Event(item.tag, guard, (place, total))]
        kept += [item] * (total is None)
    return [*[loop._replace(body=kept)] * bool(kept or loop.results()), *after]


def _total(piece: Term, loop: LoopSummary, prover: Prover) -> Term | None:
    if not e.mentions(piece, [loop.counter]):
        return piece * loop.trips if "const" in (piece.op, loop.trips.op) else None
    pieces = taken(piece, loop, prover)
    return None if pieces is None else pieces(loop.trips)


def _amounts(events: Sequence[Event]) -> Sequence[Event]:
    if any(event.terms[1].lo < 0 for event in events):
        return events
    alike: dict[tuple[Term, Term], list[Event]] = {}
    for event in events:
        alike.setdefault((event.guard, event.terms[0]), []).append(event)
    return [
        Event(group[0].tag, guard, (place, e.total(event.terms[1] for event in group)))
        for (guard, place), group in alike.items()
    ]


def _touches(events: Sequence[Event], steps: Mapping[int, Step]) -> Iterator[Item]:
    for is_held, run in groupby(events, lambda event: steps[event.tag].semaphores is not None):
        if is_held:
            for _, alike in groupby(run, lambda event: (steps[event.tag], event.terms[0])):
                yield from map(_progression, rolled(list(alike)))
            continue
        near: dict[object, list[Event]] = {}
        for event in run:
            first, last = footprint(event).span()
            start = first - e.parts(first)[1] if (last - first).op == "const" else event
            near.setdefault((steps[event.tag], event.guard, start), []).append(event)
        for group in near.values():
            yield from _spans(group) if group[1:] else group


def _spans(events: Sequence[Event]) -> list[Event]:
    """Of touches that end at once, and lie at constant distances."""
    origin, joined = footprint(events[0]).base, list[tuple[int, int, Event]]()
    ends = [(footprint(event).span(), event) for event in events]
    spans = [((first - origin).data, (last - origin).data, event) for (first, last), event in ends]
    for first, last, event in sorted(spans, key=lambda span: span[:2]):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(last, joined[-1][1]), joined[-1][2]
        else:
            joined.append((first, last, event))
    if len(joined) > _MOST_SPANS:
        joined = [(joined[0][0], joined[-1][1], joined[0][2])]
    return [it._replace(terms=(e.ZERO, origin + first, e.const(last + 1 - first), e.ONE)) for first, last, it in joined]


def _progression(item: Item) -> Item:
    """A loop of DMAs of one shape at even distances, which do not overlap each other, as one."""
    if not isinstance(item, LoopSummary) or not isinstance(event := item.body[0], Event):
        return item
    each = footprint(event)
    stride = e.parts(each.base)[0].get(item.counter, 0)
    whole = Axis.of(each.base - item.counter * stride, [(item.trips, e.const(stride)), *each.steps])
    merged = event._replace(terms=(event.terms[0], *whole.terms))
    is_even = stride > 0 and item.counter not in e.leaves(merged.guard, *merged.terms)
    return merged if is_even and _is_one_to_one(each) and _is_one_to_one(whole) else item


def _is_one_to_one(axis: Axis) -> bool:
    return all(count.lo > 0 and axis.reach(at + 1).hi < stride.lo for at, (count, stride) in enumerate(axis.steps))
