"""A spreadsheet becomes a suite: bytes, table, entries, cases. Nothing is written before `Import.save`."""

from cannonade.exchange.importing.checks import IMPORT_EVALUATORS
from cannonade.exchange.importing.choices import ANSWER_FORMATS
from cannonade.exchange.importing.columns import Columns, guess_columns
from cannonade.exchange.importing.numbers import DECIMAL_SEPARATORS
from cannonade.exchange.importing.options import ImportOptions
from cannonade.exchange.importing.plan import Import, plan_import
from cannonade.exchange.importing.reading import (
    DELIMITED_SUFFIXES,
    RECORD_SUFFIXES,
    SUFFIXES,
    WORKBOOK_SUFFIXES,
    read_table,
)
from cannonade.exchange.importing.table import Table

__all__ = [
    "ANSWER_FORMATS",
    "DECIMAL_SEPARATORS",
    "DELIMITED_SUFFIXES",
    "IMPORT_EVALUATORS",
    "RECORD_SUFFIXES",
    "SUFFIXES",
    "WORKBOOK_SUFFIXES",
    "Columns",
    "Import",
    "ImportOptions",
    "Table",
    "guess_columns",
    "plan_import",
    "read_table",
]
