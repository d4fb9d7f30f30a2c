"""Upstream's copies and DMAs, as traffic and as changes to memory."""

import pytest
from dialects.running import compiled_output, mlir_opt

import bounds

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 8, 16))
FORMS = pytest.mark.parametrize("options", [[], ["-mlir-print-op-generic"]], ids=["custom", "generic"])


def kernel_of(arguments, body, options=()):
    text = f"func.func @f({arguments}) {{\n{CONSTANTS}{body}\nreturn\n}}"
    printed = mlir_opt(text, *options)
    return bounds.loads(printed if options else text)


@FORMS
@pytest.mark.parametrize(
    "element, size",
    [("i8", 1), ("i1", 1), ("bf16", 2), ("index", 8), ("complex<f32>", 8), ("vector<4xf32>", 16), ("i4", None)],
)
def test_a_copy_moves_its_elements(element, size, options):
    type = f"memref<3x5x{element}>"
    for op in (f"memref.copy %a, %b : {type} to {type}", f"linalg.copy ins(%a : {type}) outs(%b : {type})"):
        assert kernel_of(f"%a: {type}, %b: {type}", op, options).dma().explicit.max == (size and 15 * size)


@FORMS
@pytest.mark.parametrize(
    "op",
    [
        "linalg.transpose ins(%a : memref<4x4xf32>) outs(%b : memref<4x4xf32>) permutation = [1, 0]",
        "linalg.add ins(%a, %b : memref<4x4xf32>, memref<4x4xf32>) outs(%fast : memref<4x4xf32, 1>)",
        "linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],"
        ' iterator_types = ["parallel", "parallel"]} ins(%a : memref<4x4xf32>) outs(%b : memref<4x4xf32>) {'
        "\n^body(%x: f32, %y: f32):\nlinalg.yield %x : f32\n}",
        "gpu.launch blocks(%i, %j, %k) in (%l = %c2, %m = %c1, %n = %c1) threads(%u, %v, %w) in (%x = %c8, %y = %c1,"
        " %z = %c1) {\nmemref.copy %a, %b : memref<4x4xf32> to memref<4x4xf32>\ngpu.terminator\n}",
        "gpu.memcpy %b, %a : memref<4x4xf32>, memref<4x4xf32>",
        "memref.copy %any, %any : memref<*xf32> to memref<*xf32>",
        "bufferization.materialize_in_destination %t in writable %a : (tensor<4x4xf32>, memref<4x4xf32>) -> ()",
    ],
)
def test_what_may_move_data_is_never_counted_as_nothing(op, options):
    arguments = "%a: memref<4x4xf32>, %b: memref<4x4xf32>, %fast: memref<4x4xf32, 1>, %any: memref<*xf32>"
    assert kernel_of(f"{arguments}, %t: tensor<4x4xf32>", op, options).dma().explicit.max is None


def test_a_copy_of_part_of_a_table_gives_what_compiled_code_gives(load):
    rows, columns = "memref<2x3xi32, strided<[4, 1], offset: ?>>", "memref<2x3xi32, strided<[4, 1], offset: 5>>"
    loads = "".join(f"%x{n} = affine.load %b[{n // 4}, {n % 4}] : memref<4x4xi32>\n" for n in (5, 7, 9, 10))
    text = f"""
        func.func @f(%a: memref<4x4xi32>, %at: index) -> (i32, i32, i32, i32) {{
          %b = memref.alloca() : memref<4x4xi32>
          %whole = memref.alloca() : memref<4x4xi32>
          memref.copy %a, %whole : memref<4x4xi32> to memref<4x4xi32>
          %from = memref.subview %whole[%at, 0] [2, 3] [1, 1] : memref<4x4xi32> to {rows}
          %to = memref.subview %b[1, 1] [2, 3] [1, 1] : memref<4x4xi32> to {columns}
          memref.copy %from, %to : {rows} to {columns}
          {loads}
          return %x5, %x7, %x9, %x10 : i32, i32, i32, i32
        }}"""
    cells = [n * n for n in range(16)]
    main = f"""
        memref.global constant @cells : memref<4x4xi32> = dense<{[cells[at : at + 4] for at in range(0, 16, 4)]}>
        func.func @main() {{
          %a = memref.get_global @cells : memref<4x4xi32>
          affine.for %at = 0 to 3 {{
            %r:4 = func.call @f(%a, %at) : (memref<4x4xi32>, index) -> (i32, i32, i32, i32)
            {" ".join(f"vector.print %r#{n} : i32" for n in range(4))}
          }}
          return
        }}"""
    run = load(text)
    assert [value for at in range(3) for value in run(cells, at)] == compiled_output(text + main)


