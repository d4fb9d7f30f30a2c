import json
import re

import pytest
from notebooks.executing import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def kinds_of_output(notebook):
    return [[sorted(each.get("data") or [each["name"]]) for each in cell["outputs"]] for cell in code_cells(notebook)]


def test_there_are_notebooks():
    assert len(NOTEBOOKS) >= 4


@each_notebook
def test_it_runs_and_shows_what_is_stored(path):
    """Each notebook asserts the figures that its prose gives."""
    text = path.read_text(encoding="utf-8")
    for extra in ("nbclient", "ipykernel", "matplotlib", *["jax"] * ("import jax" in text)):
        pytest.importorskip(extra, reason=f"running the notebooks needs {extra}: pip install '.[dev]'")
    fresh = executed(path)
    for cell in code_cells(fresh):  # such as matplotlib's remark on building its font cache
        cell["outputs"] = [each for each in cell["outputs"] if each.get("name") != "stderr"]
    assert kinds_of_output(fresh) == kinds_of_output(json.loads(text))


@each_notebook
def test_it_is_stored_small_and_without_traces_of_a_machine(path):
    text = path.read_text(encoding="utf-8")
    cells = code_cells(json.loads(text))
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert len(text) < 200_000
    without_pictures = re.sub(r'"image/png": "[^"]*"', "", text)
    assert without_pictures != text
    assert not re.search(r"/(tmp|home|root|Users|var|work)/|ipykernel_|\d{4}-\d\d-\d\dT|at 0x", without_pictures)
