"""What a request may cost, before it is sent."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from cannonade.formats.chat import ChatRequest
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.plan import Slot
from cannonade.formats.provider import ModelInfo

# A token holds at least one byte, and a chat template adds tokens of its own.
_TEMPLATE_TOKENS_PER_MESSAGE = 16
_TOKEN_LIMIT_KEYS = ("max_tokens", "max_completion_tokens")
# Without a bound, a request reserves this many times the highest cost so far, so concurrency falls as the cap nears.
_UNBOUNDED_RESERVE_FACTOR = 3


class CostEstimate(NamedTuple):
    """In US dollars."""

    required: float
    """Must fit under the cap for the request to be sent at all."""
    reserved: float
    """Held against the cap while the request is in flight."""
    is_bound: bool
    """The request cannot cost more than `reserved`."""


@dataclass
class CostModel:
    """One model's listed prices, and what its requests have cost."""

    info: ModelInfo | None = None
    max_cost: float | None = None
    max_prompt_tokens: int = 0
    is_price_reliable: bool = True
    max_unmatched_cost: float = 0
    """Of earlier bills whose request is unknown. A worst case below it is no bound."""

    def estimate_cost(self, request: ChatRequest) -> CostEstimate:
        worst_case = self._compute_worst_case(request)
        if worst_case is not None and self.is_price_reliable and worst_case >= self.max_unmatched_cost:
            return CostEstimate(worst_case, worst_case, is_bound=True)
        required = max(worst_case or 0, self.max_cost or 0)
        growth = max(_bound_prompt_tokens(request) / self.max_prompt_tokens, 1) if self.max_prompt_tokens else 1
        return CostEstimate(required, required * growth * _UNBOUNDED_RESERVE_FACTOR, is_bound=False)

    def record_cost(self, cost: float, request: ChatRequest | None = None) -> None:
        self.max_cost = max(cost, self.max_cost or 0)
        if request:
            self.max_prompt_tokens = max(_bound_prompt_tokens(request), self.max_prompt_tokens)
            # A gateway may route to a dearer upstream, add fees, or bill reasoning beyond the token limit.
            if (worst_case := self._compute_worst_case(request)) is not None and cost > worst_case:
                self.is_price_reliable = False
        else:
            self.max_unmatched_cost = max(cost, self.max_unmatched_cost)

    def _compute_worst_case(self, request: ChatRequest) -> float | None:
        info, token_limit = self.info, _get_token_limit(request)
        if not info or info.input_price is None or info.output_price is None or token_limit is None:
            return None
        return _bound_prompt_tokens(request) * info.input_price + token_limit * info.output_price


@dataclass
class GradingBacklog:
    """Outputs that the judge has yet to grade. New ones wait unless all could be graded within the cap."""

    requests_per_output: int
    slots: set[Slot] = field(default_factory=set)
    cost_per_request: float | None = None

    def update_estimate(self, judge: CostModel, request: ChatRequest) -> None:
        if judge.max_cost is not None:
            self.cost_per_request = max(judge.estimate_cost(request).reserved, self.cost_per_request or 0)

    def estimate_cost(self, output_count: int) -> float:
        if not output_count:
            return 0
        if self.cost_per_request is None:
            return math.inf
        return output_count * self.requests_per_output * self.cost_per_request


def _bound_prompt_tokens(request: ChatRequest) -> int:
    text_bytes = sum(len(message.content.encode(errors="replace")) for message in request.messages)
    extra_bytes = sum(
        len(json_bytes(each)) for each in (request.json_schema, request.sampling.extra_request_data) if each
    )
    return text_bytes + extra_bytes + _TEMPLATE_TOKENS_PER_MESSAGE * (len(request.messages) + 1)


def _get_token_limit(request: ChatRequest) -> int | None:
    """`extraRequestData` can replace or remove `maxTokens`."""
    extra = {key.casefold(): value for key, value in (request.sampling.extra_request_data or {}).items()}
    limits = [extra[key] for key in _TOKEN_LIMIT_KEYS if key in extra]
    if request.sampling.max_tokens is not None:
        limits.append(request.sampling.max_tokens)
    return max(limits) if limits and all(type(limit) is int and 0 < limit < 2**53 for limit in limits) else None
