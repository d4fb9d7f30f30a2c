import importlib.util
import itertools
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bounds
from bounds.cli import driver

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs/examples"
PAGE, BLOCKS = 64 * 128 * 4, 4 * 8 * 128 * 4
WORST = 32 * PAGE + BLOCKS
LIMIT = "0 <= lengths[i] <= 512"

CONTROL = """func.func @control(%n: index, %p: i1) -> index {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %true = arith.constant true
  %last = scf.for %i = %c0 to %n step %c4 iter_args(%seen = %c0) -> index {
    %either = scf.if %p -> index {
      scf.yield %i : index
    } else {
      scf.yield %seen : index
    }
    scf.yield %either : index
  }
  scf.if %true {
  } else {
  }
  %size = affine.min affine_map<(d0) -> (d0, 4)>(%n)
  %most = "test.reify_bound"(%size) {type = "UB", constant} : (index) -> index
  return %last : index
}"""


@pytest.fixture
def named():
    return bounds.load(EXAMPLES / "paged_copy.mosaic.mlir").name(arg1="lengths")


@pytest.fixture
def kernel(named):
    return named.assume(LIMIT)


@pytest.fixture
def control():
    return bounds.loads(CONTROL).assume("0 <= %n <= 10")


def test_importing_the_package_loads_nothing_and_every_export_exists():
    program = "import sys, bounds; print([name for name in sys.modules if name.startswith('bounds.')])"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True).stdout == "[]\n"
    assert [getattr(bounds, name).__name__ for name in bounds.__all__] == bounds.__all__
    assert not hasattr(bounds, "Kernal")


def test_stating_a_fact_leaves_the_kernel_as_it_was(kernel):
    narrower = kernel.assume("lengths[i] <= 64")
    assert (narrower.dma().explicit.max, kernel.dma().explicit.max) == (4 * PAGE, 32 * PAGE)
    assert kernel.assumptions == (LIMIT,) and kernel.inputs["lengths"] == (4,) and kernel.func == "paged_copy"


def test_facts_come_in_any_order(tmp_path):
    (tmp_path / "facts").write_text(LIMIT)
    kernel = bounds.load(EXAMPLES / "paged_copy.llo.mlir").assume_file(tmp_path / "facts").name(arg1="lengths")
    assert kernel.on("v5e").output("arg4").shape(arg4=(4, 8, 128)).dma().total.max == WORST


@pytest.mark.parametrize(
    ("method", "command"), [("dma", "dma"), ("trips", "trips"), ("check", "check"), ("run", "run")]
)
def test_results_are_what_the_command_prints(kernel, capsys, method, command):
    words = [command, str(EXAMPLES / "paged_copy.mosaic.mlir"), "--name", "arg1=lengths", "--assume", LIMIT]
    result = getattr(kernel, method)()
    driver.run([*words, "--json"])
    assert result.to_json() == json.loads(capsys.readouterr().out)
    driver.run(words)
    assert f"{result}\n" == capsys.readouterr().out


def test_kernels_and_results_pickle(kernel):
    assert pickle.loads(pickle.dumps(kernel)).dma() == kernel.dma()
    results = kernel.dma(), kernel.trips(), kernel.check(), kernel.prove("%16 < 8"), kernel.value("%16"), kernel.run()
    for result in results:
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result and repr(copy) == repr(result)
    formula = kernel.dma().explicit.formula
    assert formula(lengths=[1] * 4) == pickle.loads(pickle.dumps(formula))(lengths=[1] * 4) == 4 * PAGE
    assert pickle.loads(pickle.dumps(kernel.loops[1])).upper_bounds == ("%16",)


def test_threads(named):
    variants = [named.assume(f"0 <= lengths[i] <= {64 * pages}") for pages in (1, 2, 3)]
    with ThreadPoolExecutor(3) as pool:
        assert [each.explicit.max for each in pool.map(bounds.Kernel.dma, variants)] == [4 * PAGE, 8 * PAGE, 12 * PAGE]


def test_a_starved_question_is_sound_and_does_not_weaken_the_next(kernel):
    for starved in (kernel.dma(timeout=0), kernel.dma(effort=0)):
        assert starved.total.max is None or starved.total.max >= WORST
    assert kernel.dma().total.exact


def test_a_witness_is_the_callers_own(kernel):
    total = kernel.dma().total
    total.witness["arg1"][0] = 0
    assert kernel.run(total.witness).total_bytes == total.max == WORST


def test_a_formula_agrees_with_the_interpreter(kernel):
    formula = kernel.dma().total.formula
    for first, second in itertools.product((0, 1, 64, 65, 512), repeat=2):
        data = {"lengths": [first, second, 7, 0]}
        assert formula(**data) == formula(data) == kernel.run(data).total_bytes
    assert formula(kernel.dma().total.witness) == WORST and formula({}) == BLOCKS


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({}, "needs a value for lengths"), ({"lenghts": [0] * 4}, "did you mean"), ({"lengths": [0, 0, 0, 513]}, "range")],
)
def test_a_formula_refuses_what_it_cannot_answer(kernel, keywords, cause):
    with pytest.raises(bounds.InputError, match=cause):
        kernel.dma().total.formula(**keywords)


def test_conversions_of_a_formula(control):
    formula = control.loops[0].trips.formula
    assert (str(formula), formula.inputs) == ("cdiv(%n, 4)", ("%n",)) and "lceil" in formula.latex()
    (symbol,) = formula.sympy().free_symbols
    assert [formula.sympy().subs(symbol, n) for n in range(11)] == [formula(n=n) for n in range(11)]
    assert [formula(n=n) for n in range(11)] == [len(range(0, n, 4)) for n in range(11)]
    assert "floor" in str(formula.isl())
    kind, text, operands = control.value("%size").formula.affine_map()
    assert "min" in kind and "s0" in text and operands == ("%n",)


