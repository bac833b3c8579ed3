"""Editing one part of a file. What was typed stays until it is saved or discarded, whatever happens to the file."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from cannonade.dashboard.editing.conflicts import ConflictPrompt
from cannonade.dashboard.editing.documents import Document, Opened
from cannonade.dashboard.editing.form import Form
from cannonade.dashboard.editing.merge import ABSENT, Merger, is_same_json
from cannonade.dashboard.widgets import errors_shown, show_diff, show_error, toast
from cannonade.errors import ConflictError
from cannonade.formats.base import new_id

_BAR_STYLE = """<style>
div:has(> [class*="st-key-save_bar_"]) {
  position: sticky; bottom: 0; z-index: 10; padding: .6rem 0; background: var(--cn-background);
}
[class*="st-key-file_changes_"] { max-height: 55vh; overflow-y: auto; }
</style>"""


@dataclass
class _Draft:
    part: Document
    revision: str | None
    is_new: bool
    """`part` was not in the file when the draft was started."""
    is_ambiguous: bool = False
    key: str = field(default_factory=new_id)
    edited: bool = False

    def touch(self) -> None:
        """The click that delivers the typing may also leave the form, which is then not drawn to find out."""
        self.edited = True


def _drafts(path: Path) -> dict[object, _Draft]:
    drafts: dict[object, _Draft] = st.session_state.setdefault("drafts", {}).setdefault(path, {})
    return drafts


def unsaved(path: Path) -> list[object]:
    """The names of the parts of this file that have edits waiting."""
    return [name for name, draft in _drafts(path).items() if draft.edited]


def note_own_save(before: Opened[Any], after: Opened[Any]) -> None:
    """So that saving one part does not look like someone else's change to the editors of the others."""
    for draft in _drafts(before.stored.path).values():
        if draft.revision == before.stored.revision:
            draft.revision = after.stored.revision


class Editor:
    """`part` is as the file has it now, or None if it is not in the file, in which case the form starts as `blank`.

    `is_ambiguous` means that after a change to the file, `name` may refer to another part. Its fields are not merged.
    """

    def __init__(
        self,
        opened: Opened[Any],
        name: object,
        part: Document | None,
        blank: Document | None = None,
        *,
        is_ambiguous: bool = False,
    ) -> None:
        self._opened, self._name, self._part = opened, name, part
        self._drafts = _drafts(opened.stored.path)
        start = (blank or {}) if part is None else part
        self._draft = self._drafts.setdefault(name, _Draft(start, opened.stored.revision, is_new=part is None))
        self._draft.is_ambiguous |= is_ambiguous
        self.form = Form(self._draft.key, self._draft.part, self._draft.touch)

    def buttons(
        self, label: str, write: Callable[[Document], Opened[Any]], more: Callable[[], None] | None = None
    ) -> None:
        """Call this after the form's fields. `more` draws further buttons."""
        draft, form = self._draft, self.form
        draft.edited = not is_same_json(form.document, draft.part) or bool(form.mistakes)
        base = ABSENT if draft.is_new else draft.part
        theirs = ABSENT if self._part is None else self._part
        is_stale = draft.revision != self._opened.stored.revision or not is_same_json(base, theirs)
        if is_stale and not draft.edited:
            self.discard()
            st.rerun()
        st.html(_BAR_STYLE)
        with st.container(key=f"save_bar_{draft.key}"), errors_shown():
            for mistake in form.mistakes:
                show_error(mistake)
            document, unresolved_fields = self._merge_file_changes(base, theirs) if is_stale else (form.document, [])
            if self._wants_saving(label, is_stale, more) and not form.mistakes:
                if unresolved_fields:
                    raise ConflictError(f"Nothing was saved. Choose a value for: {', '.join(unresolved_fields)}.")
                self._save(write, document, theirs)

    def _wants_saving(self, label: str, is_stale: bool, more: Callable[[], None] | None) -> bool:
        key = self._draft.key
        with st.container(horizontal=True, vertical_alignment="center"):
            saves = st.button(label, f"{key}/save", type="primary", icon=":material/save:", disabled=is_stale)
            applies = is_stale and st.button("Apply my edits to the changed file", f"{key}/apply")
            if self._draft.edited:
                st.button("Discard edits", f"{key}/discard", type="tertiary", on_click=self.discard)
            st.space("stretch")
            if more:
                more()
        return applies if is_stale else saves

    def _save(self, write: Callable[[Document], Opened[Any]], document: Document, theirs: Document) -> None:
        has_changes = not is_same_json(document, theirs)
        if has_changes:
            note_own_save(self._opened, write(document))
        toast("Saved." if has_changes else "Nothing has changed.")
        self.discard()
        st.rerun()

    def discard(self) -> None:
        self._drafts.pop(self._name, None)

    def _merge_file_changes(self, base: Document, theirs: Document) -> tuple[Document, list[str]]:
        """Show the conflicts. Return the merged part, and the fields for which no value has been chosen yet."""
        prompt = ConflictPrompt(self._draft.key)
        merger = Merger(prompt.ask_prefers_mine, self.form.row_origins)
        with st.container(key=f"file_changes_{self._draft.key}"):
            st.warning(
                "The file has changed since you opened it, so your edits have not been saved. "
                "Apply them on top of the change, or discard them.",
                icon=":material/sync_problem:",
            )
            document = merger.merge_values(base, self.form.document, theirs, is_atomic=self._draft.is_ambiguous)
            if ABSENT not in (base, theirs) and not is_same_json(base, theirs):
                before, now = (json.dumps(each, indent=2, ensure_ascii=False) for each in (base, theirs))
                with st.expander("What changed in the file", type="compact"):
                    show_diff(before, now, "as you opened it", "in the file now")
        return document, prompt.unresolved_fields
