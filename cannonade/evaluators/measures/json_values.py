"""json_match and json_equals."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

from cannonade.errors import EvaluatorError
from cannonade.evaluators import fields
from cannonade.evaluators.normalization import select_normalizer
from cannonade.evaluators.score import EMPTY_OUTPUT, Score
from cannonade.evaluators.text import quoted, shortened, trim
from cannonade.formats.evaluation import Evaluation

SHOWN_DIFFERENCES = 3
_ABSENT = object()


def json_match(evaluation: Evaluation, output: str) -> Score:
    expected = fields.expected_json(evaluation)
    if not output:
        raise EvaluatorError(EMPTY_OUTPUT)
    try:
        answer = fields.strict_json(output)
    except ValueError:
        raise EvaluatorError("Model output is not valid JSON") from None
    expected_paths, actual_paths = _key_paths(expected, evaluation), _key_paths(answer, evaluation)
    if not expected_paths and not actual_paths:
        return Score(int(type(expected) is type(answer)))
    shared, most = len(expected_paths & actual_paths), max(len(expected_paths), len(actual_paths))
    return Score(shared / most, f"Matched {shared}/{most} keys (values are not compared)")


def _key_paths(document: object, evaluation: Evaluation) -> set[bytes]:
    """A digest of each path such as `t[0].i`. Spelt out, many paths under one long key could fill the memory."""
    paths = set()
    pending = [(document, hashlib.blake2b(digest_size=16), True)]
    while pending:
        value, prefix, prefix_is_empty = pending.pop()
        if isinstance(value, dict):
            for key, item in _normalize_keys(value, evaluation).items():
                path = prefix.copy()
                path.update((key if prefix_is_empty else f".{key}").encode(errors="surrogatepass"))
                paths.add(path.digest())
                pending.append((item, path, prefix_is_empty and not key))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                path = prefix.copy()
                path.update(b"[%d]" % index)
                pending.append((item, path, False))
    return paths


def _normalize_keys(document: dict[str, Any], evaluation: Evaluation) -> dict[str, Any]:
    """Return `document` unchanged if two of its keys would collide."""
    normalized = {select_normalizer(evaluation, key)(key): value for key, value in document.items()}
    return normalized if len(normalized) == len(document) else document


def parsed_answer(output: str, number: Callable[[str], Any]) -> Any | Score:
    """The answer's JSON value, or the failing score of an answer that is not JSON."""
    if not trim(output):
        return Score(0, EMPTY_OUTPUT, passed=False)
    try:
        return fields.strict_json(output, number)
    except ValueError as error:
        hint = '. To grade JSON in a code fence, set "extract" to "json".' if "```" in output else ""
        return Score(0, f"The answer is not valid JSON: {error}{hint}", passed=False)


def json_equals(evaluation: Evaluation, output: str) -> Score:
    expected = fields.expected_json(evaluation, _exact_number)
    answer = parsed_answer(output, _exact_number)
    if isinstance(answer, Score):
        # JSON in a fence or in prose may equal `expected`, so it must not pass a negated check.
        return answer._replace(inconclusive=any(character in output for character in "{[`"))
    tally = _Tally(evaluation)
    tally.compare(expected, answer, "$")
    details = f"{tally.equal}/{tally.equal + tally.different} fields equal"
    if tally.different:
        more = f" +{tally.different - len(tally.notes)}" if tally.different > len(tally.notes) else ""
        details += f" · {'; '.join(tally.notes)}{more}"
    return Score(tally.equal / (tally.equal + tally.different), details)


def _exact_number(text: str) -> Decimal | float:
    try:
        return Decimal(text)
    except InvalidOperation:  # The exponent has some twenty digits.
        return float(text)


@dataclass
class _Tally:
    """Counts the fields of both sides. A field is a place that holds a plain value, or an empty object or array."""

    evaluation: Evaluation
    equal: int = 0
    different: int = 0
    notes: list[str] = field(default_factory=list)

    def compare(self, expected: Any, actual: Any, path: str) -> None:
        if isinstance(expected, str) and isinstance(actual, str):
            expected, actual = map(select_normalizer(self.evaluation, expected), (expected, actual))
        if isinstance(expected, dict) and isinstance(actual, dict) and (expected or actual):
            expected, actual = _normalize_keys(expected, self.evaluation), _normalize_keys(actual, self.evaluation)
            for key in expected | actual:
                self.compare(expected.get(key, _ABSENT), actual.get(key, _ABSENT), f"{path}.{shortened(key)}")
        elif isinstance(expected, list) and isinstance(actual, list) and (expected or actual):
            for index in range(max(len(expected), len(actual))):
                pair = (side[index] if index < len(side) else _ABSENT for side in (expected, actual))
                self.compare(next(pair), next(pair), f"{path}[{index}]")
        elif type(expected) is type(actual) and expected == actual:
            self.equal += 1
        else:
            self.different += max(_field_count(expected), _field_count(actual))
            if len(self.notes) < SHOWN_DIFFERENCES:
                self.notes.append(f"{path}: expected {_shown(expected)}, got {_shown(actual)}")


def _field_count(value: object) -> int:
    if isinstance(value, dict | list) and value:
        return sum(map(_field_count, value.values() if isinstance(value, dict) else value))
    return 1


def _shown(value: object) -> str:
    match value:
        case str():
            return quoted(value)
        case dict():
            return "an object"
        case list():
            return "an array"
        case None:
            return "null"
    return "nothing" if value is _ABSENT else shortened(str(value).lower())
