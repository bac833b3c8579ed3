"""What every format is read into: named columns, and rows of text."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cannonade.errors import InputError
from cannonade.exchange.importing.decoding import Encoding
from cannonade.formats.limits import MAX_CASES

MAX_COLUMNS = 1_000
HEADER_WITHIN_ROWS = 50
_ROWS_NAMED = 10

type Row = tuple[int, list[str]]
"""Its number as the user's editor shows it, and its cells."""


class Nested(str):
    """The JSON text of a value that was an object or an array in the file, and not a string."""


class Numeric(str):
    """The text of a value that was a number in a JSON or XLSX file. 1.50 is not 1.5, and 7 is not 7.0."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    file: str
    columns: list[str]
    rows: list[Row]
    """Those below the header that are not empty. One may be shorter or longer than `columns`."""
    unit: str = "row"
    """What the row numbers count."""
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    """Without one, the columns are named "1", "2" and so on."""
    is_json: bool = False
    separator: str | None = None
    encoding: Encoding | None = None


def format_rows(table: Table, rows: Sequence[int]) -> str:
    """Format row numbers for a message: "rows 2, 5 and 40 more"."""
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return f"{table.unit}{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_ROWS_NAMED]))}{more}"


def tidy(cell: str) -> str:
    """Drop what a person cannot see in a cell: spaces around it, the kind of line end, how accents are composed."""
    if "\n" in cell or "\r" in cell:  # The first line's indentation matters in code.
        cell = cell.replace("\r\n", "\n").replace("\r", "\n").rstrip().lstrip("\n")
    return unicodedata.normalize("NFC", cell if "\n" in cell else cell.strip())


def filled_rows(file: str, rows: Iterable[Row]) -> Iterator[Row]:
    """Stops at the limit, without reading the rest."""
    count = 0
    for row in rows:
        if any(row[1]):
            count += 1
            if count > MAX_CASES + HEADER_WITHIN_ROWS:
                raise too_many_rows(file)
            yield row


def too_many_rows(file: str) -> InputError:
    return InputError(f"{file} is over the limit of {MAX_CASES:,} rows. Split it into several suites.")
