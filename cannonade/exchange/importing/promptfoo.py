"""Converts the assertions in a promptfoo CSV's `__expected` columns to evaluations."""

import csv
import re

from cannonade.errors import InputError
from cannonade.exchange.importing.checks import Document, escape_regex, validate_evaluations
from cannonade.exchange.importing.columns import is_assertion_column
from cannonade.exchange.importing.entries import Entry
from cannonade.exchange.importing.table import Table, format_rows
from cannonade.formats.text import one_line

PROMPTFOO = "promptfoo"
"""Stands in for the evaluator's name, as each assertion has a type of its own."""

_ASSERTION = re.compile(
    r"(?P<negate>not-)?(?P<type>[a-z][a-z0-9]*(?:-[a-z0-9]+)*)(?:\([\d.]*\))?(?::(?P<value>.*))?", re.DOTALL
)
_CONVERTED_TYPE = re.compile(r"equals|i?contains(-any|-all)?|starts-with|regex|is-json|llm-rubric|grade")
_OTHER_TYPE = re.compile(
    r"javascript|fn|eval|python|ruby|webhook|similar|levenshtein|latency|cost|perplexity(-score)?|bleu|gleu|meteor"
    r"|rouge-[nls]|factuality|classifier|moderation|guardrails|pi|g-eval|select-best|max-score|finish-reason|word-count"
    r"|(is|contains)-(json|html|xml|sql)|is-refusal|is-valid-[a-z-]+|model-graded-[a-z]+|trace-[a-z-]+|tool-call-f1"
    r"|(answer|context|conversation)-relevance|context-(recall|faithfulness)|search-rubric|trajectory|promptfoo"
)
_VARIABLE = re.compile(r"\{\{\s*+(\w++)\s*+\}\}")
_TEMPLATE_SYNTAX = re.compile(r"\{[{%#]")
_UNSUPPORTED_COLUMNS = ("__threshold", "__config", "__provideroutput")


class _UnsupportedError(Exception):
    """The argument names the promptfoo feature."""


def apply_assertions(table: Table, entries: list[Entry]) -> None:
    """Set each entry's evaluations, and join `__prefix` and `__suffix` to its input."""
    unsupported_rows: dict[str, list[int]] = {}
    for entry in entries:
        variables = dict(zip(table.columns, entry.cells, strict=False))
        entry.evaluations = []
        features = [name for name, cell in variables.items() if cell and name.lower().startswith(_UNSUPPORTED_COLUMNS)]
        if entry.input.startswith("file://"):
            features.append("a file:// input")
        for name, cell in zip(table.columns, entry.cells, strict=False):
            if cell and is_assertion_column(name):
                try:
                    entry.evaluations.append(_convert_assertion(cell, variables))
                except _UnsupportedError as error:
                    features.append(str(error))
        for feature in dict.fromkeys(features):
            unsupported_rows.setdefault(feature, []).append(entry.row)
        prefix, suffix = variables.get("__prefix"), variables.get("__suffix")
        if prefix or suffix:  # Cells are trimmed, so a space restores the boundary.
            entry.input = " ".join(filter(None, (prefix, entry.input, suffix)))
    if unsupported_rows:
        shown = list(unsupported_rows.items())[:20]
        listing = "; ".join(f"{one_line(feature, 60)} ({format_rows(table, rows)})" for feature, rows in shown)
        raise InputError(
            f"{table.file} uses promptfoo features that have no exact equivalent: {listing}. "
            'Remove or rewrite those cells. For literal text, write "equals: TEXT".'
        )
    evaluations = ((entry.row, each) for entry in entries for each in entry.evaluations or ())
    validate_evaluations(table, "invalid assertion", (pair for pair in evaluations if pair[1]["type"] == "regex"))


def resembles_assertion(cell: str) -> bool:
    match = _ASSERTION.fullmatch(cell) if ":" in cell else None
    return bool(match and _CONVERTED_TYPE.fullmatch(match["type"]))


def _convert_assertion(cell: str, variables: dict[str, str]) -> Document:
    match = _ASSERTION.fullmatch(cell)
    name = (match["negate"] or "") + match["type"] if match else ""
    if match and _CONVERTED_TYPE.fullmatch(match["type"]):
        value = _render_value(name, (match["value"] or "").strip(), variables)
        evaluation = _build_evaluation(name, value)
        return evaluation | {"negate": True} if match["negate"] else evaluation
    # A hyphenated name before a colon is most likely a type that is newer than _OTHER_TYPE.
    if match and (_OTHER_TYPE.fullmatch(match["type"]) or ("-" in name and match["value"])):
        raise _UnsupportedError(name)
    return _build_evaluation("equals", _render_value("equals", cell, variables))


def _render_value(name: str, value: str, variables: dict[str, str]) -> str:
    if value.startswith("file://"):
        raise _UnsupportedError("a file:// value")
    undefined = any(variable not in variables for variable in _VARIABLE.findall(value))
    if undefined or _TEMPLATE_SYNTAX.search(_VARIABLE.sub("", value)):
        raise _UnsupportedError(f"{name} with a template other than {{{{column}}}}")
    return _VARIABLE.sub(lambda match: variables[match[1]], value)


def _build_evaluation(name: str, value: str) -> Document:
    assertion_type = name.removeprefix("not-")
    if assertion_type == "is-json":
        if value:  # promptfoo validates by draft-07, with formats.
            raise _UnsupportedError(f"{name} with a schema")
        return {"type": "json_schema"}
    if not value:
        raise _UnsupportedError(f"{name} without a value")
    if assertion_type == "equals":
        return {"type": "exact_match", "expected": value}
    if assertion_type in ("llm-rubric", "grade"):
        if name != assertion_type:  # A negated judge is graded by its score here, and by its verdict there.
            raise _UnsupportedError(name)
        return {"type": "llm_rubric", "llmRubric": {"rubric": value}}
    if assertion_type in ("regex", "starts-with"):
        pattern = value if assertion_type == "regex" else f"^{escape_regex(value)}"
        return {"type": "regex", "expected": pattern, "caseSensitive": True}
    return _build_contains(name, value) | {"caseSensitive": not assertion_type.startswith("i")}


def _build_contains(name: str, value: str) -> Document:
    terms = [value]
    if name.endswith(("-any", "-all")):
        fields = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True))
        terms = [term for field in fields if (term := field.strip())]
    if not terms:
        raise _UnsupportedError(f"{name} without a value")
    # `contains` splits at commas. Negated, it requires every term to be absent, while not-contains-all requires one.
    has_commas = any("," in term for term in terms)
    if name.endswith("-all") and len(terms) > 1:
        if has_commas or name.startswith("not-"):
            return {"type": "regex", "expected": "^" + "".join(rf"(?=[\s\S]*{escape_regex(term)})" for term in terms)}
        return {"type": "contains", "expected": ", ".join(terms), "threshold": 1}
    if has_commas:
        return {"type": "regex", "expected": "|".join(map(escape_regex, terms))}
    return {"type": "contains", "expected": terms[0]} | ({"alternatives": terms[1:]} if terms[1:] else {})
