from pathlib import Path

from bounds.report.op_reference import op_reference


def test_the_op_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "ops.md"
    assert page.read_text() == op_reference(), "run: python -m bounds.report.op_reference > docs/ops.md"
