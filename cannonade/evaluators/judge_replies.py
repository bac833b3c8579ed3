"""Reading what the judge said. Each reader returns None for a reply that it cannot trust."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cannonade.evaluators.fields import DEFAULT_THRESHOLD
from cannonade.evaluators.json_spans import STRING, find_json_spans
from cannonade.evaluators.text import finite_number, trim

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"```[a-zA-Z]*\s*")
_TOKEN = re.compile(rf"(?P<string>{STRING})|(?P<word>(?<![\w.])[A-Za-z_]\w*+)|,(?=\s*+[}}\]])", re.DOTALL)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_FLAG_KEYS = ("pass", "passed", "passes", "result", "verdict", "decision", "judgment", "judgement", "outcome")
_TRUE = re.compile(r"[\W_]*+(?:true|yes|pass|passed|passes|y)[\W_]*+|1")
_FALSE = re.compile(r"[\W_]*+(?:false|no|not|fail|failed|fails|n|incorrect)(?![^\W_]|/)|0\Z")
# A failure that is nested, under another key or outside the JSON. A score alone must not pass beside it.
_STRAY_FAILURE = re.compile(
    rf"""(?<![a-z])(?:{"|".join(_FLAG_KEYS)}|passing|correct|success|grade|status)["'*]*+\s*+:[\s"'*]*+"""
    r"(?:false|fail|incorrect|no\b)",
    re.IGNORECASE,
)

type _Object = dict[str, list[Any]]
"""All values of each lowercase key, so that a repeated key cannot hide a contradiction."""


class Verdict(NamedTuple):
    flag: bool | None
    score: float | None
    reason: str | None


def read_steps(reply: str) -> list[str] | None:
    return next((steps for _, document in _find_objects(_cleaned(reply)) if (steps := _read_steps(document))), None)


def read_verdict(reply: str, answer: str) -> Verdict | None:
    text = _cleaned(reply)
    try:
        found = [(span, verdict) for span, document in _find_objects(text) if (verdict := _read_verdict(document))]
    except ValueError:
        return None
    if not found or _disagree([verdict for _, verdict in found]):
        return None
    if all(verdict.flag is None for _, verdict in found) and _STRAY_FAILURE.search(text):
        return None
    if found[0][0] == text:
        return found[0][1]
    # Amid prose, an object that the graded answer also holds is a quotation, and not the judge's own verdict.
    quotable = _squeezed(_cleaned(answer)) + _squeezed(answer)
    return next((verdict for span, verdict in found if _squeezed(span) not in quotable), None)


def _cleaned(reply: str) -> str:
    return trim(_FENCE.sub("", _THINKING.sub("", reply)))


def _squeezed(text: str) -> str:
    """Ignore the differences that a judge may introduce when it quotes JSON."""
    return "".join(text.lower().replace("'", "").replace('"', "").split())


def _find_objects(text: str) -> Iterator[tuple[str, _Object]]:
    """Yield each top-level span that is an object or an array of objects, with each of those objects."""
    for span in find_json_spans(text):
        with contextlib.suppress(ValueError, RecursionError):
            repaired = _TOKEN.sub(_repair_token, span)
            value = json.loads(repaired, strict=False, parse_int=float, object_pairs_hook=_group_values)
            yield from ((span, item) for item in (value if isinstance(value, list) else [value]) if type(item) is dict)


def _repair_token(token: re.Match[str]) -> str:
    """Rewrite single quotes, unquoted words, Python's constants and trailing commas as JSON. Nothing is guessed."""
    if word := token["word"]:
        return _CONSTANTS.get(word.lower(), f'"{word}"')
    if string := token["string"]:
        escapes = {"\\'": "'", '"': '\\"'}
        return '"' + _ESCAPE_OR_QUOTE.sub(lambda match: escapes.get(match[0], match[0]), string[1:-1]) + '"'
    return ""


def _group_values(pairs: list[tuple[str, Any]]) -> _Object:
    document: _Object = {}
    for key, value in pairs:
        document.setdefault(trim(key).lower(), []).append(value)
    return document


def _get_values(document: _Object, *keys: str) -> list[Any]:
    return [value for key in keys for value in document.get(key, []) if value not in (None, "")]


def _read_steps(document: _Object) -> list[str]:
    steps = next((value for value in _get_values(document, "steps") if isinstance(value, list)), [])
    return [text for step in steps if isinstance(step, str) and (text := trim(step))]


def _read_verdict(document: _Object) -> Verdict | None:
    """Raise ValueError if flags or scores contradict each other, or if a flag that may be a failure is unreadable."""
    flags = {_parse_flag(value) for value in _get_values(document, *_FLAG_KEYS)}
    if any(_parse_flag(value) for value in _get_values(document, "fail", "failed")):
        flags.add(False)
    scores = {finite_number(value) for value in _get_values(document, "score") or _get_values(document, "rating")}
    if flags >= {True, False} or len(scores) > 1 or (flags == {None} and scores - {None}):
        raise ValueError("contradictory or unreadable verdict")
    flag = next(iter(flags - {None}), None)
    score = next(iter(scores), None)
    if flag is None and score is None:
        return None
    reason = next(iter(_get_values(document, "reason", "explanation", "rationale")), None)
    return Verdict(
        flag, None if score is None else max(0.0, score), (trim(reason) or None) if isinstance(reason, str) else None
    )


def _parse_flag(value: object) -> bool | None:
    """A failure may be followed by an explanation. A pass may not, since "pass, but ..." is in doubt."""
    if not isinstance(value, str):
        return value > 0 if isinstance(value, bool | float) else None
    text = trim(value).lower()
    if _FALSE.match(text):
        return False
    return True if _TRUE.fullmatch(text) else None


def _disagree(verdicts: list[Verdict]) -> bool:
    outcomes = {(score or 0) >= DEFAULT_THRESHOLD if flag is None else flag for flag, score, _ in verdicts}
    scores = {verdict.score for verdict in verdicts} - {None}
    return len(outcomes) > 1 or len(scores) > 1
