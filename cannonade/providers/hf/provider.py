"""The provider: files and downloads here, and everything that needs torch in the worker."""

import asyncio
from typing import Any

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig
from cannonade.formats.usage import Metrics
from cannonade.providers.base import OnProgress
from cannonade.providers.completion import completed, timeout_failure
from cannonade.providers.hf import files
from cannonade.providers.hf.client import Worker, checked
from cannonade.providers.hf.download import download
from cannonade.providers.hf.settings import sorted_out


class HuggingFace:
    """Use one instance for a whole run, on one event loop: each has its own worker, with its own imports to pay."""

    batch_size = 32

    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._starting = asyncio.Lock()

    async def check(self) -> None:
        """There is no server, and no key."""

    async def models(self) -> list[ModelInfo]:
        return [self._info(model) for model in await asyncio.to_thread(files.cached_models)]

    async def find(self, model: str) -> ModelInfo | None:
        found = await asyncio.to_thread(files.stored_if_complete, files.exact_id(model))
        return self._info(found) if found else None

    def ignored_settings(self, sampling: RunConfig) -> list[str]:
        return sorted_out(sampling)[1]

    async def warm_up(self) -> None:
        await self._running_worker()

    async def download(self, model: str, on_progress: OnProgress) -> Download:
        return await download(files.exact_id(model), on_progress)

    async def loaded(self) -> list[str]:
        return self._loaded()

    async def load(self, model: str, sampling: RunConfig) -> None:
        """Also makes the next case run alone, so that every stretch of work gets a measured speed."""
        await self._ready(files.exact_id(model), anew=True)

    async def chat(self, request: ChatRequest) -> Completion:
        model = files.exact_id(request.model)
        worker = await self._ready(model)
        reply = await worker.call(
            "chat",
            model,
            messages=[{"role": message.role, "content": message.content} for message in request.messages],
            settings=sorted_out(request.sampling)[0],
            timeout_seconds=request.timeout_seconds,
            json_schema=request.json_schema,
        )
        return _completion(checked(reply), request)

    async def unload(self, model: str) -> None:
        model, worker = files.exact_id(model), self._worker
        if worker is None or (load := worker.loads.pop(model, None)) is None:
            return
        if load.done() or worker.loads:
            await worker.call("unload", model)  # It fails only if the process has ended, which frees the memory too.
        else:
            await worker.stop()  # Nothing else interrupts a load.

    async def delete(self, model: str) -> None:
        model = files.exact_id(model)
        if files.is_folder(model):
            raise ProviderError(f"{model} is a folder of yours, not a download, so Cannonade does not delete it.")
        await self.unload(model)
        await asyncio.to_thread(files.remove_repository, model)

    async def aclose(self) -> None:
        if self._worker:
            await self._worker.stop()

    async def _running_worker(self) -> Worker:
        async with self._starting:
            if self._worker is None or not self._worker.alive:
                self._worker = await Worker.start()
            return self._worker

    async def _ready(self, model: str, *, anew: bool = False) -> Worker:
        worker = await self._running_worker()
        if anew or model not in worker.loads:
            try:
                stored = files.stored(model)  # Not in a thread: no other request may slip in and load it too.
            except ProviderError as error:
                raise ProviderStoppedError(str(error)) from error
            worker.loads[model] = worker.call("load", model, folder=str(stored.folder), size_bytes=stored.size_bytes)
        load = worker.loads[model]
        reply = await asyncio.shield(load)  # Other requests wait for the same load.
        if "error" in reply and worker.loads.get(model) is load:
            del worker.loads[model]
        checked(reply, ProviderStoppedError)
        return worker

    def _loaded(self) -> list[str]:
        loads = self._worker.loads if self._worker else {}
        return [model for model, load in loads.items() if load.done() and "error" not in load.result()]

    def _info(self, model: files.StoredModel) -> ModelInfo:
        return ModelInfo(model.id, model.digest, model.size_bytes, loaded=model.id in self._loaded())


def _completion(reply: dict[str, Any], request: ChatRequest) -> Completion:
    seconds, tokens = reply["seconds"], reply["output_tokens"]
    metrics = Metrics(
        duration_ms=round(seconds * 1000, 3),
        input_tokens=reply["input_tokens"],
        output_tokens=tokens,
        total_tokens=reply["input_tokens"] + tokens,
    )
    if reply["batched"]:
        metrics.batched = True
    elif tokens:
        first, last = reply["first_token_seconds"], reply["last_token_seconds"]
        metrics.time_to_first_token_ms = round(first * 1000, 3)
        metrics.tokens_per_second = (tokens - 1) / (last - first) if last > first else None
    if request.timeout_seconds and reply["finish_reason"] == "timeout":
        return completed(reply["text"], metrics, failure=timeout_failure(request.timeout_seconds))
    return completed(reply["text"], metrics, finish_reason=reply["finish_reason"])
