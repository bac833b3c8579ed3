"""Widgets that choose what to run. `key` keeps one form's state apart from another's. Not for use in `st.form`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from cannonade.dashboard.catalogue import catalogue
from cannonade.dashboard.number_text import parse_number, simplify_number
from cannonade.dashboard.widgets import plain, show_error
from cannonade.errors import InputError
from cannonade.formats.options import DEFAULT_MAX_DROP, RunOptions
from cannonade.formats.provider import PROVIDER_TYPES
from cannonade.formats.suite import Suite
from cannonade.formats.text import counted, printable
from cannonade.planning.options import MAX_CONCURRENCY
from cannonade.store import files
from cannonade.store.home import Home
from cannonade.store.prompts import prompt_library
from cannonade.store.settings import configured_providers, find_provider
from cannonade.store.suites import suite_library

_SWITCHES = {
    "parallel": "Hosted models side by side",
    "unload_others": "Unload other models first",
    "unload_after": "Unload afterwards",
    "delete_downloads": "Delete downloads afterwards",
}


def choose_suite(key: str, default: str | None = None) -> str | None:
    """A suite's id. A `default` that is not in the library, such as a path, stays on offer."""
    titles = {
        each.id: f"{each.name or each.id} · {counted(each.size, 'case')}"
        for each in suite_library(Home.default()).overview()
    }
    if default:  # In an address, an id is as `printable` spells it.
        default = next((id for id in titles if printable(id) == printable(default)), default)
        titles.setdefault(default, default)
    names = list(titles.values())
    shown = {id: printable(title if names.count(title) == 1 else f"{title} · {id}") for id, title in titles.items()}
    index = list(shown).index(default) if default else 0
    return st.selectbox("Suite", list(shown), index, format_func=shown.__getitem__, key=f"{key}_suite")


def choose_models(key: str, default: Sequence[str] = ()) -> list[str]:
    """Each as PROVIDER:NAME. A hosted provider is asked for its catalogue only once it is chosen."""
    configured = configured_providers(Home.default())
    local = ["hf", *(each.name for each in configured if not each.hosted)]
    unset = [kind for kind in PROVIDER_TYPES if kind != "custom" and all(each.type != kind for each in configured)]
    names = list(dict.fromkeys(["hf", *(each.name for each in configured), *unset]))
    providers = st.pills(
        "List the models of", names, selection_mode="multi", default=local, format_func=plain, key=f"{key}_providers"
    )
    added = {each.name: each for each in configured}
    specs = [added.get(name) or find_provider(Home.default(), name) for name in providers]
    listings = [(spec, catalogue(spec)) for spec in specs]
    offered = [printable(f"{spec.name}:{model.id}") for spec, listing in listings for model in listing.models]
    chosen = st.multiselect(
        "Models",
        list(dict.fromkeys([*default, *offered])),
        list(dict.fromkeys(default)),
        accept_new_options=True,
        select_all=False,
        placeholder="Choose models, or type PROVIDER:NAME",
        help=plain("A model that is not there yet is downloaded first, such as ollama:gemma3:270m or hf:OWNER/NAME."),
        key=f"{key}_models",
    )
    for spec, listing in listings:
        if listing.problem:
            st.caption(f":orange[:material/warning:] {plain(f'{spec.name}: {listing.problem}')}")
    return [model.strip() for model in chosen]


