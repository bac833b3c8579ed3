"""A suite's runs over time. `?suite=ID` chooses the suite."""

from itertools import accumulate

import polars as pl
import streamlit as st

from cannonade.analysis.trends import FLAKINESS_COLUMNS, flakiest_cases, trends
from cannonade.dashboard import history
from cannonade.dashboard.markup import tag
from cannonade.dashboard.results import charts, parts
from cannonade.dashboard.results.run_list import choose_period
from cannonade.dashboard.widgets import go_to, link_to
from cannonade.formats.figures import number
from cannonade.formats.header import RunHeader
from cannonade.formats.text import counted, one_line, printable

_SPEEDS = {"tokens_per_second": "Tokens/s", "time_to_first_token_ms": "First token, ms", "duration_ms": "Answer, ms"}
_ANSWERS_SEARCHED = 100_000  # For flaky cases. More would keep the page waiting.


def page() -> None:
    st.title("Trends")
    headers = [header for header in history.listing()[0] if header.kind == "run" and header.status != "running"]
    if not headers:
        st.info("Trends appear once a suite has been run. A schedule keeps them coming.")
        link_to("new_run", "New run", ":material/add:")
        return
    with st.grid(3):
        headers = _choose_suite(headers)
        points = trends(headers)  # Over all time, so that a change at the start of the period is marked too.
        names = parts.short_names(points["label"].unique(maintain_order=True))
        labels = st.multiselect(
            "Models", list(names), format_func=names.__getitem__, placeholder="All models", label_visibility="collapsed"
        )
        headers = choose_period(headers)
    points = points.filter(
        pl.col("run_id").is_in([header.id for header in headers]), pl.col("label").is_in(labels or list(names))
    )
    if points.is_empty():
        st.info("No graded run fits these filters.")
        return
    shown = {label: name for label, name in names.items() if label in points["label"]}
    _show_charts(points, shown)
    _show_flakiest(headers, points["model"].unique().sort().to_list())


def _choose_suite(headers: list[RunHeader]) -> list[RunHeader]:
    latest = {header.suite_id: header for header in reversed(headers)}
    titles = {header.suite_id: parts.suite_title(latest[header.suite_id]) for header in headers}
    ids, wanted = list(titles), st.query_params.get("suite", "")
    if len(set(titles.values())) < len(titles):
        titles = {suite_id: f"{title} · {printable(suite_id)}" for suite_id, title in titles.items()}
    index = ids.index(wanted) if wanted in ids else 0
    suite = st.selectbox("Suite", ids, index, titles.__getitem__, key="trends_suite", label_visibility="collapsed")
    return [header for header in headers if header.suite_id == suite]


def _show_charts(points: pl.DataFrame, names: dict[str, str]) -> None:
    prompt = pl.when("prompt_changed").then(pl.col("prompts").replace("", "no linked prompt"))
    files = pl.when("digest_changed").then(pl.lit("new model files"))
    change = (
        pl.concat_list(prompt, files)
        .implode()
        .over("run_id")
        .list.eval(pl.element().explode().drop_nulls().unique().sort())
    )
    points = points.with_columns(name=pl.col("label").replace(names), change=change.list.join(", ").replace("", None))
    series = list(names.values())
    charts.show_legend(series)
    notes = "Dashed lines mark a new prompt version or new model files, rings an incomplete run. Points open runs."
    with st.card("Pass rate", caption=notes):
        clicked = [charts.over_time(points, series, "pass_rate", ".1%")]
    with st.grid(2, min_column_width=380) if points["cost"].count() else st.container():
        if speeds := [field for field in _SPEEDS if points[field].count()]:
            card = st.card("Speed")
            with card:
                field = card.header_extras.segmented_control(
                    "Measure",
                    speeds,
                    default=speeds[0],
                    required=True,
                    format_func=_SPEEDS.__getitem__,
                    label_visibility="collapsed",
                )
                clicked.append(charts.over_time(points, series, field, ",.1~f"))
        if points["cost"].count():
            with st.card("Cost per run"):
                clicked.append(charts.over_time(points, series, "cost", "$.3~r"))
    if run_id := next(filter(None, clicked), None):
        go_to("runs", run=run_id)


def _show_flakiest(headers: list[RunHeader], models: list[str]) -> None:
    sizes = accumulate(sum(model.aggregate.total for model in header.models) for header in headers)
    recent = headers[: max(sum(size <= _ANSWERS_SEARCHED for size in sizes), 2)]
    cases = _flakiest([(header.id, header.completed_at) for header in recent], models)
    st.subheader("Flakiest cases", anchor=False)
    scope = f"the last {counted(len(recent), 'run')}"
    if cases.is_empty():
        st.caption(f"In {scope}, no case changed its outcome while its request and model stayed the same.")
        return
    st.caption(f"Outcomes that flipped in {scope}, although the case, the request and the model stayed the same.")
    names = parts.short_names(models)
    latest = {model.model: header.id for header in reversed(recent) for model in header.models}
    rows = [
        parts.linked_row(
            {"run": latest[row["model"]], "case": row["case_id"]},
            one_line(row["case_name"], 100),
            tag("td", names[row["model"]]),
            tag("td", parts.rate_bar(row["pass_rate"])),
            parts.numbers([number(row["flips"]), number(row["answers"])]),
        )
        for row in cases.iter_rows(named=True)
    ]
    if clicked := parts.clickable(parts.table(["Case", "Model", "Passes", ">Flips", ">Answers"], rows), "flakiest"):
        go_to("runs", **clicked)


@st.cache_data(max_entries=20, show_spinner=False)
def _flakiest(saves: list[tuple[str, str | None]], models: list[str]) -> pl.DataFrame:
    """`saves` holds each run's id and end, which a resume changes."""
    with history.runs() as runs:
        rows = runs.select([run_id for run_id, _ in saves], FLAKINESS_COLUMNS, pl.col("model").is_in(models))
    return flakiest_cases(rows, 10)
