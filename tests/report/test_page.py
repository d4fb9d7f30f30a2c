import html
import json
import os
import re
import subprocess
import sys

import pytest
from report.samples import FIXED, LENGTHS, PAGED, RACY, Parsed, copies, hostile_dump

import bounds
from bounds.api import page as asking
from bounds.api import saving
from bounds.cli import driver
from bounds.report.listing import listing
from bounds.solve.budget import Stopped


def test_the_page_has_the_answers(report):
    status, path, printed = report(PAGED, *LENGTHS, "--assume", "0 <= arg2[i][j] < 256", "--shape", "arg4=4x8x128")
    text = Parsed(path.read_text()).text
    assert status == 0 and f"wrote {path}" in printed
    for wanted in ("16,384 to 1,064,960 bytes", "cdiv(lengths[i], 64)", "0 <= lengths[i] <= 512", "arg4: 4x8x128"):
        assert wanted in text
    assert "0 to 8 trips" in text and "race_free proved" in text and "worst case at" in text


def test_the_page_has_the_memory_of_a_kernel():
    kernel = bounds.load(PAGED).on("v5e").assume("0 <= arg1[i] <= 512")
    found = kernel.report()
    section = Parsed(re.search(r'<section id="memory">.*?</section>', found.html(), re.DOTALL)[0]).text
    assert all(wanted in section for wanted in ("40,960 bytes", "of the capacity of 128 MiB", "64x128xf32"))
    assert "not counted: spilled registers" in found.html()
    assert found.memory == kernel.memory() and found.to_json()["memory"] == kernel.memory().to_json()


def test_a_function_that_is_no_kernel_has_no_memory_section():
    found = bounds.loads("func.func @f(%n: index) {\nreturn\n}").report()
    assert found.memory is None and 'id="memory"' not in found.html()


def test_the_status_is_that_of_dma_and_check(report, tmp_path):
    assert report(RACY, "--assume", "arg0[0] <= 16")[0] == 1
    assert report(FIXED, "--assume", "arg0[0] <= 16")[0] == 0
    opaque = tmp_path / "opaque.mlir"
    opaque.write_text(
        copies([]).replace("    return", '    "x.y"(%sem) ({^bb0: "x.z"() : () -> ()}) : (i32) -> ()\nreturn')
    )
    status, path, _ = report(opaque)
    assert status == 3 and "no upper bound" in path.read_text()


def test_each_witness_on_the_page_replays(report):
    _, path, _ = report(RACY, "--assume", "arg0[0] <= 16")
    worst, racing = (json.loads(html.unescape(each)) for each in re.findall(r'"witness">(.*?)<', path.read_text()))
    kernel = bounds.load(RACY)
    assert kernel.run(worst).total_bytes == kernel.assume("arg0[0] <= 16").dma().total.max
    assert [finding.kind for finding in kernel.run(racing).findings] == ["race_free"]


def test_what_was_replaced_is_shown(report):
    text = Parsed(report(PAGED, "--arg", "%16=3", "--default-sld-value", "7")[1].read_text()).text
    assert "%16 = 3" in text and "every other SMEM cell is 7" in text


def test_every_link_leads_within_the_page(report):
    parsed = Parsed(report(RACY)[1].read_text())
    ids = parsed.values("id")
    assert len(ids) == len(set(ids)) and not parsed.values("src")
    assert len(parsed.values("href")) > 10 and set(parsed.values("href")) <= {f"#{each}" for each in ids}


def test_text_from_the_dump_stays_text(report, tmp_path):
    dump = tmp_path / "<b>.mlir"
    dump.write_text(hostile_dump())
    text = report(dump, "--assume", "arg0[0] <= 16")[1].read_text()
    parsed = Parsed(text)
    assert (parsed.count("script"), parsed.count("img")) == (1, 0)
    assert parsed.text.count("<img src=x onerror=alert(1)>") > 5 and "<b>.mlir" in parsed.text
    assert "\x1b" not in text and "\u202e" not in text


@pytest.mark.parametrize("marked", [[], [1], [4500], [1, 2, 9, 19, 4497], range(5, 4500, 11)])
def test_the_listing_holds_every_line_once_beside_its_number(marked):
    lines = ["" if number % 7 in (0, 1) else f"<{number}>" for number in range(1, 4501)]
    page = listing("\n".join(lines) + "\n", {number: [] for number in marked})
    pairs = []
    for numbers, texts in re.findall(r"(?s)<pre>([\d\n]*)</pre><pre>\n(.*?)\n</pre>", page):
        pairs += zip(map(int, numbers.split()), html.unescape(texts).split("\n"), strict=True)
    assert pairs == list(enumerate(lines, 1))


def test_the_same_bytes_twice_and_without_matplotlib(tmp_path):
    program = "import sys; sys.modules['matplotlib'] = None; from bounds.cli import main; main()"
    for seed in "12":
        words = ["report", PAGED, *LENGTHS, "-o", tmp_path / seed, "--json"]
        done = subprocess.run(
            [sys.executable, "-c", program, *words], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True
        )
        assert json.loads(done.stdout)["path"] == str(tmp_path / seed)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_with_many_sites_safety_waits_for_more_effort(report, tmp_path, monkeypatch):
    monkeypatch.setattr(asking, "_MOST_SITES_CHECKED", 3)
    dump = tmp_path / "many.mlir"
    dump.write_text(copies([8, 16, 24, 32]))
    status, path, printed = report(dump)
    assert status == 3 and "--effort 2" in printed and "not checked" in path.read_text()
    assert report(dump, "--effort", "2")[0] == 1  # nothing waits for the copies


def test_a_stop_in_a_later_analysis_still_gives_a_page(report, monkeypatch):
    def stop(_, budget):
        budget.supervisor.overdue = True
        raise Stopped

    monkeypatch.setattr(asking, "trips", stop)
    status, path, _ = report(PAGED, *LENGTHS)
    assert status == 3 and "1,064,960" in path.read_text() and "the time ran out" in path.read_text()


def test_a_failed_run_leaves_the_old_page_whole(report, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    old = tmp_path / "report.html"
    old.write_text("old")
    assert report(PAGED, "--assume", "nonsense > 0")[0] == 2
    monkeypatch.setattr(saving.os, "fsync", full)
    status, _, printed = report(PAGED, *LENGTHS)
    assert status == 2 and "No space left" in printed
    assert old.read_text() == "old" and list(tmp_path.iterdir()) == [old]


def test_a_link_and_permissions_survive(report, tmp_path):
    real, link = tmp_path / "real.html", tmp_path / "link.html"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    report(PAGED, *LENGTHS, page=link)
    assert link.is_symlink() and real.read_text().startswith("<!DOCTYPE") and real.stat().st_mode & 0o777 == 0o640


def test_bad_destinations_are_refused(report, tmp_path, capsys):
    dump, pipe = tmp_path / "kernel.mlir", tmp_path / "pipe"
    dump.write_text(PAGED.read_text())
    os.mkfifo(pipe)
    causes = {dump: "is an input", tmp_path: "ordinary file", pipe: "ordinary file", tmp_path / "no" / "x": "folder"}
    for destination, cause in causes.items():
        status, _, printed = report(dump, page=destination)
        assert status == 2 and cause in printed
    assert dump.read_text() == PAGED.read_text() and pipe.is_fifo()
    assert driver.run(["report", str(dump)]) == 2 and "-o report.html" in capsys.readouterr().err
