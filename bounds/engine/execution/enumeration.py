"""Every legal input of a sliced program, where those are few. Running them all is then a proof."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product

from bounds import expr as e
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.lowering.slicing import flatten, tables_of, terms_of
from bounds.expr import Valuation
from bounds.model.program import Statement

_MOST_CELLS, _MOST_COMPUTED = 1 << 16, 300


def every_input(legal: LegalInputs, statements: Sequence[Statement], most: float) -> Iterator[Valuation] | None:
    """None if their ranges allow more than `most`, or if a value from outside is drawn anew on each trip of a loop."""
    parts = e.walk(term for statement in flatten(statements) for term in terms_of(statement))
    if any(part.op == "instance" or (part.op == "cell" and e.subscripts(part)[0]) for part in parts):
        return None
    tables = legal.legality.linked(tables_of(statements))
    if sum(table.size for table in tables) > _MOST_CELLS or legal.none_known:
        return None
    if len({table.name for table in tables}) < len(tables):  # a valuation could not tell them apart
        return None
    choices, count = [], 1
    for lo, hi in (table.cell_range(at) for table in tables for at in range(table.size)):
        if hi - lo >= most or (count := count * int(hi - lo + 1)) > most:
            return None
        choices.append(range(int(lo), int(hi) + 1))
    rest = legal.start().cells
    inputs = (
        Valuation({**rest, **{table.name: list(islice(cells, table.size)) for table in tables}})
        for cells in map(iter, product(*choices))
    )
    if legal.legality.link is not None:
        return _with_computed(legal, inputs)
    return (values for values in inputs if legal.legality.holds(values))


def _with_computed(legal: LegalInputs, inputs: Iterator[Valuation]) -> Iterator[Valuation] | None:
    """None if there are too many to compute at once, or if on one of them the caller's result is open."""
    whole = list(map(legal.legality.computed, islice(inputs, _MOST_COMPUTED + 1)))
    if None in whole or whole[_MOST_COMPUTED:]:
        return None
    return (values for values in whole if values is not None and legal.legality.holds(values))
