"""A variable that is added to a summary to follow its events. It changes nothing that was known of the rest."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Event, Item, LoopSummary, Phi, descendants, edited
from bounds.expr import Term

_AT_HEAD = -1  # a tag
Change = Callable[[Event, Term], tuple[Term, Sequence[Event]]]  # gives the value afterwards, and the new events


class Ghosted(NamedTuple):
    items: list[Item]
    at_heads: list[Term]  # the variable at the start of a trip of each loop that changes it, closed where it can be


def with_ghost(items: Sequence[Item], ghost: Term, changing: Container[int], step: Change) -> Ghosted:
    """`ghost` starts at 0, and `step` is applied to each event. Only those with a tag in `changing` may change it."""

    def scope(inner: Sequence[Item], value: Term) -> tuple[list[Item], Term]:
        result: list[Item] = []
        for item in inner:
            if isinstance(item, Event):
                after, shown = step(item, value)
                value = _if_taken(item.guard, after, value)
                result += shown
            elif not isinstance(item, LoopSummary):
                result.append(item)
            elif any(isinstance(each, Event) and each.tag in changing for each in descendants(item.body)):
                name = f"{ghost.data} {item.counter.data}"
                head, exit = (e.var(f"{name} {when}", ghost.lo, ghost.hi) for when in ("head", "exit"))
                body, end = scope(item.body, head)
                body.insert(0, Event(_AT_HEAD, e.TRUE, (head,)))
                phis, first = (
                    (*item.phis, Phi(head, value, end, exit, ghost)),
                    e.or_(e.ge(item.turn, 1), e.eq(head, value)),
                )
                result.append(item._replace(body=body, phis=phis, invariants=(*item.invariants, first)))
                value = e.ite(item.guard, exit, value)
            else:
                result.append(item._replace(body=scope(item.body, value)[0]))
        return result, value

    marked = solved(scope(items, e.ZERO)[0])
    marks = [item for item in descendants(marked) if isinstance(item, Event) and item.tag == _AT_HEAD]
    return Ghosted(edited(marked, lambda item: None if item[0] == _AT_HEAD else item), [it.terms[0] for it in marks])


def _if_taken(guard: Term, after: Term, before: Term) -> Term:
    """A count stays a sum, whose like parts add up."""
    if after is before or after.is_condition:
        return e.ite(guard, after, before)
    return e.ite(guard, after, before) if after.op == "const" else before + e.ite(guard, after - before, 0)
