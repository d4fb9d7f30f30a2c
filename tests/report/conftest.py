import pytest

from bounds.cli import driver


@pytest.fixture
def report(tmp_path, capsys):
    """Runs `bounds report`, and gives the status, the page's path and what was printed."""

    def run(*words, page=None):
        page = page or tmp_path / "report.html"
        status = driver.run(["report", *map(str, words), "-o", str(page)])
        return status, page, "".join(capsys.readouterr())

    return run
