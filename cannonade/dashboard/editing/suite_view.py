"""One suite: its cases, its details and what is wrong with it."""

import io
import zipfile
from functools import partial

import streamlit as st

from cannonade.dashboard.editing import suite_files
from cannonade.dashboard.editing.case_editor import choose_case, chosen_case, edit_case
from cannonade.dashboard.editing.documents import Opened
from cannonade.dashboard.editing.editor import Editor, unsaved
from cannonade.dashboard.editing.sampling import sampling_fields
from cannonade.dashboard.editing.suite_files import CaseKey, case_index, case_key
from cannonade.dashboard.editing.views import entry_list, list_entry, one_page, show_empty
from cannonade.dashboard.widgets import confirm_delete, errors_shown, go_to, link_to, plain, toast
from cannonade.exchange.bundle import bundle
from cannonade.formats.base import new_id
from cannonade.formats.figures import local_time
from cannonade.formats.suite import Case, Suite
from cannonade.formats.text import counted, one_line, printable
from cannonade.planning.validation import suite_problems
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.schedules import all_schedules

_CASES_A_PAGE = 15


def show_suite(home: Home, opened: Opened[Suite]) -> None:
    suite = opened.value
    link_to("suites", "All suites", ":material/arrow_back:")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(one_line(suite.title, 120)))
        with st.container(horizontal=True, width="content"), errors_shown():
            _actions(home, opened)
    facts = [counted(len(suite.test_cases), "case"), f"updated {local_time(suite.updated_at or suite.created_at)}"]
    waiting = " &ensp; :orange-badge[unsaved edits]" if unsaved(opened.stored.path) else ""
    st.caption(plain(" · ".join(filter(None, [one_line(suite.description or "", 300), *facts]))) + waiting)
    cases, details, check = st.tabs(["Cases", "Details", "Check"], key="suite_tab", on_change="rerun")
    if details.open:
        with details:
            _details(opened)
    elif check.open:
        with check:
            _problems(home, opened)
    else:
        with cases:
            _cases(home, opened)


def _actions(home: Home, opened: Opened[Suite]) -> None:
    suite = opened.value
    if st.button("Run", type="primary", icon=":material/play_arrow:", disabled=not suite.test_cases):
        go_to("new_run", suite=printable(suite.id))
    if st.button("Duplicate", icon=":material/content_copy:"):
        copy = suite_files.duplicate_suite(home, opened).value
        toast(f"Created {one_line(copy.title, 80)}.")
        go_to("suites", suite=copy.id)
    if st.button("Export", icon=":material/download:"):
        _export(home, opened)
    if st.button("Delete", key="delete_suite", icon=":material/delete:"):
        names = [each.name for each in all_schedules(home) if each.suite == suite.id]
        breaks = f" These schedules run it, and will fail: {', '.join(names)}." if names else ""

        def delete() -> None:
            files.delete(opened.stored)
            st.session_state["drafts"].pop(opened.stored.path, None)
            st.query_params.clear()

        what = f'the suite "{one_line(suite.title, 80)}" and its {counted(len(suite.test_cases), "case")}'
        confirm_delete(what, delete, f"Its runs stay.{breaks}")


@st.dialog("Export", icon=":material/download:")
def _export(home: Home, opened: Opened[Suite]) -> None:
    name = files.file_stem(opened.value.id)
    with errors_shown():
        content = files.read_bytes(opened.stored.path)
        st.download_button("The suite file alone", content, f"{name}.json", "application/json")
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as folder:
            for path, content in bundle(home, opened.stored).items():
                folder.writestr(path, content)
        st.download_button("With its linked prompts", archive, f"{name}.zip", "application/zip", type="primary")
        st.caption("Unpack the archive on any machine, and run the file in its `suites` folder.")


def _cases(home: Home, opened: Opened[Suite]) -> None:
    suite = opened.value
    if (wanted := st.query_params.get("case")) is not None:
        del st.query_params["case"]
        choose_case(opened, CaseKey(wanted) if case_index(suite, CaseKey(wanted)) is not None else None)
    key = chosen_case(opened) or (case_key(suite, 0) if suite.test_cases else None)
    choose_case(opened, key)
    listing, editing = st.columns([1, 3], gap="medium")
    with editing, errors_shown():
        if key is None:
            show_empty("checklist", "No cases yet", "A case is an input for the model, and checks of its answer.")
        else:
            edit_case(home, opened, key)
    with listing:
        _case_list(opened, key)


def _case_list(opened: Opened[Suite], chosen: CaseKey | None) -> None:
    suite, edited = opened.value, unsaved(opened.stored.path)
    st.button(
        "Add case", icon=":material/add:", width="stretch", on_click=lambda: choose_case(opened, CaseKey(new_id()))
    )
    search = st.text_input(
        "Find a case", placeholder="Find a case", icon=":material/search:", label_visibility="collapsed"
    )
    words = search.casefold().split()
    found = [index for index, case in enumerate(suite.test_cases) if not words or _holds(case, words)]
    at = chosen and case_index(suite, chosen)
    shown, page_buttons = one_page(found, _CASES_A_PAGE, "cases", found.index(at) if at in found else 0)
    keys = dict.fromkeys(key for key in [*edited, chosen] if isinstance(key, CaseKey))
    entries = [(key, "New case") for key in keys if case_index(suite, key) is None]
    entries += [(case_key(suite, index), suite.test_cases[index].title) for index in shown]
    with entry_list():
        for key, title in entries:
            choose = partial(choose_case, opened, key)
            name = f"{printable(key.id)}_{key.earlier_with_that_id}"
            list_entry(title, name, chosen=key == chosen, edited=key in edited, on_click=choose)
    page_buttons()
    if words:
        st.caption(f"{len(found):,} of {counted(len(suite.test_cases), 'case')}")


def _holds(case: Case, words: list[str]) -> bool:
    asked = [message.content for message in case.input.messages or [] if message.role != "system"]
    text = " ".join([case.id, case.name, case.input.prompt or "", *asked, *(case.tags or [])]).casefold()
    return all(word in text for word in words)


def _details(opened: Opened[Suite]) -> None:
    editor = Editor(opened, "details", suite_files.details_of(opened))
    about, sampling = st.columns(2, gap="large")
    with about:
        st.markdown("#### About")
        editor.form.text("Suite name", "name", blank="")
        editor.form.text("Suite description", "description", multiline=True)
        editor.form.text("Suite version", "version")
        st.caption(plain(f"Id: {opened.value.id}\nFile: {opened.stored.path}"))
    with sampling:
        st.markdown("#### Sampling for every case")
        sampling_fields(editor.form, "defaultRunConfig")
    editor.buttons("Save details", partial(suite_files.save_details, opened))


def _problems(home: Home, opened: Opened[Suite]) -> None:
    problems = sorted(suite_problems(home, opened.stored), key=lambda problem: not problem.serious)
    mistakes = sum(problem.serious for problem in problems)
    if mistakes:
        st.warning(f"Found {counted(mistakes, 'mistake')}.", icon=":material/warning:")
    else:
        st.success("No mistakes found.", icon=":material/check_circle:")
    if problems:
        rows = {
            "Kind": ["Mistake" if problem.serious else "Note" for problem in problems],
            "Case": [printable(problem.case or "") for problem in problems],
            "Field": [printable(problem.field) for problem in problems],
            "Problem": [printable(problem.message) for problem in problems],
        }
        st.dataframe(rows, hide_index=True)
