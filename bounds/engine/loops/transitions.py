"""A summary as a graph. Its nodes are the start of the run, and the start of a trip of each loop that has events."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.guesses import skipped
from bounds.engine.loops.summary import Event, Item, LoopSummary, known_after, places
from bounds.engine.totals.closed_forms import amount, has_events
from bounds.expr import Term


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
                events.append(Event(None, e.and_(alive, now(item.guard)), (now(item.terms[0]),)))
            elif isinstance(item, LoopSummary) and has_events(item.body):
                first = e.Substitution({**known, **item.state(e.ZERO, [now(phi.entry) for phi in item.phis])})
                enters = e.and_(now(item.guard), first(item.going))
                edges.append(Edge(e.and_(alive, enters), item, first))
                alive = e.and_(alive, e.not_(enters))
                known = {**known, **{result: now(value) for result, value in skipped(item).items()}}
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
