"""How each version of a prompt has done."""

import altair as alt
import polars as pl
import streamlit as st

from cannonade.analysis.trends import PROMPT_COLUMNS, prompt_results
from cannonade.dashboard import history
from cannonade.dashboard.editing.form import distinct_titles
from cannonade.dashboard.editing.views import show_empty
from cannonade.formats.figures import dollars, number
from cannonade.formats.text import printable, well_formed


def show_results(prompt_id: str) -> None:
    prompt_id = well_formed(prompt_id)
    with history.runs() as runs:
        headers = [each for each in runs.all() if each.kind == "run"]
        rows = runs.select([each.id for each in headers], PROMPT_COLUMNS, pl.col("prompt_id") == prompt_id)
    results = prompt_results(rows)
    if results.is_empty():
        show_empty("monitoring", "No results yet", "Run a suite that links this prompt, and its versions show up here.")
        return
    suites = distinct_titles(
        {each.suite_id: each.suite_name for each in headers if each.suite_id in results["suite_id"]}
    )
    suite_id = st.selectbox("Suite", list(suites), format_func=suites.__getitem__, width=420)
    results = results.filter(pl.col("suite_id") == suite_id).sort("prompt_version", "model", descending=[True, False])
    table = pl.DataFrame(
        {
            "Version": results["prompt_version"],
            "Model": [printable(model) for model in results["model"]],
            "Pass rate": results["pass_rate"],
            "Score": [number(score, 2) for score in results["score"]],
            "Runs": results["runs"],
            "Cases": results["cases"],
            "Tokens/s": [number(speed, 1) for speed in results["tokens_per_second"]],
            "Cost an answer": [dollars(cost) for cost in results["cost"]],
        }
    )
    chart = (
        alt.Chart(table.select("Version", "Model", "Pass rate"), height=340)
        .mark_line(point=alt.OverlayMarkDef(size=80))
        .encode(
            alt.X("Version:O", axis=alt.Axis(labelAngle=0)),
            alt.Y("Pass rate:Q", axis=alt.Axis(format="%"), scale=alt.Scale(domain=[0, 1])),
            alt.Color("Model:N", legend=alt.Legend(orient="bottom", title=None, labelLimit=400)),
            tooltip=["Version", "Model", alt.Tooltip("Pass rate:Q", format=".1%")],
        )
    )
    st.altair_chart(chart)
    share = st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1)
    st.dataframe(table, hide_index=True, column_config={"Pass rate": share})
    st.caption("Versions may have met different cases. The Compare page judges two of them on the same ones.")
