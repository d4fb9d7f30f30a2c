import pytest
from report.browser import CHROMIUM, Browser
from report.samples import RACY, copies, hostile_dump

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
TARGET_IS_IN_VIEW = """{ const box = document.querySelector(":target").getBoundingClientRect();
    0 <= box.top && box.bottom <= innerHeight }"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def show(browser, report, tmp_path):
    """Opens the report of a text. Whatever the test does, the page must load nothing else and log no error."""
    pages = []

    def show(text, *words, **size):
        (tmp_path / "dump.mlir").write_text(text)
        pages.append(report(tmp_path / "dump.mlir", *words)[1])
        assert pages[0].exists()
        browser.open(pages[0], **size)

    yield show
    assert [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")] == [pages[0].as_uri()]
    assert browser.seen("Log.entryAdded") == browser.seen("Runtime.exceptionThrown") == []


def test_sites_sort_by_value_in_both_directions(browser, show):
    def column(number):
        return [int(text.replace(",", "")) for text in browser.texts(f"#sites td:nth-child({number})")]

    rows = [16, 2000, 8, 200, 24, 32, 40, 48]  # as text, they and their lines would sort otherwise
    show(copies(rows))
    assert column(2) == sorted((512 * n for n in rows), reverse=True)
    browser.click("#sites th:nth-child(1) button")
    assert column(1) == list(range(10, 2, -1))
    browser.click("#sites th:nth-child(1) button")
    assert column(1) == list(range(3, 11)) and column(2) == [512 * n for n in rows]
    for _ in range(2):
        browser.click("#sites th:nth-child(2) button")
    assert column(2) == sorted(512 * n for n in rows)
    assert browser.texts("th[aria-sort=ascending]") == ["most bytes"]
    browser.click("#sites th:nth-child(6) button")
    assert column(1) == [3 + rows.index(n) for n in sorted(rows)]  # each buffer is named after its rows


def test_links_lead_to_the_source_and_back(browser, show):
    show(RACY.read_text(), "--assume", "arg0[0] <= 16")
    line = int(browser.texts("#sites td a")[0])
    browser.click("#sites td a")
    assert browser.texts(":target pre") == [str(line), RACY.read_text().split("\n")[line - 1] + "\n"]
    assert "enqueue_dma" in browser.texts(":target")[0] and browser.evaluate(TARGET_IS_IN_VIEW)
    browser.click(f"#L{line} + p a")
    assert browser.texts("tr:target td")[0] == str(line) and browser.evaluate(TARGET_IS_IN_VIEW)
    browser.click("#finding0 a")
    assert "vector.load" in browser.texts(":target")[0]
    browser.click(".listing summary")
    assert browser.evaluate("document.querySelector('.listing details pre').checkVisibility()")


def test_a_link_reaches_far_into_a_long_listing(browser, show):
    show(copies([8] * 600 + [16] + [8] * 100))
    browser.click("#sites td a")
    browser.screenshot()  # which waits for a frame
    assert browser.texts(":target pre")[0] == "603" and browser.evaluate(TARGET_IS_IN_VIEW)


def test_hostile_names_run_nothing(browser, show):
    show(hostile_dump(), "--assume", "arg0[0] <= 16")
    assert browser.evaluate("[document.scripts.length, document.images.length]") == [1, 0]
    assert "<img src=x onerror=alert(1)><script>" in browser.evaluate("document.title")
    assert not browser.seen("Page.javascriptDialogOpening")


def test_the_plots_are_drawn_and_the_page_fits_a_phone(browser, show):
    show(RACY.read_text(), "--assume", "0 <= arg0[0] <= 16", width=390)
    widths = browser.evaluate("[...document.querySelectorAll('.plots svg')].map(e => e.getBoundingClientRect().width)")
    assert len(widths) == 2 and min(widths) > 300
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
