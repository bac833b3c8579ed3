import streamlit as st

from cannonade.dashboard.editing.documents import Document
from cannonade.dashboard.editing.form import Form

_SETTINGS = {
    "temperature": "Temperature",
    "maxTokens": "Max tokens",
    "seed": "Seed",
    "topP": "Top P",
    "topK": "Top K",
    "minP": "Min P",
    "repeatPenalty": "Repeat penalty",
    "presencePenalty": "Presence penalty",
    "frequencyPenalty": "Frequency penalty",
}
_WHOLE = ("maxTokens", "seed", "topK")


def sampling_fields(form: Form, path: str, inherited: Document | None = None, *, columns: int = 3) -> None:
    """`inherited` is what applies where a field is left empty."""
    with st.grid(columns, min_column_width=110):
        for name, label in _SETTINGS.items():
            usual = (inherited or {}).get(name)
            placeholder = "default" if usual is None else f"{usual}, from the suite"
            form.number(label, f"{path}.{name}", is_integer=name in _WHOLE, placeholder=placeholder)
    form.json_object(
        "Extra request data",
        f"{path}.extraRequestData",
        height=68,
        placeholder='{"stop": ["END"]}',
        help="A JSON object that is added to each request.",
    )
