"""Worst cases under real contracts, against Python that goes through every batch or every way to share a budget."""

import random
from functools import cache
from itertools import product

import pytest
from analysis.batches import ROW, Writer, cdiv, grouped_tiles, windowed_attention

import bounds


def contract(sequences, tokens, longest):
    """As validators state it: for the live sequences alone."""
    return (
        f"0 <= n[0] <= {sequences}",
        "cu[0] == 0",
        f"cu[n[0]] <= {tokens}",
        "all(0 < cu[s + 1] - cu[s] <= kv[s] for s in range(n[0]))",
        f"all(kv[s] <= {longest} for s in range({sequences}) if s < n[0])",
    )


def decided_by(kernel):
    brackets = kernel.explain("dma").to_json()["explanation"]
    return next(it["decided_by"] for it in brackets if it["quantity"] == "explicit bytes")


@pytest.mark.parametrize("seed", range(6))
def test_windowed_attention_has_the_maximum_of_a_search_over_all_batches(seed):
    choose = random.Random(seed).choice
    sequences, tokens, longest = choose((5, 8)), choose((30, 41)), choose((50, 64))
    writer, rows = windowed_attention(sequences, choose((4, 8)), choose((9, 14, 21)), choose((1, 2, 4)))

    @cache
    def most(left, start):
        choices = [(q, kv) for q in range(1, tokens - start + 1) for kv in range(q, longest + 1)] if left else []
        return max((rows(start, q, kv) + most(left - 1, start + q) for q, kv in choices), default=0)

    kernel = writer.kernel(*contract(sequences, tokens, longest))
    moved = kernel.dma().explicit
    assert (moved.max, moved.attained) == (ROW * most(sequences, 0),) * 2
    assert kernel.run(moved.witness).explicit_bytes == moved.max


def test_a_total_that_is_not_linear_is_settled_by_its_rows():
    assert decided_by(windowed_attention(8, 8, 14, 4)[0].kernel(*contract(8, 41, 64))) == "tabulating rows"


def test_rows_too_wide_to_tabulate_are_still_bounded_closely():
    moved = windowed_attention(8, 64, 200, 4)[0].kernel(*contract(8, 4096, 32768)).dma(effort=0.3).explicit
    assert moved.attained <= moved.max <= 1.1 * moved.attained


def reading_lengths(extra=0):
    writer = Writer(n=1, kv=64)
    writer.loop(writer.addi(writer.load("n", 0), extra), lambda s: writer.copy(writer.cdiv(writer.load("kv", s), 16)))
    return writer.kernel("0 <= n[0] <= 60", "all(0 <= kv[s] <= 100 for s in range(n[0]))")


def test_a_formula_holds_whatever_the_dead_cells_hold():
    moved = reading_lengths().dma().explicit
    assert (moved.max, moved.exact) == (ROW * 60 * 7, True)
    assert moved.formula(n=[2], kv=[100, 17, *[2**31 - 1, -(2**31)] * 31]) == ROW * (7 + 2)


def test_a_read_of_a_dead_cell_is_not_limited():
    moved = reading_lengths(extra=1).dma(effort=0.2).explicit
    assert moved.max is None or moved.max >= ROW * cdiv(100_000, 16)


def test_a_rule_whose_range_is_read_from_a_table_can_be_checked():
    writer = Writer(n=1, kv=8, pages=128)
    writer.loop(writer.load("n", 0), lambda s: writer.copy(writer.load("kv", s)))
    facts = "0 <= n[0] <= 8", "all(0 <= kv[s] <= 1024 for s in range(n[0]))"
    kernel = writer.kernel(
        *facts, "all(0 < pages[s * 16 + p] < 9 for s in range(n[0]) for p in range(cdiv(kv[s], 64)))"
    )
    given = {"n": [1], "kv": [65, *[2**31 - 1] * 7]}
    assert kernel.run(given | {"pages": [1, 8, *[0] * 126]}).explicit_bytes == 65 * ROW
    with pytest.raises(bounds.InputError, match="breaks the assumption"):
        kernel.run(given | {"pages": [1, *[0] * 127]})


def test_a_legal_input_is_found_under_equations_and_distinct_cells():
    writer = Writer(n=1, kv=8, starts=9, pages=256)
    writer.loop(writer.load("n", 0), lambda s: writer.copy(writer.load("kv", s)))
    facts = "1 <= n[0] <= 8", "all(0 < kv[s] <= 500 for s in range(n[0]))", "starts[0] == 0", "0 <= pages[i] < 256"
    facts += "distinct(pages)", "all(starts[s + 1] - starts[s] == 16 * cdiv(kv[s], 16) for s in range(n[0]))"
    moved = writer.kernel(*facts).dma().explicit
    assert (moved.max, moved.exact, moved.witness["arg2"][-1]) == (ROW * 8 * 500, True, 8 * 512)


