"""Fields over a JSON document. A field writes to it only once it differs from what it first showed."""

import copy
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from cannonade.dashboard.editing.documents import Document
from cannonade.dashboard.editing.typed import in_field, retyped
from cannonade.dashboard.number_text import parse_number, simplify_number
from cannonade.errors import InputError
from cannonade.evaluators.fields import strict_json
from cannonade.formats.base import new_id
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.options import LARGEST_NUMBER
from cannonade.formats.text import one_line


class Form:
    """A `path` is a key, or keys joined by dots. `options` go to the Streamlit widget."""

    def __init__(self, key: str, document: Document, on_change: Callable[[], None] | None = None) -> None:
        self.key = key
        self.document = copy.deepcopy(document)
        self.on_change = on_change
        self.mistakes: list[str] = []
        """About what was typed and cannot be saved."""
        self.row_origins: dict[int, Document | None] = {}
        """By `id()` of a row's document: the list item that it started as, or None if it was added."""

    def get(self, path: str) -> Any:
        value: Any = self.document
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def set(self, path: str, value: Any) -> None:
        """None removes the field."""
        *parents, last = path.split(".")
        if value is None and self.get(path) is None:
            return
        holder = self.document
        for key in parents:
            holder[key] = holder.get(key) or {}
            holder = holder[key]
        if value is None:
            del holder[last]
        else:
            holder[last] = value

    def kept(self, path: str, shown: object) -> dict[str, Any]:
        """Options that keep a widget's state while the user is elsewhere, until it has something else to show."""
        key = f"{self.key}/{path}/{fingerprint(shown)}"
        return {"key": key, "persist_state": "session", "on_change": self.on_change or "rerun"}

    def edit(self, label: str, path: str, original: str, *, multiline: bool = False, **options: Any) -> str | None:
        """The text as edited, or None if it was left alone. It writes nothing."""
        shown = in_field(original, multiline=multiline)
        widget = st.text_area if multiline else st.text_input
        typed = widget(label, shown, **self.kept(path, shown), **options)
        return None if typed == shown else retyped(original, typed, multiline=multiline)

    def text(self, label: str, path: str, *, blank: str | None = None, **options: Any) -> None:
        """An emptied field becomes `blank`."""
        if (text := self.edit(label, path, _as_text(self.get(path)), **options)) is not None:
            self.set(path, text or blank)

    def number(
        self,
        label: str,
        path: str,
        *,
        is_integer: bool = False,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        unit: int = 1,
        **options: Any,
    ) -> None:
        """The field shows the value divided by `unit`. `minimum` and `maximum` apply to what it shows."""
        value = self.get(path)
        shown = simplify_number(value / unit) if unit > 1 and isinstance(value, int | float) else value
        text = self.edit(label, path, _as_text(shown), **options)
        if text is None:
            return
        try:
            number = parse_number(label, text, is_integer=is_integer, minimum=minimum, maximum=maximum)
            if number and unit > 1:
                # Rounding must not produce 0, which means no limit.
                parse_number(label, text, minimum=1 / unit, maximum=LARGEST_NUMBER // unit)
                number = round(number * unit)
            self.set(path, number)
        except InputError as error:
            self.mistakes.append(str(error))

    def entries(self, label: str, path: str, *, multiline: bool = False, **options: Any) -> None:
        """A list of texts: one a line, or else separated by commas."""
        spelt = {in_field(_as_text(entry), multiline=False): entry for entry in self.get(path) or []}
        text = self.edit(label, path, ("\n" if multiline else ", ").join(spelt), multiline=multiline, **options)
        if text is None:
            return
        entries = []
        parts = text.split("\n" if multiline else ",")
        while parts:
            # An entry that was there before may hold commas of its own.
            joined = {",".join(parts[:count]).strip(): count for count in range(1, 2 if multiline else 6)}
            entry = next((each for each in reversed(joined) if each in spelt), parts[0].strip())
            entries.append(spelt.get(parts[0] if multiline and parts[0] in spelt else entry, entry))
            del parts[: joined[entry]]
        self.set(path, [entry for entry in entries if entry != ""] or None)

    def json_object(self, label: str, path: str, **options: Any) -> None:
        text = self.edit(label, path, _as_text(self.get(path)), multiline=True, **options)
        if text is None:
            return
        value = parsed_json(text)
        if isinstance(value, dict) or not text.strip():
            self.set(path, value)
        else:
            self.mistakes.append(f'{label} takes a JSON object, such as {{"stop": ["END"]}}.')

    def flag(self, label: str, path: str, *, default: bool = False, **options: Any) -> None:
        shown = default if self.get(path) is None else bool(self.get(path))
        if st.checkbox(label, shown, **self.kept(path, shown), **options) != shown:
            self.set(path, not shown)

    def choose(
        self, label: str, path: str, choices: Sequence[Any], shown: Any, name: Callable[[Any], str], **options: Any
    ) -> Any:
        """What is chosen now. It writes nothing. `shown` is on offer even if it is not among `choices`."""
        choices = choices if shown in choices else [shown, *choices]
        titles = distinct_titles({choice: name(choice) for choice in choices})
        return st.selectbox(
            label, choices, choices.index(shown), titles.__getitem__, **self.kept(path, shown), **options
        )

    def choice(self, label: str, path: str, names: dict[str, str], *, default: str, **options: Any) -> None:
        shown = self.get(path) or default
        chosen = self.choose(label, path, list(names), shown, lambda each: names.get(each, str(each)), **options)
        if chosen != shown:
            self.set(path, chosen)

    def rows(self, name: str, documents: list[Document]) -> Rows:
        return Rows(self, name, documents)


class Rows:
    """A list of objects that the user can add to and remove from, each with a form of its own."""

    def __init__(self, parent: Form, name: str, documents: list[Document]) -> None:
        key = f"{parent.key}/{name}"
        originals = {f"{key}/{index}": document for index, document in enumerate(documents)}
        self._rows: dict[str, Document] = st.session_state.setdefault(key, dict(originals))
        self._key = key
        self._forms = [Form(row, document, parent.on_change) for row, document in self._rows.items()]
        for form in self._forms:
            form.mistakes = parent.mistakes
            parent.row_origins[id(form.document)] = originals.get(form.key)

    def __iter__(self) -> Iterator[Form]:
        return iter(self._forms)

    @property
    def documents(self) -> list[Document]:
        return [form.document for form in self._forms]

    def add(self, *documents: Document) -> None:
        self._rows.update({f"{self._key}/{new_id()}": document for document in documents})

    def remove_button(self, row: Form) -> None:
        def remove() -> None:
            self._rows.pop(row.key, None)

        st.button("Remove", f"{row.key}/remove", on_click=remove, type="tertiary", icon=":material/close:")


def distinct_titles[K](names: dict[K, str]) -> dict[K, str]:
    """A select box tells its options apart by what it shows."""
    uses: Counter[str] = Counter()
    titles = {}
    for choice, name in names.items():
        title = one_line(name, 120)
        uses[title] += 1
        titles[choice] = title if uses[title] == 1 else f"{title} ({uses[title]})"
    return titles


def parsed_json(text: str) -> Any:
    """None for what is not JSON."""
    with suppress(ValueError, RecursionError):
        return strict_json(text, json.loads)
    return None


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)
