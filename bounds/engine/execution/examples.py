"""Legal inputs of many kinds, with empty, short and whole-block rows. Invariants are fitted to their runs."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, product

from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.execution.search import Search
from bounds.expr import Table, Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_WIDE = 1 << 20  # a range that says nothing of what is usual
_SOME_BLOCKS, _FEW_ROWS = (1, 2, 3, 4, 7), (3, 9)
_FEW_CELLS, _MANY_CELLS, _MOST_COUNTS = 4, 1 << 12, 4


def _cells(table: Table, rises: bool, blocks: Sequence[int], choose: random.Random) -> list[int]:
    start = int(max(table.lo, min(0, table.hi)))
    block, room = choose.choice([1, *blocks, *blocks]), table.hi - start
    reach = int(min(room, block * choose.choice(_SOME_BLOCKS)))
    if room < _WIDE and choose.random() < (0.8 if table.size == 1 else 0.4):
        reach = int(room) * choose.choice((1, 2, 4)) // table.size if rises else int(room)
    empty, whole = choose.choice((0, 0.2, 0.5)) * (table.size > _FEW_CELLS), choose.choice((0, 0, 0.5))

    def cell() -> int:
        value = 0 if choose.random() < empty else choose.randint(0, reach)
        return -(-value // block) * block if choose.random() < whole else value

    used = (
        table.size if table.size <= _FEW_CELLS or choose.random() < 0.7 else choose.randint(1, table.size)
    )  # the rest is padding
    cells = [cell() if at < used else 0 for at in range(table.size)]
    return [start + value for value in (accumulate(cells[1:], initial=0) if rises else cells)]


def some_examples(legal: LegalInputs, statements: list[Statement], budget: Budget) -> list[Valuation]:
    search, rising = legal.search(statements, lambda values, budget: 0), legal.theory.matcher.rises
    tables = [table for table in search.tables if table.name not in legal.inputs.undefined]
    return list(islice(_examples(search, tables, [table.data.name for table in rising], budget), limits.EXAMPLES))


def _examples(search: Search, tables: list[Table], rising: Sequence[str], budget: Budget) -> Iterator[Valuation]:
    """Without end, if any input is free. `rising` names the tables that are ordered."""
    choose, legality = random.Random(0), search.legality
    yield from [search.start] * legality.holds(search.start)
    for table, count in product([it for it in tables if it.size <= _FEW_CELLS][:_MOST_COUNTS], _FEW_ROWS):
        cells = [*search.start.of(table)[:-1], count]  # as a rule a count of rows, or the end of a range of them
        yield from filter(None, [search.nearest_legal({table: cells}, budget, search.start)])
    last = search.start
    while tables and not budget.expired():
        varied = [it for it in tables if it.size <= _MANY_CELLS or choose.random() < 0.1] or tables
        varied = varied if choose.random() < 0.7 else [choose.choice(varied)]
        varied.sort(key=lambda table: table.name == "grid")  # which as a rule follows from the others
        changes = {it: _cells(search.likely(it), it.name in rising, search.hints, choose) for it in varied}
        if (values := search.nearest_legal(changes, budget, last)) is not None:
            yield (last := values)
