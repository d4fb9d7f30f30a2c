"""What tells the parts of MLIR text apart when no dialect is known.

Only an op's own parser knows where its custom form ends. Here it ends where the next op, a block label or the
region's closing brace begins, outside all brackets.
"""

from __future__ import annotations

from functools import lru_cache

from bounds.ir.text import ANY_STRING, DYNAMIC_SIZES, NAME, STRING, group_end, is_group, pattern

GAP = r"(?:\s++|//[^\n]*+)*+"
USE = rf"%{NAME}(?:#[0-9]++)?"
_DOTTED = r"[A-Za-z_][A-Za-z0-9_$]*+(?:\.[A-Za-z0-9_$]++)++"
_AFTER_NAME = r"(?=[\s(<\[{}%@^\"]|//|\Z)"
# Ops of the builtin and func dialects may drop their prefix.
_UNDOTTED = r"(?:return|yield)(?![\w$.])|call(?=\s*+@)|call_indirect(?=\s*+%)|module(?=\s*+(?:[@{]|attributes\b))"
_RESULT = rf"%{NAME}(?:\s*+:\s*+[0-9]++)?"
_QUOTED = r'"[\w$.-]++"(?=\s*+\()'

OP_HEAD = (
    rf"(?:(?P<results>{_RESULT}(?:{GAP},{GAP}{_RESULT})*+){GAP}={GAP})?"
    rf"(?P<name>{_QUOTED}|{_DOTTED}{_AFTER_NAME}|{_UNDOTTED}|(?(results)(?!(?:min|max|affine_map)\b)[a-z_]\w*+{_AFTER_NAME}|(?!)))"
)
ALIAS_HEAD = r"([#!][A-Za-z_][\w$.-]*+)[ \t]*+=\s*+"
RESULT = rf"(%{NAME})(?:\s*+:\s*+([0-9]++))?"
RESULT_LIST = rf"{_RESULT}(?:{GAP},{GAP}{_RESULT})*+"

# What may be an op with at most one result that fills its line, and a following line that does not continue it.
PLAIN_LINE = rf'([ \t]*+)(?:(%{NAME}) = )?("{_DOTTED}"(?=\()|{_DOTTED}(?=[ \n]))([^\n]{{,8192}}+)\n'
AFTER_PLAIN_LINE = rf'{GAP}(?:(?:%{NAME}(?::[0-9]++)? = )?(?:"{_DOTTED}"\(|{_DOTTED}[ \n])|\}})'

TOKEN = (
    rf"({GAP})(?:(?P<value>{USE})|(?P<word>[A-Za-z_][\w$.]*+)|(?P<open>[(\[{{]|<(?!=))|(?P<close>[)\]}}>])"
    rf"|(?P<mark>->|<=|[-+*:,=?|])|(?P<string>{STRING})|(?P<atom>[0-9][\w.]*+|[#!][\w$.]++|@(?:{STRING}|{NAME}))"
    rf"|(?P<label>\^{NAME})|(?P<stray>.)|(?P<end>\Z))"
)
# Inside angle brackets and dictionaries only brackets, values and line breaks matter, so the rest comes in runs.
INNER_TOKEN = (
    rf"({GAP})(?:(?P<run>(?:[^-\"%/()\[\]{{}}<>\n§]++|->?|<=|/(?!/)|{STRING})++)|(?P<open>[(\[{{<])|(?P<close>[)\]}}>])"
    rf"|(?P<value>{USE})|(?P<stray>.)|(?P<end>\Z))"
)

# Words that join the parts of an op. A line may end or begin with one.
JOINING_WORDS = frozenset(
    {"to", "into", "from", "step", "in", "by", "as", "at", "with", "else", "do", "case", "default", "attributes"}
    | {"masked", "slmask", "min", "max", "kernel", "private", "public", "nested"}
)
JOINING_MARKS = frozenset({":", ",", "=", "->", "+", "-", "*"})

_DICTIONARY_START = rf"\{{{GAP}(?:(?P<key>{STRING}|[\w$.-]++){GAP})?(?P<next>[=,}}])(?P<typed>[ \t]*+:)?"
# An op inside brackets means that one of them was left open.
_SWALLOWED_OP = rf'(?:%{NAME} = )?(?:"{_DOTTED}"\([%)]|{_DOTTED} ++%)'


def opens_region(text: str, brace: int, after_region: bool) -> bool:
    """Whether a brace at the top level of a custom form opens a region rather than an attribute dictionary."""
    match = pattern(_DICTIONARY_START).match(text, brace)
    if match is None:
        return pattern(DYNAMIC_SIZES).match(text, brace) is None
    if match["next"] != "}" or match["typed"] or after_region:
        return False
    key = match["key"]
    # A lone name may be a unit attribute or an op without operands. Printers put no space around the former.
    return key is None or is_terminator(key) or ("." in key and match.start("key") > brace + 1)


def is_terminator(name: str) -> bool:
    return name.rpartition(".")[2] in ("yield", "return", "terminator")


def starts_label(text: str, end_of_name: int, first_on_line: bool) -> bool:
    """Whether a `^name` begins a block rather than being a branch's target."""
    position = end_of_name
    if arguments := pattern(r"[ \t]*+\(").match(text, position):
        position = group_end(text, arguments.end() - 1) or position
    return pattern(r"\s*+:" if first_on_line else ":").match(text, position) is not None


def looks_like_op(text: str, position: int) -> bool:
    return pattern(_SWALLOWED_OP).match(text, position) is not None


def is_location(text: str) -> bool:
    """Whether `text` is exactly one `loc(...)`, with no value in it."""
    if pattern(r"loc\(#?[A-Za-z0-9_]++\)").fullmatch(text):
        return True
    # A `%` marks the end: it survives unless an unclosed string takes it.
    brackets = pattern(rf'{ANY_STRING}|[^"%/()\[\]{{}}<>]++').sub("", text + "%")
    return text.endswith(")") and brackets.endswith("%") and _is_one_call(brackets[:-1])


@lru_cache(maxsize=1024)
def _is_one_call(brackets: str) -> bool:
    return "%" not in brackets and "/" not in brackets and is_group(brackets, "(")
