"""One rule of the machine model in each test, with figures that can be worked out on paper."""

import pytest
from kernels.reference import COPY, HBM, ROW, SEMAPHORE, TILE, WHOLE, bare, built, load, repeated, text, traffic

import bounds


def ends(bound):
    assert bound.exact
    return bound.min, bound.max


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_a_strided_dma_counts_its_bytes_and_not_its_span(dump):
    sites = [site for site in traffic("strided_columns", dump).sites if site.bytes.max]
    assert [(site.size.min, site.size.max, site.count.max) for site in sites] == [(32 * ROW, 32 * ROW, 4)]


def test_loops_that_share_a_budget_are_bounded_jointly():
    found = traffic("shared_budget", "llo")
    assert [site.bytes.max for site in found.sites] == [16 * TILE, 32 * TILE]
    assert ends(found.total) == (16 * TILE, 32 * TILE)


def test_a_limit_on_a_sum_is_shared_by_the_steps():
    kernel = bare("per_step_lengths").assume("0 <= arg1[i] <= 8", "sum(arg1[i] for i in range(4)) <= 11")
    assert ends(kernel.dma().total) == (0, 11 * TILE)


def test_exclusive_branches_are_not_added_up():
    kernel = built(
        f"""%low = arith.cmpi slt, %n, %g0 : i32
            %high = arith.cmpi sge, %n, %g0 : i32
            scf.if %low {{\n{COPY}}}
            scf.if %high {{\n{COPY * 2}}}""",
        grid=(1000,),
    )
    assert ends(kernel.dma().total) == (1000 * WHOLE, 2000 * WHOLE)


@pytest.mark.parametrize(
    ("grid", "parallel", "steps"),
    [
        ((5,), (), 5),
        ((1,), (0,), 1),
        ((6,), (0,), 6),
        ((5, 4), (0, 1), 20),  # an even axis is halved
        ((5,), (0,), 6),  # odd axes are flattened, and the spare turn repeats a point
        ((5, 7), (0, 1), 36),
        ((4, 5), (1,), 24),
    ],
)
def test_steps_on_two_cores(grid, parallel, steps):
    kernel = built(COPY, grid, parallel).on("v5p")
    assert ends(kernel.dma().total) == (steps * WHOLE, steps * WHOLE)
    assert kernel.run().total_bytes == steps * WHOLE


def test_the_spare_turn_repeats_the_first_point():
    kernel = built("%left = arith.subi %n, %g0 : i32\n" + repeated("%left"), (3,), (0,)).pin({"t[0]": 10})
    assert kernel.on(cores=1).dma().total.max == (10 + 9 + 8) * WHOLE
    assert kernel.on(cores=2).dma().total.max == (10 + 9 + 8 + 10) * WHOLE


def test_a_dynamic_axis_is_not_split():
    kernel = bounds.loads(text("dynamic_grid").replace("<arbitrary>", "<parallel>")).assume("grid[0] <= 7")
    assert ends(kernel.on(cores=2).dma().total) == (0, 7 * TILE)


def test_each_core_has_its_own_smem():
    spend_all = repeated("%n") + "memref.store %zero, %table[%first] : memref<4xi32, #tpu.memory_space<smem>>"
    kernel = built(spend_all, (8,), (0,)).assume("0 <= t[0] <= 3")
    assert [kernel.on(cores=cores).dma().total.max for cores in (1, 2)] == [3 * WHOLE, 6 * WHOLE]


def test_a_note_says_that_two_cores_could_move_more():
    assert any("--cores 2" in note for note in built(COPY, (5,), (0,)).dma().notes)
    assert not any("--cores 2" in note for note in built(COPY, (5,)).dma().notes)


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_an_edge_block_is_clipped_only_if_the_shape_is_known(dump):
    whole = bare("blockspec_edge", dump).dma()
    assert whole.pipeline.max == 2 * 96 * ROW
    assert any("--shape" in note for note in whole.notes)
    assert load("blockspec_edge", dump).dma().pipeline.max == 2 * 72 * ROW


def test_pins_and_the_default_value_fix_cells():
    kernel = bare("per_step_lengths")
    assert ends(kernel.default_sld_value(2).dma().total) == (8 * TILE, 8 * TILE)
    assert ends(kernel.default_sld_value(2).pin({"arg1[3]": 7}).dma().total) == (13 * TILE, 13 * TILE)