def test_a_large_copy_from_a_table_refutes_nothing():
    part = "memref<100xi32, strided<[1]>>"
    body = f"""
        %b = memref.alloca() : memref<100xi32>
        %from = memref.subview %a[0] [100] [1] : memref<200xi32> to {part}
        memref.copy %from, %b : {part} to memref<100xi32>
        %x = memref.load %b[%c0] : memref<100xi32>"""
    assert kernel_of("%a: memref<200xi32>", body).assume("arg0[i] == 1").prove("%x == 1").status != "refuted"


ARGUMENTS = "%slow: memref<8x8xi32>, %fast: memref<8xi32, 1>, %row: index"
TYPES = "memref<8x8xi32>, memref<8xi32, 1>, memref<1xi32>"
STARTS = {
    "memref": f"memref.dma_start %slow[%row, %c2], %fast[%c0], %c8, %tag[%c0], %c16, %c4 : {TYPES}",
    "affine": f"affine.dma_start %slow[symbol(%row), 2], %fast[0], %tag[0], %c8, %c16, %c4 : {TYPES}",
}


def dma(dialect, options=(), between="", waits=1):
    wait = f"{dialect}.dma_wait %tag[%c0], %c8 : memref<1xi32>\n"
    body = f"%tag = memref.alloca() : memref<1xi32>\n{STARTS[dialect]}\n{between}\n{wait * waits}"
    return kernel_of(ARGUMENTS, body + "%x = memref.load %fast[%c4] : memref<8xi32, 1>", options)


@FORMS
@pytest.mark.parametrize("dialect", STARTS)
def test_a_strided_dma_takes_runs_from_the_slower_space(dialect, options):
    """Two runs of 4 elements, 16 apart, so the second is two rows down."""
    kernel = dma(dialect, options)
    assert kernel.dma().explicit.max == 32
    safety = kernel.assume("0 <= arg2 <= 5").check()
    assert [safety.in_bounds.status, safety.race_free.status, safety.balanced.status] == ["proved"] * 3
    assert kernel.assume("0 <= arg2 <= 6").check().in_bounds.status == "refuted"
    if not options:
        assert kernel.assume("%row == 1").prove("%x == arg0[3][2]").status == "proved"


@pytest.mark.parametrize("dialect", STARTS)
def test_a_tag_is_a_semaphore(dialect):
    early = dma(dialect, between="%early = memref.load %fast[%c1] : memref<8xi32, 1>").assume("%row == 0")
    assert early.check().race_free.status == "refuted"
    assert [dma(dialect, waits=n).assume("%row == 0").check().balanced.status for n in (0, 2)] == ["refuted"] * 2


def test_the_dmas_that_mlir_generates_are_safe_and_counted():
    loops = """
        func.func @f(%a: memref<64x64xf32>, %b: memref<64x64xf32>) {
          affine.for %i = 0 to 64 {
            affine.for %j = 0 to 64 {
              %x = affine.load %a[%i, %j] : memref<64x64xf32>
              affine.store %x, %b[%i, %j] : memref<64x64xf32>
            }
          }
          return
        }"""
    generate = "-affine-data-copy-generate=generate-dma fast-mem-space=1 fast-mem-capacity=3"
    text = mlir_opt(loops, "-affine-loop-tile=tile-size=16", generate)
    assert "affine.dma_start" in text
    for kernel in map(bounds.loads, (text, mlir_opt(text, "-lower-affine"))):
        assert kernel.dma().explicit.max == 2 * 64 * 64 * 4
        assert kernel.check().in_bounds.status == "proved"


def test_computing_on_memrefs_leaves_the_copies_counted():
    body = """
        memref.copy %a, %b : memref<4xf32> to memref<4xf32>
        linalg.map ins(%a : memref<4xf32>) outs(%b : memref<4xf32>) (%x: f32, %old: f32) {
          %y = math.exp %x : f32
          linalg.yield %y : f32
        }"""
    assert kernel_of("%a: memref<4xf32>, %b: memref<4xf32>", body).dma().explicit.max == 16
