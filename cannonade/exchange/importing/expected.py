"""Interprets the expected column: which values each row accepts, and which evaluator that implies."""

import re
from dataclasses import dataclass, field

from cannonade.errors import InputError
from cannonade.exchange.importing.checks import LITERAL_CELL_EVALUATORS, is_criteria_column
from cannonade.exchange.importing.choices import ANSWER_FORMATS, apply_choices
from cannonade.exchange.importing.columns import Columns, folded, is_assertion_column
from cannonade.exchange.importing.entries import Entry, Note, note_on
from cannonade.exchange.importing.lists import format_scalars, parse_collection
from cannonade.exchange.importing.numbers import DECIMAL_SEPARATORS, is_number, normalize_numbers
from cannonade.exchange.importing.origin import Origin
from cannonade.exchange.importing.promptfoo import PROMPTFOO, apply_assertions, resembles_assertion
from cannonade.exchange.importing.table import Nested, Numeric, Table

_FINAL_ANSWER = re.compile(r"(?<!#)####[ \t]*+([^#\n]++)\Z")
_GROUPED_INTEGER = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+")
_OPTION_LETTER = re.compile("[A-E]")
_CHOICE_EVALUATORS = ("label", "exact_match")


@dataclass(frozen=True)
class Interpretation:
    evaluator: str
    notes: list[Note] = field(default_factory=list)
    answer_format: str | None = None


def interpret_expected(
    table: Table,
    columns: Columns,
    entries: list[Entry],
    previous: Origin,
    *,
    evaluator: str | None,
    answer_format: str | None,
    decimal_separator: str | None,
) -> Interpretation:
    """Rewrite `entries` in place. A keyword argument is None where the user has not chosen."""
    column = columns.expected or ""
    _validate_option("--answer-format", answer_format, ANSWER_FORMATS)
    _validate_option("--decimal-separator", decimal_separator, DECIMAL_SEPARATORS)
    if is_assertion_column(column):
        apply_assertions(table, entries)
        return Interpretation(PROMPTFOO)
    if columns.choices:
        if evaluator not in (None, *_CHOICE_EVALUATORS):
            raise InputError(
                f"{table.file} is multiple choice, and {evaluator} cannot grade an option's letter. "
                'Pass --evaluator label, or --choices "" to leave the options out of the input.'
            )
        _split_lists(table, entries, accept_numbers=True)
        used_format, notes = apply_choices(table, columns, entries, answer_format, previous.answer_format)
        return Interpretation(evaluator or "label", notes, used_format)
    if evaluator in LITERAL_CELL_EVALUATORS:
        return Interpretation(evaluator)
    notes = _find_unrecognized_formats(table, columns, entries)
    list_rows = _split_lists(table, entries, accept_numbers=evaluator == "number")
    if list_rows and not (is_criteria_column(column) or folded(column).endswith(("ideal", "s"))):
        advice = "a list, of which any one item is accepted. --evaluator json_equals compares the whole list."
        notes.append(note_on(table, list_rows, advice))
    if not is_criteria_column(column) and _extract_final_answers(entries):
        evaluator = evaluator or "number"
    if evaluator == "number":
        notes += normalize_numbers(table, entries, decimal_separator, previous.decimal_separator)
    return Interpretation(evaluator or "exact_match", notes)


def _validate_option(option: str, value: str | None, allowed: tuple[str, ...]) -> None:
    if value is not None and value not in allowed:
        raise InputError(f'{option} takes {" or ".join(f'"{each}"' for each in allowed)}, not "{value}".')


def _find_unrecognized_formats(table: Table, columns: Columns, entries: list[Entry]) -> list[Note]:
    """Return notes on cells that suggest a format which the column names do not."""
    notes = []
    if assertion_rows := [entry.row for entry in entries if resembles_assertion(entry.expected)]:
        advice = 'literal text that looks like a promptfoo assertion. To convert it, name the column "__expected".'
        notes.append(note_on(table, assertion_rows, advice))
    has_unused_columns = len(table.columns) - len(columns.names) > 1
    if has_unused_columns and all(_OPTION_LETTER.fullmatch(entry.expected) for entry in entries):
        advice = "If other columns hold the options, name each with --choices, or the model never sees them."
        notes.append(Note(f'"{columns.expected}" looks like the letters of options. {advice}'))
    return notes


def _split_lists(table: Table, entries: list[Entry], *, accept_numbers: bool) -> list[int]:
    """Accept each item of a list. Return the numbers of the rows that hold one."""
    list_rows = []
    for entry in entries:
        is_typed = isinstance(entry.expected, Nested)
        if not entry.expected.startswith("[") or (table.is_json and not is_typed):
            continue
        items = [item for item in format_scalars(parse_collection(entry.expected)) or () if item]
        # In a text cell, [0, 1] is more likely an interval or a program's result than two answers.
        if items and (is_typed or accept_numbers or not any(isinstance(item, Numeric) for item in items)):
            entry.accepted = list(dict.fromkeys(items))
            list_rows.append(entry.row)
    return list_rows


def _extract_final_answers(entries: list[Entry]) -> bool:
    """Reduce worked solutions that end in "#### 42" to 42. Return whether the column then holds only numbers."""
    matches = [
        (entry, index, match)
        for entry in entries
        for index, value in enumerate(entry.accepted)
        if "####" in value and (match := _FINAL_ANSWER.search(value))
    ]
    # Before text, #### is a Markdown heading unless every row ends that way.
    is_convention = len(matches) >= len(entries) and all(match.start() for _, _, match in matches)
    has_final_number = False
    for entry, index, match in matches:
        if is_number(answer := match[1]):
            has_final_number = True
            # The notation comes from GSM8K, where a comma groups thousands.
            entry.accepted[index] = answer.replace(",", "") if _GROUPED_INTEGER.fullmatch(answer) else answer
        elif is_convention:
            entry.accepted[index] = answer
    return has_final_number and all(is_number(value) for entry in entries for value in entry.accepted)
