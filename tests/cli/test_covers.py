"""The `covers` command, on dumps."""

import pytest

RAGGED = "docs/examples/ragged_rows.mlir"
SORTED = ("0 <= arg0[i] <= 4096", "all(arg0[s] <= arg0[s + 1] for s in range(64))")


def assuming(*conditions):
    return [word for condition in (*SORTED, *conditions) for word in ("--assume", condition)]


@pytest.mark.parametrize(
    ("first", "last", "status", "element"), [(0, 4096, 0, None), (0, 4095, 1, [4095, 0]), (1, 4096, 1, [0, 0])]
)
def test_ragged_rows_need_both_ends(cli, first, last, status, element):
    done = cli("covers", RAGGED, "arg2", "--json", *assuming(f"arg0[0] == {first}", f"arg0[64] == {last}"))
    assert (done.status, done.json["schema"], done.json["element"]) == (status, 1, element)
    assert done.json["notes"] == []
    if status:
        assert done.json["witness"]["arg0"][::64] == [first, last]


def test_without_the_last_offset_rows_are_left_out(cli):
    found = cli("covers", RAGGED, "arg2", "--json", *assuming("arg0[0] == 0", "arg0[1] == 5")).json
    assert found["verdict"] == "refuted"
    assert found["element"] == [found["witness"]["arg0"][-1], 0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["arg0"], "arg0 is a prefetched input, not an output"),
        (["arg3"], "arg3 is scratch, not an output"),
        (["arg1", "--output", "arg2"], "arg1 is not an output; the outputs are arg2"),
        (["nothing"], "nothing"),
    ],
)
def test_what_is_no_output_is_an_error(cli, words, message):
    done = cli("covers", RAGGED, *words)
    assert done.status not in (0, 1)
    assert message in done.err


def test_an_op_without_a_model_gives_unknown(cli, write):
    with open(RAGGED) as file:
        text = file.read().replace("tpu.enqueue_dma", "tpu.enqueue_novel_dma")
    found = cli("covers", write("novel.mlir", text), "arg2", "--json").json
    assert found["verdict"] == "unknown"
    assert "has no model" in found["reason"]
