"""Builds ops, regions and blocks, and ties each use of a name to its definition."""

from __future__ import annotations

import re
from typing import NamedTuple

from bounds.errors import InputError
from bounds.ir import syntax
from bounds.ir.arguments import Argument, split_head
from bounds.ir.limits import MAX_NODES, MAX_REGION_DEPTH
from bounds.ir.nodes import Block, Chunk, Op, Region, Value
from bounds.ir.scanner import OpScanner, Token
from bounds.ir.source import Source
from bounds.ir.text import NAME, STRING, group_end, one_line, pattern, split_top_level

_SERIALIZED_PREFIX = "stable_mosaic."
_BLANK = "\n"  # stands for a value in the shape of a line, being the one character that no line holds
_UNTYPED_RESULTS = 64  # how many results an op may have beyond one for each character of its text


class _ForwardUse(NamedTuple):
    op: Op
    slot: int
    token: Token


class _OpenRegion:
    """What can be settled only when a region's last block is known."""

    def __init__(self) -> None:
        self.labels: dict[str, Block] = {}
        self.branches: list[tuple[Op, Token]] = []
        self.forward_uses: list[tuple[_ForwardUse, Block | None]] = []  # each with its block in this region


class OpParser:
    """Reads ops from `position` on. It only moves forward, so that line numbers cost linear time."""

    def __init__(self, source: Source, chunk: Chunk) -> None:
        self.source = source
        self.text = source.text
        self.chunk = chunk
        self.position = 0
        self.scope: dict[str, Value] = {}  # in order of definition, so leaving a region pops from the end
        self._line = 1
        self._line_start = 0
        self._nodes = 0
        self._open: list[_OpenRegion] = []
        # Op texts with their values blanked that the scanner has found to be one whole op: custom, then generic.
        self._plain_shapes: tuple[set[str], set[str]] = (set(), set())
        self._plain_names: dict[str, tuple[str, bool, set[str]]] = {}

    def move_to(self, position: int) -> None:
        breaks = self.text.count("\n", self.position, position)
        if breaks:
            self._line += breaks
            self._line_start = self.text.rfind("\n", self.position, position) + 1
        self.position = position

    def top_level_op(self, head: re.Match[str]) -> Op:
        self._open = [_OpenRegion()]
        op = self._op(head, None)
        for use, _ in self._open[0].forward_uses:
            raise self._undefined(use.token)
        for _, label in self._open[0].branches:
            raise self.source.error_at(f"there is no block {label.text}", label.start)
        return op

    def _count_nodes(self, added: int) -> None:
        self._nodes += added
        if self._nodes > MAX_NODES:
            raise self.source.error(
                f"the file has more ops, blocks and values than the limit of {MAX_NODES}", self._line
            )

    def _op(self, head: re.Match[str], block: Block | None) -> Op:
        self.move_to(head.start())
        name, generic = _op_name(head["name"])
        op = Op(name, generic, "", block, self.chunk, self._line, self.position - self._line_start + 1)
        self._count_nodes(1)
        scanner = OpScanner(self.source, head.end(), generic, bool(head["results"]), top_level=block is None)
        regions = []
        while True:
            tokens = scanner.stretch()
            arguments = self._take_uses(op, tokens, scanner.at_region)
            self.move_to(scanner.position)
            if not scanner.at_region:
                break
            regions.append(self._region(op, arguments))
            scanner.skip_region(self.position)
        if regions:
            op.regions = regions
        elif name == "module":
            raise op.error("this module has no body; is the file truncated?")
        op.text, op.location_text, op.end_line = scanner.text(), scanner.location, self._line
        if head["results"]:
            self._define_results(op, one_line(head["results"]), head.start())
        return op

    def _take_uses(self, op: Op, tokens: list[Token], before_region: bool) -> list[Argument]:
        """Adds the operands and successors among `tokens` to the op, and gives the arguments that they declare."""
        arguments: list[Argument] = []
        # A function without a body may still name its arguments.
        if not op.generic and (before_region or op.name.endswith(".func")):
            uses, arguments = split_head(tokens, self.text, self.scope)
        else:
            uses = [token for token in tokens if token.kind == "value"]
        for token in uses:
            value = self._find(token.text)
            if value is None:
                self._open[-1].forward_uses.append((_ForwardUse(op, len(op.operands), token), op.parent))
                self._count_nodes(1)
                value = Value(token.text, op, 0)  # replaced when the region ends
            op.operands.append(value)
        if labels := [token for token in tokens if token.kind == "label"]:
            self._count_nodes(len(labels))
            self._open[-1].branches += [(op, label) for label in labels]
            op.successors = []
        return arguments

    def _find(self, name: str) -> Value | None:
        return self.scope.get(name) or self.scope.get(name.removesuffix("#0"))

    def _define(self, name: str, value: Value, offset: int) -> None:
        earlier = self.scope.setdefault(name, value)
        if earlier is not value:
            raise self.source.error_at(f"{name} is already defined on line {earlier.line}", offset)

    def _define_results(self, op: Op, results: str, offset: int) -> None:
        for name, count in pattern(syntax.RESULT).findall(results):
            size = int(count[:12] or 1)
            if not 1 <= size <= len(op.text) + _UNTYPED_RESULTS - len(op.results):
                raise op.error(f"{op.name} cannot have {count[:12] or 'so many'} results")
            self._count_nodes(size if op.results else size - 1)
            names = [name] if size == 1 else [f"{name}#{number}" for number in range(size)]
            values = [Value(each, op, index) for index, each in enumerate(names, len(op.results))]
            op.results += values
            self._define(name, values[0], offset)
            self.scope.update((value.name, value) for value in values[1:])

    def _region(self, op: Op, arguments: list[Argument]) -> Region:
        """Reads from a region's opening brace to just after its closing one."""
        brace = self.position
        if len(self._open) > MAX_REGION_DEPTH:
            raise self.source.error_at(f"regions nest deeper than the limit of {MAX_REGION_DEPTH}", brace)
        region = Region(op)
        self._count_nodes(1)
        self._open.append(_OpenRegion())
        outer_names = len(self.scope)
        block = Block(None, region, op.line if arguments else self._line)
        region.blocks.append(block)
        for token, declaration in arguments:
            self._add_argument(block, token.text, declaration, token.start)
        self.move_to(brace + 1)
        while True:
            self._skip_gap(block)
            if self.text.startswith("}", self.position):
                break
            if self.text.startswith("^", self.position):
                if arguments and not block.ops and block.label is None:
                    raise self._undefined(arguments[0].token)  # the label declares the arguments, so this was a use
                block = self._labelled_block(block)
            elif head := pattern(syntax.OP_HEAD).match(self.text, self.position):
                block.ops.append(self._op(head, block))
                self._learn_shape(block.ops[-1], head.end())
            elif self.position == len(self.text):
                raise self.source.error_at(f"the file ends inside this region of {op.name}; is it truncated?", brace)
            else:
                raise self.source.error_at(f"expected an op or the `}}` that ends {op.name}", self.position)
        self.move_to(self.position + 1)
        if op.generic and block.label is None and not block.ops:
            region.blocks.clear()
        self._close(region)
        for _ in range(len(self.scope) - outer_names):
            self.scope.popitem()
        return region

    def _skip_gap(self, block: Block) -> None:
        """Moves past spaces and comments, and past the plain lines among them."""
        while True:
            gap = pattern(syntax.GAP).match(self.text, self.position)
            assert gap is not None  # it may be empty
            gap_start = self.position
            self.move_to(gap.end())
            if self._line_start < gap_start or not self._plain_lines(block):
                return

    def _plain_lines(self, block: Block) -> bool:
        """The fast path: takes whole lines that differ from one already scanned only in names, digits and location."""
        text, scope, chunk, ops, names = self.text, self.scope, self.chunk, block.ops, self._plain_names
        match_line, split_uses = pattern(syntax.PLAIN_LINE).match, pattern(f"({syntax.USE})").split
        position = last_start = self._line_start
        line = self._line
        while match := match_line(text, position):
            indent, result, spelling, rest = match.groups()
            location = ""
            if " loc(" in rest:
                cut = rest.find(" loc(")
                rest, location = rest[:cut], rest[cut + 1 :]
                if not syntax.is_location(location):
                    break
            if spelling not in names:
                name, generic = _op_name(spelling)
                names[spelling] = name, generic, self._plain_shapes[generic]
            name, generic, shapes = names[spelling]
            rest = rest.rstrip()
            op = Op(name, generic, rest, block, chunk, line, len(indent) + 1)
            if "%" in rest:
                parts = split_uses(rest)
                rest = _BLANK.join(parts[::2])
                try:
                    for use in parts[1::2]:
                        op.operands.append(scope[use])
                except KeyError:
                    break
            if (rest not in shapes and not _matches_but_for_digits(rest, shapes)) or result in scope:
                break
            if result:
                value = scope[result] = Value(result, op, 0)
                op.results.append(value)
            op.location_text = location
            ops.append(op)
            last_start, position = position, match.end()
            line += 1
        if line > self._line and not pattern(syntax.AFTER_PLAIN_LINE).match(text, position):
            # The last op may go on, so it is left to the scanner.
            if ops.pop().results:
                scope.popitem()
            position, line = last_start, line - 1
        taken = line - self._line
        if taken:
            self._count_nodes(taken)
            self.position = self._line_start = position
            self._line = line
        return taken > 0

    def _learn_shape(self, op: Op, start: int) -> None:
        if not op.regions and "^" not in op.text and self.text.startswith(op.text, start):
            shape, uses = pattern(syntax.USE).subn(_BLANK, op.text)
            if uses == len(op.operands):
                self._plain_shapes[op.generic].add(_without_digits(shape))

    def _labelled_block(self, previous: Block) -> Block:
        start, region = self.position, previous.parent
        label = pattern(rf"(\^{NAME})\s*+").match(self.text, start)
        end = label and (group_end(self.text, label.end()) if self.text.startswith("(", label.end()) else label.end())
        colon = pattern(r"\s*+:").match(self.text, end) if end else None
        if label is None or colon is None:
            raise self.source.error_at("expected a block label, such as `^bb1(%a: i32):`", start)
        self._count_nodes(1)
        block = Block(label[1], region, self._line)
        if self._open[-1].labels.setdefault(label[1], block) is not block:
            raise self.source.error_at(f"the block {label[1]} is already defined", start)
        if previous.label is None and not previous.ops:
            region.blocks.clear()
        region.blocks.append(block)
        for argument in split_top_level(one_line(self.text[label.end() : colon.start()])[1:-1]):
            match = pattern(rf'(%{NAME})\s*+:\s*+((?:[^%"]++|{STRING})++)').fullmatch(argument)
            if match is None:
                raise self.source.error_at(f"expected `%name: type` for each argument of {label[1]}", start)
            self._add_argument(block, match[1], match[2], start)
        self.move_to(colon.end())
        return block

    def _add_argument(self, block: Block, name: str, declaration: str, offset: int) -> None:
        self._count_nodes(1)
        block.arguments.append(Value(name, block, len(block.arguments), declaration))
        self._define(name, block.arguments[-1], offset)

    def _close(self, region: Region) -> None:
        closed = self._open.pop()
        for op, label in closed.branches:
            if label.text not in closed.labels:
                raise self.source.error_at(f"there is no block {label.text} in this region", label.start)
            op.successors.append(closed.labels[label.text])
        for use, block in closed.forward_uses:
            value = self._find(use.token.text)
            if value is None:
                self._open[-1].forward_uses.append((use, region.parent.parent))
            elif block is region.blocks[0] or block is (value.owner.parent if isinstance(value.owner, Op) else None):
                cause = f"{use.token.text} is used before its definition on line {value.line}"
                raise self.source.error_at(cause, use.token.start)
            else:
                use.op.operands[use.slot] = value

    def _undefined(self, token: Token) -> InputError:
        return self.source.error_at(f"{token.text} is not defined here", token.start)


def _without_digits(shape: str) -> str:
    return pattern("[0-9]+").sub("0", shape)


def _matches_but_for_digits(shape: str, shapes: set[str]) -> bool:
    """If so, the shape is added, so that the next line like it is found at once."""
    found = _without_digits(shape) in shapes
    if found:
        shapes.add(shape)
    return found


def _op_name(spelling: str) -> tuple[str, bool]:
    """The name, and whether it was quoted."""
    return spelling.strip('"').removeprefix(_SERIALIZED_PREFIX), spelling[0] == '"'
