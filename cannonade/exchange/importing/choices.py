"""Multiple choice: appends a row's options to its input, and turns its expected value into an option's letter."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from cannonade.errors import InputError
from cannonade.exchange.importing.columns import Columns, parse_choice_column, position
from cannonade.exchange.importing.entries import Entry, Note, conversation
from cannonade.exchange.importing.lists import format_scalars, parse_collection
from cannonade.exchange.importing.table import Nested, Numeric, Table
from cannonade.formats.text import one_line

ANSWER_FORMATS = ("letter", "text", "zero-based", "one-based")

_INSTRUCTION = "Answer with the letter of the correct option."
_MARKED_TEXT = re.compile(r"\(?([A-Za-z])\s?[.):]\s*(.+)", re.DOTALL)
_KEY = re.compile(r"(?:(?:option|choice|answer)[\s_]*)?\(?([A-Za-z]|[0-9]{1,2})[.)]?", re.IGNORECASE | re.ASCII)
_INDEX = re.compile(r"([0-9]{1,2})(?:\.0)?")  # pandas writes 1.0 in a column that has an empty cell.


@dataclass(slots=True)
class _Options:
    texts: list[str]
    """By position. A blank one is not offered."""
    keys: Sequence[str] = ascii_uppercase
    """What the file calls each option. The prompt always uses letters."""


def apply_choices(
    table: Table, columns: Columns, entries: list[Entry], given_format: str | None, previous_format: str | None
) -> tuple[str, list[Note]]:
    """Rewrite each entry's input, accepted values and labels in place. Return the answer format used, and notes."""
    indexes = [position(table, name) for name in columns.choices or ()]
    rows = [(entry, _read_options(table, entry, indexes)) for entry in entries]
    answer_format, notes = _select_format(table, columns, rows, given_format, previous_format)
    label_sets: dict[str, list[str]] = {}
    for entry, options in rows:
        offered = {letter: text for letter, text in zip(ascii_uppercase, options.texts, strict=False) if text}
        option_lines = "\n".join(f"{letter}. {text}" for letter, text in offered.items())
        entry.input = _append_text(entry, f"\n\n{option_lines}\n\n{_INSTRUCTION}")
        entry.accepted = _resolve_letters(entry, options, answer_format)
        entry.labels = label_sets.setdefault("".join(offered), list(offered))
    return answer_format, notes


def strip_options(text: str) -> str:
    """Return the question of an input that `apply_choices` built. Any other text is returned unchanged."""
    return (text.endswith(_INSTRUCTION) and text.rpartition("\n\nA. ")[0]) or text


def _read_options(table: Table, entry: Entry, indexes: list[int]) -> _Options:
    cells = [entry.cells[index] for index in indexes]
    options = _parse_options(cells[0]) if len(cells) == 1 else _Options(cells)
    if options is None or sum(map(bool, options.texts)) < 2 or len(options.texts) > len(ascii_uppercase):
        names = ", ".join(f'"{table.columns[index]}"' for index in indexes)
        raise InputError(
            f"{table.file}, {table.unit} {entry.row}: cannot read 2 to 26 options from {names}. Give each option a "
            'column, or write a list such as ["red", "green"] or red | green. To ignore them, pass --choices "".'
        )
    if _MARKED_TEXT.match(options.texts[0]):  # "A) red", "B) green": the prompt must not show the letters twice.
        marked = [match for text in options.texts if text and (match := _MARKED_TEXT.match(text))]
        if "".join(match[1] for match in marked).upper() == ascii_uppercase[: sum(map(bool, options.texts))]:
            options.texts = [match[2] for match in marked]
    return options


def _parse_options(cell: str) -> _Options | None:
    collection = parse_collection(cell)
    keys: Any = None
    if collection is None:
        separator = next((each for each in "\n|;" if each in cell), "\n")
        texts: Any = None if cell.startswith(("[", "{")) else cell.split(separator)
    elif isinstance(collection, dict):
        texts, keys = list(collection.values()), list(collection)
        if "text" in collection:
            texts, keys = collection["text"], collection.get("label")
    elif all(isinstance(item, dict) for item in collection):
        texts = [item.get("text") for item in collection]
        keys = [item.get("label") or item.get("key") or item.get("id") for item in collection]
    else:
        texts = collection
    texts, keys = format_scalars(texts), format_scalars(keys)
    if texts is None:
        return None
    has_keys = keys is not None and all(keys) and len(keys) == len(texts)
    return _Options(texts, [key.upper() for key in keys or ()] if has_keys else ascii_uppercase)


