"""From the words of a command line to options, and from those to a `Setup`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from bounds.cli.commands import COMMANDS, COMMON
from bounds.errors import InputError, suggestion

if TYPE_CHECKING:
    from bounds.engine.inputs.setup import Setup

_FILES = "FILE is MLIR text, a saved kernel, - for standard input, or a folder that the compiler dumped to."
_STATUS = "exit status: 0 bounded, proved or clean; 1 refuted, a finding or over the limit; 2 bad input; 3 unknown"


class Help(Exception):
    """The command line asks for this text, and for nothing else."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nusage: {self.usage}")

    def print_help(self, file: Any = None) -> NoReturn:
        raise Help(self.format_help().rstrip())


def _overview() -> str:
    commands = "\n".join(f"  {name:9}{command.summary}" for name, command in COMMANDS.items())
    return (
        "usage: bounds COMMAND FILE [options]\n\nProved bounds on what a kernel does, for every input.\n\n"
        f"{commands}\n\n{_FILES}\n`bounds COMMAND --help` lists the options.\n\n"
        'example: bounds dma kernel.mlir --name arg3=lengths --assume "0 <= lengths[i] <= 512"'
    )


def parse(words: Sequence[str]) -> argparse.Namespace:
    if not words:
        raise InputError(f"name a command\n{_overview()}")
    name, *rest = words
    if name == "--version":
        from bounds import __version__

        raise Help(f"bounds {__version__}")
    if name in ("-h", "--help", "help"):
        if rest and rest[0] in COMMANDS:
            return parse([rest[0], "--help"])
        raise Help(_overview())
    if name not in COMMANDS:
        near = suggestion(name, list(COMMANDS)) or "."
        raise InputError(f"unknown command {name}{near} The first word is one of: {', '.join(COMMANDS)}")
    command = COMMANDS[name]
    parser = _Parser(
        prog=f"bounds {name}",
        usage=" ".join(["bounds", name, command.files, *command.operands, "[options]"]),
        description=f"{command.summary[0].upper()}{command.summary[1:]}.\n{_FILES}",
        epilog=_STATUS,
        allow_abbrev=False,  # an abbreviation would break when a flag is added
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=26, width=110),
    )
    takes_value = {"-h": False, "--help": False}
    for flags, settings in (*command.options, *COMMON):
        parser.add_argument(*flags, **settings)
        takes_value |= dict.fromkeys(flags, settings.get("action") != "store_true")
    flagged, positional = _separate(rest, takes_value, parser)
    options = parser.parse_args(flagged)
    count, needed = len(positional) - len(command.operands), len(command.files.split())
    if count < needed or (count > needed and not command.files.endswith("...")):
        parser.error(f"{name} takes {' '.join([command.files.rstrip('.'), *command.operands])}")
    options.command, options.files, options.operands = name, positional[:count], positional[count:]
    _check(options)
    return options


def _separate(words: list[str], takes_value: dict[str, bool], parser: _Parser) -> tuple[list[str], list[str]]:
    """The flags with their values, and the rest. An expression may start with a minus, which argparse cannot take."""
    flagged: list[str] = []
    positional: list[str] = []
    remaining = iter(words)
    for word in remaining:
        flag = word.partition("=")[0]
        if word == "--":
            positional += remaining
        elif takes_value.get(word):
            value = next(remaining, None)
            flagged.append(word if value is None or value in takes_value else f"{word}={value}")
        elif flag in takes_value:
            flagged.append(word)
        elif word.startswith("--"):
            parser.error(f"unknown option {flag}{suggestion(flag, list(takes_value))}")
        else:
            positional.append(word)
    return flagged, positional


def _check(options: argparse.Namespace) -> None:
    if options.timeout is not None and not 0 <= options.timeout < 1e8:
        raise InputError(f"--timeout takes a number of seconds from 0 up, not {options.timeout}")
    if not 0 <= options.effort < 1e8:
        raise InputError(f"--effort takes a factor from 0 up, not {options.effort}")
    if options.jobs < 1:
        raise InputError(f"--jobs takes a number from 1 up, not {options.jobs}")
    if [*options.files, *options.assume_file, getattr(options, "input", None)].count("-") > 1:
        raise InputError("standard input can be read only once")


def setup_of(options: argparse.Namespace) -> Setup:
    from bounds.api.files import assumptions_in_file
    from bounds.api.setups import checked_chip, checked_devices
    from bounds.engine.inputs.setup import Setup
    from bounds.model.program import Assumption

    tpu = checked_chip(options.tpu, options.cores)
    from_files = [assumption for path in options.assume_file for assumption in assumptions_in_file(path)]
    pins = [_pair("--arg", text, "%1237=10") for text in options.arg]
    shapes = [_pair("--shape", text, "arg3=512x128") for text in options.shape]
    default = options.default_sld_value
    return Setup(
        assumptions=(*from_files, *map(Assumption, options.assume)),
        pins=tuple((name, _integer("--arg", number)) for name, number in pins),
        default_sld_value=None if default is None else _integer("--default-sld-value", default),
        names=tuple(_pair("--name", text, "arg3=lengths") for text in options.name),
        tpu=tpu,
        cores=options.cores,
        shapes=tuple((name, _shape(extents)) for name, extents in shapes),
        outputs=tuple(options.output),
        devices=checked_devices(options.devices),
        per_device=tuple(options.per_device),
        single_call=options.single_call,
    )


def _pair(flag: str, text: str, example: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in text.partition("="))
    if not left or not right:
        raise InputError(f"{flag} takes a pair such as {example}, not {text!r}")
    return left, right


def _integer(flag: str, text: str) -> int:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        raise InputError(f"{flag} takes an integer, not {text!r:.60}") from None


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,18}([x,][0-9]{1,18})*", text):
        raise InputError(f"--shape takes extents such as 512x128, not {text!r:.60}")
    return tuple(map(int, re.split("[x,]", text)))


def split_names(text: str) -> list[str]:
    """Splits at the commas that are not inside `dim(%t, 0)`."""
    return [name.strip() for name in re.findall(r"(?:[^,(]|\([^)]*\)?)+", text) if name.strip()]
