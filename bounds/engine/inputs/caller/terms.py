"""The caller's steps as terms. A step that has no short term gets a table of its own, with ranges and laws."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.caller.estimates import Array, Estimates, Range, position
from bounds.engine.inputs.caller.steps import (
    ELEMENTWISE,
    SCATTERS,
    SOURCES,
    Run,
    Step,
    cone,
    elementwise,
    fitted,
    runs_of,
)
from bounds.engine.inputs.ranges import with_ranges
from bounds.expr import INF, Limit, Table, Term
from bounds.expr.quantified import View, distinct, extreme

_LARGEST_TERM, _MOST_PIECES = 200, 16


class Held(NamedTuple):
    """A table that has some cells of a step: a run whose `first` is a position in the table."""

    table: Table
    run: Run


class Cut(NamedTuple):
    """What is known of a step's own table. The `laws` fix its cells, as far as XLA does, and imply the `facts`."""

    laws: Sequence[Term] = ()
    facts: Sequence[Term] = ()
    closed: Callable[[Term], Term | None] = lambda at: None  # a cell, without the table
    increment: Array | None = None  # of a running sum that never wraps


def flat(table: Table) -> Array:
    return Array(
        View(table.name, table.term).at(position(table.size)) if table.shape else e.cell(table.term), table.size
    )


def every_cell(size: int, claim: Callable[[Term], Term]) -> Term:
    return e.for_all(position(size), size, claim(position(size)))


