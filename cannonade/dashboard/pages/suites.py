"""`?suite=ID` opens a suite, with `&case=ID` at that case. `?view=import` imports a spreadsheet."""

import streamlit as st

from cannonade.dashboard.editing.suite_files import create_suite
from cannonade.dashboard.editing.suite_view import show_suite
from cannonade.dashboard.editing.views import one_page, opened_by_id, show_empty, show_skipped
from cannonade.dashboard.widgets import errors_shown, go_to, plain, show_error
from cannonade.formats.figures import local_time
from cannonade.formats.suite import Suite
from cannonade.formats.text import counted, one_line, printable
from cannonade.store.home import Home
from cannonade.store.suites import suite_library
from cannonade.store.summaries import Summary

_SUITES_A_PAGE = 12


def page() -> None:
    home = Home.default()
    if st.query_params.get("view") == "import":
        from cannonade.dashboard.editing.importing import show_import

        show_import(home)
        return
    suites, skipped = suite_library(home).survey()
    wanted = st.query_params.get("suite")
    if wanted and (opened := opened_by_id(wanted, suites, Suite)):
        show_suite(home, opened)
        return
    _heading(home)
    if wanted:
        show_error(f'There is no suite "{wanted}".')
    show_skipped(skipped)
    _cards(suites)


def _heading(home: Home) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Suites")
        if st.button("Import a spreadsheet", icon=":material/upload:"):
            go_to("suites", view="import")
        with st.popover("New suite", type="primary", icon=":material/add:"), st.form("new_suite", border=False):
            name = st.text_input("Suite name", width=360)
            description = st.text_input("Suite description", placeholder="Optional")
            if st.form_submit_button("Create suite", type="primary"):
                with errors_shown():
                    go_to("suites", suite=create_suite(home, name, description).value.id)


def _cards(suites: list[Summary]) -> None:
    if not suites:
        show_empty("checklist", "No suites yet", "Start a new suite, or import a spreadsheet with a row for each case.")
    if len(suites) > _SUITES_A_PAGE:
        search = st.text_input("Find a suite", icon=":material/search:", width=360).casefold()
        suites = [each for each in suites if search in f"{each.id} {each.name} {each.description or ''}".casefold()]
    shown, page_buttons = one_page(suites, _SUITES_A_PAGE, "suites")
    with st.grid(3, min_column_width=260):
        for suite in shown:
            address = printable(suite.id)
            facts = f"{counted(suite.size, 'case')} · updated {local_time(suite.updated_at or suite.created_at)}"
            with st.card(plain(one_line(suite.name or suite.id, 80)), caption=plain(facts)):
                st.markdown(plain(one_line(suite.description, 160)) if suite.description else ":gray[No description]")
                st.space("stretch")
                with st.container(horizontal=True):
                    if st.button("Open", key=f"open_{address}", icon=":material/edit:"):
                        go_to("suites", suite=address)
                    if st.button(
                        "Run",
                        key=f"run_{address}",
                        type="tertiary",
                        icon=":material/play_arrow:",
                        disabled=not suite.size,
                    ):
                        go_to("new_run", suite=address)
    page_buttons()
