"""One request while it is being answered."""

from typing import Any

import torch

from cannonade.errors import ProviderError
from cannonade.providers.hf.engine.json_form import JsonForm, can_fill
from cannonade.providers.hf.engine.model import Model
from cannonade.providers.hf.engine.sampling import Sampler
from cannonade.providers.reasoning import find_open_block
from cannonade.suspension import get_active_seconds

DEFAULT_MAX_TOKENS = 2048
# The shape of a batch moves float32 logits by several times less than this.
ROUNDING = 5e-4


class Row:
    def __init__(self, call: dict[str, Any], model: Model, *, settles_ties: bool) -> None:
        settings, schema = call["settings"], call["json_schema"]
        fills_form = schema is not None and can_fill(schema)
        variables = settings.get("template_variables", {}) | ({"enable_thinking": False} if fills_form else {})
        prompt, self.tokens = model.prompt(call["messages"], variables)
        self.id: int = call["id"]
        self.prompt_length = len(self.tokens)
        wanted = settings.get("max_tokens") or model.defaults.max_new_tokens or DEFAULT_MAX_TOKENS
        self.max_tokens: int = min(wanted, model.context_tokens - self.prompt_length)
        self.form = JsonForm(schema, model, self.max_tokens) if fills_form else None
        self.batched = False
        self.seconds = 0.0
        """Time spent on this row. Waiting is not counted."""
        self._first_token_seconds = self._last_token_seconds = 0.0
        self._finish_reason: str | None = None
        self._error: str | None = None
        self._model = model
        self._settles_ties = settles_ties
        self._sampler = Sampler(settings, model.defaults, self.tokens)
        self._stops: list[str] = [] if fills_form else settings.get("stop", [])
        self._timeout_seconds: float = call["timeout_seconds"] or 0
        self._cancelled = call["cancelled"]
        # Some reasoning models' templates open the block themselves.
        self._opening = find_open_block(prompt)

    @property
    def output_length(self) -> int:
        return len(self.tokens) - self.prompt_length

    @property
    def ended(self) -> bool:
        return bool(self._finish_reason or self._error or self._cancelled.is_set())

    def charge(self, seconds: float) -> None:
        self.seconds += seconds
        if 0 < self._timeout_seconds < self.seconds and not self.ended:
            self._finish_reason = "timeout"

    def fail(self, message: str) -> None:
        self._error = message

    def advance(self, logits: torch.Tensor) -> float:
        """Add the next token. Returns the seconds that settling a tie took, which are ours and not the model's."""
        if logits.max().isnan():
            raise ProviderError("Its output is not a number, so its weights are damaged or overflow this precision.")
        noise = self._sampler.noise(len(logits))
        settling_seconds = 0.0
        while True:
            allowed = self.form.allowed if self.form else None
            token, lead = self._sampler.choose(logits, noise, allowed)
            if lead < ROUNDING and self._settles_ties:
                # Rounding could decide this one, and rounding depends on the batch. So, alone or not, one referee.
                start = get_active_seconds()
                token, _ = self._sampler.choose(self._model.reference_logits(self.tokens), noise, allowed)
                settling_seconds += get_active_seconds() - start
            if not self.form or self.form.accepts(token):
                self._append(token)
                return settling_seconds

    def reply(self) -> dict[str, Any]:
        if self._error:
            return {"id": self.id, "error": self._error}
        return {
            "id": self.id,
            "text": self._text(),
            "finish_reason": self._finish_reason,
            "input_tokens": self.prompt_length,
            "output_tokens": self.output_length,
            "batched": self.batched,
            "seconds": self.seconds,
            "first_token_seconds": self._first_token_seconds,
            "last_token_seconds": self._last_token_seconds,
        }

    def _append(self, token: int) -> None:
        self.tokens.append(token)
        self._sampler.count(token)
        self._last_token_seconds = self.seconds
        if self.output_length == 1:
            self._first_token_seconds = self.seconds
        complete = self.form.text if self.form else (token in self._model.end_tokens or self._reached_a_stop())
        if complete:
            self._finish_reason = "stop"
        elif self.output_length >= self.max_tokens:
            self._finish_reason = "length"

    def _reached_a_stop(self) -> bool:
        if not self._stops:
            return False
        # A character has up to four bytes, and a token at least one.
        reach = min(self.output_length, 4 * max(map(len, self._stops)) + 1)
        tail = self._model.decode(self.tokens[-reach:])
        return any(stop in tail for stop in self._stops)

    def _text(self) -> str:
        if self.form and self.form.text:
            return self.form.text
        text = self._model.decode(self.tokens[self.prompt_length :])
        end = min((text.index(stop) for stop in self._stops if stop in text), default=len(text))
        return f"{self._opening}\n{text[:end]}" if self._opening else text[:end]
