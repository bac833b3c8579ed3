"""Two runs, models or prompt versions. The address holds `before`, `after`, `before_model` and `after_model`."""

import streamlit as st

from cannonade.analysis.compare import Comparison, compare
from cannonade.analysis.pairing import narrowed
from cannonade.analysis.sides import side_by_side
from cannonade.dashboard import history
from cannonade.dashboard.results import parts
from cannonade.dashboard.results.breakdown import show_breakdown
from cannonade.dashboard.results.pair_view import pair_titles, show_pair, show_verdicts
from cannonade.dashboard.widgets import link_to, plain
from cannonade.formats.header import RunHeader
from cannonade.formats.table import Results
from cannonade.formats.text import printable


def page() -> None:
    st.title("Compare")
    headers = {header.id: header for header in history.listing()[0]}
    if not headers:
        st.info("There is nothing to compare yet. Run a suite twice, or once on two models or prompt versions.")
        link_to("new_run", "New run", ":material/add:")
        return
    after_run = _named_run("after", headers) or next(iter(headers.values()))
    before_run = _named_run("before", headers) or _predecessor(after_run, headers)
    labels = [model.label for model in after_run.models]
    first, second = labels[:2] if before_run is after_run and len(labels) > 1 else (None, None)
    left, right = st.columns(2)
    with left:
        before = _choose_side("before", headers, before_run, first)
    with right:
        after = _choose_side("after", headers, after_run, second)
    if before.header == after.header:
        st.info("Both sides are the same. Choose another run, model or prompt version for one of them.")
        return
    comparison = compare(before, after)
    if not comparison.pairs:
        st.info("These runs have no model in common. Choose one model on each side.")
        return
    show_verdicts(comparison.pairs)
    for side, alone in (("before", comparison.only_before), ("after", comparison.only_after)):
        if alone:
            st.caption(plain(f"Only {side}, so not compared: {', '.join(alone)}"))
    cases, charts = st.tabs(["Changes and cases", "Charts"], key="compare_tab", on_change="rerun")
    if charts.open:
        with charts:
            show_breakdown(history.results(after_run.id) if before_run is after_run else side_by_side(before, after))
    else:
        with cases:
            _show_one_pair(comparison)


def _named_run(side: str, headers: dict[str, RunHeader]) -> RunHeader | None:
    wanted = st.query_params.get(side)
    return None if not wanted else headers.get(wanted) or headers.get(history.full_id(wanted))


def _predecessor(run: RunHeader, headers: dict[str, RunHeader]) -> RunHeader:
    """The suite's last earlier run with a model in common. A run of several prompt versions stands against itself."""
    if len({model.variant for model in run.models}) > 1:
        return run
    models = {model.model for model in run.models}
    earlier = [
        each
        for each in headers.values()
        if each.suite_id == run.suite_id
        and each.created_at < run.created_at
        and any(model.aggregate.pass_rate is not None for model in each.models)
    ]
    alike = [each for each in earlier if models & {model.model for model in each.models}]
    return alike[0] if alike else earlier[0] if earlier and len(models) == 1 else run


def _choose_side(side: str, headers: dict[str, RunHeader], run: RunHeader, usual_model: str | None) -> Results:
    """The address is the one place that holds the choice, so that a comparison can be bookmarked."""
    model_parameter = f"{side}_model"
    labels = ["", *(model.label for model in run.models)]
    label = st.query_params.get(model_parameter, usual_model or "")
    label = label if label in labels else ""
    run_key, model_key = f"{side}_run", f"{side}_label"
    st.session_state[run_key], st.session_state[model_key] = run.id, label

    def remember() -> None:
        for each in ("before", "after"):
            st.query_params[each] = st.session_state[f"{each}_run"]
        st.query_params.pop(model_parameter, None)

    def remember_model() -> None:
        remember()
        st.query_params[model_parameter] = st.session_state[model_key]

    with st.container(gap="xsmall"):
        titles = {run_id: parts.run_title(header) for run_id, header in headers.items()}
        st.selectbox(side.capitalize(), list(titles), format_func=titles.__getitem__, key=run_key, on_change=remember)
        st.selectbox(
            f"Model or prompt version {side}",
            labels,
            format_func=lambda each: printable(each) or "All models",
            key=model_key,
            on_change=remember_model,
            label_visibility="collapsed",
        )
    results = history.results(run.id)
    return narrowed(results, label) if label else results


def _show_one_pair(comparison: Comparison) -> None:
    titles = pair_titles(comparison.pairs)
    position = 0
    if len(titles) > 1:
        verdicts = [pair.verdict for pair in comparison.pairs]
        position = st.pills(
            "Model",
            range(len(titles)),
            default=verdicts.index(comparison.verdict) if comparison.verdict else 0,
            required=True,
            format_func=lambda index: plain(titles[index]),
            label_visibility="collapsed",
        )
    show_pair(comparison.pairs[position])
