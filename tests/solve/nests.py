"""Random loop nests, as a term with sums and as Python that counts their points."""

from bounds import expr as e

N, M, B = e.var("n", 0), e.var("m", 0), e.var("b", 1)


class Expression:
    """A term, and a function of the variables' values that shares no code with it."""

    def __init__(self, term, value):
        self.term, self.value = term, value


def variable(term):
    return Expression(term, lambda at: at[term])


def affine(rng, names):
    chosen = [(variable(name), rng.choice((1, 1, 1, -1, 2))) for name in rng.sample(names, rng.choice((1, 1, 2)))]
    offset = rng.randint(-2, 3)
    return Expression(
        e.combine([(each.term, k) for each, k in chosen], offset),
        lambda at: sum(each.value(at) * k for each, k in chosen) + offset,
    )


def quasi_affine(rng, names):
    a, b, by = affine(rng, names), affine(rng, names), rng.choice((2, 3, 4, 32))
    return rng.choice(
        [
            *[a] * 3,
            Expression(a.term // by, lambda at: a.value(at) // by),
            Expression(e.minimum(a.term, b.term), lambda at: min(a.value(at), b.value(at))),
            Expression(e.maximum(a.term, b.term), lambda at: max(a.value(at), b.value(at))),
        ]
    )


def guard(rng, names):
    a, b = affine(rng, names), affine(rng, names)
    return rng.choice(
        [
            *[Expression(e.ONE, lambda at: 1)] * 3,
            Expression(e.le(a.term, b.term), lambda at: a.value(at) <= b.value(at)),
            Expression(e.ne(a.term, b.term), lambda at: a.value(at) != b.value(at)),
            Expression(e.eq(a.term % 2, 0), lambda at: a.value(at) % 2 == 0),
        ]
    )


def nest(rng, depth, names=(N, M)):
    if not depth:
        return guard(rng, names)
    counter, count = e.var(f"counter {depth}", 0), quasi_affine(rng, names)
    body = nest(rng, depth - 1, (*names, counter))
    return Expression(
        e.sum_over(counter, count.term, body.term),
        lambda at: sum(body.value(at | {counter: trip}) for trip in range(count.value(at))),
    )
