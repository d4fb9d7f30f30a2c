"""Closed forms, normal forms and the rules that they rest on, against counting in Python."""

import random
from itertools import product

import pytest
from solve.nests import B, M, N, affine, nest

from bounds import expr as e
from bounds.expr import Table
from bounds.expr.codegen import evaluate
from bounds.expr.printing import show
from bounds.solve import limits
from bounds.solve.algebra import boxes, induction
from bounds.solve.algebra.forms import closed_form, normal_form
from bounds.solve.algebra.induction import Piece
from bounds.solve.algebra.polynomial import TooHard, number, poly
from bounds.solve.algebra.region import Region
from bounds.solve.budget import Budget
from bounds.solve.summation import has_sum

ROW, COLUMN = e.var("row", 0), e.var("column", 0)
POINTS = [{N: n, M: m} for n, m in (*product((0, 1, 2, 3, 5), repeat=2), (9, 4), (6, 11), (35, 2))]


@pytest.mark.parametrize(("depth", "seed"), [*product((1, 2, 3), range(12))])
def test_a_random_nest_has_a_closed_form_that_counts_it(depth, seed):
    counted = nest(random.Random(f"{depth} {seed}"), depth)
    closed = closed_form(counted.term, work=10 * limits.ALGEBRA_EFFORT)
    assert closed is not None and not has_sum(closed)
    for form in (closed, normal_form(closed, work=limits.BODY_EFFORT)):
        assert [evaluate(form, None, at) for at in POINTS] == [counted.value(at) for at in POINTS]


def over(variable, count, body=e.ONE):
    return e.sum_over(variable, count, body)


TILE = e.minimum(B, N - B * ROW)
WRITTEN_BY_HAND = {
    "a triangle": (over(ROW, N, ROW + 1), "n * (n + 1) // 2"),
    "tiles of any size": (over(ROW, e.cdiv(N, B), TILE), "n"),
    "tiles by columns": (over(ROW, e.cdiv(N, B), over(COLUMN, M, TILE)), "m * n"),
    "a square bound": (over(ROW, N, over(COLUMN, ROW * ROW)), "n * (2 * n - 1) * (n - 1) // 6"),
}


@pytest.mark.parametrize("name", WRITTEN_BY_HAND)
def test_the_form_is_the_one_that_a_person_writes(name):
    written, text = WRITTEN_BY_HAND[name]
    found = normal_form(closed_form(written))
    assert sorted(show(found)) == sorted(text)
    for n, m, b in product(range(7), (0, 3), (1, 2, 5)):
        assert evaluate(found, None, {N: n, M: m, B: b}) == evaluate(written, None, {N: n, M: m, B: b})


def test_facts_shorten_a_form():
    assert normal_form(N // B * B * M, [e.eq(N % B, 0)]) is N * M
    assert normal_form(e.maximum(N - M, 0) + M, [e.ge(N, M)]) is N


@pytest.mark.parametrize("seed", range(40))
def test_a_region_never_excludes_a_point_that_it_has(seed):
    rng = random.Random(seed)

    def side():
        a, b = (affine(rng, (N, M, B)).term for _ in range(2))
        return rng.choice([a, a * b, a // 3, a // B, e.minimum(a, b), e.isqrt(a), a - b * b])

    for at in ({N: rng.randrange(9), M: rng.randrange(9), B: rng.randrange(1, 5)} for _ in range(8)):
        sides = [side() for _ in range(4)]
        just_met = [poly(each - evaluate(each, None, at)) * rng.choice((1, -1)) for each in sides]
        assert not Region.of((), limits.ALGEBRA_EFFORT).excludes(*just_met)


def test_a_wrong_step_of_summation_is_refused():
    piece, around = Piece((ROW,), (poly(ROW), poly(N - 1 - ROW)), poly(ROW)), Region.of((), limits.ALGEBRA_EFFORT)
    lows, highs, partial = [number(0)], [poly(N - 1)], poly(ROW * (ROW - 1) // 2)
    assert induction.telescoped(piece, ROW, lows, highs, partial, around).weight == poly(N * (N - 1) // 2)
    for wrong in ((lows, highs, poly(ROW * (ROW + 1) // 2)), (lows, [poly(N)], partial), ([number(1)], highs, partial)):
        with pytest.raises(TooHard):
            induction.telescoped(piece, ROW, *wrong, around)
    with pytest.raises(TooHard):
        induction.pinned(piece, ROW, number(0), around)


@pytest.mark.parametrize("seed", range(10))
def test_the_maximum_over_a_box_is_that_of_enumeration(seed):
    rng = random.Random(seed)
    a, b, c = (affine(rng, (N, M)) for _ in range(3))
    cells = {name: e.cell(Table(name.data, (), 0, 30).term) for name in (N, M)}
    term = e.substitute(a.term * (20 - b.term) - c.term // 3, cells)
    limit, point = boxes.maximum(term, e.le(e.total(cells.values()), 40), list(cells.values()), e.INF, Budget())
    points = [{N: n, M: m} for n, m in product(range(31), repeat=2) if n + m <= 40]
    values = {(at[N], at[M]): a.value(at) * (20 - b.value(at)) - c.value(at) // 3 for at in points}
    assert limit == max(values.values()) == values[tuple(point)]
