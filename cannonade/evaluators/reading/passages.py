"""Selecting the part of an output that holds its answer, so that the rest is neither misread nor scanned."""

import json
import re
from collections.abc import Callable

from cannonade.evaluators.reading.markers import STATEMENTS, Marker, find_markers
from cannonade.evaluators.reading.reader import AnswerReader, Passage, Reading

type ReaderFactory[T] = Callable[[Passage], AnswerReader[T]]

_TAIL_CHARACTERS = 80
_CHARACTERS_BEFORE_STATEMENT = 60
_CHARACTERS_AFTER_STATEMENT = 1500
_MAX_SCANNED_CHARACTERS = 20_000
_LONG_TEXT_STATEMENT_COUNT = 10
_ANSWER_KEYS = ("finalanswer", "answer", "result")
_NEXT_QUESTION = re.compile(r"\n[#* ]{0,6}+(?:Q|Question|Problem|Text|Input|Human|User)\*{0,2}:")
_BARE_VALUE = re.compile(r"\S++|[*(]*+[A-Z][.)] [^\n]*+")
_JSON_OBJECT = re.compile(r"(?:```(?:json)?\s*+)?(\{.*\})\s*+(?:```)?", re.DOTALL)


def read_output[T](text: str, truncated: bool, create_reader: ReaderFactory[T]) -> Reading[T]:
    return (
        _read_answer_field(text, create_reader)
        or _read_first_turn(text, create_reader)
        or _read_text(text, truncated, create_reader)
    )


def _read_answer_field[T](text: str, create_reader: ReaderFactory[T]) -> Reading[T] | None:
    """If `text` is a JSON object with a key for the answer, its other values are commentary."""
    if not (match := _JSON_OBJECT.fullmatch(text)):
        return None
    try:
        document = json.loads(match[1], strict=False, parse_int=str, parse_float=str)
    except ValueError, RecursionError:
        return None
    values = {re.sub(r"[ _-]", "", key.lower()): value for key, value in document.items()}
    value = next((values[key] for key in _ANSWER_KEYS if key in values), None)
    if not isinstance(value, str | bool):
        return None
    reading = _read_text(str(value).strip(), False, create_reader)
    return reading if reading.value is not None or reading.candidates else None


def _read_first_turn[T](text: str, create_reader: ReaderFactory[T]) -> Reading[T] | None:
    """Read the text before a further question, which a model with a few-shot prompt may invent and then answer."""
    if not (question := _NEXT_QUESTION.search("\n" + text)):
        return None
    first_turn = text[: question.start()].rstrip()
    statements, spans = _select_spans(first_turn)
    reader = create_reader(Passage(first_turn, spans, False))
    if _BARE_VALUE.fullmatch(first_turn) and (reading := reader.read_answer([])).value is not None:
        return reading
    # Other text without a statement may be a preamble to the real question, such as "Yes, I can help."
    return reader.read_last_statement(statements)


def _read_text[T](text: str, truncated: bool, create_reader: ReaderFactory[T]) -> Reading[T]:
    # Most outputs end with a statement, and then nothing else has to be scanned.
    for marker in find_markers(STATEMENTS, text, range(max(0, len(text) - _TAIL_CHARACTERS), len(text)))[-1:]:
        if reading := create_reader(Passage(text, [_get_span(marker)], truncated)).read_stated_value(marker):
            return reading
    statements, spans = _select_spans(text)
    return create_reader(Passage(text, spans, truncated)).read_answer(statements)


def _select_spans(text: str) -> tuple[list[Marker], list[range]]:
    """Return the statements and the spans to scan: of a very long text, its start, its end and its last statements."""
    statements = find_markers(STATEMENTS, text)
    if len(text) <= _MAX_SCANNED_CHARACTERS:
        return statements, [range(len(text))]
    statements = statements[-_LONG_TEXT_STATEMENT_COUNT:]
    size = _MAX_SCANNED_CHARACTERS // 2
    return statements, _merge_spans([range(size), *map(_get_span, statements), range(len(text) - size, len(text))])


def _get_span(marker: Marker) -> range:
    return range(max(0, marker.start - _CHARACTERS_BEFORE_STATEMENT), marker.end + _CHARACTERS_AFTER_STATEMENT)


def _merge_spans(spans: list[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda each: each.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
