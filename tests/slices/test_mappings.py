"""Domains and mappings, against Python's own loops and isl."""

import random
from pathlib import Path

import islpy
import pytest

import bounds
from bounds import Domain, InputError, Mapping

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SIZES = range(7)


def random_nest(rng):
    lower, step, inner, triangular = rng.randrange(3), rng.randint(1, 3), rng.randint(1, 2), rng.random() < 0.5
    domain = Domain({"i": (lower, "n", step), "j": (0, "i" if triangular else 3, inner)}, assume="0 <= n <= 6")
    return domain, {
        n: [(i, j) for i in range(lower, n, step) for j in range(0, i if triangular else 3, inner)] for n in SIZES
    }


def isl_points(points, n):
    if points.dim(islpy.dim_type.param):
        points = points.fix_val(islpy.dim_type.param, 0, n)
    found, kind = [], islpy.dim_type.set
    points.foreach_point(
        lambda at: found.append(tuple(at.get_coordinate_val(kind, k).to_python() for k in range(points.dim(kind))))
    )
    return sorted(found)


@pytest.mark.parametrize("seed", range(12))
def test_domains(seed):
    domain, points = random_nest(random.Random(seed))
    count, tiled = domain.count(), domain.tile("i", 2)
    assert (count.max, count.exact) == (max(map(len, points.values())), True)
    for n in SIZES:
        assert domain.points(n=n) == isl_points(domain.isl(), n) == points[n]
        assert count.formula(n=n) == len(points[n])
        assert [(outer + inner, j) for outer, inner, j in tiled.points(n=n)] == points[n]
        assert tiled.untile("i").points(n=n) == points[n]


@pytest.mark.parametrize("seed", range(30))
def test_mappings(seed):
    rng = random.Random(seed)
    domain, points = random_nest(rng)
    a, b, extent = rng.choice((0, 1, 3, 8)), rng.choice((0, 1, 1, -1)), rng.choice(("0", "n - 3", "n"))
    mapping = Mapping(domain, f"{a} * i + {b} * j", target=[extent])
    images = {n: {(a * i + b * j,) for i, j in points[n]} for n in SIZES}
    assert mapping.depends_on == tuple(name for name, factor in (("i", a), ("j", b)) if factor)
    clashes = {n for n in SIZES if len(images[n]) < len(points[n])}
    gaps = {n for n in SIZES if {(at,) for at in range({"0": 0, "n - 3": n - 3, "n": n}[extent])} - images[n]}
    for verdict, failures in ((mapping.injective(), clashes), (mapping.covers(), gaps)):
        assert verdict.witness["n"] in failures if failures else verdict.proved
    count = mapping.count()
    assert (count.max, count.exact) == (max(map(len, images.values())), True)
    doubled = Mapping(Domain({"x": 9}), "2 * x").compose(mapping)
    for n in SIZES:
        assert mapping.image(n=n) == mapping.tile("j", 2).image(n=n) == sorted(images[n])
        assert isl_points(mapping.isl().range(), n) == sorted(images[n])
        assert doubled.image(n=n) == sorted((2 * x,) for (x,) in images[n] if 0 <= x < 9)
    if clashes:
        with pytest.raises(InputError, match="not injective"):
            mapping.inverse()
    else:
        inverse = mapping.inverse()
        for n in SIZES:
            assert inverse.domain.points(n=n) == sorted(images[n])
            assert all(tuple(f(d0=a * i + b * j, n=n) for f in inverse.results) == (i, j) for i, j in points[n])


def test_formulas_stay_plain():
    rows = Mapping(Domain({"i": "n", "j": 4}), "4 * i + j")
    assert str(rows.inverse()) == "[d0 // 4, mod(d0, 4)] for d0 in range(4 * n)"
    assert str(rows.inverse().compose(rows)) == "[i, j] for i in range(n) for j in range(4)"
    assert str(rows.tile("i", 8).untile("i")) == str(rows)


def test_a_large_target_is_refuted_without_listing_it():
    rows = Mapping(Domain({"i": 10**6, "j": 10**6}), "1000001 * i + j")
    assert rows.injective().proved and rows.covers([10**12]).refuted and rows.count().max == 10**12


