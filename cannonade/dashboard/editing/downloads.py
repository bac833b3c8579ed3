"""Downloads that go on while the user is on another page."""

from concurrent.futures import Future
from dataclasses import dataclass, field

import streamlit as st

from cannonade.dashboard.catalogue import catalogue
from cannonade.dashboard.editing.bench import in_background
from cannonade.dashboard.widgets import errors_shown, plain, toast
from cannonade.formats.figures import size
from cannonade.formats.provider import Download, ModelSpec
from cannonade.planning.models import pull_model


@dataclass
class _Pull:
    outcome: Future[Download] = field(default_factory=Future)
    done_bytes: int = 0
    total_bytes: int | None = None

    def report(self, done_bytes: int, total_bytes: int | None) -> None:
        self.done_bytes, self.total_bytes = done_bytes, total_bytes


@st.cache_resource
def _pulls() -> dict[str, _Pull]:
    """By model, for all browser tabs."""
    return {}


def start_download(model: ModelSpec) -> None:
    if model.label not in _pulls():
        pull = _pulls()[model.label] = _Pull()
        pull.outcome = in_background(pull_model(model, pull.report))


def report_ended_downloads() -> None:
    for label, pull in list(_pulls().items()):
        if pull.outcome.done():
            _pulls().pop(label, None)
            catalogue.clear()
            with errors_shown():
                if not pull.outcome.cancelled():
                    state = "downloaded" if pull.outcome.result().fresh else "ready"
                    st.success(plain(f"{label} is {state}."), icon=":material/check_circle:")


def show_downloads() -> None:
    if _pulls():
        _progress()


@st.fragment(run_every=0.5)
def _progress() -> None:
    pulls = dict(_pulls())
    if not pulls:
        st.rerun()
    for label, pull in pulls.items():
        if pull.outcome.done():
            st.rerun()
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            share = min(pull.done_bytes / pull.total_bytes, 1.0) if pull.total_bytes else 0.0
            st.progress(share, plain(f"{label}: {size(pull.done_bytes)} of {size(pull.total_bytes)}"))
            if st.button("Cancel", key=f"cancel_{label}"):
                pull.outcome.cancel()
                toast("Stopped the download.")
                st.rerun()
