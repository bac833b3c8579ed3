"""The `extract` modes `json`, `code` and `jsonPath`."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from cannonade.evaluators import fields
from cannonade.evaluators.json_spans import find_json_spans
from cannonade.evaluators.score import Extraction, MisconfiguredError
from cannonade.evaluators.text import quoted, shortened, trim
from cannonade.formats.evaluation import Evaluation

# More lenient than CommonMark: models open a fence after prose, and close it at the end of a line of code.
_OPENING_FENCE = re.compile(
    r"(?P<indent>^[ \t]*+)?"
    r"(?:(?<!`)(?P<fence>`{3,}+)(?:[^`\n]*+\n|(?P<inline>[^`\n]++)`{3,}+)|(?<!\S)(?P<tildes>~{3,}+)\w*+\r?\n)",
    re.MULTILINE,
)
_CLOSING_FENCE = re.compile(r"(?:(?<!`)(`{3,}+)|(?<!~)(~{3,}+))[ \t\r]*+$|^(`{3,}+)[ \t]", re.MULTILINE)
_INLINE_JSON_TAG = re.compile(r"\Ajson\b", re.IGNORECASE)
_CITATION_OR_CHECKBOX = re.compile(r"\[(?:\d{1,3}| )\]")
_DOCUMENT_START = re.compile(r"""\{\s*+["']|\[\s*+["{]""")


def extract_code(evaluation: Evaluation, output: str, truncated: bool) -> Extraction:
    code, is_closed = next(_find_fenced_blocks(output), ("", True))
    if truncated and not is_closed:
        return Extraction(None, "the token limit cut off the first fenced block")
    return Extraction(code) if trim(code) else Extraction(None, "the output has no fenced block, or the first is empty")


def extract_json(evaluation: Evaluation, output: str) -> Extraction:
    document = _find_document(output)
    if document.text and "\\u" in document.text and not _parses_json(evaluation):
        # An escape such as "caf\u00e9" would hide its word from a text check.
        return Extraction(json.dumps(json.loads(document.text), ensure_ascii=False))
    return document


def _parses_json(evaluation: Evaluation) -> bool:
    return evaluation.type.startswith("json_")


def _find_document(output: str) -> Extraction:
    if _is_json(trim(output)):
        return Extraction(trim(output))
    blocks = [trim(_INLINE_JSON_TAG.sub("", block)) for block, _ in _find_fenced_blocks(output)]
    candidates = _filter_candidates(blocks)
    if not candidates:
        spans = _filter_candidates(find_json_spans(output))
        candidates = [span for span in spans if not _CITATION_OR_CHECKBOX.fullmatch(span)] or spans
    if len({json.dumps(json.loads(text)) if _is_json(text) else text for text in candidates}) > 1:
        return Extraction(None, f"the output has {len(candidates)} JSON values, not one")
    if not candidates or not _is_json(candidates[0]):
        return Extraction(None, "the output has no valid JSON value")
    return Extraction(candidates[0])


def extract_json_path(evaluation: Evaluation, output: str) -> Extraction:
    query = fields.get_extraction_rule(evaluation)[1]
    path = compile_json_path(query)
    document = _find_document(output)
    if document.text is None:
        return document
    values = path.findall(document.text)
    if not values:
        return Extraction(None, f"no value matches {quoted(query)}")
    value = values[0] if len(values) == 1 else values
    if value is None and evaluation.negate and not _parses_json(evaluation):
        return Extraction(None, f"the value at {quoted(query)} is null")
    # A string is quoted again for the types that parse their input.
    if isinstance(value, str) and not _parses_json(evaluation):
        return Extraction(value)
    return Extraction(json.dumps(value, ensure_ascii=False))


@functools.lru_cache(maxsize=256)
def compile_json_path(query: str) -> Any:
    import jsonpath

    try:
        return jsonpath.compile(query)
    except (jsonpath.JSONPathError, re.PatternError, RecursionError, ValueError) as error:
        reason = shortened(str(error).partition("\n")[0], 200)
        advice = f'Use a query such as "$.items[0].name" ({reason}).'
        raise MisconfiguredError("extract.jsonPath", f"Invalid JSONPath: {shortened(query)}", advice) from None


def _find_fenced_blocks(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the content of each block, and whether its closing fence is present."""
    position = 0
    while opening := _OPENING_FENCE.search(text, position):
        position = opening.end()
        if opening["inline"]:
            yield trim(opening["inline"]), True
            continue
        fence = opening["fence"] or opening["tildes"]
        closing = next((match for match in _CLOSING_FENCE.finditer(text, position) if fence in match[0]), None)
        content = text[position : closing.start() if closing else None]
        lines = (line.removeprefix(opening["indent"] or "") for line in content.split("\n"))
        yield "\n".join(lines).rstrip(), closing is not None
        position = closing.end() if closing else len(text)


def _filter_candidates(texts: list[str]) -> list[str]:
    """Keep malformed documents too, or a valid example beside a malformed result would be graded."""
    return [text for text in texts if _DOCUMENT_START.match(text) or _is_json(text)]


def _is_json(text: str) -> bool:
    try:
        fields.strict_json(text)
    except ValueError:
        return False
    return True
