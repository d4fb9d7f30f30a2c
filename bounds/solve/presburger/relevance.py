"""Which facts bear on a term, and which of its subterms isl has to see as plain dimensions ("columns")."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from bounds.expr import INF, TRUE, Limit, Term, and_, between, combine, conjuncts, const, ge, le, parts, product, walk
from bounds.expr.linear import by_key, content, divide_exactly, interval_product

MOST_NODES = 300
MOST_FACTS = 40
_TALLEST = 10  # nested choices and divisions; each may double the number of pieces
_LARGEST_PLANE = 1 << 16  # limits past this come from a type, and would only clutter a product's relaxation
_FLAT = frozenset({"const", "add", "le", "eq", "not", "and"})
_PIECEWISE = frozenset({"box", "min", "max", "ite", "wrap"})


class Relevance:
    def __init__(self, facts: Sequence[Term], keep: Callable[[Term], bool]) -> None:
        self.keep = keep
        self.heights: dict[Term, int] = {}  # -1 for a term that mentions only kept unknowns
        self.limits: dict[Term, tuple[Limit, Limit]] = {}  # of linear forms, as single facts state them
        self.facts_on: dict[Term, list[Term]] = {}  # by the columns not kept; or by the kept ones, if there are none
        self.columns_of: dict[Term, list[Term] | None] = {}
        self.parents: dict[Term, Term] = {}  # joins the columns that facts connect
        stated = sorted({part for fact in facts for part in conjuncts(and_(fact))}, key=by_key)
        for fact in stated:
            self._note_limit(fact)
        pending, seen = deque(stated), set(stated)
        while pending:
            fact = pending.popleft()
            columns = self.columns(fact) or []
            linked = [column for column in columns if not self.kept(column)]
            for column in linked or columns:
                if linked and column not in self.facts_on and column.op == "mul":
                    lemmas = [lemma for lemma in self._planes(column) if lemma not in seen]
                    seen.update(lemmas)
                    pending.extend(lemmas)
                self.facts_on.setdefault(column, []).append(fact)
            self._join(self.parents, linked)

    def kept(self, root: Term) -> bool:
        heights = self.heights
        if root not in heights:
            for term in walk([root], heights):
                tallest = max([heights[arg] for arg in term.args], default=-1)
                if term.op in ("var", "cell"):
                    heights[term] = -1 if tallest < 0 and self.keep(term) else 0
                else:
                    heights[term] = tallest if tallest < 0 or term.op in _FLAT else tallest + 1
        return heights[root] < 0

    def is_column(self, term: Term) -> bool:
        """Kept terms stay whole, so that an answer has the program's own minima and divisions."""
        if term.op in _FLAT:
            return False
        affine = term.op in _PIECEWISE or (term.op in ("div", "mod") and term.args[1].op == "const")
        return not affine or self.kept(term) or self.heights[term] > _TALLEST

    def columns(self, term: Term) -> list[Term] | None:
        """None if the term is too large for isl."""
        if term not in self.columns_of:
            nodes = list(islice(self._affine_nodes(term), MOST_NODES + 1))
            self.columns_of[term] = (
                [node for node in nodes if self.is_column(node)] if len(nodes) <= MOST_NODES else None
            )
        return self.columns_of[term]

    def _affine_nodes(self, root: Term) -> Iterable[Term]:
        stack, seen = [root], {root}
        while stack:
            yield (term := stack.pop())
            if not self.is_column(term):
                fresh = [arg for arg in dict.fromkeys(term.args[: MOST_NODES + 1]) if arg not in seen]
                seen.update(fresh)
                stack += fresh

    def unknown_columns(self, term: Term) -> list[Term]:
        return [] if self.kept(term) else [column for column in self.columns(term) or () if not self.kept(column)]

    def groups(self, terms: Iterable[Term]) -> list[list[Term]]:
        """The terms that are not kept, partitioned so that neither a column nor facts connect two parts."""
        parents: dict[Term, Term] = {}
        unknown = [term for term in terms if not self.kept(term)]
        if len(unknown) < 2:
            return [unknown] if unknown else []
        for term in unknown:
            self._join(parents, [term, *[self._root(self.parents, column) for column in self.unknown_columns(term)]])
        groups: dict[Term, list[Term]] = {}
        for term in unknown:
            groups.setdefault(self._root(parents, term), []).append(term)
        return list(groups.values())

    def _root(self, parents: dict[Term, Term], term: Term) -> Term:
        while (parent := parents.get(term, term)) is not term:
            parents[term] = grandparent = parents.get(parent, parent)
            term = grandparent
        return term

    def _join(self, parents: dict[Term, Term], terms: list[Term]) -> None:
        for term in terms[1:]:
            parents[self._root(parents, term)] = self._root(parents, terms[0])

    def relevant(self, columns: Iterable[Term]) -> list[Term]:
        """The nearest facts: first those that constrain what is not kept, then those that only simplify the answer."""
        found: dict[Term, None] = {}
        seen: set[Term] = set()
        queues: tuple[deque[Term], deque[Term]] = deque(), deque()

        def visit(reached: Iterable[Term]) -> None:
            for column in sorted(set(reached) - seen, key=by_key):
                seen.add(column)
                queues[self.kept(column)].append(column)

        visit(columns)
        while any(queues) and len(found) < MOST_FACTS:
            column = (queues[0] or queues[1]).popleft()
            facts = [*self.facts_on.get(column, ()), *self._definition(column)]
            for fact in facts[: MOST_FACTS - len(found)]:
                if (reached := self.columns(fact)) is not None:
                    found[fact] = None
                    visit(reached)
        return list(found)

    def _definition(self, column: Term) -> list[Term]:
        """What ties a kept column to its operands."""
        if not self.kept(column):
            return []
        if column.op in ("min", "max"):
            return [(le if column.op == "min" else ge)(column, arg) for arg in column.args]
        if column.op == "div" and column.args[1].op == "const":
            return [between(0, column.args[0] - column * column.args[1], column.args[1] - 1)]
        return []

    def _note_limit(self, fact: Term) -> None:
        if fact.op in ("le", "eq"):
            for value in (fact.args[0], -fact.args[0]) if fact.op == "eq" else fact.args:
                constant = parts(value)[1]
                form = value - constant
                self.limits[form] = self.limits.get(form, (-INF, INF))[0], min(self.ranges(form)[1], -constant)
                self.limits[-form] = max(self.ranges(-form)[0], constant), self.limits.get(-form, (-INF, INF))[1]

    def ranges(self, term: Term, depth: int = 3) -> tuple[Limit, Limit]:
        """The term's interval, narrowed by facts about it or about its nearest operands."""
        lo, hi = term.lo, term.hi
        if not self.limits or term.op == "const":
            return lo, hi
        known = [(lo, hi), self.limits.get(term, (lo, hi))]
        if depth and term.op == "add":
            constant = term.data[1]
            scale = content(term - constant)
            splits = [[(divide_exactly(term - constant, scale), scale)]] if (constant, scale) != (0, 1) else []
            for scaled in [*splits, list(zip(term.args, term.data[0]))]:
                ends = [interval_product(self.ranges(atom, depth - 1), (k, k)) for atom, k in scaled]
                known.append(
                    (_total([end[0] for end in ends], constant, -INF), _total([end[1] for end in ends], constant, INF))
                )
        elif depth and term.op == "mul":
            span: tuple[Limit, Limit] = (1, 1)
            for factor in term.args:
                span = interval_product(span, self.ranges(factor, depth - 1))
            known.append(span)
        return max(low for low, _ in known), min(high for _, high in known)

    def _planes(self, column: Term) -> list[Term]:
        """McCormick's relaxation: `(x - a) * (y - b)` has a known sign when `a` and `b` are limits of `x` and `y`."""
        planes = []
        for at, x in enumerate(column.args):
            y = product(column.args[:at] + column.args[at + 1 :])
            for a, x_sign in zip(self.ranges(x), (1, -1)):
                for b, y_sign in zip(self.ranges(y), (1, -1)):
                    if max(abs(a), abs(b)) <= _LARGEST_PLANE:
                        gap = combine([(column, 1), (y, -int(a)), (x, -int(b))], int(a * b))
                        planes.append(ge(gap * const(x_sign * y_sign), 0))
        return [plane for plane in dict.fromkeys(planes) if plane is not TRUE]


def _total(limits: list[Limit], constant: int, infinity: float) -> Limit:
    return infinity if infinity in limits else sum(limits) + constant
