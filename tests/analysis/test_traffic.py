"""`Kernel.dma` against the reference answers, and against the interpreter."""

import pytest
from kernels.reference import ANSWERS, DUMPS, PARTS, QUICK, load, quick_points, traffic

LOOSE_MINIMUM = {"monotone_map"}  # the first fetch is not proved to happen
WITH_BOTH_DUMPS = [name for name, dump in DUMPS if dump == "llo" and "logical" not in ANSWERS[name]]


@pytest.mark.parametrize(("name", "dump"), DUMPS)
def test_both_ends_are_the_true_ones(name, dump):
    for part in PARTS:
        truth, bound = ANSWERS[name][f"{part}_bytes"], getattr(traffic(name, dump), part)
        if dump == "mosaic" and (logical := ANSWERS[name].get("logical", {}).get(part)):
            truth = {"min": logical, "max": logical}
        if truth["max"] is not None:
            assert (bound.max, bound.exact) == (truth["max"], True), part
            assert bound.min <= truth["min"] if name in LOOSE_MINIMUM else bound.min == truth["min"], part


@pytest.mark.parametrize(("name", "dump"), DUMPS)
def test_witnesses_replay_and_formulas_agree_with_the_runs(name, dump):
    kernel, found = load(name, dump), traffic(name, dump)
    inputs = [point["input"] for point in quick_points(name)]
    inputs += [found.total.witness] if found.total.max <= QUICK else []
    runs = [(given, kernel.run(given)) for given in inputs]
    for part in (*PARTS, "total"):
        bound = getattr(found, part)
        if 0 < bound.attained <= QUICK:
            run = next((run for given, run in runs if given == bound.witness), None) or kernel.run(bound.witness)
            assert getattr(run, f"{part}_bytes") == bound.attained
        for given, run in runs:
            moved = getattr(run, f"{part}_bytes")
            assert bound.min <= moved <= bound.max
            assert bound.formula is None or bound.formula(given) == moved
    assert found.explicit.formula is not None or not ANSWERS[name].get("needs_formula")


@pytest.mark.parametrize("name", WITH_BOTH_DUMPS)
def test_both_dumps_agree(name):
    llo, mosaic = traffic(name, "llo"), traffic(name, "mosaic")
    assert (llo.unit, mosaic.unit) == ("physical", "logical")
    assert (llo.total.min, llo.total.max) == (mosaic.total.min, mosaic.total.max)
    if llo.total.max <= QUICK:
        arguments = {key: value for key, value in llo.total.witness.items() if not key.startswith("%")}
        assert load(name, "mosaic").run(arguments).total_bytes == llo.total.attained
