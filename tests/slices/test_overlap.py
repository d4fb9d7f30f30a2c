"""Overlap, containment and equivalence, against enumeration."""

import itertools
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import bounds
from bounds import InputError, Slice
from bounds import expr as e
from bounds.analysis.slices import concrete as runs
from bounds.analysis.slices.strided import Comparison, member, size
from bounds.expr.codegen import evaluate
from bounds.model.strided import Axis

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def verdict(meets):
    return "sometimes" if len(meets) == 2 else "always" if True in meets else "never"


def elements(view, **values):
    def value(linear):
        return linear[1] + sum(factor * values[name] for name, factor in linear[0].items())

    dimensions = [[value(part) for part in dimension] for dimension in view]
    return set(itertools.product(*([at + k * step for k in range(count)] for at, count, step in dimensions)))


def text(linear, prefix=""):
    return " + ".join([*(f"{prefix}{name} * {factor}" for name, factor in linear[0].items()), str(linear[1])])


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ((0, 4, 2), (1, 4, 2), "never"),
        ((0, 2, 4), (5, 1, 1), "never"),
        ((3, 0, 1), (0, 9, 1), "never"),
        ((10, 3, -1), (8, 1, 1), "always"),
        ((10, 3, -1), (7, 1, 1), "never"),
        ((4, 9, 0), (4, 1, 1), "always"),
        ((0, 10**12, 6), (4, 10**12, 10), "always"),
    ],
)
def test_slices_are_sets_of_elements(first, second, status):
    assert Slice(*first).overlap(Slice(*second)).status == status


@pytest.mark.parametrize("seed", range(40))
def test_symbolic_slices(seed):
    rng = random.Random(seed)

    def dimension():
        stride = ({"n": 1}, -2) if rng.random() < 0.15 else ({}, rng.choice((1, 1, 2, 3, 4, -1, -2, 0)))
        return ({"n": rng.choice((0, 1, 2, -1))}, rng.randrange(7)), ({"n": rng.randrange(2)}, rng.randrange(5)), stride

    rank = rng.choice((1, 1, 2))
    views = [[dimension() for _ in range(rank)] for _ in "ab"]
    a, b = (Slice(*[[text(part) for part in row] for row in zip(*view)], assume="-1 <= n <= 6") for view in views)
    sets = {n: [elements(view, n=n) for view in views] for n in range(-1, 7)}
    counts = {n: len(x & y) for n, (x, y) in sets.items()}
    found = a.overlap(b)
    assert found.status == verdict({count > 0 for count in counts.values()})
    assert (found.shared.min, found.shared.max) == (min(counts.values()), max(counts.values()))
    assert found.shared.exact
    for n, count in counts.items():
        assert (found.shared.formula(n=n), found.when(n=n)) == (count, count > 0)
        assert set(a.elements(n=n)) == sets[n][0]
    if found.status != "never":
        assert found.element in set.intersection(*sets[found.witness["n"]])
    if found.status != "always":
        assert counts[found.disjoint_witness["n"]] == 0
    for claim, holds in ((a.contains(b), set.__ge__), (a.equivalent(b), set.__eq__)):
        assert claim.status == ("proved" if all(holds(*pair) for pair in sets.values()) else "refuted")
        assert claim.proved or not holds(*sets[claim.witness["n"]])


