"""The sizes of tensors and memrefs, and which elements their slices hold."""

from itertools import product

import pytest
from dialects import running
from dialects.running import UNDEFINED

from bounds import expr as e
from bounds.expr.codegen import evaluate

PADDING = "{ ^bb0(%i: index, %j: index): tensor.yield %f : f32 }"
T, M = "tensor<?x6xf32>", "memref<?x6xf32>"

# The ops that define %r, its type, and its sizes given `a` and the `n` of %t and %m; None where it is undefined.
SIZES = [
    ("tensor.empty(%a) : TYPE", "tensor<3x?xf32>", lambda a, n: [3, a]),
    ("tensor.splat %f[%a] : TYPE", "tensor<?xf32>", lambda a, n: [a]),
    (f"tensor.generate %a {PADDING} : TYPE", "tensor<?x2xf32>", lambda a, n: [a, 2]),
    ("tensor.from_elements %f, %f : TYPE", "tensor<2xf32>", lambda a, n: [2]),
    (f"tensor.cast %t : {T} to TYPE", "tensor<?x?xf32>", lambda a, n: [n, 6]),
    (f"tensor.cast %t : {T} to TYPE", "tensor<4x6xf32>", lambda a, n: [4, 6] if n == 4 else None),
    ("tensor.insert %f into %t[%a, %a] : TYPE", T, lambda a, n: [n, 6]),
    (f"tensor.extract_slice %t[0, 1] [1, %a] [1, 2] : {T} to TYPE", "tensor<?xf32>", lambda a, n: [a]),
    (f"tensor.extract_slice %t[0, 1] [%a, 1] [1, 1] : {T} to TYPE", "tensor<?x1xf32>", lambda a, n: [a, 1]),
    (
        f"tensor.insert_slice %t into %t[0, 0] [%a, 6] [1, 1] : {T} into TYPE",
        T,
        lambda a, n: [n, 6] if a >= 0 else None,
    ),
    (
        f"tensor.pad %t low[%a, 1] high[2, %a] {PADDING} : {T} to TYPE",
        "tensor<?x?xf32>",
        lambda a, n: [n + a + 2, a + 7],
    ),
    (f"tensor.collapse_shape %t [[0, 1]] : {T} into TYPE", "tensor<?xf32>", lambda a, n: [6 * n]),
    (
        f"tensor.expand_shape %t [[0, 1], [2, 3]] output_shape [2, %a, 3, 2] : {T} into TYPE",
        "tensor<2x?x3x2xf32>",
        lambda a, n: [2, a, 3, 2] if n == 2 * a else None,
    ),
    (f"tensor.concat dim(1) %t, %t : ({T}, {T}) -> TYPE", "tensor<?x12xf32>", lambda a, n: [n, 12]),
    (f"tensor.concat dim(0) %t, %t, %t : ({T}, {T}, {T}) -> TYPE", T, lambda a, n: [3 * n, 6]),
    (f"tensor.rank %t : {T}", "index", lambda a, n: [2]),
    (f"memref.rank %m : {M}", "index", lambda a, n: [2]),
    ("memref.alloc(%a) : TYPE", "memref<?x2xf32>", lambda a, n: [a, 2]),
    ("memref.get_global @table : TYPE", "memref<4xf32>", lambda a, n: [4]),
    (f"memref.cast %m : {M} to TYPE", "memref<?x?xf32>", lambda a, n: [n, 6]),
    ("memref.assume_alignment %m, 16 : TYPE", M, lambda a, n: [n, 6]),
    (f"memref.subview %m[0, 0] [1, %a] [1, 1] : {M} to TYPE", "memref<?xf32, strided<[1]>>", lambda a, n: [a]),
    (f"memref.collapse_shape %m [[0, 1]] : {M} into TYPE", "memref<?xf32>", lambda a, n: [6 * n]),
    (f"memref.transpose %m (i, j) -> (j, i) : {M} to TYPE", "memref<6x?xf32, strided<[1, 6]>>", lambda a, n: [6, n]),
    (
        f"memref.reinterpret_cast %m to offset: [0], sizes: [%a, 2], strides: [2, 1] : {M} to TYPE",
        "memref<?x2xf32>",
        lambda a, n: [a, 2],
    ),
    (f"bufferization.to_tensor %m restrict : {M} to TYPE", T, lambda a, n: [n, 6]),
    (f"bufferization.to_buffer %t : {T} to TYPE", M, lambda a, n: [n, 6]),
    (f"bufferization.clone %m : {M} to TYPE", M, lambda a, n: [n, 6]),
    ("bufferization.alloc_tensor(%a) : TYPE", T, lambda a, n: [a, 6]),
    ("bufferization.alloc_tensor() copy(%t) : TYPE", T, lambda a, n: [n, 6]),
    (f"bufferization.materialize_in_destination %other in %t : ({T}, {T}) -> TYPE", T, lambda a, n: [n, 6]),
    (f"linalg.fill ins(%f : f32) outs(%t : {T}) -> TYPE", T, lambda a, n: [n, 6]),
    (f"linalg.map {{ arith.addf }} ins(%other, %other : {T}, {T}) outs(%t : TYPE)", T, lambda a, n: [n, 6]),
    (f"linalg.softmax dimension(1) ins(%other : {T}) outs(%t : {T}) -> TYPE", T, lambda a, n: [n, 6]),
    (
        "linalg.unpack %tiles inner_dims_pos = [1] inner_tiles = [2] into %t : tensor<?x3x2xf32> -> TYPE",
        T,
        lambda a, n: [n, 6],
    ),
    ("vector.transfer_write %v, %t[%a, %a] : vector<2xf32>, TYPE", T, lambda a, n: [n, 6]),
]


