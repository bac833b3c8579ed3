"""What every provider behind an HTTP server shares."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import ClassVar

from pydantic.alias_generators import to_camel

from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.provider import ModelInfo, ProviderSpec
from cannonade.formats.suite import RunConfig
from cannonade.providers.completion import completed
from cannonade.providers.faults import MissingError, RefusedError
from cannonade.providers.http import Http
from cannonade.providers.wire import Json

LOAD_SECONDS = 600
UNLOAD_SECONDS = 60

SAMPLING_FIELDS = tuple(field for field in RunConfig.model_fields if field != "extra_request_data")


def sampling_names(*, without: tuple[str, ...] = (), **renamed: str) -> dict[str, str]:
    """From each name that a server takes to our field. Most servers spell most fields as we do."""
    return {renamed.get(field, field): field for field in SAMPLING_FIELDS if field not in without}


class Server(ABC):
    sampling_names: ClassVar[Mapping[str, str]]
    keep_alive = True

    def __init__(self, spec: ProviderSpec) -> None:
        self.http = Http(spec, self.api_path, keep_alive=self.keep_alive)
        self._unconstrained_models: set[str] = set()
        self._reasoning_templates: set[tuple[str, str]] = set()

    @staticmethod
    def api_path(path: str) -> str:
        """The path that routes are added to, given the path of the user's address."""
        return path.removesuffix("/v1").removesuffix("/api")

    @abstractmethod
    async def models(self) -> list[ModelInfo]: ...

    @abstractmethod
    async def ask(self, request: ChatRequest) -> Completion:
        """Send exactly this request."""

    async def check(self) -> None:
        await self.models()

    async def find(self, model: str) -> ModelInfo | None:
        return next((info for info in await self.models() if info.id == model), None)

    async def chat(self, request: ChatRequest) -> Completion:
        if request.json_schema is None:
            return self._detect_unfinished_reasoning(request, await self.ask(request))
        if request.model not in self._unconstrained_models:
            try:
                return await self.ask(request)
            except RefusedError, MissingError:
                pass  # Servers word this refusal in many ways. The schema was its cause if asking without one works.
        completion = await self.ask(replace(request, json_schema=None))
        self._unconstrained_models.add(request.model)
        return completion

    def _detect_unfinished_reasoning(self, request: ChatRequest, completion: Completion) -> Completion:
        """If the chat template opens the block, cut-off reasoning has no marker, and only earlier outputs reveal it."""
        is_unmarked = completion.finish_reason == "length" and not completion.reasoning and not completion.failure
        if not is_unmarked and not completion.template_opened_reasoning:
            return completion
        template = (request.model, repr(request.sampling.extra_request_data))  # The latter can disable reasoning.
        if completion.template_opened_reasoning:
            self._reasoning_templates.add(template)
        elif template in self._reasoning_templates:
            return completed("", completion.metrics, reasoning=completion.text, finish_reason="length")
        return completion

    def ignored_settings(self, sampling: RunConfig) -> list[str]:
        fields = (field for field in SAMPLING_FIELDS if field not in self.sampling_names.values())
        return [to_camel(field) for field in fields if getattr(sampling, field) is not None]

    async def aclose(self) -> None:
        await self.http.aclose()

    async def wait_until(self, reached: Callable[[], Awaitable[bool]], goal: str, seconds: float) -> None:
        """Servers answer a request to load or unload before it is done."""
        async with self.http.within(seconds, goal):
            while not await reached():
                await asyncio.sleep(0.1)

    def settings(self, sampling: RunConfig) -> Json:
        values = {name: getattr(sampling, field) for name, field in self.sampling_names.items()}
        return {name: value for name, value in values.items() if value is not None}


def conversation(request: ChatRequest) -> Json:
    messages = [{"role": message.role, "content": message.content} for message in request.messages]
    return {"model": request.model, "messages": messages, "stream": True}
