"""Bad input gives status 2, a place and a cause on standard error, and nothing on standard output."""

import gzip
from pathlib import Path

import pytest

MOSAIC = "docs/examples/paged_copy.mosaic.mlir"


def refused(done, *parts):
    assert (done.status, done.out) == (2, ""), done
    assert done.err.startswith("bounds: error: ") and all(part in done.err for part in parts), done.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a command"),
        (["dam", MOSAIC], "did you mean dma?"),
        (["dma"], "dma takes FILE"),
        (["value", MOSAIC], "value takes FILE EXPR"),
        (["diff", MOSAIC], "diff takes OLD NEW"),
        (["dma", "nowhere.mlir"], "nowhere.mlir: cannot read the file"),
        (["dma", "docs"], "docs: this folder has no"),
        (["dma", "-", "--assume-file", "-"], "only once"),
        (["prove", MOSAIC, "%nothing > 0"], "no value %nothing"),
        (["value", MOSAIC, "%16", "--at", "9999"], "line 9999"),
    ],
)
def test_command_lines(cli, words, cause):
    refused(cli(*words), cause)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--asume", "x"], "did you mean --assume?"),
        (["--assume"], "expected one argument"),
        (["--assume", "--json"], "expected one argument"),
        (["--name", "arg1=lengths", "--assume", "lenghts[0] > 0"], "did you mean lengths?"),
        (["--assume", "arg1[4] > 0"], "arg1[4]"),
        (["--assume", "open('x')"], "open"),
        (
            ["--assume", "arg1[0] > 5", "--assume", "arg1[i] < 5"],
            "contradict each other:\n  arg1[0] > 5\n  arg1[i] < 5",
        ),
        (["--assume-file", "nowhere.txt"], "nowhere.txt: cannot read"),
        (["--arg", "%5"], "--arg takes a pair"),
        (["--arg", "%5=ten"], "--arg takes an integer"),
        (["--name", "arg1=not a name"], "identifier"),
        (["--func", "paged_cpy"], "did you mean paged_copy?"),
        (["--tpu", "v5"], "unknown TPU 'v5'"),
        (["--cores", "3"], "1 or 2 cores"),
        (["--shape", "arg4=4xfour"], "--shape takes extents"),
        (["--output", "arg40"], "no argument arg40"),
        (["--max-bytes", "1 parsec"], "--max-bytes takes a size"),
        (["--timeout", "nan"], "--timeout takes"),
        (["--effort", "-1"], "--effort takes"),
        (["--jobs", "0"], "--jobs takes"),
    ],
)
def test_options(cli, flags, cause):
    refused(cli("dma", MOSAIC, *flags), cause)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("", ["k.mlir: the file is empty"]),
        (bytes(range(256)), ["k.mlir: this is binary data"]),
        ("module {\n}\n", ["k.mlir: found no function"]),
        ("func.func @f() {\n  %0 = arith.addi %a, %a : i32\n  return\n}\n", ["k.mlir:2:", "%a", "^"]),
        ("func.func @f() {\n  return\n", ["k.mlir:", "truncated"]),
    ],
)
def test_dumps(cli, write, content, parts):
    refused(cli("dma", write("k.mlir", content), "--json"), *parts)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("", ["empty"]),
        ('{\n"arg1": [1, 2,]}', ["in.json:2:", "not JSON"]),
        ("[" * 100_000, ["nested too deeply"]),
        ("[1, 2]", ["an object"]),
        ('{"agr1": [0, 0, 0, 0]}', ["did you mean arg1?"]),
        ('{"arg1": [1, 2, 3]}', ["arg1 is an array of shape 4, but the input gives an array of shape 3"]),
        ('{"arg1": [0, 0, 0, 0], "arg1": [1, 1, 1, 1]}', ["twice"]),
        ('{"arg1": [0, 0, 0, 600]}', ["breaks the assumption arg1[i] <= 512"]),
        ('{"schema": 1, "notes": [], "verdict": "proved", "witness": null}', ["no witness"]),
    ],
)
def test_inputs(cli, write, content, parts):
    refused(cli("run", MOSAIC, "--assume", "arg1[i] <= 512", "--input", write("in.json", content)), "in.json", *parts)


def test_a_wrong_option_is_not_blamed_on_the_input(cli, write):
    done = cli("run", MOSAIC, "--output", "arg40", "--input", write("in.json", "{}"))
    refused(done, "no argument arg40")
    assert "in.json" not in done.err


def test_an_error_in_an_assumption_file_has_its_line(cli, write):
    path = write("facts.txt", "# limits\n\narg1[i] >= 0\narg9[i] <= 512\n")
    refused(cli("dma", MOSAIC, "--assume-file", path), "facts.txt:4", "arg9")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_files_as_people_have_them_are_not_bad_input(cli, write, encode):
    texts = Path(MOSAIC).read_text(), "# rows\n0 <= arg1[i] <= 512\n", '{\n"arg1": [64, 65, 0, 0]\n}\n'
    dump, facts, data = (write(f"file{at}", encode(text)) for at, text in enumerate(texts))
    assert cli("run", dump, "--assume-file", facts, "--input", data, "--json").json["explicit_bytes"] == 3 * 32768


def test_control_characters_never_reach_the_terminal(cli, write):
    text = Path(MOSAIC).read_text().replace("paged_copy.py", "paged\\1B[2J\x1b]0;\x07\x9b.py")
    outputs = [cli("dma", write("a\x1b[2J.mlir", text), MOSAIC, "--default-sld-value", 1), cli("dma", "\x1b[2Jnowhere")]
    assert "paged?[2J?]0;??.py:26" in outputs[0].out
    assert all(char == "\n" or char.isprintable() for done in outputs for char in done.out + done.err)
