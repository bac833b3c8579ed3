"""A case's evaluations as fields. Which fields a type has comes from `EVALUATORS`."""

from collections.abc import Callable

import streamlit as st

from cannonade.dashboard.editing.form import Form, parsed_json
from cannonade.evaluators import EVALUATORS
from cannonade.evaluators.fields import DEFAULT_THRESHOLD, ROUGE_VARIANTS, get_extraction_rule
from cannonade.evaluators.score import MisconfiguredError
from cannonade.formats.evaluation import Evaluation

NEW_EVALUATION = {"type": "exact_match", "expected": ""}

# The desktop app's editor spells out the threshold of these.
_WITH_WRITTEN_THRESHOLD = ("rouge", "bleu", "f1", "levenshtein", "html_validation", "custom", "cosine_similarity")
_EXAMPLES = {
    "contains": "Monday, Saturday",
    "regex": r"\b0?9:00\b",
    "number": "42",
    "json_match": '{"name": "", "quantity": 0}',
    "json_equals": '{"name": "espresso", "quantity": 2}',
    "json_schema": '{"type": "object", "required": ["name"]}',
}
_EXTRACT_MODES = {
    "": "The whole output",
    "json": "The JSON value in it",
    "code": "Its first code block",
    "regex": "Group 1 of a regex",
    "jsonPath": "A JSONPath query's result",
}
_EXTRACT_ARGUMENTS = {"regex": ("Regex", "Total: (.+)"), "jsonPath": ("JSONPath", "$.total")}


def evaluation_fields(case: Form) -> None:
    before = case.get("evaluations") or []
    rows = case.rows("evaluations", before)
    for row in rows:
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                kind = _type(row)
                rows.remove_button(row)
            _fields(row, kind)
    if rows.documents or before:
        case.set("evaluations", rows.documents)
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.button("Add evaluation", icon=":material/add:", on_click=rows.add, args=(NEW_EVALUATION,))
        logic = {"all": "Passes if all evaluations pass", "any": "Passes if any evaluation passes"}
        case.choice("Passing logic", "passingLogic", logic, default="all", label_visibility="collapsed", width=290)


def _type(row: Form) -> str:
    before = row.get("type") or ""
    kind: str = row.choose("Evaluator", "type", list(EVALUATORS), before, str)
    if kind != before:
        old, new = (_top_fields(each) for each in (before, kind))
        for name in (old - new) | {"threshold"}:
            row.set(name, None)
        row.set("type", kind)
        if kind in _WITH_WRITTEN_THRESHOLD:
            row.set("threshold", DEFAULT_THRESHOLD)
    return kind


def _top_fields(kind: str) -> set[str]:
    return {path.partition(".")[0] for path in EVALUATORS[kind].fields} if kind in EVALUATORS else set()


def _fields(row: Form, kind: str) -> None:
    if kind not in EVALUATORS:
        st.caption("Cannonade has no such evaluator, so it scores 0. Its fields are kept as they are.")
        return
    st.caption(EVALUATORS[kind].description)
    original_values = row.get("expected"), row.get("alternatives")
    for path in EVALUATORS[kind].fields:
        if path in _WIDE:
            _WIDE[path](row, path)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        for path in EVALUATORS[kind].fields:
            if path in _SMALL:
                _SMALL[path](row, path)
        row.flag("Negate", "negate", help="Turns the score into 1 − score, to check that something is absent.")
    _draw_more_options(row, _top_fields(kind))
    expected, alternatives = row.get("expected"), row.get("alternatives")
    if (expected, alternatives) != original_values and expected == "" and alternatives:
        row.set("expected", None)  # An empty field beside alternatives must not make an empty output pass.


def _expected(row: Form, path: str) -> None:
    was_json = not isinstance(row.get(path), str | None)
    row.text("Expected", path, blank="", multiline=True, height="content", placeholder=_EXAMPLES.get(row.get("type")))
    if was_json and isinstance(row.get(path), str):
        value = parsed_json(row.get(path))
        if not isinstance(value, str) and Evaluation(type=row.get("type"), expected=value).expected_text:
            row.set(path, value)


def _draw_more_options(row: Form, field_names: set[str]) -> None:
    is_used = any(map(row.get, ("alternatives", "extract", "strict"))) or row.get("normalize") is False
    with st.expander("More options", is_used, type="compact"):
        if "alternatives" in field_names:
            row.entries("Other accepted values, one a line", "alternatives", multiline=True, height="content")
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            _draw_extract(row)
            row.flag("Normalize Unicode", "normalize", default=True, help="Turn this off to compare text exactly.")
            if "strict" in field_names:
                row.flag("Strict", "strict", help="The whole output must be the value.")


def _draw_extract(row: Form) -> None:
    try:
        original_mode, _ = get_extraction_rule(Evaluation(extract=row.get("extract")))
    except MisconfiguredError:
        original_mode = "invalid"
    mode = row.choose(
        "Part to grade",
        "extract",
        list(_EXTRACT_MODES),
        original_mode,
        lambda each: _EXTRACT_MODES.get(each, "An invalid value"),
        width=230,
    )
    if mode != original_mode:
        row.set("extract", {mode: ""} if mode in _EXTRACT_ARGUMENTS else mode or None)
    if mode in _EXTRACT_ARGUMENTS:
        label, example = _EXTRACT_ARGUMENTS[mode]
        row.text(label, f"extract.{mode}", blank="", placeholder=example)
        if not row.get(f"extract.{mode}"):
            row.mistakes.append(f"{label} is empty. Enter one such as {example}, or choose another part to grade.")


def _threshold(row: Form, path: str) -> None:
    evaluator = EVALUATORS[row.get("type")]
    usual = 1 if row.get("negate") and row.get("type") == "contains" else evaluator.default_threshold
    placeholder = "judge decides" if usual is None else f"{usual:g}"
    row.number(
        "Threshold",
        path,
        minimum=0,
        maximum=1,
        placeholder=placeholder,
        width=140,
        help="The lowest score that passes.",
    )


_WIDE: dict[str, Callable[[Form, str], None]] = {
    "expected": _expected,
    "labels": lambda row, path: row.entries("Labels, one a line", path, multiline=True, height="content"),
    "htmlValidation.allowedTags": lambda row, path: row.entries("Allowed tags", path, placeholder="any standard tag"),
    "htmlValidation.blockedTags": lambda row, path: row.entries("Blocked tags", path, placeholder="script, iframe"),
    "customValidator.code": lambda row, path: _code(row, path),
    "llmRubric.rubric": lambda row, path: row.text(
        "Rubric", path, blank="", multiline=True, height="content", placeholder="Apologises and offers a refund"
    ),
    "gEval.criteria": lambda row, path: row.entries("Criteria, one a line", path, multiline=True, height="content"),
}
_SMALL: dict[str, Callable[[Form, str], None]] = {
    "threshold": _threshold,
    "tolerance": lambda row, path: row.number("Tolerance", path, minimum=0, placeholder="0", width=140),
    "caseSensitive": lambda row, path: row.flag("Case sensitive", path, default=row.get("type") == "exact_match"),
    "rouge.variant": lambda row, path: row.choice(
        "Variant", path, {name: name for name in ROUGE_VARIANTS.values()}, default="rougeL", width=150
    ),
    "rouge.stemming": lambda row, path: row.flag("Stemming", path),
}


def _code(row: Form, path: str) -> None:
    is_new = row.get("customValidator") is None
    example = 'output => ({ score: output.length < 80, details: "why" })'
    row.text("JavaScript function", path, blank="", multiline=True, height="content", placeholder=example)
    if is_new and row.get(path):
        row.set("customValidator.language", "javascript")
