"""Files that a release read or wrote. Every later release must open them: add to stored/, and change nothing."""

import json
from pathlib import Path

STORED = Path(__file__).parent / "stored"
KERNEL = STORED / "kernel.mlir", "--name", "arg1=lengths", "--assume-file", STORED / "assumptions.txt", "--json"
PAGE = 32768


def keys(data, path=""):
    if isinstance(data, list):
        return {key for item in data for key in keys(item, path + "[]")}
    if isinstance(data, dict) and not path.endswith("witness"):
        return {key for name, item in data.items() for key in (f"{path}.{name}", *keys(item, f"{path}.{name}"))}
    return set()


def test_an_assumption_file(cli):
    # Four pages hold one row each, and the other 1020 rows fill 15 more.
    assert cli("dma", *KERNEL).json["explicit"]["max"] == 19 * PAGE


def test_a_witness(cli):
    assert cli("run", *KERNEL, "--input", STORED / "witness.json").json["explicit_bytes"] == (8 + 2 + 1) * PAGE


def test_a_result_replays_and_no_key_is_lost(cli):
    assert cli("run", *KERNEL, "--input", STORED / "dma.json").json["explicit_bytes"] == 19 * PAGE
    assert keys(json.loads((STORED / "dma.json").read_text())) <= keys(cli("dma", *KERNEL).json)


def test_a_saved_kernel(cli):
    # From JAX: `gather` of tests/frontend/small_kernel.py copies max(count, 1) tiles. Its caller clips count to 0..4.
    saved = STORED / "saved_kernel.json"
    found = cli("dma", saved, "--json").json
    assert (found["explicit"]["max"], found["pipeline"]["max"]) == (3 * 4096, 4)  # count[0] <= 3 is assumed
    assert set(found["by_buffer"]) == {"count", "tiles", "out"}
    assert {site["python"][0]["line"] for site in found["sites"] if site["kind"] == "explicit"} == {19, 21}
    assert cli("prove", saved, "count[0] >= 0").status == 0


def test_a_saved_kernel_with_its_caller(cli):
    # The function turns `sizes`, of which each is at most 3, into offsets. The kernel copies a tile for each unit.
    found = cli("dma", STORED / "saved_with_caller.json", "--json").json["explicit"]
    assert (found["max"], found["witness"]["sizes"]) == (12 * 4096, [3, 3, 3, 3])
