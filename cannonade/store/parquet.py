"""`results/<run id>.parquet`. Its footer holds the run's header, and says which run file it was made from."""

import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cannonade.formats.header import RunHeader
from cannonade.formats.table import Results
from cannonade.store import files

_TABLE_VERSION = 2  # Raise it when the columns or the header change: older files then count as stale.

DAMAGE = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class Footer:
    source: str
    header: RunHeader


def source_mark(run_file: Path) -> str:
    status = run_file.stat()
    return ascii((_TABLE_VERSION, run_file.name, status.st_size, status.st_mtime_ns))


def write(path: Path, results: Results, source: str) -> None:
    buffer = io.BytesIO()
    footer = {"cannonade.source": source, "cannonade.header": results.header.as_bytes().decode()}
    results.rows.sink_parquet(buffer, metadata=footer, row_group_size=5_000)
    files.write_atomically(path, buffer.getvalue())


def read_footer(path: Path) -> Footer | None:
    try:
        metadata = pl.read_parquet_metadata(path)
        return Footer(metadata["cannonade.source"], RunHeader.model_validate_json(metadata["cannonade.header"]))
    except (*DAMAGE, KeyError, ValueError):
        return None


def scan(*paths: Path) -> pl.LazyFrame:
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)
