"""From fragments to a completion, with one clock and one set of rules for every provider."""

import time
from dataclasses import replace

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.chat import Completion
from cannonade.formats.journal import Answered
from cannonade.formats.limits import MAX_ANSWER_CHARACTERS
from cannonade.formats.text import one_line
from cannonade.formats.usage import Metrics
from cannonade.providers.finish_reasons import FinishKind, classify_finish_reason
from cannonade.providers.reasoning import split_reasoning

TOKEN_LIMIT_FAILURE = "Token limit reached before an answer"
REASONING_FAILURE = "The output contains reasoning but no answer"
TOOL_CALL_FAILURE = "The output contains tool calls but no answer"
REFUSAL_FAILURE = "The model refused the request"
REPEAT_FAILURE = "The server stopped the model for repeating itself"

_FAILURES_BY_FINISH_KIND: dict[FinishKind, str] = {
    "filtered": "A content filter blocked the output",
    "refused": REFUSAL_FAILURE,
    "invalid_tool_call": "The model produced an invalid tool call",
    "repetition": REPEAT_FAILURE,
}

# Fragments that arrive closer together than this were buffered on the way, and say nothing of the model's speed.
_BURST_SECONDS = 0.005


def timeout_failure(timeout_seconds: float) -> str:
    return f"Timed out after {timeout_seconds * 1000:.10g}ms"


def completed(
    text: str,
    metrics: Metrics,
    *,
    reasoning: str | None = None,
    finish_reason: str | None = None,
    failure: str | None = None,
    has_tool_calls: bool = False,
) -> Completion:
    """Separate inline reasoning, and set `failure` if the output is not an answer. Also applies to stored outputs.

    Raises `ProviderUnavailableError` if `finish_reason` says that the server aborted the generation.
    """
    output, kind = split_reasoning(text), classify_finish_reason(finish_reason)
    reasoning = "\n".join(filter(None, (reasoning, output.reasoning))) or None
    if failure is None:
        if kind == "aborted":
            message = _append_finish_reason("The server aborted the generation", finish_reason)
            raise ProviderUnavailableError(message, cost=metrics.cost)
        if kind in _FAILURES_BY_FINISH_KIND:
            failure = _append_finish_reason(_FAILURES_BY_FINISH_KIND[kind], finish_reason)
        elif not output.answer.strip():
            if kind == "length":
                failure = TOKEN_LIMIT_FAILURE
            elif kind == "tool_call" or has_tool_calls or output.has_tool_calls:
                failure = TOOL_CALL_FAILURE
            elif reasoning or output.reasoning is not None:
                failure = REASONING_FAILURE
            elif kind == "unknown":
                failure = _append_finish_reason("The output is empty", finish_reason)
    # Reports and evaluators recognize the token limit by the value "length".
    finish_reason = "length" if kind == "length" else finish_reason
    return Completion(output.answer, metrics, reasoning, finish_reason, failure, output.lacks_opening_marker)


def reclassify_answer(answer: Answered) -> Answered:
    """Apply `completed` to a stored output: it may contain reasoning, or have been filtered or aborted."""
    if answer.error:
        return answer
    try:
        completion = completed(answer.output, Metrics(), reasoning=answer.reasoning, finish_reason=answer.finish_reason)
    except ProviderError as error:
        return replace(answer, error=str(error), errored=True)
    return replace(
        answer,
        output=completion.text,
        reasoning=completion.reasoning,
        finish_reason=completion.finish_reason,
        error=completion.failure,
    )


def _append_finish_reason(message: str, finish_reason: str | None) -> str:
    return f"{message} (finish reason: {one_line(finish_reason or '', 100)})"


class CompletionBuilder:
    """Collects one answer. The clock starts when it is made, so make it just before asking."""

    def __init__(self) -> None:
        self.characters = 0
        self.has_tool_calls = False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._started = time.perf_counter()
        self._first_token: float | None = None
        self._last_token = self._started
        self._stopped: float | None = None

    def add(self, text: str = "", reasoning: str = "", *, at: float | None = None) -> None:
        """Take a fragment, which arrived now or `at` that reading of `time.perf_counter`."""
        if not text and not reasoning:
            return
        self._last_token = at or time.perf_counter()
        self._first_token = self._first_token or self._last_token
        self.characters += len(text) + len(reasoning)
        if self.characters > MAX_ANSWER_CHARACTERS:
            raise ProviderError(
                f"The answer passed the limit of {MAX_ANSWER_CHARACTERS:,} characters. Set maxTokens to end it sooner."
            )
        self._text.append(text)
        self._reasoning.append(reasoning)

    def stop_clock(self) -> None:
        """The model has finished, though its token counts may still be on their way."""
        self._stopped = self._stopped or time.perf_counter()

    def finish(
        self,
        *,
        finish_reason: str | None = None,
        failure: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        cached_input_tokens: int | None = None,
        cost: float | None = None,
    ) -> Completion:
        """`output_tokens` includes `reasoning_tokens`."""
        reasoning = _joined(self._reasoning)
        # Reasoning that was kept from us was done before the first token that we saw.
        unseen_tokens = 0 if reasoning else reasoning_tokens or 0
        metrics = Metrics(
            duration_ms=self._milliseconds(self._stopped or time.perf_counter()),
            time_to_first_token_ms=self._milliseconds(self._first_token) if self._first_token else None,
            tokens_per_second=self._speed((output_tokens or 0) - unseen_tokens),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            total_tokens=None if input_tokens is None or output_tokens is None else input_tokens + output_tokens,
            reasoning_tokens=reasoning_tokens,
            cached_input_tokens=cached_input_tokens,
            cost=cost,
        )
        return completed(
            _joined(self._text),
            metrics,
            reasoning=reasoning,
            finish_reason=finish_reason,
            failure=failure,
            has_tool_calls=self.has_tool_calls,
        )

    def timed_out(self, timeout_seconds: float) -> Completion:
        return self.finish(failure=timeout_failure(timeout_seconds))

    def _milliseconds(self, moment: float) -> float:
        return round((moment - self._started) * 1000, 3)

    def _speed(self, tokens: int) -> float | None:
        seconds = self._last_token - (self._first_token or self._last_token)
        return (tokens - 1) / seconds if tokens >= 2 and seconds >= _BURST_SECONDS else None


def _joined(fragments: list[str]) -> str:
    # A JavaScript server may split a surrogate pair between two fragments. The round trip mends it.
    return "".join(fragments).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
