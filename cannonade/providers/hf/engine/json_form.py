"""Holds an answer to a JSON schema: we write the keys and punctuation, and the model fills in the values."""

import json
import math
import re
from collections.abc import Generator, Sequence
from typing import Any

from cannonade.providers.hf.engine.model import Model

type Steps[T] = Generator[list[int] | None, int, T]
"""Yields the tokens that may come next (None for any), and is sent the one chosen."""
CHOOSE_AGAIN: list[int] = []

# Small models repeat themselves without end.
LONGEST_STRING_TOKENS = 200
MOST_ITEMS = 12
LONGEST_NUMBER = 8
VALUE_RESERVE_TOKENS = 8

_NUMBER_START = re.compile(r"-?((0|[1-9]\d*)(\.\d*)?)?")
_STRING_END = re.compile(r'(?<!\\)"|\n')


def can_fill(schema: object) -> bool:
    if not isinstance(schema, dict):
        return False
    if schema.get("enum") or schema.get("type") in ("string", "boolean", "number", "integer"):
        return True
    if schema.get("type") == "array":
        return can_fill(schema.get("items"))
    properties = schema.get("properties")
    return isinstance(properties, dict) and bool(properties) and all(map(can_fill, properties.values()))


class JsonForm:
    def __init__(self, schema: dict[str, Any], model: Model, max_tokens: int) -> None:
        self.text: str | None = None
        """The JSON, once it is complete."""
        self._model = model
        self._tokens_left = max_tokens
        self._reserve = self._skeleton_tokens(schema)
        self._owed = ""
        """Text that is decided and not yet written. It is tokenised in one piece, as the model would have it."""
        self._steps = self._document(schema)
        self.allowed = next(self._steps)

    def accepts(self, token: int) -> bool:
        """Take the model's choice among `allowed`. False if it only ended a value, and the model must choose again."""
        written = True
        try:
            self.allowed = self._steps.send(token)
            if self.allowed is CHOOSE_AGAIN:
                written = False
                self.allowed = next(self._steps)
        except StopIteration as stop:
            self.text = json.dumps(stop.value, ensure_ascii=False)
            return True
        self._tokens_left -= written
        return written

    def _document(self, schema: dict[str, Any]) -> Steps[object]:
        value = yield from self._value(schema, "")
        yield from self._write()
        return value

    def _value(self, schema: dict[str, Any], space: str) -> Steps[object]:
        kind = schema.get("type")
        if options := schema.get("enum") or ([True, False] if kind == "boolean" else None):
            return options[(yield from self._one_of([space + json.dumps(option) for option in options]))]
        self._owed += space
        if kind == "string":
            self._owed += '"'
            return (yield from self._string())
        if kind in ("number", "integer"):
            return (yield from self._number(schema))
        if kind == "array":
            return (yield from self._array(schema))
        return (yield from self._object(schema["properties"]))

    def _object(self, properties: dict[str, Any]) -> Steps[dict[str, object]]:
        values: dict[str, object] = {}
        for name, schema in properties.items():
            self._owed += (", " if values else "{") + json.dumps(name) + ":"
            values[name] = yield from self._value(schema, " ")
        self._owed += "}"
        return values

    def _array(self, schema: dict[str, Any]) -> Steps[list[object]]:
        self._owed += "["
        items: list[object] = []
        fewest = schema.get("minItems", 1)
        while len(items) < schema.get("maxItems", max(fewest, MOST_ITEMS)):
            if items and len(items) >= fewest:
                # Tokenizers join a quote to the mark after it, so the choice is between `",` and `"]`.
                quote = '"' if self._owed.endswith('"') else ""
                self._owed = self._owed.removesuffix(quote)
                if self._tokens_left <= self._reserve:
                    self._owed += quote
                    break
                if (yield from self._one_of([quote + ",", quote + "]"])):
                    return items
            elif items:
                self._owed += ","
            items.append((yield from self._value(schema["items"], " " if items else "")))
        self._owed += "]"
        return items

    def _string(self) -> Steps[str]:
        yield from self._write()
        tokens: list[int] = []
        text = ""
        while len(tokens) < LONGEST_STRING_TOKENS and self._tokens_left > self._reserve:
            token = yield None
            longer = self._model.decode([*tokens, token])
            end = _STRING_END.search(longer)
            if end or token in self._model.end_tokens:
                whole = longer[: end.start()] if end else text
                self._owed = whole[len(text) :]
                text = whole
                yield CHOOSE_AGAIN
                break
            tokens.append(token)
            text = longer
        self._owed += '"'
        try:
            return str(json.loads(f'"{text}"', strict=False))
        except ValueError:  # A backslash that escapes nothing.
            return text

    def _number(self, schema: dict[str, Any]) -> Steps[float]:
        yield from self._write()
        lowest, highest = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
        pieces = [*map(str, range(101)), *["."] * (schema["type"] == "number"), *["-"] * (lowest < 0)]
        spellings = {tokens[0]: piece for piece in pieces if len(tokens := self._encode(piece)) == 1}
        enders = [self._encode(mark)[0] for mark in ",}]\n"]
        text = ""
        while len(text) < LONGEST_NUMBER or not text[-1].isdigit():
            digits = [token for token, piece in spellings.items() if _may_start_number(text + piece, highest)]
            if not digits:
                break
            token = yield digits + (enders if text[-1:].isdigit() else [])
            if token not in digits:
                yield CHOOSE_AGAIN
                break
            text += spellings[token]
        number = json.loads(text.rstrip(".")) if text.strip("-") else highest
        return min(max(number, lowest), highest)  # type: ignore[no-any-return]

    def _one_of(self, options: Sequence[str]) -> Steps[int]:
        yield from self._write()
        left = {index: self._encode(option) for index, option in enumerate(options)}
        while all(left.values()):
            token = yield sorted({tokens[0] for tokens in left.values()})
            left = {index: tokens[1:] for index, tokens in left.items() if tokens[0] == token}
        return min(left, key=lambda index: len(left[index]))

    def _write(self) -> Steps[None]:
        owed, self._owed = self._owed, ""
        for token in self._encode(owed):
            yield [token]

    def _encode(self, text: str) -> list[int]:
        # SentencePiece puts a space before the start of a text, so this one is made not to be the start.
        lead, tokens = self._model.encode("\n"), self._model.encode("\n" + text)
        return tokens[len(lead) :] if tokens[: len(lead)] == lead else self._model.encode(text)

    def _skeleton_tokens(self, schema: dict[str, Any]) -> int:
        """Enough to finish the form with empty strings."""
        if "items" in schema:
            return max(schema.get("minItems", 1), 1) * self._skeleton_tokens(schema["items"]) + 2
        properties = schema.get("properties", {}).items()
        parts = (len(self._encode(f', "{name}":')) + self._skeleton_tokens(part) for name, part in properties)
        return sum(parts) or VALUE_RESERVE_TOKENS


def _may_start_number(text: str, highest: float) -> bool:
    return bool(_NUMBER_START.fullmatch(text)) and (text.startswith("-") or float(text) <= highest)
