"""Syntax errors in patterns and validators, as V8 finds them. It only compiles: none of the user's code runs."""

import json
from collections.abc import Iterator, Sequence

from cannonade.evaluators import fields
from cannonade.evaluators.text import shortened
from cannonade.evaluators.validation import get_source_field, problems
from cannonade.formats.evaluation import Evaluation

_COMPILE = """
(scripts => JSON.stringify(scripts.map(([isValidator, text]) => {
  try {
    isValidator ? new Function("(" + text + "\\n)") : new RegExp(text);
  } catch (error) {
    return error.message.split(": ").at(-1);
  }
})))
"""
_VALIDATOR_FIELD = "customValidator.code"


def syntax_problems(evaluations: Sequence[Evaluation]) -> Iterator[tuple[int, str, str]]:
    """Those that `problems` cannot see, each as the evaluation's index, the field at fault, and a message."""
    scripts = [
        (index, field, text)
        for index, evaluation in enumerate(evaluations)
        if (evaluation.type in ("regex", "custom") or evaluation.extract) and not problems(evaluation)
        for field, text in _list_scripts(evaluation)
    ]
    if not scripts:
        return
    from py_mini_racer import MiniRacer

    arguments = json.dumps([(field == _VALIDATOR_FIELD, text) for _, field, text in scripts])
    with MiniRacer() as v8:
        reasons = json.loads(str(v8.eval(f"{_COMPILE}({arguments})")))
    for (index, field, text), reason in zip(scripts, reasons, strict=True):
        if reason:
            title = "Invalid validator" if field == _VALIDATOR_FIELD else "Invalid regex pattern"
            yield index, field, f"{title}: {shortened(text)}. {shortened(reason, 200)}, in JavaScript's syntax."


def _list_scripts(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """Yield the field name and source text of each pattern and validator."""
    if evaluation.type == "regex":
        for variant in evaluation.expand_alternatives():
            yield get_source_field("expected", variant, evaluation), fields.pattern(variant)
    elif evaluation.type == "custom":
        yield _VALIDATOR_FIELD, fields.validator_code(evaluation)
    mode, argument = fields.get_extraction_rule(evaluation)
    if mode == "regex":
        yield "extract.regex", argument
