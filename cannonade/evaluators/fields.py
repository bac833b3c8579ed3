"""Reading an evaluation's fields. Grading and validation both go through here, so they find the same faults."""

import json
import string
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from cannonade.evaluators.normalization import select_normalizer
from cannonade.evaluators.score import MisconfiguredError
from cannonade.evaluators.text import finite_number, quoted, shortened, trim
from cannonade.formats.evaluation import Evaluation

DEFAULT_THRESHOLD = 0.9
ROUGE_VARIANTS = {name.lower(): name for name in ("rougeL", "rouge1", "rouge2", "rougeLsum")}
TEXT_ONLY = 'For this type "expected" must be text: put it in quotes.'


def threshold(evaluation: Evaluation) -> float | None:
    return _optional_number("threshold", evaluation.threshold, "Use a number from 0 to 1, such as 0.8.")


def validate_alternatives(evaluation: Evaluation) -> None:
    """Reject values that the evaluator would read as "no expected value", which can match unintended outputs."""
    for variant in evaluation.expand_alternatives():
        if not trim(variant.expected_text) and (variant.type, variant.expected) != ("exact_match", ""):
            value = shortened(json.dumps(variant.expected, ensure_ascii=False))
            is_blank = isinstance(variant.expected, str | None)
            advice = "Remove it." if is_blank else "For this type each value must be text: put it in quotes."
            field = "expected" if variant.expected is evaluation.expected is not None else "alternatives"
            raise MisconfiguredError(field, f"The accepted value {value} is blank or is not text", advice)


def get_extraction_rule(evaluation: Evaluation) -> tuple[str, str]:
    """Return the mode of `extract` and its pattern or query. Both are empty when `extract` is not set."""
    match evaluation.extract:
        case None:
            return "", ""
        case "json" | "code" as mode:
            return mode, ""
        case {"regex": str(argument)} | {"jsonPath": str(argument)} if argument and len(evaluation.extract) == 1:
            return next(iter(evaluation.extract)), argument
    value = shortened(json.dumps(evaluation.extract, ensure_ascii=False))
    advice = 'Use "json", "code", {"regex": "Total: (.+)"} or {"jsonPath": "$.total"}.'
    raise MisconfiguredError("extract", f"Invalid extract value: {value}", advice)


def exact_text(evaluation: Evaluation) -> str:
    if isinstance(evaluation.expected, dict | list):
        raise MisconfiguredError("expected", "Expected value is not text", f"{TEXT_ONLY} json_equals compares JSON.")
    return trim(evaluation.expected_text)


def reference(evaluation: Evaluation) -> str:
    return _expected(evaluation, "No expected value provided", "a good answer to compare with")


def terms(evaluation: Evaluation) -> list[str]:
    parts = evaluation.expected_text.split(",")
    # A term that is only a special space, such as U+00A0, is a check for that character.
    if found := [term for part in parts if (term := trim(part) or part.strip(string.whitespace))]:
        return found
    raise _no_expected(evaluation, "No search terms provided", 'terms such as "red, green"')


def pattern(evaluation: Evaluation) -> str:
    return _expected(evaluation, "No regex pattern provided", "a JavaScript pattern, without slashes")


def validator_code(evaluation: Evaluation) -> str:
    if evaluation.custom_validator and evaluation.custom_validator.code:
        return evaluation.custom_validator.code
    advice = 'Set "customValidator.code" to a function such as output => ({ score: output.length < 80 }).'
    raise MisconfiguredError("customValidator.code", "No custom validator code provided", advice)


def rubric(evaluation: Evaluation) -> str:
    if text := trim((evaluation.llm_rubric and evaluation.llm_rubric.rubric) or ""):
        return text
    advice = 'Set "llmRubric.rubric" to a statement such as "Apologises and offers a refund".'
    raise MisconfiguredError("llmRubric.rubric", "No rubric provided", advice)


def criteria(evaluation: Evaluation) -> str:
    entries = (evaluation.g_eval and evaluation.g_eval.criteria) or []
    if text := "\n".join(line for entry in entries if isinstance(entry, str) and (line := trim(entry))):
        return text
    advice = 'Set "gEval.criteria" to a list such as ["Is polite", "Answers the question"].'
    raise MisconfiguredError("gEval.criteria", "No criteria provided", advice)


