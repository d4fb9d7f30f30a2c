"""The `scf` and `cf` dialects."""

from itertools import product

from dialects import running
from dialects.running import signed

from bounds import expr as e

SMALL = range(-2, 6)


def test_forall(load):
    run = load("""
        func.func @f(%a: index, %b: index) {
          scf.forall (%i, %j) = (%a, -1) to (4, %b) step (1, 2) {
            "test.some_use"(%i, %j) : (index, index) -> ()
          }
          return
        }""")
    for a, b in product(SMALL, SMALL):
        assert run(a, b) == [x for point in product(range(a, 4), range(-1, b, 2)) for x in point]


def test_forall_keeps_the_shapes_of_shared_outputs(load):
    run = load("""
        func.func @f(%in: index, %t: tensor<?xf32>, %part: tensor<1xf32>) -> tensor<?xf32> {
          %r = scf.forall (%i) in (%in) shared_outs(%out = %t) -> (tensor<?xf32>) {
            "test.some_use"(%i, %out) : (index, tensor<?xf32>) -> ()
            scf.forall.in_parallel {
              tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
            }
          }
          return %r : tensor<?xf32>
        }""")
    assert run(2, (7,)) == [0, 7, 1, 7, 7]


REDUCTION = """
    func.func @f(%lower: index, %upper: index, %first: i8) -> i8 {
      %c2 = arith.constant 2 : index
      %r = scf.parallel (%i, %j) = (%lower, %lower) to (%upper, %upper) step (%c2, %c2) init (%first) -> i8 {
        %product = arith.muli %i, %j : index
        %x = arith.index_cast %product : index to i8
        scf.reduce(%x : i8) {
        ^bb0(%p: i8, %q: i8):
          %combined = arith.OP %q, %p : i8
          scf.reduce.return %combined : i8
        }
      }
      return %r : i8
    }"""


def test_parallel_follows_a_commutative_reduction(load):
    total, largest = load(REDUCTION.replace("OP", "addi")), load(REDUCTION.replace("OP", "maxsi"))
    for lower, upper in product(SMALL, SMALL):
        values = [i * j for i, j in product(range(lower, upper, 2), repeat=2)]
        assert total(lower, upper, 120) == [signed(120 + sum(values), 8)]
        assert largest(lower, upper, 1) == [max([1, *values])]


def test_a_reduction_that_depends_on_the_order_gives_any_value(load):
    run = load(REDUCTION.replace("OP", "subi"))
    (source,) = e.leaves(run.operands()[0].term)
    assert [run(0, 4, 1, **{source.data.name: n}) for n in (-128, 127)] == [[-128], [127]]


def test_index_switch(load):
    run = load("""
        func.func @f(%case: index) -> index {
          %r = scf.index_switch %case -> index
          case 2 {
            %c = arith.constant 20 : index
            scf.yield %c : index
          }
          case -1 {
            "test.some_use"(%case) : (index) -> ()
            %c = arith.constant 30 : index
            scf.yield %c : index
          }
          default {
            scf.yield %case : index
          }
          return %r : index
        }""")
    assert [run(n) for n in SMALL] == [{2: [20], -1: [-1, 30]}.get(n, [n]) for n in SMALL]


def test_assert(load):
    run = load("""
        func.func @f(%holds: i1) {
          cf.assert %holds, "too \\"long\\""
          return
        }""")
    assert (run(1), run.faults) == ([], [])
    assert (run(0), run.faults) == ([], ['a run-time assertion fails: too "long"'])


def test_switch_with_so_many_cases_that_they_are_printed_as_bytes(load):
    cases = "".join(f", {n - 60}: ^end(%c{n % 3} : index)" for n in range(120))
    run = load(f"""
        func.func @f(%flag: i8) -> index {{
          {" ".join(f"%c{n} = arith.constant {n} : index" for n in range(4))}
          cf.switch %flag : i8, [default: ^end(%c3 : index){cases}]
        ^end(%r: index):
          return %r : index
        }}""")
    assert [run(n) for n in range(-70, 70)] == [[n % 3 if -60 <= n < 60 else 3] for n in range(-70, 70)]


def test_parallel_may_compare_as_unsigned():
    run = running.load("""
        func.func @f(%lower: index, %upper: index, %step: index) {
          scf.parallel unsigned (%i) = (%lower) to (%upper) step (%step) {
            "test.some_use"(%i) : (index) -> ()
          }
          return
        }""")
    assert run(0, -(1 << 62), 1 << 62) == [signed(n, 64) for n in range(0, 3 << 62, 1 << 62)]


def test_a_step_is_positive_even_if_there_is_no_trip(load):
    run = load("""
        func.func @f(%n: index) {
          %c0 = arith.constant 0 : index
          scf.for %i = %c0 to %n step %n {
            "test.some_use"(%i) : (index) -> ()
          }
          return
        }""")
    assert [run(n) for n in (0, 1, 9)] == [running.UNDEFINED, [0], [0]]


def test_a_carried_tensor_changes_size_and_never_has_a_negative_one(load):
    run = load("""
        func.func @f(%n: index, %t: tensor<?xf32>) -> tensor<?xf32> {
          %r = affine.for %i = 0 to %n iter_args(%part = %t) -> (tensor<?xf32>) {
            %longer = tensor.concat dim(0) %part, %t : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
            affine.yield %longer : tensor<?xf32>
          }
          return %r : tensor<?xf32>
        }""")
    assert [run(n, (3,)) for n in SMALL] == [[3 + 3 * max(n, 0)] for n in SMALL]
    assert run.operands()[0].sizes[0].lo == 0
