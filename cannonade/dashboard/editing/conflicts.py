"""Showing merge conflicts, and asking which value to keep."""

import json
from typing import Any

import streamlit as st

from cannonade.dashboard.editing.merge import ABSENT, Conflict
from cannonade.dashboard.markup import draw, tag
from cannonade.dashboard.widgets import plain, text_block
from cannonade.formats.jsontext import fingerprint

_CHOICES = {"Keep mine": True, "Keep the file's": False}


class ConflictPrompt:
    """`key` separates the choices of one editor from those of another."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.unresolved_fields: list[str] = []

    def ask_prefers_mine(self, conflict: Conflict) -> bool:
        field_name = _format_field_name(conflict)
        my_text, their_text = _format_value(conflict.mine), _format_value(conflict.theirs)
        # A choice applies only to the values that were shown when it was made.
        key = f"{self._key}/conflict/{fingerprint([field_name, my_text, their_text])}"
        with st.container(border=True):
            label = f"**Conflict in {plain(field_name)}**"
            choice = st.radio(label, list(_CHOICES), None, key=key, horizontal=True, persist_state="session")
            draw(tag("div.conflict", text_block(my_text, "Mine"), text_block(their_text, "In the file now")))
        if choice is None:
            self.unresolved_fields.append(field_name)
        return choice is None or _CHOICES[choice]


def _format_field_name(conflict: Conflict) -> str:
    """List items are numbered from 1."""
    name = " › ".join(f"#{step + 1}" if isinstance(step, int) else step for step in conflict.path) or "the whole form"
    return f"the order of {name}" if conflict.is_order else name


def _format_value(value: Any) -> str:
    if value is ABSENT:
        return "(removed)"
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
