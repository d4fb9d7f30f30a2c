"""Formulas that need more than plain summation, against Python's own arithmetic."""

import random

import pytest

from bounds import expr as e
from bounds.expr import Table, Valuation
from bounds.expr.codegen import evaluate
from bounds.expr.printing import show
from bounds.solve.summation import has_sum, join_tiles, summed

TRIP = e.var("trip", 0, 3)
TABLE = Table("t", (32,), 0, 9)


def read(at):
    return e.cell(TABLE.term, [e.as_term(at)])


def test_unrolled_sites_are_rolled_back_into_one_sum():
    closed = summed(TRIP, e.const(4), e.total(read(TRIP * 8 + at) for at in range(8)))
    assert show(closed) == "sum(t[i] for i in range(32))"


def test_nested_ranges_become_one():
    inner = e.var("inner", 0, 7)
    closed = summed(TRIP, e.const(4), e.sum_over(inner, 8, read(TRIP * 8 + inner) // 2))
    cells = [random.Random(at).randrange(10) for at in range(32)]
    assert show(closed) == "sum(t[i] // 2 for i in range(32))"
    assert evaluate(closed, Valuation({"t": cells})) == sum(cell // 2 for cell in cells)


@pytest.mark.parametrize("open_below", [False, True])
@pytest.mark.parametrize("open_above", [False, True])
def test_neighbouring_tiles_join(open_below, open_above):
    x = e.var("x")
    first = e.minimum(x, 16) if open_below else e.clamp(x, 0, 16)
    last = e.maximum(x - 32, 0) if open_above else e.clamp(x - 32, 0, 16)
    tiles = first + e.clamp(x - 16, 0, 16) + last
    assert len(e.parts(join_tiles(tiles))[0]) == 1
    assert all(evaluate(join_tiles(tiles), None, {x: n}) == evaluate(tiles, None, {x: n}) for n in range(-9, 60))


def test_tiles_with_a_tail_add_up_to_their_length():
    x = e.var("x", 0, 64)
    closed = summed(TRIP, e.cdiv(x, 16), e.clamp(x - TRIP * 16, 0, 16))
    assert not has_sum(closed)
    assert [evaluate(closed, None, {x: n}) for n in range(65)] == list(range(65))
