"""At a stated limit there is an answer, and past it a refusal. What is not understood gives no figure."""

import random
import re
from pathlib import Path

import pytest

MOSAIC = "docs/examples/paged_copy.mosaic.mlir"
LLO = "docs/examples/paged_copy.llo.mlir"
LENGTHS = "--assume", "0 <= arg1[i] <= 512"

TABLE = "memref<4xi32, #tpu.memory_space<smem>>"
ROWS = "memref<8x128xf32, #tpu.memory_space<any>>"
SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
START = f"tpu.enqueue_dma source(%x : {ROWS}) target(%y : {ROWS}) target_semaphore(%s : {SEMAPHORE})\n"
WAIT = f"tpu.wait_dma2 semaphore(%s : {SEMAPHORE}) src(%x : {ROWS}) dst(%y : {ROWS})\n"


def kernel(body, table=TABLE):
    return f"""func.func @k(%t: {table}, %x: {ROWS}, %y: {ROWS}, %s: {SEMAPHORE})
    attributes {{scalar_prefetch = 1 : i64, scratch_operands = 1 : i64, window_params = [{{}}, {{}}]}} {{
  %first = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = memref.load %t[%first] : {table}
{body}  return
}}
"""


def loops(depth):
    heads = [f"scf.for %i{at} = %zero to %n step %one : i32 {{\n" for at in range(depth)]
    return kernel("".join(heads) + START + WAIT + "}\n" * depth)


def branches(depth):
    heads = [
        f"%k{at} = arith.constant {at} : i32\n%p{at} = arith.cmpi sgt, %n, %k{at} : i32\nscf.if %p{at} {{\n"
        for at in range(depth)
    ]
    return kernel("".join(heads) + START + WAIT + "}\n" * depth)


@pytest.mark.parametrize(("text", "n"), [(loops(17), 1), (branches(90), 90)], ids=["loops", "branches"])
def test_deep_nests_are_answered(cli, write, text, n):
    given = write("k.mlir", text), "--arg", f"arg0[0]={n}", "--json"
    assert cli("dma", *given).json["total"]["max"] == cli("run", *given).json["explicit_bytes"] == 4096
    assert cli("trips", *given).status == cli("check", *given).status == 0


