"""A function's inputs, and what the assumptions say of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.inputs.arrays import Feeds, followed
from bounds.engine.inputs.caller.facts import CallerFacts
from bounds.engine.inputs.caller.link import Link
from bounds.engine.inputs.caller.parameters import Parameters
from bounds.engine.inputs.fleet import DEVICE, Fleet
from bounds.engine.inputs.ranges import Contradiction, Ranges, narrowed, with_ranges
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Argument, Function
from bounds.engine.inputs.spellings import Spellings
from bounds.engine.inputs.stated import Fact, contradiction, listed, names_in, propagates
from bounds.engine.inputs.typed import DELIVERED, MOST_CELLS, integer_range, table_for
from bounds.errors import InputError, suggestion
from bounds.expr import INF, Limit, Table, Term
from bounds.expr.identifiers import is_name, split_dimension
from bounds.ir import Op, Value
from bounds.model.program import Assumption
from bounds.model.sizes import LARGEST_SYMBOL

_FAR = ("hbm", "host", "any")
_I32 = e.signed_range(32)


class Approximation(NamedTuple):
    """A table that stands for what an op gives, or with no op for what the caller computes."""

    name: str
    op: Op | None
    called: str  # by the user


class Inputs:
    """`tables` holds every input by name. Lowering adds one for each value that comes from outside the program.

    `facts` speak of the inputs at entry. `local_facts` mention other values, through the tables in `stand_ins`, or
    delivered data; they hold each time those are produced.
    """

    def __init__(self, function: Function, setup: Setup, feeds: Callable[[], Feeds] = Feeds) -> None:
        self.function, self.setup, self.feeds = function, setup, feeds
        self.tables: dict[str, Table] = {}
        self.stand_ins: dict[Term, tuple[Value, int | None]] = {}  # a value, or a dimension of one
        self.pins: dict[Value, int] = {}
        self.undefined: set[str] = set()  # the tables for what the machine leaves open, such as a load out of range
        self.approximated: dict[str, Op | None] = dict.fromkeys(setup.computed)  # see `Approximation`
        self.notes: list[str] = []
        self.by_value = {argument.value: argument for argument in function.arguments}
        self._declare()
        self.entry = set(self.tables)
        self._declare_delivered()
        self.spellings = Spellings(function, setup.names, self.tables)
        self.names = self.spellings.names
        self.shapes = {self.spellings.required_argument(name).name: shape for name, shape in setup.shapes}
        if setup.devices is None and (setup.per_device or setup.single_call) and not setup.mesh:
            raise InputError("--per-device and --single-call need --devices")
        self.outputs = {self._operand(name).name for name in setup.outputs}
        self.knows_outputs = setup.outputs_known or bool(self.outputs)
        self._span_windows()
        self._declare_arrays()
        self._declare_parameters()
        self.declared = dict(self.tables)  # with the ranges of their types alone
        self.nameable = dict(self.tables)  # also the arrays and parameters that only an assumption would keep
        sources = (*setup.assumptions, *self._pins())
        self._read_as_unsigned(sources)
        self.stated = [Fact(self.parse(source), source) for source in sources]
        self.assumed = names_in(*[fact.condition for fact in self.stated if not fact.source.derived])
        self._stated_names = names_in(*[fact.condition for fact in self.stated])
        self.arrays = followed(self.possible_arrays, setup, self._stated_names, self.parameters.own, feeds)
        self.replaced = feeds().filled(self.arrays) if self.arrays else set()  # delivered data that follows from those
        self._forget(self.possible_arrays.keys() - self.arrays)
        self.link = self._linked()
        self.approximated |= dict.fromkeys(sorted(self.replaced))
        self.caller: CallerFacts | None = None
        self.implied: set[Term] = set()  # the facts that hold of whatever the caller computes
        self.at_entry = [fact for fact in self.stated if not self._outside_names(fact.condition)]
        self.facts: list[Term] = []
        self.local_facts: list[Fact] = []
        self._narrow()
        self.per_device = {self.spellings.required_argument(name).name for name in setup.per_device}
        self.fleet: Fleet | None = None  # see `engine.inputs.spreading`

    def _declare(self) -> None:
        function = self.function
        if function.grid:
            limits = [_I32 if bound is None else (bound, bound) for bound in function.grid]
            self._add(Table("grid", (len(limits),), cells=([lo for lo, _ in limits], [hi for _, hi in limits])))
        for symbol in function.symbols:
            if not is_name(symbol) or re.fullmatch(r"arg\d+|grid|device_id", symbol):
                raise InputError(f"a symbolic size cannot be called {symbol!r:.40}")
            self._add(Table(symbol, (), 1, LARGEST_SYMBOL))
        self.notes += [f"each symbolic size is taken to be from 1 to {LARGEST_SYMBOL:,}"] * bool(function.symbols)
        if function.is_kernel or function.physical:
            self._add(Table(DEVICE, (), 0, (self.setup.devices or _I32[1] + 1) - 1))
        for argument in function.arguments[len(function.grid) :]:
            type = argument.type
            if (scalar := integer_range(type)) is not None:
                self._add(Table(argument.value.name, (), *scalar))
            elif (table := table_for(argument.name, type, argument.name in self.setup.unsigned)) is not None:
                self._add(table)
            elif type is not None and type.shape is not None:
                for axis in (axis for axis, extent in enumerate(type.shape) if extent is None):
                    self._add(Table(f"dim({argument.value.name}, {axis})", (), 0, INF))

    def _declare_delivered(self) -> None:
        for argument in self.function.arguments:
            table = table_for(argument.name + DELIVERED, argument.type, argument.name in self.setup.unsigned)
            if table is not None:
                self._add(table)

    def _operand(self, name: str) -> Argument:
        argument = self.spellings.required_argument(name)
        if argument.role not in ("operand", "plain"):
            what = {"index": "an index of the grid", "prefetch": "a scalar-prefetch input", "scratch": "scratch"}
            raise InputError(f"{name} is {what[argument.role]}, so it cannot be an output")
        return argument

    def _span_windows(self) -> None:
        """The table of an input that comes into SMEM block by block is its whole array, if its shape is known."""
        self.blocks: dict[str, tuple[int, ...]] = {}  # the shape of a block of each such table
        for argument in self.function.arguments:
            block, shape = self.tables.get(argument.name), self.shapes.get(argument.name)
            if block and shape and argument.window and self.knows_outputs and argument.name not in self.outputs:
                whole = Table(block.name, shape, block.lo, block.hi)
                if shape != block.shape and len(shape) == len(block.shape) and 0 < whole.size <= MOST_CELLS:
                    self.tables[block.name], self.blocks[block.name] = whole, block.shape

    def _declare_arrays(self) -> None:
        self.possible_arrays: dict[str, Table] = {}  # of integers in HBM; see `engine.inputs.arrays`
        for name, _, type, role, window in self.function.arguments:
            is_whole = role == "operand" and window is None and name not in self.outputs
            as_scalars = type._replace(space="smem") if is_whole and type and type.space in _FAR else None
            if table := table_for(name, as_scalars, name in self.setup.unsigned):
                self.possible_arrays[name] = table
        self.tables |= self.possible_arrays
        self.entry |= {*self.possible_arrays}

    def _forget(self, names: set[str]) -> None:
        for name in names:
            del self.tables[name], self.declared[name]
        self.entry -= names

    def _declare_parameters(self) -> None:
        def meaning(name: str) -> str | None:
            ours = self.spellings.canonical(name)
            return ours if ours != name or name in self.tables or self.spellings.argument(name) else None

        self.parameters = Parameters(self.setup.caller, self.tables, self.setup.computed, meaning)
        self.spellings.aliases = self.parameters.aliases
        self.tables |= {table.name: table for table in self.parameters.own.values()}
        self.entry |= {table.name for table in self.parameters.own.values()}

    def _linked(self) -> Link | None:
        """None where a computed table is made an input, by an assumption or a run's input that names no parameter."""
        own, setup = {at: table.name for at, table in self.parameters.own.items()}, self.setup
        spoken_of = {*self.assumed, *setup.given}
        named = {*own.values()} & {*spoken_of, *self._stated_names}
        link = Link(setup.caller, self.tables, setup.computed, own, named)
        chosen = spoken_of & {*setup.computed, *link.derived} - {"grid"} or spoken_of & {*setup.computed}
        is_used = named or (link.described and not chosen and setup.default_sld_value is None)
        self._forget({*own.values()} - {*(link.parameters if is_used else ())})
        if not is_used:
            return None
        self.approximated = dict.fromkeys(name for name in (*setup.computed, *link.untied) if name not in link.derived)
        sent = [name for name in link.untied if name not in self.tables]  # what a DMA takes from those is not free
        self.setup = setup._replace(computed=(*setup.computed, *sent))
        return link

    def _read_as_unsigned(self, sources: Sequence[Assumption]) -> None:
        """Mosaic's integers have no sign. A narrow table that is assumed to go beyond the signed range is unsigned."""
        signed = {name: t for name, t in self.declared.items() if t.shape and name != "grid" and 0 < -t.lo <= 1 << 15}
        typed = {*(each.name for each in self.setup.caller.operands), *(it.name for it in self.parameters.own.values())}
        signed = {name: table for name, table in signed.items() if name not in typed}  # JAX says if those have a sign
        if not signed or not sources:
            return
        unlimited = self.declared | {name: Table(name, table.shape) for name, table in signed.items()}
        with suppress(Contradiction):
            ranges = narrowed([self.parse(source, unlimited) for source in sources], only=list(signed))[0]
            for name, table in signed.items():
                stated, top = ranges.get(name, table), table.hi - table.lo
                if stated.lo >= 0 and table.hi < stated.hi <= top:
                    for each in {name, name.removesuffix(DELIVERED), name + DELIVERED} & set(signed):
                        self.tables[each] = self.declared[each] = Table(each, signed[each].shape, 0, top)
                    self.notes.append(f"{self.names.get(name, name)} is read as unsigned, as it may be {stated.hi}")

    def _add(self, table: Table) -> None:
        self.tables[table.name] = table

    def resolver(
        self, tables: dict[str, Table], other: Callable[[Value, int | None], Term], line: int | None = None
    ) -> Callable[[str], Term]:
        """Resolves names to input tables, and any other value, or dimension of one, through `other`."""

        def resolve(written: str) -> Term:
            name = self.spellings.canonical(written)
            if name not in tables and (delivered := self.spellings.delivered_to_allocation(name, line)) is not None:
                return tables.setdefault(delivered.name, self.tables.setdefault(delivered.name, delivered)).term
            if name in tables and (name in self.entry or name.endswith(DELIVERED)):
                return tables[name].term
            shaped, axis = split_dimension(name)
            if axis is not None:
                argument = self.spellings.argument(shaped)
                return other(
                    argument.value if argument else self.function.value(self.spellings.canonical(shaped), line), axis
                )
            if name.startswith("%"):
                value = self.function.value(name, line)
                if (argument := self.by_value.get(value)) is not None and argument.role != "index":
                    kind = argument.type.text if argument.type else "untyped"
                    tables_meant = f"tables in SMEM or HBM of up to {MOST_CELLS:,} of them"
                    raise InputError(f"{written} is {kind}; only integers, and {tables_meant}, have values")
                return other(value, None)
            known = [self.names.get(name, name) for name in self.entry]
            raise InputError(f"unknown name {written}{suggestion(written, sorted(known))}")

        return resolve

    def _stand_in(self, value: Value, axis: int | None) -> Term:
        name = self.function.name_of(value, axis)
        table = self.declared.setdefault(name, Table(name))
        self.stand_ins[table.term] = value, axis
        return table.term

    def parse(self, source: Assumption, tables: dict[str, Table] | None = None) -> Term:
        return e.truth(self._parsed(source, tables or self.declared))

    def _parsed(self, source: Assumption, tables: dict[str, Table]) -> Term:
        from bounds.expr.parsing import parse

        return parse(source.text, self.resolver(tables, self._stand_in), place=source.place)

    def extent(self, number: int) -> Term:
        """What a size or a constant in the text is."""
        text = self.function.placeholders.get(number)
        symbols = {name: self.tables[name] for name in self.function.symbols}
        return e.const(number) if text is None else self._parsed(Assumption(text), symbols)

    def on_one_chip(self, name: str) -> Table:
        return self.fleet.single.get(name, self.tables[name]) if self.fleet else self.tables[name]

    def varies(self, name: str) -> bool:
        """Whether all chips are followed, and this argument may differ between them."""
        return self.fleet is not None and self.fleet.varies(name)

    def is_assumed(self, name: str) -> bool:
        """Whether the user states anything of a table. It is then an input, whatever it stands for."""
        filled = self.setup.default_sld_value is not None and name in self.declared
        return filled or name in self.assumed

    def is_chosen(self, value: Value) -> bool:
        """Whether an assumption or an input names the value itself, and not what it comes from."""
        return self.is_assumed(name := self.function.name_of(value)) or name in self.setup.given

    def _pins(self) -> list[Assumption]:
        """Sort `--arg`s into assumptions on inputs and replacements for other values."""
        assumptions = []
        for written, number in self.setup.pins:
            base = self.spellings.canonical(written.partition("[")[0])
            if base not in self.entry and not base.startswith(("%", "dim(")) and self.function.has_value("%" + base):
                written = base = "%" + base
            if base in self.entry or not base.startswith("%"):
                assumptions.append(Assumption(f"{written} == {number}"))
            elif (earlier := self.pins.setdefault(self.function.value(base), number)) != number:
                raise InputError(f"{written} is fixed twice, at {earlier} and at {number}")
        return assumptions

    def _narrow(self) -> None:
        # Where all chips run, a fact on `device_id` alone only picks the one whose bytes are counted.
        picking = [it for it in self.at_entry if self.setup.together and names_in(it.condition) == {DEVICE}]
        at_entry = [it for it in self.at_entry if it not in picking]
        try:
            tables, facts = narrowed([fact.condition for fact in at_entry])
        except Contradiction:
            raise contradiction(at_entry, propagates) from None
        self.tables.update(tables)
        if self.setup.default_sld_value is not None:
            facts = self._fill(self.setup.default_sld_value, facts, at_entry)
        if self.link is not None:
            facts = self._follow_caller(self.link, facts)
        if self.setup.together and self.tables[DEVICE] is not self.declared[DEVICE]:
            raise InputError(f"these assumptions hold only on some of the chips:{listed(at_entry)}")
        self.facts = [part for fact in (*facts, *[it.condition for it in picking]) for part in e.conjuncts(fact)]
        current = e.Substitution({self.declared[name].term: self.tables[name].term for name in self.entry})
        self.local_facts = [
            Fact(current(fact.condition), fact.source) for fact in self.stated if fact not in self.at_entry
        ]
        for name in sorted(set(self.declared) - self.entry):
            own = [fact for fact in self.local_facts if self._outside_names(fact.condition) == {name}]
            try:
                self.tables.update(narrowed([fact.condition for fact in own], only=[name])[0] if own else {})
            except Contradiction:
                raise contradiction([*at_entry, *own], propagates) from None

    def _follow_caller(self, link: Link, facts: list[Term]) -> list[Term]:
        whole = self.assumed | self.arrays if self.setup.together else self.assumed  # each chip has a row of an array
        try:
            self.caller = CallerFacts(link, dict(self.tables), facts, whole)
        except Contradiction:
            own = listed(fact for fact in self.at_entry if not fact.source.derived)
            raise InputError(f"no arguments of the calling function meet these assumptions:{own}") from None
        self.tables.update(self.caller.tables)
        self.implied = self.caller.implied
        return self.caller.facts

    def _outside_names(self, condition: Term) -> set[str]:
        return names_in(condition) - self.entry

    def _fill(self, number: int, facts: list[Term], stated: list[Fact]) -> list[Term]:
        """Give `number` to every SMEM cell that the assumptions leave open."""
        changes, fits = {}, True
        for argument in self.function.arguments:
            for table in (self.tables[n] for n in (argument.name, argument.name + DELIVERED) if n in self.tables):
                lows, highs = Ranges().of(table)
                fits &= all(lo == hi or lo <= number <= hi for lo, hi in zip(lows, highs))
                cells = [lo if lo == hi else number for lo, hi in zip(lows, highs)]
                self.tables[table.name] = with_ranges(table, cells, cells)
                changes[table.term] = self.tables[table.name].term
        try:
            if not fits:
                raise Contradiction
            tables, facts = narrowed(list(map(e.Substitution(changes), facts)))
        except Contradiction:
            clash = listed(stated) or " the type of the cells"
            raise InputError(f"the default sld value {number} does not fit{clash}") from None
        self.tables.update(tables)
        return facts

    def outside(self, name: str, shape: tuple[int, ...], lo: Limit, hi: Limit) -> Table:
        """The table for a value from outside the program, within what is assumed of it."""
        known = self.tables.get(name)
        if known is not None and known.shape == shape and lo <= known.lo and known.hi <= hi:
            return known
        if known is not None:
            if known.lo > hi or known.hi < lo:
                raise InputError(f"the assumptions on {name} leave it no value of its type")
            lo, hi = max(lo, known.lo), min(hi, known.hi)
        self._add(Table(name, shape, lo, hi))
        return self.tables[name]
