"""Iteration domains, and mappings from them."""

from __future__ import annotations

import collections.abc as abc
from functools import partial
from typing import Any, NamedTuple

from bounds import expr as e
from bounds.analysis.reasons import Reason
from bounds.analysis.slices import domains, images
from bounds.analysis.slices.domains import Coordinates, Lister, Nest
from bounds.analysis.slices.mappings import Map
from bounds.analysis.slices.symbols import Symbols, Written
from bounds.api.bound import Bound
from bounds.api.formula import Formula
from bounds.api.session import ENGINE, asked
from bounds.api.verdicts import Verdict
from bounds.errors import InputError
from bounds.expr import Term
from bounds.expr.printing import show
from bounds.model.program import Probe
from bounds.report import wording
from bounds.solve.budget import Budget

Tables = abc.Mapping[str, int | abc.Sequence[int]]
Input = abc.Mapping[str, Any]


def listed(written: Written | abc.Sequence[Written]) -> list[Written]:
    return list(written) if isinstance(written, abc.Iterable) and not isinstance(written, str) else [written]


def symbols_with(tables: Tables | None) -> Symbols:
    return Symbols({name: tuple(n) if isinstance(n, abc.Sequence) else (n,) for name, n in (tables or {}).items()})


def formula(term: Term, nest: Nest) -> Formula:
    """In a formula, a dimension is one more input."""
    variables = {leaf: e.cell(e.Table(leaf.data).term) for leaf in e.leaves(term) if leaf.op == "var"}
    return Formula(e.substitute(term, variables), _names(nest.symbols) | {d.name: d.name for d in nest.dimensions})


def _names(symbols: Symbols) -> dict[str, str]:
    return {name: name for name in symbols.shapes} if symbols.kernel is None else symbols.subject.names


def whole_input(symbols: Symbols, input: Input | None, named: Input) -> dict[str, Any]:
    """As for a formula: what `input` leaves out is zero, but keywords alone must give every symbol."""
    if not isinstance(input, abc.Mapping | None):
        raise InputError(f'an input maps names to values, as in {{"n": 3}}, and is not {input!r:.40}')
    if input is None and symbols.kernel is None and (missing := [name for name in symbols.shapes if name not in named]):
        raise InputError(f"this needs a value for {', '.join(missing)}")
    return {**(input or {}), **named}


class Dimension(NamedTuple):
    """It takes the values of `range(lower, upper, step)`."""

    name: str
    lower: Formula
    upper: Formula
    step: Formula


