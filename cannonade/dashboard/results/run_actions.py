"""What can be done with a run."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cannonade.dashboard import history
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.starting import start
from cannonade.dashboard.widgets import confirm_delete, errors_shown, link_to
from cannonade.exchange.markdown import markdown_report
from cannonade.exchange.tables import table_bytes
from cannonade.formats.header import RunHeader
from cannonade.formats.table import Results
from cannonade.service.launch import launch_rescore, launch_resume
from cannonade.service.server import running_server, users_server, using_server
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.runs import Runs


def show_actions(results: Results, buttons: DeltaGenerator, *, is_running: bool) -> None:
    """The buttons go into `buttons`, and what comes of them is shown here."""
    header = results.header
    can_resume = not is_running and not header.complete and header.options is not None
    with buttons:
        cancel = is_running and st.button("Cancel", icon=":material/stop_circle:", key="cancel")
        resume = can_resume and st.button("Resume", icon=":material/resume:", type="primary", key="resume")
        if not is_running:
            link_to("new_run", "Run again", ":material/replay:", again=header.id)
            link_to("compare", "Compare", ":material/compare_arrows:", after=header.id)
        with st.popover("Export", icon=":material/download:"), st.container(gap=None):
            _show_exports(results)
        with st.popover("More", key=f"more {header.id}"), st.container(gap=None):
            explanation = "Grade the stored answers with the suite's current evaluators, as a new run."
            rescore = _item("Rescore", "grading", is_running, explanation)
            _show_prefect_link(header)
            delete = _item("Delete", "delete", is_running)
    with st.container(), errors_shown():
        if cancel:
            with st.spinner("Saving what was answered…"):
                Runs(Home.default()).cancel(header.id)  # Not the shared one, which would be held for the whole wait.
            st.rerun()
        if resume:
            start(launch_resume, header.id)
        if rescore:
            start(launch_rescore, header.id)
    if delete:
        confirm_delete(f"the run {parts.run_title(header)}", lambda: _delete(header.id))


def _item(label: str, icon: str, disabled: bool = False, explanation: str | None = None) -> bool:
    return st.button(label, label.lower(), explanation, type="tertiary", icon=f":material/{icon}:", disabled=disabled)


def _delete(run_id: str) -> None:
    with history.runs() as runs:
        runs.delete(run_id)
    st.query_params.clear()


def _export_files(results: Results) -> dict[str, tuple[str, Callable[[], bytes]]]:
    """By title: the suffix, and what makes the content."""

    def junit() -> bytes:
        from cannonade.exchange.junit import junit_report

        return junit_report(results, None)

    return {
        "CSV, for a spreadsheet": ("csv", lambda: table_bytes(results, "csv")),
        "JSON lines": ("jsonl", lambda: table_bytes(results, "jsonl")),
        "Parquet": ("parquet", lambda: table_bytes(results, "parquet")),
        "Markdown report": ("md", lambda: markdown_report(results, None).encode()),
        "JUnit report": ("xml", junit),
    }


def _show_exports(results: Results) -> None:
    stem = f"run-{files.file_stem(results.header.short_id)}"
    for title, (suffix, content) in _export_files(results).items():
        st.download_button(title, content, f"{stem}.{suffix}", on_click="ignore", type="tertiary")


def _show_prefect_link(header: RunHeader) -> None:
    address, home = header.flow_run_url or "", Home.default()
    if not address.startswith(("http://", "https://")):
        return
    with errors_shown():
        if address.startswith("http://127.0.0.1:") and not users_server(home):
            server = running_server(home)
            if server is None and _item("Start Prefect to see its flow run", "account_tree"):
                with st.spinner("Starting…"), using_server(home) as server:
                    server.wait_until_ready()
                st.rerun()
            if server is None:
                return
            query = urlencode({"next": urlsplit(address).path})
            address = urlsplit(server.sign_in_url)._replace(query=query).geturl()
        st.link_button("Open in Prefect", address, type="tertiary", icon=":material/account_tree:")
