"""json_schema."""

import functools
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from math import isfinite
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from cannonade.evaluators import fields
from cannonade.evaluators.measures.json_values import SHOWN_DIFFERENCES, parsed_answer
from cannonade.evaluators.score import MisconfiguredError, Score
from cannonade.evaluators.text import shortened
from cannonade.formats.evaluation import Evaluation

_INVALID = "Expected value is not a valid JSON Schema"


def json_schema(evaluation: Evaluation, output: str) -> Score:
    validator = fields.schema_validator(evaluation)
    answer = parsed_answer(output, _number)
    if isinstance(answer, Score):
        return answer
    if validator is None:
        return Score(1, "The answer is valid JSON")
    try:
        errors = list(islice(validator.iter_errors(answer), SHOWN_DIFFERENCES))
    except Unresolvable as error:
        advice = 'Nothing is fetched from a file or the network: put the schema under "$defs".'
        raise MisconfiguredError("expected", f"The schema's $ref cannot be resolved: {error.ref}", advice) from None
    if errors:
        return Score(0, "; ".join(_described(best_match([error])) for error in errors))
    return Score(1, "The answer fits the schema")


@functools.lru_cache(maxsize=256)
def validator_for_text(text: str) -> Any:
    schema = fields.parsed_expected(text, _number)
    if not (isinstance(schema, bool) or (isinstance(schema, dict) and isinstance(schema.get("$schema", ""), str))):
        raise MisconfiguredError("expected", _INVALID, 'Use an object such as {"type": "array"}.')
    dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise MisconfiguredError("expected", _INVALID, f"{_described(error)}.") from None
    # Given a registry, even an empty one, jsonschema retrieves nothing. By default it would open any URL.
    return validators.extend(dialect, {"multipleOf": _multiple_of})(schema, registry=Registry())  # type: ignore[no-untyped-call]


def _multiple_of(validator: Any, step: float, value: Any, _schema: object) -> Iterator[ValidationError]:
    """In decimal: the library divides floats, and finds that 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and not (isfinite(value) and Fraction(str(value)) % Fraction(str(step)) == 0):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _number(text: str) -> int | float:
    return int(text) if len(text) < 300 and text.lstrip("-").isdigit() else float(text)


def _described(error: ValidationError | SchemaError) -> str:
    # A message starts with the whole offending value, and ends with what is wrong with it.
    message = error.message if len(error.message) <= 200 else f"{error.message[:60]}…{error.message[-140:]}"
    return f"{shortened(error.json_path, 100)}: {message}"