class Terms:
    def __init__(
        self, steps: Sequence[Step], held: Iterable[Held], wanted: Iterable[int], estimates: Estimates
    ) -> None:
        self.steps, self.estimates = steps, estimates
        self.arrays: dict[int, Array] = {}
        self.cuts: dict[Term, Cut] = {}
        parts: dict[int, list[Held]] = {}
        for each in held:
            parts.setdefault(each.run.source, []).append(each)
        whole = {at: it for at, some in parts.items() for it in reversed(some) if it.run.length == steps[at].size}
        for at in cone(steps, wanted, whole):
            where = position(steps[at].size)
            cell = e.ZERO if at in whole else self._cell(at, steps[at])
            for table, run in [whole[at]] if at in whole else parts.get(at, [])[:_MOST_PIECES]:
                there = flat(table).at(where - run.start + run.first)
                cell = e.ite(e.between(run.start, where, run.start + run.length - 1), there, cell)
            self.arrays[at] = Array(cell, steps[at].size)

    def _table(self, at: int, ranges: Sequence[Range]) -> Array:
        lows, highs = zip(*ranges)
        return flat(with_ranges(Table(f"step {at} of the caller", (len(ranges),)), lows, highs))

    def _cut(self, own: Array, cut: Cut) -> Term:
        self.cuts |= dict.fromkeys((leaf for leaf in e.leaves(own.cell) if leaf.op == "table"), cut)
        self.estimates.learn(*cut.facts, *filter(is_cheap, cut.laws))
        return own.cell

    def _cell(self, at: int, step: Step) -> Term:
        operands, where = [self.arrays[operand] for operand in step.operands], position(step.size)
        if step.op in SOURCES:
            return self._cut(self._table(at, [(step.low, step.high)] * step.size), Cut())
        if step.op in ("constant", "pick"):
            return self._constant(at, step) if step.op == "constant" else self._picked(at, step)
        if step.op in ELEMENTWISE:
            cell, is_specified = elementwise(step, [operand.cell for operand in operands])
            if not self.estimates.proves(is_specified):
                cell = e.ite(is_specified, cell, self._cut(self._table(at, [(-INF, INF)] * step.size), Cut()))
        elif step.op == "take":
            cell = operands[0].at(e.clamp(operands[1].cell, 0, operands[0].size - 1))
        else:
            rule = self._scatter if step.op in SCATTERS else getattr(self, f"_{step.op}")
            return self._cut(*rule(at, step, *operands))
        if e.size(cell) <= _LARGEST_TERM:
            return cell
        long = Array(cell, step.size)
        own = self._table(at, self.estimates.ranges(long))
        return self._cut(own, Cut([e.for_all(where, step.size, e.eq(own.cell, cell))], (), long.at))

    def _constant(self, at: int, step: Step) -> Term:
        where, cells = position(step.size), step.numbers
        starts = [0]
        for cell in range(2, step.size):
            if cell - starts[-1] > 1 and cells[cell] - cells[cell - 1] != cells[cell - 1] - cells[cell - 2]:
                starts.append(cell)
        if len(starts) > _MOST_PIECES:
            own = self._table(at, [(min(cells), max(cells))] * step.size)
            return self._cut(own, Cut([e.and_(*[e.eq(own.at(n), cell) for n, cell in enumerate(cells)])]))
        slopes = {n: cells[n + 1] - cells[n] if n + 1 < step.size else 0 for n in starts}
        return _piecewise(where, {n: (where - n) * slope + cells[n] for n, slope in slopes.items()})

    def _picked(self, at: int, step: Step) -> Term:
        where, runs = position(step.size), list(runs_of(self.steps, at))
        first, gaps = runs[0], {later.start - run.start for run, later in pairwise(runs)}
        if len(gaps) == 1 and len({(run.source, run.stride, run.length) for run in runs}) == 1 and runs[2:]:
            start = where // first.length * gaps.pop() + first.start  # the rows of a transpose, slice or broadcast
            return self.arrays[first.source].at(start + where % first.length * first.stride)
        pieces = {run.first: self.arrays[run.source].at((where - run.first) * run.stride + run.start) for run in runs}
        if len(runs) <= _MOST_PIECES:
            return _piecewise(where, pieces)
        sources = [self.arrays[source].cell for source in set(step.operands)]
        own = self._table(at, [(min(it.lo for it in sources), max(it.hi for it in sources))] * step.size)
        whole = _piecewise(where, pieces)
        return self._cut(own, Cut([e.for_all(where, step.size, e.eq(own.cell, whole))]))

    def _cumsum(self, at: int, step: Step, terms: Array) -> tuple[Array, Cut]:
        length, ranges, sums = step.numbers[0], self.estimates.ranges(terms), list[Range]()
        for row in (ranges[start : start + length] for start in range(0, step.size, length)):
            least, most = self.estimates.total(terms, row) if length == step.size else (-INF, INF)
            highs = _prefix_limits([hi for _, hi in row], [lo for lo, _ in row], most)
            lows = _prefix_limits([-lo for lo, _ in row], [-hi for _, hi in row], -least)
            sums += [(-lo, hi) for lo, hi in zip(lows, highs)]
        fits = [step.low <= lo <= hi <= step.high for lo, hi in sums]
        own = self._table(at, [each if fit else (step.low, step.high) for each, fit in zip(sums, fits)])
        step = step._replace(wraps=not all(fits))
        is_plain = length == step.size and all(fits)
        facts = [own.rising()] if is_plain and all(lo >= 0 for lo, _ in ranges[1:]) else []

        def closed(where: Term) -> Term:
            start = where // length * length if length < step.size else e.ZERO
            earlier = e.var(f"before {at}", 0, length - 1)
            return fitted(step, e.sum_over(earlier, where - start + 1, terms.at(start + earlier)))

        laws = _recurrence(own, terms, length, lambda before, new: fitted(step, before + new))
        return own, Cut(laws, facts, closed, terms if is_plain else None)

    def _running(self, at: int, step: Step, terms: Array, is_max: bool) -> tuple[Array, Cut]:
        length, ranges, pick = step.numbers[0], self.estimates.ranges(terms), e.maximum if is_max else e.minimum
        rows = (zip(*ranges[start : start + length]) for start in range(0, step.size, length))
        own = self._table(at, [it for row in rows for it in zip(*[accumulate(n, max if is_max else min) for n in row])])

        def closed(where: Term) -> Term | None:
            if where.constant is None or where.data % length >= _MOST_PIECES:
                return None
            return extreme(pick, [terms.at(n) for n in range(where.data // length * length, where.data + 1)])

        return own, Cut(_recurrence(own, terms, length, pick), (), closed)

    def _cummax(self, at: int, step: Step, terms: Array) -> tuple[Array, Cut]:
        return self._running(at, step, terms, is_max=True)

    def _cummin(self, at: int, step: Step, terms: Array) -> tuple[Array, Cut]:
        return self._running(at, step, terms, is_max=False)

    def _argsort(self, at: int, step: Step, keys: Array) -> tuple[Array, Cut]:
        length = step.numbers[0]
        own = self._table(at, [(0, length - 1)] * step.size)

        def in_order(where: Term) -> Term:
            first, second = own.at(where), own.at(where + 1)
            low, high = (keys.at(where // length * length + each) for each in (first, second))
            return e.or_(e.eq(where % length, length - 1), e.le(low + e.ge(first, second), high))

        permutes = [distinct(View("", own.cell.args[0]))] if 1 < length == step.size else []
        return own, Cut([every_cell(step.size - 1, in_order)] if length > 1 else [], permutes)

    def _search(self, at: int, step: Step, table: Array, numbers: Array) -> tuple[Array, Cut]:
        own = self._table(at, [(0, table.size)] * step.size)
        found, number, cell = own.cell, numbers.cell, e.var(f"below {at}", 0, table.size - 1)
        above = e.or_(e.eq(found, 0), e.lt(table.at(found - 1), number))
        below = e.or_(e.eq(found, table.size), e.le(number, table.at(found)))
        law = every_cell(step.size, lambda where: e.and_(above, below))
        if not self.estimates.rises(table):
            return own, Cut([e.implies(table.rising(), law)])
        counted = Array(e.sum_over(cell, table.size, e.lt(table.at(cell), number)), step.size)
        return own, Cut([law], [own.rising()] * self.estimates.rises(numbers), counted.at)

    def _scatter(self, at: int, step: Step, base: Array, places: Array, updates: Array) -> tuple[Array, Cut]:
        before, new = self.estimates.ranges(base), self.estimates.ranges(updates)
        update = e.var(f"update {at}", 0, updates.size - 1)
        hits, value = e.eq(places.at(update), position(step.size)), updates.at(update)
        if step.op == "scatter_add":
            added = e.sum_over(update, updates.size, e.ite(hits, value, 0))
            return self._added(at, step, base.cell + added, before, self.estimates.ranges(places), new)
        least, most = min(lo for lo, _ in new), max(hi for _, hi in new)
        lowers, raises = step.op != "scatter_max", step.op != "scatter_min"
        own = self._table(
            at, [(min(lo, least) if lowers else lo, max(hi, most) if raises else hi) for lo, hi in before]
        )

        def each_hit(claim: Term) -> Term:
            return e.for_all(update, updates.size, e.implies(hits, claim))

        is_new = e.not_(each_hit(e.ne(own.cell, value)))
        if step.op == "scatter":
            law = e.ite(each_hit(e.FALSE), e.eq(own.cell, base.cell), is_new)
        else:
            beats = e.ge if raises else e.le
            is_one = e.or_(is_new, e.eq(own.cell, base.cell))
            law = e.and_(is_one, beats(own.cell, base.cell), each_hit(beats(own.cell, value)))
        return own, Cut([every_cell(step.size, lambda where: law)])

    def _added(
        self, at: int, step: Step, cell: Term, before: list[Range], places: list[Range], updates: list[Range]
    ) -> tuple[Array, Cut]:
        largest = [max(-lo, hi) for lo, hi in (*updates, max(before, key=lambda each: max(-each[0], each[1])))]
        exact = Array(fitted(step, cell), step.size)
        if sum(largest) > step.high:
            own = self._table(at, [(step.low, step.high) if step.wraps else (-INF, INF)] * step.size)
            law = every_cell(step.size, lambda where: e.eq(own.cell, exact.cell))
            return own, Cut([law], (), exact.at) if step.wraps else Cut()
        sides, totals = [], []
        for side, harmless in ((0, min), (1, max)):
            changes, total = [0] * (step.size + 1), sum(int(each[side]) for each in before)
            for (first, last), update in zip(places, updates):
                amount = int(update[side] if first == last else harmless(update[side], 0))
                total += int(update[side] if first >= 0 and last < step.size else harmless(update[side], 0))
                changes[int(max(0, min(first, step.size)))] += amount
                changes[int(max(0, min(last + 1, step.size)))] -= amount
            sides.append([each[side] + change for each, change in zip(before, accumulate(changes))])
            totals.append(total)
        own = self._table(at, list(zip(*sides)))
        law = every_cell(step.size, lambda where: e.eq(own.cell, cell))
        return own, Cut([law], [e.between(totals[0], own.summed(), totals[1])], Array(cell, step.size).at)

    def is_open(self, term: Term) -> bool:
        """Whether it reads the table of some step."""
        return e.mentions(term, self.cuts)

    def closed(self, term: Term, reads: Mapping[Term, Array] | None = None, largest: int = 150) -> Term | None:
        """The term over the sources alone, if that is short. `reads` has arrays for other tables to get rid of."""
        arrays, work = reads or {}, [4 * largest]

        def visit(part: Term, depth: int) -> Term:
            if not e.mentions(part, {*self.cuts, *arrays}):
                return part
            work[0] -= 1
            if work[0] < 0 or depth > 60:
                raise _NoShortForm
            if part.op in ("sum", "all"):  # a body is opened, so that no sum in it can capture its variable
                free = e.var(f"bound {depth}", 0, part.args[1].hi)
                bind = e.sum_over if part.op == "sum" else e.for_all
                return bind(free, visit(part.args[2], depth + 1), visit(e.instantiate(part, free), depth + 1))
            if part.op != "cell" or not (part.args[0] in arrays or part.args[0] in self.cuts):
                return _without_idle_test(e.rebuild(part, [visit(arg, depth + 1) for arg in part.args]))
            table, where = part.args[0], e.position_of(part.args[0].data.shape, part.args[1:])
            found = arrays[table].at(where) if table in arrays else self.cuts[table].closed(where)
            if found is None:
                raise _NoShortForm
            return visit(found, depth + 1)

        try:
            found = visit(term, 0)
        except _NoShortForm:
            return None
        return found if e.size(found) <= largest else None


class _NoShortForm(Exception):
    pass


def is_cheap(law: Term) -> bool:
    """It has no binder inside another."""
    return law.op == "all" and not any(part.op in ("sum", "all") for part in e.walk(law.args[:1])) or e.size(law) < 20


def _piecewise(where: Term, pieces: Mapping[int, Term]) -> Term:
    """Each piece is from its key up to the next."""
    starts = list(pieces)
    if len(starts) == 1:
        return pieces[starts[0]]
    early, late = ({n: pieces[n] for n in half} for half in (starts[: len(starts) // 2], starts[len(starts) // 2 :]))
    return e.ite(e.lt(where, next(iter(late))), _piecewise(where, early), _piecewise(where, late))


def _prefix_limits(highs: Sequence[Limit], lows: Sequence[Limit], total: Limit) -> list[Limit]:
    """Of each sum from the start: by its own cells, and by what the rest leave of the total."""
    rests = [*accumulate(reversed(lows[1:]), initial=0)][::-1]
    return [min(own, total - rest) for own, rest in zip(accumulate(highs), rests)]


def _recurrence(own: Array, terms: Array, length: int, combined: Callable[[Term, Term], Term]) -> list[Term]:
    def follows(where: Term) -> Term:
        is_last = e.eq(where % length, length - 1)
        return e.or_(is_last, e.eq(own.at(where + 1), combined(own.at(where), terms.at(where + 1))))

    starts = every_cell(own.size // length, lambda row: e.eq(own.at(row * length), terms.at(row * length)))
    return [starts, every_cell(own.size - 1, follows)] if length > 1 else [starts]


def _without_idle_test(term: Term) -> Term:
    """As in `0 if i == 0 else sum(... range(i))`."""
    for test, special, usual in [term.args, (e.not_(term.args[0]), *term.args[:0:-1])] if term.op == "ite" else ():
        for free in (leaf for leaf in e.leaves(test) if leaf.op == "var" and leaf.lo == 0 < leaf.hi):
            only_first = e.substitute(test, {free: e.var(free.data, 1, free.hi)}) is e.FALSE
            if only_first and e.substitute(usual - special, {free: e.ZERO}) is e.ZERO:
                return usual
    return term
