"""Programs that once got a wrong answer, each with the right one. All are checked against the oracle too."""

import pytest
from soundness import answers, methods
from soundness.case import Case
from soundness.generator import Program

import bounds
from bounds.solve.limits import SECOND

RANGES = {"t": (0, 3), "u": (0, 1), "s": (0, 1), "s_in": (0, 2), "grid": (1, 3)}
MODES = ["whole", "at scale", "blind"]
T0, T1 = (["load", "t", at] for at in range(2))


def copy(rows=1, first=0):
    """Starts a DMA of 512 bytes a row."""
    return ["start", False, first, first, rows, 0, 0]


def checked(check, body, mode="whole", dialect="tpu", type="i32", ranges=RANGES, **more):
    with answers.engine(mode):
        return check(Case(Program(dialect, type, body, ranges, **more), 0), SECOND // 2)


def test_a_while_loop_that_never_runs_passes_its_values_on():
    idle = ["while", [], ["slt", "w", 0], [["set", "x", ["subi", 1, "x"]], ["set", "w", ["addi", "w", 1]]]]
    body = [["set", "x", T0], ["set", "w", 0], idle, copy("x")]
    checked(methods.check_summaries, body)
    [total] = checked(answers.check_traffic, body, "at scale")
    assert (total.min, total.max) == (0, 1536)


STUCK_AT_THREE = [
    ["set", "w", T0],
    ["while", [], ["eq", "w", 3], [copy(), ["set", "w", ["minsi", ["muli", "w", "w"], 3]]]],
]
CIRCLING = [["set", "w", 0], ["while", [], ["sge", "w", 0], [copy(), ["set", "w", ["remsi", ["addi", "w", 1], 3]]]]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rest", [STUCK_AT_THREE, [["if", ["eq", T0, 3], CIRCLING, []]]])
def test_a_loop_that_one_input_never_leaves_has_no_maximum(rest, mode):
    [total] = checked(answers.check_traffic, [copy(), *rest], mode)
    assert total.max is None
    checked(answers.check_trips, rest, mode)


def test_bytes_moved_before_a_loop_that_never_ends_count():
    stuck = ["while", [], ["eq", "w", 3], [["set", "w", ["minsi", ["muli", "w", "w"], 3]]]]
    [total] = checked(answers.check_traffic, [copy(T0), ["set", "w", T0], stuck, ["if", ["eq", "w", 0], [copy(2)], []]])
    assert total.max >= 1536


def test_a_race_after_a_wait_that_blocks_is_not_proved_absent():
    body = [["wait", 1, 0, 0], copy(), copy(first=1), ["wait", 1, 0, 0], ["touch", True, 0]]
    assert [verdict.status for verdict in checked(answers.check_safety, body)] == ["proved", "refuted", "refuted"]
    assert [verdict.status for verdict in checked(answers.check_safety, body, "blind")] == [
        "proved",
        "unknown",
        "unknown",
    ]


def test_nothing_is_proved_of_a_semaphore_that_is_out_of_range():
    body = [["start", False, 0, 0, 1, 0, 2], ["touch", True, 0]]
    assert {verdict.status for verdict in checked(answers.check_safety, body)} == {"refuted"}
    assert {verdict.status for verdict in checked(answers.check_safety, body, "blind")} == {"unknown"}


def test_the_bytes_of_a_packed_word_out_of_range_are_unrelated():
    kernel = bounds.loads("""
        func.func @main(%t: i32 {llo.type = memref<4xi8, #tpu.tiled<(512)(128)(4,1),[1]>, #tpu.memory_space<smem>>}) {
          %far = llo.constant {value = 4096 : i32} : i32
          %word = llo.sld %t + %far : i32
          return
        }""")
    assert kernel.prove("%word != 1").refuted


def test_a_loop_whose_test_holds_only_by_wrapping_runs():
    wrapped = ["slt", ["addi", T0, 2**31 - 3], 0]  # at 3 alone
    body = [["set", "w", 0], ["while", [], ["and", wrapped, ["slt", "w", 2]], [copy(), ["set", "w", ["addi", "w", 1]]]]]
    checked(methods.check_summaries, body)
    [total] = checked(answers.check_traffic, body)
    assert (total.min, total.max) == (0, 1024)


def test_a_sum_over_trips_without_a_known_limit_can_be_built():
    add = ["store", "s", 1, ["addi", ["load", "s", 1], ["load", "t", ["minsi", ["maxsi", "w", 0], 2]]]]
    body = [["set", "w", ["load", "s", 1]], ["while", [], ["sgt", "w", 0], [add, ["set", "w", ["subi", "w", 2]]]]]
    [trips] = checked(answers.check_trips, body, ranges=RANGES | {"s": (0, 3)})
    assert (trips.min, trips.max) == (0, 2)


@pytest.mark.parametrize("mode", MODES)
def test_a_trip_count_that_another_loop_computes_is_followed(mode):
    toggling = ["for", "j", 0, ["addi", "i", T0], 1, [["set", "x", ["select", ["eq", "x", 0], 3, 0]]]]
    body = [["for", "i", 0, 2, 1, [["set", "x", 0], toggling, ["for", "k", 0, "x", 1, [copy()]]]]]
    checked(methods.check_summaries, body)
    [total] = checked(answers.check_traffic, body, mode)
    assert total.min <= 1536 <= total.max  # one of the two trips copies 3 rows


@pytest.mark.parametrize("mode", ["whole", "at scale"])
def test_a_witness_meets_an_assumption_on_a_later_value(mode):
    body = [["watch", ["muli", T0, 2]], ["assume", ["addi", T0, 1], 3]]  # so t[0] is at most 2
    doubled = checked(answers.check_values, body, mode, dialect="func")[0]
    assert doubled.attained == 4 and doubled.max >= 4


def test_slices_do_not_meet_on_an_input_that_a_later_assumption_rules_out():
    kernel = bounds.loads("""
        func.func @f(%m: memref<64xf32>, %n: index) {
          %a = memref.subview %m[%n] [1] [1] : memref<64xf32> to memref<1xf32, strided<[1], offset: ?>>
          %b = memref.subview %m[8] [1] [1] : memref<64xf32> to memref<1xf32, strided<[1], offset: 8>>
          %twice = arith.addi %n, %n : index
          return
        }""").assume("0 <= %n <= 20")
    assert kernel.overlap("%a", "%b").witness == {"%n": 8}
    assert kernel.assume("%twice <= 10").overlap("%a", "%b").witness != {"%n": 8}
    assert not kernel.assume("%twice <= 10").prove("%n < 8").refuted
