"""One streamed answer, from the request to its end, within the case's time and our limits."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import replace

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.chat import Completion
from cannonade.formats.limits import MAX_SILENCE_SECONDS, MEGABYTE
from cannonade.providers.completion import CompletionBuilder
from cannonade.providers.faults import BrokenConnectionError, InvalidOutputError, SilenceError
from cannonade.providers.finish_reasons import classify_finish_reason
from cannonade.providers.http import Http
from cannonade.providers.truncation import is_prompt_truncated
from cannonade.providers.wire import Json, string

_MAX_LINES_WITHOUT_TOKEN = 50_000
_MAX_STREAM_BYTES = 1_000 * MEGABYTE
_USAGE_SECONDS = 5  # Token counts and cost follow the finish reason.
_CLOSING_SECONDS = 0.05  # A connection can be used again only if its reply was read to the very end.


class AnswerStream(ABC):
    """A subclass reads one dialect's lines into `answer`."""

    def __init__(self, http: Http, body: Json, timeout_seconds: float | None) -> None:
        self.http = http
        self.body = body
        self.answer = CompletionBuilder()
        self.arrived = 0.0
        """When the line being read came in."""
        self.finish_reason: str | None = None
        self.ended = False
        """The end marker was seen."""
        self._timeout_seconds = timeout_seconds
        self._deadline = asyncio.timeout(timeout_seconds or MAX_SILENCE_SECONDS)
        self._lines_without_token = 0
        self._bytes = 0

    @abstractmethod
    def read(self, line: bytes) -> None: ...

    @abstractmethod
    def finish(self) -> Completion:
        """No more lines will come."""

    def get_cached_tokens(self) -> int:
        """Return the prompt tokens that were read from or written to the server's cache."""
        return 0

    def set_finish_reason(self, value: object) -> None:
        """A stream can carry several. Azure's `content_filter` may precede or follow `stop`, and takes precedence."""
        if (reason := string(value)) and _get_severity(reason) >= _get_severity(self.finish_reason):
            self.finish_reason = self.http.key.hidden_in_answer(reason, cut=False)

    def cut_short(self, last_words: bytes = b"") -> ProviderError:
        detail = f": {self.http.faults.quoted(last_words)}" if last_words.strip() else "."
        return ProviderUnavailableError(f"{self.http.name} stopped partway through its answer{detail}")

    async def ask(self, route: str) -> Completion:
        try:
            completion = await self._read_completion(route)
        except InvalidOutputError as error:
            completion = self.answer.finish(failure=str(error))
        # Some servers leave the cached tokens out of the input tokens.
        input_tokens = completion.metrics.input_tokens
        if input_tokens and is_prompt_truncated(self.body["messages"], max(input_tokens, self.get_cached_tokens())):
            raise ProviderError(
                f"{self.http.name} truncated the prompt: it reported only {input_tokens:,} input tokens. "
                "Increase the server's context length, or shorten the prompt.",
                cost=completion.metrics.cost,
            )
        return self._without_key(completion)

    async def _read_completion(self, route: str) -> Completion:
        try:
            async with self._deadline:
                await self.http.stream("POST", route, self.body, self._take)
        except TimeoutError:
            if not self._complete:
                if not self._timeout_seconds:
                    raise SilenceError(f"{self.http.name} sent no token for {MAX_SILENCE_SECONDS} seconds.") from None
                return self.answer.timed_out(self._timeout_seconds)
        except BrokenConnectionError:
            if not self._complete:
                raise
        return self.finish()

    @property
    def _complete(self) -> bool:
        return self.ended or self.finish_reason is not None

    def _take(self, lines: list[bytes]) -> None:
        if self.ended:
            return
        self.arrived = time.perf_counter()
        characters, was_complete = self.answer.characters, self._complete
        for line in lines:
            self.read(line)
            if self.ended:
                break
        self._bytes += sum(map(len, lines))
        self._lines_without_token = 0 if self.answer.characters > characters else self._lines_without_token + len(lines)
        if self._lines_without_token > _MAX_LINES_WITHOUT_TOKEN or self._bytes > _MAX_STREAM_BYTES:
            raise ProviderError(f"{self.http.name} kept sending data that is no part of an answer, so we hung up.")
        if self.ended or (self._complete and not was_complete):
            self.answer.stop_clock()
            self._allow(_CLOSING_SECONDS if self.ended else _USAGE_SECONDS)
        elif self.answer.characters > characters and not self._timeout_seconds:
            self._allow(MAX_SILENCE_SECONDS)

    def _allow(self, seconds: float) -> None:
        self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def _without_key(self, completion: Completion) -> Completion:
        key = self.http.key
        cut = completion.failure is not None or completion.finish_reason == "length"
        return replace(
            completion,
            text=key.hidden_in_answer(completion.text, cut=cut),
            reasoning=completion.reasoning and key.hidden_in_answer(completion.reasoning, cut=cut),
        )


def _get_severity(finish_reason: str | None) -> int:
    if finish_reason is None:
        return 0
    return {"unknown": 1, "stop": 2, "length": 3, "tool_call": 3}.get(classify_finish_reason(finish_reason), 4)