@pytest.mark.parametrize("seed", range(150))
def test_footprints_with_several_steps(seed):
    rng = random.Random(seed)

    def footprint():
        steps = [(rng.randrange(5), rng.choice((1, 1, 2, 3, 8, 8, 16, 32, -8, 0))) for _ in range(rng.randint(1, 3))]
        base = rng.choice((0, 1, 2, 8, 9, 17))
        picks = itertools.product(*[range(count) for count, _ in steps])
        points = {base + sum(k * stride for k, (_, stride) in zip(pick, steps)) for pick in picks}
        axis = Axis.of(e.const(base), [(e.const(count), e.const(stride)) for count, stride in steps])
        return points, axis, runs.StridedSet.of([base, *itertools.chain(*steps)])

    def holds(claim):
        return claim is e.TRUE

    (x, first, plain_first), (y, second, plain_second) = footprint(), footprint()
    assert runs.shared(plain_first, plain_second) == (len(x & y), min(x & y, default=None))
    assert plain_first.size() == len(x)
    comparison = Comparison([first], [second], holds)
    assert comparison.count is None or evaluate(comparison.count) == len(x & y)
    assert evaluate(comparison.most()) >= len(x & y)
    assert x & y or evaluate(comparison.may_miss())
    if size(first, holds) is not None:
        assert evaluate(size(first, holds)) == len(x)
        assert {at for at in range(-120, 320) if evaluate(member(first, e.const(at), holds))} == x


def in_loop(views):
    lines = []
    for name, view in zip("ab", views):
        for role, linear in zip(("at", "count", "step"), view[0]):
            lines.append(f"%{name}_{role} = affine.apply affine_map<(i, n) -> ({text(linear)})>(%i, %n)")
        lines.append(
            f"%{name} = memref.subview %m[%{name}_at] [%{name}_count] [%{name}_step]"
            " : memref<?xf32> to memref<?xf32, strided<[?], offset: ?>>"
        )
    return function("scf.for %i = %c1 to %n step %c2 {", *lines, "}")


def function(*lines, arguments="%m: memref<?xf32>, %n: index"):
    constants = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 4)]
    return bounds.loads("\n".join([f"func.func @f({arguments}) {{", *constants, *lines, "return", "}"]))


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_slices_in_a_loop(seed, across):
    rng = random.Random(seed)

    def view():
        offset = {"i": rng.choice((0, 1, 2, 4)), "n": rng.randrange(2)}, rng.randrange(5)
        return [(offset, ({"i": rng.choice((0, 0, 1))}, rng.randrange(5)), ({}, rng.choice((1, 1, 2, 3, -1))))]

    views = view(), view()
    found = in_loop(views).assume("0 <= %n <= 8").overlap("%a", "%b", across=across)

    def common(n, i, j):
        return elements(views[0], n=n, i=i) & elements(views[1], n=n, i=j)

    trips = {n: itertools.product(range(1, n, 2), repeat=2) for n in range(9)}
    counts = {n: [len(common(n, i, j)) for i, j in pairs if (i != j) == across] for n, pairs in trips.items()}
    every = [count for each in counts.values() for count in each]
    assert found.status == verdict({count > 0 for count in every})
    assert (found.shared.min, found.shared.max, found.shared.exact) == (min(every), max(every), True)
    for n, each in counts.items():
        assert found.when({"%n": n}) == any(each)
        low, high = (found.shared.formula or f for f in (found.shared.lower_formula, found.shared.upper_formula))
        assert all((not low or low({"%n": n}) <= count) and (not high or count <= high({"%n": n})) for count in each)
    if found.witness is not None:
        i, j = (dict(iteration)["%i"] for iteration in found.iterations)
        assert (i != j) == across and found.element in common(found.witness.get("%n", 0), i, j)


def subview(name, at, count, of="%m"):
    return f"{name} = memref.subview {of}[{at}] [{count}] [1] : memref<?xf32> to memref<?xf32, strided<[1], offset: ?>>"


def test_slices_in_different_scopes_share_the_trips_of_common_loops():
    kernel = function(
        "scf.for %i = %c0 to %n step %c4 {",
        subview("%tile", "%i", "%c4"),
        "scf.for %j = %c0 to %c4 step %c1 {",
        "%at = arith.addi %i, %j : index",
        subview("%one", "%at", "%c1"),
        "}",
        "}",
    )
    assert kernel.overlap("%tile", "%one").status == "always"
    assert kernel.slice("%tile").contains(kernel.slice("%one")).proved
    assert kernel.slice("%one").contains(kernel.slice("%tile")).refuted
    assert kernel.overlap("%tile", "%one", across="%i").never
    assert kernel.overlap("%tile", "%one", across=True).status == "sometimes"
    assert kernel.overlap("%one", "%one", across=True).never
    with pytest.raises(InputError, match="choose from %i"):
        kernel.overlap("%tile", "%one", across="%j")


