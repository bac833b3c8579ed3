"""Small pieces that several of these pages draw."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from time import monotonic
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cannonade.dashboard.editing.documents import Opened, open_file
from cannonade.dashboard.editing.editor import unsaved
from cannonade.dashboard.widgets import plain, show_error
from cannonade.errors import InputError
from cannonade.formats.base import FileModel
from cannonade.formats.text import counted, one_line, printable
from cannonade.store.library import Skipped
from cannonade.store.summaries import Summary

_ENTRY_STYLE = """<style>
.st-key-entries button { padding: 0 .7rem; min-height: 2.3rem; border: 0; }
.st-key-entries button > div { justify-content: flex-start; }
.st-key-entries button:hover { background: var(--cn-secondaryBackground); }
.st-key-entries button[kind="secondary"] {
  color: var(--cn-primary); background: color-mix(in srgb, var(--cn-primary) 13%, transparent);
}
</style>"""


def show_skipped(skipped: Sequence[Skipped]) -> None:
    if skipped:
        reasons = "\n".join(f"- {plain(one_line(each.reason, 600))}" for each in skipped)
        st.warning(f"**{counted(len(skipped), 'file')} skipped**\n\n{reasons}", icon=":material/warning:")


def show_empty(icon: str, title: str, advice: str) -> None:
    with st.container(border=True, horizontal_alignment="center", gap="xsmall"):
        st.space("small")
        st.subheader(f":material/{icon}: {title}", text_alignment="center")
        st.caption(advice, text_alignment="center")
        st.space("small")


def one_page[T](items: Sequence[T], size: int, key: str, showing: int = 0) -> tuple[Sequence[T], Callable[[], object]]:
    """The items of the chosen page, at first the one that holds item `showing`, and what draws the page buttons."""
    pages = -(-len(items) // size)
    if pages < 2:
        return items, tuple
    key, first = f"{key}/{pages}/{showing // size}", showing // size + 1
    start = (st.session_state.get(key, first) - 1) * size
    return items[start : start + size], lambda: st.pagination(pages, default=first, max_visible_pages=5, key=key)


def entry_list() -> DeltaGenerator:
    st.html(_ENTRY_STYLE)
    return st.container(gap=None, key="entries")


def list_entry(title: str, key: str, *, chosen: bool, edited: bool, on_click: Callable[[], None]) -> None:
    label = (":orange[●] " if edited else "") + plain(one_line(title, 80))
    kind: Any = "secondary" if chosen else "tertiary"
    st.button(label, key=f"entry_{key}", type=kind, width="stretch", wrap=False, on_click=on_click)


def opened_by_id[M: FileModel](wanted: str, listed: Sequence[Summary], model: type[M]) -> Opened[M] | None:
    """`wanted` is from the address. A file that is gone or broken stays open for as long as edits to it wait."""
    last_seen: dict[type[M], tuple[str, Opened[M]]] = st.session_state.setdefault("last_opened", {})
    path: Path | None = next((each.path for each in listed if wanted in (each.id, printable(each.id))), None)
    try:
        if path:
            last_seen[model] = wanted, open_file(path, model)
            return last_seen[model][1]
    except InputError as error:
        show_error(error)
    if model in last_seen and last_seen[model][0] == wanted and unsaved(last_seen[model][1].stored.path):
        st.warning("The file is gone or cannot be read now. Your edits stay here, to be saved once it is back.")
        return last_seen[model][1]
    return None


def awaited[T](future: Future[T], doing: str) -> T:
    """Drawing the seconds lets a click interrupt the wait. The work itself goes on."""
    notice, started = st.empty(), monotonic()
    while not wait([future], timeout=0.25).done:
        notice.caption(f":material/hourglass_top: {doing}… {monotonic() - started:.0f} s")
    notice.empty()
    return future.result()
