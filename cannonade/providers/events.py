"""Server-sent events in OpenAI's chat format."""

from typing import Any, NoReturn

from cannonade.formats.chat import Completion
from cannonade.providers.completion import REFUSAL_FAILURE
from cannonade.providers.finish_reasons import classify_finish_reason
from cannonade.providers.http import Http
from cannonade.providers.streams import AnswerStream
from cannonade.providers.wire import Json, amount, count, dig, objects, parsed, string

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class ChatEvents(AnswerStream):
    def __init__(self, http: Http, body: Json, timeout_seconds: float | None) -> None:
        super().__init__(http, body, timeout_seconds)
        self._answered = False
        self._refused = False
        self._usage: Json = {}
        self._gateway_cost: Any = None
        self._event = bytearray()
        """The data so far of an event that spans lines."""
        self._stray = bytearray()
        """Whatever is no event: a proxy's complaint, or the whole reply of a server that does not stream."""

    def read(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self._read_data(line[5:])
        elif not line or line == b"\r":
            if self._event:
                self._end_event()
        elif line.startswith(b"\xef\xbb\xbf"):
            self.read(line.lstrip(b"\xef\xbb\xbf"))
        elif not line.startswith(_OTHER_FIELDS):
            self._stray += line + b"\n"
            self.http.limit_size(len(self._stray))

    def finish(self) -> Completion:
        if (reply := parsed(bytes(self._stray)) if self._stray else None) is not None:
            self._read_chunk(reply, "message")
            self.ended = self.ended or "choices" in reply
        # A filtered reply may consist of its finish reason alone.
        if not self._answered and classify_finish_reason(self.finish_reason) in ("stop", "unknown"):
            raise self.http.unreadable(bytes(self._stray or self._event))
        if not self.ended and self.finish_reason is None:
            raise self.cut_short(bytes(self._stray))
        usage = self._usage
        return self.answer.finish(
            finish_reason=self.finish_reason,
            failure=REFUSAL_FAILURE if self._refused else None,
            input_tokens=count(usage.get("prompt_tokens")),
            output_tokens=count(usage.get("completion_tokens")),
            reasoning_tokens=count(dig(usage, "completion_tokens_details", "reasoning_tokens")),
            cached_input_tokens=count(dig(usage, "prompt_tokens_details", "cached_tokens")),
            cost=self._get_cost(),
        )

    def get_cached_tokens(self) -> int:
        usage, details = self._usage, self._usage.get("prompt_tokens_details")
        read_tokens = (
            dig(details, "cached_tokens") or usage.get("cache_read_input_tokens") or usage.get("cached_tokens")
        )
        written_tokens = dig(details, "cache_write_tokens") or usage.get("cache_creation_input_tokens")
        return (count(read_tokens) or 0) + (count(written_tokens) or 0)

    def _get_cost(self) -> float | None:
        usage = self._usage
        # Vercel's gateway_cost is its cost with surcharges.
        costs = map(amount, (usage.get("gateway_cost"), usage.get("cost"), self._gateway_cost))
        cost = next((cost for cost in costs if cost is not None), None)
        if usage.get("is_byok") is True:
            # With the user's own vendor key, OpenRouter's `cost` is only its fee. Otherwise it includes the upstream's.
            upstream_cost = amount(dig(usage, "cost_details", "upstream_inference_cost"))
            return None if upstream_cost is None else upstream_cost + (cost or 0)
        return cost

    def _read_data(self, data: bytes) -> None:
        if len(data) < 12 and data.strip() == b"[DONE]":
            self._end_event()
            self.ended = True
        elif not self._event and (chunk := parsed(data)) is not None:
            self._read_chunk(chunk, "delta")
        elif data.strip():
            self._event += data + b"\n"
            self.http.limit_size(len(self._event))

    def _end_event(self) -> None:
        data = bytes(self._event)
        self._event.clear()
        if data:
            chunk = parsed(data)
            if chunk is None:
                # Skipping it could drop words from the answer.
                raise self.http.unreadable(data)
            self._read_chunk(chunk, "delta")

    def _read_chunk(self, chunk: Json, part: str) -> None:
        if isinstance(usage := chunk.get("usage"), dict):
            self._usage |= usage
        if chunk.get("error") or chunk.get("object") == "error":
            self._raise_reported_error(chunk.get("error") or chunk)
        choices = chunk.get("choices")
        if not isinstance(choices, list) or not choices or not isinstance(choice := choices[0], dict):
            return
        finish_reason = choice.get("finish_reason")
        if choice.get("error") or finish_reason == "error":
            self._raise_reported_error(choice.get("error") or "the model failed partway through its answer")
        if isinstance(delta := choice.get(part) or choice.get("message", choice.get(part)), dict):
            self._answered = True
            self._read_delta(delta)
        if finish_reason:
            # OpenRouter maps upstream reasons that it does not know to `stop`.
            self.set_finish_reason(choice.get("native_finish_reason"))
            self.set_finish_reason(finish_reason)

    def _raise_reported_error(self, report: Any) -> NoReturn:
        error = self.http.faults.of_report(report, self.body)
        error.cost = self._get_cost()
        raise error

    def _read_delta(self, delta: Json) -> None:
        text = delta.get("content") or ""
        reasoning = string(delta.get("reasoning_content") or delta.get("reasoning"))
        refusal = string(delta.get("refusal"))
        if not isinstance(text, str):
            parts = objects(text)
            text = "".join(string(part.get("text")) for part in parts)
            refusal += "".join(string(part.get("refusal")) for part in parts)
            # Mistral's API sends reasoning as content parts.
            reasoning += "".join(string(each.get("text")) for part in parts for each in objects(part.get("thinking")))
        if refusal:
            self._refused, text = True, text or refusal
        if delta.get("tool_calls") or delta.get("function_call"):
            self.answer.has_tool_calls = True
        if not reasoning and "reasoning_details" in delta:
            details = objects(delta["reasoning_details"])
            reasoning = "".join(string(detail.get("text") or detail.get("summary")) for detail in details)
        if "provider_metadata" in delta:
            self._gateway_cost = dig(delta, "provider_metadata", "gateway", "cost") or self._gateway_cost
        self.answer.add(text, reasoning, at=self.arrived)
