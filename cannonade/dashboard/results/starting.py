"""From a click to the page of the run that it started."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cannonade.dashboard.widgets import errors_shown, go_to
from cannonade.errors import InputError
from cannonade.service.launch import Launch
from cannonade.store.home import Home


def start(launcher: Callable[..., Launch], *arguments: Any) -> None:
    """`launcher` takes the home and `arguments`. A double click starts one run."""
    launches, request = _launches(), ascii((launcher.__name__, arguments))
    with errors_shown():
        launch = launches.get(request)
        if launch is None or launch.run or launch.ended.is_set():
            launches.clear()
            launch = launches[request] = launcher(Home.default(), *arguments)
        with st.spinner("Checking the suite and the models…"):
            run = launch.wait_until_started()
        go_to("runs", run=run)


def raise_late_problem(run_id: str, wait_seconds: float = 0) -> None:
    """A run that fails before its first answer leaves nothing behind but the words of its process."""
    latest = next(iter(_launches().values()), None)
    if latest and latest.run and run_id.startswith(latest.run):
        latest.ended.wait(wait_seconds)
        if latest.problem:
            raise InputError(latest.problem)


def _launches() -> dict[str, Launch]:
    """The latest one, by what it was asked to do."""
    launches: dict[str, Launch] = st.session_state.setdefault("launches", {})
    return launches
