"""What a server's refusal means: for this case alone, for a while, or for every case."""

import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from cannonade.errors import ProviderError, ProviderStoppedError, ProviderUnavailableError, RateLimitedError
from cannonade.formats.text import one_line
from cannonade.providers.error_text import ErrorText
from cannonade.providers.keys import Key
from cannonade.providers.wire import Json, amount, count, dig, objects, parsed, string


class RefusedError(ProviderError):
    """The server found fault with this request."""


class MaxTokensUnsupportedError(RefusedError):
    """The model takes `max_completion_tokens` instead of `max_tokens`."""


class InvalidOutputError(ProviderError):
    """The server rejected what the model generated. This is the model's failure, although the status is 500."""


class MissingError(ProviderStoppedError):
    """The server has no such route or model."""


class UnreachableError(ProviderUnavailableError):
    """No connection was made, so the request cannot be to blame."""


class BrokenConnectionError(ProviderUnavailableError):
    """The connection was made, and lost."""


class SilenceError(ProviderError):
    """The server took the request and sent no token for too long."""


_SPENT = re.compile("insufficient_quota|insufficient_funds|credit balance is too low", re.IGNORECASE)
_BAD_KEY = re.compile("invalid_api_key|authentication_error|api key not valid", re.IGNORECASE)
_NO_MODEL = re.compile(r"model_not_found|model \S+ not found|not a valid model|invalid model name", re.IGNORECASE)
_MODERATED = re.compile("moderat|flagged|guardrail|content.(filter|policy)|blocked", re.IGNORECASE)
# Sent with status 500 although the request is at fault: an option's type (Ollama), or a schema.
_OUR_MISTAKE = re.compile("must be of type|json.schema|response_format|grammar|invalid format", re.IGNORECASE)
# Ollama's repetition limit and tool call parser, and llama.cpp's output parser in its current and earlier wording.
_INVALID_OUTPUT = re.compile(
    r"token repeat limit reached|error parsing tool call|does not match the expected (\S+ )?format"
    "|failed to parse input at pos",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile("request.too.large", re.IGNORECASE)
# vLLM's error for a limit that is too large also names `max_tokens`, so both patterns must match.
_MAX_TOKENS = re.compile("max_tokens")
_UNSUPPORTED = re.compile("unsupported|not supported", re.IGNORECASE)


@dataclass(frozen=True)
class Faults:
    """Words one server's errors, with its key hidden."""

    server: str
    key: Key

    def quoted(self, text: str | bytes) -> str:
        start = text[:2000]
        return one_line(
            self.key.hidden_in_message(start if isinstance(start, str) else start.decode(errors="replace")), 400
        )

    def of_status(self, status: int, body: bytes, retry_after: str | None, request_body: Json | None) -> ProviderError:
        reply = parsed(body) or {}
        error = reply.get("error") or reply
        text = ErrorText(self.quoted(_said(error) or body), _labels(error), _get_prompts(request_body))
        return self._classify_error(status, f"answered {status}", text, retry_after)

    def of_report(self, error: Any, request_body: Json | None = None) -> ProviderError:
        """For an error inside a reply whose status was 200."""
        status, labels = count(dig(error, "code")) or 0, _labels(error)
        if not 400 <= status < 600:
            status = 429 if "rate_limit" in labels else 400 if "invalid_request" in labels else 500
        text = ErrorText(self.quoted(_said(error) or str(error)), labels, _get_prompts(request_body))
        return self._classify_error(status, "reported an error", text, None)

    def _classify_error(self, status: int, summary: str, text: ErrorText, retry_after: str | None) -> ProviderError:
        message = f"{self.server} {summary}: {text.message or 'no reason given'}"
        sentence = message.rstrip(".") + "."
        # Checked first, because these errors may quote the model's output.
        if status >= 500 and text.contains(_INVALID_OUTPUT):
            return InvalidOutputError(message)
        if status == 429 and text.contains(_TOO_LARGE):
            return ProviderError(
                f"{sentence} It exceeds the rate limit by itself: shorten the prompt or lower maxTokens."
            )
        if status == 402 or text.contains(_SPENT):
            return ProviderStoppedError(f"{sentence} Add credit to the account.")
        if status == 403 and text.contains(_MODERATED):
            return ProviderError(message)
        if status in (401, 403) or text.contains(_BAD_KEY):
            return ProviderStoppedError(f"{sentence} {self.key.advice}")
        if status in (404, 405) or text.contains(_NO_MODEL):
            return MissingError(f"{sentence} Check the model's name and the provider's address.")
        wait_seconds = _wait_seconds(retry_after) if retry_after else None
        if status == 429 or (status >= 500 and wait_seconds):
            return RateLimitedError(message, wait_seconds)
        if status == 408 or (status >= 500 and status != 501 and not text.contains(_OUR_MISTAKE)):
            return ProviderUnavailableError(message)
        if text.contains(_MAX_TOKENS) and text.contains(_UNSUPPORTED):
            return MaxTokensUnsupportedError(message)
        return RefusedError(message)


def _get_prompts(request_body: Json | None) -> list[str]:
    return [message["content"] for message in objects(dig(request_body, "messages"))]


def _said(error: Any) -> str:
    # OpenRouter's own message may be just "Provider returned error", with the upstream's in `raw`.
    parts = (error, dig(error, "message"), dig(error, "detail"), dig(error, "metadata", "raw"))
    return " ".join(part for part in parts if string(part))


def _labels(error: Any) -> str:
    fields = (dig(error, "code"), dig(error, "type"), dig(error, "param"), dig(error, "metadata", "error_type"))
    return " ".join(map(string, fields))


def _wait_seconds(retry_after: str) -> float | None:
    try:
        date = parsedate_tz(retry_after)
        return max(0, mktime_tz(date) - time.time()) if date else amount(retry_after)
    except ValueError, OverflowError:
        return None
