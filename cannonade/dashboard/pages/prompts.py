"""`?prompt=ID` opens a prompt, and `?view=new` starts one."""

from collections import Counter
from contextlib import suppress
from functools import partial

import streamlit as st

from cannonade.dashboard.editing.documents import Document, Opened, save_file
from cannonade.dashboard.editing.editor import Editor, unsaved
from cannonade.dashboard.editing.suite_files import suites_linking
from cannonade.dashboard.editing.views import entry_list, list_entry, one_page, opened_by_id, show_empty, show_skipped
from cannonade.dashboard.widgets import (
    confirm_delete,
    errors_shown,
    go_to,
    link_to,
    plain,
    show_diff,
    show_error,
    show_text,
    toast,
)
from cannonade.errors import InputError, NotFoundError
from cannonade.formats.base import timestamp
from cannonade.formats.figures import local_time
from cannonade.formats.prompt import Prompt
from cannonade.formats.text import counted, one_line, printable
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.prompts import prompt_library, save_prompt
from cannonade.store.summaries import Summary

_PROMPTS_A_PAGE = 15


def page() -> None:
    home = Home.default()
    prompts, skipped = prompt_library(home).survey()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Prompts")
        if st.button("New prompt", type="primary", icon=":material/add:"):
            go_to("prompts", view="new")
    show_skipped(skipped)
    is_new = st.query_params.get("view") == "new"
    wanted = st.query_params.get("prompt") or (printable(prompts[0].id) if prompts else None)
    if not wanted and not is_new:
        advice = "A prompt is a system prompt with a history. Cases link it, so one edit reaches them all."
        show_empty("edit_note", "No prompts yet", advice)
        return
    listing, editing = st.columns([1, 3], gap="medium")
    with editing, errors_shown():
        if is_new:
            _new(home)
        elif opened := opened_by_id(wanted or "", prompts, Prompt):
            _prompt(home, opened)
        else:
            show_error(f'There is no prompt "{wanted}".')
    with listing:
        _list(prompts, None if is_new else wanted)


def _list(prompts: list[Summary], wanted: str | None) -> None:
    at = next((index for index, each in enumerate(prompts) if printable(each.id) == wanted), 0)
    shown, page_buttons = one_page(prompts, _PROMPTS_A_PAGE, "prompts", at)
    with entry_list():
        for each in shown:
            address = printable(each.id)
            choose = partial(st.query_params.from_dict, {"prompt": address})
            edited = bool(unsaved(each.path))
            list_entry(each.name or each.id, address, chosen=address == wanted, edited=edited, on_click=choose)
    page_buttons()


def _new(home: Home) -> None:
    st.subheader("New prompt")
    with st.form("new_prompt", border=False, enter_to_submit=False):
        name = st.text_input("Prompt name").strip()
        description = st.text_input("Prompt description", placeholder="Optional")
        content = st.text_area("Prompt text", height=280)
        if not st.form_submit_button("Create prompt", type="primary", icon=":material/save:"):
            return
    with suppress(NotFoundError):
        prompt_library(home).find(name)
        raise InputError(f'There is already a prompt "{name}". Open it to add a version, or choose another name.')
    prompt, _ = save_prompt(home, name, content, description or None)
    toast(f"Created {one_line(name, 80)}.")
    go_to("prompts", prompt=prompt.id)


def _prompt(home: Home, opened: Opened[Prompt]) -> None:
    prompt = opened.value
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(one_line(prompt.title, 120)))
        if st.button("Delete", key="delete_prompt", icon=":material/delete:", type="tertiary"):
            _delete(home, opened)
    updated = local_time(prompt.updated_at or prompt.created_at)
    st.caption(plain(f"{counted(len(prompt.versions), 'version')} · updated {updated}"))
    tabs = st.tabs(["Edit", "History", "Used by", "Results"], key="prompt_tab", on_change="rerun")
    views = [
        partial(_edit, opened),
        partial(_history, opened),
        partial(_users, home, prompt),
        partial(_results, prompt),
    ]
    for tab, view in zip(tabs, views, strict=True):
        if tab.open:
            with tab, errors_shown():
                view()


