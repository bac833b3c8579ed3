"""A run in progress, whoever started it."""

import streamlit as st

from cannonade.analysis.progress import Progress, progress
from cannonade.dashboard import history
from cannonade.dashboard.markup import Html, draw, tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.case_grid import show_cases
from cannonade.dashboard.widgets import errors_shown
from cannonade.formats.figures import number, size

_OUTCOMES = ("passed", "failed", "errored")


@st.fragment(run_every=1)
def show_live(run_id: str) -> None:
    with errors_shown():
        with history.runs() as runs:
            journal = runs.journal(run_id)
            models = progress(journal.plan, journal.ledger) if journal and journal.is_running else None
        if models is None:
            st.rerun()
        results = history.results(run_id)
        names = parts.model_names(results.header)
        rows = [_row(each, names.get(each.label, f"Judge: {each.label}")) for each in models]
        draw(parts.table(["Model", "Progress", "Now", ">Passed", ">Failed", ">Errored"], rows, "summary"))
        show_cases(results)


def _row(model: Progress, name: Html | str) -> Html:
    state, counts = model.state, model.outcomes
    graded = sum(counts[outcome] for outcome in _OUTCOMES)
    stretches, start = [], 0.0
    if state.stage == "downloading":
        share = (state.downloaded_bytes or 0) / state.total_bytes if state.total_bytes else 0
        stretches.append(parts.span("fill", 0, share))
    elif model.planned:
        for outcome in (*_OUTCOMES, "missing"):
            end = start + counts[outcome] / model.planned
            stretches.append(parts.span(f"stretch.{parts.tone(outcome)}", start, end))
            start = end
    done = tag("b", f"{graded:,} of {model.planned:,}") if model.planned else None
    return tag(
        "tr",
        tag("td", name),
        tag("td.wide", tag("span.rate", tag("span.bar.stacked", stretches), done)),
        tag("td.activity", _activity(model, graded)),
        parts.numbers(number(counts[outcome] if model.planned else None) for outcome in _OUTCOMES),
    )


def _activity(model: Progress, graded: int) -> str:
    state = model.state
    if state.error:
        return state.error
    if state.stage == "downloading":
        return f"Downloading, {size(state.downloaded_bytes or 0)} of {size(state.total_bytes)}"
    if model.planned and model.outcomes.total() == model.planned:
        return "Done" if graded == model.planned else "Grading"
    asking = "Answering" if model.planned else "Grading"
    return {"loading": "Loading", "running": asking, "done": "Done"}.get(state.stage, "Waiting")
