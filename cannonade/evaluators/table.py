"""Every type of evaluation."""

import difflib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from cannonade.evaluators import fields
from cannonade.evaluators.fields import DEFAULT_THRESHOLD
from cannonade.evaluators.judge import Judging
from cannonade.evaluators.measures import literal
from cannonade.evaluators.score import MisconfiguredError, Score
from cannonade.evaluators.similarity import COSINES, Similarity
from cannonade.evaluators.workers import Routine, Workers
from cannonade.formats.evaluation import Evaluation
from cannonade.formats.suite import Case
from cannonade.formats.usage import JudgeUsage

UNTRUSTED_LIMIT_SECONDS = 5


@dataclass(slots=True)
class Answer:
    """The text to grade, and the means to grade it with."""

    text: str
    case: Case
    workers: Workers
    similarity: Similarity
    judging: Judging
    truncated: bool = False
    """The output was cut off by the token limit."""
    spent: list[JudgeUsage] = field(default_factory=list)
    """The judge's calls for the evaluation in hand."""


type Measure = Callable[[Evaluation, Answer], Awaitable[Score]]


@dataclass(frozen=True)
class Evaluator:
    description: str
    fields: tuple[str, ...]
    """Its fields besides `type`, `negate`, `extract` and `normalize`, in camelCase. A dot leads into an object."""
    measure: Measure | Routine
    """A routine takes `(evaluation, output)` in a helper process, then `truncated` if it needs that."""
    readers: tuple[Callable[[Evaluation], object], ...] = ()
    """Each raises MisconfiguredError if the field that it reads is unusable."""
    default_threshold: float | None = DEFAULT_THRESHOLD
    """None where the score is only 0 or 1, and where a judge's own verdict decides."""
    judged: bool = False


def _inline_when_short(function: Callable[[Evaluation, str], Score]) -> Measure:
    routine = Routine(function.__module__, function.__name__)

    async def measure(evaluation: Evaluation, answer: Answer) -> Score:
        expected = evaluation.expected_text
        # Each term of `contains` is one pass over the answer. Within these bounds, all take about 0.1 ms at most.
        limit = 200_000 if answer.text.isascii() else 20_000  # Other text has to be normalized.
        if len(expected) < 5_000 and (len(answer.text) + 100) * (expected.count(",") + 5) < limit:
            return function(evaluation, answer.text)
        return await in_helper(routine, evaluation, answer)

    return measure


async def in_helper(routine: Routine, evaluation: Evaluation, answer: Answer) -> Score:
    return Score(*await answer.workers.call(routine, evaluation.as_json(), answer.text, answer.truncated))


def _routine(module: str, function: str) -> Routine:
    return Routine(f"cannonade.evaluators.measures.{module}", function)


def _untrusted(module: str, function: str, **messages: Any) -> Routine:
    """For what runs a suite's own patterns or code: a process to itself, and a tight limit."""
    return replace(_routine(module, function), process=module, limit_seconds=UNTRUSTED_LIMIT_SECONDS, **messages)


def _rouge(evaluation: Evaluation, answer: Answer) -> Awaitable[Score]:
    return in_helper(_rouge_routine(evaluation), evaluation, answer)


def _rouge_routine(evaluation: Evaluation) -> Routine:
    # Only the variants pay for importing rouge-score and NLTK.
    return _routine("rouge_variants" if evaluation.rouge else "overlap", "rouge")


def _create_regex_routine(function: str) -> Routine:
    return _untrusted("regex", function, timeout_message="Regex timed out", crash_message="Regex ran out of memory")


EXTRACTORS = {
    "json": _routine("extraction", "extract_json"),
    "code": _routine("extraction", "extract_code"),
    "regex": _create_regex_routine("extract_group"),
    # A filter in a query can hold a pattern.
    "jsonPath": _untrusted("extraction", "extract_json_path", timeout_message="JSONPath query timed out"),
}
"""By the mode of `extract`. Each routine returns an Extraction."""

_TEXT_FIELDS = ("expected", "alternatives", "threshold", "caseSensitive")

