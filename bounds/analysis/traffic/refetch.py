"""DMAs that fetch the same data on every trip of a loop. No solver is asked, so every `bounds dma` can afford it."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import assigned, terms_of
from bounds.expr import Term
from bounds.model.program import Branch, Copy, Loop, Statement


def refetching_loops(program: Program, copies: Sequence[Copy]) -> dict[int, tuple[str, ...]]:
    """By the `id` of a copy, the loops that change neither its source nor whether it is made.

    Only arrays in HBM that no DMA writes count, since the data of the others may have changed.
    """
    written = {copy.target.buffer.memory for copy in copies}
    ends = {id(copy): copy.source for copy in copies if copy.source.exact and not copy.window}
    wanted = {at for at, (it, *_) in ends.items() if it.space == "hbm" and it.memory not in written and not it.anywhere}
    found: dict[int, tuple[str, ...]] = {}
    varying: dict[int, tuple[set[Term], set[Term]]] = {}  # by loop: the terms that were seen, and those that it changes

    def changes(loop: Loop, terms: Sequence[Term]) -> bool:
        if id(loop) not in varying:
            own = {loop.counter, *assigned(loop.body)}
            varying[id(loop)] = set(own), own
        seen, changed = varying[id(loop)]
        for term in e.walk(terms, seen):
            seen.add(term)
            if not changed.isdisjoint(term.args):
                changed.add(term)
        return not changed.isdisjoint(terms)

    def visit(block: Sequence[Statement], around: tuple[Loop | Branch, ...]) -> None:
        for statement in block:
            if isinstance(statement, Branch):
                visit([*statement.then, *statement.otherwise], (*around, statement))
            elif isinstance(statement, Loop):
                visit(statement.body, (*around, statement))
            elif isinstance(statement, Copy) and id(statement) in wanted:
                terms, names = [*statement.source.points.terms], list[str]()
                for control in reversed(around):
                    repeats = (
                        isinstance(control, Loop) and control.counter.hi > 0 and control.counter is not program.core
                    )
                    if isinstance(control, Loop) and repeats and not changes(control, terms):
                        names.insert(0, program.loop_name(control.counter))
                    terms += terms_of(control)
                found[id(statement)] = tuple(names)

    if wanted:
        visit(program.statements, ())
    return found
