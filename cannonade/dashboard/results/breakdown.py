"""Charts that tell models apart: quality against speed and cost, pass rate by tag, and labels confused."""

import polars as pl
import streamlit as st

from cannonade.analysis.summary import confusion, model_summaries, tag_rates
from cannonade.dashboard.results import charts, parts
from cannonade.dashboard.widgets import plain
from cannonade.formats.table import Results

_TAGS_SHOWN = 12
_LARGEST_MATRIX = 30


def show_breakdown(results: Results) -> None:
    names = parts.short_names(model.label for model in results.header.models)
    models = _models(results, names)
    charts.show_legend(list(names.values()))
    with st.grid(2, min_column_width=380):
        trade_offs = {"speed": ("Seconds per answer", ".3~r"), "cost": ("Cost per 1,000 answers", "$.3~r")}
        for field, axis in trade_offs.items():
            if len(models.drop_nulls([field, "pass_rate"])):
                with st.card(
                    f"Quality against {field}", caption="Up and to the left is better. Lines are 95% intervals."
                ):
                    charts.quality_against(models, field, *axis)
        _show_tags(results, names)
        _show_confusion(results, names)


def _models(results: Results, names: dict[str, str]) -> pl.DataFrame:
    # Over the answers that report each figure: a reused answer has neither.
    usage = results.rows.group_by("label").agg(
        speed=pl.col("duration_ms").mean() / 1000, cost=pl.col("cost").mean() * 1000
    )
    rows = [
        (each.model.label, names[each.model.label], each.pass_rate, *(each.interval or (None, None)))
        for each in model_summaries(results)
    ]
    schema = {"label": pl.String, "name": pl.String} | dict.fromkeys(("pass_rate", "low", "high"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").join(usage.collect(), on="label", how="left", maintain_order="left")


def _show_tags(results: Results, names: dict[str, str]) -> None:
    rates = tag_rates(results).with_columns(name=pl.col("label").replace(names))
    if rates.is_empty():
        return
    rates = rates.sort(pl.col("pass_rate").mean().over("tag"), maintain_order=True)
    tags = rates["tag"].unique(maintain_order=True).to_list()
    caption = f"The weakest {_TAGS_SHOWN} of {len(tags):,}." if len(tags) > _TAGS_SHOWN else "The weakest first."
    with st.card("Pass rate by tag", caption=caption):
        charts.rates_by_tag(rates.filter(pl.col("tag").is_in(tags[:_TAGS_SHOWN])), list(names.values()))


def _show_confusion(results: Results, names: dict[str, str]) -> None:
    cells = confusion(results)
    for label, name in names.items():
        own = cells.filter(pl.col("label") == label)
        if own.is_empty():
            continue
        mistakes = (pl.col("count") * (pl.col("expected") != pl.col("given"))).sum().over("expected")
        labels = own.sort(mistakes, descending=True, maintain_order=True)["expected"].unique(maintain_order=True)
        note = f", for the {_LARGEST_MATRIX} most mistaken labels" * (len(labels) > _LARGEST_MATRIX)
        with st.card("Confusion matrix", caption=plain(name + note)):
            charts.confusion_matrix(own.filter(pl.col("expected").is_in(labels[:_LARGEST_MATRIX].to_list())))
