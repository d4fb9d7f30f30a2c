"""A likely slip is an error that says what to write. What is near it, and meant, keeps Python's meaning."""

import pytest

from bounds.errors import InputError
from bounds.expr import Table, Valuation
from bounds.expr.codegen import evaluate
from bounds.expr.parsing import parse

NAMES = {"a": 6, "b": 3, "%2": 5, "%3": 1}


def read(text):
    return parse(text, lambda name: Table(name, (), -100, 100).term)


@pytest.mark.parametrize(
    "text, advice, column",
    [
        ("a <= 2^9", "`2**9` or `512`", 7),
        ("  a <= 2 ^ 31 - 1", "`2**31` or `2147483648`", 10),
        ("a <= 4 * 10^3", "`10**3` or `1000`", 12),
        ("a <= b*2^10", "`2**10` or `1024`", 9),
        ("a <= 2^(4 + 5)", "not a power", 7),
        ("a >= 0 & a <= 5", "write `and`", 8),
        ("0 <= %2 & %2 <= 5", "write `and`", 9),
        ("a < 5 & b < 3", "write `and`", 7),
        ("0 <= a <= b & 0 <= b <= 9", "write `and`", 13),
        ("a == 1 | a == 2", "write `or`", 8),
        ("~(a < 5)", "write `not`", 1),
        ("a == 1 or 2", "`a in (1, 2)`", 11),
        ("a <= 1 << 20 - 1", "`(1 << a) - b`", 11),
        ("a <= 1e3", "`1000`", 6),
        ("a <= 1,500", "`1500`", 1),
        ("a <= 1,024", "without commas", 8),
        ("a <= 4k", "`4096`", 6),
        ("a = 4", "`==`", 3),
        ("a / 4 <= b", "`//`", 3),
    ],
)
def test_a_slip_is_refused(text, advice, column):
    with pytest.raises(InputError) as caught:
        read(text)
    assert advice in caught.value.cause
    assert caught.value.column == column


@pytest.mark.parametrize(
    "text",
    [
        "a ^ 2", "2 ^ a", "a^2", "a * 2 ^ 10", "a % 4^1", "%2^3", "0x2 ^ 0x9", "a ^ b ^ 1", "0 <= a & 7 <= 6",
        "0 <= 7 & a <= 6", "0 <= %2 & %3 <= 1", "a & 3 == 2", "a > (0 & a) < 9", "(a < 9) & (b < 4)",
        "(a < 9) & ~(b < 3)", "~a", "1 << (3 - 1)", "1 << b - 1", "a == 1 or b", "a == 1 or True",
    ],
)  # fmt: skip
def test_what_is_meant_is_still_read(text):
    python = text.replace("%2", "5").replace("%3", "1")
    values = Valuation({name: [value] for name, value in NAMES.items()})
    expected = eval(python, dict(NAMES))
    assert evaluate(read(text), values) == (bool(expected) if " or " in text else expected)
