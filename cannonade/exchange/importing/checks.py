"""The evaluation that an expected cell becomes. The cell means itself, whatever characters it holds."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cannonade import evaluators
from cannonade.errors import InputError
from cannonade.exchange.importing.columns import folded
from cannonade.exchange.importing.entries import Entry, Note, note_on
from cannonade.exchange.importing.table import Nested, Table
from cannonade.formats.evaluation import Evaluation

type Document = dict[str, Any]

MAX_LABELS = 200

_JUDGED = ("llm_rubric", "g_eval")
LITERAL_CELL_EVALUATORS = ("json_match", "json_equals", "json_schema", "pattern")
"""These parse the whole cell, so a list in it is one value."""
_PARSED = ("number", *LITERAL_CELL_EVALUATORS)
_WITH_EXPECTED = tuple(name for name, each in evaluators.EVALUATORS.items() if "expected" in each.fields)
IMPORT_EVALUATORS = (*_WITH_EXPECTED, *_JUDGED, "pattern")
"""`pattern` is `regex` for cells that are regular expressions."""

_DECIMAL = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_REGEX_SYNTAX = re.compile(r"[\\^$.*+?()[\]{}|]")


@dataclass(frozen=True)
class Checks:
    kind: str
    labels: list[str]
    cells_are_criteria: bool
    """For a judge. Otherwise they are reference answers."""

    def build_evaluation(self, entry: Entry, kind: str | None = None) -> Document:
        kind, values = kind or self.kind, list(map(str, entry.accepted))
        if kind in _JUDGED:
            return self._build_judged_evaluation(kind, values)
        # `contains` splits at commas, with no escape.
        if kind == "regex" or (kind == "contains" and any("," in value for value in values)):
            kind, values = "regex", list(map(escape_regex, values))
        evaluation: Document = {"type": "regex" if kind == "pattern" else kind, "expected": values[0]}
        if len(values) > 1:
            evaluation["alternatives"] = values[1:]
        if kind == "label":
            evaluation["labels"] = entry.labels or self.labels
        return evaluation

    def _build_judged_evaluation(self, kind: str, values: list[str]) -> Document:
        if self.cells_are_criteria:
            criteria = values
        elif len(values) == 1:
            criteria = [f"The output agrees with this reference answer: {values[0]}"]
        else:
            criteria = ["\n- ".join(["The output agrees with at least one of these reference answers:", *values])]
        if kind == "g_eval":
            return {"type": kind, "gEval": {"criteria": criteria}}
        return {"type": kind, "llmRubric": {"rubric": "\n".join(criteria)}}

    def update_evaluations(
        self, evaluations: list[Document], entry: Entry, earlier_kind: str, *, had_alternatives: bool
    ) -> list[Document] | None:
        """Return `evaluations` with the entry's values in the imported one. None if the user has replaced that.

        `had_alternatives` means that its `alternatives` came from the file, and not from the user.
        """

        def merge_evaluation(old: Document, new: Document) -> Document:
            return {key: value for key, value in old.items() if key != "alternatives" or not had_alternatives} | new

        if (index := find_imported_evaluation(evaluations, earlier_kind)) is not None:
            old, new = evaluations[index], self.build_evaluation(entry)
            kept = old if self.kind == earlier_kind or new["type"] == old["type"] else {}
            return [*evaluations[:index], merge_evaluation(kept, new), *evaluations[index + 1 :]]
        if self.kind != earlier_kind or not evaluations:
            return [self.build_evaluation(entry), *(each for each in evaluations if each.get("type") != self.kind)]
        chosen = evaluations[0].get("type")
        if chosen in _WITH_EXPECTED and chosen not in ("regex", "label", "json_schema"):
            return [merge_evaluation(evaluations[0], self.build_evaluation(entry, chosen)), *evaluations[1:]]
        return None


def find_imported_evaluation(evaluations: list[Document], kind: str) -> int | None:
    """Return the index of the first evaluation that an import with the evaluator `kind` could have written."""
    types = {"contains": ("contains", "regex"), "pattern": ("regex",)}.get(kind, (kind,))
    return next((index for index, each in enumerate(evaluations) if each.get("type") in types), None)


def escape_regex(text: str) -> str:
    return _REGEX_SYNTAX.sub(r"\\\g<0>", text)


def is_criteria_column(name: str) -> bool:
    return folded(name) in ("rubric", "criteria")


def evaluator_named(name: str) -> str:
    kind = name.strip().lower().replace("-", "_")
    if kind not in IMPORT_EVALUATORS:
        close = difflib.get_close_matches(kind, IMPORT_EVALUATORS, n=1) if kind not in evaluators.EVALUATORS else []
        advice = f'Did you mean "{close[0]}"?' if close else f"Use one of {', '.join(IMPORT_EVALUATORS)}."
        raise InputError(f'"{name}" is not an evaluator that takes an expected value. {advice}')
    return kind


def checks_for(kind: str, table: Table, column: str, entries: list[Entry]) -> tuple[Checks, list[Note]]:
    labels = _labels(table, column, entries) if kind == "label" and not entries[0].labels else []
    checks = Checks(kind, labels, is_criteria_column(column))
    if kind in _PARSED:
        # Plain decimals are always valid numbers, and validating each would dominate a large import.
        unchecked = (each for each in entries if kind != "number" or not all(map(_DECIMAL.fullmatch, each.accepted)))
        evaluations = ((entry.row, checks.build_evaluation(entry)) for entry in unchecked)
        validate_evaluations(table, f'"{column}" does not suit {kind}', evaluations)
        return checks, []
    nested = [entry.row for entry in entries if isinstance(entry.expected, Nested)]
    advice = "the expected value is JSON, and is compared as text. --evaluator json_equals compares its values."
    return checks, [note_on(table, nested, advice)] if nested else []


def validate_evaluations(table: Table, summary: str, evaluations: Iterable[tuple[int, Document]]) -> None:
    """Raise InputError for the first misconfigured evaluation. Each is paired with its row number."""
    distinct: dict[tuple[str, ...], tuple[int, Evaluation]] = {}
    for row, document in evaluations:
        if (key := (document["expected"], *document.get("alternatives", ()))) not in distinct:
            distinct[key] = row, Evaluation.model_validate(document)
    rows, models = [row for row, _ in distinct.values()], [model for _, model in distinct.values()]
    problems = ((row, message) for row, model in distinct.values() for _, message in evaluators.problems(model))
    problem = next(problems, None) or next(
        ((rows[index], message) for index, _, message in evaluators.syntax_problems(models)), None
    )
    if problem:
        raise InputError(f"{table.file}, {table.unit} {problem[0]}: {summary}. {problem[1]}")


def _labels(table: Table, column: str, entries: list[Entry]) -> list[str]:
    """Labels that differ only in letter case are one, in its commonest spelling."""
    uses = Counter(str(value) for entry in entries for value in entry.accepted)
    spellings: dict[str, str] = {}
    for label in sorted(uses, key=lambda each: (-uses[each], each)):
        spellings.setdefault(label.lower(), label)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise InputError(
            f'{table.file}: the evaluator label takes 2 to {MAX_LABELS} different values, and "{column}" holds '
            f"{len(spellings):,}. Choose another column with --expected, or another --evaluator."
        )
    return [spellings[key] for key in sorted(spellings)]
