"""Boxes, against sets of integers."""

import random
from itertools import product
from math import prod

from bounds.analysis.coverage.boxes import boxes_of, first_gap, whole
from bounds.solve.budget import Budget


def elements(boxes):
    return {point for box in boxes for point in product(*(range(*side) for side in box))}


def test_boxes_and_gaps_match_enumeration():
    choose = random.Random(0)
    for _ in range(1500):
        shape = [choose.randint(1, 4) for _ in range(choose.randint(0, 3))]
        every, boxes, expected = list(product(*map(range, shape))), [], set()
        strides = [-1, 0, 1, 2, 3, *[prod(shape[axis + 1 :]) for axis in range(len(shape))] * 3]
        for _ in range(choose.randint(1, 4)):
            base = choose.choice([0, choose.randint(-2, len(every))])
            steps = [(choose.randint(0, 5), choose.choice(strides)) for _ in range(choose.randint(0, 3))]
            places = {base + sum(each) for each in product(*([i * stride for i in range(n)] for n, stride in steps))}
            own = {every[at] for at in places if 0 <= at < len(every)}
            found = list(boxes_of(base, steps, shape, Budget()))
            assert elements(found) == own, (shape, base, steps)
            boxes, expected = boxes + found, expected | own
        assert first_gap(whole(shape), set(boxes), Budget()) == min(set(every) - expected, default=None)
