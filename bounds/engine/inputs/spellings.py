"""What users and dumps call a function's arguments, and what each such name means."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bounds.engine.inputs.signature import Argument, Function
from bounds.engine.inputs.typed import DELIVERED, table_for
from bounds.errors import InputError, suggestion
from bounds.expr import Table
from bounds.expr.identifiers import DumpName, identifiers, is_name, python_path, replacing
from bounds.ir import Op


class Spellings:
    """`tables` is shared with `Inputs`, which goes on adding to it."""

    def __init__(self, function: Function, chosen: Sequence[tuple[str, str]], tables: dict[str, Table]) -> None:
        self.function, self.tables = function, tables
        self.by_name = {argument.name: argument for argument in function.arguments}
        self._replaced_names: dict[str, str] = {}  # to ours; they are still accepted
        self.aliases: dict[str, str] = {}  # from the calling function's names
        self.names = self._user_names(chosen)

    def _user_names(self, chosen: Sequence[tuple[str, str]]) -> dict[str, str]:
        """From our names to the user's, or else to those that a kernel's dump prints."""
        names: dict[str, str] = {}
        references = [a for a in self.function.arguments if a.role != "plain" and a.type and a.type.kind == "memref"]
        paths = {argument.name: python_path(argument.value.name) for argument in references}
        given = [name + suffix for _, name in chosen for suffix in ("", DELIVERED)] + self.function.symbols
        self._dump_names = {old: DumpName(new) for old, new in identifiers(paths, given).items()}
        for old, new in chosen:
            argument = self.argument(old, names)
            if argument is None:
                old = self.function.name_of(self.function.value(old if old.startswith("%") else "%" + old))
            else:
                old = argument.name if argument.value.name not in self.tables else argument.value.name
            taken = {*self.tables, *(name for key, name in names.items() if key != old)} - {old}
            if not is_name(new) or new in taken or re.fullmatch(r"arg\d+", new) and new != old:
                raise InputError(f"{old} cannot be called {new!r}: a name must be an identifier that is not in use")
            if old in names:
                self._replaced_names[names[old]] = old
            names[old] = replacing(names[old], new) if old in names else new
        names = {**self._dump_names, **names}
        delivered = {old + DELIVERED: type(new)(new + DELIVERED) for old, new in names.items()}
        known = {*self.tables, *(it.name + DELIVERED for it in references if self._delivered_to_scratch(it))}
        known |= {name for name in delivered if name.startswith("%") and self.delivered_to_allocation(name)}
        return names | {old: new for old, new in delivered.items() if old in known and new not in names.values()}

    def _delivered_to_scratch(self, argument: Argument | None) -> Table | None:
        if argument is None or argument.role != "scratch":
            return None
        return table_for(argument.name + DELIVERED, argument.type, of_lanes=True)

    def argument(self, name: str, names: dict[str, str] | None = None) -> Argument | None:
        """The argument with this position, SSA name or user's name."""
        names = self.names if names is None else names
        if re.fullmatch(r"%arg\d+", name) and not self.function.has_value(name):  # as older dumps print it
            name = name[1:]
        for argument in self.function.arguments:
            given = names.get(argument.name) or names.get(argument.value.name) or argument.name
            if name in (argument.name, argument.value.name, given, self._dump_names.get(argument.name)):
                return argument
        if name in names.values():  # of a value that is no argument
            return None
        spellings = ((a, known.get(a.name)) for known in (names, self._dump_names) for a in self.function.arguments)
        found = next((argument for argument, spelling in spellings if spelling == name + "_ref"), None)
        replaced = self._replaced_names.get(name) or self._replaced_names.get(name + "_ref")
        return found or self.by_name.get(replaced or "")

    def required_argument(self, name: str) -> Argument:
        found = self.argument(name)
        if found is None:
            known = [self.names.get(argument.name, argument.name) for argument in self.function.arguments]
            raise InputError(f"@{self.function.name} has no argument {name}{suggestion(name, known)}")
        return found

    def canonical(self, name: str) -> str:
        """Our name for what the user calls `name`."""
        if (argument := self.argument(name)) is not None:
            return argument.name if argument.name in self.tables else argument.value.name
        ours = {new + DELIVERED: old + DELIVERED for new, old in self._replaced_names.items()} | self._replaced_names
        ours |= {new: old for old, new in self.names.items()}
        return ours.get(name) or ours.get(name + "_ref") or self.aliases.get(name, name)

    def delivered_to_allocation(self, name: str, line: int | None = None) -> Table | None:
        """`%5_in` is what a DMA brings into the buffer that `%5` allocates. Scratch in VMEM counts as allocated."""
        allocation, is_own_name = name.removesuffix(DELIVERED), "@" not in name and self.function.has_value(name)
        if allocation != name and allocation in self.by_name:
            return self._delivered_to_scratch(self.by_name[allocation])
        if allocation == name or is_own_name or not self.function.has_value(allocation):
            return None
        value = self.function.value(allocation, line)
        types = value.owner.types() if isinstance(value.owner, Op) and "alloc" in value.owner.name else []
        return table_for(self.function.name_of(value) + DELIVERED, types[-1], of_lanes=True) if types else None
