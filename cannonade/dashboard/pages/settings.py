import streamlit as st

from cannonade.dashboard.catalogue import catalogue, provider_names
from cannonade.dashboard.editing.documents import Document, Opened, open_or_default, save_file
from cannonade.dashboard.editing.editor import Editor
from cannonade.dashboard.editing.form import Form
from cannonade.dashboard.editing.provider_settings import show_providers
from cannonade.dashboard.widgets import errors_shown, plain, show_text
from cannonade.errors import InputError
from cannonade.formats.settings import JudgeSettings, Preferences, Settings
from cannonade.formats.text import printable
from cannonade.store.home import Home
from cannonade.store.settings import find_provider, read_preferences, read_settings

_SWITCHES = {
    "parallelRuns": ("Run hosted models side by side", True),
    "unloadModelsBeforeRun": ("Unload a local server's other models before a run", True),
    "unloadModelsAfterRun": ("Unload each model that a run loaded", False),
    "autoDeleteModels": ("Delete each model that a run downloaded", False),
}


def page() -> None:
    home = Home.default()
    st.title("Settings")
    views = {"Providers": show_providers, "Grading": _grading, "Run defaults": _run_defaults, "Files": _files}
    for tab, view in zip(st.tabs(list(views), key="settings_tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, errors_shown():
                view(home)


def _editor(opened: Opened[Settings] | Opened[Preferences], *names: str) -> Editor:
    return Editor(opened, names, {name: opened.document[name] for name in names if name in opened.document})


def _grading(home: Home) -> None:
    judge, embeddings = st.columns([3, 2], gap="large")
    with judge, st.container(border=True), errors_shown():
        _judge(home)
    with embeddings, st.container(border=True), errors_shown():
        _embeddings(home)


def _judge(home: Home) -> None:
    st.markdown("#### Judge")
    st.caption("The model that grades `llm_rubric` and `g_eval`.")
    opened = open_or_default(read_settings(home))
    editor, usual = _editor(opened, "judge"), JudgeSettings()
    form = editor.form
    with st.grid(2):
        _judge_model(home, form)
    with st.grid(3, min_column_width=120):
        form.number("Temperature", "judge.temperature", minimum=0, placeholder="default")
        form.number(
            "Max tokens", "judge.maxOutputTokens", is_integer=True, minimum=1, placeholder=f"{usual.max_output_tokens}"
        )
        seconds = f"{usual.timeout_ms / 1000:g}"
        form.number("Timeout, in seconds", "judge.timeoutMs", minimum=0, unit=1000, placeholder=seconds)

    def write(edited: Document) -> Opened[Settings]:
        # The desktop app fills in missing fields at the top level only.
        judge = dict(edited.get("judge", {}))
        judge |= {name: value for name, value in usual.as_json().items() if name not in judge}
        if judge["providerInstanceId"] and not judge["modelId"]:
            raise InputError("Choose the judge's model, or no judge.")
        return save_file(opened, opened.document | {"judge": judge})

    editor.buttons("Save judge", write)


def _judge_model(home: Home, form: Form) -> None:
    names = {"": "No judge"} | provider_names(home)
    before = form.get("judge.providerInstanceId") or ""
    form.choice("Judge provider", "judge.providerInstanceId", names, default="")
    provider = form.get("judge.providerInstanceId") or ""
    if provider != before:
        form.set("judge.modelId", "")
    if not provider:
        return
    spec = find_provider(home, provider) if provider in names else None
    # Opening the page asks nothing of a service elsewhere. Choosing one does.
    listed = catalogue(spec) if spec and (provider != before or not spec.hosted) else None
    shown = printable(form.get("judge.modelId") or "")
    offered = list(dict.fromkeys(filter(None, [shown, *(printable(m.id) for m in (listed.models if listed else []))])))
    chosen = st.selectbox(
        "Judge model",
        offered,
        0 if shown else None,
        placeholder="Choose one, or type its name",
        accept_new_options=True,
        **form.kept("judge.modelId", [provider, shown]),
    )
    if (chosen or "") != shown:
        form.set("judge.modelId", (chosen or "").strip())
    if listed and listed.problem:
        st.caption(f":orange[:material/warning:] {plain(listed.problem)}")


def _embeddings(home: Home) -> None:
    st.markdown("#### Embeddings")
    st.caption("The local model behind `cosine_similarity`.")
    opened = open_or_default(read_preferences(home))
    editor, usual = _editor(opened, "embeddingModel"), Preferences().embedding_model
    editor.form.text("Embedding model", "embeddingModel", blank=usual, placeholder=usual)
    editor.buttons("Save embedding model", lambda edited: save_file(opened, opened.document | edited))


def _run_defaults(home: Home) -> None:
    opened = open_or_default(read_settings(home))
    editor = _editor(opened, "defaultTestCaseTimeout", *_SWITCHES)
    st.caption("For runs from the dashboard, the command line and schedules. A run's own options come first.")
    editor.form.number(
        "Timeout per case, in seconds",
        "defaultTestCaseTimeout",
        minimum=0,
        unit=1000,
        placeholder="0",
        width=240,
        help="For cases without a timeout of their own. 0 means no limit.",
    )
    for name, (label, default) in _SWITCHES.items():
        editor.form.flag(label, name, default=default)

    def write(edited: Document) -> Opened[Settings]:
        emptied = {"defaultTestCaseTimeout": 0} if "defaultTestCaseTimeout" in opened.document else {}
        return save_file(opened, opened.document | emptied | edited)

    editor.buttons("Save run defaults", write)


def _files(home: Home) -> None:
    st.caption("Set `CANNONADE_HOME` to keep them elsewhere. They may be edited by hand, and need no restart.")
    places = {
        "Home": home.root,
        "Settings, shared with the desktop app": home.root / "settings.json",
        "Suites": home.suites,
        "Prompts": home.prompts,
        "Runs": home.runs,
        "Results as Parquet, made again when missing": home.results,
        "Journals of unfinished runs": home.journals,
        "Schedules": home.schedules,
        "The Prefect server's data": home.server,
    }
    with st.grid(2, min_column_width=320):
        for label, path in places.items():
            show_text(str(path), label)
