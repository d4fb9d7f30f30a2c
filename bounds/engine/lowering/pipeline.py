"""What the BlockSpec pipeline touches around a step's body, which can race with the body's own DMAs.

With two buffers, the next block of an input and the last block of an output are in flight while the body runs. Each
step states that afresh, so no proof needs an invariant about the pipeline.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.lowering.host import Lowering
from bounds.engine.lowering.slicing import flatten
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint, Range, View
from bounds.model.program import Access, Assign, Branch, Copy, Opaque, Statement, Visit, Wait

UNKNOWN_EXTENT = e.const(1 << 32)


def _clipped(start: Term, side: Term, extent: Term) -> Term:
    """Only the block that holds the array's end is cut."""
    if extent is UNKNOWN_EXTENT or (rest := extent % side) is e.ZERO:
        return side
    if rest.op == "const":
        return e.ite(e.eq(start, extent - rest), rest, side)
    return e.ite(e.lt(start, extent), e.minimum(side, extent - start), side)


class Window(NamedTuple):
    op: Op  # that stands for it in reports
    buffer: Buffer
    array: Buffer
    at: list[Term]  # its block index
    block: list[Term]
    padding: list[tuple[int, int]] | None  # low and high, if the index counts elements of the padded array
    buffers: int
    is_output: bool
    is_fetched: bool

    def starts(self, index: Sequence[Term]) -> list[Term]:
        if self.padding is None:
            return [at * side for at, side in zip(index, self.block)]
        return [at - low for at, (low, _) in zip(index, self.padding)]

    def sizes(self, index: Sequence[Term]) -> list[Term]:
        """Of the part that lies in the array."""
        axes = zip(self.starts(index), self.block, self.array.shape)
        if self.padding is not None:
            return [e.minimum(start + side, extent) - e.maximum(start, 0) for start, side, extent in axes]
        return [_clipped(*axis) for axis in axes]

    def far(self, index: Sequence[Term]) -> Footprint:
        starts = [start if self.padding is None else e.maximum(start, 0) for start in self.starts(index)]
        ranges = [Range(start, size, e.ONE) for start, size in zip(starts, self.sizes(index))]
        return View.whole(self.array).slice(ranges).footprint()._replace(inside=e.TRUE)


