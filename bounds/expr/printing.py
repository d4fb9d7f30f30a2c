"""Terms as a person would write them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, groupby

from bounds.expr.linear import combine, content, divide_exactly, parts
from bounds.expr.logic import maximum, not_
from bounds.expr.notation import AND, ATOM, BITS, COMPARISON, NOT, OR, PRODUCT, SUM, Latex, Loop, Plain, Text
from bounds.expr.rewrite import rebuild, substitute
from bounds.expr.tables import is_state, subscripts
from bounds.expr.term import BINDERS, INF, ZERO, Term, const, leaves, mentions, node, size, walk

DEEPEST = 60  # deeper operands are elided, which also bounds the recursion here
LONGEST = 20_000  # and so is whatever comes after about this many characters
_OVERHEAD = {
    "wrap": 45, "sum": 22, "all": 22, "ite": 6, "min": 3, "max": 3, "div": 4, "mod": 3, "pow2": 5, "le": 3,
    "bit_length": 10, "isqrt": 5,
}  # fmt: skip


def show(term: Term, names: Mapping[str, str] | None = None) -> str:
    """The term in the language of assumptions. `names` renames tables and variables."""
    return _Printer(term, names or {}, Plain()).text(term)[0]


def latex(term: Term, names: Mapping[str, str] | None = None) -> str:
    return _Printer(term, names or {}, Latex()).text(term)[0]


def length(term: Term) -> int:
    """Of the text, for choosing between equal terms. A minus sign in front reads badly."""
    text = show(term)
    return len(text) + 4 * (text.startswith("-") + text.count("(-"))


def printable(term: Term, limit: int = 2000) -> bool:
    """Whether `show` gives a whole formula over the inputs alone, of at most about `limit` characters."""
    if is_state(term):
        return False
    measures: dict[Term, tuple[int, int, frozenset[Term]]] = {}  # length, depth, unbound indices
    for part in walk([term]):
        op = part.op
        if op in ("var", "instance", "write", "either") or (op == "cell" and subscripts(part)[0]):
            return False
        inside = _absolute_of(part)
        operands = [measures[arg] for arg in (part.args if inside is None else (inside,))]
        length = _OVERHEAD.get(op, 0) + sum(measure[0] + 2 for measure in operands)
        depth = 1 + max((measure[1] for measure in operands), default=0)
        unbound = frozenset([part] if op == "index" else ()).union(*[measure[2] for measure in operands])
        if op in BINDERS:
            unbound = operands[0][2] - {part.args[1]} | operands[2][2]
        elif op in ("quot", "rem"):
            length, depth = 4 * length + 20, depth + 6
        elif op == "add":
            length += sum(len(_number(k)) + 3 for k in part.data[0] if abs(k) > 1) + len(_number(part.data[1]))
        elif not operands:
            length = len(_number(part.data) if op == "const" else str(part.data))
        if length > min(limit, LONGEST // 2) or depth > DEEPEST // 2:
            return False
        measures[part] = length, depth, unbound
    return not measures[term][2]


def _number(value: int) -> str:
    return hex(value) if value.bit_length() > 2048 else str(value)  # Python refuses long decimals


def _reading_order(text: Text) -> list[str | int]:
    """Puts `t[2]` before `t[10]`, and names before formulas."""
    pieces = re.split(r"([0-9]{1,18})", text[0])
    return [int("(" in text[0] or " " in text[0]), *[int(p) if at % 2 else p for at, p in enumerate(pieces)]]


def _negative(term: Term) -> bool:
    return all(k < 0 for k in parts(term)[0].values())


def _absolute_of(term: Term) -> Term | None:
    if term.op != "max" or len(term.args) > 3:
        return None
    values = [arg for arg in term.args if arg is not ZERO]
    if len(values) != 2 or values[0] is not -values[1]:
        return None
    return values[1] if _negative(values[0]) else values[0]


def _sides(value: Term) -> tuple[Term, Term, int]:
    """`(left, right, c)` with `value = left - right + c` and only positive coefficients on either side."""
    atoms, constant = parts(value)
    left = combine([(atom, k) for atom, k in atoms.items() if k > 0])
    return left, combine([(atom, -k) for atom, k in atoms.items() if k < 0]), constant


def _inequality(condition: Term) -> tuple[Term, str, Term]:
    left, right, constant = _sides(condition.args[0])
    if constant == 1 and left is not ZERO:
        return left, "<", right
    if left is ZERO or (constant > 0 and right is not ZERO):
        return left + constant, "<=", right
    return left, "<=", right - constant


class _Printer:
    def __init__(self, root: Term, names: Mapping[str, str], notation: Plain) -> None:
        self.root, self.names, self.notation = root, names, notation
        self.bound: dict[Term, str] = {}
        self.taken: set[str] | None = None
        self.depth = 0
        self.room = LONGEST

    def text(self, term: Term) -> Text:
        if self.room <= 0 or self.depth >= DEEPEST:
            self.room -= 3
            return self.notation.word("..."), ATOM
        self.depth += 1
        text = self._construct(term)
        self.depth -= 1
        self.room -= 2 if term.args else len(text[0]) + 2
        return text

    def _fitting(self, terms: Iterable[Term]) -> Iterator[Term]:
        """The terms, up to and including the first that will be elided."""
        for term in terms:
            last = self.room <= 0 or self.depth >= DEEPEST
            yield term
            if last:
                return

    def _texts(self, terms: Iterable[Term]) -> list[Text]:
        return [self.text(term) for term in self._fitting(terms)]

    def _commuting(self, terms: tuple[Term, ...]) -> list[Text]:
        texts = sorted(self._texts(term for term in terms if term.op != "const"), key=_reading_order)
        return texts + self._texts(term for term in terms if term.op == "const")

    def _construct(self, term: Term) -> Text:
        op, args, notation = term.op, term.args, self.notation
        match op:
            case "const":
                return _number(term.data), ATOM if term.data >= 0 else PRODUCT
            case "var" | "table":
                return notation.name(self.names.get(str(term.data), str(term.data))), ATOM
            case "index":
                return notation.name(self.bound.get(term, f"index{term.data}")), ATOM
            case "cell" | "instance":
                iteration, index = subscripts(term) if op == "cell" else (args[1:], ())
                text = self.text(args[0])[0]
                if iteration:
                    text += f"@({', '.join(at for at, _ in self._texts(iteration))})"
                return text + "".join(f"[{at}]" for at, _ in self._texts(index)), ATOM
            case "add":
                return self._sum(term)
            case "box":
                return self.text(args[0])
            case "mul":
                powers = [notation.power(text, len(list(run))) for text, run in groupby(self._commuting(args))]
                return notation.infix("*", powers, PRODUCT)
            case "div":
                dividend, divisor = args
                if divisor.lo > 0 and _rounds_up(dividend, divisor):
                    return notation.call("cdiv", [self.text(dividend - divisor + 1), self.text(divisor)])
                return notation.quotient(self.text(dividend), self.text(divisor), dividend.op == "mul")
            case "mod":
                return notation.call("mod", [self.text(args[0]), self.text(args[1])])
            case "quot" | "rem":
                return self.text(rebuild(term, args))
            case "wrap":
                half = 1 << term.data - 1
                shifted = notation.call("mod", [self.text(args[0] + half), self.text(const(2 * half))])
                return notation.infix("-", [shifted, self.text(const(half))], SUM)
            case "min" | "max":
                if (inside := _absolute_of(term)) is not None:
                    return notation.call("abs", [self.text(inside)])
                return notation.call(op, self._commuting(args))
            case "pow2":
                return notation.power_of_two(self.text(args[0]))
            case "bitand":
                return notation.infix("&", self._commuting(args), BITS, ATOM)
            case "ite" | "either":
                return notation.choice(self.text(args[0]), self.text(args[1]), self.text(args[2]))
            case "le":
                left, word, right = _inequality(term)
                if left.op == "const":
                    left, word, right = right, word.replace("<", ">"), left
                return notation.infix(word, [self.text(left), self.text(right)], COMPARISON)
            case "eq":
                return self._equation("==", args[0])
            case "not":
                return self._negation(args[0])
            case "and":
                return self._conjunction(args)
            case "sum" | "all":
                return self._generator(term, op)
        return notation.call(op, self._texts(args))

    def _sum(self, term: Term) -> Text:
        notation = self.notation
        atoms, constant = parts(term)
        if len(atoms) == 1 and term.args[0].is_condition:
            then, otherwise = const(constant + term.data[0][0]), const(constant)
            return self._switch(term.args[0], then, otherwise)
        common = content(term)
        if common > 1 and len(atoms) + bool(constant) > 1:
            common *= -1 if constant <= 0 and _negative(term) else 1
            return notation.infix("*", [(_number(common), ATOM), self.text(divide_exactly(term, common))], PRODUCT)
        added: list[tuple[Text, Text]] = []  # the atom, which gives the order, and its multiple
        subtracted: list[tuple[Text, Text]] = []
        for atom in self._fitting(atoms):
            factor = atoms[atom]
            if atom.is_condition and abs(factor) > 1:
                text, factor = self._switch(atom, const(abs(factor)), ZERO), factor // abs(factor)
            elif factor < 0 and atom.op == "div" and _negated_ceiling(atom):
                text, factor = notation.call("cdiv", [self.text(-atom.args[0]), self.text(atom.args[1])]), -factor
            else:
                text = self.text(atom)
            multiple = text
            if abs(factor) > 1:
                scaled = (text[0], ATOM) if atom.op == "mul" else text
                multiple = notation.infix("*", [(_number(abs(factor)), ATOM), scaled], PRODUCT)
                self.room -= len(multiple[0]) - len(text[0])
            (added if factor > 0 else subtracted).append((text, multiple))
        plus, minus = (
            [multiple for _, multiple in sorted(side, key=lambda pair: _reading_order(pair[0]))]
            for side in (added, subtracted)
        )
        pieces = [("+", text) for text in plus] + [("-", text) for text in minus]
        if constant:
            number = ("+" if constant > 0 else "-", (_number(abs(constant)), ATOM))
            self.room -= len(number[1][0])
            pieces.insert(0 if constant > 0 and not plus else len(pieces), number)
        sign, first = pieces[0]
        if sign == "-":  # `-a // b` would negate only `a`
            first = "-" + notation.operand(first, ATOM if "//" in first[0] else PRODUCT), PRODUCT
        if len(pieces) == 1:
            return first
        rest = "".join(f" {sign} {notation.operand(text, PRODUCT)}" for sign, text in pieces[1:])
        return notation.operand(first, PRODUCT) + rest, SUM

    def _switch(self, condition: Term, then: Term, otherwise: Term) -> Text:
        return self.notation.choice(self.text(condition), self.text(then), self.text(otherwise))

    def _equation(self, word: str, value: Term) -> Text:
        left, right, constant = _sides(-value if _negative(value) else value)
        if right is ZERO:
            return self.notation.infix(word, [self.text(left), self.text(const(-constant))], COMPARISON)
        sides = [self.text(left + max(constant, 0)), self.text(right + max(-constant, 0))]
        return self.notation.infix(word, sorted(sides, key=_reading_order), COMPARISON)

    def _negation(self, condition: Term) -> Text:
        if condition.op == "eq":
            return self._equation("!=", condition.args[0])
        if condition.op == "and":
            return self.notation.infix("or", self._commuting(tuple(map(not_, condition.args))), OR, NOT)
        if condition.op == "all":
            return self._generator(condition, "any")
        return f"{self.notation.word('not')} {self.notation.operand(self.text(condition), ATOM)}", NOT

    def _conjunction(self, conditions: tuple[Term, ...]) -> Text:
        """Two inequalities that share a middle become one chain."""
        links = {condition: _inequality(condition) for condition in conditions if condition.op == "le"}
        starting = {left: condition for condition, (left, _, _) in links.items() if left.op != "const"}
        chained: set[Term] = set()
        texts = []
        for condition, (left, word, middle) in links.items():
            following = starting.get(middle)
            if following is not None and chained.isdisjoint((condition, following)) and self.room > 0:
                chained.update((condition, following))
                _, next_word, right = links[following]
                start = self.notation.infix(word, [self.text(left), self.text(middle)], COMPARISON)
                texts.append(self.notation.infix(next_word, [(start[0], ATOM), self.text(right)], COMPARISON))
        texts += self._texts(condition for condition in conditions if condition not in chained)
        return self.notation.infix("and", sorted(texts, key=_reading_order), AND)

    def _generator(self, binder: Term, function: str) -> Text:
        if self.taken is None:
            self.taken = {self.names.get(str(leaf.data), str(leaf.data)) for leaf in leaves(self.root)}
        outer, outer_taken = self.bound, self.taken
        loops: list[Loop] = []
        body = binder
        while body.op == binder.op and len(loops) < 8:
            body, index, limit = body.args
            if limit.op == "max" and ZERO in limit.args:  # `range` clamps by itself
                limit = maximum(*[arg for arg in limit.args if arg is not ZERO])
            letters = chain("ijklmpqr", (f"i{number}" for number in count(1)))
            name = next(letter for letter in letters if letter not in self.taken)
            body, index, start = _from_its_start(body, index)
            loops.append((name, None if start is ZERO else self.text(start), self.text(start + limit)))
            self.bound, self.taken = {**self.bound, index: name}, self.taken | {name}
        where = None
        if function == "any":
            body = not_(body)
        elif function == "sum" and body.op == "ite" and body.args[2] is ZERO:
            where, body = self.text(body.args[0]), body.args[1]
        text = self.notation.over(function, self.text(body), loops, where)
        self.bound, self.taken = outer, outer_taken
        self.room -= 20 * len(loops)
        return text


def _from_its_start(body: Term, index: Term) -> tuple[Term, Term, Term]:
    """A body that reads `t[first + i]` is shorter with `i` running from `first`."""
    parts_of_body = list(walk([body]))
    inner = {part for part in parts_of_body if part.op in BINDERS}
    own = {index, *[binder.args[1] for binder in inner]}
    places = (at for part in parts_of_body if part.op == "cell" for at in part.args[1:] if parts(at)[0].get(index) == 1)
    start = next((at - index - parts(at)[1] for at in places), ZERO)
    if start is ZERO or mentions(start, own) or start.hi - start.lo == INF:
        return body, index, ZERO
    moved = node("index", (), index.data, start.lo, start.hi + index.hi)
    shifted = substitute(body, {index: moved - start})
    return (shifted, moved, start) if size(shifted) < size(body) and moved not in own else (body, index, ZERO)


def _rounds_up(dividend: Term, divisor: Term) -> bool:
    """Whether the dividend visibly has the form `x + divisor - 1`."""
    (atoms, constant), (added, offset) = parts(dividend), parts(divisor)
    if not added:
        return constant == offset - 1
    return all(atoms.get(atom) == k for atom, k in added.items()) and (len(atoms) > len(added) or constant >= offset)


def _negated_ceiling(quotient: Term) -> bool:
    """Whether `-quotient` reads better as a `cdiv`."""
    dividend, divisor = quotient.args
    if divisor.lo > 0:
        return _negative(dividend) and parts(dividend)[1] <= 0
    return any(k < 0 for k in parts(dividend)[0].values())
