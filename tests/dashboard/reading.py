"""Reading what an AppTest shows."""

import html
import json
import re

import polars as pl


def markup(app):
    """The HTML that the page built itself, tables that take clicks included."""
    tables = [json.loads(each.proto.json)["html"] for each in app.get("bidi_component") if each.proto.json]
    return "".join([each.proto.body for each in app.main.get("html")] + tables)


def words(source):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())


def rows(app):
    """Each table row, as its words."""
    return [words(row) for row in re.findall(r"<tr.*?</tr>", markup(app))]


def said(elements):
    """Markdown that went through `plain`, as it reads."""
    return [re.sub(r"\\(.)", r"\1", each.value.replace(":gray[]", "")) for each in elements]


def chart_data(app):
    protos = [each.proto for each in app.get("vega_lite_chart")]
    return [pl.read_ipc_stream(proto.data.data or proto.datasets[0].data.data) for proto in protos]
