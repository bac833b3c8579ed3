"""OpenRouter and Vercel AI Gateway. Their catalogues need no key, so a key is checked on another route."""

from cannonade.formats.chat import ChatRequest
from cannonade.formats.provider import ModelInfo, ProviderSpec
from cannonade.providers.openai import OpenAIChat
from cannonade.providers.server import sampling_names
from cannonade.providers.wire import Json, amount, count, dig, string


class Gateway(OpenAIChat):
    key_route: str
    context_field: str
    price_fields: tuple[str, str]

    def __init__(self, spec: ProviderSpec) -> None:
        super().__init__(spec)
        self._catalogue: list[ModelInfo] = []

    async def check(self) -> None:
        await self.http.get(self.key_route)

    async def models(self) -> list[ModelInfo]:
        self._catalogue = self._catalogue or [
            ModelInfo(
                model["id"],
                context_length=count(model.get(self.context_field)),
                input_price=amount(dig(model, "pricing", self.price_fields[0])),
                output_price=amount(dig(model, "pricing", self.price_fields[1])),
            )
            for model in await self.http.listing("/models", "data")
            if string(model.get("id")) and model.get("type", "language") == "language"
        ]
        return self._catalogue

    async def find(self, model: str) -> ModelInfo | None:
        # Aliases, presets and variants such as `:nitro` work without being listed.
        return await super().find(model) or ModelInfo(model)


class OpenRouter(Gateway):
    sampling_names = sampling_names(repeat_penalty="repetition_penalty")
    key_route = "/key"
    context_field = "context_length"
    price_fields = ("prompt", "completion")

    @staticmethod
    def api_path(path: str) -> str:
        return (path or "/api").removesuffix("/v1") + "/v1"

    def body(self, request: ChatRequest) -> Json:
        # Otherwise the middle of a long prompt is cut for models with a small context.
        return super().body(request) | {"plugins": [{"id": "context-compression", "enabled": False}]}


class Vercel(Gateway):
    sampling_names = sampling_names(without=("top_k", "min_p", "repeat_penalty", "seed"))
    key_route = "/credits"
    context_field = "context_window"
    price_fields = ("input", "output")

    @staticmethod
    def api_path(path: str) -> str:
        return path.removesuffix("/v1") + "/v1"