def choose_options(key: str, default: RunOptions | None = None, suite: str | None = None) -> RunOptions | None:
    """`suite` is an id, for its tags. An empty field uses the settings. Return None while a field is invalid."""
    default = default or RunOptions()
    chosen: dict[str, Any] = {}
    errors: list[InputError] = []

    def number(
        name: str,
        label: str,
        placeholder: str,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        *,
        is_integer: bool = False,
        **options: Any,
    ) -> None:
        value = getattr(default, name)
        initial_text = str(simplify_number(value)) if isinstance(value, int | float) else ""
        typed = st.text_input(label, initial_text, placeholder=placeholder, key=f"{key}_{name}", **options)
        try:
            chosen[name] = parse_number(label, typed, is_integer=is_integer, minimum=minimum, maximum=maximum)
        except InputError as error:
            errors.append(error)

    def text(name: str, label: str, empty: str) -> None:
        typed = st.text_input(label, getattr(default, name) or "", placeholder=empty, key=f"{key}_{name}")
        chosen[name] = typed.strip() or None

    def several(name: str, label: str, empty: str, offered: list[str]) -> None:
        before = list(dict.fromkeys(getattr(default, name)))
        options = list(dict.fromkeys(before + offered))
        chosen[name] = st.multiselect(label, options, before, printable, placeholder=empty, key=f"{key}_{name}")

    cases, pace, gates = st.tabs(["Cases and prompts", "Pace and models", "Gates and reports"])
    with cases, st.grid(3):
        several("tag", "Only these tags", "All cases", _tags(suite))
        number("sample", "Sample", "All cases", 1, is_integer=True, help="Run only this many cases, drawn by the seed.")
        number("seed", "Seed", "0", is_integer=True)
        several("prompt", "Prompt versions to try", "As the cases say", _prompt_versions())
        number("repeats", "Repeats", "1", 1, is_integer=True, help="Ask each case this many times.")
        text("judge", "Judge", "From settings, or PROVIDER:NAME")
    with pace:
        with st.grid(3):
            number("timeout", "Timeout per case, in seconds", "From settings", 0)
            number("concurrency", "Requests in flight", "Automatic", 1, MAX_CONCURRENCY, is_integer=True)
            number("max_cost", "Most to spend, in US dollars", "No cap", 0)
        with st.grid(4, min_column_width=160):
            for name, label in _SWITCHES.items():
                answers = {"From settings": None, "Yes": True, "No": False}
                index = list(answers.values()).index(getattr(default, name))
                chosen[name] = answers[st.selectbox(label, list(answers), index, key=f"{key}_{name}")]
        chosen["reuse"] = st.toggle("Reuse earlier answers to identical requests", default.reuse, key=f"{key}_reuse")
    with gates, st.grid(3):
        number("min_pass_rate", "Lowest pass rate, from 0 to 1", "No gate", 0, 1)
        text("baseline", "No worse than run", "An id, or latest")
        number("max_drop", "Largest drop from the baseline, from 0 to 1", f"{DEFAULT_MAX_DROP}", 0, 1)
        number("max_broken", "Most cases broken since the baseline", "No limit", 0, is_integer=True)
        text("pool", "Prefect work pool", "This machine")
        text("junit", "JUnit report", "A file to write")
        text("markdown", "Markdown report", "A file to write")
    for error in errors:  # Below the tabs, because the field may be in a closed one.
        show_error(error)
    if errors:
        return None
    chosen["repeats"], chosen["seed"] = chosen["repeats"] or 1, chosen["seed"] or 0
    if chosen["concurrency"] is None and default.concurrency == "auto":
        chosen["concurrency"] = "auto"
    return replace(default, **chosen)


def _tags(suite: str | None) -> list[str]:
    paths = [each.path for each in suite_library(Home.default()).overview() if each.id == suite]
    return _tags_in(str(paths[0]), paths[0].stat().st_mtime_ns) if paths else []


@st.cache_data(max_entries=50, show_spinner=False)
def _tags_in(path: str, changed_at: int) -> list[str]:
    cases = files.read(Path(path), Suite).value.test_cases
    return sorted({tag for case in cases for tag in case.tags or []}, key=str.casefold)


def _prompt_versions() -> list[str]:
    prompts = [stored.value for stored in prompt_library(Home.default()).scan().items]
    titles = [prompt.title for prompt in prompts]
    return [
        f"{prompt.title if titles.count(prompt.title) == 1 else prompt.id}@{each.version}"
        for prompt in prompts
        for each in reversed(prompt.versions)
    ]
