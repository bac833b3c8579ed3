"""What a home without runs shows."""

import streamlit as st

from cannonade.dashboard.markup import draw, tag
from cannonade.dashboard.results.starting import start
from cannonade.dashboard.widgets import link_to
from cannonade.formats.options import RunOptions
from cannonade.service.launch import launch_run
from cannonade.store.suites import BUNDLED_SUITE

_MODELS = ["hf:HuggingFaceTB/SmolLM2-135M-Instruct", "hf:HuggingFaceTB/SmolLM2-360M-Instruct"]
_NEXT = {
    "suites": ("Write your own cases", "checklist", "Type them in, or import a spreadsheet of questions and answers."),
    "settings": ("Connect your models", "cable", "Ollama, llama.cpp, LM Studio, OpenRouter or any compatible server."),
    "new_run": ("Set up a run", "play_circle", "Any suite on any models, with prompt versions side by side."),
}


def show_welcome() -> None:
    with st.container(key="welcome"):
        st.title("Which model is good enough?")
        draw(
            tag(
                "p.lead",
                "Find out by running a suite of test cases. The first run tries the bundled suite on two small "
                "models, SmolLM2 135M and 360M, on this machine. It needs no key and no server.",
            )
        )
        if st.button("Start the first run", type="primary", icon=":material/play_arrow:", key="first_run"):
            start(launch_run, BUNDLED_SUITE.stem, _MODELS, RunOptions())
        st.caption("The models, about 1 GB together, are downloaded from Hugging Face unless you have them.")
    grid = st.grid(3, border=True)
    for page, (title, icon, explanation) in _NEXT.items():
        with grid.container(gap="xsmall"):
            link_to(page, f"**{title}**", f":material/{icon}:")
            st.caption(explanation)
