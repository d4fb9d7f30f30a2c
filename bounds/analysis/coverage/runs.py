"""What the run of one input writes of an output."""

from __future__ import annotations

from typing import NamedTuple

from bounds.analysis.coverage.boxes import Box, boxes_of, charge, common, first_gap, moved, whole
from bounds.analysis.coverage.output import Output, unknown
from bounds.analysis.reasons import Why, because
from bounds.analysis.results import Verdict
from bounds.engine.execution.interpreter import Interpreter
from bounds.expr import Valuation
from bounds.ir import Op
from bounds.solve import limits
from bounds.solve.budget import Budget


class Outcome(NamedTuple):
    """With neither, the run surely writes every element."""

    missed: tuple[int, ...] | None  # an element that nothing can have written
    doubt: Verdict | None


class Runs:
    def __init__(self, output: Output) -> None:
        self.output, self._interpreter = output, Interpreter(output.statements, "call")

    def outcome(self, values: Valuation, budget: Budget) -> Outcome | None:
        """None if the run is cut short, or breaks an assumption."""
        monitor = _Monitor(self.output, budget)
        ending = self._interpreter.run(values, budget, limits.FAULT_STEPS, monitor).ending
        return Outcome(monitor.missed, monitor.doubt) if ending == "finished" else None


class _Monitor:
    def __init__(self, output: Output, budget: Budget) -> None:
        self.output, self.budget, self.array = output, budget, whole(output.shape)
        self.possible: set[Box] = set()
        self.sure: set[Box] = set()  # where blocks start blank, only since this one was entered
        self.visited: set[Box] = set()
        self.block: Box | None = None
        self.unsure: Op | None = None
        self.missed: tuple[int, ...] | None = None
        self.doubt: Verdict | None = None
        self._boxes: dict[tuple[int, ...], list[Box]] = {}

    def __call__(self, tag: int, values: tuple[int, ...]) -> None:
        (kind, op), rank = self.output.touches[tag], len(self.array)
        origin, points = values[1 : rank + 1], values[rank + 1 :]
        if points not in self._boxes:
            steps = list(zip(points[1::2], points[2::2]))
            self._boxes[points] = list(boxes_of(points[0], steps, self.output.block, self.budget))
        boxes = [common(moved(box, origin), self.array) for box in self._boxes[points]]
        charge(self.budget, 10 + 10 * len(boxes))
        if kind == "write":
            self.possible.update(boxes)
            self.sure.update(boxes if values[0] else ())
            self.unsure = self.unsure or (None if values[0] else op)
        elif kind == "read":
            for box in boxes:
                self._require(box, self.sure, "read first", op)
        elif kind == "enter":
            self._leave()
            self.block, self.sure = common(moved(whole(self.output.block), origin), self.array), set()
            self.visited.add(self.block)
        else:
            self._leave()
            self.missed = first_gap(self.array, self.possible, self.budget)
            self._require(self.array, self.visited if self.output.starts_blank else self.sure, "unsure", self.unsure)

    def _leave(self) -> None:
        if self.block is not None:
            self._require(self.block, self.sure, "unsure" if self.unsure else "blank block", self.unsure)

    def _require(self, region: Box, written: set[Box], why: Why, op: Op | None) -> None:
        if self.doubt is None and (gap := first_gap(region, written, self.budget)) is not None:
            self.doubt = unknown(because(why, f"{self.output.name}{list(gap)}"), op)
