"""One case: its fields, and trying its evaluations."""

from functools import partial

import streamlit as st

from cannonade.dashboard.editing import suite_files
from cannonade.dashboard.editing.bench import bench_for, in_background
from cannonade.dashboard.editing.conversation import conversation_fields
from cannonade.dashboard.editing.documents import Document, Opened, validated
from cannonade.dashboard.editing.editor import Editor, note_own_save
from cannonade.dashboard.editing.evaluations import evaluation_fields
from cannonade.dashboard.editing.form import Form
from cannonade.dashboard.editing.sampling import sampling_fields
from cannonade.dashboard.editing.suite_files import CaseKey
from cannonade.dashboard.editing.views import awaited
from cannonade.dashboard.widgets import confirm_delete, errors_shown, plain, show_error, toast
from cannonade.formats.base import new_id
from cannonade.formats.evaluation import Grade
from cannonade.formats.figures import dollars, number
from cannonade.formats.suite import Case, Suite
from cannonade.formats.text import one_line
from cannonade.planning.validation import case_problems
from cannonade.store.home import Home
from cannonade.store.prompts import prompt_library


def chosen_case(opened: Opened[Suite]) -> CaseKey | None:
    key: CaseKey | None = st.session_state.setdefault("chosen_cases", {}).get(opened.stored.path)
    return key


def choose_case(opened: Opened[Suite], key: CaseKey | None) -> None:
    st.session_state.setdefault("chosen_cases", {})[opened.stored.path] = key


def edit_case(home: Home, opened: Opened[Suite], key: CaseKey) -> None:
    """A key that the suite does not have starts a new case."""
    index = suite_files.case_index(opened.value, key)
    written = None if index is None else opened.document["testCases"][index]
    is_id_repeated = suite_files.case_index(opened.value, CaseKey(key.id, 1)) is not None
    editor = Editor(opened, key, written, suite_files.new_case() | {"id": key.id}, is_ambiguous=is_id_repeated)
    form = editor.form
    _fields(home, opened, form)
    with errors_shown():
        case = validated(Case, form.document)
        _try_out(home, case, form.key)
        if written is not None or case.question:
            _show_problems(case)

    def write(document: Document) -> Opened[Suite]:
        if index is not None:
            return suite_files.save_cases(opened, index, index + 1, [document])
        name = document.get("name") or one_line(validated(Case, document).question, 60)
        return suite_files.append_case(opened, document | {"name": name})

    editor.buttons("Save case", write, None if index is None else partial(_actions, opened, index, editor))


def _fields(home: Home, opened: Opened[Suite], form: Form) -> None:
    name, tags = st.columns([3, 2])
    with name:
        form.text("Case name", "name", blank="")
    with tags:
        form.entries("Tags", "tags", placeholder="Separated by commas")
    form.text("Case description", "description", placeholder="Optional")
    form.flag("Required", "required", help="The run misses its gate unless this case passes.")
    st.markdown("#### Input")
    conversation_fields(form, {each.value.id: each.value for each in prompt_library(home).scan().items})
    st.markdown("#### Evaluations")
    evaluation_fields(form)
    has_own = bool(form.get("runConfig")) or form.get("timeoutMs") is not None
    with st.expander("Sampling and timeout for this case", has_own, icon=":material/tune:"):
        sampling_fields(form, "runConfig", opened.document.get("defaultRunConfig"))
        form.number("Timeout, in seconds", "timeoutMs", minimum=0, unit=1000, placeholder="The run's; 0 for no limit")


def _show_problems(case: Case) -> None:
    if problems := [plain(f"{each.field}: {each.message}") for each in case_problems(case) if each.serious]:
        st.warning("\n\n".join(problems), icon=":material/warning:")


def _try_out(home: Home, case: Case, key: str) -> None:
    with st.expander("Try the evaluations on an answer", icon=":material/science:"), errors_shown():
        answer = st.text_area("Answer to try", key="answer_to_try", persist_state="session", height="content")
        if st.button("Try", key=f"{key}/try", icon=":material/play_arrow:"):
            grading = in_background(bench_for(home).grade(case, answer))
            try:
                _show_grade(awaited(grading, "Grading"))
            finally:
                grading.cancel()


def _show_grade(grade: Grade) -> None:
    if grade.error:
        show_error(grade.error)
    elif grade.passed:
        st.success(f"The case passes, with a score of {grade.score:.2f}.", icon=":material/check_circle:")
    else:
        st.error(f"The case fails, with a score of {grade.score:.2f}.", icon=":material/cancel:")
    for result in grade.results:
        mark = ":green-badge[passed]" if result.passed else ":red-badge[failed]"
        reason = " ".join(filter(None, (result.error, result.details)))
        st.markdown(f"{mark} **{plain(result.type or '?')}** {number(result.score, 2)} &ensp; {plain(reason[:2000])}")
    if usage := grade.judge_usage:
        cost = "" if usage.cost is None else f", {dollars(usage.cost)}"
        st.caption(plain(f"Judged by {usage.model}: {number(usage.total_tokens)} tokens{cost}"))


def _actions(opened: Opened[Suite], index: int, editor: Editor) -> None:
    title = opened.value.test_cases[index].title

    def delete() -> None:
        saved = suite_files.save_cases(opened, index, index + 1, [])
        note_own_save(opened, saved)
        editor.discard()
        left = len(saved.value.test_cases)
        choose_case(saved, suite_files.case_key(saved.value, min(index, left - 1)) if left else None)

    if st.button("Duplicate case", icon=":material/content_copy:", type="tertiary"):
        copy = opened.document["testCases"][index] | {"id": new_id(), "name": f"{title} (copy)"}
        note_own_save(opened, suite_files.save_cases(opened, index + 1, index + 1, [copy]))
        choose_case(opened, CaseKey(copy["id"]))
        toast("Duplicated the case as it was last saved.")
        st.rerun()
    if st.button("Delete case", icon=":material/delete:", type="tertiary"):
        confirm_delete(f'the case "{one_line(title, 80)}"', delete)