class Pipeline:
    def __init__(self, lowering: Lowering, windows: Sequence[Window], steps: Sequence[tuple[Term, Term]]) -> None:
        self.lowering, self.windows = lowering, windows
        self.has_last = e.or_(*[e.gt(counter, 0) for counter, _ in steps])
        self.has_next = e.or_(*[e.lt(counter, trips - 1) for counter, trips in steps])
        back, onward, borrows, carries = {}, {}, e.TRUE, e.TRUE
        for counter, trips in reversed(steps):
            back[counter] = e.ite(borrows, e.ite(e.gt(counter, 0), counter - 1, trips - 1), counter)
            onward[counter] = e.ite(carries, e.ite(e.lt(counter, trips - 1), counter + 1, 0), counter)
            borrows, carries = e.and_(borrows, e.le(counter, 0)), e.and_(carries, e.ge(counter, trips - 1))
        self.at_last, self.at_next = e.Substitution(back), e.Substitution(onward)
        self.semaphore = View.whole(Buffer("the pipeline", "semaphore", (), 32)).footprint()
        self.slots: list[Term] = []  # variables that must be 0 before the first step
        self.before: list[Statement] = []
        self.after: list[Statement] = []
        self.waits: list[Statement] = []

    def around(self, body: list[Statement]) -> list[Statement]:
        copies = [each for each in flatten(body) if isinstance(each, Copy)]
        copied = {end.buffer for copy in copies for end in (copy.source, copy.target)}
        aliased = self._join_aliases()
        aliased |= {it.array for it in self.windows if it.is_output and it.padding is not None}  # they may overlap
        sent_to = {copy.target.buffer for copy in copies if copy.remote}
        for window in self.windows:
            if window.is_fetched and window.buffer in sent_to:  # whether other chips wait for this fetch is not known
                whole = View.whole(window.buffer).footprint()._replace(exact=False)
                self.before.append(
                    Branch(e.not_(self.has_last), [Access(window.op, whole, True, "pipeline", e.ZERO)], [])
                )
            if window.is_output or window.array in aliased:
                self.before.append(Access(window.op, window.far(window.at), window.is_output, "step"))
            if all(at.op == "const" for at in window.at):
                continue
            needed = window.buffer in copied or window.array in aliased or not window.is_fetched
            if needed and any(leaf.op == "var" and leaf not in self.lowering.counters for leaf in e.leaves(*window.at)):
                self._unmodelled(window, f"when the window of {window.buffer.name} moves is not followed")
            elif needed:
                self._moving(window, window.buffer in copied, window.array in aliased)
        return [*self.before, *body, *self.after, *self.waits]

    def _unmodelled(self, window: Window, reason: str) -> None:
        self.before.append(Opaque(window.op, reason, ("race_free",), only_adds=True))

    def _join_aliases(self) -> set[Buffer]:
        """Gives the arrays of windows that are also another operand."""
        windows = {window.buffer.name: window for window in self.windows}
        arrays = self.lowering.memory.buffers | {name: window.array for name, window in windows.items()}
        joined: set[Buffer] = set()
        for names in self.lowering.inputs.setup.aliases:
            source, target = pair = [arrays.get(name) for name in names]
            moved = [windows[name] for name in names if name in windows]
            if source is None or target is None or not moved or source.private or target.private:
                continue
            if source.shape != target.shape or source.bytes is not None or target.bytes is not None:
                self._unmodelled(moved[0], f"{' and '.join(names)} are one array, in layouts that cannot be compared")
            else:
                target.memory = source
                joined.update(filter(None, pair))
        return joined

    def _moving(self, window: Window, is_copied: bool, is_aliased: bool) -> None:
        op, index = window.op, window.at
        last, next_ = ([step(at) for at in index] for step in (self.at_last, self.at_next))
        moved = e.and_(self.has_last, e.or_(*map(e.ne, index, last)))
        will_move = e.and_(self.has_next, e.or_(*map(e.ne, index, next_)))
        enters, leaves = e.or_(e.not_(self.has_last), moved), e.or_(e.not_(self.has_next), will_move)
        if not window.is_fetched:
            known = self.lowering.inputs.knows_outputs or window is self.windows[-1]
            self.before.append(Visit(op, window.array, tuple(index), enters, will_move, certain=known))
        if is_copied:
            self._near(window, moved, will_move, leaves)
        if not is_aliased:
            return
        if window.is_fetched:
            self.before.append(Branch(enters, [Access(op, window.far(index), False, "pipeline")], []))
        if window.is_output:
            self.after.append(Branch(leaves, [Access(op, window.far(index), True, "pipeline")], []))
        if window.buffers > 1:
            happens, block = (moved, last) if window.is_output else (will_move, next_)
            held = Access(op, window.far(block), window.is_output, "pipeline", until=self.semaphore)
            if window.is_output and window.padding is not None:  # JAX's interpreter sees no race between these
                held = held._replace(footprint=held.footprint._replace(exact=False))
            self.before.append(Branch(happens, [held], []))
            self.waits.append(Branch(happens, [Wait(op, self.semaphore, e.ONE)], []))

    def _near(self, window: Window, moved: Term, will_move: Term, leaves: Term) -> None:
        """A DMA that outlives its block may race once the window has moved, and does once its buffer is used."""
        op, whole, slot = window.op, View.whole(window.buffer).footprint(), e.ZERO
        if window.buffer.bytes is not None:
            whole = whole._replace(points=whole.points._replace(steps=((e.const(window.buffer.bytes), e.ONE),)))
        if window.buffers > 1:
            slot = window.buffer.copy = self.lowering.variable("slot", 0, 1)
            self.slots.append(slot)
            self.before.append(Assign(((slot, e.ite(moved, 1 - slot, slot)),)))
            self.before.append(Branch(moved, [Access(op, whole._replace(exact=False), True, "pipeline", 1 - slot)], []))
            if window.is_fetched:
                self.before.append(Branch(will_move, [Access(op, whole, True, "pipeline", 1 - slot)], []))
        if window.is_fetched:
            self.before.append(Branch(moved, [Access(op, whole, True, "pipeline", slot)], []))
        if window.is_output:
            self.after.append(Branch(leaves, [Access(op, whole, False, "pipeline", slot)], []))
            if window.buffers == 1 and not window.is_fetched:
                self.before.append(Branch(moved, [Access(op, whole._replace(exact=False), True, "pipeline")], []))
