"""The commands on the example kernels. A page of paged_copy is 64x128 floats, and it writes four 8x128 blocks."""

import json
import re
from pathlib import Path

import pytest

import bounds
from bounds.report import json as report_json

LLO, MOSAIC = "docs/examples/paged_copy.llo.mlir", "docs/examples/paged_copy.mosaic.mlir"
RACY, FIXED = "docs/examples/double_buffer_racy.mosaic.mlir", "docs/examples/double_buffer_fixed.mosaic.mlir"
LENGTHS = "--name", "arg1=lengths", "--assume", "0 <= lengths[i] <= 512"
PAGE, BLOCKS = 64 * 128 * 4, 4 * 8 * 128 * 4
WORST = 4 * 8 * PAGE + BLOCKS

TWO_FUNCTIONS = """
func.func @first(%n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c4 {
  }
  %0 = "test.reify_bound"(%n) {type = "UB", constant} : (index) -> index
  return
}
// -----
func.func @second(%m: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %m step %c1 {
    scf.for %j = %c0 to %i step %c1 {
    }
  }
  "test.compare"(%m, %c0) {cmp = "GE"} : (index, index) -> ()
  return
}
"""


def ranges(loops, key="trips"):
    return [(loop[key]["min"], loop[key]["max"]) for loop in loops]


@pytest.mark.parametrize(("dump", "unit"), [(LLO, "physical"), (MOSAIC, "logical")])
def test_dma_and_the_replay_of_its_own_output(cli, write, dump, unit):
    done = cli("dma", dump, *LENGTHS, "--json")
    total = done.json["total"]
    assert (done.status, done.err, done.json["schema"], done.json["unit"]) == (0, "", 1, unit)
    assert (total["min"], total["max"], total["attained"], total["exact"]) == (BLOCKS, WORST, WORST, True)
    assert total["depends_on"] == ["lengths"] and "lengths[i]" in total["formula"]
    assert sum(site["bytes"]["max"] for site in done.json["sites"]) == WORST
    replay = cli("run", dump, *LENGTHS, "--json", "--input", write("result.json", done.out)).json
    assert (replay["explicit_bytes"], replay["pipeline_bytes"]) == (WORST - BLOCKS, BLOCKS)


def test_dma_text_leads_with_the_answer_and_the_heaviest_site(cli):
    out = cli("dma", MOSAIC, *LENGTHS).out
    assert out.startswith("total: 16,384 to 1,064,960 bytes (~1.02 MiB)  exact\n")
    assert re.search(r"most bytes.*\n +47 +1,048,576 +1 MiB +0 to 32 +32,768 .*paged_copy.py:26\n +window", out)
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("limit", "status", "verdict"),
    [(WORST, 0, "proved"), (WORST - 1, 1, "refuted"), ("1MiB", 1, "refuted"), ("1040 KiB", 0, "proved")],
)
def test_max_bytes(cli, limit, status, verdict):
    done = cli("dma", LLO, *LENGTHS, "--max-bytes", limit, "--json")
    assert (done.status, done.json["limit"]["verdict"]) == (status, verdict)


def test_a_dma_without_a_model_gives_no_figure(cli, write):
    path = write("k.mlir", Path(MOSAIC).read_text().replace("tpu.enqueue_dma", "tpu.enqueue_new_dma"))
    done = cli("dma", path, *LENGTHS, "--json")
    assert (done.status, done.json["total"]["max"]) == (3, None)
    assert any("tpu.enqueue_new_dma" in note for note in done.json["notes"])
    assert cli("dma", path, *LENGTHS, "--max-bytes", "1GiB").status == 3


@pytest.mark.parametrize(
    ("flags", "pages"),
    [
        (["--default-sld-value", "65"], 8),
        (["--default-sld-value", "0", "--arg", "arg1[2]=129"], 3),
        (["--arg", "%5=64"], 4),
        (["--arg", "5=0x80"], 8),
        (["--assume", "-1<arg1[i]<65"], 4),
    ],
)
def test_values_that_the_user_fixes(cli, flags, pages):
    assert cli("dma", MOSAIC, *flags, "--json").json["explicit"]["max"] == pages * PAGE


