"""One request to a model, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cannonade.formats.suite import Message, RunConfig
from cannonade.formats.usage import Metrics


@dataclass(frozen=True, slots=True)
class ChatRequest:
    model: str
    messages: Sequence[Message]
    sampling: RunConfig
    timeout_seconds: float | None = None
    json_schema: dict[str, Any] | None = None
    """Constrain the reply to this, where the provider can."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    metrics: Metrics
    reasoning: str | None = None
    finish_reason: str | None = None
    failure: str | None = None
    """The model's own failure (a timeout, a refusal, a filtered output, no answer). `text` is then not graded."""
    template_opened_reasoning: bool = field(default=False, compare=False)
    """The output closed a reasoning block that it had not opened."""
