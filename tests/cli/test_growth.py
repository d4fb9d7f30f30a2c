from fractions import Fraction
from itertools import product

import pytest

import bounds
from bounds.analysis import results
from bounds.report import change

PAGED = "docs/examples/paged_copy.{}.mlir"


def paged(longest, dump="mosaic"):
    return bounds.load(PAGED.format(dump)).assume(f"0 <= arg1[i] <= {longest}")


@pytest.fixture
def pair(tmp_path):
    """12 pages and then 15, of 32 KiB, beside 16 KiB of windows: a growth of just 24%."""
    paged(192).save(old := tmp_path / "old.json")
    paged(256).assume("arg1[0] <= 192").save(new := tmp_path / "new.json")
    return old, new


@pytest.mark.parametrize(
    "limit, status, verdict", [("24", 0, "proved"), ("23.999%", 1, "refuted"), ("-5", 1, "refuted")]
)
def test_the_gate(cli, pair, limit, status, verdict):
    done = cli("diff", *pair, "--max-growth", limit, "--json")
    assert (done.status, done.json["growth"]) == (status, 24)
    assert done.json["limit"] == {"max_growth": float(limit.rstrip("%")), "verdict": verdict}
    assert cli("diff", *pair, "--max-growth", limit).out.splitlines()[-1].startswith(verdict)
    old, new = map(bounds.load, pair)
    assert old.diff(new).within(limit).status == verdict


def test_a_refusal_has_the_input_that_shows_it(pair):
    old, new = map(bounds.load, pair)
    found = old.diff(new)
    assert (found.delta, found.growth) == (3 * 32768, 24)
    assert new.run(found.within(10.5).witness).total_bytes == 15 * 32768 + 16384
    assert new.dma().within("496KiB").proved and new.dma().within(496 * 1024 - 1).refuted


def test_different_units_settle_nothing(cli):
    files = PAGED.format("mosaic"), PAGED.format("llo")
    done = cli("diff", *files, "--assume", "0 <= arg1[i] <= 64", "--max-growth", "50")
    assert done.status == 3 and "logical and physical" in done.out


@pytest.mark.parametrize("limit", ["", "nan", "inf", "2,5", "-101", "1/2", "5%%", "1e999"])
def test_a_bad_limit(cli, limit):
    done = cli("diff", *[PAGED.format("llo")] * 2, "--max-growth", limit)
    assert done.status == 2 and "--max-growth takes a percentage" in done.err


def test_a_verdict_holds_wherever_the_true_worst_cases_lie():
    def traffic(attained, most):
        bound = results.Bound(0, most, attained)
        return results.Traffic("logical", bound, bound, bound, (), {}, {}, (), ())

    def possible(attained, most):
        return range(attained or 0, 100 if most is None else most + 1)

    ends = [None, 0, 2, 3, 4]
    brackets = [(low, high) for low, high in product(ends, ends) if None in (low, high) or low <= high]
    for old, new, percent in product(brackets, brackets, (-50, 0, 50)):
        truths = {100 * b <= (100 + percent) * a for a in possible(*old) for b in possible(*new)}
        wanted = "unknown" if len(truths) == 2 else "proved" if True in truths else "refuted"
        assert change.within(traffic(*old), traffic(*new), Fraction(percent)) == wanted
