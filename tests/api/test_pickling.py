"""Every public object gives the same answers after a pickle, in a new process and back."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import bounds
from bounds import ConstraintSet, Domain, InputError, Kernel, Mapping, Slice
from bounds.model import registry

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
MATMUL = Path(__file__).parents[1] / "kernels" / "blockspec_matmul" / "mosaic.mlir"
LENGTHS = {"lengths": [64, 65, 0, 130]}
QUERY = """func.func @tile(%n: index) {
  %size = affine.min affine_map<(d0) -> (d0, 4)>(%n)
  %most = "test.reify_bound"(%size) {type = "UB", constant} : (index) -> index
  return
}"""
OUTSIDE = """func.func @f(%x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %whole = arith.fptosi %x : f32 to i8
  %n = arith.index_cast %whole : i8 to index
  scf.for %i = %c0 to %n step %c1 {
    %next = arith.addi %i, %c1 : index
  }
  return
}"""


def paged():
    return bounds.load(EXAMPLES / "paged_copy.mosaic.mlir").name(arg1="lengths").assume("0 <= lengths[i] <= 512")


def racy():
    return bounds.load(EXAMPLES / "double_buffer_racy.mosaic.mlir").assume("arg0[0] <= 16")


def triangle():
    return Domain({"i": "n", "j": (0, "i")}, where="j != t[0]", assume=["0 <= n <= 6", "t[0] == 9"], tables={"t": 2})


def op_model():
    seen = []
    bounds.register_op("acme.pad")(seen.append)
    try:
        body = '%r, %k = "acme.pad"(%t, %n) {by = [1, 2], as = f32} : (tensor<?x4xf32>, index) -> (tensor<?xf32>, i8)'
        bounds.loads(f"func.func @f(%n: index, %t: tensor<?x4xf32>) {{\n{body}\nreturn\n}}").value("%k")
    finally:
        del registry._declarations["acme.pad"]
    return seen[0]


def shown(result):
    return repr(result), str(result), result.to_json()


def of_domain(domain):
    return repr(domain), domain.count().to_json()


# By the method of `Kernel` or the class that it stands for: how to make an object, and what to ask of it.
CASES = {
    "Kernel": (paged, lambda it: (repr(it), shown(it.dma()))),
    "dma Traffic": (lambda: paged().dma(reuse=True), lambda it: (shown(it), it._repr_html_())),
    "arguments": (
        lambda: bounds.load(Path(__file__).parents[1] / "cli/stored/saved_with_caller.json"),
        lambda it: it.arguments(it.dma().explicit.witness),
    ),
    "site": (lambda: paged().dma().sites[0], shown),
    "memory": (lambda: paged().memory(), shown),
    "flops": (lambda: bounds.load(MATMUL).flops(), shown),
    "intensity": (lambda: bounds.load(MATMUL).report().intensity, shown),
    "contract": (lambda: racy().contract(), lambda it: (shown(it), it.assume)),
    "covers": (lambda: bounds.load(EXAMPLES / "ragged_rows.mlir").covers("arg2"), shown),
    "trips": (lambda: paged().trips(), shown),
    "loops": (lambda: paged().loops[1], lambda it: (shown(it), it.upper_bounds)),
    "formula Formula": (lambda: paged().formula(), lambda it: (repr(it), it(**LENGTHS))),
    "regions": (lambda: paged().regions(37), lambda it: (repr(it), it.successors(None))),
    "check": (lambda: racy().check(), shown),
    "Finding": (lambda: racy().check().findings[0], lambda it: (shown(it), shown(it.story))),
    "overlap": (lambda: racy().overlap("95:target", "105:source"), shown),
    "slice": (
        lambda: racy().slice("95:target"),
        lambda it: (repr(it), str(it.offsets), it.overlap(racy().slice("105:source")).status),
    ),
    "access": (lambda: racy().access("95:target"), lambda it: (repr(it), it.injective().status)),
    "domain": (lambda: paged().domain(47), lambda it: (of_domain(it), it.points(LENGTHS), str(it.dimensions))),
    "a domain over a float": (lambda: bounds.loads(OUTSIDE).domain(7), of_domain),
    "run": (lambda: paged().run(LENGTHS), shown),
    "value Bound": (lambda: paged().value("%16"), shown),
    "prove Verdict": (lambda: paged().prove("%16 < 8"), shown),
    "resolve": (lambda: paged().resolve("%16"), repr),
    "queries": (lambda: bounds.loads(QUERY).queries()[0], shown),
    "diff": (lambda: paged().diff(paged().assume("lengths[0] < 9")), lambda it: (shown(it), shown(it.within(0)))),
    "report": (lambda: paged().report(), lambda it: (shown(it), it.html())),
    "explain": (lambda: paged().explain("dma"), lambda it: (shown(it), shown(it.answer))),
    "Slice": (
        lambda: Slice(["2 * n"], [4], assume="0 <= n <= 6"),
        lambda it: (repr(it), it.elements(n=3), it.overlap(Slice(["2 * n + 4"], [4])).status),
    ),
    "Domain": (triangle, lambda it: (of_domain(it), it.points(n=3, t=[9, 0]), of_domain(it.tile("i", 2)))),
    "Mapping": (
        lambda: Mapping(Domain({"i": "n"}, assume="0 <= n <= 8"), ["n - 1 - i"], target=["n"]),
        lambda it: (it.covers().status, repr(it.inverse()), it.compose(it).image(n=3)),
    ),
    "ConstraintSet": (
        lambda: ConstraintSet(bounds.loads(QUERY)).add_bound("%n", "<=", 2),
        lambda it: (repr(it), it.constant_bound("UB", "%size")),
    ),
    "Sweep": (
        lambda: bounds.sweep(lambda n: paged().assume(f"lengths[i] <= {n}"), {"n": [64, "?"]}),
        lambda it: (shown(it), it.rows, it._repr_html_()),
    ),
    "OpModel": (op_model, lambda it: (dict(it.attributes), {v: it.rank(v) for v in (*it.operands, *it.results)})),
    "InputError": (lambda: InputError("a cause", "a.mlir", 3, 1, "text"), str),
}


def asked_elsewhere(name, copy):
    return CASES[name][1](copy), copy


@pytest.fixture(scope="module")
def elsewhere():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool


@pytest.mark.parametrize("name", CASES)
def test_there_and_back(elsewhere, name):
    make, ask = CASES[name]
    original = make()
    wanted = ask(original)  # first, so that whatever it caches is there to be pickled
    answer, returned = elsewhere.submit(asked_elsewhere, name, original).result()
    assert answer == wanted == ask(returned)


def test_no_class_or_question_lacks_a_case():
    classes = {name for name in bounds.__all__ if inspect.isclass(getattr(bounds, name))}
    methods = {name: it for name, it in vars(Kernel).items() if inspect.isfunction(it) and name[0] != "_"}
    questions = {name for name, it in methods.items() if it.__annotations__["return"] not in ("Kernel", "None")}
    assert (classes | questions) - {word for name in CASES for word in name.split()} == set()


def test_the_copy_of_an_op_model_states_nothing():
    copy = pickle.loads(pickle.dumps(op_model()))
    assert isinstance(copy, bounds.OpModel) and (copy.rank("%t"), copy.rank("%r"), copy.rank("%k")) == (2, 1, None)
    with pytest.raises(InputError, match="can only be read"):
        copy.bound("%k >= 0")


def test_a_copy_combines_with_objects_of_its_kernel():
    domain = paged().domain(47)
    copy = pickle.loads(pickle.dumps(domain))
    points = [(row, page) for row, length in enumerate(LENGTHS["lengths"]) for page in range(-(-length // 64))]
    assert copy.points(LENGTHS) == points
    same = Mapping(domain.tile(domain.dimensions[1].name, 1), ["0", "0"])
    assert Mapping(copy, ["lengths[0]"]).compose(same).image(LENGTHS) == [(64,)]
    assert Mapping(copy, ["0", "0"]).covers(domain).refuted


def test_different_kernels_still_do_not_combine():
    copy = pickle.loads(pickle.dumps(racy().slice("95:target")))
    with pytest.raises(InputError, match="different kernels"):
        copy.overlap(racy().assume("arg0[0] <= 2").slice("95:target"))
