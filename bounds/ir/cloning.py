"""Copies of regions, with values of their own."""

from __future__ import annotations

from collections import Counter
from copy import copy

from bounds.ir.nodes import Block, Chunk, Op, Region, Value


def cloned(region: Region, parent: Op, prefix: str, number: int) -> Region:
    """A copy that belongs to `parent`, in which `%x` is called `%prefix.x`. `number` tells it from other copies."""
    cloner = _Cloner(prefix, number)
    result = cloner.region(region, parent)
    for op in cloner.ops:
        op.operands = [cloner.values.get(value, value) for value in op.operands]
        op.successors = [cloner.blocks[block] for block in op.successors]
    return result


class _Cloner:
    def __init__(self, prefix: str, number: int) -> None:
        self.prefix, self.number = prefix, number
        self.values: dict[Value, Value] = {}
        self.blocks: dict[Block, Block] = {}
        self.ops: list[Op] = []
        self.uses_of_name: Counter[str] = Counter()

    def region(self, original: Region, parent: Op) -> Region:
        region = Region(parent)
        for source in original.blocks:
            block = self.blocks[source] = Block(source.label, region, source.line)
            block.arguments = [self._value(value, block) for value in source.arguments]
            block.ops = [self._op(op, block) for op in source.ops]
            region.blocks.append(block)
        return region

    def _op(self, original: Op, block: Block) -> Op:
        op = copy(original)
        op.parent, op.chunk = block, Chunk(original.source, original.chunk.aliases, self.number)
        op.results = [self._value(value, op) for value in original.results]
        op.regions = [self.region(region, op) for region in original.regions]
        self.ops.append(op)
        return op

    def _value(self, original: Value, owner: Op | Block) -> Value:
        value = self.values[original] = copy(original)
        self.uses_of_name[original.name] += 1
        repeat = self.uses_of_name[original.name]
        stem, mark, result = original.name[1:].partition("#")
        value.name = f"%{self.prefix}.{stem}{f'.{repeat}' if repeat > 1 else ''}{mark}{result}"
        value.owner = owner
        return value
