"""What Streamlit runs at each click."""

from contextlib import suppress

import streamlit as st

from cannonade.dashboard import history, navigation, theme, widgets
from cannonade.errors import CannonadeError


def main() -> None:
    theme.apply()
    widgets.mount_input_commit_script()
    page = navigation.current_page()
    st.set_page_config(page_title=f"{page.title} · Cannonade")
    widgets.show_waiting_toasts()
    with widgets.errors_shown():
        page.run()


def warm_up() -> None:
    """While the browser opens, do what the first page would otherwise wait for."""
    with suppress(CannonadeError), history.runs() as runs:
        runs.all()