class Domain:
    """A nest of ranges, outermost first: `Domain({"i": "n", "j": (0, "i", 2)}, where="j != 4", assume="n <= 64")`.

    A range is given as to Python's `range`, by integers or text. Names that are not outer dimensions are symbols, and
    `tables` gives the shapes of those that have subscripts.
    """

    __slots__ = ("_nest",)

    def __init__(
        self,
        ranges: abc.Mapping[str, Written | abc.Sequence[Written]],
        *,
        where: str | None = None,
        assume: str | abc.Sequence[str] = (),
        tables: Tables | None = None,
    ) -> None:
        if not isinstance(ranges, abc.Mapping):
            raise InputError(f'a domain maps names to ranges, as in {{"i": (0, "n")}}, and is not {ranges!r:.40}')
        with ENGINE:
            symbols, variables, dimensions = symbols_with(tables), list[Term](), []
            for name, written in ranges.items():
                limits = [symbols.read(limit, variables) for limit in listed(written)]
                if not 1 <= len(limits) <= 3 or not (isinstance(name, str) and name.isidentifier()):
                    raise InputError(f"the dimension {name!r:.40} needs an identifier, and one to three limits")
                variables.append(e.var(name))
                limits = [e.ZERO, *limits] if len(limits) == 1 else limits
                dimensions.append(domains.Dimension(variables[-1], *[*limits, e.ONE][:3]))
            test = e.TRUE if where is None else e.truth(symbols.read(where, variables))
            symbols.assume(assume)
            self._nest = Nest(symbols, tuple(dimensions), test).checked()

    @staticmethod
    def _of(nest: Nest) -> Domain:
        made = Domain.__new__(Domain)
        made._nest = nest
        return made

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        nest = self._nest
        return tuple(Dimension(d.name, *[formula(limit, nest) for limit in d[1:]]) for d in nest.dimensions)

    @property
    def where(self) -> Formula:
        """The condition that a point of the ranges must also meet."""
        return formula(self._nest.where, self._nest)

    @property
    def reason(self) -> str | None:
        """Why the op may run at only some of these points; None if the domain is exact."""
        return wording.reason(self._nest.doubt)

    def count(self, *, timeout: float | None = None, effort: float = 1) -> Bound:
        """How many points there are."""
        return Bound(asked(self._nest.count_points, timeout, effort), self._nest.symbols.subject.names)

    def points(self, input: Input | None = None, /, **named: Any) -> list[Coordinates]:
        """The points for one input, in order."""
        return Mapping._of(Map(self._nest, self._nest.variables))._results_on(input, named)

    def tile(self, name: str, size: Written) -> Domain:
        """Splits a dimension into `name_outer`, the first value of each tile, and `name_inner`, the offset from it."""
        return Mapping._of(Map(self._nest, ())).tile(name, size).domain

    def untile(self, name: str) -> Domain:
        """Undoes `tile`, or joins any dimension with the next if that runs over its tiles."""
        return Mapping._of(Map(self._nest, ())).untile(name).domain

    def isl(self) -> Any:
        """An `islpy.Set` whose parameters are the inputs. Raises ValueError unless it is exact and quasi-affine."""
        from bounds.solve.export.isl import to_set

        if self._nest.doubt:
            raise ValueError(f"the domain is not exact: {self.reason}")
        with ENGINE:
            return to_set(self._nest.condition, self._nest.variables, _names(self._nest.symbols))

    def __str__(self) -> str:
        def limits(dimension: Dimension) -> str:
            lower, upper, step = map(str, dimension[1:])
            return ", ".join([lower, upper, step] if step != "1" else [upper] if lower == "0" else [lower, upper])

        ranges = " ".join(f"for {dimension.name} in range({limits(dimension)})" for dimension in self.dimensions)
        return (ranges or "once") + ("" if self._nest.where is e.TRUE else f" if {self.where}")

    def __repr__(self) -> str:
        return f"<Domain {self}{', or a part of it' if self.reason else ''}>"


