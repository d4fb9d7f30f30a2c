"""Hash-consed integer terms, and walks over them that never recurse.

A term denotes an unbounded integer; a condition is a term that is 0 or 1. Equal structure means the same object, so
`is` compares terms. Every term carries an interval that holds whenever its leaves are inside theirs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, Literal
from zlib import crc32

INF = float("inf")
Limit = int | float  # an integer, or an infinity
CONDITIONS = frozenset({"le", "eq", "not", "and", "all"})
BINDERS = frozenset({"sum", "all"})  # args: body, bound variable, count
TermKind = Literal[
    "const", "var", "index", "table", "add", "box", "mul", "div", "mod", "quot", "rem", "wrap", "min", "max", "ite",
    "le", "eq", "not", "and", "pow2", "bitand", "bit_length", "isqrt", "cell", "instance", "write", "overlay", "either",
    "part", "sum", "all",
]  # fmt: skip
# The normal form is built on terms, so its modules enter here what a term's own operators do.
OPERATORS: dict[str, Callable[..., Term]] = {}
_HUGE = 1 << 256  # limits past this count as infinite, so that chains of products stay cheap


class Term:
    """Build terms with the functions of `bounds.expr`, which keep them in normal form."""

    __slots__ = ("__weakref__", "args", "data", "hi", "key", "lo", "op")
    op: TermKind
    args: tuple[Term, ...]
    data: Any
    lo: Limit
    hi: Limit
    key: int  # a hash of the structure: orders operands the same way in every process

    @property
    def constant(self) -> int | None:
        return self.data if self.op == "const" else None

    @property
    def is_condition(self) -> bool:
        return self.op in CONDITIONS or self is TRUE or self is FALSE

    def __add__(self, other: Term | int) -> Term:
        return OPERATORS["plus"](self, as_term(other), 1)

    def __sub__(self, other: Term | int) -> Term:
        return OPERATORS["plus"](self, as_term(other), -1)

    def __rsub__(self, other: int) -> Term:
        return OPERATORS["plus"](const(other), self, -1)

    def __neg__(self) -> Term:
        return OPERATORS["combine"](((self, -1),))

    def __mul__(self, other: Term | int) -> Term:
        return OPERATORS["product"]((self, as_term(other)))

    def __floordiv__(self, other: Term | int) -> Term:
        return OPERATORS["floordiv"](self, as_term(other))

    def __mod__(self, other: Term | int) -> Term:
        return OPERATORS["mod"](self, as_term(other))

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value; compare it with TRUE or FALSE")

    def __repr__(self) -> str:
        return f"{self.op}({self.data if not self.args else len(self.args)})"

    def __reduce__(self) -> tuple[Any, ...]:
        order = list(walk([self]))
        position = {term: at for at, term in enumerate(order)}
        return _unpickle, ([(t.op, [position[a] for a in t.args], t.data, t.lo, t.hi) for t in order],)


_interned: dict[tuple[Any, ...], weakref.KeyedRef[Any, Term]] = {}
_op_keys: dict[str, int] = {}
effort = [0]  # grows with every term asked for, new or not; budgets read it to charge for symbolic work


def _forget(reference: weakref.KeyedRef[Any, Term], table: dict[Any, Any] = _interned) -> None:
    if table.get(reference.key) is reference:
        del table[reference.key]


def node(op: TermKind, args: tuple[Term, ...], data: Any, lo: Limit, hi: Limit) -> Term:
    """The term with exactly this structure. It does not normalise, except that a one-point interval is a constant."""
    if lo == hi and op not in _NEVER_FOLDED:
        return const(int(lo))
    effort[0] += 6 + len(args)
    identity = (op, args, data, lo, hi)
    reference = _interned.get(identity)
    if reference is not None and (known := reference()) is not None:
        return known
    term = Term()
    term.op, term.args, term.data = op, args, data
    exact = op == "const"
    term.lo = lo if exact or -_HUGE < lo < _HUGE else -INF if lo < 0 else _HUGE
    term.hi = hi if exact or -_HUGE < hi < _HUGE else INF if hi > 0 else -_HUGE
    if op not in _op_keys:
        _op_keys[op] = crc32(op.encode())
    if op == "add":  # doubled, because -1 and -2 have the same hash
        label: Any = (data[1] * 2, *[k * 2 for k in data[0]])
    else:
        label = crc32((hex(data) if exact else str(data)).encode()) if op in _NAMED else data or 0
    term.key = hash((_op_keys[op], label, *[arg.key for arg in args]))
    _interned[identity] = weakref.KeyedRef(term, _forget, identity)
    return term


_NAMED = frozenset({"const", "var", "index", "table", "part"})
_NEVER_FOLDED = _NAMED | {"instance", "write", "overlay", "either"}
_small: dict[int, Term] = {}


def const(value: int) -> Term:
    term = _small.get(value)
    if term is None:
        term = node("const", (), int(value), int(value), int(value))
        if -4096 <= value <= 4096:
            _small[value] = term
    return term


def as_term(value: Term | int) -> Term:
    return value if isinstance(value, Term) else const(value)


def var(name: str, lo: Limit = -INF, hi: Limit = INF) -> Term:
    """A variable. The same name and range give the same variable."""
    return node("var", (), name, lo, max(lo, hi))


def _unpickle(rows: list[tuple[TermKind, list[int], Any, Limit, Limit]]) -> Term:
    terms: list[Term] = []
    for op, args, data, lo, hi in rows:
        terms.append(node(op, tuple(terms[at] for at in args), data, lo, hi))
    return terms[-1]


def walk(
    roots: Iterable[Term], skip: Container[Term] = (), children: Callable[[Term], Iterable[Term]] | None = None
) -> Iterator[Term]:
    """Each subterm once, operands first. Terms in `skip` are neither entered nor yielded."""
    seen: set[Term] = set()
    for root in roots:
        if root in seen or root in skip:
            continue
        seen.add(root)
        stack = [(root, iter(children(root) if children else root.args))]
        while stack:
            for arg in stack[-1][1]:
                if arg not in seen and arg not in skip:
                    seen.add(arg)
                    stack.append((arg, iter(children(arg) if children else arg.args)))
                    break
            else:
                yield stack.pop()[0]


def leaves(*roots: Term) -> list[Term]:
    """The variables and tables that the terms mention, in a fixed order."""
    return [term for term in walk(roots) if term.op in ("var", "table")]


def mentions(term: Term, targets: Container[Term]) -> bool:
    return any(part in targets for part in walk([term]))


def dependents(roots: Iterable[Term], targets: Container[Term]) -> set[Term]:
    """The subterms of `roots` that mention one of `targets`."""
    found: set[Term] = set()
    for term in walk(roots):
        if term in targets or not found.isdisjoint(term.args):
            found.add(term)
    return found


def size(*roots: Term) -> int:
    return sum(1 for _ in walk(roots))


FALSE = ZERO = const(0)
TRUE = ONE = const(1)