def _select_format(
    table: Table, columns: Columns, rows: list[tuple[Entry, _Options]], given: str | None, previous: str | None
) -> tuple[str, list[Note]]:
    """Select one format for the whole column: 2 can be a zero-based index, a one-based index or an option's text."""
    match_counts = {}
    for name in [given] if given else ANSWER_FORMATS:
        failures = (index for index, row in enumerate(rows) if not _resolve_letters(*row, name))
        match_counts[name] = next(failures, len(rows))
        if match_counts[name] == len(rows) and name in (given, "letter"):
            return name, []
    candidates = [name for name, count in match_counts.items() if count == len(rows)]
    if not candidates:
        best_format = max(match_counts, key=match_counts.__getitem__)
        entry = rows[match_counts[best_format]][0]
        description = f" in the format {best_format}" if given or match_counts[best_format] else ""
        raise InputError(
            f'{table.file}, {table.unit} {entry.row}: "{one_line(entry.expected, 40)}" in "{columns.expected}" does '
            f"not identify an option{description}. Use the option's letter, index or text, the same way in every "
            f'{table.unit}. If the file is not multiple choice, pass --choices "".'
        )
    if previous in candidates:
        return previous, []
    if all(len({tuple(_resolve_letters(*row, name)) for name in candidates}) == 1 for row in rows):
        return candidates[0], []
    conventional = _get_conventional_format(columns, rows, candidates)
    problem = f'The values of "{columns.expected}" fit the answer formats {" and ".join(candidates)}.'
    if conventional not in candidates:
        raise InputError(f"{table.file}: {problem} Choose one with --answer-format.")
    return conventional, [Note(f"{problem} They were read as {conventional}; --answer-format chooses.")]


def _get_conventional_format(columns: Columns, rows: list[tuple[Entry, _Options]], candidates: list[str]) -> str:
    """Return the format that the file's layout implies, or "" if it implies none."""
    first_column, *other_columns = columns.choices or ()
    is_typed_index = all(
        isinstance(entry.expected, Numeric) and not isinstance(options.texts[0], Numeric) for entry, options in rows
    )
    if "text" in candidates and not is_typed_index:
        return ""
    if not other_columns:
        return "zero-based"
    prefix, key = parse_choice_column(first_column) or ("", "")
    return {"0": "zero-based", "1": "one-based"}.get(key, "") if prefix else ""


def _resolve_letters(entry: Entry, options: _Options, answer_format: str) -> list[str]:
    """Return the letters of the correct options, or [] if an accepted value identifies none in `answer_format`."""
    letters: dict[str, None] = {}
    for value in entry.accepted:
        indexes = [index for index in _find_indexes(value, options, answer_format) if 0 <= index < len(options.texts)]
        if not indexes or not options.texts[indexes[0]]:
            return []
        letters |= dict.fromkeys(ascii_uppercase[index] for index in indexes)
    return list(letters)


def _find_indexes(value: str, options: _Options, answer_format: str) -> list[int]:
    if answer_format == "text":
        exact = [index for index, text in enumerate(options.texts) if text == value]
        return exact or [index for index, text in enumerate(options.texts) if text.casefold() == value.casefold()]
    if answer_format != "letter":
        number = _INDEX.fullmatch(value)
        return [int(number[1]) - (answer_format == "one-based")] if number else []
    match = _KEY.fullmatch(value) or _MARKED_TEXT.fullmatch(value)
    if not match or match[1].upper() not in options.keys:
        return []
    index = options.keys.index(match[1].upper())
    # "C. elegans" is a text, unless option C is "elegans".
    return [index] if match.re is _KEY or options.texts[index : index + 1] == [match[2]] else []


def _append_text(entry: Entry, text: str) -> str:
    messages = conversation(entry)
    if messages is None:
        return entry.input + text
    last = next((message for message in reversed(messages) if message["role"] == "user"), messages[-1])
    last["content"] = f"{last['content']}{text}"
    return Nested(json.dumps(messages, ensure_ascii=False))