def test_trips_and_queries_cover_every_function(cli, write):
    path = write("two.mlir", TWO_FUNCTIONS)
    flags = "--assume", "0 <= %n <= 10", "--name", "%m=rows", "--assume", "0 <= rows <= 5", "--json"
    loops = cli("trips", path, *flags).json["loops"]
    assert [(each["func"], each["line"], each["parent"]) for each in loops] == [
        ("first", 5, None),
        ("second", 14, None),
        ("second", 15, 1),
    ]
    assert ranges(loops) == [(0, 3), (0, 5), (0, 4)] and ranges(loops, "runs")[2] == (0, 10)
    bound, comparison = cli("queries", path, *flags).json["queries"]
    assert (bound["line"], bound["constant"], comparison["line"], comparison["answer"]) == (7, 10, 18, True)


def test_no_bound_is_status_3_except_for_queries(cli, write):
    path = write("two.mlir", TWO_FUNCTIONS)
    assert cli("trips", path).status == 3
    assert cli("value", path, "%n", "--func", "first").status == 3
    assert cli("queries", path).status == 0


def test_an_assumption_that_fits_no_function_is_an_error(cli, write):
    done = cli("trips", write("two.mlir", TWO_FUNCTIONS), "--assume", "%k > 0")
    assert done.status == 2 and "%k" in done.err


def test_trips_leaves_out_index_maps(cli):
    assert {loop["func"] for loop in cli("trips", MOSAIC, *LENGTHS, "--json").json["loops"]} == {"paged_copy"}


def test_value_and_prove(cli, write):
    bound = cli("value", MOSAIC, "--json", "-%16", *LENGTHS).json["bound"]
    assert (bound["min"], bound["max"]) == (-8, 0)
    assert cli("prove", MOSAIC, "%arg7 < 8", "--at", 47, *LENGTHS).status == 0
    done = cli("prove", MOSAIC, "%arg7 < 7", "--at", 47, *LENGTHS, "--json")
    assert (done.status, done.json["verdict"]) == (1, "refuted") and max(done.json["witness"]["arg1"]) > 7 * 64
    done = cli("value", write("two.mlir", TWO_FUNCTIONS), "%j", "--func", "second", "--in", "%m", "--json")
    assert done.status == 0 and done.json["bound"]["upper_formula"] in ("%m - 2", "max(%m, 0) - 2")


@pytest.mark.parametrize("condition", ["%lane < 5", "dim(%rows, 0) < 5"])
def test_a_candidate_replays_though_the_run_has_no_use_for_it(cli, write, condition):
    lines = '%lane = "other.op"() : () -> i32', '%rows = "other.op"() : () -> tensor<?xf32>'
    path = write("k.mlir", "\n".join(["func.func @f() {", *lines, "return", "}"]))
    open_ = cli("prove", path, condition, "--json")
    assert open_.status == 3 and open_.json["witness"] is None and max(open_.json["candidate"].values()) >= 5
    assert cli("run", path, "--input", write("result.json", open_.out), "--json").json["findings"] == []


def test_check_finds_the_race_and_run_replays_it(cli, write):
    count = "--assume", "arg0[0] <= 16"
    fixed, racy = cli("check", FIXED, *count, "--json"), cli("check", RACY, *count, "--json")
    assert [fixed.status, *(fixed.json[kind] for kind in ("in_bounds", "race_free", "balanced"))] == [
        0,
        *["proved"] * 3,
    ]
    assert (racy.status, racy.json["race_free"]) == (1, "refuted")
    replay = cli("run", RACY, *count, "--input", write("result.json", racy.out), "--json")
    assert replay.status == 1 and {found["kind"] for found in replay.json["findings"]} == {"race_free"}


def test_a_finding_reads_like_a_diagnostic(cli):
    out = cli("check", RACY, "--name", "arg0=count", "--assume", "count[0] <= 16").out
    assert re.match(rf"{RACY}:\d+:\d+: race_free: .+\n  \S.+\n  \^\n  python +\S*double_buffer.py:\d+\n", out)
    for part in ("note: the other party is here", "iteration ", "input       count = [", "assumed     count[0] <= 16"):
        assert part in out


