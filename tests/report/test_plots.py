import pickle
import random
import sys
from itertools import product

import pytest
from report.samples import PAGED, RACY, copies, hostile_dump

import bounds
from bounds import InputError, Slice
from bounds.analysis.slices.concrete import StridedSet
from bounds.analysis.slices.overlap import Example
from bounds.report.charts import ticks
from bounds.report.footprints import footprints

TRIANGLE = """func.func @f(%n: index, %m: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %i to %m step %c1 {
    }
  }
  return
}"""


@pytest.fixture
def ax():
    figure = pytest.importorskip("matplotlib.figure", reason="plots need the notebook extra").Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # which fails on text that matplotlib cannot lay out


@pytest.fixture
def paged():
    return bounds.load(PAGED).name(arg1="lengths").assume("0 <= lengths[i] <= 512")


def points(line):
    return [(int(x), int(y)) for x, y in line.get_xydata()]


def paged_bytes(*lengths):
    return 16384 + sum(32768 * -(-length // 64) for length in lengths)


def test_bytes_against_a_table(paged, ax):
    traffic = pickle.loads(pickle.dumps(paged.dma()))
    curve, ceiling, worst = traffic.plot("lengths", ax=ax).lines
    assert all(y == paged_bytes(x, x, x, x) for x, y in points(curve))
    assert {x for x, _ in points(curve)} >= {at + side for at in range(0, 512, 64) for side in (0, 1)}  # every step
    assert ceiling.get_ydata()[0] == points(worst)[0][1] == traffic.total.max and points(worst)[0] in points(curve)


def test_bytes_against_a_cell_over_given_values(paged, ax):
    curve = paged.dma().plot("lengths[2]", over=[600, 65, 64, -1], ax=ax).lines[0]
    assert points(curve) == [(x, paged_bytes(512, 512, 512, x)) for x in (64, 65)]


def test_only_inputs_that_meet_the_assumptions_are_drawn(paged, ax):
    traffic = paged.assume("sum(lengths[i] for i in range(4)) <= 1000").dma()
    assert points(traffic.plot("lengths", ax=ax).lines[0])[-1] == (250, paged_bytes(*[250] * 4))


def test_trips_are_the_most_of_one_entry(ax):
    inner = bounds.loads(TRIANGLE).assume("1 <= %n <= 5", "-3 <= %m <= 9").loops[1]
    assert points(inner.plot("m", ax=ax).lines[0]) == [(m, max(m, 0)) for m in range(-3, 10)]


@pytest.mark.parametrize("cell", range(4))
def test_other_entries_do_not_hide_a_cells_trips(paged, ax, cell):
    curve, _, worst = paged.loops[1].plot(f"lengths[{cell}]", ax=ax).lines
    assert all(y == -(-x // 64) for x, y in points(curve)) and {y for _, y in points(curve)} == set(range(9))
    assert points(worst)[0] in points(curve)


ROWS = """func.func @f(%n: index, %a: memref<3xindex>, %b: memref<3xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %a[%i] : memref<3xindex>
    %y = memref.load %b[%i] : memref<3xindex>
    %sum = arith.addi %x, %y : index
    %most = arith.minsi %sum, %c4 : index
    scf.for %j = %c0 to %most step %c1 {
    }
  }
  return
}"""


@pytest.mark.parametrize("cell", range(3))
@pytest.mark.parametrize("facts", [("%n == 3", "0 <= b[i] <= 4"), ("0 <= %n <= 3", "b[i] == 0")])
def test_neither_a_full_clamp_nor_an_entry_not_reached_hides_a_cell(ax, facts, cell):
    kernel = bounds.loads(ROWS).name(arg1="a", arg2="b").assume("0 <= a[i] <= 6", *facts)
    assert points(kernel.loops[1].plot(f"a[{cell}]", ax=ax).lines[0]) == [(x, min(x, 4)) for x in range(7)]


def test_the_label_says_when_other_inputs_are_not_the_worst(paged, ax):
    loop = paged.assume("lengths[1] >= 200").loops[1]
    assert all(y == max(4, -(-x // 64)) for x, y in points(loop.plot("lengths[2]", ax=ax).lines[0]))
    assert loop.plot("lengths", ax=ax).get_xlabel() == "every cell of lengths"
    assert "least case" in paged.assume("lengths[i] >= 1").loops[1].plot("lengths[0]", ax=ax).get_xlabel()


def test_an_input_without_a_range_is_shown_past_its_clamp(ax):
    clamp = "%most = affine.min affine_map<(d0) -> (d0, 20)>(%n)\n  scf.for %i = %c0 to %most"
    outer = bounds.loads(TRIANGLE.replace("scf.for %i = %c0 to %n", clamp)).loops[0]
    assert points(outer.plot("%n", ax=ax).lines[0]) == [(n, min(n, 20)) for n in range(65)]


def test_a_loop_without_a_bound(ax):
    outer = bounds.loads(TRIANGLE).loops[0]
    assert points(outer.plot("%n", over=range(0, 30, 10), ax=ax).lines[0]) == [(0, 0), (10, 10), (20, 20)]
    assert [text.get_text() for text in ax.get_legend().texts][0] == "no maximum is proved"


@pytest.mark.parametrize(
    "name, over, cause",
    [
        ("lenghts", None, "did you mean lengths"),
        ("lengths[4]", None, "not a cell"),
        ("lengths[i]", None, "not a cell"),
        ("lengths", [], "no value of lengths"),
        ("lengths", [1.5], "integer"),
        ("lengths", 5, "over takes"),
        (None, [1], "name that input"),
        (3, None, "a string"),
    ],
)
def test_bad_arguments(paged, ax, name, over, cause):
    with pytest.raises(InputError, match=cause):
        paged.dma().plot(name, over=over, ax=ax)


def test_bytes_by_site(ax):
    bounds.loads(copies([8, 24, 16, *[32] * 5])).dma().plot(ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [512 * rows for rows in (5 * 32, 24, 16, 8)]


def test_names_are_not_read_as_tex(ax):
    bounds.loads(hostile_dump().replace("<img src=x", "$\\5Cfrac$")).dma().plot(ax=ax)
    assert any("frac" in label.get_text() for label in ax.get_yticklabels())


def test_without_matplotlib_the_error_names_the_extra(paged, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for plot in (paged.dma().plot, lambda: paged.loops[1].plot("lengths"), Slice(0, 4).overlap(Slice(2, 4)).plot):
        with pytest.raises(InputError, match=r"kernel-bounds\[notebook\]"):
            plot()


def covered(collection, rows, columns):
    return {(r, c) for r, c in product(rows, columns) if any(p.contains_point((c, r)) for p in collection.get_paths())}


def test_footprints_cover_the_elements(ax):
    first, second = Slice([0, 1], [4, 5], [2, 1]), Slice([2, 8], [3, 4], [1, -2])
    a, b = set(first.elements()), set(second.elements())
    layers = first.overlap(second).plot(ax=ax).collections
    assert [covered(layer, range(-1, 10), range(-1, 10)) for layer in layers] == [a, b, a & b]


def test_footprints_in_a_kernel(ax):
    kernel = bounds.load(RACY).assume("arg0[0] <= 16")
    shared = kernel.overlap("95:target", "105:source").plot(ax=ax).collections[2]
    assert covered(shared, range(16), (0, 127, 128)) == set(product(range(8), (0, 127)))  # the first of two slots
    with pytest.raises(InputError, match="different buffers"):
        kernel.overlap("95:source", "95:target").plot()


def test_footprints_of_one_dimension_have_a_lane_each(ax):
    layers = Slice(0, 4, 2).overlap(Slice(3, 5)).plot(ax=ax).collections
    lanes = [sorted(x for _, x in covered(layer, [at], range(10))) for at, layer in enumerate(layers)]
    assert lanes == [[0, 2, 4, 6], [3, 4, 5, 6, 7], [4, 6]]


@pytest.mark.parametrize("flat", [False, True])
def test_rectangles_against_enumeration(flat):
    rng, shape = random.Random(1), (3, 4, 5)

    def some_slice():
        axes = [(rng.randrange(-2, 9), rng.randrange(5), rng.randrange(-3, 4)) for _ in range(1 if flat else 3)]
        if not flat:
            cells = product(*[[base + at * stride for at in range(count)] for base, count, stride in axes])
            return [StridedSet.of(axis) for axis in axes], set(cells)
        (base, count, stride), length = axes[0], rng.randrange(1, 14)
        places = {base + 7 * at * stride + each for at in range(count) for each in range(length)}
        return [StridedSet.of((base, count, 7 * stride, length, 1))], {(p // 20, p // 5 % 4, p % 5) for p in places}

    for _ in range(300):
        (first, a), (second, b) = some_slice(), some_slice()
        picture = footprints(Example({}, ((), ()), 0, None, (first, second), shape))
        for layer, wanted in zip(picture.layers, (a, b, a & b)):
            drawn = [
                (*picture.subscripts(r), c) for down, across in layer for r in range(*down) for c in range(*across)
            ]
            assert sorted(drawn) == sorted(wanted)


@pytest.mark.parametrize("binary", [False, True])
def test_ticks_are_few_and_within_the_range(binary):
    for low, length in product((-1000, 0, 7), (0, 1, 5, 6, 99, 4096, 10**30)):
        found = list(ticks(low, low + length, binary))
        assert min(2, length + 1) <= len(found) <= 7 and low <= found[0] and found[-1] <= low + length
