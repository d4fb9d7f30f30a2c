"""Terms as MLIR's affine maps."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product

from bounds.expr import Term, combine, parts, settle, walk
from bounds.expr.printing import show

MOST_RESULTS = 64  # of an affine map
_LONGEST_MAP = 10_000
_LARGEST_INDEX = (1 << 63) - 1


def _is_operand(term: Term) -> bool:
    return term.op == "var" or (term.op == "cell" and all(at.op == "const" for at in term.args[1:]))


def operands_of(term: Term, names: Mapping[str, str] | None) -> dict[Term, str]:
    found = [(show(part, names), part) for part in walk([term]) if _is_operand(part)]
    return {part: name for name, part in sorted(found, key=lambda pair: pair[0])}


def to_affine_map(term: Term) -> tuple[str, str, list[Term]] | None:
    """`(kind, map, operands)` for `affine.apply`, `affine.min` or `affine.max`. The operands are the map's symbols."""
    term = settle(term)
    form = _one_extreme(term)
    if form is None:
        return None
    kind, results = form
    operands = list(operands_of(term, None))
    texts = {operand: f"s{at}" for at, operand in enumerate(operands)}
    for part in walk(results, set(texts)):
        text = _affine_expression(part, texts)
        if text is None or len(text) > _LONGEST_MAP:
            return None
        texts[part] = text
    symbols = f"[{', '.join(texts[operand] for operand in operands)}]" if operands else ""
    listed = sorted((texts[result] for result in results), key=lambda text: ("s" not in text, text))
    return kind, f"affine_map<(){symbols} -> ({', '.join(listed)})>", operands


def _one_extreme(root: Term) -> tuple[str, list[Term]] | None:
    """Moves every minimum, or every maximum, to the top, through sums and divisions by constants."""
    forms: dict[Term, tuple[str, list[Term]]] = {}
    for term in walk([root]):
        kinds, choices = [forms[arg][0] for arg in term.args], [forms[arg][1] for arg in term.args]
        if term.op == "add":
            flipped = {"min": "max", "max": "min"}
            kinds = [flipped.get(kind, kind) if k < 0 else kind for kind, k in zip(kinds, term.data[0])]
        extremes = {"min", "max"}.intersection([*kinds, term.op])
        if not extremes:
            forms[term] = "apply", [term]
            continue
        if term.op in ("min", "max", "box"):
            results = [choice for listed in choices for choice in listed]
        elif term.op == "div" and term.args[1].op == "const":
            results = [choice // term.args[1] for choice in choices[0]]
        elif term.op == "add":
            results = [
                combine(zip(picked, term.data[0]), term.data[1])
                for picked, _ in zip(product(*choices), range(MOST_RESULTS + 1))
            ]
        else:
            return None
        if len(extremes) > 1 or len(results) > MOST_RESULTS:
            return None
        forms[term] = extremes.pop(), list(dict.fromkeys(results))
    return forms[root]


def _affine_expression(term: Term, texts: dict[Term, str]) -> str | None:
    def tight(part: Term) -> str:
        return f"({texts[part]})" if " " in texts[part] else texts[part]

    atoms, constant = parts(term)
    if max(map(abs, (constant, *atoms.values()))) > _LARGEST_INDEX:
        return None
    if term.op in ("add", "const"):
        pieces = [(k < 0, tight(atom) + (f" * {abs(k)}" if abs(k) > 1 else "")) for atom, k in atoms.items()]
        pieces = sorted(pieces) + ([(constant < 0, str(abs(constant)))] if constant or not atoms else [])
        rest = "".join(f" {'-' if negative else '+'} {text}" for negative, text in pieces[1:])
        return "-" * pieces[0][0] + pieces[0][1] + rest
    if term.op == "mul":
        return " * ".join(sorted(map(tight, term.args)))
    if term.op in ("div", "mod") and term.args[1].lo > 0:  # MLIR leaves other divisors undefined
        return f"{tight(term.args[0])} {'floordiv' if term.op == 'div' else 'mod'} {tight(term.args[1])}"
    return texts[term.args[0]] if term.op == "box" else None
