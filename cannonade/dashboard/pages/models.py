"""`?provider=ID` opens a provider."""

import asyncio
from typing import Literal

import polars as pl
import streamlit as st

from cannonade.dashboard.catalogue import Catalogue, catalogue, provider_names
from cannonade.dashboard.editing.bench import bench_for, in_background
from cannonade.dashboard.editing.downloads import report_ended_downloads, show_downloads, start_download
from cannonade.dashboard.editing.form import distinct_titles
from cannonade.dashboard.editing.views import one_page, show_empty
from cannonade.dashboard.widgets import confirm_delete, errors_shown, link_to, plain, show_error, toast
from cannonade.formats.figures import number, size
from cannonade.formats.provider import ModelInfo, ModelSpec, ProviderSpec
from cannonade.formats.text import counted, one_line, printable
from cannonade.planning.models import manage_model
from cannonade.store.home import Home
from cannonade.store.settings import find_model, find_provider

_MODELS_A_PAGE = 12
_EXAMPLES = {"hf": "HuggingFaceTB/SmolLM2-135M-Instruct", "ollama": "gemma3:270m"}


def page() -> None:
    home = Home.default()
    st.title("Models")
    names = distinct_titles(provider_names(home))
    wanted = st.query_params.get("provider", "")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        at = list(names).index(wanted) if wanted in names else 0
        spec = find_provider(home, st.selectbox("Provider", list(names), at, names.__getitem__, width=340))
        search = st.text_input("Find a model", icon=":material/search:", width=280).casefold()
        st.button("Refresh", icon=":material/refresh:", on_click=catalogue.clear)
        st.space("stretch")
        link_to("settings", "Add a provider", ":material/add:")
    report_ended_downloads()
    listed = catalogue(spec)
    if listed.downloads:
        _download_form(home, spec)
    show_downloads()
    models = [each for each in listed.models if search in each.id.casefold()]
    if listed.problem:
        show_error(listed.problem)
    elif not models:
        advice = "No name holds that text." if listed.models else "This provider lists none."
        show_empty("deployed_code", "No models", advice)
    elif spec.hosted:
        _hosted(spec, models)
    else:
        _local(home, spec, listed, models)


def _download_form(home: Home, spec: ProviderSpec) -> None:
    with st.form("download", clear_on_submit=True), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Model to download", placeholder=_EXAMPLES.get(spec.type, "OWNER/NAME"))
        starts = st.form_submit_button("Download", icon=":material/download:", type="primary")
    if starts and name.strip():
        with errors_shown():
            start_download(find_model(home, f"{spec.id}:{name}"))


def _hosted(spec: ProviderSpec, models: list[ModelInfo]) -> None:
    schema = {"Model": pl.String, "Context": pl.Float64, "Input": pl.Float64, "Output": pl.Float64}
    rows = [
        (printable(f"{spec.name}:{each.id}"), each.context_length, each.input_price, each.output_price)
        for each in models
    ]
    table = pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("Input", "Output") * 1e6)
    columns = {
        "Context": st.column_config.NumberColumn("Context, in tokens", format="localized"),
        "Input": st.column_config.NumberColumn("Input, per million tokens", format="$%.3f"),
        "Output": st.column_config.NumberColumn("Output, per million tokens", format="$%.3f"),
    }
    st.caption(counted(len(models), "model"))
    st.dataframe(table, hide_index=True, column_config=columns, placeholder="–", height=min(len(rows) + 1, 18) * 35 + 3)


def _local(home: Home, spec: ProviderSpec, listed: Catalogue, models: list[ModelInfo]) -> None:
    on_disk = sum(each.size_bytes or 0 for each in models)
    st.caption(counted(len(models), "model") + (f" · {size(on_disk)} on disk" if on_disk else ""))
    shown, page_buttons = one_page(list({each.id: each for each in models}.values()), _MODELS_A_PAGE, "models")
    for info in shown:
        with errors_shown():
            _row(home, ModelSpec(provider=spec, name=info.id), info, listed)
    page_buttons()


def _row(home: Home, model: ModelSpec, info: ModelInfo, listed: Catalogue) -> None:
    key = printable(info.id)
    is_loaded = info.loaded or bench_for(home).loaded == model
    facts = [
        info.size_bytes and size(info.size_bytes),
        info.parameters and f"{info.parameters / 1e9:,.2f}B parameters",
        info.quantization,
        info.context_length and f"{number(info.context_length)} tokens of context",
    ]
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.markdown(f"**{plain(one_line(info.id, 120))}**" + (" &ensp; :green-badge[loaded]" if is_loaded else ""))
            if any(facts):
                st.caption(plain(" · ".join(fact for fact in facts if fact)))
        link_to("playground", "Chat", ":material/forum:", model=printable(f"{model.provider.id}:{info.id}"))
        action: Literal["load", "unload"] = "unload" if is_loaded else "load"
        switches = (listed.loads or is_loaded) and st.button(action.capitalize(), f"{action}_{key}", width=90)
        deletes = listed.deletes and st.button("Delete", f"delete_{key}", type="tertiary", icon=":material/delete:")
    if switches:
        with st.spinner(f"{action.capitalize()}ing…", show_time=True):
            _manage(home, model, action)
        toast(f"{action.capitalize()}ed {info.id}.")
        st.rerun()
    if deletes:
        frees = f" That frees {size(info.size_bytes)}." if info.size_bytes else ""
        confirm_delete(
            f"{model.label} from disk", lambda: _manage(home, model, "delete"), f"Other programs lose it too.{frees}"
        )


def _manage(home: Home, model: ModelSpec, action: Literal["load", "unload", "delete"]) -> None:
    if in_playground := bench_for(home).loaded == model:
        in_background(bench_for(home).release(model)).result()
    if action == "delete" or not in_playground:
        asyncio.run(manage_model(home, model, action))
    catalogue.clear()
