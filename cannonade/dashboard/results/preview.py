"""An answer as a web page, with neither scripts nor network."""

import html
import re

import streamlit as st

from cannonade.formats.text import printable

_LONGEST = 200_000
_TAG = re.compile(r"<(!doctype html|/[a-z][a-z0-9]{0,20}>|(img|br|hr|input)\b)", re.IGNORECASE)
_FENCED = re.compile(r"^```html[ \t]*\n(.*?)(^```|\Z)", re.IGNORECASE | re.DOTALL | re.MULTILINE)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'"

# No policy covers the connections that a browser opens ahead of need: for a hint, a frame or a link under the pointer.
# So those names are spoilt. That is done in the text, where it holds however the browser parses it.
_OPENS_CONNECTIONS = re.compile(
    r"(?<=<)(?=(link|meta|base|i?frame|object|embed|form|set|animate)[\s/>])|(?=href\s*=)", re.IGNORECASE
)


def looks_like_html(answer: str) -> bool:
    return len(answer) <= _LONGEST and bool(_TAG.search(answer))


def show_preview(answer: str) -> None:
    fenced = _FENCED.search(answer)
    page = _OPENS_CONNECTIONS.sub("x-", printable(fenced[1] if fenced else answer))
    # Streamlit's own frame allows scripts, so the answer gets a frame inside it that allows nothing. The policy of the
    # outer one holds for the inner one too, and forbids it to navigate.
    st.iframe(
        f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        "<style>html, body, iframe { display: block; width: 100%; height: 100%; margin: 0; border: 0; "
        "background: white }</style>"
        f'<iframe sandbox title="The answer as a page" srcdoc="{html.escape(page)}"></iframe>',
        height=360,
    )
