"""XLSX. A cell holds a value and a format, from which the text that was typed is worked out."""

import functools
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl

from cannonade.errors import InputError
from cannonade.exchange.importing.header import find_header, split_at_header
from cannonade.exchange.importing.table import HEADER_WITHIN_ROWS, MAX_COLUMNS, Numeric, Row, Table, filled_rows, tidy
from cannonade.formats.limits import MEGABYTE

MAX_UNPACKED_BYTES = 250 * MEGABYTE

_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_PLAIN_FORMAT = re.compile(r"(?:#,#+)?(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%)?")
_DECORATION = re.compile(r'"[^"]*"|\[[^\]]*\]|[_*\\].|[$€£¥ ]')


def read_workbook(
    file: str, content: bytes, column_names: Sequence[str], sheet: str | None, usual: str | None, *, has_header: bool
) -> Table:
    """Reads `sheet`, else the `usual` one if it is there, else the visible one whose header fits best."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES // MEGABYTE} MB"
                raise InputError(f"{file} unpacks to more than the limit of {limit}. Save the one sheet as CSV.")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that we do not read.
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
            return _table(
                file,
                {each.title: each for each in workbook.worksheets},
                column_names,
                sheet,
                usual,
                has_header=has_header,
            )
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(
            f"{file} cannot be read as an XLSX workbook ({error}). It may be damaged, or locked with a password. "
            "Save it again as XLSX or CSV."
        ) from None


def _table(
    file: str,
    sheets: dict[str, Any],
    column_names: Sequence[str],
    sheet: str | None,
    usual: str | None,
    *,
    has_header: bool,
) -> Table:
    notes = []
    if sheet is not None:
        chosen = next((name for name in sheets if name.strip().casefold() == sheet.strip().casefold()), None)
        if chosen is None:
            raise InputError(f'{file} has no sheet "{sheet}". Its sheets: {", ".join(sheets)}.')
    elif usual in sheets or len(sheets) == 1:
        chosen = usual if usual in sheets else next(iter(sheets))
    else:
        visible = [name for name, each in sheets.items() if each.sheet_state == "visible"]
        heads = {name: list(islice(_rows(file, sheets[name]), HEADER_WITHIN_ROWS)) for name in visible}
        fits = {name: (find_header(head, column_names)[1], len(head) > 1) for name, head in heads.items()}
        chosen = max(fits, key=fits.__getitem__)
        if others := [f'"{name}"' for name, (fit, _) in fits.items() if fit and name != chosen]:
            notes.append(f'Only the sheet "{chosen}" was read, and not {", ".join(others)}. Choose with --sheet.')
    rows = list(_rows(file, sheets[chosen]))
    if not has_header:  # A sheet omits trailing empty cells, so its widest row gives the column count.
        column_count = max((len(cells) for _, cells in rows), default=0)
        rows = [(number, cells + [""] * (column_count - len(cells))) for number, cells in rows]
    table = split_at_header(file, rows, column_names, has_header=has_header)
    return replace(table, sheet=chosen, sheets=list(sheets), notes=notes + table.notes)


def _rows(file: str, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the sheet short.
    rows = ([_text(cell) for cell in cells[:MAX_COLUMNS]] for cells in sheet.iter_rows())
    return filled_rows(file, enumerate(rows, 1))


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # #N/A and #DIV/0! stand for no value.
        return ""
    if isinstance(value, str):
        return tidy(_ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value))
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        return Numeric(_number(value, cell.number_format))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, datetime | time) and not value.second and "s" not in cell.number_format.lower():
        return value.isoformat(timespec="minutes").replace("T", " ")
    return str(value)


def _number(value: float, number_format: str) -> str:
    """With the zeros and the percent sign that its format shows, but never rounded to it."""
    whole_digits, decimal_digits, percent = _shape(number_format)
    # Spreadsheets work to 15 digits. What lies beyond is binary noise, as in 0.1 + 0.2.
    exact = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    whole, _, decimals = f"{(exact.scaleb(2) if percent else exact).copy_abs():f}".partition(".")
    decimals = decimals.rstrip("0").ljust(decimal_digits, "0")
    return "-" * (value < 0) + whole.zfill(whole_digits) + (decimals and f".{decimals}") + percent


@functools.lru_cache(maxsize=256)
def _shape(number_format: str) -> tuple[int, int, str]:
    match = _PLAIN_FORMAT.fullmatch(_DECORATION.sub("", number_format).partition(";")[0])
    return (len(match["whole"]), len(match["decimals"] or ""), match["percent"] or "") if match else (1, 0, "")
