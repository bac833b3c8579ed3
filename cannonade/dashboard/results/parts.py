"""Tables, bars and badges. They are HTML because Streamlit's own table cannot draw an interval or take a click."""

import math
from collections.abc import Iterable, Sequence
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from cannonade.analysis.intervals import Interval
from cannonade.dashboard.markup import Content, Html, tag
from cannonade.dashboard.theme import ASSETS, SERIES_COLORS
from cannonade.formats.figures import local_time, percent
from cannonade.formats.header import RunHeader
from cannonade.formats.text import one_line

_TONES = {
    "good": ("passed", "completed", "better"),
    "bad": ("failed", "worse"),
    "warning": ("errored", "flaky", "interrupted", "incomplete"),
    "busy": ("running",),
}
_MARKS = {"passed": "✓", "failed": "✕", "flaky": "≈", "errored": "!", "skipped": "–"}
_SCRIPT = (ASSETS / "clickable.js").read_text(encoding="utf-8")


def tone(word: str) -> str:
    return next((name for name, words in _TONES.items() if word in words), "neutral")


def badge(word: str) -> Html:
    return tag(f"span.badge.{tone(word)}", word)


def status(header: RunHeader) -> str:
    """The run file's `failed` means that cases errored, which would read as though the models had failed."""
    return "incomplete" if header.status in ("completed", "failed") and not header.complete else header.status


def mark(outcome: str) -> Html:
    return tag(f"span.mark.{tone(outcome)}", _MARKS.get(outcome, "·"), title=outcome, role="img", aria_label=outcome)


def suite_title(header: RunHeader) -> str:
    return one_line(header.suite_name or header.suite_id, 80)


def run_title(header: RunHeader) -> str:
    return f"{local_time(header.created_at)} · {suite_title(header)} · {one_line(header.short_id, 8)}"


def short_names(labels: Iterable[str]) -> dict[str, str]:
    """Without provider and owner, as long as that keeps them apart."""
    names = {label: one_line(label.rpartition("/")[2], 70) for label in labels}
    return names if len(set(names.values())) == len(names) else {label: one_line(label, 500) for label in names}


def color(position: int) -> str:
    return SERIES_COLORS[position % len(SERIES_COLORS)]


def swatch(position: int) -> Html:
    return tag("i", style=f"background:{color(position)}")


def model_names(header: RunHeader) -> dict[str, Html]:
    """By label, each with the colour that it has in the charts."""
    names = short_names(model.label for model in header.models)
    return {
        label: tag("span.model", swatch(position), name, title=label)
        for position, (label, name) in enumerate(names.items())
    }


def span(kind: str, start: float, end: float, paint: str | None = None) -> Html:
    """A stretch of a bar, from and to a share of its width."""
    return tag(f"i.{kind}", style=f"left:{start:.2%};width:{end - start:.2%};{f'background:{paint}' if paint else ''}")


def rate_bar(rate: float | None, interval: Interval | None = None, paint: str | None = None) -> Html:
    bar = tag("span.bar", span("fill", 0, rate or 0, paint), span("whisker", *interval) if interval else None)
    return tag("span.rate", bar, tag("b", percent(rate)))


def table(headings: Sequence[Content], rows: Iterable[Html], kind: str = "") -> Html:
    """A heading that starts with `>` is aligned right."""
    cells = [
        tag("th.number", each[1:]) if isinstance(each, str) and each.startswith(">") else tag("th", each)
        for each in headings
    ]
    return tag("div.frame", tag(f"table.table.{kind}", tag("thead", tag("tr", cells)), tag("tbody", rows)))


def numbers(cells: Iterable[str]) -> list[Html]:
    return [tag("td.number", cell) for cell in cells]


def linked_row(parameters: dict[str, str], title: Content, *cells: Content, selected: bool = False) -> Html:
    """For `clickable`. Its first cell is a real link, for the keyboard and for a new tab."""
    query = urlencode(parameters)
    link = tag("a", title, href=f"./?{query}", title=title if isinstance(title, str) else None)
    return tag("tr.selected" if selected else "tr", tag("td", link), cells, data_query=query)


def clickable(content: Html, key: str, *, follow: bool = False) -> dict[str, str]:
    """The parameters of the row that was clicked, if any. With `follow` they are already the page's own."""

    def clicked() -> dict[str, str]:
        return dict(parse_qsl(st.session_state[key].get("query") or "", keep_blank_values=True))

    def on_click() -> None:
        if follow and (parameters := clicked()):
            st.query_params.from_dict(parameters)

    mount = st.components.v2.component(
        "clickable", html='<div class="cn-clickable"></div>', js=_SCRIPT, isolate_styles=False
    )
    mount(key=key, data={"html": content.source}, on_query_change=on_click)
    return clicked()


def page_of(count: int, size: int, key: str, showing: int = 0) -> slice:
    """Draws the page buttons, if there is more than one page. At first it is the page with the item `showing`."""
    pages = math.ceil(count / size)
    page = 1
    if pages > 1:  # Left to find its own width in a row, it shows one button.
        page = st.pagination(pages, default=showing // size + 1, max_visible_pages=5, width=280, key=key)
    return slice((page - 1) * size, page * size)
