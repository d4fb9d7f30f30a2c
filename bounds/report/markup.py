"""HTML and SVG elements. Every string that is not already `Html` is escaped on its way in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from bounds.report.lines import Line, Piece, printable


class Html(str):
    """Text that is safe to put in a page as it is."""

    __slots__ = ()


Content = str | None


def escaped(text: str) -> Html:
    return Html(escape("\n".join(map(printable, text.split("\n"))), quote=False))


def joined(parts: Iterable[Content], between: str = "") -> Html:
    return Html(between.join(part if isinstance(part, Html) else escaped(part) for part in parts if part))


def tag(name: str, /, *children: Content, **attributes: object) -> Html:
    """`class_` gives `class`, and `aria_label` gives `aria-label`. An attribute that is None is left out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(printable(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{pairs}>{joined(children)}</{name}>")


def code(text: Content) -> Html:
    return tag("code", text) if text else Html()


def styled(piece: Piece) -> Html:
    """A piece of a terminal's line, with its style as the class."""
    if isinstance(piece, str):
        return joined([piece])
    return tag("span", piece[0], class_=piece[1]) if piece[0] else Html()


def preformatted(lines: Iterable[Line]) -> Html:
    return tag("pre", Html("\n".join(joined(map(styled, [x] if isinstance(x, str) else x)) for x in lines)))


def facts(*rows: tuple[str, Iterable[Content]]) -> Html:
    """Labels, each beside its values. A label without a value is left out."""
    filled = [(label, values) for label, given in rows if (values := joined(given, "<br>"))]
    return tag("dl", *(joined([tag("dt", label), tag("dd", values)]) for label, values in filled)) if filled else Html()


class Number(NamedTuple):
    """A cell that stands flush right, and sorts by `value`. None, for no bound, is above every number."""

    content: str
    value: int | None


def table(
    titles: Sequence[str], rows: Sequence[Sequence[str | Number]], sortable: bool = False, ids: Sequence[str] = ()
) -> Html:
    """Columns with nothing in them vanish. A sortable number carries its rank, as a script's numbers are floats."""
    heads, columns = [], []
    for title, cells in zip(titles, zip(*rows)):
        if not any(cell.content if isinstance(cell, Number) else cell for cell in cells):
            continue
        values = sorted({cell.value for cell in cells if isinstance(cell, Number) and cell.value is not None})
        ranks: dict[int | None, int] = {value: at for at, value in enumerate([*values, None])} if sortable else {}
        heading = tag("button", title, type="button") if sortable and title else title
        heads.append(tag("th", heading, class_="number" if isinstance(cells[0], Number) else None))
        columns.append(
            [
                tag("td", cell.content, class_="number", data_rank=ranks.get(cell.value))
                if isinstance(cell, Number)
                else tag("td", cell)
                for cell in cells
            ]
        )
    body = [tag("tr", *cells, id=ids[at] if ids else None) for at, cells in enumerate(zip(*columns))]
    head = tag("thead", tag("tr", *heads))
    return tag("table", head, tag("tbody", joined(body, "\n")), class_="sortable" if sortable else None)