EVALUATORS: dict[str, Evaluator] = {
    "exact_match": Evaluator(
        "The answer is exactly the expected text, apart from whitespace around it.",
        ("expected", "alternatives", "caseSensitive"),
        _inline_when_short(literal.exact_match),
        (fields.exact_text,),
        default_threshold=None,
    ),
    "contains": Evaluator(
        "The share of the comma-separated terms that occur in the answer.",
        _TEXT_FIELDS,
        _inline_when_short(literal.contains),
        (fields.terms,),
    ),
    "regex": Evaluator(
        "A JavaScript regular expression matches somewhere in the answer.",
        ("expected", "alternatives", "caseSensitive"),
        _create_regex_routine("regex"),
        (fields.pattern,),
        default_threshold=None,
    ),
    "label": Evaluator(
        "The stated answer is the expected one of a fixed set of labels.",
        ("expected", "alternatives", "labels", "caseSensitive", "strict"),
        _routine("choice", "label"),
        (fields.expected_label,),
        default_threshold=None,
    ),
    "number": Evaluator(
        "The stated answer, or else the last number, is the expected one, within a tolerance.",
        ("expected", "alternatives", "tolerance", "strict"),
        _routine("choice", "number"),
        (fields.parse_expected_number, fields.tolerance),
        default_threshold=None,
    ),
    "rouge": Evaluator(
        "How many words the answer shares with the expected text, in order (ROUGE-L).",
        (*_TEXT_FIELDS, "rouge.variant", "rouge.stemming"),
        _rouge,
        (fields.reference, fields.rouge_variant),
    ),
    "bleu": Evaluator(
        "How many of the answer's words and word pairs are in the expected text (BLEU-2).",
        _TEXT_FIELDS,
        _routine("overlap", "bleu"),
        (fields.reference,),
    ),
    "f1": Evaluator(
        "How many distinct words the answer shares with the expected text, in any order.",
        _TEXT_FIELDS,
        _routine("overlap", "f1"),
        (fields.reference,),
    ),
    "levenshtein": Evaluator(
        "How few character edits turn the answer into the expected text.",
        _TEXT_FIELDS,
        _routine("overlap", "levenshtein"),
        (fields.reference,),
    ),
    "cosine_similarity": Evaluator(
        "How close the answer is to the expected text in meaning, by a local embedding model.",
        ("expected", "alternatives", "threshold"),
        lambda evaluation, answer: answer.similarity.measure(evaluation, answer.text),
        (fields.reference,),
        default_threshold=0.8,
    ),
    "json_match": Evaluator(
        "The answer is JSON with the expected keys. Values are not compared.",
        ("expected", "alternatives", "threshold"),
        _routine("json_values", "json_match"),
        (fields.expected_json,),
    ),
    "json_equals": Evaluator(
        "The answer is JSON with the expected keys and values, scored field by field.",
        ("expected", "alternatives", "threshold"),
        _routine("json_values", "json_equals"),
        (fields.expected_json,),
        default_threshold=1.0,
    ),
    "json_schema": Evaluator(
        "The answer is JSON that fits a JSON Schema. With no schema, any valid JSON.",
        ("expected", "alternatives"),
        _untrusted("schema", "json_schema", timeout_message="JSON Schema check timed out. Look for a runaway pattern."),
        (fields.schema_validator,),
        default_threshold=None,
    ),
    "html_validation": Evaluator(
        "The answer is HTML and nothing else, scored by the share of its tags that are allowed.",
        ("htmlValidation.allowedTags", "htmlValidation.blockedTags", "threshold"),
        _routine("html", "html_validation"),
    ),
    "custom": Evaluator(
        "Your own JavaScript function scores the answer, in a sandbox.",
        ("customValidator.code", "threshold"),
        _untrusted(
            "validator",
            "custom",
            timeout_message=f"Custom validator error: it ran for more than {UNTRUSTED_LIMIT_SECONDS} seconds",
            crash_message="Custom validator error: it crashed the JavaScript engine, most likely by using up memory",
        ),
        (fields.validator_code,),
    ),
    "llm_rubric": Evaluator(
        "A judge model decides whether a statement is true of the answer.",
        ("llmRubric.rubric", "threshold"),
        lambda evaluation, answer: answer.judging.llm_rubric(evaluation, answer.case, answer.text, answer.spent),
        (fields.rubric,),
        default_threshold=None,
        judged=True,
    ),
    "g_eval": Evaluator(
        "A judge model scores the answer on your criteria, by steps that it plans once per run.",
        ("gEval.criteria", "threshold"),
        lambda evaluation, answer: answer.judging.g_eval(evaluation, answer.case, answer.text, answer.spent),
        (fields.criteria,),
        default_threshold=None,
        judged=True,
    ),
}


def evaluator_for(evaluation: Evaluation) -> Evaluator:
    if evaluator := EVALUATORS.get(evaluation.type):
        return evaluator
    close = difflib.get_close_matches(evaluation.type[:50].lower(), EVALUATORS, n=1)
    advice = f'Did you mean "{close[0]}"?' if close else f"Use one of {', '.join(EVALUATORS)}."
    message = f"Unsupported eval type: {evaluation.type}" if evaluation.type else "No eval type provided"
    raise MisconfiguredError("type", message, advice)


def routine_for(evaluation: Evaluation) -> Routine | None:
    """What this evaluation will call in a helper process, however short the answer."""
    if evaluation.type == "rouge":
        return _rouge_routine(evaluation)
    if evaluation.type == "cosine_similarity":
        return COSINES
    evaluator = EVALUATORS.get(evaluation.type)
    return evaluator.measure if evaluator and isinstance(evaluator.measure, Routine) else None
