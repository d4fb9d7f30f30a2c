"""What a run meets next. As a graph, the nodes are the start of the run and of each trip of a loop with events."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms, known_after, places
from bounds.expr import Term
from bounds.solve.summation import join_tiles

CONTROL = -1


class Edge(NamedTuple):
    taken: Term
    target: LoopSummary
    state: e.Substitution  # the target's variables, in terms of the source's


class Node(NamedTuple):
    """All that can happen from one node until the next is reached, or the run ends. At most one edge is taken."""

    around: tuple[LoopSummary, ...]  # ends with the node's own loop; empty for the start
    conditions: list[Term]
    cost: Term
    edges: list[Edge]


def amount(items: Sequence[Item]) -> Term:
    """The sum of the first terms of the events of one scope, without those inside its loops."""
    by_guard: dict[Term, list[Term]] = {}
    for item in items:
        if isinstance(item, Event):
            by_guard.setdefault(item.guard, []).append(item.terms[0])
    return e.total(e.ite(guard, join_tiles(e.total(amounts)), 0) for guard, amounts in by_guard.items())


def has_events(items: Sequence[Item]) -> bool:
    return any(isinstance(item, Event) or (isinstance(item, LoopSummary) and has_events(item.body)) for item in items)


def has_looped_events(items: Sequence[Item]) -> bool:
    return has_events([item for item in items if isinstance(item, LoopSummary)])


def first_trips(items: Sequence[Item]) -> tuple[list[Event], e.Substitution]:
    """The look ahead: what a run meets next in the items, and the results of their loops if those make no trip.

    Each inner event is as on the first trip of the loops around it, with all its guards. An event with no amount and
    the tag `CONTROL` holds the terms that control a loop.
    """
    found: list[Event] = []
    put = e.Substitution({})
    for item in items:
        if isinstance(item, Event):
            found.append(Event(item.tag, put(item.guard), tuple(map(put, item.terms))))
        elif isinstance(item, LoopSummary):
            inner, skipped = first_trips(item.body)
            ends = Event(CONTROL, e.TRUE, (e.ZERO, *[skipped(phi.next) for phi in item.phis]))
            first, enters = item.at_entry(), e.and_(item.guard, item.going)
            found.append(Event(CONTROL, put(item.guard), (e.ZERO, put(item.trips))))
            for tag, guard, terms in (*inner, ends):
                found.append(Event(tag, put(first(e.and_(enters, guard))), tuple(put(first(term)) for term in terms)))
            put.done.update({result: put(value) for result, value in item.skipped().items()})
    return found, put


def terms_ahead(items: Sequence[Item], last: Sequence[Term] = ()) -> list[Term]:
    """The terms of the look ahead, and some that follow the items."""
    events, skipped = first_trips(items)
    return [*all_terms(events), *map(skipped, last)]


def graph(items: Sequence[Item]) -> list[Node]:
    nodes = [_node(items, (), ())]
    for item, context, around in places(items):
        if isinstance(item, LoopSummary) and has_events(item.body):
            nodes.append(_node(items, (*around, item), (*context, *item.inside())))
    return nodes


def _node(top: Sequence[Item], around: tuple[LoopSummary, ...], context: Sequence[Term]) -> Node:
    conditions, events, edges = list(context), [], []
    alive, known = e.TRUE, dict[Term, Term]()
    rest = around[-1].body if around else top
    for depth in reversed(range(len(around) + 1)):
        now = e.Substitution(known)
        for item in rest:
            if isinstance(item, Event):
                events.append(Event(0, e.and_(alive, now(item.guard)), (now(item.terms[0]),)))
            elif isinstance(item, LoopSummary) and has_events(item.body):
                first = e.Substitution({**known, **item.state(e.ZERO, [now(phi.entry) for phi in item.phis])})
                enters = e.and_(now(item.guard), first(item.going))
                edges.append(Edge(e.and_(alive, enters), item, first))
                alive = e.and_(alive, e.not_(enters))
                known = {**known, **{result: now(value) for result, value in item.skipped().items()}}
                now = e.Substitution(known)
            else:
                conditions.append(e.implies(alive, now(known_after(item))))
        if depth:
            loop = around[depth - 1]
            ends = [now(phi.next) for phi in loop.phis]
            again = e.Substitution(loop.state(loop.counter + 1, ends))
            edges.append(Edge(e.and_(alive, again(loop.going)), loop, again))
            alive = e.and_(alive, e.not_(again(loop.going)))
            known = dict(zip(loop.results(), [*ends, loop.counter + 1]))
            siblings = around[depth - 2].body if depth > 1 else top
            rest = siblings[1 + next(at for at, sibling in enumerate(siblings) if sibling is loop) :]
    edges = [edge for edge in edges if edge.taken is not e.FALSE]
    return Node(around, conditions, amount(events), edges)
