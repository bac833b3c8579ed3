"""LM Studio: chats through its OpenAI surface, and models through its native API, which cannot delete them."""

import asyncio
import re
from urllib.parse import quote

from cannonade.errors import ProviderError
from cannonade.formats.limits import MAX_SILENCE_SECONDS
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig
from cannonade.providers.base import OnProgress
from cannonade.providers.openai import OpenAIChat
from cannonade.providers.server import LOAD_SECONDS, UNLOAD_SECONDS, sampling_names
from cannonade.providers.wire import Json, count, dig, objects, parameter_count, string

_MODELS = "/api/v1/models"
_HUGGING_FACE = re.compile(r"(?:https?://)?(?:hf|huggingface)\.co/([^:@]+)(?:[:@](.+))?")


class LMStudio(OpenAIChat):
    chat_route = "/v1/chat/completions"
    sampling_names = sampling_names(without=("min_p",))

    async def models(self) -> list[ModelInfo]:
        return [_info(key, model) for key, model in (await self._listing()).items()]

    async def find(self, model: str) -> ModelInfo | None:
        # An unknown name may be answered by whichever model is loaded, so the name is checked here.
        link = _HUGGING_FACE.fullmatch(model)
        for key, entry in (await self._listing()).items():
            variants = entry.get("variants")
            for name in (key, *(map(string, variants) if isinstance(variants, list) else ())):
                if name.lower() == model.lower():
                    return _info(name, entry)
            if link and _is_from(link[1], link[2], key, entry):
                return _info(key, entry)
        return None

    async def loaded(self) -> list[str]:
        return [info.id for info in await self.models() if info.loaded]

    async def load(self, model: str, sampling: RunConfig) -> None:
        # Loading a loaded model would make a second instance.
        if not await self._instances(model):
            await self.http.call("POST", f"{_MODELS}/load", {"model": model}, seconds=LOAD_SECONDS)

    async def unload(self, model: str) -> None:
        async def is_gone() -> bool:
            return not await self._instances(model)

        for instance in await self._instances(model):
            await self.http.call("POST", f"{_MODELS}/unload", {"instance_id": instance}, seconds=UNLOAD_SECONDS)
        await self.wait_until(is_gone, f"unload {model}", UNLOAD_SECONDS)

    async def download(self, model: str, on_progress: OnProgress) -> Download:
        """LM Studio has no way to cancel a download, so it carries on without us."""
        if found := await self.find(model):
            return Download(found.id, fresh=False)
        before = await self._listing()
        body = {"model": model}
        if link := _HUGGING_FACE.fullmatch(model):
            body = {"model": f"https://huggingface.co/{link[1]}"} | ({"quantization": link[2]} if link[2] else {})
        job = await self.http.call("POST", f"{_MODELS}/download", body, seconds=120)
        if job.get("status") != "already_downloaded":
            await self._follow(model, job, on_progress)
        found = await self.find(model)
        new = [key for key in await self._listing() if key not in before]
        if found is None and len(new) != 1:
            raise ProviderError(f"{self.http.name} has {model} under another name. Use the one that it lists.")
        key = found.id if found else new[0]
        return Download(key, fresh=key in new)

    async def _follow(self, model: str, job: Json, on_progress: OnProgress) -> None:
        route = f"{_MODELS}/download/status/{quote(string(job.get('job_id')), safe='')}"
        done = None
        async with self.http.within(MAX_SILENCE_SECONDS, f"make progress with {model}") as deadline:
            while (job := await self.http.get(route)).get("status") != "completed":
                if job.get("status") != "downloading":
                    state = self.http.faults.quoted(string(job.get("status")))
                    raise ProviderError(f'The download of {model} is "{state}". See the downloads in {self.http.name}.')
                if done != (done := count(job.get("downloaded_bytes")) or 0):
                    on_progress(done, count(job.get("total_size_bytes")))
                    deadline.reschedule(asyncio.get_running_loop().time() + MAX_SILENCE_SECONDS)
                await asyncio.sleep(0.25)

    async def _instances(self, model: str) -> list[str]:
        listing = await self._listing()
        key = model if model in listing else model.partition("@")[0]
        return [string(instance.get("id")) for instance in objects(dig(listing, key, "loaded_instances"))]

    async def _listing(self) -> dict[str, Json]:
        models = await self.http.listing(_MODELS, "models")
        return {model["key"]: model for model in models if string(model.get("key")) and model.get("type") == "llm"}


def _info(name: str, model: Json) -> ModelInfo:
    return ModelInfo(
        name,
        size_bytes=count(model.get("size_bytes")),
        parameters=parameter_count(model.get("params_string")),
        quantization=string(dig(model, "quantization", "name")) or None,
        loaded=bool(model.get("loaded_instances")),
        context_length=count(model.get("max_context_length")),
    )


def _is_from(repository: str, quantization: str | None, key: str, model: Json) -> bool:
    """The publisher, the name and any quantisation all have to agree."""
    name = key.partition("@")[0].rpartition("/")[2]
    listed = f"{string(model.get('publisher'))}/{name}".lower().removesuffix("-gguf")
    same_size = quantization is None or quantization.lower() == string(dig(model, "quantization", "name")).lower()
    return same_size and listed == repository.lower().removesuffix("-gguf")
