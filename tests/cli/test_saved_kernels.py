import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import NoneType
from typing import get_args, get_origin, get_type_hints

import pytest

import bounds
from bounds import InputError
from bounds.api.typed_json import decoded, encoded
from bounds.engine.inputs.setup import Setup
from bounds.ir import Source

PAGED, RACY = "docs/examples/paged_copy.mosaic.mlir", "docs/examples/double_buffer_racy.mosaic.mlir"
LENGTHS = "--name", "arg1=lengths", "--assume", "0 <= lengths[i] <= 512"
PAGE, WINDOWS = 32768, 16384


@pytest.fixture
def saved(cli, tmp_path):
    path = tmp_path / "saved.json"
    assert cli("save", PAGED, *LENGTHS, "-o", path, "--json").json["path"] == str(path)
    return path


@pytest.mark.parametrize(
    "words",
    [
        ["dma"],
        ["trips"],
        ["check"],
        ["run"],
        ["value", "%16"],
        ["prove", "%16 < 8"],
        ["queries"],
        ["overlap", "arg2", "arg2"],
    ],
    ids=lambda words: words[0],
)
def test_each_command_answers_as_for_the_original(cli, saved, words):
    command, *operands = words
    wanted = cli(command, PAGED, *operands, *LENGTHS)
    assert cli(command, saved, *operands) == cli(command, saved, *operands, *LENGTHS) == wanted and wanted.out


def test_the_library_and_the_commands_write_the_same_files(cli, saved, tmp_path):
    bounds.load(PAGED).name(arg1="lengths").assume(LENGTHS[-1]).save(tmp_path / "library.json")
    bounds.loads(saved.read_text()).save(tmp_path / "again.json")
    assert saved.read_text() == (tmp_path / "library.json").read_text() == (tmp_path / "again.json").read_text()
    cli("report", PAGED, *LENGTHS, "-o", tmp_path / "command.html")
    (kernel,) = bounds.load_all(saved)
    kernel.report().save(tmp_path / "library.html")
    assert (tmp_path / "command.html").read_text() == (tmp_path / "library.html").read_text()


def test_options_add_to_what_is_saved_and_replace_single_values(cli, saved, tmp_path):
    assert cli("dma", saved, "--assume", "lengths[i] <= 65", "--json").json["explicit"]["max"] == 8 * PAGE
    cli("save", saved, "--arg", "lengths[0]=0", "--arg", "lengths[1]=0", "-o", pinned := tmp_path / "pinned.json")
    assert cli("dma", pinned, "--arg", "lengths[0]=64", "--json").json["explicit"]["max"] == 17 * PAGE


def test_the_chosen_function_is_the_only_one(cli, write, tmp_path):
    two = write("two.mlir", "".join(f"func.func @{name}(%n: index) {{\n  return\n}}\n" for name in "fg"))
    assert "choose one" in cli("save", two, "-o", tmp_path / "g.json").err
    cli("save", two, "--func", "g", "-o", tmp_path / "g.json")
    assert [kernel.func for kernel in bounds.load_all(tmp_path / "g.json")] == ["g"]


def example(kind):
    """A value of the type, unlike any default."""
    if NoneType in get_args(kind):
        return example(get_args(kind)[0])
    if get_origin(kind) is tuple:
        return tuple(example(each) for each in get_args(kind) if each is not ...)
    if hasattr(kind, "_fields"):
        return kind(*map(example, get_type_hints(kind).values()))
    return {str: "é\n", int: 2**70, bool: True, Source: Source("a.mlir", "one\ntwo\n")}[kind]


@pytest.mark.parametrize("field", Setup._fields)
def test_every_field_of_a_setup_is_kept(field):
    value = getattr(example(Setup), field)
    copy = getattr(decoded(json.loads(json.dumps(encoded(Setup(**{field: value}), Setup))), Setup), field)
    assert (copy.name, copy.text) == (value.name, value.text) if isinstance(value, Source) else copy == value


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")),
    ],
)
def test_as_people_save_it(saved, write, resave):
    assert bounds.load(write("copy", resave(saved.read_text()))).dma().total.max == 32 * PAGE + WINDOWS


