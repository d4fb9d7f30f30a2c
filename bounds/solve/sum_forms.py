"""Formulas that read tables, made short: unrolled terms roll up, like sums join, and each body gets the normal form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from bounds import expr as e
from bounds.expr import Term
from bounds.expr.printing import length
from bounds.solve import limits
from bounds.solve.algebra.forms import closed_form, normal_form
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Theory
from bounds.solve.summation import summed

_LARGEST = 3000  # nodes
_FEWEST_ROLLED = 3


def shortened(root: Term, theory: Theory, facts: Sequence[Term], budget: Budget, depth: int = 0) -> Term:
    """An equal term, wherever the theory and the facts hold."""
    if e.size(root) > _LARGEST:
        return root

    def step(term: Term, args: Sequence[Term]) -> Term:
        term = e.rebuild(term, args)
        if term.op == "mod":
            return _picked_digit(term)
        return _joined(_rolled(term), depth) if term.op == "add" else term

    def inside(term: Term, args: Sequence[Term]) -> Term:
        term = e.rebuild(term, args)
        if term.op != "sum":
            return term
        count, variable = term.args[2], e.var(f"shortened {depth}", 0, term.args[1].hi)
        below = e.lt(
            variable, e.maximum(*[it for it in count.args if it is not e.ZERO]) if count.op == "max" else count
        )
        body = shortened(e.instantiate(term, variable), theory, [*facts, below], budget, depth + 1)
        forms = [written := e.sum_over(variable, count, body), summed(variable, count, body), term]
        forms.insert(0, _cut_short(variable, count, body))
        if (closed := closed_form(written, known(written), work())) is not None:
            forms.append(normal_form(closed, known(written), work()))
        return min(forms, key=length)

    def known(term: Term) -> list[Term]:
        bound = e.dependents([term], {part for part in e.walk([term]) if part.op == "index"})
        reads = (part for part in e.walk([term]) if part.op == "cell" and part not in bound)
        return [*theory.facts, *facts, *[fact for read in reads for fact in theory.matcher.instances(read, {})]]

    def work() -> int:
        return limits.ALGEBRA_EFFORT if not reads_rows(root) else 0 if budget.expired() else limits.BODY_EFFORT

    for change in (step, inside, step):
        root = e.Rewrite(change, enters_binders=False)(root)
    return normal_form(root, known(root), work())


def _cut_short(variable: Term, count: Term, body: Term) -> Term:
    """The sum, in which a test that only ends the range has become its end."""
    tests = e.conjuncts(body.args[0]) if body.op == "ite" and body.args[2] is e.ZERO else ()
    ends = {
        it: variable + 1 - it.args[0]
        for it in tests
        if it.op == "le" and not e.mentions(it.args[0] - variable, [variable])
    }
    rest = e.ite(e.and_(*[it for it in tests if it not in ends]), body.args[1], 0) if ends else body
    return e.sum_over(variable, e.minimum(count, *ends.values()), rest)


def reads_rows(*terms: Term) -> bool:
    """Whether they read a table at a place that is not fixed."""
    return any(part.op == "cell" and any(at.op != "const" for at in part.args[1:]) for part in e.walk(terms))


def _picked_digit(term: Term) -> Term:
    """A narrow cell that is shifted and masked out of its word is that cell."""
    shifted = term.args[0]
    if shifted.op != "div" or shifted.args[1].op != "pow2":
        return term
    word, exponent = shifted.args[0], shifted.args[1].args[0]
    digit, lowest = e.divide_exactly(exponent, e.content(exponent)), [a for a, k in e.parts(word)[0].items() if k == 1]
    for read in (read for read in lowest if read.op == "cell" and digit.hi - digit.lo < 32):
        for axis in range(1, len(read.args)):
            guess = partial(_moved, read, axis)
            cases = map(e.const, range(int(digit.lo), int(digit.hi) + 1))
            if all(e.substitute(term, {digit: at}) is guess(at) % term.args[1] for at in cases):
                return guess(digit) % term.args[1]
    return term


def _moved(read: Term, axis: int, by: Term) -> Term:
    return e.rebuild(read, [*read.args[:axis], read.args[axis] + by, *read.args[axis + 1 :]])


def _patterns(atom: Term, place: Term) -> Iterator[tuple[Term, int]]:
    """Ways to see an atom as a function of where it reads, each with its own place."""
    reads = [part for part in e.walk([atom]) if part.op == "cell" and part.args[1:]]
    for tables in dict.fromkeys([frozenset(it.args[0] for it in reads), *[frozenset(it.args[:1]) for it in reads[:4]]]):
        moving = [read for read in reads if read.args[0] in tables]
        if moving:
            own = min(e.parts(read.args[-1])[1] for read in moving)
            changes = {read: _moved(read, len(read.args) - 1, place - own) for read in moving}
            yield e.substitute(atom, changes), own


def _rolled(term: Term) -> Term:
    atoms, constant = e.parts(term)
    place, groups = e.var("place"), dict[tuple[Term, int], dict[int, Term]]()
    for atom, k in atoms.items() if len(atoms) >= _FEWEST_ROLLED else ():
        for pattern, own in _patterns(atom, place):
            groups.setdefault((pattern, k), {})[own] = atom
    sums = []
    for (pattern, k), members in sorted(groups.items(), key=lambda entry: -len(entry[1])):
        places = sorted(at for at, atom in members.items() if atom in atoms)
        if len(places) < _FEWEST_ROLLED or places != list(range(places[0], places[-1] + 1, places[1] - places[0])):
            continue
        at = e.var("rolled", 0, len(places) - 1)
        body = e.substitute(pattern, {place: at * (places[1] - places[0]) + places[0]})
        if all(e.substitute(body, {at: e.const(n)}) is members[own] for n, own in enumerate(places)):
            sums.append((e.sum_over(at, len(places), body), k))
            atoms = {atom: k for atom, k in atoms.items() if atom not in map(members.get, places)}
    return e.combine([*atoms.items(), *sums], constant)


def _joined(term: Term, depth: int) -> Term:
    """Sums over one range become one."""
    by_count: dict[Term, list[tuple[Term, int]]] = {}
    for atom, k in e.parts(term)[0].items():
        if atom.op == "sum":
            by_count.setdefault(atom.args[2], []).append((atom, k))
    for count, sums in by_count.items():
        if sums[1:]:
            variable = e.var(f"joined {depth}", 0, count.hi - 1)
            body = e.combine((e.instantiate(atom, variable), k) for atom, k in sums)
            term = min(term - e.combine(sums) + e.sum_over(variable, count, body), term, key=length)
    return term
