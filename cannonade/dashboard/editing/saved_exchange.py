"""An exchange in the Playground becomes a case."""

from dataclasses import dataclass

import streamlit as st

from cannonade.dashboard.editing import suite_files
from cannonade.dashboard.editing.documents import Document, open_file
from cannonade.dashboard.editing.editor import note_own_save
from cannonade.dashboard.editing.evaluations import evaluation_fields
from cannonade.dashboard.editing.form import Form, distinct_titles
from cannonade.dashboard.widgets import errors_shown, toast
from cannonade.errors import InputError
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.suite import Message, Suite
from cannonade.formats.text import one_line
from cannonade.store.home import Home
from cannonade.store.suites import suite_library


@dataclass(frozen=True)
class Setup:
    system: str | None
    prompt_id: str | None
    """The prompt whose latest version `system` is."""
    sampling: Document


@st.dialog("Save as a case", icon=":material/playlist_add:", width="medium")
def save_as_case(home: Home, messages: list[Message], setup: Setup, answer: str) -> None:
    asked = [message.as_written() for message in messages]
    start = suite_files.new_case(asked) | {
        "name": one_line(messages[-1].content, 60),
        "evaluations": [{"type": "exact_match", "expected": answer.strip()}],
    }
    form = Form(f"exchange/{fingerprint([asked, answer])}", start)
    suites = {str(each.path): each for each in suite_library(home).survey()[0]}
    titles = distinct_titles({path: each.name or each.id for path, each in suites.items()} | {"": "A new suite"})
    chosen = suites.get(st.selectbox("Suite", list(titles), format_func=titles.__getitem__))
    new_name = "" if chosen else st.text_input("Suite name")
    form.text("Case name", "name", blank="")
    evaluation_fields(form)
    if setup.prompt_id:
        form.set("promptRef", {"promptId": setup.prompt_id, "version": "latest"})
    if setup.sampling and st.checkbox("Keep the sampling settings with the case"):
        form.set("runConfig", setup.sampling)
    if st.button("Save case", type="primary", icon=":material/save:"):
        with errors_shown():
            if form.mistakes:
                raise InputError(" ".join(form.mistakes))
            opened = open_file((chosen or suite_files.create_suite(home, new_name)).path, Suite)
            note_own_save(opened, suite_files.append_case(opened, form.document))
            toast(f"Added the case to {one_line(opened.value.title, 80)}.")
            st.rerun()