def test_a_pin_on_a_computed_value_replaces_its_definition():
    kernel = built("%clamped = arith.minsi %n, %one : i32\n" + repeated("%clamped"))
    assert kernel.dma().total.max == WHOLE
    assert kernel.pin({"%clamped": 9}).dma().total.max == 9 * WHOLE


def test_contradictory_assumptions_are_an_error():
    with pytest.raises(bounds.InputError, match=r"arg1\[0\] > 60"):
        load("assumed_count").assume("arg1[0] > 60").dma()


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_an_assumption_on_what_a_dma_brings_into_smem(dump):
    total = bare("count_from_hbm", dump).assume("1 <= arg4_in[i] <= 3").dma().total
    assert ends(total) == (ROW + TILE, ROW + 3 * TILE)
    assert total.witness["arg4_in"][0] == 3


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_an_assumption_on_the_array_that_a_dma_reads(dump):
    kernel = bare("count_from_hbm", dump).assume("1 <= arg1[i] <= 3")
    total = kernel.dma().total
    assert ends(total) == (ROW + TILE, ROW + 3 * TILE)
    assert total.witness["arg1"][0] == 3 and kernel.run(total.witness).total_bytes == total.max


def test_a_write_through_an_unknown_pointer_may_change_any_array():
    text = bare("count_from_hbm").text
    fetch = next(line for line in text.splitlines() if '"llo.enqueue_dma"(%arg1' in line)
    size = fetch.split(", ")[1]
    pointer = f"""%p = scf.for %q = {size} to {size} step {size} iter_args(%r = %arg1) -> (i32) : i32 {{
                    scf.yield %arg3 : i32
                  }}"""
    write = fetch.replace("(%arg1, ", "(%arg4, ").replace(f"{size}, %arg4, ", f"{size}, %p, ")
    kernel = bounds.loads(text.replace(fetch, "\n".join([pointer, write, fetch]))).assume("arg1[i] == 0")
    assert kernel.dma().total.max == 2 * ROW + 5 * TILE


def test_an_assumption_on_a_vector_lane_holds_at_every_step():
    rows = "memref<64x128xf32, #tpu.memory_space<vmem>>"
    lane = f"""%floats = vector.load %buffer[%first, %first] : {rows}, vector<1x128xf32>
               %integers = arith.fptosi %floats : vector<1x128xf32> to vector<1x128xi32>
               %lane = vector.extract %integers[0, 0] : i32 from vector<1x128xi32>\n"""
    kernel = built(lane + repeated("%lane"), (3,)).assume("2 <= %lane <= 5")
    total = kernel.dma().total
    assert ends(total) == (6 * WHOLE, 15 * WHOLE)
    assert kernel.run(total.witness).total_bytes == 15 * WHOLE


@pytest.mark.parametrize(("row", "verdict"), [(3, "proved"), (4096, "refuted")])
@pytest.mark.parametrize("gather", [True, False])
def test_an_indirect_dma_moves_its_dense_end(gather, row, verdict):
    dense = "memref<8x128xf32, #tpu.memory_space<vmem>>"
    source, target = [f"%x : {HBM}", f"%rows : {dense}"][:: 1 if gather else -1]
    kernel = built(
        f"""%rows = memref.alloca() : {dense}
            %which = arith.constant dense<{row}> : vector<8xi32>
            tpu.enqueue_indirect_dma source({source}) target({target}) offsets(%which : vector<8xi32>) """
        f"""semaphore(%sem : {SEMAPHORE})
            tpu.wait_indirect_dma semaphore(%sem : {SEMAPHORE}) src({source}) dst({target})""",
        (3,),
    )
    assert ends(kernel.dma().total) == (3 * TILE, 3 * TILE)
    safety = kernel.check()
    assert safety.balanced.proved
    assert safety.in_bounds.status == verdict


def test_an_unknown_op_that_may_move_data_leaves_no_bound():
    kernel = built(COPY + f'"tpu.new_transfer"(%x, %sem) : ({HBM}, {SEMAPHORE}) -> ()')
    found = kernel.dma()
    assert (found.explicit.max, found.total.max, found.total.exact) == (None, None, False)
    assert "tpu.new_transfer" in found.total.reason
    assert any("tpu.new_transfer" in note for note in found.notes)
    assert kernel.run().explicit_bytes is None
    assert kernel.check().balanced.unknown


def test_an_unknown_scalar_op_gives_any_value():
    body = '%any = "tpu.new_scalar"(%zero) : (i32) -> i32\n%count = arith.minsi %any, %one : i32\n'
    total = built(body + repeated("%count")).dma().total
    assert (total.min, total.max) == (0, WHOLE)
