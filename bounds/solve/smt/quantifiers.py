"""Facts about every cell of a table, and the few instances of them that a query needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import Term

_MOST_MATCHES = 64  # instances of one clause for each new cell


class Clause(NamedTuple):
    """`guard` implies `body`, for all values of `variables` below their `counts`."""

    variables: tuple[Term, ...]
    counts: tuple[Term, ...]
    guard: Term
    body: Term

    def at(self, values: Sequence[Term]) -> Term:
        put = e.Substitution(dict(zip(self.variables, values)))
        in_range = [e.between(0, value, put(count) - 1) for value, count in zip(values, self.counts)]
        return e.implies(e.and_(*in_range, put(self.guard)), put(self.body))


def clauses(fact: Term, outer: Clause | None = None) -> Iterator[Clause]:
    """A fact, split at its conjunctions and its leading `all`s."""
    outer = outer or Clause((), (), e.TRUE, e.TRUE)
    for part in e.conjuncts(fact):
        if part.op == "all":
            body, variable, count = part.args
            yield from clauses(body, Clause((*outer.variables, variable), (*outer.counts, count), outer.guard, e.TRUE))
            continue
        denied = e.conjuncts(part.args[0]) if part.op == "not" and part.args[0].op == "and" else ()
        premises = [premise for premise in denied if not e.leaves(premise)]
        claims = [claim for claim in denied if claim not in premises]
        if len(claims) > 1 and outer.variables:  # as in `i >= n or ...`, where the test reads no cell by `i`
            premises = [premise for premise in denied if not _reads_by(premise, outer.variables)]
            claims = [claim for claim in denied if claim not in premises]
        if len(claims) > 1:
            premises = [premise for premise in denied if premise.op != "not" or premise.args[0].op != "all"]
            claims = [claim for claim in denied if claim not in premises]
        if premises and len(claims) == 1:
            yield from clauses(e.not_(claims[0]), outer._replace(guard=e.and_(outer.guard, *premises)))
        else:
            yield outer._replace(body=part)


def _reads_by(term: Term, variables: Sequence[Term]) -> bool:
    return any(part.op == "cell" and e.mentions(part, variables) for part in e.walk([term]))


class Matcher:
    """Instantiates clauses at the subscripts that a query uses. Any subset of the instances is sound."""

    def __init__(self, facts: Sequence[Term], pairwise: bool) -> None:
        self.pairwise = pairwise  # whether to use clauses about pairs of cells, whose instances are many
        self.ground: dict[Term, list[Term]] = {}  # by table
        self.ranges: dict[Term, list[Term]] = {}  # this and `_built` keep terms that every solver would build again
        self._built: dict[object, Term] = {}
        self.patterns: dict[Term, list[tuple[Clause, Term]]] = {}
        self.rises: dict[Term, tuple[int, int, Term]] = {}  # sign, gap, last: sign * (t[i + 1] - t[i]) >= gap
        for clause in (clause for fact in facts for clause in clauses(fact)):
            reads = [term for term in e.walk([clause.guard, clause.body]) if term.op == "cell"]
            if clause.variables:
                self._note_rise(clause)
                apart = len(clause.variables) > 1 and not all(
                    e.mentions(r, [v]) for r in reads for v in clause.variables
                )
                for read in reads if pairwise or not apart else ():
                    self.patterns.setdefault(read.args[0], []).append((clause, read))
            else:
                for table in dict.fromkeys(read.args[0] for read in reads):
                    self.ground.setdefault(table, []).append(clause.at(()))

    def _note_rise(self, clause: Clause) -> None:
        if len(clause.variables) != 1 or clause.body.op not in ("le", "eq"):
            return
        atoms, constant = e.parts(clause.body.args[0])
        if len(atoms) != 2 or any(atom.op != "cell" or len(atom.args) != 2 for atom in atoms):
            return
        first, second = sorted(atoms, key=lambda atom: e.parts(atom.args[1])[1])
        table, start = first.args
        if second.args != (table, start + 1) or atoms[first] != -atoms[second] or len(table.data.shape) != 1:
            return
        variable, offset = clause.variables[0], (start - clause.variables[0]).constant
        if offset is None:
            return
        # The pairs from the first cell up to `last` are covered, where `last` may be an input.
        pair = e.var("pair", 0, table.data.size - 2)
        last, covered = e.minimum(clause.counts[0] + offset, table.data.size - 1), e.ge(pair, offset)
        for test in e.conjuncts(e.substitute(clause.guard, {variable: pair - offset})):
            if test.op == "le" and not e.mentions(rest := test.args[0] - pair, [pair]):
                last = e.minimum(last, 1 - rest)
            else:
                covered = e.FALSE
        if covered is e.TRUE:
            rise = (atoms[first], constant, last)
            self.rises[table] = max(self.rises.get(table, rise), rise, key=lambda entry: (entry[2].lo, entry[1]))

    def instances(self, read: Term, known: dict[tuple[Clause, Term], list[Term]]) -> Iterator[Term]:
        """The instances in which `read` takes part. `known` holds the values found so far for each variable."""
        for clause, pattern in self.patterns.get(read.args[0], ()):
            found: dict[Term, Term] = {}
            for wanted, given in zip(reversed(pattern.args[1:]), reversed(read.args[1:])):
                if e.eq(wanted, given) is e.FALSE:
                    break
                for variable in clause.variables:
                    if e.parts(wanted)[0].get(variable) == 1 and not e.mentions(wanted - variable, clause.variables):
                        found[variable] = given - (wanted - variable)
            else:
                found = found or _by_position(clause, pattern, read)
                fresh = [v for v, value in found.items() if value not in known.setdefault((clause, v), [])]
                for variable in fresh:
                    known[clause, variable].append(found[variable])
                if fresh or len(found) > 1:
                    choices = [[found[v]] if v in found else known.get((clause, v), [])[::-1] for v in clause.variables]
                    for values in islice(product(*choices), _MOST_MATCHES):
                        if (clause, values) not in self._built:
                            self._built[clause, values] = clause.at(values)
                        yield self._built[clause, values]

    def order(self, table: Term, i: Term, j: Term) -> Term:
        """What a monotone table implies for two of its cells, however far apart."""
        sign, gap, last = self.rises[table]
        a, b = e.cell(table, [i]), e.cell(table, [j])

        def onward(near: Term, far: Term, low: Term, high: Term) -> Term:
            return e.implies(
                e.and_(e.le(0, near), e.le(near, far), e.le(far, last)), e.ge((high - low) * sign, (far - near) * gap)
            )

        if (table, i, j) not in self._built:
            self._built[table, i, j] = e.and_(onward(i, j, a, b), onward(j, i, b, a))
        return self._built[table, i, j]


def _by_position(clause: Clause, pattern: Term, read: Term) -> dict[Term, Term]:
    """Matches `t[v // 8][mod(v, 8)]`, in which one variable runs over all the cells, as in `distinct(t)`."""
    shape, (_, index) = read.args[0].data.shape, e.subscripts(read)
    variables = [variable for variable in clause.variables if e.mentions(pattern, [variable])]
    if len(variables) != 1 or len(shape) < 2 or pattern.args[-1] is not variables[0] % shape[-1]:
        return {}
    return {variables[0]: e.total(at * prod(shape[axis + 1 :]) for axis, at in enumerate(index))}
