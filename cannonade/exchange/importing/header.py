"""Locates a table's header row, or numbers the columns of a table that has none."""

from collections.abc import Sequence
from statistics import mode

from cannonade.exchange.importing.columns import count_known_roles, folded
from cannonade.exchange.importing.table import HEADER_WITHIN_ROWS, Row, Table


def find_header(head: Sequence[Row], column_names: Sequence[str]) -> tuple[int, int]:
    """The header's index among the first rows, and how sure that is: 0 where it names no usable pair of columns."""
    names = {folded(name) for name in column_names}

    def fit(row: Row) -> int:
        cells = [cell for cell in row[1] if len(cell) < 200]
        named = sum(folded(cell) in names for cell in cells)
        obvious = count_known_roles(cells)
        return 2 * named + obvious if named or obvious == 2 else 0

    fits = [fit(row) for row in head]
    if best := max(fits, default=0):
        return fits.index(best), best
    widths = [sum(map(bool, cells)) for _, cells in head]
    usual = mode(widths) if widths else 0
    return next((index for index, width in enumerate(widths) if width >= max(2, usual - 1)), 0), 0


def split_at_header(file: str, rows: list[Row], column_names: Sequence[str], *, has_header: bool) -> Table:
    if not rows:
        return Table(file, [], [])
    if not has_header:
        return _number_columns(file, rows)
    start, _ = find_header(rows[:HEADER_WITHIN_ROWS], column_names)
    number, header = rows[start]
    # One full row may be a title with commas. Several look like data.
    full = sum(sum(map(bool, cells)) >= sum(map(bool, header)) for _, cells in rows[:start])
    advice = "If the file has no header, pass --no-header."
    notes = [f"Row {number} was taken for the header, so the rows above it were left out. {advice}"] if full > 1 else []
    return Table(file, header, rows[start + 1 :], notes=notes)


def _number_columns(file: str, rows: list[Row]) -> Table:
    # The most common width, so that a row with an unquoted separator stands out.
    column_count = mode(len(cells) for _, cells in rows)
    while column_count and not any(any(cells[column_count - 1 : column_count]) for _, cells in rows):
        column_count -= 1
    notes = []
    if count_known_roles(rows[0][1]) == 2:
        notes.append(f"Row {rows[0][0]} looks like a header, and was imported as a case. If it is one, pass --header.")
    return Table(file, [str(number) for number in range(1, column_count + 1)], rows, notes=notes, has_header=False)
