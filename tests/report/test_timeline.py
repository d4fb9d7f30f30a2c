from xml.etree import ElementTree

from report.samples import RACY, Parsed

import bounds


def drawing(html):
    return ElementTree.fromstring(html[html.index('<div class="timeline">') :].partition("</div>")[0] + "</div>")[0]


def racy(text=None):
    return bounds.loads(text or RACY.read_text()).assume("arg0[0] <= 16")


def test_the_clash_lies_on_the_bar_of_the_dma_after_the_missing_wait():
    svg = drawing(racy().name(arg3="slots", arg4="done").check()._repr_html_())
    texts = {each.text: float(each.get("x")) for each in svg.iter("text")}
    assert {"slots[0]", "done[0]", "done[1]", "missing: wait for 4,096 bytes on done[1]"} <= texts.keys()

    def across(style):
        boxes = [each for each in svg.iter("rect") if each.get("class") == style]
        return [(float(box.get("x")), float(box.get("x")) + float(box.get("width"))) for box in boxes]

    ((start, end),), (read,) = across("fills bad"), across("touch bad")
    (missing,) = (float(each.get("d")[1:].partition(" ")[0]) for each in svg if each.get("class") == "link open")
    assert start < missing < read[0] < read[1] < end == texts["too late"]
    assert across("clash") == [read, read]


def test_every_surface_draws_the_same():
    kernel = racy()
    finding = kernel.check().findings[0]
    pages = [
        kernel.report().html(),
        *(it._repr_html_() for it in (finding, finding.story, kernel.run(finding.witness))),
    ]
    assert len({ElementTree.tostring(drawing(page)) for page in pages}) == 1


def test_a_dollar_in_a_name_is_no_tex_and_does_not_end_the_drawing():
    html = racy(RACY.read_text().replace("%arg5", "%a$b$")).check()._repr_html_()
    svg = drawing(html)
    assert any("".join(each.itertext()).startswith("%a$b$") for each in svg.iter("text"))
    assert not list(svg.iter("span")) and all(text == "$" for text in Parsed(html).texts if "$" in text)
