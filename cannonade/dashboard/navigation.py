"""The pages, and ways from one to another."""

from importlib import import_module
from typing import NoReturn

import streamlit as st

# By section: the module in `pages/`, which is also the address, then the title and the icon.
_SECTIONS = {
    "Results": {
        "runs": ("Runs", "history"),
        "new_run": ("New run", "play_circle"),
        "compare": ("Compare", "compare_arrows"),
        "trends": ("Trends", "monitoring"),
    },
    "Library": {
        "suites": ("Suites", "checklist"),
        "prompts": ("Prompts", "edit_note"),
        "playground": ("Playground", "forum"),
    },
    "Set-up": {
        "models": ("Models", "deployed_code"),
        "schedules": ("Schedules", "schedule"),
        "settings": ("Settings", "settings"),
    },
}


def current_page() -> st.Page:
    """Also draws the menu."""
    return st.navigation({title: list(map(_page, names)) for title, names in _SECTIONS.items()}, expanded=True)


def go_to(page: str, **parameters: str | list[str]) -> NoReturn:
    """Leave for another page, as in `go_to("new_run", suite=suite.id)`. Not for use in a callback."""
    st.switch_page(_page(page), query_params=parameters)


def link_to(page: str, label: str, icon: str | None = None, **parameters: str | list[str]) -> None:
    """`label` is Markdown."""
    st.page_link(_page(page), label=label, icon=icon, query_params=parameters)


def _page(name: str) -> st.Page:
    title, icon = next(pages[name] for pages in _SECTIONS.values() if name in pages)

    def draw() -> None:
        import_module(f"cannonade.dashboard.pages.{name}").page()

    return st.Page(draw, title=title, icon=f":material/{icon}:", url_path=name, default=name == "runs")
