"""A run's results as a file for a spreadsheet or a data frame: one row per model, case and repeat."""

import io
from typing import Literal

import polars as pl

from cannonade.formats.table import Results

type TableFormat = Literal["csv", "jsonl", "parquet"]

FORMAT_BY_SUFFIX: dict[str, TableFormat] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}

_FIRST_IN_CSV = ("case_name", "case_id", "label", "repeat", "outcome", "score", "input", "expected", "output", "error")
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^\s*[+\-][0-9]+(\.[0-9]+)?\s*$"


def table_bytes(results: Results, table_format: TableFormat) -> bytes:
    buffer = io.BytesIO()
    if table_format == "parquet":
        results.rows.collect().write_parquet(buffer)
    elif table_format == "jsonl":
        results.rows.collect().write_ndjson(buffer)
    else:
        # Without the byte order mark, Excel does not take the file for UTF-8.
        _for_spreadsheets(results.rows).write_csv(buffer, include_bom=True, line_terminator="\r\n")
    return buffer.getvalue()


def _for_spreadsheets(rows: pl.LazyFrame) -> pl.DataFrame:
    """Flat, and with an apostrophe before any text that a spreadsheet would run as a formula."""
    nested = {
        name: pl.format("[{}]", pl.col(name).list.eval(pl.element().struct.json_encode()).list.join(","))
        for name in ("evaluations", "confirmations")
    }
    flat = rows.with_columns(pl.col("tags").list.join(", "), **nested)

    def as_text(cell: pl.Expr) -> pl.Expr:
        is_formula = cell.str.contains(_FORMULA) & ~cell.str.contains(_NUMBER)
        return pl.when(is_formula).then(pl.lit("'") + cell).otherwise(cell)

    texts = [name for name, kind in flat.collect_schema().items() if kind == pl.String]
    safe = flat.with_columns(as_text(pl.col(name)).alias(name) for name in texts)
    return safe.select(*_FIRST_IN_CSV, pl.exclude(_FIRST_IN_CSV)).collect()
