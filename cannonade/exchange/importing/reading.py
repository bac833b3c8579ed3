"""From a file's bytes to a table, whatever its format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from cannonade.errors import InputError
from cannonade.exchange.importing.decoding import decode_text
from cannonade.exchange.importing.delimited import read_delimited
from cannonade.exchange.importing.records import read_records
from cannonade.exchange.importing.table import Table, too_many_rows
from cannonade.formats.limits import MAX_CASES, MAX_SPREADSHEET_BYTES
from cannonade.store.files import too_large

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (*DELIMITED_SUFFIXES, *RECORD_SUFFIXES, *WORKBOOK_SUFFIXES)


def read_table(
    file: str,
    content: bytes,
    *,
    column_names: Sequence[str] = (),
    sheet: str | None = None,
    usual_sheet: str | None = None,
    encoding: str | None = None,
    legacy_encoding: str | None = None,
    has_header: bool = True,
    quoting: bool | None = None,
) -> Table:
    """`file` gives the format and is named in messages. `column_names` help to find a header under a title."""
    suffix = PurePath(file).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{file} is not a .csv, .tsv, .xlsx or .jsonl file. Save it as one of those.")
    if len(content) > MAX_SPREADSHEET_BYTES:
        raise too_large(file, MAX_SPREADSHEET_BYTES)
    if not content:
        raise InputError(f"{file} is empty.")
    if suffix in WORKBOOK_SUFFIXES:
        from cannonade.exchange.importing.workbook import read_workbook

        table = read_workbook(file, content, column_names, sheet, usual_sheet, has_header=has_header)
    elif sheet is not None:
        raise InputError(f"{file} has no sheets. Leave out --sheet.")
    else:
        text, used_encoding = decode_text(file, content, encoding, legacy_encoding)
        if suffix in RECORD_SUFFIXES:
            table = read_records(file, text)
        else:
            table = read_delimited(file, text, column_names, has_header=has_header, quoting=quoting)
        table = replace(table, encoding=used_encoding)
    if not table.rows:
        advice = " If its only row is a case, pass --no-header." if table.columns and not table.is_json else ""
        raise InputError(f"{file} has no rows to import. It needs a header, and under it a row for each case.{advice}")
    if len(table.rows) > MAX_CASES:
        raise too_many_rows(file)
    return table
