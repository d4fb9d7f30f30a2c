"""Substitution, and the two binders: `sum` and `all` over `range(count)`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from bounds.expr import bits, division, logic, products, tables
from bounds.expr.linear import combine, content, divide_exactly, interval_product
from bounds.expr.products import product
from bounds.expr.term import BINDERS, TRUE, ZERO, Term, TermKind, as_term, mentions, node, size, walk

_OF_A_TYPE = 1 << 30
_BUILDERS: dict[str, Callable[[Term, Sequence[Term]], Term]] = {
    "add": lambda term, args: combine(zip(args, term.data[0]), term.data[1]),
    "box": lambda term, args: node("box", (args[0],), None, args[0].lo, args[0].hi) if args[0].op == "add" else args[0],
    "mul": lambda term, args: product(args),
    "div": lambda term, args: division.floordiv(*args),
    "mod": lambda term, args: division.mod(*args),
    "quot": lambda term, args: products.settled_quot(*args),
    "rem": lambda term, args: products.settled_rem(*args),
    "wrap": lambda term, args: division.wrap(args[0], term.data),
    "min": lambda term, args: logic.minimum(*args),
    "max": lambda term, args: logic.maximum(*args),
    "ite": lambda term, args: logic.ite(*args),
    "le": lambda term, args: logic.le(args[0], 0),
    "eq": lambda term, args: logic.eq(args[0], 0),
    "not": lambda term, args: logic.not_(args[0]),
    "and": lambda term, args: logic.and_(*args),
    "pow2": lambda term, args: bits.pow2(args[0]),
    "bit_length": lambda term, args: bits.bit_length(args[0]),
    "isqrt": lambda term, args: bits.isqrt(args[0]),
    "bitand": lambda term, args: bits.bit_and(*args),
    "cell": lambda term, args: tables.cell(args[0], args[1:]),
    "instance": lambda term, args: tables.instance(args[0], args[1:]),
    "write": lambda term, args: tables.write(args[0], args[2:], args[1]),
    "overlay": lambda term, args: tables.overlay(*args),
    "part": lambda term, args: tables.part_of(term.data, *args),
    "either": lambda term, args: tables.either(*args),
    "sum": lambda term, args: _bind("sum", *args),
    "all": lambda term, args: _bind("all", *args),
}


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    """The same operation on other operands, in normal form. `quot` and `rem` come back in terms of `//` and `mod`."""
    if tuple(args) == term.args and term.op not in ("quot", "rem"):
        return term
    return _BUILDERS[term.op](term, args)


class Substitution:
    """Replaces subterms, all at once, and remembers what it has rebuilt."""

    def __init__(self, mapping: Mapping[Term, Term]) -> None:
        self.mapping = mapping
        self.done: dict[Term, Term] = dict(mapping)

    def __call__(self, root: Term) -> Term:
        done = self.done
        if root not in done:
            for term in walk((root,), done):
                if not term.args:
                    done[term] = term
                elif term.op in BINDERS and term.args[1] in self.mapping:
                    body, index, count = term.args
                    outer = {old: new for old, new in self.mapping.items() if old is not index}
                    done[term] = rebuild(term, (substitute(body, outer), index, done[count]))
                else:
                    done[term] = rebuild(term, [done[arg] for arg in term.args])
        return done[root]


class Rewrite:
    """Rewrites from the leaves up, and remembers. `step` takes a term and its new operands; `fixed` terms are given."""

    def __init__(
        self,
        step: Callable[[Term, Sequence[Term]], Term],
        fixed: Mapping[Term, Term] | None = None,
        enters_binders: bool = True,
    ) -> None:
        self.step, self.done = step, dict(fixed or {})
        self._operands = None if enters_binders else lambda term: term.args[2:] if term.op in BINDERS else term.args

    def __call__(self, root: Term) -> Term:
        done = self.done
        for term in walk((root,), done, self._operands):
            kept = term.args[:2] if self._operands and term.op in BINDERS else ()
            done[term] = self.step(term, [*kept, *[done[arg] for arg in term.args[len(kept) :]]]) if term.args else term
        return done[root]


def unwrapped(term: Term, args: Sequence[Term]) -> Term:
    return args[0] if term.op == "wrap" else rebuild(term, args)


def without_wraps(term: Term) -> Term:
    """What a term would be if nothing overflowed. That is only ever a guess, or an explanation."""
    return Rewrite(unwrapped)(term)


def substitute(term: Term, mapping: Mapping[Term, Term]) -> Term:
    return Substitution(mapping)(term)


def settle(term: Term) -> Term:
    """The term without `quot` and `rem`, which only op rules build."""
    return substitute(term, {})


def _bind(op: TermKind, body: Term, index: Term, count: Term) -> Term:
    count = logic.clamp(count, 0, int(index.hi) + 1) if type(index.hi) is int else logic.maximum(count, 0)
    if count.hi <= 1 or not mentions(body, (index,)):
        first = substitute(body, {index: ZERO})
        return first * count if op == "sum" else logic.or_(logic.le(count, 0), first)
    if count.hi - 1 < index.hi:  # a narrower range may settle tests in the body, such as that a cell exists
        narrower = node("index", (), index.data, 0, count.hi - 1)
        simpler, is_first_limit = substitute(body, {index: narrower}), count.hi < _OF_A_TYPE <= index.hi
        if is_first_limit or size(simpler) < size(body):  # else sums of one body stay comparable
            return _bind(op, simpler, narrower, count)
    if op == "all":
        return node("all", (logic.truth(body), index, count), None, 0, 1)
    common = content(body)
    body = divide_exactly(body, common)
    return node("sum", (body, index, count), None, *interval_product((body.lo, body.hi), (count.lo, count.hi))) * common


def _abstract(op: TermKind, variable: Term, count: Term, body: Term) -> Term:
    """Bound variables are numbered by how deeply binders nest below them, so equal sums are the same term."""
    if count.hi <= 0:
        return ZERO if op == "sum" else TRUE
    height = 1 + max((term.data for term in walk([body]) if term.op == "index"), default=0)
    index = node("index", (), height, 0, count.hi - 1)
    return _bind(op, substitute(body, {variable: index}), index, count)


def sum_over(variable: Term, count: Term | int, body: Term) -> Term:
    """`sum(body for variable in range(count))`, as written. `bounds.solve.summation` looks for a closed form."""
    return _abstract("sum", variable, as_term(count), body)


def for_all(variable: Term, count: Term | int, body: Term) -> Term:
    return _abstract("all", variable, as_term(count), body)


def instantiate(binder: Term, at: Term | int) -> Term:
    """The body of a `sum` or `all` at one value of its variable."""
    return substitute(binder.args[0], {binder.args[1]: as_term(at)})


def expand(binder: Term) -> Term:
    """A `sum` or `all` with a bounded count, written out."""
    count = binder.args[2]
    steps: Iterable[tuple[Term, Term]] = ((logic.lt(at, count), instantiate(binder, at)) for at in range(int(count.hi)))
    if binder.op == "all":
        return logic.and_(*[logic.implies(live, body) for live, body in steps])
    return combine((logic.ite(live, body, 0), 1) for live, body in steps)