def _edit(opened: Opened[Prompt]) -> None:
    versions = opened.value.versions
    about = {name: opened.document[name] for name in ("name", "description") if name in opened.document}
    editor = Editor(opened, "prompt", about | {"content": versions[-1].content if versions else ""})
    name, description = st.columns([2, 3])
    with name:
        editor.form.text("Prompt name", "name", blank="")
    with description:
        editor.form.text("Prompt description", "description", placeholder="Optional")
    editor.form.text("Prompt text", "content", blank="", multiline=True, height=320)

    def write(edited: Document) -> Opened[Prompt]:
        others = {key: value for key, value in opened.document.items() if key in edited or key not in about}
        fields = {key: value for key, value in edited.items() if key != "content"}
        return _save(opened, others | fields, edited["content"])

    editor.buttons("Save prompt", write)
    st.caption("Changed text is saved as a new version. Cases that follow the latest version use it in their next run.")


def _save(opened: Opened[Prompt], document: Document, content: str) -> Opened[Prompt]:
    if not content.strip():
        raise InputError("A prompt needs some text.")
    added = [each.as_written() for each in opened.value.with_content(content).versions[len(opened.value.versions) :]]
    return save_file(
        opened, document | {"updatedAt": timestamp(), "versions": (document.get("versions") or []) + added}
    )


def _history(opened: Opened[Prompt]) -> None:
    versions = opened.value.versions
    if not versions:
        st.caption("This prompt has no text yet.")
        return
    newest_first = list(range(len(versions)))[::-1]
    names = [f"Version {each.version}" for each in versions]
    titles = [printable(f"{name} · {local_time(each.created_at)}") for name, each in zip(names, versions, strict=True)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        at = st.selectbox("Version", newest_first, format_func=titles.__getitem__)
        other = st.selectbox("Compared with", newest_first, newest_first.index(max(at - 1, 0)), titles.__getitem__)
        is_current = versions[at].content == versions[-1].content
        restores = st.button("Restore", icon=":material/history:", disabled=is_current)
    if restores:
        latest = _save(opened, opened.document, versions[at].content).value.versions[-1]
        toast(f"Restored version {versions[at].version} as version {latest.version}.")
        st.rerun()
    if at != other:
        show_diff(versions[other].content, versions[at].content, names[other], names[at])
    show_text(versions[at].content, names[at])


def _users(home: Home, prompt: Prompt) -> None:
    linking = suites_linking(home, prompt.id)
    if not linking:
        show_empty("link_off", "No suite links this prompt", "Choose it under Linked prompt in a case.")
    for suite, uses in linking:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            name, address = plain(one_line(suite.name or suite.id, 80)), printable(suite.id)
            link_to("suites", name, ":material/checklist:", suite=address)
            st.caption(_uses(uses))
            link_to("new_run", "Run", ":material/play_arrow:", suite=address)


def _uses(uses: Counter[int | str]) -> str:
    return ", ".join(
        f"{counted(count, 'case')} on {'the latest' if version == 'latest' else f'version {version}'}"
        for version, count in uses.most_common()
    )


def _results(prompt: Prompt) -> None:
    from cannonade.dashboard.editing.prompt_results import show_results

    show_results(prompt.id)


def _delete(home: Home, opened: Opened[Prompt]) -> None:
    prompt = opened.value
    links = [f"{one_line(s.name or s.id, 80)}: {_uses(uses)}" for s, uses in suites_linking(home, prompt.id)]
    linked = "\n".join(["These suites link it, and will not run until their cases are unlinked:", *links])

    def delete() -> None:
        files.delete(opened.stored)
        st.query_params.clear()

    what = f'the prompt "{one_line(prompt.title, 80)}" and its {counted(len(prompt.versions), "version")}'
    confirm_delete(what, delete, linked if links else "No suite links it.")