def test_a_table():
    def pages(*facts):
        return Mapping(Domain({"p": 4}, tables={"t": 4}, assume=["0 <= t[i] <= 3", *facts]), "t[p]", target=[4])

    assert pages().injective().refuted and pages().covers().refuted
    assert pages("distinct(t)").injective().proved and pages("distinct(t)").covers().proved
    assert pages().image(t=[3, 1, 1, 0]) == [(0,), (1,), (3,)]
    with pytest.raises(ValueError, match="quasi-affine"):
        pages().isl()


LOOPS = """
func.func @f(%m: memref<?x8xf32>, %n: index, %t: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c4 {
    %size = affine.min affine_map<(i, n) -> (4, n - i)>(%i, %n)
    scf.for %j = %c0 to %size step %c1 {
      %row = arith.addi %i, %j : index
      %a = memref.subview %m[%row, 0] [1, 8] [1, 1] : memref<?x8xf32> to memref<8xf32, strided<[1], offset: ?>>
    }
  }
  %end = scf.for %k = %c0 to %c4 step %c1 iter_args(%at = %c1) -> (index) {
    %b = memref.subview %m[%at, 0] [1, 8] [1, 1] : memref<?x8xf32> to memref<8xf32, strided<[1], offset: ?>>
    %next = arith.muli %at, %at : index
    %moved = arith.addi %next, %n : index
    scf.yield %moved : index
  }
  return
}"""


def test_a_kernels_loops():
    kernel = bounds.loads(LOOPS)
    domain, access = kernel.domain(10), kernel.access("%a")
    assert str(domain) == "for %i in range(0, %n, 4) for %j in range(min(%n - %i, 4))"
    assert domain.points({"%n": 5}) == [(0, 0), (0, 1), (0, 2), (0, 3), (4, 0)]
    assert str(access.untile("%i")) == "[%i, e0] for %i in range(%n) for e0 in range(8)"
    assert access.image({"%n": 6}) == kernel.slice("%a").elements({"%n": 6})
    assert access.injective().proved and access.covers(["%n", 8]).proved and access.covers().refuted
    assert kernel.assume("dim(%m, 0) == %n").access("%a").covers().proved


def test_carried_state_is_unknown():
    kernel = bounds.loads(LOOPS)
    access = kernel.access("%b")
    assert access.results is None and access.injective().unknown and access.covers().unknown
    assert (access.count().max, access.count().exact) == (32, False)
    assert [elements[0][0] for _, elements in kernel.slice("%b").trace({"%n": 1})] == [1, 2, 5, 26]
    with pytest.raises(InputError, match="loops carry"):
        access.image({"%n": 1})


@pytest.mark.parametrize("dump", ["mosaic", "llo"])
def test_a_dma(dump):
    kernel = bounds.load(EXAMPLES / f"paged_copy.{dump}.mlir").assume("0 <= arg1[i] <= 128", "0 <= arg2[i][j] < 32")
    site = next(site for site in kernel.dma().sites if site.kind == "explicit")
    data = {"arg1": [65, 0, 0, 1], "arg2": [[5] * 8, [0] * 8, [0] * 8, [7] * 8]}
    assert kernel.domain(site.line).points(data) == [(0, 0), (0, 1), (3, 0)]
    assert kernel.domain(site.line).count().max == site.count.max
    assert kernel.access(f"{site.line}:source").image(data) == kernel.slice(f"{site.line}:source").elements(data)
    assert kernel.access(f"{site.line}:target").depends_on == ("e0",)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Domain(["i"]),
        lambda: Domain({"i": (0, 4, 0)}),
        lambda: Domain({"i": "j", "j": 4}),
        lambda: Domain({"i": ()}),
        lambda: Domain({"i": 4}, tables={"t": 0}),
        lambda: Domain({"i": 4}).tile("j", 2),
        lambda: Domain({"i": 4}).tile("i", 0),
        lambda: Domain({"i": 4, "j": 4}).untile("i"),
        lambda: Domain({"i": "n"}, assume="n < 3").points(n=3),
        lambda: Domain({"i": 10**12}).points(),
        lambda: Mapping(Domain({"i": 4}), "i").covers(),
        lambda: Mapping(Domain({"i": 4}), "i", target=[4, 4]),
        lambda: Mapping(Domain({"i": 4}), "i").compose(Mapping(Domain({"i": 4}), ["i", "i"])),
    ],
)
def test_bad_input(build):
    with pytest.raises(InputError):
        build()
