"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import mode

from cannonade.errors import InputError
from cannonade.exchange.importing.header import find_header, split_at_header
from cannonade.exchange.importing.table import HEADER_WITHIN_ROWS, Row, Table, filled_rows, format_rows, tidy
from cannonade.formats.limits import MAX_SPREADSHEET_BYTES

# The first wins a tie: commas are common inside cells, while a tab or a semicolon in every row is not.
_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
_SAMPLE_CHARACTERS = 500_000


def read_delimited(
    file: str, text: str, column_names: Sequence[str], *, has_header: bool, quoting: bool | None
) -> Table:
    """`quoting` says whether double quotes enclose cells or are literal text. None infers it from the file."""
    csv.field_size_limit(MAX_SPREADSHEET_BYTES)
    sample = text[:_SAMPLE_CHARACTERS]
    separator = max(
        _SEPARATORS, key=lambda each: _score_separator(file, sample, each, column_names, quoting is not False)
    )

    def parse_table(quoted: bool) -> Table:
        rows = list(_parse_rows(file, text, separator, quoted=quoted))
        return replace(split_at_header(file, rows, column_names, has_header=has_header), separator=separator)

    try:
        table = parse_table(quoting is not False)
    except InputError:
        if separator != "\t" or quoting is not None:
            raise
        # Spreadsheets quote a TSV's cells as in CSV. Other programs quote nothing, and a quote is then just text.
        table = parse_table(False)
    if quoting is None and (merged_rows := _find_merged_rows(table, separator)):
        location = format_rows(table, merged_rows)
        problem = "a quoted cell spans lines that each look like a row"
        if _uses_quoting(table, separator, merged_rows):
            note = f"{problem}. It was read as one cell. If its quotes are stray, remove them; else pass --quoting."
        elif separator == "\t":
            table = parse_table(False)
            note = f"{problem}. They were read as rows, with the quotes as text. For one cell, pass --quoting."
        else:
            raise InputError(
                f"{file}, {location}: {problem}. Pass --no-quoting if quotes are text, or --quoting if it is one cell."
            )
        table.notes.append(f"{location.capitalize()}: {note}")
    _refuse_split_cells(table, _SEPARATORS[separator])
    return table


def _score_separator(
    file: str, sample: str, separator: str, column_names: Sequence[str], quoted: bool
) -> tuple[int, int]:
    """Return the score of the header that `separator` yields, and the number of rows as wide as that header."""
    head = list(islice(_parse_rows(file, sample, separator, quoted=quoted, strict=False), HEADER_WITHIN_ROWS))
    start, header_score = find_header(head, column_names)
    return header_score, sum(len(cells) == len(head[start][1]) > 1 for _, cells in head)


def _parse_rows(file: str, text: str, separator: str, *, quoted: bool, strict: bool = True) -> Iterator[Row]:
    def numbered() -> Iterator[Row]:
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        number = 0
        try:
            for number, cells in enumerate(reader, 1):
                yield number, list(map(tidy, cells))
        except csv.Error:
            raise InputError(
                f"{file}, row {number + 1}: a cell starts with a double quote and does not end with one. "
                'Put quotes around the whole cell, and double each quote inside it (""). '
                "If all quotes in the file are text, pass --no-quoting."
            ) from None

    return filled_rows(file, numbered())


def _find_merged_rows(table: Table, separator: str) -> list[int]:
    """Return the numbers of rows that two stray quotes may have joined: each of their lines has the cells of a row."""
    column_count = len(table.columns)
    # A row may omit its last cell. Tabs are so rare inside a cell that one on each line is enough.
    minimum = 1 if separator == "\t" else max(1, column_count - 2)
    merged_rows = []
    for number, cells in table.rows:
        if "\n" in (record := separator.join(cells)):
            # Leading tabs are the indentation of code.
            counts = [line.lstrip(separator).count(separator) for line in record.split("\n") if line]
            if sum(minimum <= count <= column_count for count in counts) > 0.8 * len(counts):
                merged_rows.append(number)
    return merged_rows


def _uses_quoting(table: Table, separator: str, merged_rows: list[int]) -> bool:
    """Return whether the file shows deliberate quoting: in another row, or around the punctuation of prose."""
    suspect_rows = set(merged_rows)
    for number, cells in table.rows:
        if number not in suspect_rows and any(separator in cell or "\n" in cell for cell in cells):
            return True
    suspect_cells = (cell for number, cells in table.rows if number in suspect_rows for cell in cells if "\n" in cell)
    return separator != "\t" and all(separator not in _strip_punctuation(cell, separator) for cell in suspect_cells)


def _strip_punctuation(cell: str, separator: str) -> str:
    return cell.replace(f"{separator} ", "").replace(f"{separator}\n", "")


def _refuse_split_cells(table: Table, separator_name: str) -> None:
    """An unquoted separator moves the rest of its row into the wrong columns."""
    width = len(table.columns)
    # Some programs end each row but the header with a separator.
    usual = max(width, mode([width, *(len(cells) for _, cells in table.rows)]))
    for number, cells in table.rows:
        if len(cells) > width and (len(cells) > usual or any(cells[width:])):
            reference = "the header has" if table.has_header else "other rows have"
            raise InputError(
                f"{table.file}, row {number} has {len(cells)} cells, and {reference} {width}. "
                f"Put double quotes around a cell that holds a {separator_name}."
            )
