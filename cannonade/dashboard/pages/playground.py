"""`?model=PROVIDER:NAME` chooses the model."""

from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field

import streamlit as st

from cannonade.dashboard.catalogue import catalogue, provider_names
from cannonade.dashboard.editing.bench import IDLE_SECONDS, bench_for, in_background
from cannonade.dashboard.editing.documents import validated
from cannonade.dashboard.editing.form import Form, distinct_titles
from cannonade.dashboard.editing.sampling import sampling_fields
from cannonade.dashboard.editing.saved_exchange import Setup, save_as_case
from cannonade.dashboard.editing.views import awaited, show_empty
from cannonade.dashboard.markup import Html, draw, tag
from cannonade.dashboard.widgets import errors_shown, plain, show_error, show_text
from cannonade.errors import CannonadeError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.figures import dollars, duration, number
from cannonade.formats.provider import ModelSpec
from cannonade.formats.suite import Message, RunConfig
from cannonade.formats.text import printable
from cannonade.store.home import Home
from cannonade.store.prompts import prompt_library
from cannonade.store.settings import find_model, find_provider


@dataclass
class _Exchange:
    question: str
    model: str
    setup: Setup
    reply: Future[Completion] = field(default_factory=Future)

    @property
    def completion(self) -> Completion | None:
        answered = self.reply.done() and not self.reply.cancelled() and not self.reply.exception()
        return self.reply.result() if answered else None


def page() -> None:
    home = Home.default()
    exchanges: list[_Exchange] = st.session_state.setdefault("exchanges", [])
    st.title("Playground")
    chat, side = st.columns([5, 3], gap="large")
    with side, st.container(border=True):
        model = _model(home)
        setup = _setup(home)
    with chat:
        transcript = st.container(height=580, border=False, autoscroll=True) if len(exchanges) > 1 else st.container()
        is_waiting = bool(exchanges) and not exchanges[-1].reply.done()
        if unsent_question := st.session_state.pop("unsent_question", None):
            st.session_state["playground_question"] = unsent_question
        # Not disabled for an invalid setting: Streamlit would drop a message that is sent together with it.
        if question := st.chat_input("Message", key="playground_question", disabled=model is None or is_waiting):
            if model and setup and not is_waiting:
                _send(home, exchanges, _Exchange(question, model.label, setup), model)
            else:
                st.session_state["unsent_question"] = question
            st.rerun()
        if exchanges:
            with st.container(horizontal=True):
                if model and setup and not is_waiting and st.button("Ask again", icon=":material/refresh:"):
                    _send(home, exchanges, _Exchange(exchanges.pop().question, model.label, setup), model)
                    st.rerun()
                if is_waiting:
                    st.button("Stop", icon=":material/stop:", on_click=_stop, args=(exchanges,))
                st.button("Clear", icon=":material/mop:", type="tertiary", on_click=_clear, args=(exchanges,))
        with transcript:
            _transcript(home, exchanges, is_waiting)


def _model(home: Home) -> ModelSpec | None:
    names = distinct_titles(provider_names(home))
    if wanted := st.query_params.get("model"):
        del st.query_params["model"]
        linked = find_model(home, wanted)
        st.session_state["playground_provider"] = linked.provider.id
        st.session_state[f"playground_model_{linked.provider.id}"] = printable(linked.name)
    provider = st.selectbox(
        "Provider",
        list(names),
        format_func=lambda id: names.get(id, id),
        key="playground_provider",
        persist_state="session",
    )
    listed = catalogue(find_provider(home, provider))
    name = st.selectbox(
        "Model",
        [printable(each.id) for each in listed.models],
        None,
        placeholder="Choose one, or type its name",
        accept_new_options=True,
        key=f"playground_model_{provider}",
        persist_state="session",
    )
    if listed.problem:
        st.caption(f":orange[:material/warning:] {plain(listed.problem)}")
    model = find_model(home, f"{provider}:{name}") if name and name.strip() else None
    bench, before = bench_for(home), st.session_state.get("playground_before")
    st.session_state["playground_before"] = model
    if before and before != model:
        in_background(bench.release(before))
    elif model and bench.loaded == model:
        st.caption(f":green[:material/memory:] In memory, until it has been idle for {IDLE_SECONDS // 60} minutes.")
    return model


