"""Charts, as Vega-Lite specifications. Building them with Altair would take longer than drawing them."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import streamlit as st

from cannonade.dashboard.markup import draw, tag
from cannonade.dashboard.results.parts import color, swatch

type Spec = dict[str, Any]

_GREY = "#8a93a6"  # Reads on both backgrounds.
_LOOK = {"background": "transparent", "padding": {"top": 8, "right": 12, "bottom": 4, "left": 4}}
_MODEL_TIP = {"field": "name", "title": "Model"}
_RATE_TIP = {"field": "pass_rate", "title": "Pass rate", "format": ".1%"}
_TIME_TIP = {"field": "time", "type": "temporal", "title": "Started", "format": "%Y-%m-%d %H:%M"}
_MOST_MARKERS_NAMED = 8


def show_legend(names: Sequence[str]) -> None:
    """One for all the charts of a page."""
    draw(tag("div.key", (tag("span.model", swatch(position), name) for position, name in enumerate(names))))


def quality_against(models: pl.DataFrame, field: str, title: str, number_format: str) -> None:
    """`models` has `name`, `pass_rate`, its interval as `low` and `high`, and `field`."""
    reach = (models.select(pl.col(field).max()).item() or 1) * 1.1
    encoding = {
        "x": _amount(field, number_format, domain=[0, reach]) | {"title": title},
        "color": _by_model(models["name"].to_list()),
        "tooltip": [_MODEL_TIP, _RATE_TIP, {"field": field, "title": title, "format": number_format}],
    }
    interval = {"y": _rate("low", models) | {"title": "Pass rate"}, "y2": {"field": "high"}}
    layers = [
        _layer("rule", interval, strokeWidth=4, opacity=0.35, strokeCap="round"),
        _layer("circle", {"y": {"field": "pass_rate", "type": "quantitative"}}, size=170, opacity=1),
    ]
    _show(models.drop_nulls([field, "pass_rate"]), {"encoding": encoding, "layer": layers}, 300)


def rates_by_tag(rates: pl.DataFrame, names: Sequence[str]) -> None:
    """`rates` has `tag`, `name`, `cases` and `pass_rate`."""
    encoding = {
        "y": {"field": "tag", "type": "nominal", "sort": None, "title": None, "scale": {"paddingInner": 0.3}},
        "yOffset": {"field": "name", "sort": list(names)},
        "x": _amount("pass_rate", ".0%", domain=[0, 1]),
        "color": _by_model(names),
        "tooltip": [{"field": "tag", "title": "Tag"}, _MODEL_TIP, _RATE_TIP, {"field": "cases", "title": "Cases"}],
    }
    height = 40 + rates["tag"].n_unique() * (9 * len(names) + 14)
    _show(rates, _layer("bar", encoding, cornerRadiusEnd=3), max(height, 200))


def confusion_matrix(cells: pl.DataFrame) -> None:
    """`cells` has `expected`, `given` and `count`."""
    expected = sorted(set(cells["expected"]))
    given = expected + sorted(set(cells["given"]) - set(expected))
    shaded = cells.with_columns(
        shade=0.12 + 0.7 * pl.col("count") / pl.col("count").sum().over("expected"),
        paint=pl.when(pl.col("expected") == pl.col("given")).then(pl.lit("#22b57a")).otherwise(pl.lit("#ef5f72")),
    )
    slant = {"labelAngle": -35 if len(given) > 5 else 0}
    encoding = {
        "x": {"field": "given", "title": "Given", "scale": {"domain": given, "padding": 0.06}, "axis": slant},
        "y": {"field": "expected", "title": "Expected", "scale": {"domain": expected, "padding": 0.06}},
        "tooltip": [{"field": name, "title": name.capitalize()} for name in ("expected", "given", "count")],
    }
    paint = {
        "color": {"field": "paint", "scale": None},
        "opacity": {"field": "shade", "type": "quantitative", "scale": None},
    }
    layers = [
        _layer("rect", paint, cornerRadius=4),
        _layer("text", {"text": {"field": "count"}}, color="currentColor", fontWeight=600, fontSize=13),
    ]
    _show(shaded, {"encoding": encoding, "layer": layers}, max(280, 100 + 24 * len(expected)))


def over_time(points: pl.DataFrame, names: Sequence[str], field: str, number_format: str) -> str | None:
    """`points` has `time`, `name`, `run_id`, `graded`, `complete`, `change` and `field`. Returns a clicked run."""
    is_rate = field == "pass_rate"
    line = {"y": _rate(field, points) if is_rate else _amount(field, number_format), "color": _by_model(names)}
    change = {"field": "change", "title": "Changed"}
    changes = {"transform": [{"filter": "datum.change"}, {"aggregate": [], "groupby": ["time", "change"]}]}
    value = {"field": field, "title": "Value", "format": number_format}
    dots = {
        "tooltip": [_MODEL_TIP, _TIME_TIP, value, {"field": "graded", "title": "Answers"}],
        "fillOpacity": {"condition": {"test": "datum.complete", "value": 1}, "value": 0},
        "stroke": line["color"],
    }
    picks = {"params": [{"name": "run", "select": {"type": "point", "fields": ["run_id"]}}]}
    size = 50 if len(points) < 200 else 6
    layers = [
        changes | _layer("rule", {"tooltip": [_TIME_TIP, change]}, color=_GREY, strokeDash=[4, 4]),
        _layer("line", line, strokeWidth=1.5),
        picks | _layer("circle", line | dots, size=size, opacity=1, strokeWidth=1.5, cursor="pointer"),
    ]
    if is_rate and points.drop_nulls("change")["time"].n_unique() <= _MOST_MARKERS_NAMED:
        place = {"align": "right", "dx": -5, "dy": -9, "y": "height", "limit": 170}
        layers.append(changes | _layer("text", {"text": change}, color=_GREY, fontSize=12, **place))
    x = {"field": "time", "type": "temporal", "title": None, "scale": {"padding": 12}, "axis": {"tickCount": 6}}
    picked = st.vega_lite_chart(
        points.select("time", "name", "run_id", "graded", "complete", "change", field).drop_nulls(field),
        _LOOK | {"encoding": {"x": x}, "layer": layers},
        height=300 if is_rate else 220,
        width="stretch",
        on_select="rerun",
        key=f"trend_{field}",
    )
    return next((str(point["run_id"]) for point in picked["selection"].get("run", [])), None)


def _amount(field: str, number_format: str, **scale: object) -> Spec:
    axis = {"format": number_format, "tickCount": 5}
    return {"field": field, "type": "quantitative", "title": None, "axis": axis, "scale": scale}


def _rate(field: str, data: pl.DataFrame) -> Spec:
    """Up to 100%, from the fifth below the lowest value."""
    lowest = data.select(pl.col(field).min()).item() or 0
    return _amount(field, ".0%", domain=[min(int(lowest * 5), 4) / 5, 1])


def _by_model(names: Sequence[str]) -> Spec:
    scale = {"domain": list(names), "range": list(map(color, range(len(names))))}
    return {"field": "name", "type": "nominal", "scale": scale, "legend": None}


def _layer(mark: str, encoding: Spec, **look: object) -> Spec:
    return {"mark": {"type": mark} | look, "encoding": encoding}


def _show(data: pl.DataFrame, spec: Spec, height: int) -> None:
    st.vega_lite_chart(data, _LOOK | spec, width="stretch", height=height)
