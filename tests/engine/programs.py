"""Small scalar programs, written directly, with a plain Python run of each to compare with."""

from itertools import product

import bounds
from bounds import expr as e
from bounds.engine.loops.summary import loops
from bounds.expr.codegen import evaluate
from bounds.model.program import Assign, Branch, Loop, Probe
from bounds.solve.budget import Budget


def legal_inputs(cells, *assumptions):
    """The inputs of a function that has a table `t`, and that table's term."""
    text = f"func.func @f(%t: memref<{cells}xi32>) {{\n  return\n}}"
    subject = bounds.loads(text).name(arg0="t").assume(*assumptions)._session.subject
    subject.validate(Budget())
    return subject.legal, subject.inputs.tables["arg0"].term


def at(table, index):
    return e.cell(table, [e.as_term(index)])


def let(*pairs):
    return Assign(tuple((variable, e.as_term(value)) for variable, value in pairs))


def spend(amount):
    return Probe(0, (e.as_term(amount),))


def repeat(counter, trips, *body):
    return Loop(counter, e.as_term(trips), None, list(body), 1)


def as_long_as(condition, *body, name="trip"):
    counter = e.var(name, 0)
    loop = Loop(counter, None, condition, [*body, let((counter, counter + 1))], 2)
    return Branch(e.TRUE, [let((counter, 0)), loop], [])


def only_loop(items):
    (loop,) = loops(items)
    return loop


def seen(statements, cells, state=None):
    """The values of the probes in one run, by walking the statements."""
    state = {} if state is None else state

    def value(term):
        return evaluate(term, e.Valuation({"arg0": list(cells)}), state)

    for each in statements:
        if isinstance(each, Assign):
            state.update({variable: value(term) for variable, term in each.pairs})
        elif isinstance(each, Probe):
            yield value(each.terms[0])
        elif isinstance(each, Branch):
            yield from seen(each.then if value(each.condition) else each.otherwise, cells, state)
        elif each.trips is not None:
            for trip in range(value(each.trips)):
                state[each.counter] = trip
                yield from seen(each.body, cells, state)
        else:
            while value(each.condition):
                yield from seen(each.body, cells, state)


def most_spent(statements, cells, values, legal=lambda cells: True):
    return max(sum(seen(statements, each)) for each in product(values, repeat=cells) if legal(each))


def buffered(table, steps):
    """Rows gather in a buffer, which costs 8 whenever it is emptied, at 8 rows or more."""
    held, step = e.var("held", -1000, 1000), e.var("step", 0, steps - 1)
    flush = Branch(e.ge(held, 8), [spend(8), let((held, held - 8))], [])
    return [let((held, 0)), repeat(step, steps, let((held, held + at(table, step))), flush)]
