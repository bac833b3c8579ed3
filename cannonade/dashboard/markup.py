"""HTML in which every string is text, unless it was built here."""

import html
from collections.abc import Iterable
from dataclasses import dataclass

import streamlit as st

from cannonade.formats.text import printable


@dataclass(frozen=True, slots=True)
class Html:
    source: str


type Content = "Html | str | Iterable[Content] | None"


def tag(spec: str, *content: Content, **attributes: str | None) -> Html:
    """`spec` is a name and classes, as in `td.number`. Each class gets the prefix `cn-`."""
    name, *classes = spec.split(".")
    named = {"class": " ".join(f"cn-{each}" for each in classes if each) or None} | attributes
    written = "".join(f' {key.replace("_", "-")}="{_source(value)}"' for key, value in named.items() if value)
    return Html(f"<{name}{written}>{_source(content)}</{name}>")


def draw(*content: Content) -> None:
    st.html(tag("div", content).source)


def _source(content: Content) -> str:
    if isinstance(content, Html):
        return content.source
    if isinstance(content, str):
        # As references, since Streamlit dedents the HTML that it is given.
        return html.escape(printable(content)).replace("\n", "&#10;")
    return "".join(map(_source, content or ()))
