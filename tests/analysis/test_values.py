"""`value`, `prove` and `resolve`, on both dumps of a TPU kernel and on upstream IR."""

from pathlib import Path

import pytest

import bounds

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
TRIANGLE = """func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c3 {
    scf.for %j = %i to %n step %c3 {
      %sum = arith.addi %i, %j : index
    }
  }
  return
}"""


def pages(length):
    return -(-length // 64)


@pytest.fixture(scope="module", params=["mosaic", "llo"])
def paged(request):
    """The kernel, and the names of a sequence's length and of its number of pages."""
    kernel = bounds.load(EXAMPLES / f"paged_copy.{request.param}.mlir").name(arg1="lengths")
    length, line = {"mosaic": ("%5", 37), "llo": ("%14", 22)}[request.param]
    return kernel.assume("0 <= lengths[i] <= 500"), length, "%16", f"%arg7@{line}"


def test_a_range_is_attained(paged):
    kernel, _, count, page = paged
    bound = kernel.value(count)
    assert (bound.min, bound.max, bound.exact) == (0, pages(500), True)
    assert max(map(pages, bound.witness["arg1"])) == bound.max
    assert kernel.value(page).max == pages(500) - 1


def test_in_terms_of_a_loaded_value(paged):
    kernel, length, count, page = paged
    exact, inside = (kernel.value(name, in_terms_of=length) for name in (count, page))
    assert inside.formula is None
    for n in range(1, 501):
        assert (exact.formula({length: n}), inside.upper_formula({length: n})) == (pages(n), pages(n) - 1)


def test_in_terms_of_a_table_and_the_grid_index(paged):
    kernel, _, count, _ = paged
    formula, lengths = kernel.value(count, in_terms_of=["lengths", "%arg0"]).formula, [0, 64, 65, 500]
    assert [formula({"lengths": lengths, "%arg0": at}) for at in range(4)] == list(map(pages, lengths))


def test_a_bound_free_of_the_page_loop(paged):
    kernel, _, _, page = paged
    cs = bounds.ConstraintSet(kernel)
    formula = cs.independent_bound("UB", page, [page])
    assert formula.inputs and page not in formula.inputs and cs.compare(page, "<=", formula)
    assert cs.strong_compare(page, "<", formula) is None


def test_proofs_and_counterexamples(paged):
    kernel, length, _, page = paged
    assert kernel.prove(f"64 * {page} < {length}").proved
    verdict = kernel.prove(f"64 * {page} + 64 <= {length}")
    sequence, number = (value for _, value in verdict.iteration)
    assert verdict.refuted and 64 * number < verdict.witness["arg1"][sequence] < 64 * number + 64


def test_resolve(paged):
    kernel, _, count, _ = paged
    assert "lengths" in kernel.resolve(count)
    assert kernel.default_sld_value(130).resolve(count) == pages(130)
    assert kernel.assume("129 <= lengths[i] <= 192").resolve(count) == 3


def test_a_nest_against_enumeration():
    kernel = bounds.loads(TRIANGLE)
    bound = kernel.value("%sum", in_terms_of=["%n"])
    for n in range(1, 30):
        sums = [i + j for i in range(0, n, 3) for j in range(i, n, 3)]
        assert (bound.lower_formula(n=n), bound.upper_formula(n=n)) == (min(sums), max(sums))
    assert (bound.min, bound.max) == (0, None)
    verdict = kernel.prove("%sum < %n")
    assert verdict.refuted and sum(dict(verdict.iteration).values()) >= verdict.witness["%n"]
    assert kernel.resolve("mod(%sum, 3)") == 0


def test_a_point_that_no_run_reaches():
    bound = bounds.loads(TRIANGLE).assume("%n <= 0").value("%sum")
    assert (bound.min, bound.max) == (None, None) and "no run reaches" in bound.reason


def test_a_long_chain_needs_no_recursion():
    links = "\n".join(f"%v{at + 1} = affine.min affine_map<(d0) -> (d0 + 2, {at + 16})>(%v{at})" for at in range(1200))
    cs = bounds.ConstraintSet(bounds.loads(f"func.func @f(%v0: index) {{\n{links}\nreturn\n}}"))
    assert cs.constant_bound("UB", "%v1200") == 1199 + 16
    assert str(cs.independent_bound("UB", "%v1200", ["%v0"])) == str(1199 + 16)
