"""Dumps of JAX 0.12.1 with libtpu 0.0.53.3. Their answers are model-labelled, as those in `kernels.reference` are."""

import json
from pathlib import Path

import pytest
from kernels import reference
from kernels.reference import HBM, KINDS, SEMAPHORE, VMEM, WHOLE

import bounds
from bounds.model.chips import CHIPS, chip_named

FOLDER = Path(__file__).parent / "kernels"
ANSWERS = {path.parent.name: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/answers.json"))}
DUMPS = [(name, dump) for name in ANSWERS for dump in ("llo", "mosaic")]


def text(name, dump="llo"):
    return (FOLDER / name / f"{dump}.mlir").read_text()


def stated(kernel, name):
    answers = ANSWERS[name]
    return kernel.assume(*answers["assume"]).shape(answers.get("full_shapes", {})).output(*answers.get("outputs", []))


def load(name, dump="llo"):
    return stated(bounds.loads(text(name, dump)), name).on(ANSWERS[name]["tpu"], ANSWERS[name].get("cores", 1))


@pytest.mark.parametrize("name, dump", DUMPS)
def test_traffic_and_verdicts(name, dump):
    answers, kernel = ANSWERS[name], load(name, dump)
    traffic, safety = kernel.dma(), kernel.check()
    for part in ("explicit", "pipeline"):
        logical = answers.get("logical", {}).get(part) if dump == "mosaic" else None
        assert getattr(traffic, part).max == (logical or answers[f"{part}_bytes"]["max"])
    assert traffic.total.exact
    faults = [kind for kind in KINDS if answers.get(kind) is False]
    for kind in faults or [kind for kind in KINDS if answers.get(kind)]:
        assert getattr(safety, kind).status == ("refuted" if faults else "proved")


@pytest.mark.parametrize("name", ANSWERS)
def test_without_a_chip_the_unit_is_right_or_asked_for(name):
    kernel = stated(bounds.loads(text(name)), name)
    try:
        assert kernel.dma().explicit.max == ANSWERS[name]["explicit_bytes"]["max"]
    except bounds.InputError as error:
        assert "give --tpu" in str(error)


def test_an_inferred_unit_is_noted():
    notes = stated(bounds.loads(text("row_gather")), "row_gather").dma().notes
    assert any("units of 32 bytes" in note for note in notes)


def test_only_questions_about_memory_need_the_unit():
    kernel = stated(bounds.loads(text("dynamic_tail")), "dynamic_tail")
    for question in (kernel.dma, kernel.check, kernel.run):
        with pytest.raises(bounds.InputError, match="give --tpu"):
            question()
    assert [loop.trips.max for loop in kernel.loops] == [loop.trips.max for loop in load("dynamic_tail").loops]


def test_a_chip_whose_unit_is_unknown_is_refused():
    with pytest.raises(bounds.InputError, match="that of tpu8t is not known"):
        bounds.loads(text("row_gather")).on("8t").dma()


def test_a_chip_that_does_not_fit_is_noted():
    assert any("is the chip really v5e?" in note for note in load("row_gather").on("v5e").dma().notes)


def test_a_folder_tells_the_unit(tmp_path):
    """Both arrays hold 16 times what the DMA moves, so the LLO alone fits either unit."""
    llo = text("strided_columns")
    roomy = llo.replace("32x512xf32", "512x512xf32")
    assert roomy != llo
    with pytest.raises(bounds.InputError, match="give --tpu"):
        bounds.loads(roomy).dma()
    (tmp_path / "7-0018-mosaic-dump-strided_columns-post-finalize-llo.txt").write_text(roomy)
    (tmp_path / "7-0001-mosaic-dump-strided_columns-original.txt").write_text(text("strided_columns", "mosaic"))
    assert bounds.load(tmp_path).dma().explicit.max == ANSWERS["strided_columns"]["explicit_bytes"]["max"]


def test_a_sparse_core_kernel_has_two_originals(tmp_path):
    (tmp_path / "7-0001-mosaic-dump-k-original.txt").write_text("func.func @around() {\nreturn\n}\n")
    (tmp_path / "8-0001-mosaic-dump-k-mosaic-module-original.txt").write_text(text("row_gather", "mosaic"))
    assert [kernel.func for kernel in bounds.load_all(tmp_path)] == ["row_gather"]


def test_a_newer_back_end_text_that_cannot_be_read_costs_a_note(tmp_path):
    (tmp_path / "7-0001-mosaic-dump-row_gather-original.txt").write_text(text("row_gather", "mosaic"))
    (tmp_path / "9-row_gather.1-02-original.txt").write_text("tag = 'internal scratch'")
    assert any("back end's text is not used" in note for note in bounds.load(tmp_path).trips().notes)


@pytest.mark.parametrize("dump", ["llo", "mosaic"])
def test_a_newer_compiler_is_noted(dump):
    known = load("strided_columns", dump).dma()
    newer = bounds.loads(text("strided_columns", dump).replace("version = 20", "version = 21")).on("tpu7x").dma()
    assert newer.total.max == known.total.max
    assert [note for note in newer.notes if note not in known.notes and "newer compiler" in note]


def test_python_names():
    kernel = bounds.load(Path(__file__).parents[2] / "docs/examples/per_step_lengths.llo.mlir").on("tpu7x")
    for name in ("lens", "%lens", "arg1"):
        total = kernel.assume(f"0 <= {name}[i] <= 8").dma().total
        assert total.max == 32 * 4096
        assert "lens" in str(total.formula)
        assert "arg1" in total.to_json()["formula"] and "arg1" in total.witness
    assert "x" in kernel.name(arg1="x").inputs  # the dump's own x gives way


@pytest.mark.parametrize(
    "printed, name",
    [("%refs5B05D", "refs_0"), ("%meta.records", "meta_records"), ("%kv5B27k275D", "kv_k"), ("%arg0", "arg0")]
    + [("%grid", "grid_"), ("%arg3", "arg0")],
)
def test_printed_names(printed, name):
    kernel = bounds.loads(
        f"func.func @k({printed}: {reference.TABLE}) attributes {{scalar_prefetch = 1 : i64}} {{\nreturn\n}}"
    )
    assert kernel.inputs[name] == (4,)


def test_a_dma_adds_one_to_a_regular_semaphore():
    regular = SEMAPHORE.replace("dma_semaphore", "semaphore")
    start = f"%r = tpu.sem_alloc : {regular}\n" + reference.START.replace(f"%sem : {SEMAPHORE}", f"%r : {regular}")
    assert reference.built(f"{start}tpu.sem_wait %r, %one : {regular}").check().balanced.proved
    assert reference.built(start).check().balanced.refuted


@pytest.mark.parametrize("done_count, balanced", [("true", "proved"), ("false", "refuted")])
def test_done_count(done_count, balanced):
    llo = text("strided_columns").replace("done_count = false", f"done_count = {done_count}")
    wait = next(line for line in llo.splitlines() if "dma_done" in line)
    one = "%less = llo.constant <value = -1 : i32> : i32\nllo.vsync.add %sem, %less\n"
    kernel = bounds.loads(llo.replace(wait, one + '"llo.vwait.ge"(%sem, %4) : (i32, i32) -> ()'))
    assert kernel.on("tpu7x").check().balanced.status == balanced


def test_a_copy_with_only_a_source_semaphore():
    ends = f"source(%buffer : {VMEM}) target(%x : {HBM}) source_semaphore(%sem : {SEMAPHORE})"
    kernel = reference.built(f"tpu.enqueue_dma {ends}\ntpu.wait_dma {ends} <wait_target = false>")
    assert kernel.dma().total.max == WHOLE
    assert kernel.check().balanced.proved
    with pytest.raises(bounds.InputError, match="needs the semaphore"):
        reference.built(f"tpu.wait_dma {ends} <wait_target = true>").dma()


@pytest.mark.parametrize("offsets, race", [("[0, 4, 1, 5, 2, 6, 3, 7]", False), ("[0, 1, 2, 3, 4, 5, 6, 8]", True)])
def test_a_shuffled_store_touches_the_rows_that_it_lists(offsets, race):
    def argument(rows, space):
        return f"i32 {{llo.type = memref<{rows}x128xf32, #xir.tiled<(8,128),[1,1]>, #xir.memory_space<{space}>>}}"

    kernel = bounds.loads(f"""
        func.func @k(%x: {argument(8, "hbm")}, %buffer: {argument(16, "vmem, tc")})
            attributes {{scratch_operands = 1 : i64, xir.core_type = #xir.core_type<tc>}} {{
          %eight = llo.constant <value = 8 : i32> : i32
          %v = llo.constant <value = dense<0.0> : vector<8x128xf32>> : vector<8x128xf32>
          %sem = llo.alloca_sflag 1 : i32
          %half = "llo.saddr.vmem"(%buffer, %eight) : (i32, i32) -> i32
          "llo.enqueue_dma"(%x, %eight, %half, %sem, %eight)
              <{{operandSegmentSizes = array<i32: 1, 0, 1, 1, 1, 0, 0, 1, 0, 0, 0>}}> : (i32, i32, i32, i32, i32) -> ()
          llo.vst_sublane_shuffle %v into %buffer <sublane_offsets = {offsets}> : vector<8x128xf32> into i32
          "llo.dma_done"(%eight, %sem) : (i32, i32) -> ()
          return
        }}""")
    assert kernel.on("v5e").check().race_free.status == ("refuted" if race else "proved")


@pytest.mark.parametrize(
    "window, blocks",
    [
        ("affine_map<(d0) -> (0, 0)>", 0),
        ("affine_map<(d0) -> (d0 floordiv 2, 0)>, window_bounds = array<i64: 64, 128>", 3),
    ],
)
def test_an_index_map_may_be_affine(window, blocks):
    kernel = bounds.loads(f"""
        func.func @k(%step: i32, %block: {VMEM}) attributes {{iteration_bounds = array<i64: 6>,
            window_params = [{{transform_indices = {window}}}]}} {{
          return
        }}""")
    assert kernel.dma().pipeline.max == blocks * WHOLE


def test_the_chips_are_those_of_jax():
    pytest.importorskip("jax")
    from jax.experimental.pallas import tpu as pltpu

    assert {chip_named(version.value).name for version in pltpu.ChipVersion} <= set(CHIPS)
    for version in pltpu.ChipVersion:
        chip, info = chip_named(version.value), pltpu.get_tpu_info_for_chip(version, 1)
        assert (chip.sublanes, chip.other_mode is not None) == (info.num_sublanes, version.supports_megacore)