@pytest.mark.parametrize(("count", "status"), [("%c2", "never"), ("%c4", "sometimes")])
def test_a_carried_offset(count, status):
    kernel = function(
        "%end = scf.for %i = %c0 to %n step %c1 iter_args(%at = %c0) -> (index) {",
        subview("%a", "%at", count),
        "%length = memref.load %t[%i] : memref<4xindex>",
        "%next = arith.addi %at, %length : index",
        "scf.yield %next : index",
        "}",
        arguments="%m: memref<?xf32>, %n: index, %t: memref<4xindex>",
    ).assume("%n <= 4", "2 <= arg2[i] <= 9")
    assert kernel.overlap("%a", "%a", across=True).status == status


def test_a_slice_in_the_test_of_a_while_loop():
    kernel = function(
        "%end = scf.while (%at = %c0) : (index) -> index {",
        subview("%a", "%at", "%c2"),
        "%more = arith.cmpi slt, %at, %n : index",
        "scf.condition(%more) %at : index",
        "} do {",
        "^bb0(%now: index):",
        subview("%b", "%now", "%c1"),
        "%next = arith.addi %now, %c2 : index",
        "scf.yield %next : index",
        "}",
    ).assume("%n <= 9")
    assert kernel.overlap("%a", "%b").status == "always"
    assert kernel.overlap("%a", "%b", across=True).never
    assert kernel.overlap("%b", "%b", across=True).never


def test_buffers():
    kernel = function(
        subview("%a", "%c0", "%c4"),
        subview("%b", "%c0", "%c4", of="%other"),
        "%either = arith.select %p, %m, %other : memref<?xf32>",
        subview("%c", "%c0", "%c4", of="%either"),
        subview("%d", "%c4", "%c4", of="%either"),
        subview("%none", "%c0", "%c0"),
        arguments="%m: memref<?xf32>, %other: memref<?xf32>, %p: i1",
    )
    assert kernel.overlap("%a", "%b").never
    assert kernel.slice("%a").equivalent(kernel.slice("%b")).refuted
    assert kernel.overlap("%a", "%c").status == kernel.overlap("%a", "%d").status == "unknown"
    assert kernel.overlap("%c", "%d").never and kernel.overlap("%c", "%none").never


def test_tensors():
    kernel = function(
        "%a = tensor.extract_slice %t[0, %n] [4, 2] [2, 1] : tensor<?x?xf32> to tensor<4x2xf32>",
        "%b = tensor.insert_slice %a into %t[1, 0] [4, 2] [2, 1] : tensor<4x2xf32> into tensor<?x?xf32>",
        "%c = tensor.insert_slice %a into %t[2, 3] [4, 2] [2, 1] : tensor<4x2xf32> into tensor<?x?xf32>",
        arguments="%t: tensor<?x?xf32>, %n: index",
    )
    assert kernel.overlap("%a", "%b").never and kernel.overlap("%a", "7:target").never
    found = kernel.overlap("%a", "%c")
    assert (found.status, found.shared.max, str(found.when)) == ("sometimes", 6, "2 <= %n <= 4")
    assert kernel.overlap("%t", "%a").status == "sometimes"


