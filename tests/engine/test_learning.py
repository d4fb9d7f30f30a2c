"""What is guessed from runs changes no run, and is proved before it is used."""

import random
from itertools import product

import pytest
from engine.programs import as_long_as, at, legal_inputs, let, repeat, seen, spend
from soundness.summaries import Scope, events

from bounds import expr as e
from bounds.engine.learning.equations import factors
from bounds.engine.learning.heads import Hints
from bounds.engine.learning.lemmas import is_never_true
from bounds.engine.learning.simplifying import simplified
from bounds.engine.loops.chunks import taken
from bounds.engine.loops.first_trips import with_first_values
from bounds.engine.loops.fixed_state import with_fixed_state
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.rolling import rolled
from bounds.engine.loops.summary import Event, LoopSummary, loops, summarise
from bounds.model.program import Branch
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

X, Y = (e.var(name, -(10**6), 10**6) for name in "xy")
STEP, INNER = e.var("step", 0, 3), e.var("inner", 0, 2)
EVERY_INPUT = list(product(range(4), repeat=4))


def amounts(items, cells):
    return [values[0] for _, values in events(items, Scope(e.Valuation({"arg0": list(cells)}), {}))]


def random_program(table, rng):
    def value():
        a, b, n = rng.choice((X, Y, STEP)), rng.choice((X, Y, at(table, STEP), e.ONE)), rng.randint(1, 4)
        forms = (a + b) % (n + 1), e.minimum(a + b, 2 * n), e.maximum(a - b, -n), e.wrap(a * n + b, 4), 1 - a
        return rng.choice(forms)

    def statement(depth):
        change, test = let((rng.choice((X, Y)), value())), e.le(value(), rng.randint(0, 5))
        nested = [repeat(INNER, at(table, STEP), change), Branch(test, [statement(0)], [])] if depth else []
        return rng.choice([change, spend(value()), Branch(e.eq(STEP, 0), [let((X, rng.randint(0, 2)))], []), *nested])

    body = [statement(1) for _ in range(5)]
    return [let((X, at(table, 1)), (Y, 0)), repeat(STEP, 4, *body, spend(X)), spend(Y)]


@pytest.mark.parametrize("seed", range(40))
def test_a_program_that_is_simplified_by_a_few_runs_has_all_its_runs(seed):
    legal, table = legal_inputs(4, "0 <= t[i] <= 3")
    rng = random.Random(seed)
    program = random_program(table, rng)
    examples = [e.Valuation({"arg0": list(cells)}) for cells in rng.sample(EVERY_INPUT, 2)]
    items = simplified(program, lambda items: items, legal, examples, Budget())
    for cells in rng.sample(EVERY_INPUT, 30):
        assert amounts(items, cells) == list(seen(program, cells))


def test_state_that_no_input_affects_gets_a_closed_form():
    step = e.var("step", 0, 99)
    slot = Branch(e.eq(step % 4, 3), [let((X, e.ite(e.eq(X, 2), 0, X + 1)))], [])
    program = [let((X, 0)), repeat(step, 100, spend(X), slot), spend(X)]
    items = with_fixed_state(summarise(program), Budget())
    assert not loops(items)[0].phis and amounts(items, ()) == list(seen(program, ()))


@pytest.mark.parametrize("is_read_first", [False, True])
def test_state_starts_at_its_first_value_only_if_nothing_reads_it_before(is_read_first):
    _, table = legal_inputs(4, "0 <= t[i] <= 3")
    body = [*[spend(X)] * is_read_first, Branch(e.eq(STEP, 0), [let((X, 2))], []), let((X, X + at(table, STEP)))]
    program = [let((X, at(table, 0))), repeat(STEP, 4, *body, spend(X))]
    items = with_first_values(summarise(program))
    assert (loops(items)[0].phis[0].entry is e.const(2)) != is_read_first
    assert all(amounts(items, cells) == list(seen(program, cells)) for cells in EVERY_INPUT[::7])


def test_unrolled_events_become_a_loop_up_to_the_first_that_differs():
    _, table = legal_inputs(4, "0 <= t[i] <= 3")
    pages = [
        Event(0, e.gt(4 * at(table, 0) + at(table, 2), k), (e.minimum(9 * at(table, 1) + k, 20),))
        for k in (0, 1, 2, 3, 5)
    ]
    found = list(rolled(pages))
    assert [type(item) for item in found] == [LoopSummary, Event]
    assert all(amounts(found, cells) == amounts(pages, cells) for cells in EVERY_INPUT[::5])


@pytest.mark.parametrize(("stride", "adds_up"), [(4, True), (3, False)])
def test_pieces_add_up_only_if_each_starts_where_the_last_ended(stride, adds_up):
    legal, table = legal_inputs(1, "0 <= t[0] <= 40")
    page, size = e.var("page", 0, 9), at(table, 0)
    (loop,) = summarise([repeat(page, (size + 3) // 4, spend(e.minimum(size - stride * page, 4)))])
    total = taken(loop.body[0].terms[0], loop, Prover(legal.theory, Budget()))
    assert (total and total(loop.trips)) is (size if adds_up else None)


def test_a_column_is_written_as_a_sum_of_the_earliest_that_fit():
    rng = random.Random(0)
    rows = [[rng.randint(-9, 9) for _ in range(3)] for _ in range(50)]
    assert factors([[a, b, 2 * a, c, 4096 * a - 3 * c] for a, b, c in rows]) == {0: 4096, 3: -3}
    assert factors([[a, b, c, a * b] for a, b, c in rows]) is None
    assert factors([[2 * a, a] for a, _, _ in rows]) is None


@pytest.mark.parametrize(("last", "holds"), [(200, True), (199, False)])
def test_an_invariant_looks_past_empty_rows(last, holds):
    """A row with work uses up a token, and leaves one if a later row, before `last`, has work too."""
    legal, table = legal_inputs(200, "0 <= t[i] <= 3")
    step = e.var("step", 0, 199)

    def token_from(row, name):
        is_empty = e.and_(e.lt(Y, 200), e.le(at(table, e.minimum(Y, 199)), 0))
        return [let((Y, row)), as_long_as(is_empty, let((Y, Y + 1)), name=name), let((X, X + e.lt(Y, last)))]

    work = Branch(e.gt(at(table, step), 0), [spend(e.lt(X, 1)), let((X, X - 1)), *token_from(step + 1, "next")], [])
    program = [let((X, 0)), *token_from(e.ZERO, "first"), repeat(step, 200, work), spend(e.ne(X, 0))]
    rng = random.Random(0)
    inputs = [e.Valuation({"arg0": [*[rng.choice((0, 0, 1, 3)) for _ in range(199)], 0]}) for _ in range(20)]
    assert is_never_true(solved(summarise(program)), legal, Hints(X), inputs, Budget()) == holds
