"""The exact linear program, against a search of its vertices."""

import random
from fractions import Fraction
from itertools import combinations

import pytest

from bounds.solve.budget import Budget
from bounds.solve.simplex import Simplex


def cheapest(costs, rows):
    """Over the crossings of two of the lines `a * x + b * y == least`."""
    lines, found = [*rows, (1, 0, 0), (0, 1, 0)], []
    for (a, b, p), (c, d, q) in combinations(lines, 2):
        if cross := a * d - b * c:
            x, y = Fraction(p * d - b * q, cross), Fraction(a * q - p * c, cross)
            found += [costs[0] * x + costs[1] * y] * all(k * x + m * y >= least for k, m, least in lines)
    return min(found, default=None)


@pytest.mark.parametrize("seed", range(30))
def test_each_added_row_gives_the_optimum(seed):
    chance, rows = random.Random(seed), []
    costs = [chance.randint(1, 9), chance.randint(1, 9)]
    program = Simplex(costs)
    for _ in range(5):
        rows.append((chance.randint(-3, 6), chance.randint(-3, 6), chance.randint(-5, 20)))
        program.add({at: k for at, k in enumerate(rows[-1][:2]) if k}, rows[-1][2])
        solution = program.solve(Budget())
        if solution is None:
            assert cheapest(costs, rows) is None
            break
        point, scale = solution
        assert Fraction(sum(cost * point.get(at, 0) for at, cost in enumerate(costs)), scale) == cheapest(costs, rows)
