"""Results go to standard output, progress and logs to standard error. Users' and models' text stays text."""

import errno
import io
import logging
import sys
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any

from cyclopts import Parameter
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cannonade.errors import StorageError
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.text import printable

Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print one JSON document.", show_default=False)]
Yes = Annotated[bool, Parameter(name=["--yes", "-y"], negative=(), help="Do not ask first.", show_default=False)]


class Exit(IntEnum):
    OK = 0
    GATE_MISSED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    CANCELLED = 130


_WIDTH_IN_A_PIPE = 200

stdout = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def text(value: object, style: str = "") -> Text:
    """The one way for outside text to reach the terminal: no markup, no escape sequences."""
    return Text(printable(str(value)), style)


def show(message: object = "", style: str = "") -> None:
    stdout.print(text(message, style), soft_wrap=True)


def say(message: object, style: str = "") -> None:
    stderr.print(text(message, style), soft_wrap=True)


def show_json(document: object) -> None:
    """`document` may be JSON already, as bytes."""
    sys.stdout.buffer.write(document if isinstance(document, bytes) else json_bytes(document, indent=True))
    sys.stdout.buffer.write(b"\n")
    sys.stdout.flush()


def show_table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A column whose heading starts with `>` is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in columns:
        right = heading.startswith(">")
        table.add_column(text(heading.removeprefix(">")), justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else text("" if cell is None else cell) for cell in row))
    stdout.print(table)


def show_diff(diff: str) -> None:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    for line in diff.split("\n"):
        show(line, styles.get(line[:1], ""))


def confirmed(question: str, yes: bool) -> bool:
    """Only a person at a terminal is asked."""
    if yes or not sys.stdin.isatty():
        return True
    from rich.prompt import Confirm

    return Confirm.ask(text(question), console=stderr, default=False)


class _Outlet(io.FileIO):
    _is_broken = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self._is_broken else super().write(data)
        except OSError as error:
            self._is_broken = True
            if self.fileno() == 1 and error.errno not in (errno.EPIPE, errno.EIO):  # Results are lost, not unwanted.
                raise StorageError(f"Cannot write to standard output: {error.strerror}.") from None
            return len(data)


def outlive_readers() -> None:
    """A closed pipe or terminal, as in `cannonade run ... | head`, changes neither the work nor the exit status."""
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False)),
            stream.encoding,
            errors="backslashreplace",
            line_buffering=True,
        )
        for stream in (sys.stdout, sys.stderr)
    )


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else "dim")


def log_to_stderr() -> None:
    logger = logging.getLogger("cannonade")
    logger.addHandler(_StderrHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.raiseExceptions = False  # Or Prefect prints each batch of log lines that its server does not take.