@pytest.mark.parametrize("command", ["dma", "trips", "check", "run"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [(loops(18), "k.mlir:24: loops nest more than 17"), (branches(101), "k.mlir:306:13: regions nest deeper")],
    ids=["loops", "branches"],
)
def test_deeper_ones_are_refused_with_their_place(cli, write, command, text, cause):
    done = cli(command, write("k.mlir", text), "--assume", "0 <= arg0[0] <= 1")
    assert (done.status, done.out) == (2, "") and cause in done.err


def test_a_run_that_is_too_long_to_step_through_is_added_up(cli, write):
    done = cli("run", write("k.mlir", loops(2)), "--arg", "arg0[0]=2000000000", "--json")
    assert (done.status, done.json["checked"], done.json["explicit_bytes"]) == (3, False, 4096 * 2_000_000_000**2)


def test_a_run_that_is_too_long_and_cannot_be_added_up_is_refused(cli, write):
    body = f"""scf.for %i = %zero to %n step %one iter_args(%x0 = %n) -> i32 : i32 {{
      %x1 = arith.muli %x0, %x0 : i32
      %x2 = arith.addi %x1, %i : i32
      %p = arith.cmpi eq, %x2, %one : i32
      scf.if %p {{\n{START}{WAIT}}}
      scf.yield %x2 : i32
    }}\n"""
    done = cli("run", write("k.mlir", kernel("%r = " + body)), "--arg", "arg0[0]=2000000000")
    assert (done.status, done.out) == (2, "") and "200,000,000 steps" in done.err


def test_a_table_that_is_too_large_names_the_limit(cli, write):
    done = cli("dma", write("k.mlir", kernel("", TABLE.replace("4x", "4194305x"))), "--assume", "arg0[i] > 0")
    assert done.status == 2 and "up to 4,194,304" in done.err


def test_powers_of_powers_are_refused(cli):
    done = cli("dma", MOSAIC, "--assume", "(((arg1[0] + 1) ** 256) ** 256) ** 256 > 0")
    assert done.status == 2 and "more than 256 unknowns" in done.err


def test_a_product_of_high_degree_does_not_hold_the_solver_up(cli, write):
    squares = "".join(f"%x{at + 1} = arith.muli %x{at}, %x{at} : index\n" for at in range(10))
    path = write("f.mlir", f"func.func @f(%x0: index) {{\n{squares}return\n}}\n")
    assert cli("prove", path, "%x10 != 5", "--effort", 0.01).status in (0, 3)
    assert cli("prove", path, "%x10 != 1", "--effort", 0.01).status == 1


def test_a_long_chain_of_wrapping_sums_keeps_its_value(cli, write):
    links, expected = "%x0 = arith.addi %n, %zero : i32\n", 2_000_000_000
    for at in range(300):
        links += f"%k{at} = arith.constant {at + 2} : i32\n%q{at} = arith.divsi %n, %k{at} : i32\n"
        links += f"%x{at + 1} = arith.addi %x{at}, %q{at} : i32\n"
        expected = (expected + 2_000_000_000 // (at + 2) + 2**31) % 2**32 - 2**31
    links += f"%limit = arith.constant {expected + 3} : i32\n"
    path = write("k.mlir", kernel(f"{links}scf.for %i = %x300 to %limit step %one : i32 {{\n{START}{WAIT}}}\n"))
    assert cli("run", path, "--input", write("in.json", '{"arg0": [2000000000, 0, 0, 0]}')).out.count("12,288") == 2


@pytest.mark.parametrize(
    "body",
    [
        START.replace("tpu.enqueue_dma", "tpu.fetch") + WAIT,
        f"func.call @elsewhere(%x) : ({ROWS}) -> ()\n",
        f'"new.perhaps"() ({{\n{START}}}) : () -> ()\n{WAIT}',
    ],
    ids=["renamed", "call", "region"],
)
def test_what_may_move_data_gives_no_figure_and_no_finding(cli, write, body):
    path = write("k.mlir", kernel(body))
    dma, run, check = (cli(command, path, "--json") for command in ("dma", "run", "check"))
    assert (dma.status, run.status, check.status) == (3, 3, 3)
    assert dma.json["explicit"]["max"] is None and run.json["explicit_bytes"] is None
    assert run.json["findings"] == check.json["findings"] == []
    assert all(any("line 7" in note for note in done.json["notes"]) for done in (dma, run))


def test_a_run_does_not_guess_whether_a_region_stores(cli, write):
    store = f'"new.perhaps"() ({{\nmemref.store %one, %t[%first] : {TABLE}\n}}) : () -> ()\n'
    loop = f"%m = memref.load %t[%first] : {TABLE}\nscf.for %i = %zero to %m step %one : i32 {{\n{START}{WAIT}}}\n"
    done = cli("run", write("k.mlir", kernel(store + loop)), "--json")
    assert (done.status, done.json["explicit_bytes"]) == (3, None) and "new.perhaps" in str(done.json["notes"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--arg", "5=3", "--arg", "%5=4"], "%5 is fixed twice, at 3 and at 4"),
        (["--arg", "5=3", "--assume", "%16 > 1"], "%16 > 1, given:\n  %5 fixed at 3"),
        (["--default-sld-value", "3", "--assume", "%16 > 1"], "%16 > 1, given:\n  the default sld value 3"),
        (["--assume", "arg1[i] <= 64", "--assume", "%16 > 1"], "%16 > 1, given:\n  arg1[i] <= 64"),
        (["--assume", "0 <= arg1[i] <= 2", "--assume", "distinct(arg1)"], "contradict each other"),
        (["--assume", "mod(arg1[0], 4) == 1", "--assume", "mod(arg1[0], 6) == 2"], "contradict each other"),
    ],
)
def test_a_clash_names_all_its_parties(cli, flags, cause):
    done = cli("dma", MOSAIC, *flags)
    assert (done.status, done.out) == (2, "") and cause in done.err


def test_a_run_takes_the_cells_that_are_fixed_and_zero_for_the_rest(cli):
    assert cli("run", LLO, "--arg", "arg1[2]=65", *LENGTHS, "--json").json["explicit_bytes"] == 2 * 32768


def test_advice_is_about_inputs_and_not_about_loads_out_of_range(cli, write):
    load = f"%at = arith.index_cast %n : i32 to index\n%m = memref.load %t[%at] : {TABLE}\n"
    path = write("k.mlir", kernel(f"{load}scf.for %i = %zero to %m step %one : i32 {{\n{START}{WAIT}}}\n"))
    advice = cli("dma", path, "--json", "--effort", 0.01).json["total"]["advice"]
    assert advice and all(re.findall(r"(\w+)\[", each) == ["t"] for each in advice)


def test_the_forms_of_older_compilers(cli, write):
    text, dmas = re.subn(r"(operandSegmentSizes = array<i32: (?:\d, ){7}\d), 0>", r"\1>", Path(LLO).read_text())
    text = re.sub(r"module .*\{$", "module @paged {", text, count=1, flags=re.MULTILINE)
    text = text.replace("func.func @paged_copy", "func.func @main")
    text = text.replace("llo.type = memref", "llo.layout = #tpu.tiled<(8,128),[1,1]>, llo.type = memref")
    assert dmas and "@main" in text and "module @paged {" in text
    assert cli("dma", write("old.mlir", text), *LENGTHS, "--json").json["total"]["max"] == 1_064_960


_PARTS = r"%\w+", r"(?<![%\w])\d+", r"\b(?:i32|index|f32)\b", r"[\w.]+ = [^,{}<>]+,", r", %\w+", r"\b(?:tpu|llo)\.\w+"
_ODD = "", "0", "-1", "?", "i1", "9" * 25, "vector<8xi32>", "[]"


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_dump_is_refused_or_answered(cli, write, seed):
    choose = random.Random(seed).choice
    text = Path(choose([MOSAIC, LLO])).read_text()
    parts = list(re.finditer(choose(_PARTS), text[: text.rindex("return")]))
    part = choose(parts)
    path = write("k.mlir", text[: part.start()] + choose([choose(parts)[0], choose(_ODD)]) + text[part.end() :])
    for command in ("run", "dma", "trips", "check"):
        done = cli(command, path, "--default-sld-value", 3, "--effort", 0.002)
        assert (done.status, done.out) == (2, "") if done.err else done.out, done.err
