"""The control-flow graph of a region: its order, dominators and loops."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from bounds.ir.nodes import Block, Region


class Cycle(NamedTuple):
    """A natural loop: control enters it only through `header`."""

    header: Block
    blocks: frozenset[Block]
    latches: tuple[Block, ...]  # those that branch back to the header


def successors(block: Block) -> list[Block]:
    return block.ops[-1].successors if block.ops else []


class Flow:
    """Of the blocks that can be reached from `entry`. `order` has each before its successors, but for back edges."""

    def __init__(self, entry: Block) -> None:
        self.order = _reverse_post_order(entry)
        self.position = {block: at for at, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        self.latches: dict[Block, list[Block]] = {}  # by the block that they go back to
        for block in self.order:
            for target in dict.fromkeys(successors(block)):
                self.predecessors[target].append(block)
                if self.position[target] <= self.position[block]:
                    self.latches.setdefault(target, []).append(block)
        self.dominator = {entry: entry}  # the immediate one
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                found, *others = (each for each in self.predecessors[block] if each in self.dominator)
                for other in others:
                    found = self._common_dominator(found, other)
                changed |= self.dominator.get(block) is not found
                self.dominator[block] = found

    def _common_dominator(self, first: Block, second: Block) -> Block:
        while first is not second:
            if self.position[first] < self.position[second]:
                first, second = second, first
            first = self.dominator[first]
        return first

    def dominates(self, first: Block, second: Block) -> bool:
        """Whether every path to `second` passes `first`, as it does if there is none."""
        if second not in self.position:
            return True
        return first in self.position and self._common_dominator(first, second) is first

    @property
    def reducible(self) -> bool:
        """Whether each cycle has one way in."""
        return all(self.dominates(header, latch) for header, latches in self.latches.items() for latch in latches)

    def cycle(self, header: Block) -> Cycle:
        blocks, waiting = {header}, list(self.latches[header])
        while waiting:
            if (block := waiting.pop()) not in blocks:
                blocks.add(block)
                waiting += self.predecessors[block]
        return Cycle(header, frozenset(blocks), tuple(self.latches[header]))


@lru_cache(maxsize=16)
def flow_of(region: Region) -> Flow:
    return Flow(region.blocks[0])


def dominates(first: Block, second: Block) -> bool:
    """For two blocks of one region."""
    return first is second or flow_of(first.parent).dominates(first, second)


def rank(block: Block) -> int:
    """Greater for a block than for those that dominate it."""
    region = block.parent
    return 0 if block is region.blocks[0] else flow_of(region).position.get(block, len(region.blocks))


def _reverse_post_order(entry: Block) -> list[Block]:
    order: list[Block] = []
    seen, stack = {entry}, [(entry, reversed(successors(entry)))]  # reversed, so that the first target comes first
    while stack:
        onward = next((block for block in stack[-1][1] if block not in seen), None)
        if onward is None:
            order.append(stack.pop()[0])
        else:
            seen.add(onward)
            stack.append((onward, reversed(successors(onward))))
    return order[::-1]
