"""Numbers, bounds, places and inputs in a few words."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from bounds.analysis.reasons import Cell
from bounds.analysis.results import Bound, Gap, LoopTrips, Place, Slack, Witness
from bounds.report.lines import Piece

STATUS_STYLES = {"proved": "good", "refuted": "bad", "unknown": "open"}
_MOST_RUNS = 8  # of equal cells, in one row of a table
_MOST_CHARACTERS = 90  # of one input


def binary_size(count: int) -> str:
    """Such as `2 MiB`, or `~1.33 KiB` if that is rounded. Nothing below one KiB."""
    units = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min((abs(count).bit_length() - 1) // 10, len(units))
    if power < 1 or abs(count) >= 1024 ** (len(units) + 1):
        return ""
    rounded = "~" if count * 100 % 1024**power else ""
    return f"{rounded}{count / 1024**power:.2f}".rstrip("0").rstrip(".") + f" {units[power - 1]}"


def byte_text(count: int) -> str:
    size = binary_size(count)
    return f"{count:,} bytes" + (f" ({size})" if size else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(low: int | None, high: int | None) -> str:
    if low is None:
        return "unknown" if high is None else f"at most {high:,}"
    return f"at least {low:,}" if high is None else f"{low:,}" if low == high else f"{low:,} to {high:,}"


def byte_span(bound: Bound) -> str:
    if bound.max is None:
        return "no upper bound"
    return ("at most " if bound.min is None else "" if bound.min == bound.max else f"{bound.min:,} to ") + byte_text(
        bound.max
    )


def tightness(bound: Bound) -> Piece:
    if bound.exact:
        return "exact", "good"
    if bound.attained is None:
        return "" if bound.max is None else ("not exact: no input found", "open")
    share = f" ({max(0, 100 * bound.attained // bound.max)}%)" if bound.max and bound.max > 0 else ""
    return f"{'' if bound.max is None else 'not exact: '}an input reaches {bound.attained:,}{share}", "open"


def python_file(path: str) -> str:
    """A notebook's cell is compiled under a made-up path, which IPython can turn back into `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell and shell.compile.format_code_name(path)
    return str(cell[1]) if cell else os.path.basename(path)


def python_line(place: Place) -> str:
    return f"{python_file(place.python[0].file)}:{place.python[0].line}" if place.python else ""


def loop_name(loop: LoopTrips) -> str:
    return loop.kind if loop.axis is None else f"grid[{loop.axis}]"


def gap(slack: Slack) -> str:
    return f"{'no bound' if slack.proved is None else f'{slack.proved:,} proved'}, {slack.attained:,} reached"


def closing(found: Gap) -> str:
    if found.assumption is not None:
        return found.assumption
    assert found.fact is not None
    lines = found.fact.lines
    return f"the copies on line{'s' * bool(lines[1:])} {line_list(lines)} move at most {found.fact.attained:,} bytes"


def to_close(found: Gap | None) -> str:
    if found is None:
        return ""
    effect = "" if found.limit is None else f", for a limit of at most {found.limit:,} bytes"
    return f"{'assume' if found.fact is None else 'prove that'} {closing(found)}{effect}"


def line_list(lines: Sequence[int]) -> str:
    ordered = sorted(set(lines))
    return ", ".join(map(str, ordered)) if len(ordered) <= 3 else f"{ordered[0]}..{ordered[-1]}"


def iteration(levels: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in levels)


def assume_flag(assumption: str) -> str:
    """Ready to paste into a shell."""
    plain = not set(assumption) & set('"$`\\!')
    return f'--assume "{assumption}"' if plain else f"--assume {shlex.quote(assumption)}"


def inputs(witness: Witness, names: Mapping[str, str], first: Sequence[Cell] = ()) -> list[str]:
    """One short line for each input that is not zero, or that `first` names as one that matters."""
    named = {names.get(key, key): value for key, value in witness.items()}
    shown = [name for name in dict.fromkeys(cell.name for cell in first) if name in named]
    others = [name for name, value in named.items() if name not in shown and not _is_zero(value)]
    shown += [name for name in others if name != "grid"] + ["grid"] * ("grid" in others and not first)
    lines = [f"{name} = {_shortened(_cells(named[name]))}" for name in shown[:_MOST_RUNS]]
    if len(shown) > len(lines):
        return [*lines, f"and {len(shown) - len(lines)} more (see --json)"]
    return lines or ["all zero"]


def _is_zero(value: Any) -> bool:
    return all(map(_is_zero, value)) if isinstance(value, list) else not value


def _cells(value: Any) -> str:
    """Python's notation for a list, with `[7] * 64` for a long run."""
    if not isinstance(value, list):
        return str(value)
    parts: list[str] = []
    loose: list[str] = []
    for number, (item, run) in enumerate(groupby(value)):
        length = len(list(run))
        if number == _MOST_RUNS:
            loose.append("...")
            break
        if length > 4:
            parts += [*([f"[{', '.join(loose)}]"] if loose else []), f"[{_cells(item)}] * {length}"]
            loose = []
        else:
            loose += [_cells(item)] * length
    return " + ".join([*parts, *([f"[{', '.join(loose)}]"] if loose or not parts else [])])


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS].rpartition(" ")[0] + " ..."
