"""Adding, testing and removing providers. A key goes to the keyring, and never back to the page."""

import asyncio
from contextlib import suppress
from functools import partial

import streamlit as st

from cannonade.dashboard.widgets import confirm_delete, errors_shown, link_to, plain, show_error, toast
from cannonade.errors import CannonadeError
from cannonade.formats.credentials import contains_key, redact_url
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.provider import PROVIDER_TYPES, ProviderSpec
from cannonade.formats.text import one_line, printable
from cannonade.planning.accounts import add_provider, check_provider, remove_provider
from cannonade.store.home import Home
from cannonade.store.settings import configured_providers, read_settings

_KEY_PLACES = ("No key", "In an environment variable", "In the system keyring")
_PACES = {
    "Decide by the address": None,
    "Local: one request at a time": False,
    "Hosted: many requests at once": True,
}


def show_providers(home: Home) -> None:
    listing, adding = st.columns([3, 2], gap="large")
    with listing:
        for position, spec in enumerate(configured_providers(home)):
            with st.container(border=True), errors_shown():
                _provider(home, spec, fingerprint([position, spec.id]))
        with st.container(border=True, gap=None):
            st.markdown("**Hugging Face** &ensp; :gray-badge[built in]")
            st.caption("Runs models on this machine with no server, as `hf:OWNER/NAME`.")
    with adding, st.container(border=True), errors_shown():
        _add(home)


def _provider(home: Home, spec: ProviderSpec, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            pace = ":violet-badge[hosted]" if spec.hosted else ":blue-badge[local]"
            st.markdown(f"**{plain(one_line(spec.name, 80))}** &ensp; {pace}")
            st.caption(plain(f"{PROVIDER_TYPES[spec.type].title} · {spec.as_json()['url']} · key: {spec.key_source}"))
        link_to("models", "Models", provider=printable(spec.id))
        tests = st.button("Test", f"test_{key}", icon=":material/network_check:")
        removes = st.button("Remove", f"remove_{key}", type="tertiary", icon=":material/delete:")
    if tests:
        with st.spinner("Asking…"):
            finding = asyncio.run(check_provider(spec))
        st.success(plain(f"It {finding}"), icon=":material/check_circle:")
    if removes:
        is_judge = read_settings(home).value.judge.provider_instance_id == spec.id
        effects = [
            "Its models and runs stay.",
            "Its key is removed from the keyring." if spec.auth == "stored" else "",
            "The judge runs on it, so choose another." if is_judge else "",
        ]
        remove = partial(remove_provider, home, spec.id)
        confirm_delete(f'the provider "{spec.name}"', remove, " ".join(filter(None, effects)))


def _add(home: Home) -> None:
    st.markdown("#### Add a provider")
    added = st.session_state.setdefault("providers_added", 0)  # New widgets, so that a key does not linger in one.
    name_key, url_key, variable_key = (f"provider_{each}_{added}" for each in ("name", "url", "variable"))
    error, cleared_keys = st.session_state.pop("provider_refusal", (None, []))
    st.session_state.update(dict.fromkeys(cleared_keys, ""))
    kinds = [kind for kind in PROVIDER_TYPES if kind != "hf"]
    kind = st.selectbox("Type", kinds, format_func=lambda each: PROVIDER_TYPES[each].title)
    usual = PROVIDER_TYPES[kind]
    name = st.text_input("Provider name", key=name_key, placeholder=kind, help="As in NAME\\:MODEL.")
    url = st.text_input("Address", key=url_key, placeholder=usual.url)
    place = st.selectbox("Key", _KEY_PLACES[usual.gateway :])
    variable = key = None
    if place == _KEY_PLACES[1]:
        default_variable = usual.key_variables[0]
        variable = st.text_input("Variable", key=variable_key, placeholder=default_variable).strip() or default_variable
    elif place == _KEY_PLACES[2]:
        key = st.text_input("API key", key=f"provider_key_{added}", type="password", autocomplete="off")
    hosted = _PACES[st.selectbox("Pace", list(_PACES))] if kind == "custom" else None
    if st.button("Add provider", type="primary", icon=":material/add:"):
        try:
            spec = add_provider(
                home, name or kind, kind, url=url or None, key_variable=variable, key=key, hosted=hosted
            )
        except CannonadeError as refusal:
            # A field that may hold a pasted key is emptied in the next run, before its widget is created.
            is_suspect = {
                name_key: contains_key(name),
                url_key: _may_contain_key(url.strip()),
                variable_key: True,
            }
            st.session_state["provider_refusal"] = str(refusal), [each for each in is_suspect if is_suspect[each]]
        else:
            st.session_state["providers_added"] += 1
            toast(f"Added {spec.name}.")
        st.rerun()
    if error:
        show_error(error)


def _may_contain_key(address: str) -> bool:
    url = address if "://" in address else f"http://{address}"
    with suppress(ValueError):
        return bool(address) and redact_url(url) != url
    return True
