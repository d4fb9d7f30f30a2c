"""One way for a requirement to fail, read off a model, and then freed of the loops' counters and state."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from fractions import Fraction
from itertools import islice

from bounds import expr as e
from bounds.engine.inputs.fleet import DEVICE
from bounds.expr import Term
from bounds.expr.identifiers import FREE_NAMES
from bounds.expr.term import BINDERS

_MOST_STEPS, _MOST_LANES = 24, 1024
_TESTS = ("le", "eq", "not", "and")


def reads(*terms: Term) -> list[Term]:
    """The cells that are read, apart from those within subscripts."""
    return [part for part in e.walk(terms, children=_outside_subscripts) if part.op == "cell"]


def _outside_subscripts(term: Term) -> tuple[Term, ...]:
    return () if term.op == "cell" else term.args


def is_index(term: Term) -> bool:
    """Whether it is a subscript that stands for every row."""
    return term.op == "var" and term.data in FREE_NAMES


def unknowns(*terms: Term, in_subscripts: bool = True) -> list[Term]:
    """The counters and the state in the terms."""
    parts = e.walk(terms) if in_subscripts else e.walk(terms, children=_outside_subscripts)
    return [part for part in parts if part.op == "var" and not is_index(part)]


def is_load(term: Term, undefined: Container[str]) -> bool:
    """Whether it is a cell if that exists, and else undefined."""
    return term.op == "ite" and term.args[2].op == "cell" and e.table_of(term.args[2].args[0]).name in undefined


def _varying(term: Term) -> bool:
    return not all(map(is_index, e.leaves(term)))


class Failure:
    """`fault` is the comparison that goes wrong, and `guards` those that lead to it. The model meets them all.

    Each step keeps `fault` a consequence of the failure, so that denying it is enough to prevent this one.
    """

    def __init__(
        self, model: Callable[[Term], int], fault: Term, context: Sequence[Term], undefined: Container[str]
    ) -> None:
        self._model, self._undefined, self._rows = model, undefined, dict[Term, Term]()
        self._causes: list[Term] = []  # overflows, and loads that miss their table
        self._resolved: dict[Term, Term] = {}
        self.guards: list[Term] = []
        own = [*self._literals(fault)]
        self.guards += [literal for condition in context for literal in [*self._literals(condition)]]
        blamed = [literal for literal in own if literal not in self.guards]
        self.fault = self._causes[0] if self._causes else (blamed or own or [e.TRUE])[-1]
        self.guards = [self._by_model(it) for it in dict.fromkeys([*own, *self.guards]) if it is not self.fault]

    def in_place(self, term: Term) -> Term:
        """With the row that fails for each index."""
        return e.substitute(term, self._rows)

    def value(self, term: Term) -> int:
        return self._model(self.in_place(term))

    def _literals(self, condition: Term) -> Iterator[Term]:
        """Comparisons that hold in the model, and give the condition its value there."""
        condition = e.truth(condition)
        if condition.op == "not":
            yield from self._literals(condition.args[0])
        elif condition.op == "and":
            failing = sorted((arg for arg in condition.args if not self.value(arg)), key=e.size)
            for arg in failing[:1] or sorted(condition.args, key=lambda arg: arg.op in ("not", "and")):
                yield from self._literals(arg)
        elif condition.op == "all":  # as over the lanes of a gather's indices
            lanes = (
                e.instantiate(condition, e.const(at)) for at in range(min(self.value(condition.args[2]), _MOST_LANES))
            )
            for lane in islice((it for it in lanes if not self.value(it)), 1):
                yield from self._literals(lane)
        elif condition.op in ("le", "eq"):
            side = self._resolve(condition.args[0])
            if condition.op == "eq" and self.value(side) and side.lo < 0 < side.hi and side.op != "mod":
                literal = e.lt(side, 0) if self.value(side) < 0 else e.gt(side, 0)
            else:
                literal = e.rebuild(condition, [side])
                literal = literal if self.value(literal) else e.not_(literal)
            yield from [literal] * (literal.op != "const")

    def _resolve(self, term: Term) -> Term:
        """Without choices and wrap-around."""
        if term not in self._resolved:
            if term.op in (*_TESTS, "ite"):
                test = term if term.op in _TESTS else term.args[0]
                literals = [*self._literals(test)]
                self.guards += literals
                self._causes += literals[-1:] if is_load(term, self._undefined) and not self.value(test) else []
                arms = (e.ONE, e.ZERO) if term.op in _TESTS else term.args[1:]
                found = self._resolve(arms[0 if self.value(test) else 1])
            elif term.op == "max" and any(arg.op == "const" for arg in term.args):
                chosen = max(term.args, key=self.value)
                self.guards += [it for arg in term.args for it in self._literals(e.ge(chosen, arg))]
                found = self._resolve(chosen)
            elif term.op == "wrap":
                found, (low, high) = self._resolve(term.args[0]), e.signed_range(term.data)
                self._causes += filter(self.value, (e.lt(found, low), e.gt(found, high)))
            elif term.op in BINDERS or e.is_state(term) or not term.args:
                found = term
            else:
                found = e.rebuild(term, [self._resolve(arg) for arg in term.args])
            self._resolved[term] = found
        return self._resolved[term]

    def _by_model(self, term: Term) -> Term:
        """With the operand that the model picks for each `min` and `max` of counters."""

        def step(part: Term, args: Sequence[Term]) -> Term:
            if part.op in ("min", "max") and unknowns(*args, in_subscripts=False):
                return (min if part.op == "min" else max)(args, key=self.value)
            return e.rebuild(part, args)

        return e.Rewrite(step, enters_binders=False)(term)

    def _with_plainest_operands(self) -> None:
        """Each `min` and `max` in the fault gives way to an operand, unless that would ask for much more."""
        while self.fault.op == "le":
            side = self.fault.args[0]
            choices = ((atom, n) for atom, n in e.parts(side)[0].items() if atom.op in ("min", "max"))
            if (found := next(filter(None, (self._without(side, *it) for it in choices)), None)) is None:
                break
            self.fault = e.le(found[0], 0)
        self.fault = self._by_model(self.fault)

    def _without(self, side: Term, atom: Term, factor: int) -> list[Term]:
        """If a sum with a `min` is too high, so is that with any operand. The end of a slice is the plainest."""
        arms = sorted((side + (arg - atom) * factor for arg in atom.args), key=lambda it: abs(self.value(it - side)))
        if atom.op != ("min" if factor < 0 else "max"):
            return arms
        if unknowns(atom, in_subscripts=False):
            return sorted(arms, key=lambda it: (e.le(it, 0) is e.TRUE, len(unknowns(it, in_subscripts=False))))
        plain = [arm for arm in arms if len(reads(arm)) == 1]
        ends = [arm for arm in plain if (arm - side + atom * factor).op != "const"]
        return ends or [arm for arm in plain if e.content(arm - e.parts(arm)[1]) >= atom.hi * abs(factor)]

    def freed(self, order: Sequence[Term]) -> Term | None:
        """Takes out the unknowns, innermost first in `order`. Gives one that nothing bounds, if that stops it."""
        rank = {variable: at for at, variable in enumerate(order)}

        def depth(term: Term) -> tuple[bool, int]:
            return term.op != "var", max(rank.get(it, len(order)) for it in unknowns(term))

        for _ in range(_MOST_STEPS):
            self._with_plainest_operands()
            if not (left := unknowns(self.fault)) and not self._rows_read():
                return None
            in_rows = set(unknowns(*reads(self.fault)))
            atoms = e.parts(self.fault.args[0])[0] if self.fault.op == "le" else {}
            loose = [atom for atom in atoms if not in_rows.issuperset(unknowns(atom, in_subscripts=False))]
            if loose and not self._bounded(atom := max(loose, key=depth)):
                return atom
            if not loose and not self._over_all_rows():
                break
        return next(iter(left), None)

    def _bounded(self, atom: Term) -> bool:
        """Replaces an atom by the limit that it is nearest to, on the side where the fault is worse."""
        side = self.fault.args[0]
        factor = e.parts(side)[0][atom]
        known = [it.args[0] * sign for it in self.guards for sign in {"le": (1,), "eq": (1, -1)}.get(it.op, ())]
        if atom.op == "div" and atom.args[1].op == "const":
            known += [atom * atom.args[1] - atom.args[0], atom.args[0] - (atom + 1) * atom.args[1] + 1]
        known += [atom - atom.args[0]] if atom.op == "mod" and atom.args[0].lo >= 0 else []
        limits = [(it, n) for it in known if (n := e.parts(it)[0].get(atom, 0)) * factor < 0]
        limits = [(it, n) for it, n in limits if atom not in e.walk([it - atom * n])]
        if abs(end := atom.lo if factor > 0 else atom.hi) < 1 << 30:
            limits.append(((atom - int(end)) * (-1 if factor > 0 else 1), -1 if factor > 0 else 1))
        limits = [(it, n) for it, n in limits if e.le(side * abs(n) + it * abs(factor), 0) is not e.TRUE]
        if not limits:
            return False
        limit, n = max(limits, key=lambda pair: Fraction(self.value(pair[0]), abs(pair[1])))
        self.fault = e.le(side * abs(n) + limit * abs(factor), 0)
        self.guards = [it for it in self.guards if it.args[:1] != (limit,)]
        return True

    def _rows_read(self) -> list[tuple[Term, int]]:
        """The subscripts that vary and are not yet indices, with their extents."""
        return [
            (at, extent)
            for read in reads(self.fault)
            for at, extent in zip(e.subscripts(read)[1], read.args[0].data.shape if read.args[0].op == "table" else ())
            if _varying(at)
        ]

    def _over_all_rows(self) -> bool:
        """A subscript that varies becomes an index, that stands for every row."""
        places = self._rows_read()
        if not places or len(self._rows) == len(FREE_NAMES):
            return False
        places = [(at, extent) for at, extent in places if (at - places[0][0]).op == "const"]
        row = min((at for at, _ in places), key=lambda at: e.parts(at)[1])
        index = e.var(FREE_NAMES[len(self._rows)], 0, min(extent - 1 - (at - row).data for at, extent in places))
        index = index if index.hi else e.ZERO
        atoms = e.parts(row)[0]
        self._rows |= {index: e.substitute(row, self._rows)} if index is not e.ZERO else {}

        def step(part: Term, args: Sequence[Term]) -> Term:
            """A sum that holds a multiple of the row gets that of the index."""
            found = e.rebuild(part, args)
            own = e.parts(found)[0]
            ratios = {Fraction(own.get(atom, 0), n) for atom, n in atoms.items() if _varying(atom)}
            is_multiple = len(ratios) == 1 and (ratio := ratios.pop()).denominator == 1
            return found + (index - row) * int(ratio) if is_multiple and not found.is_condition else found

        variable, *others = filter(_varying, atoms)
        is_plain = variable.op == "var" and not others and atoms[variable] == 1
        restate = e.Rewrite(step, {variable: index - row + variable} if is_plain else {})
        self.fault, self.guards = restate(self.fault), list(map(restate, self.guards))
        is_count = variable.op == "cell" and not others and not unknowns(row) and variable.args[0].data.name != DEVICE
        self.guards += [e.le(index, row)] if is_count else []
        return True
