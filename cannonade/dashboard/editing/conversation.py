"""A case's system prompt and messages as fields."""

from typing import Any, Literal

import streamlit as st

from cannonade.dashboard.editing.documents import Document
from cannonade.dashboard.editing.form import Form
from cannonade.dashboard.widgets import show_text
from cannonade.errors import NotFoundError
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.prompt import Prompt

_LABELS = {"user": "User input", "assistant": "Assistant reply", "system": "System message"}


def conversation_fields(case: Form, prompts: dict[str, Prompt]) -> None:
    is_chat = case.get("input.type") in ("chat", None) and case.get("input.messages")
    before = case.get("input.messages") if is_chat else [_message("user", case.get("input.prompt") or "")]
    at = next((index for index, message in enumerate(before) if message["role"] == "system"), None)
    system = _system_message(case, None if at is None else before[at], prompts)
    messages = _turns(case, [message for index, message in enumerate(before) if index != at])
    if system:
        messages.insert(at or 0, system)
    if messages == before:
        return
    if not is_chat and len(messages) == 1:
        case.set("input.prompt", messages[0]["content"])
        return
    if not is_chat:  # Only a chat can hold a second message.
        case.set("input.type", "chat")
        case.set("input.prompt", None)
    case.set("input.messages", messages)


def _system_message(case: Form, before: Document | None, prompts: dict[str, Prompt]) -> Document | None:
    link: tuple[str, Any] = (case.get("promptRef.promptId") or "", case.get("promptRef.version") or "latest")
    with st.container(horizontal=True):
        prompt_id = case.choose(
            "Linked prompt", "promptRef", ["", *prompts], link[0], lambda each: _prompt_name(each, prompts)
        )
        prompt = prompts.get(prompt_id)
        version = _version(case, prompt, link[1] if prompt_id == link[0] else "latest") if prompt else link[1]
    if not prompt_id:
        case.set("promptRef", None)
        own = str(before["content"]) if before else ""
        text = case.edit("System prompt", "system", own, multiline=True, height="content", placeholder="None")
        return before if text is None else _with_content(before, text)
    try:
        if prompt is None:
            raise NotFoundError(f'The prompt "{prompt_id}" is missing.')
        content = prompt.version(version).content
    except NotFoundError:
        st.warning("The linked prompt or version is missing, so this case cannot run. Link another, or none.")
        return before
    show_text(content)
    if (prompt_id, version) == link:
        return before
    case.set("promptRef.promptId", prompt_id)
    case.set("promptRef.version", version)
    return _with_content(before, content)


def _prompt_name(prompt_id: str, prompts: dict[str, Prompt]) -> str:
    if not prompt_id:
        return "None: write the system prompt here"
    return prompts[prompt_id].title if prompt_id in prompts else f"{prompt_id} (missing)"


def _version(case: Form, prompt: Prompt, shown: int | str) -> int | Literal["latest"]:
    numbers = dict.fromkeys(entry.version for entry in reversed(prompt.versions))
    chosen: int | Literal["latest"] = case.choose(
        "Version",
        f"version/{fingerprint(prompt.id)}",
        ["latest", *numbers],
        shown,
        lambda each: "Latest" if each == "latest" else f"Pinned to {each}",
        width=180,
    )
    return chosen


def _turns(case: Form, before: list[Document]) -> list[Document]:
    rows = case.rows("messages", before)
    several = len(rows.documents) > 1
    for row in rows:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            row.text(_LABELS[row.get("role")], "content", blank="", multiline=True, height="content")
            if several:
                rows.remove_button(row)
    roles = ("assistant", "user") if rows.documents and rows.documents[-1]["role"] == "user" else ("user",)
    added = tuple(_message(role, "") for role in roles)
    st.button("Add a turn", icon=":material/add:", type="tertiary", on_click=rows.add, args=added)
    return rows.documents


def _with_content(message: Document | None, content: str) -> Document | None:
    return (message or _message("system", "")) | {"content": content} if content else None


def _message(role: str, content: str) -> Document:
    return {"role": role, "content": content}
