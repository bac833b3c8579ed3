"""Tables of results that fit the terminal."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from cannonade.cli.output import show, stdout, text
from cannonade.exchange.wording import Columns, shortened
from cannonade.formats.text import one_line

_GAP = 2


def show_heading(title: str) -> None:
    show()
    show(title, "bold")


def excerpt(value: str | None, style: str = "", absent: str = "(empty)") -> Text:
    return text(shortened(value, 240, 5), style) if value and value.strip() else text(absent, "dim")


def case_cell(row: dict[str, Any]) -> list[Text]:
    """A case's name, and its input where that says more."""
    name = text(one_line(row["case_name"], 80), "bold")
    return [name] if row["input"] in (None, "", row["case_name"]) else [name, text(one_line(row["input"], 100), "dim")]


def fits(names: Sequence[str], columns: Columns) -> bool:
    """With every cell and heading on one line."""
    widths = [max(map(cell_len, [heading, *cells])) + _GAP for heading, cells in columns.items()]
    return max(map(cell_len, ["Candidate", *names])) + sum(widths) <= stdout.width


def show_columns(heading: str, names: Sequence[str], columns: Columns) -> None:
    """A row of figures per name. Where room is short, headings and names wrap, and figures never do."""
    table = _table(box.SIMPLE_HEAD)
    table.add_column(text(heading), overflow="fold")
    roomy = fits(names, columns)
    for title, cells in columns.items():
        width = max(map(cell_len, [*cells, *([title] if roomy else (word[:12] for word in title.split()))]), default=1)
        table.add_column(text(title), justify="right", overflow="fold", width=width)
    for row in zip(names, *columns.values(), strict=True):
        table.add_row(*map(text, row))
    stdout.print(table)


def show_side_by_side(headings: Sequence[str], rows: Sequence[Sequence[Sequence[Text]]]) -> None:
    """Each cell is a list of paragraphs."""
    table = _table(box.HORIZONTALS)
    table.show_lines = True
    table.border_style = "dim"
    for heading in headings:
        table.add_column(text(heading), overflow="fold")
    for row in rows:
        table.add_row(*(Text("\n").join(cell) for cell in row))
    stdout.print(table)


def _table(lines: box.Box) -> Table:
    return Table(box=lines, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