@pytest.mark.parametrize(("op", "type", "sizes"), SIZES, ids=[case[0].split()[0].partition("(")[0] for case in SIZES])
def test_sizes(load, op, type, sizes):
    run = load(f"""
        memref.global @table : memref<4xf32>
        func.func @f(%a: index, %t: {T}, %m: {M}, %other: {T}, %tiles: tensor<?x3x2xf32>, %f: f32, %v: vector<2xf32>)
            -> {type} {{
          %r = {op.replace("TYPE", type)}
          return %r : {type}
        }}""")
    for a, n in product(range(-3, 4), range(5)):
        expected = sizes(a, n)
        assert run(a, (n,), (n,)) == (UNDEFINED if expected is None or min(expected) < 0 else expected)


def test_dim_with_a_variable_axis(load):
    run = load("""
        func.func @f(%axis: index, %t: tensor<?x5x?xf32>, %m: memref<2x?x4xf32>) -> (index, index) {
          %a = tensor.dim %t, %axis : tensor<?x5x?xf32>
          %b = memref.dim %m, %axis : memref<2x?x4xf32>
          return %a, %b : index, index
        }""")
    assert [run(axis, (7, 9), (3,)) for axis in range(3)] == [[7, 2], [5, 3], [9, 4]]


def test_sizes_of_an_unranked_tensor_are_only_not_negative(load):
    run = load("""
        func.func @f(%t: tensor<*xf32>, %axis: index) -> (index, index, tensor<?xf32>) {
          %size = tensor.dim %t, %axis : tensor<*xf32>
          %rank = tensor.rank %t : tensor<*xf32>
          %cast = tensor.cast %t : tensor<*xf32> to tensor<?xf32>
          return %size, %rank, %cast : index, index, tensor<?xf32>
        }""")
    size, rank, cast = run.operands()
    assert {(term.lo, term.hi) for term in (size.term, rank.term, *cast.sizes)} == {(0, e.INF)}


