from itertools import product

from dialects.running import UNDEFINED

SMALL = range(-3, 8)


def test_for_with_several_bounds_and_a_carried_value(load):
    run = load("""
        #lower = affine_map<(d0)[s0] -> (d0 + 1, s0 floordiv 2)>
        func.func @f(%to: index, %step: index) -> index {
          %r = affine.for %i = max #lower(%to)[%step] to min affine_map<()[s0] -> (s0 * 2, 9)>()[%step] step 2
              iter_args(%sum = %to) -> (index) {
            "test.some_use"(%i) : (index) -> ()
            %next = arith.addi %sum, %i : index
            affine.yield %next : index
          }
          return %r : index
        }""")
    for a, b in product(SMALL, SMALL):
        visited = range(max(a + 1, b // 2), min(2 * b, 9), 2)
        assert run(a, b) == [*visited, a + sum(visited)]


def test_for_with_short_bounds(load):
    run = load("""
        func.func @f(%n: index) {
          affine.for %i = -2 to %n {
            affine.for %j = affine_map<(d0) -> (d0)>(%i) to 3 {
              "test.some_use"(%i, %j) : (index, index) -> ()
            }
          }
          return
        }""")
    for n in SMALL:
        assert run(n) == [x for i in range(-2, n) for j in range(i, 3) for x in (i, j)]


def test_parallel(load):
    run = load("""
        func.func @f(%a: index, %b: index) {
          affine.parallel (%i, %j) = (max(%a, 0), 1) to (min(symbol(%b), 5), %a + 2) step (2, 3) {
            "test.some_use"(%i, %j) : (index, index) -> ()
          }
          affine.parallel (%i, %j) = (0, 0) to (2, %b) {
            "test.some_use"(%j) : (index) -> ()
          }
          return
        }""")
    for a, b in product(SMALL, SMALL):
        first = [x for point in product(range(max(a, 0), min(b, 5), 2), range(1, a + 2, 3)) for x in point]
        assert run(a, b) == first + [*range(b)] * 2


def test_if(load):
    run = load("""
        #even_and_above = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)>
        func.func @f(%a: index, %b: index) -> index {
          affine.if affine_set<(d0) : (d0 <= 2)>(%b) {
            "test.some_use"(%b) : (index) -> ()
          }
          %r = affine.if #even_and_above(%a)[%b] -> index {
            affine.yield %a : index
          } else {
            affine.yield %b : index
          }
          return %r : index
        }""")
    for a, b in product(SMALL, SMALL):
        assert run(a, b) == [b] * (b <= 2) + [a if a >= b and a % 2 == 0 else b]


def test_a_divisor_is_trusted_to_be_positive(load):
    run = load("""
        #remainder = affine_map<(d0)[s0] -> (d0 mod s0)>
        func.func @f(%a: index, %b: index) -> index {
          %r = affine.apply #remainder(%a)[%b]
          return %r : index
        }""")
    assert [run(-7, b) for b in (-1, 0, 1, 3)] == [UNDEFINED, UNDEFINED, [0], [2]]


def test_load_and_store(load):
    run = load("""
        func.func @f(%m: memref<2x3xi32>, %n: index, %x: i32) {
          affine.store %x, %m[1, symbol(%n) - 1] : memref<2x3xi32>
          affine.for %i = 0 to 6 {
            %v = affine.load %m[%i floordiv 3, (%i + %i) mod 3] : memref<2x3xi32>
            "test.some_use"(%v) : (i32) -> ()
          }
          return
        }""")
    assert run([10, 11, 12, 13, 14, 15], 2, -1) == [10, 12, 11, 13, 15, -1]


def test_delinearize_trusts_its_outer_bound_and_a_positive_basis(load):
    run = load("""
        func.func @f(%x: index, %b: index) -> (index, index, index) {
          %r:3 = affine.delinearize_index %x into (2, %b, 3) : index, index, index
          return %r#0, %r#1, %r#2 : index, index, index
        }""")
    for x, b in product(range(-5, 20), range(-1, 4)):
        assert run(x, b) == ([x // (3 * b), x // 3 % b, x % 3] if b > 0 and x < 6 * b else UNDEFINED)


def test_linearize_bounds_its_indices_only_if_disjoint(load):
    text = """
        func.func @f(%i: index, %disjoint: index) -> index {
          %r = affine.linearize_index FLAG [%i, %disjoint] by (2, 3) : index
          return %r : index
        }"""
    plain, disjoint = load(text.replace("FLAG", "")), load(text.replace("FLAG", "disjoint"))
    for i, j in product(SMALL, SMALL):
        assert plain(i, j) == [3 * i + j]
        assert disjoint(i, j) == ([3 * i + j] if i < 2 and 0 <= j < 3 else UNDEFINED)
