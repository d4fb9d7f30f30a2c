"""The calls that are followed: each gets a copy of its callee's body, as if that were its region."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bounds.ir import Module, Op, Region, ops_around
from bounds.ir.cloning import cloned

CALLS = frozenset({"call", "func.call", "llvm.call", "util.call"})
_MOST_OPS = 20_000  # in all the copies together
_DEEPEST = 24  # regions and calls around a call
_REPLACEABLE = r"\b(?:weak|linkonce|extern_weak)\b"  # LLVM linkages under which another definition may be the one


class Calls:
    """`bodies` leaves out a call whose callee is elsewhere, is running already, or makes the program too large."""

    def __init__(self, functions: Sequence[Op], module: Module) -> None:
        """`functions` are those of one module that run."""
        self.functions, self.module = functions, module
        self.bodies: dict[Op, Region] = {}
        self._callees: dict[Op, Op] = {}
        self._definitions: dict[str | None, list[Op]] = {}
        self._room = _MOST_OPS
        for op in self.walk() if "call" in module.source.text else ():
            if op.name in CALLS:
                self._follow(op)

    def walk(self) -> Iterator[Op]:
        """The functions' ops, with those of a callee just after the call."""
        unfinished = [function.walk() for function in reversed(self.functions)]
        while unfinished:
            for op in unfinished[-1]:
                yield op
                if op in self.bodies:
                    unfinished.append(self.bodies[op].walk())
                    break
            else:
                unfinished.pop()

    def _follow(self, call: Op) -> None:
        callee, around = self._callee(call), ops_around(call)
        if callee is None or callee in around or callee in map(self._callees.get, around):
            return
        body = callee.regions[0]
        if len(around) > _DEEPEST or len(body.blocks[0].arguments) != len(call.operands) or self._room <= 0:
            return
        self._room -= sum(1 for _ in body.walk())
        number, name = len(self.bodies) + 1, re.sub(r"\W", "_", callee.symbol or "", flags=re.ASCII)
        self.bodies[call], self._callees[call] = cloned(body, call, f"{name}.{number}", number), callee

    def _callee(self, call: Op) -> Op | None:
        """The one function of that name beside ours, if it has a body."""
        name = call.attributes.get("callee") if call.generic else call.symbol
        if "::" in call.text or not isinstance(name, str):
            return None
        if not self._definitions:
            home = self.functions[0].parent
            for op in home.ops if home else [op for op in self.module.ops if op.chunk is self.functions[0].chunk]:
                if op.name.endswith(".func"):
                    self._definitions.setdefault(op.symbol, []).append(op)
        found = self._definitions.get(name, [])
        if len(found) != 1 or not found[0].regions or not found[0].regions[0].blocks:
            return None
        return None if found[0].name == "llvm.func" and re.search(_REPLACEABLE, found[0].text) else found[0]