def test_only_a_literal_size_of_one_is_dropped(load):
    run = load("""
        func.func @f(%n: index, %t: tensor<4x4x4xf32>) -> tensor<?x?xf32> {
          %c1 = arith.constant 1 : index
          %r = tensor.extract_slice %t[0, 0, 0] [1, %n, %c1] [1, 1, 1] : tensor<4x4x4xf32> to tensor<?x?xf32>
          return %r : tensor<?x?xf32>
        }""")
    assert run(3) == [3, 1]


def test_an_operand_from_an_unknown_op_takes_the_type_written_at_its_use():
    run = running.load("""
        func.func @f(%a: index) -> tensor<?xf32> {
          %t = other.make %a : tensor<?x6xf32>
          %r = tensor.collapse_shape %t [[0, 1]] : tensor<?x6xf32> into tensor<?xf32>
          return %r : tensor<?xf32>
        }""")
    assert run(0, **{"dim(%t, 0)": 2}) == [12]


def elements(view):
    """The positions in its buffer of a view's elements, row by row."""
    indices = product(*[range(evaluate(size)) for size in view.sizes])
    return [evaluate(view.base + e.total(stride * i for stride, i in zip(view.strides, index))) for index in indices]


def test_slices_of_one_tensor_share_a_buffer(load):
    run = load("""
        func.func @f(%t: tensor<4x6xf32>, %u: tensor<4x6xf32>)
            -> (tensor<2x3xf32>, tensor<2xf32>, tensor<4x6xf32>, tensor<2xf32>) {
          %block = tensor.extract_slice %t[1, 0] [2, 3] [2, 2] : tensor<4x6xf32> to tensor<2x3xf32>
          %column = tensor.extract_slice %block[0, 1] [2, 1] [1, 1] : tensor<2x3xf32> to tensor<2xf32>
          %changed = tensor.insert_slice %column into %t[3, 4] [1, 2] [1, 1] : tensor<2xf32> into tensor<4x6xf32>
          %apart = tensor.extract_slice %u[0, 0] [1, 2] [1, 1] : tensor<4x6xf32> to tensor<2xf32>
          return %block, %column, %changed, %apart : tensor<2x3xf32>, tensor<2xf32>, tensor<4x6xf32>, tensor<2xf32>
        }""")
    block, column, changed, apart = run.operands()
    assert elements(block.view) == [6, 8, 10, 18, 20, 22]
    assert elements(column.view) == [8, 20]
    assert elements(changed.inserted) == [22, 23]
    assert block.view.buffer is column.view.buffer is changed.inserted.buffer is not apart.view.buffer


def test_views_of_a_memref_hold_the_right_elements(load):
    row, grid = "memref<6xf32, strided<[1], offset: 6>>", "memref<2x3xf32, strided<[3, 1], offset: 6>>"
    turned, recast = "memref<3x2xf32, strided<[1, 3], offset: 6>>", "memref<3xf32, strided<[5], offset: 1>>"
    run = load(f"""
        func.func @f(%m: memref<4x6xf32>) -> ({grid}, {turned}, {recast}) {{
          %row = memref.subview %m[1, 0] [1, 6] [1, 1] : memref<4x6xf32> to {row}
          %grid = memref.expand_shape %row [[0, 1]] output_shape [2, 3] : {row} into {grid}
          %turned = memref.transpose %grid (i, j) -> (j, i) : {grid} to {turned}
          %recast = memref.reinterpret_cast %row to offset: [1], sizes: [3], strides: [5] : {row} to {recast}
          return %grid, %turned, %recast : {grid}, {turned}, {recast}
        }}""")
    assert [elements(view) for view in run.operands()] == [[6, 7, 8, 9, 10, 11], [6, 9, 7, 10, 8, 11], [1, 6, 11]]


def test_strided_metadata(load):
    part = "memref<2x?xf32, strided<[?, 2], offset: ?>>"
    run = load(f"""
        func.func @f(%m: memref<4x?xf32>, %a: index) {{
          %part = memref.subview %m[1, %a] [2, %a] [1, 2] : memref<4x?xf32> to {part}
          %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
            : {part} -> memref<f32>, index, index, index, index, index
          "test.some_use"(%offset, %sizes#0, %sizes#1, %strides#0, %strides#1)
            : (index, index, index, index, index) -> ()
          return
        }}""")
    assert run((10,), 3) == [13, 2, 3, 10, 2]


