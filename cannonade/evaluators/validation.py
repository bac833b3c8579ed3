"""What is wrong with an evaluation, as far as can be told without an answer or a JavaScript engine."""

import re
from collections.abc import Iterator

from cannonade.evaluators import fields
from cannonade.evaluators.measures.extraction import compile_json_path
from cannonade.evaluators.score import MisconfiguredError
from cannonade.evaluators.table import Evaluator, evaluator_for
from cannonade.evaluators.text import shortened
from cannonade.formats.evaluation import Evaluation

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:[^\]\\]|\\.)*+\]?", re.DOTALL)
_PYTHON_ONLY = re.compile(r"\(\?(?:P[<=]|[aimsux]+\))")


def problems(evaluation: Evaluation) -> list[tuple[str, str]]:
    """Each problem as the camelCase name of the field at fault, and a message."""
    try:
        evaluator = evaluator_for(evaluation)
    except MisconfiguredError as error:
        return [_described(error)]
    if not evaluation.alternatives:
        return _find_problems(evaluation, evaluator)
    if "alternatives" not in evaluator.fields:
        message = f'{evaluation.type} has no "expected" value, so "alternatives" is ignored. Remove it.'
        return [*_find_problems(evaluation, evaluator), ("alternatives", message)]
    try:
        fields.validate_alternatives(evaluation)
    except MisconfiguredError as error:
        return [_described(error)]
    found = (
        (get_source_field(field, variant, evaluation), message)
        for variant in evaluation.expand_alternatives()
        for field, message in _find_problems(variant, evaluator)
    )
    return list(dict.fromkeys(found))


def get_source_field(field: str, variant: Evaluation, evaluation: Evaluation) -> str:
    """Map a field of one of `evaluation.expand_alternatives()` to the field of `evaluation` that it came from."""
    return "alternatives" if field == "expected" and variant.expected is not evaluation.expected else field


def _find_problems(evaluation: Evaluation, evaluator: Evaluator) -> list[tuple[str, str]]:
    found = []
    for read in (*evaluator.readers, fields.threshold, _validate_extraction):
        try:
            read(evaluation)
        except MisconfiguredError as error:
            found.append(_described(error))
    return found or list(_mistakes(evaluation, evaluator))


def _validate_extraction(evaluation: Evaluation) -> None:
    mode, argument = fields.get_extraction_rule(evaluation)
    if mode == "jsonPath":
        compile_json_path(argument)
    elif mode == "regex" and _has_python_syntax(argument):
        advice = "Patterns are JavaScript's: use (...) for (?P<name>...), and a class such as [Tt] for (?i)."
        raise MisconfiguredError("extract.regex", f"Invalid regex pattern: {shortened(argument)}", advice)


def _has_python_syntax(pattern: str) -> bool:
    return bool(_PYTHON_ONLY.search(_ESCAPE_OR_CLASS.sub("_", pattern)))


def _described(error: MisconfiguredError) -> tuple[str, str]:
    return error.field, f"{error}. {error.advice}"


def _mistakes(evaluation: Evaluation, evaluator: Evaluator) -> Iterator[tuple[str, str]]:
    """Fields that can be read, but cannot be what their author meant."""
    threshold = fields.threshold(evaluation)
    if "threshold" in evaluator.fields and threshold is not None and not 0 <= threshold <= 1:
        yield "threshold", f"Scores run from 0 to 1, so {threshold:g} decides nothing. For 80%, write 0.8."
    if evaluation.strict and "strict" not in evaluator.fields:
        yield "strict", f'{evaluation.type} ignores "strict", which applies only to label and number. Remove it.'
    if evaluation.type == "exact_match" and evaluation.expected is None:
        yield "expected", 'No expected value provided, so only a blank answer matches. If you mean that, write "".'
    elif evaluation.type == "exact_match" and not isinstance(evaluation.expected, str):
        yield "expected", fields.TEXT_ONLY
    elif evaluation.type == "regex" and _has_python_syntax(evaluation.expected_text):
        yield "expected", 'Patterns are JavaScript\'s: use (?<name>...) for (?P<name>...) and "caseSensitive" for (?i).'
    elif evaluation.type == "custom" and fields.validator_code(evaluation).rstrip().endswith("};"):
        yield "customValidator.code", 'The code must be one function expression: remove the final ";".'
