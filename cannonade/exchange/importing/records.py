"""JSON Lines: an object on each line, whose keys are the columns. One JSON array of objects reads the same."""

import json
from collections.abc import Iterator
from typing import Any

from cannonade.errors import InputError
from cannonade.exchange.importing.table import MAX_COLUMNS, Nested, Numeric, Row, Table, filled_rows, tidy
from cannonade.formats.limits import MAX_JSON_DEPTH
from cannonade.store.files import syntax_problem

# pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(parse_int=Numeric, parse_float=Numeric, parse_constant=lambda _: None)


def read_records(file: str, text: str) -> Table:
    is_array = text.lstrip().startswith("[") and text.rstrip().endswith("]") and "]\n[" not in text
    unit = "item" if is_array else "line"
    positions: dict[str, int] = {}

    def rows() -> Iterator[Row]:
        for number, record in enumerate(_decoded(file, text, 1), 1) if is_array else _lines(file, text):
            if not isinstance(record, dict):
                example = '{"input": "2+2?", "expected": "4"}'
                raise InputError(f"{file}, {unit} {number} is not a JSON object. Write one such as {example}.")
            record = _flatten_question(record)
            cells = {positions.setdefault(key, len(positions)): _cell(value) for key, value in record.items()}
            if len(positions) > MAX_COLUMNS:
                raise InputError(f"{file}, {unit} {number}: over the limit of {MAX_COLUMNS:,} different keys.")
            yield number, [cells.get(index, "") for index in range(len(positions))]

    try:
        found = list(filled_rows(file, rows()))
    except RecursionError:
        raise InputError(f"{file} is nested more than {MAX_JSON_DEPTH} levels deep, which is over the limit.") from None
    return Table(file, list(map(tidy, positions)), found, unit, is_json=True)


def _flatten_question(record: dict[str, Any]) -> dict[str, Any]:
    """ARC, OpenBookQA and CommonsenseQA nest the text and the options: {"question": {"stem", "choices"}}."""
    question = record.get("question")
    if isinstance(question, dict) and "stem" in question and "choices" in question:
        return record | {"question": question["stem"], "choices": question["choices"]}
    return record


def _lines(file: str, text: str) -> Iterator[tuple[int, Any]]:
    # Not `splitlines`: U+2028 may stand unescaped in a JSON string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            yield number, _decoded(file, line, number)


def _decoded(file: str, text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        error.lineno += first_line - 1
        raise InputError(
            f"{file} is not valid JSON Lines: {syntax_problem(error)} Each line must be one whole JSON object."
        ) from None


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if isinstance(value, Numeric) else tidy(value)
    if isinstance(value, dict | list):
        return Nested(_written(value, MAX_JSON_DEPTH))
    return "" if value is None else json.dumps(value)


def _written(value: Any, levels_left: int) -> str:
    if not levels_left:
        raise RecursionError
    if isinstance(value, dict):
        pairs = (f"{_written(key, 1)}: {_written(each, levels_left - 1)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_written(each, levels_left - 1) for each in value) + "]"
    return value if isinstance(value, Numeric) else json.dumps(value, ensure_ascii=False)
