"""The part of a summary that its events depend on."""

from __future__ import annotations

from collections.abc import Container, Sequence

from bounds import expr as e
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms, edited, loops, results
from bounds.expr import Term


def only_events(items: Sequence[Item], tags: Container[int]) -> list[Item]:
    """Those with these tags, and of each only the first term."""

    def edit(item: Item) -> Item | None:
        if isinstance(item, Event):
            return item._replace(terms=item.terms[:1]) if item.tag in tags and item.terms[0] is not e.FALSE else None
        return item

    return edited(items, edit)


def without_dead_state(items: Sequence[Item]) -> list[Item]:
    """Without the phis and loops that no event or given depends on."""
    sources: dict[Term, list[Term]] = {}
    needed: set[Term] = set()
    worklist: list[Term] = []

    def index(scope: Sequence[Item], around: list[Term]) -> None:
        for item in scope:
            if isinstance(item, LoopSummary):
                control = [*around, item.guard, item.trips, item.going]
                if not item.counted:  # else its trips may be the result of another loop
                    sources[item.trips] = control
                for phi in item.phis:
                    sources[phi.head] = sources[phi.exit] = [phi.head, phi.exit, phi.entry, phi.next, *control]
                index(item.body, control)
            else:
                worklist.extend([*around, *all_terms([item])])

    index(items, [])
    while worklist:
        for term in e.walk([worklist.pop()], needed):
            needed.add(term)
            worklist += sources.get(term, ()) if term.op in ("var", "table") else ()
    dropped = {phi.head for loop in loops(items) for phi in loop.phis} - needed
    dropped |= results(items) - needed

    def keep(scope: Sequence[Item]) -> list[Item]:
        kept: list[Item] = []
        for item in scope:
            if isinstance(item, LoopSummary):
                phis = tuple(phi for phi in item.phis if phi.head in needed)
                invariants = tuple(fact for fact in item.invariants if not dropped or not e.mentions(fact, dropped))
                item = item._replace(phis=phis, invariants=invariants, body=keep(item.body))
                if not item.body and needed.isdisjoint(item.results()):
                    continue
            kept.append(item)
        return kept

    return keep(items)