def test_a_verdict_is_not_a_truth_value(kernel):
    proved, refuted = kernel.prove("%16 <= 8"), kernel.prove("%16 <= 7")
    assert (proved.proved, proved.refuted, refuted.proved, refuted.refuted) == (True, False, False, True)
    assert max(refuted.witness["arg1"]) > 7 * 64 and "refuted by lengths = [" in repr(refuted)
    for result in (proved, refuted, kernel.check()):
        with pytest.raises(TypeError, match=".proved"):
            bool(result)


def test_findings():
    racy = bounds.load(EXAMPLES / "double_buffer_racy.mosaic.mlir").assume("arg0[0] <= 16")
    safety = racy.check()
    finding = safety.findings[0]
    assert not safety.proved and safety.race_free.refuted and finding.kind == "race_free"
    assert finding.python[0].file.endswith("double_buffer.py") and finding.other_line is not None
    assert finding.line in [replayed.line for replayed in racy.run(finding.witness).findings]


def test_resolving(named):
    assert [name.partition("[")[0] for name in named.resolve("%16")].count("lengths") == 1
    assert named.default_sld_value(100).resolve("%16") == 2
    assert named.pin({"%5": 1}).pin({"%5": 200}).resolve("%16") == 4


def test_the_loop_like_interface(control, kernel):
    (loop,) = control.loops
    assert (loop.kind, loop.line, loop.trips.max, loop.runs.max) == ("scf.for", 5, 3, 3)
    assert (loop.induction_variables, loop.lower_bounds, loop.upper_bounds) == (("%i",), ("%c0",), ("%n",))
    assert (loop.steps, loop.inits, loop.carried) == (("%c4",), ("%c0",), ("%seen",))
    assert (loop.yielded, loop.results) == (("%either",), ("%last",))
    assert [loop.is_defined_outside(name) for name in ("%n", "%c4", "%i", "%either")] == [True, True, False, False]
    grid, pages, _ = kernel.loops
    assert (grid.axis, grid.induction_variables, grid.upper_bounds, grid.carried) == (0, ("%arg0",), (4,), ())
    assert grid.is_defined_outside("lengths") and not grid.is_defined_outside("%arg0")
    assert pages.parent == 0 and pages.is_defined_outside("%arg0")


def test_the_region_branch_interface(control):
    loop, choice, certain = control.regions(5), control.regions(6), control.regions(13)
    assert loop.repeats and loop.invocations(0) == (0, 3) and loop.forwarded(None, 0) == (("%c0", "%seen"),)
    assert not choice.repeats and choice.successors() == (0, 1) and choice.successors(1) == (None,)
    assert choice.forwarded(1, None) == (("%seen", "%either"),) and choice.forwarded(0, 1) == ()
    assert (certain.successors(), certain.invocations(0), certain.invocations(1)) == ((0,), (1, 1), (0, 0))
    with pytest.raises(bounds.InputError, match="5, 6, 13"):
        control.regions(2)
    with pytest.raises(bounds.InputError, match="no region 1"):
        loop.invocations(1)


def test_queries(control):
    assert [(query.line, query.kind, query.constant) for query in control.queries()] == [(17, "UB", 4)]


def test_several_functions(tmp_path):
    (tmp_path / "two.mlir").write_text(CONTROL + "\n" + CONTROL.replace("@control", "@other"))
    assert [each.func for each in bounds.load_all(tmp_path / "two.mlir")] == ["control", "other"]
    assert pickle.loads(pickle.dumps(bounds.load(tmp_path / "two.mlir", "other"))).func == "other"
    with pytest.raises(bounds.InputError, match="2 functions"):
        bounds.load(tmp_path / "two.mlir")


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kernel: kernel.assume(True),
        lambda kernel: kernel.pin(lengths=1.5),
        lambda kernel: kernel.on("v9"),
        lambda kernel: kernel.shape(arg4=(4, -1)),
        lambda kernel: kernel.dma(timeout=-1),
        lambda kernel: kernel.assume("lengths[0] > 600").dma(),
        lambda kernel: kernel.run({"lengths": [600] * 4}),
        lambda kernel: bounds.load(kernel.text),
        lambda kernel: bounds.loads(""),
    ],
)
def test_misuse_is_an_input_error(kernel, misuse):
    with pytest.raises(bounds.InputError):
        misuse(kernel)


def test_the_assertion_fails_with_a_witness_that_replays(kernel):
    assert bounds.assert_max_bytes(kernel, WORST).bytes_accessed == WORST
    with pytest.raises(AssertionError, match="refuted") as raised:
        bounds.assert_max_bytes(kernel, WORST - 1)
    witness = json.loads(str(raised.value).split("\n")[1].removeprefix("witness: "))
    assert kernel.run(witness).total_bytes == WORST


def test_from_jax():
    pytest.importorskip("jax")
    numpy = pytest.importorskip("numpy")
    spec = importlib.util.spec_from_file_location("paged_copy", EXAMPLES / "paged_copy.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)

    (kernel,) = bounds.from_jax(example.paged_copy, *example.ARGS)
    traffic = pickle.loads(pickle.dumps(kernel.assume(LIMIT))).dma()
    assert traffic.cost_estimate(flops=7).bytes_accessed == WORST
    assert (traffic.sites[0].source, traffic.sites[0].python[0].line) == ("cache", 26)
    assert kernel.run({"lengths": numpy.array([64, 65, 0, 0], numpy.int32)}).explicit_bytes == 3 * PAGE
