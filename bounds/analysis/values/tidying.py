"""Rewrites of a parametric bound that keep its value, and make it read as the program does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.smt.prover import Prover, Undecided

_LARGEST_TIDIED = 120  # nodes


def renamed(root: Term, symbols: Mapping[Term, Term], allowed: Callable[[Term], bool]) -> Term:
    """The term with a symbol for each meaning in `symbols`, even where a sum has been merged into a larger one."""
    rename = e.Substitution(dict(symbols))
    sums: dict[Term, list[tuple[int, Term]]] = {}  # by atom: its coefficient in something that is zero
    for meaning, symbol in symbols.items():
        if meaning.op == "add":
            atoms, constant = e.parts(meaning)
            zero = e.combine([*[(rename(atom), k) for atom, k in atoms.items()], (symbol, -1)], constant)
            for atom, k in e.parts(zero)[0].items():
                sums.setdefault(atom, []).append((k, zero))

    def strangers(term: Term) -> list[Term]:
        return [atom for atom in e.parts(term)[0] if not allowed(atom)]

    def regrouped(old: Term, args: Sequence[Term]) -> Term:
        term = e.rebuild(old, args)
        for atom in strangers(term) if term.op == "add" else ():
            for k, zero in sums.get(atom, ()):
                other = term - zero * (e.parts(term)[0].get(atom, 0) // k)
                term = other if len(strangers(other)) < len(strangers(term)) else term
        return term

    return e.Rewrite(regrouped)(rename(root)) if sums else rename(root)


def without_exact_divisions(root: Term, symbols: Mapping[Term, Term]) -> Term:
    """`16 * (i // 16)` is `i`, if that is a multiple of 16."""
    meant = e.Substitution({symbol: meaning for meaning, symbol in symbols.items()})

    def undone(old: Term, args: Sequence[Term]) -> Term:
        term = e.rebuild(old, args)
        for atom, k in e.parts(term)[0].items() if term.op == "add" else ():
            if atom.op == "div" and (divisor := atom.args[1].constant) and k % divisor == 0:
                remainder = (meant(atom.args[0]) % divisor).constant
                if remainder is not None:
                    term = term - atom * k + (atom.args[0] - remainder) * (k // divisor)
        return term

    return e.Rewrite(undone)(root)


def has_pieces(term: Term) -> bool:
    return e.size(term) <= _LARGEST_TIDIED and any(part.op == "ite" for part in e.walk([term]))


def without_pieces(term: Term, prover: Prover, *given: Term) -> Term:
    """Minima and maxima in place of choices, where the prover's conditions make them equal."""
    if term.op == "ite":
        condition = term.args[0]
        then = without_pieces(term.args[1], prover, *given, condition)
        otherwise = without_pieces(term.args[2], prover, *given, e.not_(condition))
        forms = (then, otherwise, e.minimum(then, otherwise), e.maximum(then, otherwise))
        equal = (form for form in forms if prover.proves(e.eq(form, term), *given))
        return next(equal, e.ite(condition, then, otherwise))
    if term.op in ("div", "mod") and given:
        try:
            model = prover.find(*given, about=[term])
        except Undecided:
            return term
        if model is not None and prover.proves(e.eq(term, model(term)), *given):
            return e.const(model(term))
    if term.op in ("add", "min", "max"):
        return e.rebuild(term, [without_pieces(arg, prover, *given) for arg in term.args])
    return term
