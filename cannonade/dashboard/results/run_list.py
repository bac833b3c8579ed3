"""The history of runs."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from cannonade.dashboard import history
from cannonade.dashboard.markup import Html, tag
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.welcome import show_welcome
from cannonade.dashboard.widgets import errors_shown, link_to, plain
from cannonade.formats.base import timestamp
from cannonade.formats.figures import dollars, local_time, number
from cannonade.formats.header import RunHeader
from cannonade.formats.text import counted, one_line, printable
from cannonade.formats.usage import total
from cannonade.store.library import Skipped

_RUNS_A_PAGE = 15
_MODELS_A_ROW = 4
_PERIODS = {"Last 24 hours": 1, "Last 7 days": 7, "Last 30 days": 30, "Last 90 days": 90}


def show_history() -> None:
    headers, skipped = history.listing()
    if headers:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.title("Runs")
            link_to("new_run", "New run", ":material/add:")
        _show_list()
    else:
        show_welcome()
        _await_first_run()
    _show_skipped(skipped)


def choose_period(headers: list[RunHeader]) -> list[RunHeader]:
    period = st.selectbox("Period", list(_PERIODS), None, placeholder="Any time", label_visibility="collapsed")
    since = timestamp(datetime.now(UTC) - timedelta(_PERIODS[period])) if period else ""
    return [header for header in headers if header.created_at >= since]


@st.fragment(run_every=3)
def _await_first_run() -> None:
    if history.listing()[0]:
        st.rerun()


@st.fragment(run_every=3)
def _show_list() -> None:
    with errors_shown():
        headers = _filtered(history.listing()[0])
        place = st.container()
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.caption(counted(len(headers), "run") if headers else "No run fits these filters.", width="content")
            shown = headers[parts.page_of(len(headers), _RUNS_A_PAGE, "runs_page")]
        with place:
            headings = ["Suite", "Started", "Status", "Pass rate by model", ">Answers", ">Cost"]
            if shown and (clicked := parts.clickable(parts.table(headings, map(_row, shown)), "runs")):
                st.query_params.from_dict(clicked)
                st.rerun()


def _filtered(headers: list[RunHeader]) -> list[RunHeader]:
    def choose(label: str, options: set[str]) -> str | None:
        return st.selectbox(
            label,
            sorted(options, key=str.casefold),
            None,
            printable,
            key=f"runs_{label}",
            placeholder=f"Any {label.lower()}",
            label_visibility="collapsed",
            persist_state="session",
        )

    with st.grid(4, min_column_width=150):
        suite = choose("Suite", {header.suite_name or header.suite_id for header in headers})
        model = choose("Model", {each.model for header in headers for each in header.models})
        status = choose("Status", set(map(parts.status, headers)))
        recent = choose_period(headers)
    return [
        header
        for header in recent
        if suite in (None, header.suite_name or header.suite_id)
        and model in (None, *(each.model for each in header.models))
        and status in (None, parts.status(header))
    ]


def _row(header: RunHeader) -> Html:
    names = parts.short_names(model.label for model in header.models)
    rates = [
        tag("div.pair", tag("span", names[each.label], title=each.label), parts.rate_bar(each.aggregate.pass_rate))
        for each in header.models[:_MODELS_A_ROW]
    ]
    if more := len(header.models) - len(rates):
        rates.append(tag("div.muted", f"and {more} more"))
    totals = [model.aggregate for model in header.models]
    done, missing = sum(each.total for each in totals), sum(each.missing for each in totals)
    origin = [header.short_id, None if header.kind == "run" else header.kind, header.schedule]
    origin += [prompt.label for prompt in header.prompts or []]
    return parts.linked_row(
        {"run": header.id},
        [tag("b", parts.suite_title(header)), tag("small", one_line(" · ".join(filter(None, origin)), 70))],
        tag("td.time", local_time(header.created_at)),
        tag("td", parts.badge(parts.status(header))),
        tag("td", rates),
        parts.numbers(
            [
                f"{done:,} of {done + missing:,}" if missing else number(done),
                dollars(total(cost for each in totals for cost in (each.total_cost, each.total_judge_cost))),
            ]
        ),
    )


def _show_skipped(skipped: list[Skipped]) -> None:
    if skipped:
        with st.expander(f"{counted(len(skipped), 'file')} could not be read", icon=":material/warning:"):
            st.markdown("\n\n".join(plain(each.reason) for each in skipped))
