"""llama-server, with its one model or as a router of many."""

import asyncio
import re

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.limits import MAX_SILENCE_SECONDS
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig
from cannonade.providers.base import OnProgress
from cannonade.providers.completion import completed
from cannonade.providers.faults import MissingError
from cannonade.providers.openai import OpenAIChat
from cannonade.providers.server import LOAD_SECONDS, UNLOAD_SECONDS, sampling_names
from cannonade.providers.wire import Json, count, dig, objects, parsed, string

_QUANTIZATION = re.compile(r"\b(I?Q\d\w*|B?F16|F32)\b", re.IGNORECASE)


class LlamaCpp(OpenAIChat):
    chat_route = "/v1/chat/completions"
    sampling_names = sampling_names()
    keep_alive = False  # It closes the connection after a stream without saying so, under the next request.

    async def check(self) -> None:
        async def is_ready() -> bool:
            try:
                await self._is_router()  # Unlike the listing, this needs the key.
            except ProviderUnavailableError as error:
                if "loading model" not in str(error).lower():
                    raise
                return False
            return True

        await self.wait_until(is_ready, "finish loading its model", LOAD_SECONDS)

    async def ask(self, request: ChatRequest) -> Completion:
        completion = await super().ask(request)
        if request.messages and request.messages[-1].role == "assistant":
            # The server continues that message and repeats it first. Only the rest is the model's.
            return completed(
                completion.text.removeprefix(request.messages[-1].content),
                completion.metrics,
                reasoning=completion.reasoning,
                finish_reason=completion.finish_reason,
                failure=completion.failure,
            )
        return completion

    async def models(self) -> list[ModelInfo]:
        return [
            ModelInfo(
                name,
                size_bytes=count(dig(model, "meta", "size")),
                parameters=count(dig(model, "meta", "n_params")),
                quantization=match[0].upper() if (match := _QUANTIZATION.search(name)) else None,
                loaded=_state(model) == "loaded",
                context_length=count(dig(model, "meta", "n_ctx")),
            )
            for name, model in (await self._listing()).items()
            if _state(model) != "downloading"
        ]

    async def find(self, model: str) -> ModelInfo | None:
        # A server with one model answers to any name, so the name is checked here.
        models = await self.models()
        matches = (
            [info for info in models if info.id == model]
            or [info for info in models if _plain(info.id) == _plain(model)]
            or [info for info in models if _is_download_of(info.id, model)]
        )
        if len(matches) > 1:
            raise ProviderError(f"{self.http.name} has {' and '.join(info.id for info in matches)}. Name one of them.")
        return matches[0] if matches else None

    async def loaded(self) -> list[str]:
        return [name for name, model in (await self._listing()).items() if _state(model) in ("loaded", "loading")]

    async def load(self, model: str, sampling: RunConfig) -> None:
        async def is_loaded() -> bool:
            entry = await self._entry(model)
            if _state(entry) == "unloaded" and dig(entry, "status", "failed"):
                raise ProviderError(f"{self.http.name} could not load {model}. The server's log says why.")
            return _state(entry) in ("loaded", "sleeping")

        if _state(await self._entry(model)) == "unloaded":
            await self.http.call("POST", "/models/load", {"model": model})
        await self.wait_until(is_loaded, f"load {model}", LOAD_SECONDS)

    async def unload(self, model: str) -> None:
        """A server with one model cannot let go of it, and is left as it is."""

        async def is_gone() -> bool:
            return model not in await self.loaded()

        if await self._is_router() and not await is_gone():
            await self.http.call("POST", "/models/unload", {"model": model})
            await self.wait_until(is_gone, f"unload {model}", UNLOAD_SECONDS)

    async def delete(self, model: str) -> None:
        await self._need_router(f"delete {model}")
        await self._entry(model)
        await self.unload(model)
        try:
            await self.http.call("DELETE", "/models", query={"model": model})
        except MissingError:
            raise ProviderError(f"Deleting {model} needs a newer llama.cpp on {self.http.name}.") from None

    async def download(self, model: str, on_progress: OnProgress) -> Download:
        if found := await self.find(model):
            return Download(found.id, fresh=False)
        await self._need_router(f"download {model}")
        before = await self._listing()
        try:
            received = await self._fetch(model, on_progress)
        except MissingError:
            raise ProviderError(
                f"{self.http.name} has no model {model}, and downloading it needs a newer llama.cpp."
            ) from None
        names = [name for name in await self._listing() if _is_download_of(name, model)]
        candidates = [name for name in names if name not in before] or names
        if len(candidates) != 1:
            raise ProviderError(f"{self.http.name} downloaded {model}, but under another name. Use the listed one.")
        # The user's file may be listed with no quantisation, or have reached the cache after the server listed that.
        name, repository = candidates[0].lower(), candidates[0].lower().partition(":")[0]
        had_it = any(each.lower() in (name, repository, f"{repository}:latest") for each in before)
        return Download(candidates[0], fresh=received and not had_it)

    async def _fetch(self, model: str, on_progress: OnProgress) -> bool:
        """Whether the server had anything to fetch."""
        listening, receiving, finished = asyncio.Event(), asyncio.Event(), asyncio.Event()

        def take(lines: list[bytes]) -> None:
            listening.set()
            for event in objects([parsed(line.removeprefix(b"data:")) for line in lines]):
                if not _is_download_of(string(event.get("model")), model):
                    continue
                if event.get("event") == "download_failed":
                    reason = self.http.faults.quoted(str(event.get("data") or "no reason given"))
                    raise ProviderError(f"{self.http.name} could not download {model}: {reason}")
                if event.get("event") == "download_finished":
                    finished.set()
                elif event.get("event") == "download_progress":
                    receiving.set()
                    on_progress(*_progress(event.get("data")))
                    deadline.reschedule(asyncio.get_running_loop().time() + MAX_SILENCE_SECONDS)

        async with self.http.within(MAX_SILENCE_SECONDS, f"make progress with {model}") as deadline:
            events = asyncio.create_task(self.http.stream("GET", "/models/sse", None, take))
            try:
                await self._reach(listening, events)
                await self.http.call("POST", "/models", {"model": model}, seconds=120)
                await self._reach(finished, events)
            except asyncio.CancelledError:
                # Unloading is how a download is stopped.
                stop = self.http.call("POST", "/models/unload", {"model": model}, seconds=3)
                await asyncio.gather(stop, return_exceptions=True)
                raise
            finally:
                events.cancel()
                await asyncio.gather(events, return_exceptions=True)
        return receiving.is_set()

    async def _reach(self, point: asyncio.Event, events: asyncio.Task[None]) -> None:
        while not point.is_set():
            if events.done():
                events.result()
                raise ProviderUnavailableError(f"{self.http.name} stopped partway through a download.")
            await asyncio.wait([events], timeout=0.05)

    async def _is_router(self) -> bool:
        return (await self.http.get("/props")).get("role") == "router"

    async def _need_router(self, goal: str) -> None:
        if not await self._is_router():
            raise ProviderError(
                f"{self.http.name} serves only {', '.join(await self._listing())}, and cannot {goal}. "
                "Start it with --models-dir to manage models."
            )

    async def _listing(self) -> dict[str, Json]:
        return {model["id"]: model for model in await self.http.listing("/models", "data") if string(model.get("id"))}

    async def _entry(self, model: str) -> Json:
        entry = (await self._listing()).get(model)
        if entry is None:
            raise MissingError(f"{self.http.name} has no model {model}. `cannonade models list` shows what it has.")
        return entry


def _state(model: Json) -> str:
    return string(dig(model, "status", "value")) or "loaded"


def _plain(name: str) -> str:
    return name.lower().removesuffix(".gguf")


def _is_download_of(name: str, model: str) -> bool:
    """With no quantisation named, the server picks one and adds it to the id."""
    return model.lower() in (name.lower(), name.lower().partition(":")[0])


def _progress(data: object) -> tuple[int, int | None]:
    by_address = dig(data, "progress") or data
    files = objects(list(by_address.values())) if isinstance(by_address, dict) else []
    done, size = (sum(count(file.get(field)) or 0 for file in files) for field in ("done", "total"))
    return done, size or None
