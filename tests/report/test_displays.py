import pytest
from report.samples import PAGED, RACY, Parsed, hostile_dump

import bounds


def shown(thing):
    return Parsed(thing._repr_html_()).text


def everything(kernel):
    traffic, safety = kernel.dma(), kernel.check()
    yield from (kernel, traffic, traffic.total, *traffic.sites, kernel.trips(), *kernel.loops, safety, *safety.findings)
    yield from (safety.race_free, kernel.run({"arg0": [2]}), kernel.overlap("95:target", "105:source"))


def test_results_show_their_answers_with_formulas_in_latex():
    kernel = bounds.load(PAGED).name(arg1="lengths").assume("0 <= lengths[i] <= 512")
    traffic = kernel.dma()
    assert "lengths (shape 4)" in shown(kernel) and "0 <= lengths[i] <= 512" in shown(kernel)
    assert "16,384 to 1,064,960 bytes" in shown(traffic) and "paged_copy.py:26" in shown(traffic)
    latex = traffic.total.formula._repr_latex_()
    assert r"\left\lceil \frac{\mathrm{lengths}[i]}{64}" in latex
    assert latex in shown(traffic) and latex in shown(traffic.total)
    assert "0 to 8" in shown(kernel.loops[1]) and "grid[0]" in shown(kernel.trips())
    assert "refuted" in shown(kernel.prove("%16 < 8")) and "proved" in shown(kernel.prove("%16 <= 8"))


def test_a_finding_shows_both_parties_and_the_input():
    safety = bounds.load(RACY).assume("arg0[0] <= 16").check()
    for text in (shown(safety), shown(safety.findings[0])):
        for wanted in ("double_buffer.py:35", "double_buffer.py:33", "arg0 = [2]", "arg0[0] <= 16"):
            assert wanted in text


def test_coverage_shows_as_a_verdict_with_its_claim(request):
    kernel = bounds.load(request.config.rootpath / "docs/examples/ragged_rows.mlir").assume("arg0[i] == 0")
    parsed = Parsed(kernel.covers("arg2")._repr_html_())
    assert parsed.count("pre") == 0
    assert all(it in parsed.text for it in ("refuted", "every element of arg2 is written", "nothing writes arg2[0, 0]"))


def test_a_kernel_with_a_bad_assumption_still_shows():
    assert "unknown name lenghts" in shown(bounds.load(PAGED).assume("lenghts[0] > 0"))


@pytest.mark.parametrize("assumed", [(), ("arg0[0] <= 16",)])
def test_text_from_the_dump_is_neither_markup_nor_tex(assumed):
    hostile = 0
    for thing in everything(bounds.loads(hostile_dump()).assume(*assumed)):
        parsed = Parsed(thing._repr_html_())
        assert parsed.count("script") == parsed.count("img") == 0
        # MathJax matches delimiters within one piece of text.
        typeset = [text for text in parsed.texts if len(text) > 1 and set(text) & set("$\\")]
        assert len(typeset) == parsed.values("class").count("formula")
        assert all(text.startswith(r"$\displaystyle") and "alert" not in text for text in typeset)
        hostile += "<img src=x" in parsed.text
    assert hostile > 5