def test_from_standard_input_without_jax(spawn, saved):
    process = spawn("dma", "-", "--json", prelude="import sys; sys.modules['jax'] = None", stdin=subprocess.PIPE)
    assert json.loads(process.communicate(saved.read_text())[0])["total"]["max"] == 32 * PAGE + WINDOWS


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"version": 2, "more": 1}, "version 2 of the format, and this release reads up to 1"),
        ({"version": "1"}, "version must be an integer"),
        ({"version": 0}, "no version 0"),
        ({"format": "other"}, "not a saved kernel"),
        ({"position": -1}, "no function @paged_copy"),
        ({"func": "other"}, "no function @other"),
        ({"known": []}, "known must be an object"),
        ({"given": {"cores": True}}, "given.cores must be an integer, not true"),
        ({"given": {"cores": 3}}, "1 or 2 cores"),
        ({"given": {"tpu": "v99"}}, "unknown TPU"),
        ({"given": {"shapes": [["arg4", [-1]]]}}, "negative"),
        ({"given": {"names": [["arg1"]]}}, "given.names[0] must be a list of 2"),
        ({"given": {"asumptions": []}}, "did you mean assumptions"),
        ({"given": {"assumptions": [{}]}}, "'given.assumptions[0].text' is missing"),
        ({"given": {"assumptions": [{"text": "nonsense > 0"}]}}, "unknown name nonsense"),
        ({"source": {"name": "a.mlir", "lines": ["func.func @f( {"]}}, "a.mlir:1"),
    ],
)
def test_a_wrong_value(cli, saved, change, cause):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    done = cli("dma", saved)
    assert (done.status, done.out) == (2, "") and str(saved) in done.err and cause in done.err


def test_a_file_cut_short(saved):
    text = saved.read_text()
    for length in range(30, len(text) - 2, 211):
        saved.write_text(text[:length])
        with pytest.raises(InputError, match=r"saved.json:\d+:\d+: this is not JSON"):
            bounds.load(saved)


def test_a_misspelt_assumption_is_not_saved(cli, tmp_path):
    assert cli("save", PAGED, "--assume", "lenghts[0] > 0", "-o", tmp_path / "k.json").status == 2
    assert "-o kernel.json" in cli("save", PAGED).err and not list(tmp_path.iterdir())


def test_no_input_is_replaced(cli, spawn, saved, write, tmp_path, monkeypatch):
    dump, facts = Path(shutil.copy(PAGED, tmp_path)), write("facts.txt", "arg1[0] == 1\n")
    (link := tmp_path / "link").symlink_to(dump)
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    kernel = bounds.load(dump.name).assume_file(facts.name).on("v5e")
    monkeypatch.chdir(tmp_path.parent)
    for result in (kernel, kernel.report()):
        for path in (dump, facts, link):
            with pytest.raises(InputError, match="is an input"):
                result.save(path)
    assert "is an input" in cli("save", saved, "-o", saved).err
    with saved.open() as file:
        assert "is an input" in spawn("save", "-", "-o", saved, stdin=file).communicate()[1]
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_a_failed_write_leaves_the_old_file_whole(saved, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_text()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        bounds.load(RACY).save(saved)
    assert saved.read_text() == before and list(tmp_path.iterdir()) == [saved]


@pytest.mark.parametrize("path", [None, 3, "", "-", "a\0b", "docs"])
def test_what_is_no_file_to_write(path):
    with pytest.raises(InputError, match="the file to write"):
        bounds.load(PAGED).save(path)


def test_a_dump_folder_is_kept_whole_and_needed_no_more(cli, tmp_path):
    (folder := tmp_path / "dump").mkdir()
    dumps = Path("tests/toolchains/kernels/dynamic_tail")  # LLO of this form keeps its original beside it
    for stage, dump in (("original", "mosaic"), ("post-finalize-llo", "llo")):
        shutil.copy(dumps / f"{dump}.mlir", folder / f"1-mosaic-dump-dynamic_tail-{stage}.txt")
    for file in folder.iterdir():
        assert "is an input" in cli("save", folder, "-o", file).err
    wanted = cli("dma", folder, "--tpu", "v5e")
    cli("save", folder, "--tpu", "v5e", "-o", path := tmp_path / "k.json")
    shutil.rmtree(folder)
    assert cli("dma", path) == wanted and wanted.status == 0
    original = json.loads(path.read_text())["known"]["original"]
    assert "\n".join(original["lines"]) == (dumps / "mosaic.mlir").read_text()
