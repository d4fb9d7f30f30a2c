"""`--devices`, on twins with a race or a hang between four chips. Their answers are model-labelled."""

import json
from pathlib import Path

import pytest

import bounds

CHIPS = Path(__file__).parent / "chips"
FOUR = ("--devices", "4")
VALID = ("--assume", "0 <= arg1[i] <= 4")
TILE = 4096
KINDS = ("in_bounds", "race_free", "balanced")


@pytest.mark.parametrize(
    ("twin", "options", "kind"),
    [("full_wait", VALID, "balanced"), ("neighbour_barrier", (), "race_free"), ("run_ahead", (), "race_free")],
)
def test_twins(cli, tmp_path, twin, options, kind):
    assert cli("check", CHIPS / f"{twin}_fixed.mlir", *FOUR, *options).status == 0
    faulty = (CHIPS / f"{twin}_bug.mlir", *FOUR, *options, "--json")
    found = cli("check", *faulty).json
    assert [each for each in KINDS if found[each] != "proved"] == [kind] and found[kind] == "refuted"
    (result := tmp_path / "result.json").write_text(json.dumps(found))
    first, again = found["findings"][0], cli("run", *faulty, "--input", result).json["findings"][0]
    assert first["device"] in range(4)
    assert [first[key] for key in ("message", "device", "story")] == [
        again[key] for key in ("message", "device", "story")
    ]


def test_the_order_of_a_race_is_a_schedule(cli):
    """Chip 1 is still clearing its inbox, and has signalled no one, when a chip that has had its one signal writes."""
    story = cli("check", CHIPS / "neighbour_barrier_bug.mlir", *FOUR, "--json").json["findings"][0]["story"]
    racing = {event["action"]: event["device"] for event in story["events"] if event["role"]}
    order = [(turn["device"], turn["action"]) for turn in story["order"]]
    assert racing["access"] not in dict(order) and order[-1] == (racing["start"], "start")
    assert order.index(((racing["start"] - 1) % 4, "signal")) < order.index((racing["start"], "wait"))


def test_each_chip_has_its_bytes(cli, tmp_path):
    kernel = (CHIPS / "full_wait_fixed.mlir", *FOUR, "--json")
    (given := tmp_path / "input.json").write_text('{"arg1": [4, 1, 0, 2], "device_id": 1}')
    found = cli("run", *kernel, "--input", given).json
    assert [(it["sent_bytes"] // TILE, it["received_bytes"] // TILE) for it in found["devices"]] == [
        (4, 2),
        (1, 4),
        (0, 1),
        (2, 0),
    ]
    assert (found["explicit_bytes"], found["findings"], found["checked"]) == (TILE, [], True)
    between = cli("dma", *kernel, *VALID, "--assume", "arg1[0] <= 1", "--arg", "device_id=1").json["interconnect"]
    assert {name: (it["max"], it["exact"]) for name, it in between.items()} == {
        "sent": (4 * TILE, True),
        "received": (TILE, True),
        "local": (0, True),
    }


def test_a_table_that_may_differ_between_chips(cli):
    found = cli("check", CHIPS / "full_wait_fixed.mlir", *FOUR, *VALID, "--per-device", "arg1", "--json").json
    rows = found["verdicts"]["balanced"]["witness"]["arg1"]
    assert any(rows[chip][chip] != rows[(chip + 1) % 4][chip] for chip in range(4))


def test_a_device_id_out_of_range(cli):
    found = cli("check", CHIPS / "run_ahead_fixed.mlir", "--devices", "3", "--json").json
    assert found["in_bounds"] == "refuted" and "one of 3 chips" in found["findings"][0]["message"]


@pytest.mark.parametrize("twin", ["full_wait_bug", "full_wait_fixed"])
def test_without_the_number_of_chips(cli, tmp_path, twin):
    found = cli("check", CHIPS / f"{twin}.mlir", *VALID, "--json").json
    assert found["balanced"] == "unknown" and "--devices" in found["verdicts"]["balanced"]["reason"]
    (given := tmp_path / "input.json").write_text('{"arg1": [4, 1, 4, 1]}')
    done = cli("run", CHIPS / f"{twin}.mlir", "--input", given, "--json")
    assert (done.status, done.json["findings"], done.json["checked"]) == (3, [], False)
    assert any("--devices" in note for note in done.json["notes"])


def test_the_report_has_a_lane_for_each_chip(cli, tmp_path):
    cli("report", CHIPS / "run_ahead_bug.mlir", *FOUR, "-o", page := tmp_path / "report.html")
    assert all(f">chip {chip}</text>" in page.read_text() for chip in range(4))


@pytest.mark.parametrize("count", ["0", "257"])
def test_too_few_or_too_many(cli, count):
    done = cli("check", CHIPS / "run_ahead_fixed.mlir", "--devices", count)
    assert done.status == 2 and "from 1 to 256" in done.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"devices": True}, "from 1 to 256"), ({"devices": 2.5}, "an integer"), ({"per_device": 3}, "per_device")],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(bounds.InputError, match=cause):
        bounds.load(CHIPS / "run_ahead_fixed.mlir").across(**options)


def test_a_saved_kernel_keeps_its_chips(cli, tmp_path):
    saved = tmp_path / "kernel.json"
    cli("save", CHIPS / "full_wait_fixed.mlir", *FOUR, *VALID, "--per-device", "arg1", "-o", saved)
    assert cli("check", saved, "--json").json["balanced"] == "refuted"
    damaged = json.loads(saved.read_text())
    damaged["known"]["varying"] = [["arg1", ["no such axis"]]]
    saved.write_text(json.dumps(damaged))
    assert "chips is damaged" in cli("check", saved).err
