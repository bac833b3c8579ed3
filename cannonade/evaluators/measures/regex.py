"""ECMAScript patterns, in V8. One context serves them all, since no code of the user's runs in it."""

import json

from py_mini_racer import MiniRacer

from cannonade.errors import EvaluatorError
from cannonade.evaluators import fields
from cannonade.evaluators.score import Extraction, MisconfiguredError, Score
from cannonade.evaluators.text import quoted
from cannonade.formats.evaluation import Evaluation

_SEARCH = """
function search(pattern, flags, text, captures) {
  try {
    const match = new RegExp(pattern, flags).exec(text);
    return match && JSON.stringify([null, captures ? match[Math.min(1, match.length - 1)] : match[0].slice(0, 100)]);
  } catch (error) {
    return JSON.stringify([error.name, error.message.split(": ").at(-1)]);
  }
}
"""

_v8 = MiniRacer()
_v8.eval(_SEARCH)


def regex(evaluation: Evaluation, output: str) -> Score:
    pattern = fields.pattern(evaluation)
    text = _search_pattern("expected", pattern, "" if evaluation.case_sensitive else "i", output, captures=False)
    return Score(0, f"Nothing matches {quoted(pattern)}") if text is None else Score(1, f"Matched {quoted(text)}")


def extract_group(evaluation: Evaluation, output: str) -> Extraction:
    pattern = fields.get_extraction_rule(evaluation)[1]
    text = _search_pattern("extract.regex", pattern, "", output, captures=True)
    return Extraction(text) if text else Extraction(None, f"{quoted(pattern)} captures no text")


def _search_pattern(field: str, pattern: str, flags: str, output: str, *, captures: bool) -> str | None:
    """Return the start of the first match. With `captures`, return group 1, or the whole match if there is no group."""
    reply = _v8.eval(f"search(...{json.dumps([pattern, flags, output, captures])})")
    if not isinstance(reply, str):
        return None
    error, text = json.loads(reply)
    if error == "SyntaxError":
        raise MisconfiguredError(field, f"Invalid regex pattern: {pattern}", f"{text}, in JavaScript's syntax.")
    if error:
        raise EvaluatorError(f"Regex failed: {text}")
    return None if text is None else str(text)
