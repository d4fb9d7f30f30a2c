"""`Kernel.trips` against the reference answers, and against Python's `range`."""

import pytest
from kernels.reference import ANSWERS, COPY, TILE, WHOLE, built, load, repeated

import bounds


@pytest.mark.parametrize("name", [name for name, answers in ANSWERS.items() if "llo_trips" in answers])
def test_trips_per_entry_are_the_true_ones(name):
    loops = [loop for loop in load(name).trips() if loop.axis is None]
    assert {str(loop.line): [loop.trips.min, loop.trips.max] for loop in loops} == ANSWERS[name]["llo_trips"]
    assert all(loop.trips.exact for loop in loops)


@pytest.mark.parametrize("step", [1, 3, 8])
def test_the_formula_counts_as_range_does(step):
    kernel = built(f"%step = arith.constant {step} : i32\nscf.for %trip = %one to %n step %step : i32 {{\n{COPY}}}")
    kernel = kernel.assume("-5 <= t[0] <= 20")
    trips = kernel.loops[-1].trips
    assert (trips.min, trips.max) == (0, len(range(1, 20, step)))
    assert [trips.formula(t=[n, 0, 0, 0]) for n in range(-5, 21)] == [len(range(1, n, step)) for n in range(-5, 21)]
    assert kernel.run(trips.witness).total_bytes == trips.max * WHOLE


def test_runs_add_up_over_the_enclosing_loops():
    grid, outer, inner = load("triangular").loops
    assert (grid.parent, outer.parent, inner.parent) == (None, 0, 1)
    assert (inner.trips.max, inner.runs.max) == (8, sum(range(9)))
    assert load("triangular").run(inner.runs.witness).total_bytes == inner.runs.max * TILE


def test_a_dynamic_grid_axis_is_a_loop():
    (axis,) = load("dynamic_grid").loops
    assert (axis.kind, axis.axis, axis.trips.min, axis.trips.max) == ("grid", 0, 0, 8)


def test_a_guard_limits_the_loop_inside_it_and_no_other():
    guard = "%nine = arith.constant 9 : i32\n%few = arith.cmpi slt, %n, %nine : i32\n"
    kernel = built(f"{guard}scf.if %few {{\n{repeated('%n')}}}\n{repeated('%n')}").assume("t[0] <= 100")
    assert [loop.trips.max for loop in kernel.loops[1:]] == [8, 100]


def test_a_merge_ends_when_either_list_does():
    trips = load("merge_walk").loops[-1].trips
    assert (trips.min, trips.max, trips.exact) == (16, 31, True)


def test_a_loop_to_an_unlimited_index_has_no_maximum():
    (loop,) = bounds.loads("""
        func.func @unlimited(%n: index) {
          %zero = arith.constant 0 : index
          %one = arith.constant 1 : index
          scf.for %i = %zero to %n step %one {
          }
          return
        }""").loops
    assert (loop.trips.min, loop.trips.max) == (0, None)
    assert "%n" in loop.trips.reason


@pytest.mark.parametrize("step", [1, 3])
def test_a_formula_may_name_the_induction_variables_around_it(step):
    kernel = bounds.loads(f"""
        func.func @nest(%n: index) {{
          %c2 = arith.constant 2 : index
          %step = arith.constant {step} : index
          scf.for %i = %c2 to %n step %step {{
            scf.for %j = %i to %n step %c2 {{
            }}
          }}
          return
        }}""").assume("%n <= 20")
    formula = kernel.loops[1].trips.formula
    for n, i in ((end, at) for end in range(21) for at in range(2, end, step)):
        assert formula({"%n": n, "%i": i}) == len(range(i, n, 2))


def test_a_formula_may_name_a_grid_index():
    steps = load("per_step_lengths").loops[-1].trips.formula
    assert [steps({"arg1": [5, -1, 3, 2], "%arg0": at}) for at in range(4)] == [5, 0, 3, 2]
