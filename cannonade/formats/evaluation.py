"""One check of an answer, as a suite file holds it, and what comes of it."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import WithJsonSchema

from cannonade.formats.base import FileModel, Number, default_if_null
from cannonade.formats.usage import JudgeUsage

# Editors ask for a number. Any other value still loads, and is that evaluation's own error.
LooseNumber = Annotated[Any, WithJsonSchema({"type": ["number", "string", "null"]})]

_EXTRACT_SCHEMAS = [
    {"enum": ["json", "code", None]},
    *(
        {"type": "object", "properties": {key: {"type": "string"}}, "required": [key], "additionalProperties": False}
        for key in ("regex", "jsonPath")
    ),
]
LooseExtract = Annotated[Any, WithJsonSchema({"anyOf": _EXTRACT_SCHEMAS})]

_TAKE_ANY_JSON = ("json_equals", "json_schema", "number", "label")


class CustomValidator(FileModel):
    language: str | None = None
    """Ignored: the code is always JavaScript."""
    code: str | None = None
    """One function expression, such as `output => ({ score: output.length < 80, details: "why" })`."""


class HtmlValidation(FileModel):
    allowed_tags: list[str] | None = None
    """The only tags that count as valid. Left out, every standard HTML tag does."""
    blocked_tags: list[str] | None = None
    """Tags that are never valid. At a threshold of 0.9 or more, one of them fails the check."""


class LlmRubric(FileModel):
    rubric: str | None = None
    """A statement that the judge finds true or false of the answer. May hold {{input}} and {{output}}."""


class GEval(FileModel):
    criteria: list[Any] | None = None
    """What the judge scores the answer on, all together. May hold {{input}} and {{output}}."""


class Rouge(FileModel):
    variant: str | None = None
    """rougeL (the default), rouge1, rouge2, or rougeLsum, which takes each line as a sentence."""
    stemming: bool | None = None
    """Reduce English words to their stems first, so that "runs" matches "running"."""


class Evaluation(FileModel):
    """Loosely typed on purpose: a misconfigured evaluation scores 0, and its suite still loads."""

    type: Annotated[str, default_if_null(str)] = ""
    """Which evaluator to apply, such as exact_match, contains, regex or llm_rubric."""
    expected: Any = None
    """Text to compare with. json_equals, json_schema, number and label also take the JSON value itself."""
    alternatives: list[Any] | None = None
    """Further accepted values of `expected`. The best score counts."""
    threshold: LooseNumber = None
    """The lowest score that passes, from 0 to 1. Left out, it is 0.9 for most types."""
    negate: bool | None = None
    """Turn the score into 1 - score, to check that something is absent."""
    case_sensitive: bool | None = None
    """Left out, it is true for exact_match and false for other types."""
    normalize: bool | None = None
    """Set to false to compare text exactly, without Unicode normalization."""
    extract: LooseExtract = None
    """Grade part of the output: "json", "code", {"regex": ...} (group 1) or {"jsonPath": ...}."""
    strict: bool | None = None
    """For label and number: the whole output must be the value."""
    tolerance: LooseNumber = None
    """For number: how far the answer may be from `expected`, either way. Left out, it is 0."""
    labels: list[Any] | None = None
    """For label: every label that an answer may give, `expected` among them."""
    custom_validator: CustomValidator | None = None
    """For custom."""
    html_validation: HtmlValidation | None = None
    """For html_validation."""
    llm_rubric: LlmRubric | None = None
    """For llm_rubric."""
    g_eval: GEval | None = None
    """For g_eval."""
    rouge: Rouge | None = None
    """For rouge."""
    code_execution: Any = None
    """Kept for the desktop app, which declares it. Nothing reads it."""

    @property
    def expected_text(self) -> str:
        """`expected` as text. To the desktop app's types, anything but a string is no text at all."""
        if isinstance(self.expected, str):
            return self.expected
        if self.expected is not None and self.type in _TAKE_ANY_JSON:
            return json.dumps(self.expected, ensure_ascii=False)
        return ""

    def expand_alternatives(self) -> list[Evaluation]:
        """One evaluation for each accepted value: `expected`, if it is set, and then each of `alternatives`."""
        if not self.alternatives:
            return [self]
        values = self.alternatives if self.expected is None else [self.expected, *self.alternatives]
        return [self.model_copy(update={"expected": value, "alternatives": []}) for value in values]

    @property
    def expectation(self) -> str:
        """The accepted values, formatted for display beside the output."""
        values = dict.fromkeys(variant._describe_expected() for variant in self.expand_alternatives())
        text = " | ".join(values)
        if self.negate and text:
            return f"{'none of' if len(values) > 1 else 'not'}: {text}"
        return f"any of: {text}" if len(values) > 1 else text

    def _describe_expected(self) -> str:
        match self.type:
            case "llm_rubric":
                return (self.llm_rubric and self.llm_rubric.rubric) or ""
            case "g_eval":
                criteria = (self.g_eval and self.g_eval.criteria) or []
                return "\n".join(entry for entry in criteria if isinstance(entry, str) and entry.strip())
            case "custom":
                return (self.custom_validator and self.custom_validator.code) or ""
            case "html_validation":
                tags = self.html_validation or HtmlValidation()
                only = f", only {', '.join(tags.allowed_tags)}" if tags.allowed_tags else ""
                without = f", without {', '.join(tags.blocked_tags)}" if tags.blocked_tags else ""
                return f"valid HTML{only}{without}"
            case "json_schema":
                return self.expected_text or "valid JSON"
            case "number" if self.tolerance:
                return f"{self.expected_text} ± {self.tolerance}"
        return self.expected_text


class EvalResult(FileModel):
    type: str = ""
    score: Number | None = None
    passed: bool = False
    details: str | None = None
    error: str | None = None
    judge_usage: JudgeUsage | None = None
    label: str | None = None
    """For a `label` evaluation, the one label that the answer gave."""
    misconfigured: bool | None = None
    """True when the evaluation failed because of its own configuration, regardless of the output."""


@dataclass(frozen=True, slots=True)
class Grade:
    """All of a case's evaluations, applied to one answer."""

    score: float
    passed: bool
    results: list[EvalResult]
    error: str | None = None
    errored: bool = False
    judge_usage: JudgeUsage | None = None
