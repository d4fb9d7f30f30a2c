"""`memory` on written kernels with sizes worked out by hand, and against what the compiler chose for our dumps."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bounds

TESTS = Path(__file__).parents[1]
PAIRS = sorted(path.parent for path in TESTS.rglob("llo.mlir") if path.with_name("mosaic.mlir").exists())
TILE = 4096


def memref(shape, space="vmem"):
    return f"memref<{shape}, #tpu.memory_space<{space}>>"


def text(*scratch, body="", core="tc"):
    arguments = "".join(f", %s{at}: {type}" for at, type in enumerate(scratch))
    return f"""
func.func @k(%step: i32, %n: {memref("1xi32", "smem")}{arguments}) attributes {{iteration_bounds = array<i64: 4>,
    scalar_prefetch = 1 : i64, scratch_operands = {len(scratch)} : i64, tpu.core_type = #tpu.core_type<{core}>}} {{
  %zero = arith.constant 0 : index
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %count = memref.load %n[%zero] : {memref("1xi32", "smem")}
  %some = arith.cmpi sgt, %count, %c0 : i32
  {body}
  return
}}"""


def scope(tiles, inner="", after="", is_read=True):
    type = memref(f"{8 * tiles}x128xf32")
    use = f"vector.print %v{tiles} : vector<8x128xf32>" * is_read
    return f""""tpu.region"() ({{
  {inner}
  %b{tiles} = memref.alloca() : {type}
  %v{tiles} = vector.load %b{tiles}[%zero, %zero] : {type}, vector<8x128xf32>
  {use}
  {after}
  tpu.yield
}}) : () -> ()
"""


def span(kernel, space="vmem", tpu="v6e"):
    found = bounds.loads(kernel).on(tpu).memory().spaces[space].bytes
    return found.min, found.max


@pytest.mark.parametrize(
    ("shape", "least", "most"),
    [
        ("8x128xf32", TILE, TILE),
        ("9x129xf32", 4 * TILE, 4 * TILE),
        ("1024x1xf32", 128 * TILE, 128 * TILE),
        ("5x3x128xf32", 5 * 2048, 5 * 2048),
        ("1x128xbf16", 512, 512),
        ("24x128xbf16", 24 * 256, 32 * 256),
        ("129xi32", 1024, 1024),
        ("0x128xf32", 0, 0),
    ],
)
def test_padding(shape, least, most):
    assert span(text(memref(shape))) == (least, most)


@pytest.mark.parametrize(
    ("body", "least", "most"),
    [
        (scope(2) + scope(3), 3, 3),
        (scope(1, after=scope(2) + scope(4)), 5, 5),
        (scope(2, inner=scope(3)), 3, 5),
        (scope(1) + f"scf.if %some {{\n{scope(4)}}}", 1, 4),
        (f"scf.for %i = %c0 to %count step %c1 : i32 {{\n{scope(4)}}}", 0, 4),
        (f"scf.for %i = %c0 to %c1 step %c1 : i32 {{\n{scope(4)}}}", 4, 4),
        (f"%unused = memref.alloca() : {memref('8x128xf32')}", 0, 1),
    ],
    ids=["in turn", "nested", "allocated later", "conditional", "any trips", "one trip", "unused"],
)
def test_scopes_count_by_their_peak(body, least, most):
    assert span(text(memref("8x128xf32"), body=body)) == ((1 + least) * TILE, (1 + most) * TILE)


@pytest.mark.parametrize(
    "body",
    [
        f"%x = tpu.novel : {memref('8x128xf32')}",
        "%x = tpu.alloca_novel 4 : i32",
        "func.call @far() : () -> ()",
        f"%x = memref.get_global @table : {memref('8x128xf32')}",
        f"%x = memref.realloc %n : {memref('1xi32', 'smem')} to {memref('9999999xi32', 'smem')}",
        f"%x = bufferization.clone %s0 : {memref('8x128xf32')} to {memref('8x128xf32')}",
        "%x = memref.alloca() : memref<8x128xf32>",
        f'"tpu.novel"() ({{ {scope(1)} {scope(2)} tpu.yield }}) : () -> ()',
    ],
    ids=lambda body: body[:24],
)
def test_what_may_allocate_leaves_no_upper_bound(body):
    space = bounds.loads(text(memref("8x128xf32"), body=body)).on("v6e").memory().spaces["vmem"]
    assert (space.bytes.min, space.bytes.max, space.fits) == (TILE, None, "unknown")
    assert "line 9" in space.bytes.reason


def test_a_type_alias_hides_no_allocation():
    assert span(f"!tile = {memref('8x128xf32')}" + text(body="%x = tpu.novel : !tile")) == (0, None)


@pytest.mark.parametrize(
    ("type", "space"),
    [
        (memref("?x128xf32"), "vmem"),
        (memref("8x128x!tpu.novel"), "vmem"),
        (memref("8xf32", "novel"), "vmem"),
        ("memref<8x128xf32>", "vmem"),
        (memref("8x128xf32, strided<[100000, 1]>"), "vmem"),
        (memref("8x128xf32, affine_map<(d0, d1) -> (d0 * 100000 + d1)>"), "vmem"),
        (memref("4x!tpu.novel", "semaphore_mem"), "semaphore"),
        ("tensor<8x128xf32>", "vmem"),
        ("!tpu.novel", "vmem"),
    ],
)
def test_a_buffer_without_a_model_is_unknown(type, space):
    found = bounds.loads(text(type)).on("v6e").memory()
    assert (found.fits, found.spaces[space].bytes.max) == ("unknown", None)


def test_a_load_whose_value_is_dropped_keeps_no_buffer():
    assert span(text(body=scope(1, is_read=False))) == (0, TILE)


def test_a_space_with_no_capacity_is_not_said_to_fit():
    kernel = text(memref("64xi32"), memref("64xi32", "vmem_shared"), core="sc_vector_subcore")
    found = bounds.loads(kernel).on("v6e").memory()
    assert (found.spaces["vmem"].fits, found.spaces["vmem_shared"].fits, found.fits) == ("proved", None, None)


def test_each_kind_of_core_has_its_own_spaces():
    def body(name, core, inner, first, second):
        types = memref("8x128xf32", first), memref("16x128xf32", second)
        return text(*types, body=inner, core=core).replace("@k", name)

    tensor = body("@tensor", "tc", scope(4), "vmem", "vmem, sc_vector_subcore")
    sparse = body("@sparse", "sc_vector_subcore", scope(3), "vmem, tc", "vmem")
    spaces = bounds.loads(f"module {{{tensor}{sparse}\n}}").on("v6e").memory().spaces
    found = {name: (space.bytes.max, space.capacity) for name, space in spaces.items() if "vmem" in name}
    assert found == {"tc.vmem": (5 * TILE, 128 << 20), "sc_vector_subcore.vmem": (5 * TILE, 256 << 10)}


def test_a_plain_function_is_refused():
    with pytest.raises(bounds.InputError, match="TPU kernels"):
        bounds.loads("func.func @f() {\n return\n}").memory()


@pytest.mark.parametrize(
    ("kernel", "tpu", "status"),
    [
        (text(memref("32768x128xf32")), "v4", 0),
        (text(memref("32769x128xf32")), "v4", 1),
        (text(memref("32769x128xf32")), "v5e", 0),
        (text(memref("32768x128xf32"), body=f"scf.if %some {{\n{scope(1)}}}"), "v4", 3),
        (text(memref("262144xi32", "smem")), "v5e", 1),
        (text(memref("65536xi32"), core="sc_vector_subcore"), "v6e", 0),
        (text(memref("65537xi32"), core="sc_vector_subcore"), "v6e", 1),
        (text(memref("65537xi32"), core="sc_vector_subcore"), "v5p", 0),
    ],
    ids=range(8),
)
def test_exit_status_at_the_capacity(kernel, tpu, status):
    command = [sys.executable, "-m", "bounds", "memory", "-", "--tpu", tpu, "--json"]
    done = subprocess.run(command, input=kernel, capture_output=True, text=True, check=False)
    found = json.loads(done.stdout)
    assert (done.returncode, found["schema"]) == (status, 1)
    assert {"bytes", "capacity", "buffers"} <= found["spaces"]["vmem"].keys()


@pytest.mark.parametrize("folder", PAIRS, ids=lambda folder: f"{folder.parts[-3]}/{folder.name}")
def test_the_compilers_tiles_are_within_the_range(folder):
    chip = json.loads((folder / "answers.json").read_text()).get("tpu")
    ours, compiled = (bounds.load(folder / name).on(chip).memory().spaces for name in ("mosaic.mlir", "llo.mlir"))
    for name, space in ours.items():
        assert space.bytes.min <= compiled[name].bytes.min <= compiled[name].bytes.max <= space.bytes.max


def test_sizes_are_those_that_the_back_end_allocates():
    folder = TESTS / "frontend" / "dump_folder"
    (program,) = (folder / "backend").glob("*-original.txt")
    tagged = r"space=(\w+), size = (\w+), scoped, tag = '(?:scratch operand|prefetched SMEM|\w+ window)"
    allocated = sorted((space, int(size, 16)) for space, size in re.findall(tagged, program.read_text()))
    kernel = bounds.load(TESTS / "ir" / "gather_llo.mlir")
    spaces = kernel.memory().spaces
    ours = [(name.replace("semaphore", "sflag"), it.max_bytes) for name in spaces for it in spaces[name].buffers]
    assert sorted(ours) == allocated


def test_displays():
    found = bounds.loads(text(memref("1024x1xf32"))).name(arg2="sums").on("v4").memory()
    for shown in (str(found), found._repr_html_(), found.spaces["vmem"]._repr_html_()):
        assert all(part in shown for part in ("sums", "524,288", "99%", "16 MiB"))
    assert "spilled" in str(found)