def rouge_variant(evaluation: Evaluation) -> str:
    written = (evaluation.rouge and evaluation.rouge.variant) or "rougeL"
    name = "rouge" + "".join(filter(str.isalnum, written.lower())).removeprefix("rouge")
    if name not in ROUGE_VARIANTS:
        advice = f"Use one of {', '.join(ROUGE_VARIANTS.values())}."
        raise MisconfiguredError("rouge.variant", f"Unknown ROUGE variant: {shortened(written)}", advice)
    return ROUGE_VARIANTS[name]


def json_text(evaluation: Evaluation) -> str:
    return _expected(evaluation, "No expected JSON provided", "the JSON to compare with")


def expected_json(evaluation: Evaluation, number: Callable[[str], Any] = float) -> Any:
    return parsed_expected(json_text(evaluation), number)


def parsed_expected(text: str, number: Callable[[str], Any]) -> Any:
    try:
        return strict_json(text, number)
    except (ValueError, RecursionError) as error:
        raise MisconfiguredError("expected", "Expected value is not valid JSON", f"{error}.") from None


def strict_json(text: str, number: Callable[[str], Any] = float) -> Any:
    """Raises ValueError for whatever JavaScript's `JSON.parse` refuses."""

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    return json.loads(text, parse_int=number, parse_float=number, parse_constant=refuse)


def schema_validator(evaluation: Evaluation) -> Any:
    """None when there is no schema, and any JSON will do."""
    if not trim(evaluation.expected_text):
        return None
    from cannonade.evaluators.measures.schema import validator_for_text

    return validator_for_text(evaluation.expected_text)


def parse_expected_number(evaluation: Evaluation) -> Decimal:
    text = trim(reference(evaluation))
    if finite_number(text) is not None and "e" not in text.lower():
        return Decimal(text)  # Validating a plain number does not have to compile the reader's patterns.
    from cannonade.evaluators.reading.markup import simplify_markup
    from cannonade.evaluators.reading.number_mentions import parse_number

    if (value := parse_number(simplify_markup(text))) is not None:
        return value
    advice = 'Set "expected" to a number such as 42 or 3.14.'
    raise MisconfiguredError("expected", f"Expected value is not a number: {quoted(text)}", advice)


def tolerance(evaluation: Evaluation) -> Decimal:
    advice = "Use the largest difference that passes, such as 0.01."
    allowed = _optional_number("tolerance", evaluation.tolerance, advice) or 0
    if allowed < 0:
        raise MisconfiguredError("tolerance", f"The tolerance is negative: {allowed:g}", advice)
    return Decimal(str(allowed))


def labels(evaluation: Evaluation) -> list[str]:
    written = (entry if isinstance(entry, str) else json.dumps(entry) for entry in evaluation.labels or [])
    if found := list(dict.fromkeys(name for entry in written if (name := trim(entry)))):
        return found
    advice = 'Set "labels" to every possible answer, such as ["spam", "not spam"].'
    raise MisconfiguredError("labels", "No labels provided", advice)


def expected_label(evaluation: Evaluation) -> str:
    """The right label, spelt as in `labels`."""
    known = labels(evaluation)
    expected = trim(_expected(evaluation, "No expected label provided", "the right one of the labels"))
    normalize = select_normalizer(evaluation, expected)
    fold = str if evaluation.case_sensitive else str.lower
    for name in [expected] if expected in known else known:
        if fold(normalize(name)) == fold(normalize(expected)):
            return name
    advice = f'Add it to "labels", or use one of: {shortened(", ".join(known), 200)}.'
    raise MisconfiguredError("expected", f"The expected label {quoted(expected)} is not among the labels", advice)


def _expected(evaluation: Evaluation, message: str, description: str) -> str:
    if text := evaluation.expected_text:
        return text
    raise _no_expected(evaluation, message, description)


def _no_expected(evaluation: Evaluation, message: str, description: str) -> MisconfiguredError:
    advice = f'Set "expected" to {description}.' if isinstance(evaluation.expected, str | None) else TEXT_ONLY
    return MisconfiguredError("expected", message, advice)


def _optional_number(field: str, value: object, advice: str) -> float | None:
    if value is None or value == "":
        return None
    if (number := finite_number(value)) is None:
        raise MisconfiguredError(field, f"The {field} is not a number: {shortened(repr(value))}", advice)
    return number