class Mapping:
    """From each point of a domain to a tuple of integers: `Mapping(domain, ["4 * i + j"], target=["n"])`.

    `target` is a domain, or a shape.
    """

    __slots__ = ("_map",)

    def __init__(
        self,
        domain: Domain,
        results: Written | abc.Sequence[Written],
        *,
        target: Domain | abc.Sequence[Written] | None = None,
    ) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"a mapping starts from a Domain, not from {domain!r:.40}")
        with ENGINE:
            symbols = domain._nest.symbols.copy()
            terms = tuple(symbols.read(result, domain._nest.variables) for result in listed(results))
            goal = None if target is None else _target(target, symbols, len(terms))
            self._map = Map(domain._nest._replace(symbols=symbols).checked(), terms, goal).tidied()

    @staticmethod
    def _of(found: Map) -> Mapping:
        made = Mapping.__new__(Mapping)
        made._map = found
        return made

    @property
    def domain(self) -> Domain:
        return Domain._of(self._map.domain)

    @property
    def target(self) -> Domain | None:
        return None if self._map.target is None else Domain._of(self._map.target)

    @property
    def results(self) -> tuple[Formula, ...] | None:
        """None where they are not a function of the point and the inputs; then `reason` says why."""
        domain, results, _, unknown = self._map
        return None if unknown else tuple(formula(result, domain) for result in results)

    @property
    def reason(self) -> str | None:
        """Why the mapping is not exact, if so."""
        return wording.reason(self._map.unknown or self._map.domain.doubt)

    @property
    def depends_on(self) -> tuple[str, ...]:
        """The dimensions in the simplified results. The others surely make no difference."""
        used = set(e.leaves(*self._map.results))
        return tuple(d.name for d in self._map.domain.dimensions if self._map.unknown or d.variable in used)

    def compose(self, first: Mapping) -> Mapping:
        """`first` and then this one, at the points that `first` takes into this one's domain."""
        if not isinstance(first, Mapping):
            raise InputError(f"a mapping composes with a Mapping, not with {first!r:.40}")
        with ENGINE:
            return Mapping._of(self._map.beside(first._map).after(first._map))

    def inverse(self, *, timeout: float | None = None, effort: float = 1) -> Mapping:
        """From the image back to the domain. Raises InputError if there is none, or no formula for it is found."""
        found = asked(self._exact().inverse, timeout, effort)
        if isinstance(found, Reason):
            raise InputError(f"{wording.reason(found)}")
        return Mapping._of(found)

    def _exact(self) -> Map:
        if self.reason:
            raise InputError(f"this needs an exact mapping, but {self.reason}")
        return self._map

    def tile(self, name: str, size: Written) -> Mapping:
        """The same results, over `domain.tile(name, size)`."""
        with ENGINE:
            symbols = self._map.domain.symbols.copy()
            tile = symbols.read(size)
            return Mapping._of(self._map.moved(*self._map.domain._replace(symbols=symbols).tiled(name, tile)))

    def untile(self, name: str) -> Mapping:
        return Mapping._of(asked(lambda budget: self._map.moved(*self._map.domain.untiled(name, budget))))

    def injective(self, *, timeout: float | None = None, effort: float = 1) -> Verdict:
        """Whether different points always give different results."""
        return Verdict(asked(self._map.injective, timeout, effort), self._map.domain.symbols.subject.names)

    def covers(
        self, target: Domain | abc.Sequence[Written] | None = None, *, timeout: float | None = None, effort: float = 1
    ) -> Verdict:
        """Whether every point of the target is a result."""
        with ENGINE:
            symbols = self._map.domain.symbols
            goal = self._map.target if target is None else _target(target, symbols.copy(), len(self._map.results))
            if goal is None:
                raise InputError("the mapping has no target; give a Domain or a shape")
            found = asked(partial(images.covers, self._map, goal.beside(self._map.domain)), timeout, effort)
            return Verdict(found, symbols.joined(goal.symbols).subject.names)

    def count(self, *, timeout: float | None = None, effort: float = 1) -> Bound:
        """How many points the image has."""
        return Bound(
            asked(partial(images.count_image, self._map), timeout, effort), self._map.domain.symbols.subject.names
        )

    def image(self, input: Input | None = None, /, **named: Any) -> list[Coordinates]:
        """The different results for one input, in order."""
        return sorted(set(self._results_on(input, named)))

    def _results_on(self, input: Input | None, named: Input) -> list[Coordinates]:
        with ENGINE:
            domain, results, *_ = self._exact()
            values = domain.symbols.subject.legal_input(whole_input(domain.symbols, input, named))
            return Lister(domain.statements([Probe(0, results)])).for_user(values, Budget())

    def isl(self) -> Any:
        """An `islpy.Map` whose parameters are the inputs. Raises ValueError unless it is exact and quasi-affine."""
        from bounds.solve.export.isl import to_map

        if self.reason:
            raise ValueError(f"the mapping is not exact: {self.reason}")
        with ENGINE:
            domain, results, *_ = self._map
            point = [e.var(f"result {at}") for at in range(len(results))]
            graph = e.and_(domain.condition, *map(e.eq, point, results))
            return to_map(graph, domain.variables, point, _names(domain.symbols))

    def __str__(self) -> str:
        names = _names(self._map.domain.symbols)
        results = "?" if self._map.unknown else ", ".join(show(result, names) for result in self._map.results)
        return f"[{results}] {self.domain}"

    def __repr__(self) -> str:
        return f"<Mapping {self}>"


def _target(target: Domain | abc.Sequence[Written], symbols: Symbols, rank: int) -> Nest:
    if isinstance(target, Domain):
        nest = target._nest
    else:
        extents = [symbols.read(extent) for extent in listed(target)]
        nest = Nest(
            symbols, tuple(domains.Dimension(e.var(f"d{at}"), e.ZERO, n, e.ONE) for at, n in enumerate(extents))
        )
    if len(nest.dimensions) != rank:
        raise InputError(f"{rank} results do not fit a target of {len(nest.dimensions)} dimensions")
    return nest
