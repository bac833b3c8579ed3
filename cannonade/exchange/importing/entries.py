"""The rows that become cases, their ids, and an account of the rows that do not."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pydantic import ValidationError

from cannonade.errors import InputError
from cannonade.exchange.importing.columns import Columns, is_assertion_column, position
from cannonade.exchange.importing.table import Nested, Table, format_rows
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.suite import Message
from cannonade.formats.text import one_line
from cannonade.store import files


@dataclass(slots=True)
class Entry:
    row: int
    id: str
    input: str
    accepted: list[str]
    """The expected value, and then its alternatives."""
    tags: list[str]
    cells: list[str]
    labels: list[str] | None = None
    """The letters of the row's options, if it is multiple choice."""
    evaluations: list[dict[str, Any]] | None = None
    """Set if the row defines its own, in place of `accepted`."""

    @property
    def expected(self) -> str:
        return self.accepted[0]


@dataclass(frozen=True)
class Note:
    """Something about the file that its owner should know."""

    message: str
    rows: list[int] = field(default_factory=list)
    """All of them, where the message names only the first few."""
    left_out: bool = False


def note_on(table: Table, rows: Sequence[int], what: str, *, left_out: bool = False) -> Note:
    rows = sorted(rows)
    location = format_rows(table, rows)
    return Note(f"Left out {location}: {what}" if left_out else f"{location.capitalize()}: {what}", rows, left_out)


def read_entries(table: Table, columns: Columns, *, keep_empty_lists: bool) -> tuple[list[Entry], list[Note]]:
    """Return an entry for each usable row, with an id only where the file gives one."""
    empty_lists = () if keep_empty_lists else ("[]", '[""]', "[null]")
    input_at, expected_at = position(table, columns.input or ""), position(table, columns.expected or "")
    id_at = position(table, columns.case_id) if columns.case_id else None
    tags_at = [position(table, name) for name in columns.tags or ()]
    assertion_indexes = [index for index, name in enumerate(table.columns) if is_assertion_column(name)]
    width = len(table.columns)
    left_out: dict[str, list[int]] = defaultdict(list)
    entries = []
    for number, cells in table.rows:
        if len(cells) < width:
            cells = cells + [""] * (width - len(cells))
        expected = cells[expected_at]
        if expected_at in assertion_indexes:
            expected = "\n".join(cells[index] for index in assertion_indexes if cells[index])
        if not cells[input_at] or not expected or (isinstance(expected, Nested) and expected in empty_lists):
            left_out[f'"{columns.expected if cells[input_at] else columns.input}" is empty.'].append(number)
        elif cells == table.columns and table.has_header:
            left_out["the header again."].append(number)
        else:
            tags = list(dict.fromkeys(tag for at in tags_at for tag in _tags(cells[at])))
            case_id = "" if id_at is None else str(cells[id_at])
            entries.append(Entry(number, case_id, cells[input_at], [expected], tags, cells))
    notes = [note_on(table, rows, why, left_out=True) for why, rows in left_out.items()]
    if not entries:
        raise InputError(f"{table.file} has no row to import. {' '.join(note.message for note in notes)}")
    _refuse_shared_ids(table, columns, entries)
    return entries, notes + _validate_messages(table, entries)


def assign_ids(table: Table, entries: list[Entry]) -> list[Note]:
    """Derive the missing ids from the final inputs. Return notes on duplicate inputs and no-break spaces."""
    alike: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        alike[entry.input].append(entry)
    _give_ids(list(alike.values()), {entry.id for entry in entries})
    return _oddities(table, entries, [group for group in alike.values() if len(group) > 1])


@functools.lru_cache(maxsize=1024)
def _tags(cell: str) -> list[str]:
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [tag for each in json.loads(cell) if each is not None and (tag := str(each).strip())]
    return [tag for part in re.split("[,;\n]", cell) if (tag := part.strip())]


def _refuse_shared_ids(table: Table, columns: Columns, entries: list[Entry]) -> None:
    first_rows: dict[str, int] = {}
    for entry in entries:
        if entry.id and (first := first_rows.setdefault(entry.id, entry.row)) != entry.row:
            raise InputError(
                f'{table.file}: {table.unit}s {first} and {entry.row} have the same "{columns.case_id}", '
                f'"{entry.id}". Give each its own, or pass --case-id "" to take ids from the inputs.'
            )


def _validate_messages(table: Table, entries: list[Entry]) -> list[Note]:
    """Raise InputError for an invalid message. Return a note for each unknown key."""
    rows_by_key: dict[str, set[int]] = defaultdict(set)
    for entry in entries:
        for number, turn in enumerate(conversation(entry) or (), 1):
            try:
                message = Message.model_validate(turn)
            except ValidationError as error:
                place = f"{table.file}, {table.unit} {entry.row}, message {number}"
                raise InputError(f"{place}: {files.explain(error, turn)}") from None
            for key in message.model_extra or ():
                rows_by_key[key].add(entry.row)
    return [
        note_on(table, list(rows), f'a message has the key "{one_line(key, 40)}", which is not sent to the model.')
        for key, rows in islice(rows_by_key.items(), 10)
    ]


def _give_ids(same_input: list[list[Entry]], taken: set[str]) -> None:
    """From the input alone, so that a case keeps its id when rows move or its expected value is corrected."""
    for group in same_input:
        unnamed = sorted((entry for entry in group if not entry.id), key=lambda entry: (entry.accepted, entry.tags))
        stem = fingerprint(group[0].input) if unnamed else ""
        count = 0
        for entry in unnamed:
            while not entry.id or entry.id in taken:
                count += 1
                entry.id = stem if count == 1 else f"{stem}-{count}"


def _oddities(table: Table, entries: list[Entry], repeated: list[list[Entry]]) -> list[Note]:
    copies: list[int] = []
    conflicts: list[int] = []
    for group in repeated:
        agree = all(entry.accepted == group[0].accepted for entry in group)
        (copies if agree else conflicts).extend(entry.row for entry in group)
    found = {
        "duplicates. Each is a case, so that input counts more than once.": copies,
        "the same input with different expected values. Each is a case, so one is likely to fail.": conflicts,
        "a no-break space, kept as it is. It does not match a plain space.": [
            entry.row for entry in entries if "\xa0" in entry.expected or "\xa0" in entry.input
        ],
    }
    return [note_on(table, rows, what) for what, rows in found.items() if rows]


def conversation(entry: Entry) -> list[dict[str, str]] | None:
    """The input's messages, if the file gave a list of them."""
    if not isinstance(entry.input, Nested):
        return None
    turns = json.loads(entry.input, parse_int=str)
    if isinstance(turns, list) and turns and all(isinstance(turn, dict) and "role" in turn for turn in turns):
        return turns
    return None