def test_a_store_through_a_subview_is_seen_in_the_whole(load):
    column = "memref<2xi32, strided<[3], offset: 1>>"
    run = load(f"""
        func.func @f(%m: memref<2x3xi32>, %i: index, %x: i32) -> i32 {{
          %c1 = arith.constant 1 : index
          %column = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x3xi32> to {column}
          memref.store %x, %column[%i] : {column}
          %r = memref.load %m[%c1, %c1] : memref<2x3xi32>
          return %r : i32
        }}""")
    assert [run([*range(6)], i, 50) for i in (0, 1)] == [[4], [50]]


@pytest.mark.parametrize(
    "write",
    [
        "vector.store %v, %m[%c0] : memref<4xi32>, vector<4xi32>",
        "vector.transfer_write %v, %m[%c0] : vector<4xi32>, memref<4xi32>",
        "affine.vector_store %v, %m[0] : memref<4xi32>, vector<4xi32>",
        "memref.copy %other, %m : memref<4xi32> to memref<4xi32>",
        "%old = memref.atomic_rmw addi %x, %m[%c0] : (i32, memref<4xi32>) -> i32",
        "linalg.fill ins(%x : i32) outs(%m : memref<4xi32>)",
        "linalg.map { arith.divsi } ins(%other, %other : memref<4xi32>, memref<4xi32>) outs(%m : memref<4xi32>)",
        "bufferization.materialize_in_destination %t in writable %m : (tensor<4xi32>, memref<4xi32>) -> ()",
        "gpu.barrier",
    ],
    ids=lambda write: write.removeprefix("%old = ").split()[0],
)
def test_a_write_that_is_not_followed_forgets_the_contents(load, write):
    run = load(f"""
        func.func @f(%m: memref<4xi32>, %other: memref<4xi32>, %v: vector<4xi32>, %t: tensor<4xi32>, %x: i32) -> i32 {{
          %c0 = arith.constant 0 : index
          %c7 = arith.constant 7 : i32
          memref.store %c7, %m[%c0] : memref<4xi32>
          {write}
          %r = memref.load %m[%c0] : memref<4xi32>
          return %r : i32
        }}""")
    assert run([1, 2, 3, 4]) == [0]  # what a run reads where no input is given


def test_scalable_dimensions_are_multiples_of_vscale(load):
    run = load("""
        func.func @f() -> (index, vector<2x[4]xf32>) {
          %scale = vector.vscale
          %v = "other.make"() : () -> vector<2x[4]xf32>
          return %scale, %v : index, vector<2x[4]xf32>
        }""")
    assert run(vscale=3) == [3, 2, 12]
    assert run.operands()[0].term.lo == 1


def test_linalg_index_stays_below_its_dimension(load):
    run = load("""
        #trait = {indexing_maps = [affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}
        func.func @f(%t: tensor<?x3xindex>) {
          %r = linalg.generic #trait outs(%t : tensor<?x3xindex>) {
          ^bb0(%old: index):
            %i = linalg.index 0 : index
            %j = linalg.index 1 : index
            %again = linalg.index 1 : index
            "test.some_use"(%j) : (index) -> ()
            linalg.yield %i : index
          } -> tensor<?x3xindex>
          return
        }""")
    i, j, again = (run.lowering.quantity(op.results[0]) for op in run.function.op.walk() if op.name == "linalg.index")
    assert (i.lo, i.hi, j.lo) == (0, 2, 0)
    assert again is j
    once = {name: 1 for name in run.program.inputs.tables if name.startswith(("turns@", "enters@"))}
    name = e.leaves(j)[0].data.name
    assert [run((5,), **once, **{name: at}) for at in (4, 5)] == [[4], UNDEFINED]
