"""Starting a run. `?suite=ID` chooses the suite, and `?again=RUN` everything as in that run."""

from dataclasses import replace

import streamlit as st

from cannonade.dashboard import history, run_form
from cannonade.dashboard.results.starting import start
from cannonade.dashboard.widgets import link_to
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.options import RunOptions
from cannonade.formats.schedule import RunRequest
from cannonade.service.launch import launch_run


def page() -> None:
    st.title("New run")
    st.caption("It carries on if you close this tab or stop the dashboard.")
    offered = _offered()
    key = f"new_{fingerprint(st.query_params.to_dict())}"
    with st.card("What to run", icon=":material/checklist:"):
        suite = run_form.choose_suite(key, offered.suite or None)
        if suite is None:
            link_to("suites", "There is no suite yet. Create one.", ":material/add:")
            return
        models = run_form.choose_models(key, offered.models)
    with st.card("Options", icon=":material/tune:"):
        options = run_form.choose_options(key, offered.options, suite)
    if (
        st.button("Start run", type="primary", icon=":material/play_arrow:", key="start", disabled=not models)
        and options
    ):
        start(launch_run, suite, models, options)


def _offered() -> RunRequest:
    """At first, the models that the suite was last run on."""
    suite, again = st.query_params.get("suite"), st.query_params.get("again")
    headers = history.listing()[0]
    if again:
        run_id = history.full_id(again)
        like = next(header for header in headers if header.id == run_id)
    else:
        last = next((header for header in headers if header.suite_id == suite), None)
        if last is None:
            return RunRequest(suite=suite or "", models=[])
        like = last.model_copy(update={"options": None, "suite_path": None})
    # A run file may be a stranger's, so it does not get to name files to write.
    options = replace(like.options or RunOptions(), junit=None, markdown=None)
    models = list(dict.fromkeys(model.model for model in like.models))
    return RunRequest(suite=like.suite_path or like.suite_id, models=models, options=options)
