"""Sweeps, against counts by hand, in turn and on each kind of executor."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, product
from pathlib import Path

import pytest

import bounds

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
M, K, N = 512, 256, 1024
SIZES = {"bm": [128, 256, 100], "bn": [128, 512]}


def matmul(bm, bn):
    import jax
    from jax.experimental import pallas as pl

    def body(x, y, out):
        out[...] = x[...] @ y[...]

    x, y, out = (jax.ShapeDtypeStruct(shape, "float32") for shape in ((M, K), (K, N), (M, N)))
    specs = [pl.BlockSpec((bm, K), lambda i, j: (i, 0)), pl.BlockSpec((K, bn), lambda i, j: (0, j))]
    tile = pl.BlockSpec((bm, bn), lambda i, j: (i, j))
    return bounds.from_jax(pl.pallas_call(body, out, grid=(M // bm, N // bn), in_specs=specs, out_specs=tile), x, y)


def paged(longest):
    kernel = bounds.load(EXAMPLES / "paged_copy.mosaic.mlir").name(arg1="lengths")
    return kernel.assume(f"0 <= lengths[i] <= {longest}")


def dies(longest):
    os._exit(1)


@pytest.fixture
def processes(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def dask(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        with pytest.raises(bounds.InputError, match=r"client\.get_executor"):
            bounds.sweep(paged, {"longest": [1]}, executor=client)
        yield client.get_executor(pure=False)


@pytest.mark.parametrize("executor", [None, "threads", "processes", "dask"])
def test_block_sizes_of_a_matmul(request, executor):
    pytest.importorskip("jax")
    told = []
    pool = executor and request.getfixturevalue(executor)
    table = bounds.sweep(matmul, SIZES, executor=pool, progress=lambda *counts: told.append(counts))
    assert told == [(done, 6) for done in range(7)]
    assert [(row["bm"], row["bn"]) for row in table] == list(product(*SIZES.values()))
    for row in table.rows[:4]:
        bm, bn = row["bm"], row["bn"]
        assert row["error"] is None
        assert (row["bytes"], row["flops"]) == (4 * (M * K + M // bm * K * N + M * N), 2 * M * K * N)
        assert row["vmem"] == 2 * 4 * (bm * K + K * bn + bm * bn)
        assert {row[key] for key in ("fits", "in_bounds", "race_free", "balanced")} == {"proved"}
    for row in table.rows[4:]:
        assert "divisible by 8" in row["error"] and row["bytes"] is None
    assert f"{2 * M * K * N:,}" in str(table).splitlines()[1]
    assert json.loads(json.dumps(table.to_json()))["rows"] == table.rows


def test_a_failure_is_a_row_and_is_escaped():
    def build(kind):
        if kind == "<i>":
            raise RuntimeError("<script>\x1b[2J")
        return {"none": None, "two": [paged(1), paged(1)], "name": paged("nothing"), "good": paged(128)}[kind]

    table = bounds.sweep(build, {"kind": ["<i>", "none", "two", "name", "good"]}, check=False)
    *failed, good = table
    for row, why in zip(failed, ("RuntimeError: <script>", "not None", "gave 2", "nothing")):
        assert why in row["error"]
    assert (good["error"], good["flops"], good["in_bounds"]) == (None, 0, None)
    page = table._repr_html_()
    assert "<table" in page and "&lt;script&gt;" in page and "<script" not in page and "<i>" not in page
    assert "\x1b" not in str(table) and "in_bounds" not in str(table)


def test_an_unknown_size_has_its_reason():
    text = "func.func @k(%a: memref<8x128xf32>) attributes {scalar_prefetch = 0, scratch_operands = 1} {\nreturn\n}"
    (row,) = bounds.sweep(lambda n: bounds.loads(text), {"n": [1]})
    assert (row["vmem"], row["fits"]) == (None, "unknown")
    assert "vmem: line 1: the memory space of a has no model" in row["notes"]


def test_what_the_executor_loses_is_a_row(processes):
    for build in (lambda longest: paged(longest), dies, paged):  # the last finds the pool broken
        table = bounds.sweep(build, {"longest": [1, 2]}, executor=processes)
        assert [row["longest"] for row in table if "the executor gave no result" in row["error"]] == [1, 2]


def test_progress_goes_to_stderr_only_if_asked(capsys):
    bounds.sweep(paged, {"longest": [64]}, check=False)
    assert capsys.readouterr() == ("", "")
    bounds.sweep(paged, {"longest": [64]}, check=False, progress=True)
    assert capsys.readouterr() == ("", "\rsweep: 0 of 1\rsweep: 1 of 1\n")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"build": 3}, "build must be a function"),
        ({"sizes": [1]}, "sizes must give"),
        ({"sizes": {}}, "sizes must give"),
        ({"sizes": {1: [1]}}, "must be a string"),
        ({"sizes": {"bm": 128}}, "'bm'] must be a list"),
        ({"sizes": {"bm": "128"}}, "'bm'] must be a list"),
        ({"sizes": {"bm": []}}, "has no values"),
        ({"sizes": {"bm": count()}}, "combinations"),
        ({"sizes": {"bytes": [1]}}, "column"),
        ({"executor": 4}, "executor must be"),
        ({"progress": "yes"}, "progress must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"effort": "much"}, "effort must be"),
    ],
)
def test_bad_arguments(changed, message):
    with pytest.raises(bounds.InputError, match=message):
        bounds.sweep(**{"build": paged, "sizes": {"longest": [1]}} | changed)