def _setup(home: Home) -> Setup | None:
    """None while a setting is mistyped."""
    form = Form("playground", {"runConfig": {"maxTokens": 512}})
    prompts = {each.value.id: each.value for each in prompt_library(home).scan().items if each.value.versions}

    def title(prompt_id: str) -> str:
        return prompts[prompt_id].title if prompt_id else "None: write the system prompt here"

    linked = prompts.get(form.choose("Linked prompt", "promptRef", ["", *prompts], "", title)) if prompts else None
    if linked:
        form.set("system", linked.version("latest").content)
        show_text(form.get("system"))
    else:
        form.text("System prompt", "system", multiline=True, placeholder="None")
    with st.expander("Sampling", expanded=True, icon=":material/tune:", type="compact"):
        sampling_fields(form, "runConfig")
    for mistake in form.mistakes:
        show_error(mistake)
    return None if form.mistakes else Setup(form.get("system"), linked.id if linked else None, form.get("runConfig"))


def _messages(earlier: list[_Exchange], last: _Exchange) -> list[Message]:
    """What was not answered is left out."""
    turns = [("system", last.setup.system)] if last.setup.system else []
    for exchange in earlier:
        if (completion := exchange.completion) and completion.text:
            turns += [("user", exchange.question), ("assistant", completion.text)]
    return [Message(role=role, content=content) for role, content in [*turns, ("user", last.question)]]


def _send(home: Home, exchanges: list[_Exchange], exchange: _Exchange, model: ModelSpec) -> None:
    request = ChatRequest(model.name, _messages(exchanges, exchange), validated(RunConfig, exchange.setup.sampling))
    exchange.reply = in_background(bench_for(home).ask(model, request))
    exchanges.append(exchange)


def _stop(exchanges: list[_Exchange]) -> None:
    for exchange in exchanges:
        exchange.reply.cancel()


def _clear(exchanges: list[_Exchange]) -> None:
    _stop(exchanges)
    exchanges.clear()


def _transcript(home: Home, exchanges: list[_Exchange], is_waiting: bool) -> None:
    if not exchanges:
        show_empty("forum", "Try a model", "Choose a model and send a message. Any exchange can become a case.")
    for index, exchange in enumerate(exchanges):
        with st.chat_message("user", avatar=":material/person:"):
            draw(_said(exchange.question))
        with st.chat_message("assistant", avatar=":material/smart_toy:"), errors_shown():
            if is_waiting and exchange is exchanges[-1]:
                with suppress(CannonadeError, CancelledError):  # Shown once the page is drawn again.
                    awaited(exchange.reply, "Answering")
                st.rerun()
            if exchange.reply.cancelled():
                st.caption("Stopped.")
                continue
            completion = exchange.reply.result()
            _answer(exchange.model, completion)
            if st.button("Save as a case", f"save_exchange_{index}", type="tertiary", icon=":material/playlist_add:"):
                save_as_case(home, _messages(exchanges[:index], exchange), exchange.setup, completion.text)


def _said(text: str) -> Html:
    return tag("div", text, style="white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext")


def _answer(model: str, completion: Completion) -> None:
    if completion.reasoning:
        with st.expander("Reasoning", type="compact"):
            show_text(completion.reasoning)
    draw(_said(completion.text) if completion.text else tag("div.muted", "(empty)"))
    if completion.failure:
        show_error(completion.failure)
    metrics = completion.metrics
    stats = [
        model,
        metrics.duration_ms is not None and duration(metrics.duration_ms),
        metrics.tokens_per_second and f"{number(metrics.tokens_per_second, 1)} tokens/s",
        metrics.time_to_first_token_ms and f"first token {duration(metrics.time_to_first_token_ms)}",
        metrics.output_tokens is not None and f"{number(metrics.input_tokens)} in, {number(metrics.output_tokens)} out",
        metrics.cost is not None and dollars(metrics.cost),
        completion.finish_reason == "length" and "cut off at the token limit",
    ]
    st.caption(plain(" · ".join(stat for stat in stats if isinstance(stat, str))))
