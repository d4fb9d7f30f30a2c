"""Houdini keeps the guesses that are inductive together, and no others."""

import pytest
from engine.programs import at, buffered, legal_inputs, let, only_loop, repeat, spend

from bounds import expr as e
from bounds.engine.loops.invariants import refined, with_invariants
from bounds.engine.loops.summary import summarise
from bounds.model.program import Branch
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

X, Y, STEP = e.var("x", -(10**6), 10**6), e.var("y", -(10**6), 10**6), e.var("step", 0, 99)


def holding(statements, legal, guess, budget=None):
    """A prover for the head of a trip, and the heads by variable."""
    items = summarise(statements)

    def guesser(items):
        loop = only_loop(items)
        return {loop.counter: guess({phi.variable: phi.head for phi in loop.phis})}

    loop = only_loop(with_invariants(items, legal.theory, budget or Budget(), [guesser]))
    return Prover(legal.theory, Budget(), loop.invariants), {phi.variable: phi.head for phi in loop.phis}


def test_guesses_that_need_each_other_are_kept_together():
    legal, _ = legal_inputs(1)
    program = [let((X, 1), (Y, 2)), repeat(STEP, 100, let((X, Y), (Y, X)), spend(X))]
    both, heads = holding(program, legal, lambda heads: [e.ge(heads[X], 1), e.ge(heads[Y], 1)])
    assert both.proves(e.ge(heads[X], 1))
    alone, heads = holding(program, legal, lambda heads: [e.ge(heads[X], 1)])
    assert not alone.proves(e.ge(heads[X], 1))


@pytest.mark.parametrize(("first", "highest", "kept"), [(0, 7, True), (0, 6, False), (8, 7, False)])
def test_a_guess_must_hold_at_entry_and_over_a_trip(first, highest, kept):
    legal, table = legal_inputs(100, "0 <= t[i] <= 3")
    wrapped = Branch(e.ge(X, 8), [let((X, X - 8))], [])
    program = [let((X, first)), repeat(STEP, 100, let((X, X + at(table, STEP))), wrapped, spend(X))]
    prover, heads = holding(program, legal, lambda heads: [e.le(heads[X], highest)])
    assert prover.proves(e.le(heads[X], highest)) == kept


def test_a_false_guess_takes_those_that_lean_on_it_along():
    legal, _ = legal_inputs(1)
    program = [let((X, 0), (Y, 0)), repeat(STEP, 100, let((X, X + 1), (Y, X)), spend(Y))]
    prover, heads = holding(program, legal, lambda heads: [e.le(heads[X], 5), e.le(heads[Y], 5), e.ge(heads[X], 0)])
    assert prover.proves(e.ge(heads[X], 0)) and not prover.proves(e.le(heads[Y], 5))


def test_the_built_in_guesses_find_the_range_of_a_remainder():
    legal, table = legal_inputs(4096, "0 <= t[i] <= 8")
    (phi,) = only_loop(refined(summarise(buffered(table, 4096)), legal.theory, Budget())).phis
    assert phi.head.lo == 0 and phi.head.hi in (7, 8)


@pytest.mark.parametrize("work", [0, 2000, 20_000])
def test_a_starved_search_keeps_nothing_false(work):
    legal, _ = legal_inputs(1)
    program = [let((X, 0)), repeat(STEP, 100, let((X, X + 1)), spend(X))]
    prover, heads = holding(program, legal, lambda heads: [e.le(heads[X], n) for n in range(50)], Budget(work))
    assert not prover.proves(e.le(heads[X], 98))
