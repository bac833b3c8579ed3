"""The history, or with `?run=ID` one run. `&case=ID` chooses a case of it."""

import streamlit as st

from cannonade.dashboard import history
from cannonade.dashboard.results.run_list import show_history
from cannonade.dashboard.results.run_view import show_run
from cannonade.dashboard.results.starting import raise_late_problem
from cannonade.dashboard.widgets import errors_shown
from cannonade.errors import NotFoundError


def page() -> None:
    wanted = st.query_params.get("run")
    if not wanted:
        show_history()
        return
    st.button("All runs", icon=":material/arrow_back:", type="tertiary", on_click=st.query_params.clear, key="back")
    notice = st.container()
    try:
        run_id = history.full_id(wanted)
    except NotFoundError:
        st.title("No such run")
        st.caption("It was deleted, or it stopped before any model was asked.")
        with errors_shown():
            raise_late_problem(wanted, wait_seconds=5)
        return
    with notice, errors_shown():
        raise_late_problem(run_id)
    if not run_id.startswith(wanted):  # `latest` must not turn into another run while it is being read.
        st.query_params["run"] = run_id
    show_run(run_id)
