"""A spreadsheet becomes a suite, after a look at what it will be."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from cannonade.dashboard.editing.form import distinct_titles
from cannonade.dashboard.number_text import parse_number
from cannonade.dashboard.widgets import errors_shown, go_to, link_to, plain, toast
from cannonade.exchange.importing import (
    ANSWER_FORMATS,
    DECIMAL_SEPARATORS,
    DELIMITED_SUFFIXES,
    IMPORT_EVALUATORS,
    RECORD_SUFFIXES,
    SUFFIXES,
    WORKBOOK_SUFFIXES,
    Columns,
    Import,
    ImportOptions,
    Table,
    plan_import,
    read_table,
)
from cannonade.formats.text import counted, one_line, printable
from cannonade.store.home import Home
from cannonade.store.prompts import prompt_library

_ROWS_SHOWN = 200


def show_import(home: Home) -> None:
    link_to("suites", "All suites", ":material/arrow_back:")
    st.title("Import a spreadsheet")
    st.caption("Each row becomes a case. Importing the file again updates its suite, and keeps cases added by hand.")
    upload = st.file_uploader("Spreadsheet", list(SUFFIXES), label_visibility="collapsed")
    if upload is None:
        return
    name, content = upload.name, upload.getvalue()
    choices, preview = st.columns([2, 3], gap="large")
    with choices:
        table, read_options = _show_read_options(name, content, upload.file_id)
        options = _options(home, table, read_options)
    with preview:
        _preview(home, name, content, options, table, upload.file_id)


def _show_read_options(name: str, content: bytes, file_id: str) -> tuple[Table, ImportOptions]:
    """Show the fields that say how to parse the file. They come first, so that a parse error leaves them on screen."""
    encoding = header = quoting = None
    with st.grid(2, min_column_width=150):
        if not name.lower().endswith(WORKBOOK_SUFFIXES):
            encoding = _typed("Encoding", "Detected")
        if not name.lower().endswith(RECORD_SUFFIXES):
            header = _select_boolean("First row", "A header", "A case (--no-header)", "A header, or as before")
        if name.lower().endswith(DELIMITED_SUFFIXES):
            quoting = _select_boolean(
                "Double quotes", "Enclose cells (--quoting)", "Are text (--no-quoting)", "Detected, or as before"
            )
    read_sheet = partial(read_table, name, content, encoding=encoding, has_header=header is not False, quoting=quoting)
    table = _remembered("table", (file_id, encoding, header, quoting), read_sheet)
    sheet = _optional("Sheet", table.sheets, "The first with the right columns") if len(table.sheets) > 1 else None
    if sheet:
        table = _remembered("sheet", (file_id, sheet, header), partial(read_sheet, sheet=sheet))
    return table, ImportOptions(sheet=sheet, encoding=encoding, header=header, quoting=quoting)


def _preview(home: Home, name: str, content: bytes, options: ImportOptions, table: Table, file_id: str) -> None:
    st.markdown("#### Preview")
    outcome = st.container()
    with st.expander("The file as it was read"):
        titles = distinct_titles(dict(enumerate(table.columns)))
        rows = [cells + [""] * len(titles) for _, cells in table.rows[:_ROWS_SHOWN]]
        st.dataframe({title: [one_line(row[at], 200) for row in rows] for at, title in titles.items()})
    with outcome, errors_shown():
        planned = _remembered("plan", (file_id, options), lambda: plan_import(home, name, content, options))
        _show_plan(planned)
        if st.button("Import", type="primary", icon=":material/upload:"):
            del st.session_state["import/plan"]  # If the suite has changed meanwhile, the next preview says how.
            suite = planned.save().value
            toast(f"Imported {counted(len(suite.test_cases), 'case')}.")
            go_to("suites", suite=printable(suite.id))


def _options(home: Home, table: Table, read_options: ImportOptions) -> ImportOptions:
    names = list(dict.fromkeys(name for name in table.columns if name))
    prompts = {each.id: each.name or each.id for each in prompt_library(home).survey()[0]}
    with st.grid(2, min_column_width=150):
        asked = _optional("Input column", names, "The obvious one")
        expected = _optional("Expected column", names, "The obvious one")
        case_id = _optional("Case id column", names, "id, if there is one")
        tags = st.multiselect("Tag columns", names, format_func=printable, placeholder="tags, if there is one")
        choices = st.multiselect("Option columns", names, format_func=printable, placeholder="A, B, … or choices")
        answer_format = _optional("Answer format", list(ANSWER_FORMATS), "The one that fits")
        evaluator = _optional("Evaluator", list(IMPORT_EVALUATORS), "By the file, or as before")
        decimal_separator = st.selectbox(
            "Decimal separator", DECIMAL_SEPARATORS, None, "1{}5".format, placeholder="Detected, or as before"
        )
        titles = distinct_titles(prompts)
        prompt = st.selectbox(
            "Linked prompt", list(prompts), None, titles.__getitem__, placeholder="None, or as before"
        )
        name, suite_id = _typed("Suite name", "From the file's name"), _typed("Suite id", "From the file's name")
        temperature = st.text_input("Temperature", placeholder="default")
        max_tokens = st.text_input("Max tokens", placeholder="default")
    system = None if prompt else st.text_area("System prompt", placeholder="None, or as before", height="content")
    ignore_choices = st.checkbox("Not multiple choice: leave option columns out of the input")
    should_replace = st.checkbox("Replace every case that the suite has now, even those written by hand")
    token_limit = parse_number("Max tokens", max_tokens, is_integer=True, minimum=1)
    return replace(
        read_options,
        suite_id=suite_id,
        name=name,
        columns=Columns(asked, expected, case_id, tags or None, [] if ignore_choices else choices or None),
        answer_format=answer_format,
        decimal_separator=decimal_separator,
        evaluator=evaluator,
        system=system or None,
        prompt=prompt and f"{prompt}@latest",
        temperature=parse_number("Temperature", temperature, minimum=0),
        max_tokens=None if token_limit is None else int(token_limit),
        replace=should_replace,
    )


def _show_plan(planned: Import) -> None:
    suite, columns = planned.suite, planned.columns
    verb = "Updates" if planned.before else "Creates"
    st.markdown(plain(f'{verb} the suite "{suite.title}", with {counted(len(suite.test_cases), "case")}.'))
    st.caption(plain(f'Asks "{columns.input}", and compares with "{columns.expected}" by {planned.evaluator}.'))
    if columns.choices:
        st.caption(plain(f"Options: {', '.join(columns.choices)}. Answer format: {planned.answer_format}."))
    if planned.table.encoding:
        st.caption(plain(f"Encoding: {planned.table.encoding}."))
    if planned.before:
        counts = {"Added": planned.added, "Changed": planned.changed, "Removed": planned.removed, "Kept": planned.kept}
        with st.grid(5, min_column_width=80):
            for label, count in [*((label, len(ids)) for label, ids in counts.items()), ("Same", planned.unchanged)]:
                st.metric(label, f"{count:,}", border=True)
    for note in planned.notes:
        st.warning(plain(note.message), icon=":material/warning:")
    cases = suite.test_cases[:_ROWS_SHOWN]
    rows = {
        "Input": [one_line(case.question, 200) for case in cases],
        "Expected": [one_line(" · ".join(each.expectation for each in case.evaluations), 200) for case in cases],
        "Tags": [one_line(", ".join(case.tags or []), 80) for case in cases],
    }
    st.dataframe({heading: cells for heading, cells in rows.items() if any(cells)}, hide_index=True)


def _optional(label: str, choices: list[str], placeholder: str) -> str | None:
    return st.selectbox(label, choices, None, printable, placeholder=placeholder)


def _select_boolean(label: str, true_text: str, false_text: str, placeholder: str) -> bool | None:
    selected = _optional(label, [true_text, false_text], placeholder)
    return None if selected is None else selected == true_text


def _typed(label: str, placeholder: str) -> str | None:
    return st.text_input(label, placeholder=placeholder).strip() or None


def _remembered[T](name: str, inputs: object, compute: Callable[[], T]) -> T:
    """Between clicks, so that what is imported is what was previewed."""
    known: tuple[object, T] | None = st.session_state.get(f"import/{name}")
    if known is None or known[0] != inputs:
        known = st.session_state[f"import/{name}"] = inputs, compute()
    return known[1]
