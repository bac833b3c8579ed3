"""Ollama, through its native API: its OpenAI surface drops settings and cuts long prompts."""

import asyncio
import re

from cannonade.errors import ProviderError, ProviderUnavailableError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.limits import MAX_SILENCE_SECONDS
from cannonade.formats.provider import Download, ModelInfo
from cannonade.formats.suite import RunConfig
from cannonade.providers.base import OnProgress
from cannonade.providers.completion import REPEAT_FAILURE
from cannonade.providers.extra import with_extra
from cannonade.providers.faults import MissingError
from cannonade.providers.http import Http
from cannonade.providers.server import LOAD_SECONDS, UNLOAD_SECONDS, Server, conversation, sampling_names
from cannonade.providers.streams import AnswerStream
from cannonade.providers.wire import Json, count, dig, parameter_count, parsed, string

_REPEATS = 5  # Ollama stops at about 30, but may merge some of them into one fragment.


class ChatLines(AnswerStream):
    def __init__(self, http: Http, body: Json, timeout_seconds: float | None) -> None:
        super().__init__(http, body, timeout_seconds)
        self._last: Json = {}
        self._fragment = ""
        self._repeats = 0

    def read(self, line: bytes) -> None:
        if not line.strip():
            return
        self._last = chunk = _read_line(self.http, line, self.body)
        text, reasoning = string(dig(chunk, "message", "content")), string(dig(chunk, "message", "thinking"))
        self.answer.add(text, reasoning, at=self.arrived)
        self.answer.has_tool_calls |= bool(dig(chunk, "message", "tool_calls"))
        fragment = (text + reasoning).strip()
        self._repeats = self._repeats + 1 if fragment == self._fragment else 1
        self._fragment = fragment
        self.ended = chunk.get("done") is True

    def finish(self) -> Completion:
        if not self.ended:
            # Ollama ends the stream without a word when a model repeats one token.
            if self._repeats >= _REPEATS and self.answer.characters:
                return self.answer.finish(failure=REPEAT_FAILURE)
            raise self.cut_short()
        self.set_finish_reason(self._last.get("done_reason"))
        if self.finish_reason in ("load", "unload"):
            raise ProviderError(f"{self.http.name} generated nothing, because the case has no message.")
        return self.answer.finish(
            finish_reason=self.finish_reason,
            input_tokens=count(self._last.get("prompt_eval_count")),
            output_tokens=count(self._last.get("eval_count")),
        )


class Ollama(Server):
    sampling_names = sampling_names(max_tokens="num_predict")

    async def ask(self, request: ChatRequest) -> Completion:
        body = conversation(request) | self._tuning(request.sampling)
        if request.json_schema is not None:
            body["format"] = request.json_schema
        return await ChatLines(self.http, body, request.timeout_seconds).ask("/api/chat")

    async def models(self) -> list[ModelInfo]:
        installed, running = await self._listing("/api/tags"), await self._listing("/api/ps")
        return [
            ModelInfo(
                name,
                digest=string(model.get("digest")) or None,
                size_bytes=count(model.get("size")),
                parameters=parameter_count(dig(model, "details", "parameter_size")),
                quantization=string(dig(model, "details", "quantization_level")) or None,
                loaded=name in running,
                context_length=count(dig(running, name, "context_length")),
            )
            for name, model in installed.items()
        ]

    async def find(self, model: str) -> ModelInfo | None:
        installed = {_full_name(info.id): info for info in await self.models()}
        name = _full_name(model)
        host, _, rest = name.partition("/")
        if host in ("hf.co", "huggingface.co"):
            return installed.get(name) or installed.get(f"hf.co/{rest}") or installed.get(f"huggingface.co/{rest}")
        if name not in installed and "/" in rest and _full_name(rest) in installed:
            # Listings leave out the default host, and only the server knows whether this is it.
            try:
                await self.http.call("POST", "/api/show", {"model": model})
            except MissingError:
                return None
            return installed[_full_name(rest)]
        return installed.get(name)

    async def download(self, model: str, on_progress: OnProgress) -> Download:
        # Pulling an installed model succeeds too, and replaces it if its tag has moved.
        if found := await self.find(model):
            return Download(found.id, fresh=False)
        before = await self._listing("/api/tags")
        await self._pull(model, on_progress)
        found = await self.find(model)
        if found is None:
            raise ProviderError(f"{self.http.name} pulled {model}, but does not list it. Name it as its listing does.")
        return Download(found.id, fresh=found.id not in before)

    async def loaded(self) -> list[str]:
        return list(await self._listing("/api/ps"))

    async def load(self, model: str, sampling: RunConfig) -> None:
        # With other options, such as num_ctx, the first chat would load it again.
        body = {"model": model, "stream": False, "keep_alive": "1h", "options": self._tuning(sampling)["options"]}
        await self.http.call("POST", "/api/generate", body | {"shift": False}, seconds=LOAD_SECONDS)

    async def unload(self, model: str) -> None:
        async def is_gone() -> bool:
            return _full_name(model) not in map(_full_name, await self.loaded())

        if not await is_gone():
            await self.http.call("POST", "/api/generate", {"model": model, "keep_alive": 0}, seconds=UNLOAD_SECONDS)
            await self.wait_until(is_gone, f"unload {model}", UNLOAD_SECONDS)

    async def delete(self, model: str) -> None:
        await self.unload(model)
        await self.http.call("DELETE", "/api/delete", {"model": model})

    def _tuning(self, sampling: RunConfig) -> Json:
        # By default Ollama drops the start of a prompt that, alone or with its answer, outgrows the context.
        tuning = {"options": self.settings(sampling), "truncate": False, "shift": False}
        return with_extra(tuning, sampling.extra_request_data)

    async def _listing(self, route: str) -> dict[str, Json]:
        models = await self.http.listing(route, "models")
        return {model["name"]: model for model in models if string(model.get("name"))}

    async def _pull(self, model: str, on_progress: OnProgress) -> None:
        layers: dict[str, tuple[int, int]] = {}
        succeeded = False

        def take(lines: list[bytes]) -> None:
            nonlocal succeeded
            for line in filter(bytes.strip, lines):
                status = _read_line(self.http, line)
                succeeded = status.get("status") == "success"
                layer = (count(status.get("completed")) or 0, count(status.get("total")) or 0)
                if (digest := string(status.get("digest"))) and layers.get(digest) != layer:
                    layers[digest] = layer
                    on_progress(sum(done for done, _ in layers.values()), sum(size for _, size in layers.values()))
                    deadline.reschedule(asyncio.get_running_loop().time() + MAX_SILENCE_SECONDS)

        try:
            async with self.http.within(MAX_SILENCE_SECONDS, f"make progress with {model}") as deadline:
                await self.http.stream("POST", "/api/pull", {"model": model}, take)
        except ProviderUnavailableError as error:
            if "does not exist" in str(error):
                raise ProviderError(f"There is no model {model} to pull. Check its name. {error}") from None
            raise
        if not succeeded:
            raise ProviderUnavailableError(f"{self.http.name} stopped partway through pulling {model}.")


def _read_line(http: Http, line: bytes, request_body: Json | None = None) -> Json:
    chunk = parsed(line)
    if chunk is None:
        raise http.unreadable(line)
    if chunk.get("error"):
        raise http.faults.of_report(chunk["error"], request_body)
    return chunk


def _full_name(model: str) -> str:
    name = re.sub("^https?://", "", model.lower()).removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
