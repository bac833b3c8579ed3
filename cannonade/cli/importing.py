from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cannonade.cli.output import Json, say, show, show_json
from cannonade.errors import InputError
from cannonade.exchange.importing import Columns, Import, ImportOptions, plan_import
from cannonade.formats.limits import MAX_SPREADSHEET_BYTES
from cannonade.formats.text import counted, one_line
from cannonade.store import files
from cannonade.store.home import Home

_CASES_NAMED = 5

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Switch = Annotated[bool | None, Parameter(negative_bool="no-", show_default=False)]


def import_suite(
    file: Path,
    /,
    *,
    id: str | None = None,
    name: str | None = None,
    input: str | None = None,
    expected: str | None = None,
    case_id: str | None = None,
    tag: list[str] | None = None,
    choices: list[str] | None = None,
    answer_format: str | None = None,
    evaluator: str | None = None,
    decimal_separator: str | None = None,
    system: str | None = None,
    system_file: Path | None = None,
    prompt: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: Switch = None,
    quoting: Switch = None,
    replace: Flag = False,
    dry_run: Flag = False,
    json: Json = False,
) -> None:
    """Make or update a suite from a spreadsheet. When updating, an option that is left out stays as it was.

    Args:
        file: A CSV, TSV, XLSX or JSON Lines file, with a row for each case.
        id: The suite's id. Default: from the file's name.
        name: The suite's name.
        input: The column to ask the model. Default: an obvious one, such as input or question.
        expected: The column of right answers. Default: an obvious one, such as expected or answer.
        case_id: The column of case ids, or "" for ids made from the inputs. Default: id, if there is one.
        tag: A column of tags, or "" for none. Repeat for several. Default: tag or tags, if there is one.
        choices: A column with one option, or with a list of them, or "" for none. Repeat for several.
            Default: A, B and so on, or choices.
        answer_format: How the expected column identifies an option: letter, text, zero-based or one-based.
            Default: the one that fits every row.
        evaluator: How to compare: exact_match, label, contains, number, json_equals and others.
            Default: label for multiple choice, number for solutions that end in "#### 42", else exact_match.
        decimal_separator: Of the expected numbers: "." or ",". Default: the one that the column uses.
        system: The system prompt's text, or "" for none.
        system_file: A text file that holds the system prompt.
        prompt: A saved prompt to link as the system prompt. PROMPT follows the latest version; PROMPT@2 is pinned.
        temperature: The suite's sampling temperature.
        max_tokens: The most tokens in an answer.
        sheet: The workbook's sheet. Default: the first with the right columns.
        encoding: Of a text file, such as cp1251. Default: UTF-8, UTF-16 or cp1252, as detected.
        header: Whether the file has a header row. With --no-header, the columns are named 1, 2 and so on.
        quoting: Whether double quotes enclose cells in CSV and TSV. With --no-quoting, they are text.
        replace: Drop all the cases that the suite has now, even those written by hand.
        dry_run: Say what would change, and write nothing.
    """
    if sum(option is not None for option in (system, system_file, prompt)) > 1:
        raise InputError("Give only one of --system, --system-file and --prompt.")
    if system_file is not None and not (system := files.read_text(system_file)).strip():
        raise InputError(f'{system_file} is empty. For no system prompt, pass --system "".')
    options = ImportOptions(
        suite_id=id,
        name=name,
        columns=Columns(input, expected, case_id, tag, choices),
        evaluator=evaluator,
        system=system,
        prompt=prompt,
        sheet=sheet,
        encoding=encoding,
        header=header,
        quoting=quoting,
        answer_format=answer_format,
        decimal_separator=decimal_separator,
        temperature=temperature,
        max_tokens=max_tokens,
        replace=replace,
    )
    planned = plan_import(Home.default(), str(file), files.read_bytes(file, MAX_SPREADSHEET_BYTES), options)
    path = None if dry_run else planned.save().path
    for note in planned.notes:
        say(note.message, "yellow")
    if json:
        show_json(_report(planned, path))
    else:
        _show_report(planned, path)


def _report(planned: Import, path: Path | None) -> dict[str, object]:
    columns, encoding = planned.columns, planned.table.encoding
    return {
        "id": planned.suite.id,
        "name": planned.suite.name,
        "path": str(path) if path else None,
        "created": planned.before is None,
        "cases": len(planned.suite.test_cases),
        "columns": {
            "input": columns.input,
            "expected": columns.expected,
            "caseId": columns.case_id or None,
            "tags": columns.tags,
            "choices": columns.choices,
        },
        "sheet": planned.table.sheet,
        "encoding": encoding and encoding.name,
        "sampleWords": encoding.sample_words if encoding else [],
        "evaluator": planned.evaluator,
        "answerFormat": planned.answer_format,
        "added": planned.added,
        "changed": planned.changed,
        "removed": planned.removed,
        "kept": planned.kept,
        "unchanged": planned.unchanged,
        "notes": [{"message": note.message, "rows": note.rows, "leftOut": note.left_out} for note in planned.notes],
    }


def _show_report(planned: Import, path: Path | None) -> None:
    suite, columns = planned.suite, planned.columns
    size = counted(len(suite.test_cases), "case")
    if planned.before is None:
        show(f'{"Created" if path else "Would create"} the suite "{suite.id}" with {size}.', "bold")
    elif planned.before.value is suite:
        show(f'The suite "{suite.id}" is unchanged, with {size}.', "bold")
    else:
        counts = f"{len(planned.added):,} added, {len(planned.changed):,} changed, {len(planned.removed):,} removed"
        by_hand = f", {len(planned.kept):,} written by hand and kept" if planned.kept else ""
        verb = "Updated" if path else "Would update"
        show(f'{verb} the suite "{suite.id}": {counts}, {planned.unchanged:,} unchanged{by_hand}.', "bold")
        titles = {case.id: case.title for case in planned.before.value.test_cases + suite.test_cases}
        for sign, ids, style in (
            ("+", planned.added, "green"),
            ("~", planned.changed, ""),
            ("-", planned.removed, "red"),
        ):
            for case_id in ids[:_CASES_NAMED]:
                show(f"  {sign} {one_line(case_id, 40)}  {one_line(titles[case_id], 70)}", style)
            if len(ids) > _CASES_NAMED:
                show(f"  {sign} and {len(ids) - _CASES_NAMED:,} more", style)
    answer_format = f" ({planned.answer_format})" if planned.answer_format else ""
    used = {
        "Sheet": planned.table.sheet,
        "Encoding": planned.table.encoding,
        "Input": columns.input,
        "Options": ", ".join(columns.choices or ()),
        "Expected": f"{columns.expected}{answer_format}, by {planned.evaluator}",
        "Case ids": columns.case_id,
        "Tags": ", ".join(columns.tags or ()),
        "Not used": ", ".join(planned.unused_columns),
        "Saved": path,
    }
    for label, value in used.items():
        if value:
            show(f"{label + ':':<10}{value}", "dim")
