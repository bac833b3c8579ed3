"""Asking models outside a run: the Playground's messages, and the judge of a pasted answer."""

import asyncio
import functools
import threading
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from cannonade.errors import ConflictError, InputError
from cannonade.evaluators import Grader, Judge, needs_judge
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.evaluation import Grade
from cannonade.formats.plan import JudgePlan
from cannonade.formats.provider import ModelSpec, ProviderSpec
from cannonade.formats.suite import Case, Message
from cannonade.planning.accounts import connected
from cannonade.planning.packages import check_model_packages
from cannonade.providers import open_provider
from cannonade.providers.base import Loads, Provider
from cannonade.store.home import Home
from cannonade.store.locks import is_held, try_lock
from cannonade.store.settings import find_model, read_preferences, read_settings, server_lock_path

IDLE_SECONDS = 300
_WATCH_SECONDS = 1


def in_background[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    """On a loop that outlives the page's script, which every click starts anew."""
    return asyncio.run_coroutine_threadsafe(work, _loop())


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cannonade-bench", daemon=True).start()
    return loop


@functools.cache
def bench_for(home: Home) -> Bench:
    return Bench(home)


class Bench:
    """Keeps one in-process model loaded between requests. Its coroutines belong on one event loop."""

    def __init__(self, home: Home, idle_seconds: float = IDLE_SECONDS) -> None:
        self.loaded: ModelSpec | None = None
        self._home = home
        self._idle_seconds = idle_seconds
        self._model: ModelSpec | None = None
        self._provider: Provider | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._used_at = 0.0
        self._local_turn = asyncio.Lock()

    async def ask(self, model: ModelSpec, request: ChatRequest) -> Completion:
        check_model_packages(model)
        async with self._server_to_itself(model.provider), self._provider_of(model) as provider:
            found = await provider.find(model.name)
            if found is None:
                raise InputError(f'{model.provider.name} has no model "{model.name}". The Models page lists and adds.')
            if isinstance(provider, Loads):
                await provider.load(found.id, request.sampling)
            if provider is self._provider:
                self.loaded = model
            return await provider.chat(replace(request, model=found.id))

    async def grade(self, case: Case, answer: str) -> Grade:
        judge = self._judge() if needs_judge(case) else None
        async with Grader(judge, embedding_model=read_preferences(self._home).value.embedding_model) as grader:
            return await grader.grade(case, answer)

    async def release(self, model: ModelSpec) -> None:
        """If it is the one in memory, and once it has answered."""
        async with self._local_turn:
            if self._model == model:
                await self._release()

    def _judge(self) -> Judge:
        settings = read_settings(self._home).value.judge
        if not settings.provider_instance_id or not settings.model_id:
            raise InputError("llm_rubric and g_eval need a judge. Choose one on the Settings page.")
        model = find_model(self._home, f"{settings.provider_instance_id}:{settings.model_id}")
        judge = JudgePlan(model=model, settings=settings)

        async def chat(messages: Sequence[Message], schema: dict[str, Any]) -> Completion:
            return await self.ask(model, judge.request(model.name, messages, schema))

        return Judge(model.label, chat)

    @asynccontextmanager
    async def _server_to_itself(self, spec: ProviderSpec) -> AsyncIterator[None]:
        if spec.hosted:
            yield
            return
        async with self._local_turn:
            lock = try_lock(server_lock_path(self._home, spec), wait_seconds=0.1)
            if lock is None:
                raise ConflictError(
                    f"A run is using {spec.name}, and a message now would spoil its timings. Wait for it."
                )
            try:
                yield
            finally:
                lock.release()

    @asynccontextmanager
    async def _provider_of(self, model: ModelSpec) -> AsyncIterator[Provider]:
        if model.provider.type != "hf":
            async with connected(model.provider) as provider:
                yield provider
            return
        if self._provider is None or self._model != model:
            await self._release()
            self._model, self._provider = model, open_provider(model.provider)
            self._watcher = asyncio.create_task(self._release_when_due(model))
        try:
            yield self._provider
        finally:
            self._used_at = time.monotonic()

    async def _release_when_due(self, model: ModelSpec) -> None:
        """When it has sat idle, or when a run needs the memory."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            async with self._local_turn:
                idle = time.monotonic() - self._used_at > self._idle_seconds
                if idle or is_held(server_lock_path(self._home, model.provider)):
                    self._watcher = None
                    return await self._release()

    async def _release(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        provider = self._provider
        self._model = self._provider = self._watcher = self.loaded = None
        if provider:
            await provider.aclose()
