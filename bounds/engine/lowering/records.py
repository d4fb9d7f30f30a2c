"""What lowering records of the loops of the source."""

from __future__ import annotations

from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.control import LoopLike


class LoopRecord(NamedTuple):
    """A loop of the source. Markers with it as subject stand at the start of its body and at its exit."""

    op: Op
    trips: Term  # at the exit marker
    control: LoopLike | None = None
    axis: int | None = None  # of the grid
    problem: str | None = None
    earlier: Term | None = None  # the trips before this one, at the body marker of a loop that is not counted


class Induction(NamedTuple):
    """What a loop's counter stands for: the values of `range(lower, upper, step)`."""

    name: str  # as an iteration is shown
    lower: Term
    upper: Term
    step: Term = e.ONE
    in_grid: str | None = None  # what a user calls it, if the loop is the grid's or the cores'
