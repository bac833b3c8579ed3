"""Any server that speaks OpenAI's chat completions: the `custom` type, and the base of most others."""

from cannonade.errors import ProviderError, ProviderStoppedError
from cannonade.formats.chat import ChatRequest, Completion
from cannonade.formats.provider import ModelInfo, ProviderSpec
from cannonade.providers.events import ChatEvents
from cannonade.providers.extra import with_extra
from cannonade.providers.faults import BrokenConnectionError, MaxTokensUnsupportedError, MissingError, UnreachableError
from cannonade.providers.server import Server, conversation, sampling_names
from cannonade.providers.wire import Json, count, objects, string


class OpenAIChat(Server):
    chat_route = "/chat/completions"

    def __init__(self, spec: ProviderSpec) -> None:
        super().__init__(spec)
        self._models_without_max_tokens: set[str] = set()

    def body(self, request: ChatRequest) -> Json:
        body = conversation(request) | {"stream_options": {"include_usage": True}} | self.settings(request.sampling)
        if request.json_schema is not None:
            schema = {"name": "reply", "strict": True, "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    async def ask(self, request: ChatRequest) -> Completion:
        body = with_extra(self.body(request), request.sampling.extra_request_data)
        if "max_tokens" in body and request.model in self._models_without_max_tokens:
            body.setdefault("max_completion_tokens", body.pop("max_tokens"))
        try:
            return await ChatEvents(self.http, body, request.timeout_seconds).ask(self.chat_route)
        except MaxTokensUnsupportedError:
            if "max_tokens" not in body:
                raise
        self._models_without_max_tokens.add(request.model)
        return await self.ask(request)


class OpenAICompatible(OpenAIChat):
    sampling_names = sampling_names() | {"repetition_penalty": "repeat_penalty"}

    @staticmethod
    def api_path(path: str) -> str:
        return path or "/v1"

    async def check(self) -> None:
        try:
            await self.models()
        except ProviderError as error:
            # Many small servers have a chat route and nothing else, and say so in any way they like.
            if isinstance(error, UnreachableError | BrokenConnectionError | ProviderStoppedError):
                raise

    async def models(self) -> list[ModelInfo]:
        try:
            listing = await self.http.get("/models")
        except MissingError:
            return []
        return [
            ModelInfo(model["id"], context_length=count(model.get("max_model_len") or model.get("context_length")))
            for model in objects(listing.get("data"))
            if string(model.get("id"))
        ]

    async def find(self, model: str) -> ModelInfo | None:
        return ModelInfo(model)