def test_disjoint_slices_in_a_large_table_come_from_a_generator():
    writer = Writer(n=1, start=300, size=300)
    writer.loop(writer.load("n", 0), lambda s: writer.copy(writer.load("size", s)))
    kernel = writer.kernel(
        "0 <= n[0] <= 300",
        "0 <= size[i] <= 16",
        "0 <= start[i] and start[i] + size[i] <= 1024",
        "i >= j or j >= n[0] or start[i] + size[i] <= start[j] or start[j] + size[j] <= start[i]",
        "sum(size[s] for s in range(n[0])) <= 1024",
    )
    moved = kernel.dma().explicit
    assert (moved.max, moved.attained, kernel.run(moved.witness).explicit_bytes) == (1024 * ROW,) * 3


@pytest.mark.parametrize(("tile", "alignment", "columns"), [(8, 4, 2), (16, 2, 1), (8, 8, 3)])
def test_a_schedule_that_the_kernel_writes_and_then_follows(tile, alignment, columns):
    groups, budget = 3, 40
    writer, rows = grouped_tiles(groups, tile, alignment, budget // tile + groups, columns)
    kernel = writer.kernel("sizes[i] >= 0", f"sum(sizes) <= {budget}", scratch=2)
    every = [sizes for sizes in product(range(budget + 1), repeat=groups) if sum(sizes) <= budget]
    moved = kernel.dma().explicit
    assert (moved.max, moved.attained) == (ROW * max(map(rows, every)),) * 2
    assert moved.min == 0 and moved.formula is None
    for sizes in random.Random(0).sample(every, 5):
        assert kernel.run({"sizes": sizes}).explicit_bytes == ROW * rows(sizes)


def test_the_loop_that_follows_a_schedule_has_its_runs():
    kernel = grouped_tiles(3, 8, 4, 8, 2)[0].kernel("sizes[i] >= 0", "sum(sizes) <= 40", scratch=2)
    tiles = [
        sum(cdiv(size + sum(sizes[:at]) % 4, 8) for at, size in enumerate(sizes) if size)
        for sizes in product(range(41), repeat=3)
        if sum(sizes) <= 40
    ]
    assert [loop.runs.max for loop in kernel.loops] == [3, max(tiles), 2 * max(tiles)]


def test_a_schedule_that_overflows_its_table_is_not_trusted():
    writer, _ = grouped_tiles(3, 8, 4, 4, 1)
    moved = writer.kernel("sizes[i] >= 0", "sum(sizes) <= 40", scratch=2).dma(effort=0.2).explicit
    assert moved.max is None or moved.max > ROW * 10_000


def test_what_loops_add_up_is_bounded_as_a_total():
    w = Writer(kv=200)
    (pages,) = w.loop(200, lambda s, count: [w.addi(count, w.cdiv(w.load("kv", s), 16))], 0)
    w.copy(w.cdiv(pages, 8))
    moved = w.kernel("0 <= kv[i] <= 512", "sum(kv) <= 4000").dma().explicit
    assert (moved.max, moved.exact) == (ROW * cdiv(200 + (4000 - 200) // 16, 8), True)
    assert moved.formula(kv=[17] * 200) == ROW * cdiv(400, 8)


@pytest.mark.parametrize("count", [100, 50_000])
def test_offsets_telescope_at_any_length(count):
    w = Writer(cu=count + 1)
    w.loop(count, lambda s: w.copy(w.subi(w.load("cu", w.addi(s, 1)), w.load("cu", s))))
    moved = w.kernel("cu[0] == 0", "cu[i] <= cu[i + 1]", f"cu[{count}] <= 9000").dma().explicit
    assert (moved.min, moved.max, moved.exact) == (0, 9000 * ROW, True)


def test_a_gap_names_the_assumption_that_would_close_most_of_it():
    w = Writer(few=1, many=1)
    w.copy(w.minsi(w.maxsi(w.load("few", 0), 0), 5))
    is_root = w.test("eq", w.remsi(w.muli(w.load("many", 0), w.load("many", 0)), 100_003), 2)
    w.loop(w.load("many", 0), lambda _: w.when(is_root, lambda: w.copy(1)))
    gap = w.kernel().dma(effort=0.1).gap
    assert gap["kind"] == "assumption" and "many[0]" in gap["text"]


def test_a_gap_names_the_fact_that_was_not_proved():
    traffic = windowed_attention(8, 64, 200, 4)[0].kernel(*contract(8, 4096, 32768)).dma(effort=0.2)
    assert traffic.gap["kind"] == "fact" and traffic.gap["max"] == traffic.total.attained
    assert "prove that the copies on line" in str(traffic)
    assert reading_lengths().dma().gap is None