def test_diff(cli, write):
    halved = write("new.mlir", Path(MOSAIC).read_text().replace("constant 64 : i32", "constant 128 : i32"))
    done = cli("diff", MOSAIC, halved, *LENGTHS, "--json")
    assert (done.status, done.json["change"], done.json["delta"]) == (0, "less", -16 * PAGE)
    assert cli("diff", halved, MOSAIC, *LENGTHS).out.startswith("The worst case moves 524,288 bytes (512 KiB) more.")
    assert cli("diff", MOSAIC, LLO, *LENGTHS, "--json").json["change"] == "same"


def test_several_files_give_the_same_with_any_number_of_jobs(spawn):
    words = "dma", LLO, "missing.mlir", MOSAIC, *LENGTHS, "--json"
    alone, together = spawn(*words), spawn(*words, "--jobs", 2)
    out, err = alone.communicate()
    assert (out, err) == together.communicate() and alone.returncode == together.returncode == 2
    files = json.loads(out)["files"]
    assert [(each["file"], each["status"]) for each in files] == [(LLO, 0), ("missing.mlir", 2), (MOSAIC, 0)]
    assert files[2]["result"]["total"]["max"] == WORST and "missing.mlir" in files[1]["error"]


def test_a_dump_folder_lists_its_kernels(cli, write, tmp_path):
    write("dump/1-0001-mosaic-dump-anonymous-original.txt", Path(MOSAIC).read_text())
    write("dump/1-0018-mosaic-dump-anonymous-post-finalize-llo.txt", Path(LLO).read_text())
    assert cli("dma", tmp_path / "dump", *LENGTHS, "--json").json["unit"] == "physical"
    write("dump/2-0001-mosaic-dump-anonymous-original.txt", Path(FIXED).read_text())
    done = cli("dma", tmp_path / "dump")
    assert done.status == 2 and "paged_copy" in done.err and "double_buffer_fixed" in done.err
    assert cli("dma", tmp_path / "dump", "--func", "paged_copy", *LENGTHS, "--json").json["total"]["max"] == WORST


def test_a_dump_folder_gives_shapes_and_outputs(cli, write, tmp_path):
    (backend,) = Path("tests/frontend/dump_folder/backend").glob("*-original.txt")
    write("dump/1-0018-mosaic-dump-anonymous-post-finalize-llo.txt", Path("tests/ir/gather_llo.mlir").read_text())
    assert any("--shape" in note for note in cli("dma", tmp_path / "dump", "--json").json["notes"])
    write(f"dump/{backend.name}", backend.read_text())
    assert not any("--shape" in note for note in cli("dma", tmp_path / "dump", "--json").json["notes"])


def test_a_function_that_is_printed_twice(cli, write):
    copies = [Path(MOSAIC).read_text(), Path(LLO).read_text()]
    log = write("log.txt", "".join(f"// -----// IR Dump After Pass //----- //\n{text}" for text in copies))
    done = cli("dma", log, *LENGTHS, "--json")
    assert done.json["unit"] == "physical" and any("this is the last" in note for note in done.json["notes"])
    assert cli("dma", log, *LENGTHS, "--func", "paged_copy#1", "--json").json["unit"] == "logical"
    done = cli("dma", write("both.txt", "".join(copies)), *LENGTHS)  # without banners they may be two kernels
    assert done.status == 2 and "paged_copy#1" in done.err and "paged_copy#2" in done.err


def test_long_witnesses_of_sites_are_written_once(cli, monkeypatch):
    inline = cli("dma", MOSAIC, *LENGTHS, "--json").json
    monkeypatch.setattr(report_json, "MOST_REPEATED_CHARACTERS", 10)
    shared = cli("dma", MOSAIC, *LENGTHS, "--json").json
    assert inline["witnesses"] == [] and shared["total"] == inline["total"]
    bound = shared["sites"][0]["bytes"]
    assert bound["witness"] is None
    assert shared["witnesses"][bound["witness_index"]] == inline["sites"][0]["bytes"]["witness"]


def test_version_and_help(cli):
    assert cli("--version").out == f"bounds {bounds.__version__}\n"
    assert f'version = "{bounds.__version__}"' in Path("pyproject.toml").read_text()
    assert "dma" in cli("--help").out and "--max-bytes" in cli("dma", "-h").out
