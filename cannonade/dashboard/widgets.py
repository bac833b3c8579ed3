"""What all pages share. Above all: showing text that users and models wrote as text.

Streamlit reads nearly every string as Markdown: labels, titles, captions, toasts, tooltips, messages, tabs, radio
buttons, pills and `st.table`. Put outside text through `plain` for those. The options of a select box and the cells of
`st.dataframe` are text already, and need only `formats.text.printable`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from cannonade.dashboard.markup import Html, draw, tag
from cannonade.dashboard.navigation import go_to, link_to
from cannonade.dashboard.theme import ASSETS
from cannonade.errors import CannonadeError
from cannonade.formats.prompt import text_diff
from cannonade.formats.text import printable

__all__ = [
    "confirm_delete",
    "diff_block",
    "errors_shown",
    "go_to",
    "link_to",
    "mount_input_commit_script",
    "plain",
    "show_diff",
    "show_error",
    "show_text",
    "show_waiting_toasts",
    "text_block",
    "toast",
]

_LONGEST_SHOWN = 50_000
_COMMIT_INPUT_SCRIPT = (ASSETS / "commit_input.js").read_text(encoding="utf-8")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji and arrows are found after escapes are undone. An empty span in their midst hides them.
_FOUND_LATER = re.compile(r"(?<=\\:)(?=\\/|[\w\\+-]+\\:)|(?<=www)(?=\\\.)|(?=\\@\S+\\\.)|(?<=[-<>~])(?=\\[->=])", re.I)


def plain(text: object) -> str:
    """Markdown that reads exactly as `text` does."""
    escaped = _FOUND_LATER.sub(":gray[]", _PUNCTUATION.sub(r"\\\g<0>", printable(str(text))))
    return "  \n".join(line.strip() for line in escaped.split("\n"))


def mount_input_commit_script() -> None:
    """Make every button on the page submit what the fields show, including text that Streamlit has not sent yet."""
    st.components.v2.component("commit_input", js=_COMMIT_INPUT_SCRIPT)(key="commit_input")


def show_error(error: object) -> None:
    st.error(plain(error), icon=":material/error:")


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show a `CannonadeError` here and carry on. Every page has one around it; a dialog or fragment needs its own."""
    try:
        yield
    except CannonadeError as error:
        show_error(error)


def toast(text: str) -> None:
    """Shown at the next rerun, so call it just before `st.rerun` or `go_to`, or in a callback."""
    st.session_state.setdefault("waiting_toasts", []).append(text)


def show_waiting_toasts() -> None:
    for text in st.session_state.pop("waiting_toasts", []):
        st.toast(plain(text), icon=":material/check:")


def text_block(text: str | None, label: str | None = None, absent: str = "(empty)") -> Html:
    body = tag("div.text", _bounded(text)) if text else tag("div.text.muted", absent)
    return tag("div", tag("div.label", label) if label else None, body)


def show_text(text: str | None, label: str | None = None) -> None:
    """A prompt or an answer, with its spaces and line breaks."""
    draw(text_block(text, label))


def diff_block(diff: str) -> Html:
    """Of a unified diff."""
    kinds = {"+": "ins", "-": "del", "@": "span.muted"}
    lines = _bounded(diff).split("\n")
    names = [tag("span.muted", line) for line in lines[:2]]
    return tag("div.diff", names, (tag(kinds.get(line[:1], "span"), line) for line in lines[2:]))


def show_diff(before: str, after: str, before_name: str = "before", after_name: str = "after") -> None:
    diff = text_diff(before, after, before_name, after_name)
    draw(diff_block(diff) if diff else tag("div.muted", "The two are the same."))


def confirm_delete(what: str, delete: Callable[[], object], consequence: str = "This cannot be undone.") -> None:
    """Ask, as in `if st.button("Delete"): confirm_delete('the suite "Tone"', ...)`. Both strings are plain text.

    After `delete`, the page is drawn again. The buttons' keys are `confirm_delete` and `cancel_delete`.
    """

    @st.dialog("Delete?", icon=":material/delete:")
    def ask() -> None:
        st.markdown(plain(f"Delete {what}? {consequence}"))
        with st.container(horizontal=True, horizontal_alignment="right"):
            if st.button("Keep", key="cancel_delete"):
                st.rerun()
            confirmed = st.button("Delete", key="confirm_delete", type="primary")
        if confirmed:
            with errors_shown():
                delete()
                toast(f"Deleted {what}.")
                st.rerun()

    ask()


def _bounded(text: str) -> str:
    rest = len(text) - _LONGEST_SHOWN
    return text if rest <= 0 else f"{text[:_LONGEST_SHOWN]}\n… and {rest:,} more characters"