def test_a_reshaped_view_is_compared_by_position():
    kernel = function(
        "%flat = memref.collapse_shape %m [[0, 1]] : memref<8x8xf32> into memref<64xf32>",
        "%a = memref.subview %flat[%n] [3] [1] : memref<64xf32> to memref<3xf32, strided<[1], offset: ?>>",
        "%b = memref.subview %m[2, 4] [3, 2] [1, 1] : memref<8x8xf32> to memref<3x2xf32, strided<[8, 1], offset: 20>>",
        arguments="%m: memref<8x8xf32>, %n: index",
    ).assume("0 <= %n <= 61")
    found, block = kernel.overlap("%a", "%b"), {8 * row + column for row in (2, 3, 4) for column in (4, 5)}
    assert (found.status, found.shared.max) == ("sometimes", 2)
    assert [found.when({"%n": n}) for n in range(62)] == [bool(block & {n, n + 1, n + 2}) for n in range(62)]
    assert 8 * found.element[0] + found.element[1] in block


@pytest.mark.parametrize(("dump", "page"), [("mosaic", 64 * 128), ("llo", 64 * 128 * 4)])
def test_the_ends_of_a_dma(dump, page):
    kernel = bounds.load(EXAMPLES / f"paged_copy.{dump}.mlir").assume("0 <= arg1[i] <= 512", "0 <= arg2[i][j] < 32")
    line = next(site.line for site in kernel.dma().sites if site.kind == "explicit")
    source, target = f"{line}:source", f"{line}:target"
    found = kernel.overlap(source, source, across=True)
    assert (found.status, found.shared.max) == ("sometimes", page)
    assert kernel.overlap(target, target, across=True).status == "always"
    assert kernel.overlap(source, target).never
    assert kernel.assume("distinct(arg2)").overlap(source, source, across=True).never
    assert kernel.overlap("arg4:window", "arg4:window", across=True).never


def test_the_windows_of_aliased_arguments_are_in_one_array():
    block = "memref<8x128xf32, #tpu.memory_space<vmem>>"
    window = "{transform_indices = @index, window_bounds = array<i64: 8, 128>}"
    kernel = bounds.loads(f"""module {{
      func.func @k(%i: i32, %x: {block}, %y: {block}) attributes {{iteration_bounds = array<i64: 4>,
          dimension_semantics = [#tpu.dimension_semantics<parallel>], window_params = [{window}, {window}]}} {{
        return
      }}
      func.func @index(%i: i32) -> (i32, i32) {{
        %c0 = arith.constant 0 : i32
        return %i, %c0 : i32, i32
      }}
    }}""")
    assert kernel.overlap("arg1:window", "arg2:window").never
    for aliased in (each._with(aliases=(("arg1", "arg2"),)) for each in (kernel, kernel.on(cores=2))):
        assert aliased.overlap("arg1:window", "arg2:window").status == "always"
        assert aliased.overlap("arg1:window", "arg2:window", across="grid").never


@pytest.mark.parametrize(
    ("operands", "status", "answer"),
    [(["47:target", "47:target", "--across"], 1, "always"), (["47:source", "47:target"], 0, "never")],
)
def test_the_command(operands, status, answer):
    words = [sys.executable, "-m", "bounds", "overlap", EXAMPLES / "paged_copy.mosaic.mlir", *operands, "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    found = json.loads(done.stdout)
    assert (done.returncode, found["overlap"]) == (status, answer)
    assert {"shared", "when", "witness", "disjoint_witness", "notes"} <= set(found)


@pytest.mark.parametrize("name", ["%n", "%missing", "3:source", "99:target", "x:y", "", "arg0:window", "3:window"])
def test_a_bad_name(name):
    with pytest.raises(InputError):
        function().slice(name)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Slice([0, 0], [1]),
        lambda: Slice(0.5, 1),
        lambda: Slice("n +", 1),
        lambda: Slice("t[0]", 1),
        lambda: Slice(0, 1).overlap(Slice([0, 0], [1, 1])),
        lambda: Slice("n", 1, assume="n > 0").overlap(Slice(0, 1, assume="n < 0")),
        lambda: Slice("n", 1).elements(),
        lambda: Slice(0, 10**9).elements(),
    ],
)
def test_a_bad_slice(build):
    with pytest.raises(InputError):
        build()
