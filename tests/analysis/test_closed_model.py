"""What has no model costs the answers that it could change and no others, and no run that rests on it is a witness."""

import pytest
from kernels.reference import (
    COPY,
    HBM,
    KINDS,
    SEMAPHORE,
    START,
    TABLE,
    VMEM,
    WAIT,
    WHOLE,
    built,
    lines_with,
    repeated,
    text,
)

import bounds

LANE = f"""%lanes = vector.load %buffer[%first, %first] : {VMEM}, vector<1x128xf32>
           %integers = arith.fptosi %lanes : vector<1x128xf32> to vector<1x128xi32>
           %lane = vector.extract %integers[0, 0] : i32 from vector<1x128xi32>\n"""


def unknown(kernel):
    safety, traffic = kernel.check(), kernel.dma()
    found = {kind for kind in KINDS if getattr(safety, kind).unknown}
    return found | {part for part in ("explicit", "pipeline") if getattr(traffic, part).max is None}


def load_at(index, name="%cell"):
    return f"{name}.at = arith.index_cast {index} : i32 to index\n{name} = memref.load %table[{name}.at] : {TABLE}\n"


@pytest.mark.parametrize(
    ("op", "lost"),
    [
        (f'"tpu.peek"(%buffer) : ({VMEM}) -> ()', {"in_bounds", "race_free"}),
        (f'"tpu.send"(%x) : ({HBM}) -> ()', {"explicit", *KINDS}),
        (f'"tpu.swap"(%buffer, %buffer) : ({VMEM}, {VMEM}) -> ()', {"explicit", *KINDS}),
        ('"tpu.rendezvous"() : () -> ()', {"explicit", *KINDS}),
        ('%v = "tpu.poll"() : () -> i32', {"race_free", "balanced"}),
        ("%v = tpu.iota {dimensions = array<i32: 0>} : vector<8xi32>", set()),
        (START.strip() + " {twice = true}\n" + WAIT, {"explicit", *KINDS}),
        (START.strip() + " {priority = 1 : i32}\n" + WAIT, set()),
    ],
)
def test_an_undeclared_op_or_attribute(op, lost):
    kernel = built(COPY + op)
    assert unknown(kernel) == lost
    assert [note.split(":")[0] for note in kernel.check().notes] == [f"line {lines_with(kernel, op[:15])[-1]}"] * bool(
        lost
    )


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("space<vmem>", "space<lmem>", {"pipeline", "in_bounds", "race_free"}),
        (
            "{transform_indices = @transform_0,",
            "{prefetch_depth = 3, transform_indices = @transform_0,",
            {"pipeline", "in_bounds", "race_free"},
        ),
        (
            "{transform_indices = @transform_0,",
            "{pipeline_mode = #tpu.pipeline_mode<triple>, transform_indices = @transform_0,",
            {"pipeline", "in_bounds", "race_free"},
        ),
        ("core_type<tc>", "core_type<mxu>", {"explicit", "pipeline", *KINDS}),
        ("semantics<arbitrary>", "semantics<shuffled>", {"explicit", "pipeline", *KINDS}),
        ("scalar_prefetch =", "tpu.repeat = 2, scalar_prefetch =", {"explicit", "pipeline", *KINDS}),
    ],
)
def test_an_undeclared_word_in_a_signature(old, new, lost):
    source = text("blockspec_matmul", "mosaic")
    assert old in source
    assert unknown(bounds.loads(source.replace(old, new))) == lost


def test_an_undeclared_kind_of_semaphore():
    kernel = bounds.loads(built(COPY).text.replace("!tpu.dma_semaphore", "!tpu.phase_semaphore"))
    assert unknown(kernel) == {"race_free", "balanced"}


def test_a_placeholder_is_no_size():
    body = built("%limit = arith.constant 2147483647 : i32\n" + repeated("%limit"), (2147483647,)).text
    kernel = bounds.loads(f'module attributes {{tpu.dynamic_dimension_mapping_module_2147483647 = ""}} {{{body}}}')
    assert unknown(kernel) == {"explicit", "pipeline", *KINDS}
    assert [loop.trips.min for loop in kernel.loops] == [0, 0]


def test_a_lane_refutes_and_attains_nothing_until_it_is_assumed():
    kernel = built(LANE + load_at("%lane") + "%few = arith.minsi %lane, %one : i32\n" + repeated("%few"))
    verdict, total = kernel.check().in_bounds, kernel.dma().total
    assert verdict.unknown
    assert "%lane" in verdict.reason
    assert not 0 <= verdict.candidate["%lane"] < 4
    assert (total.max, total.attained, total.candidate["%lane"]) == (WHOLE, None, 1)
    assert kernel.prove("%lane < 9").candidate["%lane"] >= 9
    assert [finding.kind for finding in kernel.run(verdict.candidate).findings] == ["in_bounds"]
    stated = kernel.assume("0 <= %lane <= 4")
    assert stated.check().in_bounds.refuted
    assert stated.dma().total.exact


def test_a_real_fault_is_found_beside_one_that_rests_on_a_lane():
    kernel = built(LANE + load_at("%lane") + load_at("%n", "%other") + START)
    safety = kernel.assume("0 <= t[0] <= 4").check()
    assert safety.balanced.refuted
    assert [found.line for found in safety.findings if found.kind == "in_bounds"] == lines_with(kernel, "%other =")


@pytest.mark.parametrize(("limit", "verdict"), [(3, "proved"), (4, "unknown")])
def test_the_range_of_clipped_lanes(limit, verdict):
    clipped = f"""%low = arith.constant dense<0> : vector<1x128xi32>
        %high = arith.constant dense<{limit}> : vector<1x128xi32>
        %above = arith.maxsi %integers, %low : vector<1x128xi32>
        %within = arith.minsi %above, %high : vector<1x128xi32>
        %pick = vector.extract %within[0, 5] : i32 from vector<1x128xi32>\n"""
    assert built(LANE + clipped + load_at("%pick")).check().in_bounds.status == verdict


def test_lanes_of_one_vector_may_differ():
    kernel = built("""%steps = tpu.iota {dimensions = array<i32: 1>} : vector<8x16xi32>
        %a = vector.extract %steps[0, 1] : i32 from vector<8x16xi32>
        %b = vector.extract %steps[0, 2] : i32 from vector<8x16xi32>""")
    assert (kernel.value("%a").min, kernel.value("%a").max) == (0, 15)
    assert not kernel.prove("%a == %b").proved


@pytest.mark.parametrize(("guard", "harmless"), [("%exists", True), ("%always", False)])
def test_a_load_past_the_end_whose_value_is_discarded(guard, harmless):
    kernel = built(
        f"""%next = arith.addi %g0, %one : i32
            {load_at("%next")}
            %four = arith.constant 4 : i32
            %exists = arith.cmpi slt, %next, %four : i32
            %always = arith.cmpi sle, %next, %four : i32
            scf.if {guard} {{\n{repeated("%cell")}}}""",
        (4,),
    ).assume("0 <= t[i] <= 2")
    (finding,) = kernel.check().findings
    assert (finding.kind, finding.harmless, "no result changes" in finding.message) == ("in_bounds", harmless, harmless)


def test_two_writes_of_the_same_data():
    races = [found for found in built(START * 2 + WAIT * 2).check().findings if found.kind == "race_free"]
    assert [found.harmless for found in races] == [True]


def test_unrolled_copies_of_one_cause_are_one_finding():
    kernel = built("".join(load_at("%n", f"%cell{copy}") for copy in range(12))).assume("t[0] == 4")
    (finding,) = kernel.check().findings
    assert [finding.line, *finding.copies] == lines_with(kernel, "memref.load %table[%cell")


def scope(body):
    inside = f"%own = tpu.sem_alloc : {SEMAPHORE}\n{body.replace('%sem', '%own')}tpu.yield"
    return f'"tpu.region"() ({{\n{inside}\n}}) : () -> ()\n'


def test_a_dma_that_outlives_its_semaphore_stays_in_flight():
    safety = built(scope(START) + LANE).check()
    assert (safety.balanced.status, safety.race_free.status) == ("refuted", "refuted")
    assert built(scope(COPY) + LANE, (3,)).check().proved


TO_ANOTHER_CORE = "%core = arith.constant 1 : i32\n" + START.replace(
    "target_semaphore", f"source_semaphore(%sem : {SEMAPHORE}) core_id(%core) target_semaphore"
)


@pytest.mark.parametrize("start", [START, TO_ANOTHER_CORE])
def test_a_semaphore_that_is_an_operand_depends_on_other_calls(start):
    kernel = bounds.loads(
        built(start).text.replace("scratch_operands = 2", "scratch_operands = 0").replace("[{}]", "[{}, {}, {}]")
    )
    assert "other calls" in kernel.check().balanced.reason
    assert kernel.run().findings == ()


def test_an_output_must_be_an_operand():
    for name, what in (("arg0", "an index of the grid"), ("t", "scalar-prefetch"), ("arg3", "scratch")):
        with pytest.raises(bounds.InputError, match=what):
            built(COPY).output(name).dma()


def test_a_table_of_bytes_that_is_assumed_past_127_is_unsigned():
    source = built("%wide = arith.extui %n : i8 to i32\n" + repeated("%wide")).text.replace("4xi32", "4xi8")
    found = bounds.loads(source).assume("0 <= arg1[i] <= 200").dma()
    assert (found.total.attained, found.total.max) == (200 * WHOLE, 200 * WHOLE)
    assert any("unsigned" in note for note in found.notes)


def test_poison_that_is_discarded_rules_out_no_input():
    kernel = bounds.loads("""func.func @f(%a: i8) -> i8 {
        %one = arith.constant 1 : i8
        %top = arith.constant 127 : i8
        %next = arith.addi %a, %one overflow<nsw> : i8
        %last = arith.cmpi eq, %a, %top : i8
        %r = arith.select %last, %one, %next : i8
        return %r : i8
    }""")
    assert kernel.prove("%next > %a").proved
    assert kernel.prove("%r > %a").witness == {"%a": 127}
